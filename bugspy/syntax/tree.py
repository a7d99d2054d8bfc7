"""The syntax tree. Every node knows its span, and every statement the loops around it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from bugspy.errors import Span

Dialect: TypeAlias = Literal["bugs", "jags"]


@dataclass(frozen=True)
class Number:
    value: float
    span: Span


@dataclass(frozen=True)
class Reference:
    """`x`, which has no indices, or `x[i, ]`, where an empty index is None."""

    name: str
    indices: "tuple[Expression | None, ...]"
    span: Span


@dataclass(frozen=True)
class Call:
    """A function or distribution with its arguments. An operator is named by its symbol; unary minus is "neg"."""

    name: str
    arguments: "tuple[Expression, ...]"
    span: Span


@dataclass(frozen=True)
class Range:
    """`first:last`, both included."""

    first: "Expression"
    last: "Expression"
    span: Span


Expression: TypeAlias = Number | Reference | Call | Range


@dataclass(frozen=True)
class Loop:
    counter: str
    over: Expression
    span: Span


@dataclass(frozen=True)
class Bounds:
    """`T(lower, upper)` truncates; `I(,)` and `C(,)` bound a value with no normaliser."""

    kind: Literal["T", "I", "C"]
    lower: Expression | None
    upper: Expression | None
    span: Span


@dataclass(frozen=True, eq=False)
class Copies:
    """Statements that differ only in their numbers. For the `id` of each number in the first: its value in each."""

    statements: "tuple[Statement, ...]"
    numbers: dict[int, np.ndarray]

    def span_in(self, copy: int, span: Span) -> Span:
        """The place in one of the statements of the reference or index that is at `span` in the first."""
        first, other = (_references_and_indices(self.statements[each]) for each in (0, copy))
        return next((own for place, own in zip(first, other, strict=True) if place == span), span)


@dataclass(frozen=True)
class Logical:
    """`target <- value`. A link on the left is already inverted: `logit(p) <- x` holds `ilogit(x)`."""

    target: Reference
    value: Expression
    loops: tuple[Loop, ...]
    span: Span
    copies: Copies | None = field(default=None, compare=False, repr=False)  # those that it stands for, if re-rolled


@dataclass(frozen=True)
class Stochastic:
    """`target ~ distribution`."""

    target: Reference
    distribution: Call
    bounds: Bounds | None
    loops: tuple[Loop, ...]
    span: Span
    is_replicate: bool = False  # written with <-, as in `r <- replicate.post(y)`
    copies: Copies | None = field(default=None, compare=False, repr=False)


Statement: TypeAlias = Logical | Stochastic


@dataclass(frozen=True)
class Program:
    """A model under one dialect's reading."""

    statements: tuple[Statement, ...]
    declarations: tuple[Reference, ...] = ()  # `var x[N, 2]`
    data_block: tuple[Statement, ...] = ()


def walk(expression: Expression | None) -> Iterator[Expression]:
    """An expression and everything inside it."""
    pending = [expression]
    while pending:
        node = pending.pop()
        match node:
            case None:
                continue
            case Reference():
                pending += reversed(node.indices)
            case Call():
                pending += reversed(node.arguments)
            case Range():
                pending += [node.last, node.first]
        yield node


def right_side(statement: Statement) -> tuple[Expression | None, ...]:
    """The expressions that a statement's target depends on."""
    if isinstance(statement, Logical):
        return (statement.value,)
    bounds = (statement.bounds.lower, statement.bounds.upper) if statement.bounds else ()
    return (*statement.distribution.arguments, *bounds)


def _references_and_indices(statement: Statement) -> list[Span]:
    found = [node for root in right_side(statement) for node in walk(root) if isinstance(node, Reference)]
    return [part.span for reference in found for part in (reference, *reference.indices) if part is not None]
