"""Looking inside expressions, and making new ones from them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from bugspy.native.expression import Expr, Operand, apply, convert, load, make
from bugspy.native.functions import position, reduce


def nodes(*roots: Expr, within: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """Every part of the roots once, each after its own parts. Parts that fail `within` are listed but not opened."""
    seen: set[Expr] = set()
    ordered: list[Expr] = []

    def visit(node: Expr) -> None:
        seen.add(node)
        if within is None or within(node):
            for arg in node.args:
                if arg not in seen:
                    visit(arg)
        ordered.append(node)

    for root in roots:
        if root not in seen:
            visit(root)
    return ordered


def loads(buffer: Any, *roots: Expr) -> list[Expr]:
    """The places where the roots read a writable buffer."""
    found = nodes(*roots, within=lambda node: buffer in node.free)
    return [node for node in found if node.op == "load" and node.payload is buffer]


def rebuild(node: Expr, args: tuple[Expr, ...]) -> Expr:
    """The same operation on other arguments."""
    if all(new is old for new, old in zip(args, node.args, strict=True)):
        return node
    match node.op:
        case "load":
            return load(node.payload, args[0])
        case "reduce":
            return reduce(node.payload, *args)
        case "position":
            return position(args[0], *node.payload, *args[1:])
        case "routine":
            return make("routine", args, node.payload, node.kind, False)
    return apply(node.op, *args)


class Rewriter:
    """Applies `rule` from the leaves up. The rule sees each part with its arguments rewritten, and may return None."""

    def __init__(
        self,
        rule: Callable[[Expr], Expr | None] | None = None,
        replacements: Mapping[Expr, Operand] | None = None,
        within: Callable[[Expr], bool] | None = None,
    ) -> None:
        self._rule, self._within = rule, within
        self._done = {old: convert(new, old.kind) for old, new in (replacements or {}).items()}

    def __call__(self, node: Expr) -> Expr:
        result = self._done.get(node)
        if result is None:
            if self._within and not self._within(node):
                return node
            result = rebuild(node, tuple(map(self, node.args))) if node.args else node
            replaced = self._rule(result) if self._rule else None
            result = self._done[node] = result if replaced is None else replaced
        return result


def substitution(replacements: Mapping[Expr, Operand]) -> Rewriter:
    """A function that replaces parts of expressions, sharing its work between them."""
    marks = [old.free for old in replacements]
    touched = frozenset().union(*marks)
    within = (lambda node: not touched.isdisjoint(node.free)) if all(marks) else None
    return Rewriter(replacements=replacements, within=within)


def substitute(expression: Expr, replacements: Mapping[Expr, Operand]) -> Expr:
    return substitution(replacements)(expression)


def invariants(roots: Iterable[Expr], varies: Callable[[Expr], bool]) -> list[Expr]:
    """The largest parts of the roots that do not vary and take work to compute."""
    found: dict[Expr, None] = {}
    seen: set[Expr] = set()

    def visit(node: Expr, counters: frozenset[Expr]) -> None:
        if node in seen or not node.args:
            return
        seen.add(node)
        if counters.isdisjoint(node.free) and not varies(node):
            found[node] = None
            return
        if node.op == "after":  # its load only seems fixed
            return
        inner = counters | {node.args[0]} if node.op == "reduce" else counters
        for arg in node.args:
            visit(arg, inner)

    for root in roots:
        visit(root, frozenset())
    return list(found)


def summands(expression: Expr, sign: float = 1.0) -> Iterator[tuple[float, Expr]]:
    """The (literal weight, term) pairs that an expression adds up."""
    match expression.op, expression.args:
        case "add" | "sub", (a, b):
            yield from summands(a, sign)
            yield from summands(b, sign if expression.op == "add" else -sign)
        case "neg", (a,):
            yield from summands(a, -sign)
        case "mul", (a, b) if a.op == "literal" and a.tame:
            yield from summands(b, sign * a.payload)
        case _:
            yield sign, expression


def conjuncts(condition: Expr) -> Iterator[Expr]:
    """The conditions that must all hold."""
    if condition.op == "and":
        for arg in condition.args:
            yield from conjuncts(arg)
    elif not condition.equals(True):
        yield condition
