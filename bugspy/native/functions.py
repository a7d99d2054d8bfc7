"""Mathematical functions and reductions of expressions."""

from collections.abc import Callable, Hashable, Iterable
from math import inf

from bugspy.native.expression import TRUE, ZERO, Expr, Operand, Symbol, apply, convert, lift, make
from bugspy.native.primitives import REDUCTIONS, register_special
from bugspy.native.storage import INT, REAL


def primitive(op: str) -> Callable[..., Expr]:
    return lambda *operands: apply(op, *operands)


def special(name: str) -> Callable[..., Expr]:
    """Any function of real arguments in `scipy.special.cython_special`."""
    register_special(name)
    return primitive(name)


exp, expm1, log, log1p = primitive("exp"), primitive("expm1"), primitive("log"), primitive("log1p")
sqrt, square, floor, rint = primitive("sqrt"), primitive("square"), primitive("floor"), primitive("rint")
minimum, maximum, select = primitive("min"), primitive("max"), primitive("select")
ilogit, phi, log_phi = primitive("ilogit"), primitive("phi"), primitive("log_phi")
lgamma, digamma = primitive("lgamma"), primitive("digamma")
softplus = primitive("softplus")  # log(1 + exp(x))
log1mexp = primitive("log1mexp")  # log(1 - exp(x))


def real(x: Operand) -> Expr:
    return convert(x, REAL)


def integer(x: Operand) -> Expr:
    return convert(x, INT)


def clip(x: Operand, lower: Operand, upper: Operand) -> Expr:
    return minimum(maximum(x, lower), upper)


def is_finite(x: Operand) -> Expr:
    return abs(lift(x)) < inf


def is_whole(x: Operand) -> Expr:
    return floor(x) == x


def log_add_exp(a: Operand, b: Operand) -> Expr:
    """log(exp(a) + exp(b)), for any a and b below infinity."""
    a, b = real(a), real(b)
    if a.equals(-inf) or b.equals(-inf):
        return b if a.equals(-inf) else a
    larger = maximum(a, b)
    return select(larger == -inf, -inf, larger + softplus(minimum(a, b) - larger))


def balanced(op: str, operands: Iterable[Operand], if_none: Operand) -> Expr:
    """An associative operation over them all, as a balanced tree, so that a long expression is not a deep one."""
    level = [lift(operand) for operand in operands] or [lift(if_none)]
    while len(level) > 1:
        level = [apply(op, a, b) for a, b in zip(level[::2], level[1::2], strict=False)] + level[len(level) & ~1 :]
    return level[0]


def add_all(terms: Iterable[Operand]) -> Expr:
    return balanced("add", terms, ZERO)


def all_of(conditions: Iterable[Operand]) -> Expr:
    return balanced("and", conditions, TRUE)


def reduce(name: str, counter: Expr, first: Operand, stop: Operand, term: Operand) -> Expr:
    """Combine `term` over `first <= counter < stop`. The name "table" keeps all the terms, for a routine."""
    first, stop, term = integer(first), integer(stop), real(term)
    if name != "table" and counter not in term.free:
        count, identity = maximum(stop - first, 0), REDUCTIONS[name].identity
        return count * term if name == "sum" else term**count if name == "product" else select(count, term, identity)
    return make("reduce", (counter, first, stop, term), name, REAL, term.tame and name in ("sum", "product"))


def _over_range(name: str) -> Callable[..., Expr]:
    def over(stop: Operand, term: Callable[[Expr], Operand], first: Operand = 0) -> Expr:
        counter = Symbol("k", INT)
        return reduce(name, counter, first, stop, term(counter))

    return over


total, product = _over_range("sum"), _over_range("product")
greatest, least, table = _over_range("greatest"), _over_range("least"), _over_range("table")


def position(index: Operand, extent: int, origin: Hashable = None, *tag: Expr) -> Expr:
    """A 1-based index as a 0-based one that is sure to be below `extent`.

    If it had to be forced into range and has an `origin`, compiled code notes the fault: see `Program.fault`.
    The note includes the `tag`, if there is one: a small whole number that tells the rows of one origin apart.
    """
    index = real(index)
    if index.known is not None and in_range(index, extent) is TRUE:
        return integer(index) - 1
    return make("position", (index, *tag), (extent, origin), INT)


def in_range(index: Expr, extent: int) -> Expr:
    return (index >= 1) & (index <= extent) & is_whole(index)
