"""Derivatives of expressions, in reverse mode."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from bugspy.native.expression import ONE, ZERO, Expr, apply
from bugspy.native.functions import digamma, exp, expm1, ilogit, log, minimum, reduce, select, sqrt, square
from bugspy.native.rewriting import nodes
from bugspy.native.storage import REAL, Constant

Binder = tuple[Expr, Expr, Expr]  # a counter, its first value and its stop
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)

# The partial derivatives of each primitive, from its result and its arguments.
SLOPES: dict[str, Callable[..., tuple[Expr | float, ...]]] = {
    "add": lambda _, a, b: (1, 1),
    "sub": lambda _, a, b: (1, -1),
    "mul": lambda _, a, b: (b, a),
    "div": lambda y, a, b: (1 / b, -y * (1 / b)),
    "neg": lambda _, a: (-1,),
    "abs": lambda _, a: (select(a < 0, -1.0, 1.0),),
    "square": lambda _, a: (2 * a,),
    "sqrt": lambda y, a: (0.5 / y,),
    "pow": lambda y, a, b: (b * a ** (b - 1), y * log(a)),
    "exp": lambda y, a: (y,),
    "expm1": lambda y, a: (exp(a),),
    "log": lambda _, a: (1 / a,),
    "log1p": lambda _, a: (1 / (1 + a),),
    "log1mexp": lambda _, a: (-1 / expm1(-a),),
    "softplus": lambda _, a: (ilogit(a),),
    "ilogit": lambda y, a: (y * ilogit(-a),),
    "lgamma": lambda _, a: (digamma(a),),
    "phi": lambda _, a: (exp(-0.5 * square(a) - LOG_ROOT_2PI),),
    "log_phi": lambda y, a: (exp(-0.5 * square(a) - LOG_ROOT_2PI - y),),
    "sin": lambda _, a: (apply("cos", a),),
    "cos": lambda _, a: (-apply("sin", a),),
    "tanh": lambda y, a: (1 - square(y),),
    "arcsin": lambda _, a: (1 / sqrt(1 - square(a)),),
    "arctan": lambda _, a: (1 / (1 + square(a)),),
}
FLAT = ("floor", "rint", "to_real", "from_bits", "immaterial", "censored")


def _by_differences(node: Expr, number: int) -> Expr:
    """For special functions whose derivatives have no closed form, such as the incomplete gamma in its shape."""
    # The step never crosses zero, which ends the domain of many such functions.
    size = abs(node.args[number])
    step = select(size > 0, minimum(1e-6 * (size + 1e-9), 1e-3 * size), 1e-15)
    up, down = (
        apply(node.op, *(arg + side * step if k == number else arg for k, arg in enumerate(node.args)))
        for side in (1, -1)
    )
    return (up - down) / (2 * step)


def _passed_back(node: Expr, adjoint: Expr, varies: Callable[[Expr], bool]) -> Iterator[tuple[Expr, Expr]]:
    if node.op in ("select", "min", "max"):
        a, b = node.args[-2:]
        takes_a = node.args[0] if node.op == "select" else a <= b if node.op == "min" else a >= b
        yield from ((a, select(takes_a, adjoint, 0.0)), (b, select(takes_a, 0.0, adjoint)))
    elif node.op in SLOPES:
        slopes = SLOPES[node.op](node, *node.args)
        yield from ((arg, adjoint * slope) for arg, slope in zip(node.args, slopes, strict=True) if varies(arg))
    elif node.op not in FLAT:
        yield from ((arg, adjoint * _by_differences(node, k)) for k, arg in enumerate(node.args) if varies(arg))


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The derivative with respect to a leaf, at each value of the counters of the reductions around it."""

    leaf: Expr
    adjoint: Expr
    binders: tuple[Binder, ...] = ()


def pullback(
    seeds: Iterable[tuple[Expr, Expr]], varies: Callable[[Expr], bool], is_leaf: Callable[[Expr], bool]
) -> list[Sensitivity]:
    """Derivatives of the sum of weight * expression over the (expression, weight) seeds, with the weights held fixed.

    Parts that fail `varies` are constants, as are entries of fixed tables. Other loads and symbols are leaves, and so
    is whatever passes `is_leaf`.
    """
    adjoints: dict[Expr, Expr] = {}
    found: list[Sensitivity] = []

    def credit(node: Expr, amount: Expr) -> None:
        if node.kind is REAL and varies(node) and not isinstance(node.payload, Constant):
            adjoints[node] = adjoints.get(node, ZERO) + amount

    def ends(node: Expr) -> bool:
        return node.op in ("load", "symbol") or is_leaf(node)

    for expression, weight in seeds:
        credit(expression, weight)
    # Leaves are opened too: one that holds a reduction's counter passes its adjoint on to parts of itself.
    for node in reversed(nodes(*adjoints, within=varies)):
        adjoint = adjoints.get(node, ZERO)
        if adjoint.equals(0):
            continue
        if ends(node):
            found.append(Sensitivity(node, adjoint))
        elif node.op == "reduce":
            counter, first, stop, term = node.args
            slope = ONE if node.payload == "sum" else node / term if node.payload == "product" else term == node
            inside = pullback([(term, adjoint * slope)], varies, lambda part, k=counter: k not in part.free)  # type: ignore[misc]
            for each in inside:
                if each.binders or counter in each.leaf.free:
                    found.append(Sensitivity(each.leaf, each.adjoint, ((counter, first, stop), *each.binders)))
                else:
                    credit(each.leaf, reduce("sum", counter, first, stop, each.adjoint))
        else:
            for arg, amount in _passed_back(node, adjoint, varies):
                credit(arg, amount)
    return found
