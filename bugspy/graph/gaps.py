"""Stochastic indices into arrays that have undefined cells."""

from dataclasses import dataclass

import numpy as np

from bugspy.errors import Span
from bugspy.graph.bounds import CellBounds
from bugspy.graph.groups import COPY, Table
from bugspy.graph.reads import Read, binders_of, element_of, reads_of, stochastic_indices
from bugspy.graph.variables import STATE, Variable
from bugspy.library.tensor import Value
from bugspy.native.expression import Symbol, lift
from bugspy.native.rewriting import substitute
from bugspy.native.storage import INT


@dataclass(frozen=True, eq=False)
class GappedChoice:
    """`flat` is the position in the variable that each row chooses."""

    variable: Variable
    table: Table
    flat: Value
    span: Span

    def _reachable(self, bounds: CellBounds) -> Read:
        flat, binders = element_of(self.flat), binders_of(self.flat)
        ranges = bounds.ranges(reads_of(self.table.row, [self.flat]))
        for index in stochastic_indices(flat):
            values, choice = ranges(index.args[0]), Symbol("choice", INT)
            binders += ((choice, lift(int(max(values.lower, 1)) - 1), lift(int(min(values.upper, index.payload[0])))),)
            flat = substitute(flat, {index: choice})
        return Read(STATE[flat], self.table.row, binders)

    def note(self, bounds: CellBounds) -> str | None:
        """No more than a note, because in a ragged array each row's index may well keep to that row's own cells."""
        reachable = self._reachable(bounds)
        undefined = ~self.variable.defined
        rows = np.flatnonzero(reachable.touches(undefined))
        if not rows.size:
            return None
        cells, span = reachable.cells_of(np.arange(self.table.size) == rows[0]), self.span
        if copies := self.table.statement.copies:
            span = copies.span_in(self.table.counters[COPY][rows[0]], span)
        return (
            f"{self.variable.element_name(cells[undefined[cells]][0])} has no value, "
            f"so a state in which {span.text} (line {span.line}) chooses it counts as impossible"
        )
