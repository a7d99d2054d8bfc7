"""The part of the log joint density that a move of some cells can change."""

from math import inf

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.relations import Relation
from bugspy.native.builder import Local, having, let, procedure
from bugspy.native.emitter import FAULT
from bugspy.native.expression import ZERO, Expr, Row
from bugspy.native.functions import add_all, is_finite, reduce, select
from bugspy.native.rewriting import substitute
from bugspy.native.storage import INT, Buffer
from bugspy.samplers.blanket import Blanket


class Target:
    """`cells` lists those of each site. The density is that of the site whose number is in `current`."""

    def __init__(self, graph: Graph, cells: Relation) -> None:
        self.current, self._site = Buffer(1, INT), Row(len(cells))
        self._blanket = Blanket(graph, self._site, cells)
        self._terms = [self._term(factor) for factor in graph.factors if self._blanket.touching(factor.reads)]

    def _term(self, factor: Factor) -> Expr:
        reach = self._blanket.reach(factor.reads, factor.size)
        if not len(reach.rows):
            return ZERO
        first, stop = reach.ends(self._site)
        if (stop - first).equals(1):
            return substitute(factor.guarded, {factor.row: self._site.column(reach.rows.squeeze())})
        taken = factor.take(reach.rows)
        return reduce("sum", taken.row, first, stop, taken.guarded)

    def _refresh(self) -> None:
        with having(self._site, self.current[0]):
            self._blanket.refresh()

    def refresh(self) -> None:
        """Emit the stored nodes below the site."""
        if self._blanket.has_stored_nodes:
            procedure(self._refresh)()

    def _evaluate(self) -> Expr:
        self.refresh()
        result = Local(0.0)
        with having(self._site, self.current[0]):
            density = let(add_all(self._terms))
            result.set(select(is_finite(density) & (FAULT[0] == 0), density, -inf))
        FAULT[0] = 0
        return let(result)

    def log_density(self) -> Expr:
        """Emit the stored nodes, and give the density. A state with an index out of range is impossible."""
        return procedure(self._evaluate)()
