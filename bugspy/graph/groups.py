"""Instance groups: rows of one statement that play the same role, described once for all of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np

from bugspy.errors import ModelError, Span, repeats_of
from bugspy.graph.reads import Read, binders_of, element_of, reads_of, unroll
from bugspy.graph.relations import Relation
from bugspy.graph.variables import Variable
from bugspy.library.distribution import Condition, Distribution
from bugspy.library.tensor import Misuse, Tensor, Value, rewrite
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import add_all, all_of, real, reduce, select
from bugspy.native.random import Random
from bugspy.native.rewriting import substitution
from bugspy.syntax.tree import Statement

COPY = "<copy>"  # the counter that says which of a re-rolled statement's copies a row comes from


@contextmanager
def blaming(span: Span) -> Iterator[None]:
    try:
        yield
    except Misuse as misuse:
        raise ModelError(misuse.message, span, hint=misuse.hint or "check the ranges and sizes here") from None


class OnValue(Condition):
    """A condition on a node's own value, rather than on its parameters."""


class InSupport(OnValue):
    """The value is one that the distribution can give."""


class WithinBounds(OnValue):
    """The value respects a bound of T(,), C(,) or I(,)."""


def _rewritten(item: Any, change: Callable[[Expr], Expr]) -> Any:
    match item:
        case Expr() | Tensor():
            return rewrite(item, change)
        case Condition():
            return replace(item, holds=change(item.holds))
        case tuple():
            return tuple(_rewritten(part, change) for part in item)
    return item


def draw_scalar(distribution: Distribution, rng: Random | None, parameters: Sequence[Any]) -> Expr:
    """A degenerate distribution needs no random stream."""
    value = distribution.draw(rng, *parameters)
    assert value is not None
    return real(value)


@dataclass(frozen=True, eq=False)
class Table:
    """Instances of a statement. `counters` holds the value of each loop counter in every row."""

    statement: Statement
    row: Row
    counters: dict[str, np.ndarray] = field(repr=False)

    @property
    def size(self) -> int:
        return self.row.size

    def rewritten(self, change: Callable[[Expr], Expr], **changes: Any) -> Self:
        """With every expression changed."""
        kept = {f.name: _rewritten(getattr(self, f.name), change) for f in fields(self) if f.name not in changes}
        return replace(self, **{**kept, "row": self.row, **changes})

    def take(self, rows: np.ndarray, row: Row | None = None, also: dict[Expr, Expr] | None = None) -> Self:
        """These rows, in this order. `rows` are numbers or marks; `also` replaces other symbols at the same time."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if row is None and len(rows) == self.size and (rows == np.arange(self.size)).all():
            return self
        row = Row(len(rows)) if row is None else row
        change = substitution({self.row: row.column(rows), **(also or {})})
        return self.rewritten(change, row=row, counters={name: values[rows] for name, values in self.counters.items()})

    def split(self, classes: np.ndarray) -> Iterator[Self]:
        for value in np.unique(classes):
            yield self.take(classes == value)

    def statement_of(self, number: int) -> Statement:
        """The statement that a row comes from, as it is written."""
        copies = self.statement.copies
        return copies.statements[self.counters[COPY][number]] if copies and COPY in self.counters else self.statement

    @property
    def statement_spans(self) -> set[Span]:
        """Those of all the statements that the rows come from."""
        rows = np.unique(self.counters[COPY], return_index=True)[1] if COPY in self.counters else [0]
        return {self.statement_of(row).span for row in rows}

    def as_written(self, number: int) -> Self:
        """For a message about one row: the same rows, under the statement that this one comes from."""
        return replace(self, statement=self.statement_of(number))

    def _counters_of(self, number: int) -> str:
        return ", ".join(f"{name} = {int(column[number])}" for name, column in self.counters.items() if name != COPY)

    def when(self, number: int) -> str:
        """The counters of a row, as in " when i = 3, j = 1"; nothing outside a loop."""
        return f" when {counters}" if (counters := self._counters_of(number)) else ""

    def error(self, rows: np.ndarray, message: str, span: Span, label: str = "", hint: str | None = None) -> ModelError:
        """`rows` are the numbers of all that have the fault, in order. The message is about the first."""
        repeats = repeats_of(np.unique(rows), self._counters_of)
        return ModelError(message, span, (label + self.when(rows[0])).strip() or None, hint, repeats=repeats)


@dataclass(frozen=True, eq=False)
class Nodes(Table):
    """Each row is one node, a scalar or an array. `flat` is the position of its elements in their variable."""

    variable: Variable
    flat: Value
    value: Value  # loads from the state, unless the nodes are data

    @property
    def inputs(self) -> Sequence[Value]:
        raise NotImplementedError

    @cached_property
    def reads(self) -> list[Read]:
        return reads_of(self.row, self.inputs)

    @cached_property
    def elements(self) -> Relation:
        """Each node's positions in its variable."""
        owner, flat = unroll(element_of(self.flat), self.row, np.arange(self.size), binders_of(self.flat))
        return Relation.of_sorted(owner, flat.astype(np.int64), self.size)

    @cached_property
    def cells(self) -> Relation:
        """Each node's cells in the state; none, if it is data."""
        if self.variable.address is None or not reads_of(self.row, [self.value]):
            return Relation(np.zeros(self.size + 1, np.int64), np.empty(0, np.int64))
        return Relation(self.elements.offsets, self.elements.items + self.variable.address)

    @property
    def variables(self) -> list[Variable]:
        """The model's own variables that the nodes lie in: more than one only for a series of scalars."""
        members = self.variable.members
        return [members[flat] for flat in self.elements.items] if members else [self.variable]

    def writes(self, marked_cells: np.ndarray) -> np.ndarray:
        """Which rows have a marked cell."""
        return self.cells.any(marked_cells[self.cells.items])

    def node_name(self, number: int) -> str:
        flat = self.elements.items[self.elements.offsets[number] : self.elements.offsets[number + 1]]
        if self.variable.members:
            return self.variable.element_name(flat[0])
        if self.variable.hidden or len(flat) == self.variable.size > 1:
            return self.variable.name
        ends = zip(*(np.unravel_index(end, self.variable.shape) for end in (flat[0], flat[-1])), strict=True)
        index = ",".join(f"{a + 1}" if a == b else f"{a + 1}:{b + 1}" for a, b in ends)
        return f"{self.variable.name}[{index}]" if index else self.variable.name


@dataclass(frozen=True, eq=False)
class Computed(Nodes):
    """Logical nodes. They are scalars, unless the formula is a routine, whose whole result they hold."""

    formula: Expr
    is_cut: bool = False  # passes its value on, and no likelihood back

    @property
    def inputs(self) -> list[Expr]:
        return [self.formula]


@dataclass(frozen=True, eq=False)
class Drawn(Nodes):
    """Stochastic nodes. `log_density` includes a truncation's normaliser, and is valid where all `conditions` hold."""

    distribution: Distribution
    parameters: tuple[Any, ...]
    lower: Value
    upper: Value
    truncated: bool
    observed: bool
    log_density: Expr
    conditions: tuple[Condition, ...]

    @property
    def bounds(self) -> list[Value]:
        """Those that are not infinite."""
        return [bound for bound, end in ((self.lower, -inf), (self.upper, inf)) if not element_of(bound).equals(end)]

    @property
    def censored(self) -> bool:
        """Bounds with no normaliser are evidence about the parents."""
        return bool(self.bounds) and not self.truncated

    @property
    def arguments(self) -> list[Value]:
        return [parameter for parameter in self.parameters if isinstance(parameter, Expr | Tensor)]

    @property
    def inputs(self) -> Sequence[Value]:
        return [*self.arguments, *self.bounds]

    @property
    def can_be_drawn(self) -> bool:
        return self.distribution.proper and self.distribution.has("draw")

    @property
    def has_tied_elements(self) -> bool:
        """Whether symmetry or a fixed sum keeps any element from changing alone."""
        return self.distribution.support.symmetric or self.distribution.pools(*self.parameters) is not None

    def scalar_draw(self, rng: Random) -> Expr:
        """Emit a draw for the current row that ignores the bounds."""
        return draw_scalar(self.distribution, rng, self.parameters)

    def factor(self) -> "Factor":
        return Factor(self.statement, self.row, self.counters, self, self.row, self.log_density, self.conditions)


@dataclass(frozen=True, eq=False)
class Factor(Table):
    """Terms of the log joint density, one a row. `node` is the row of `source` that each belongs to."""

    source: Drawn
    node: Expr
    log_density: Expr
    conditions: tuple[Condition, ...]

    @property
    def inputs(self) -> list[Expr]:
        return [self.log_density, *(condition.holds for condition in self.conditions)]

    @cached_property
    def reads(self) -> list[Read]:
        return reads_of(self.row, self.inputs)

    @property
    def guarded(self) -> Expr:
        """The log density, or minus infinity where a condition fails."""
        return select(all_of(condition.holds for condition in self.conditions), self.log_density, -inf)


def log_joint(factors: Sequence[Factor]) -> Expr:
    """The sum of the factors over all their rows, or minus infinity where a condition fails."""
    return add_all(reduce("sum", factor.row, 0, factor.size, factor.guarded) for factor in factors)
