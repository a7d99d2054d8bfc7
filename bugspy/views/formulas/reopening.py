"""The model's factors with their names still in them.

The compiled graph has folded its data into numbers and inlined its logical nodes. Here the same compiler reads the
model again with the data left in the state, and inlines only the logical nodes that lead from the cells in question.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bugspy.errors import BugsError
from bugspy.graph.bounds import CellBounds
from bugspy.graph.factors import by_summand
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn, Factor, OnValue
from bugspy.graph.inlining import Inliner
from bugspy.graph.names import references
from bugspy.graph.reads import rows_touching
from bugspy.graph.scope import names_in
from bugspy.graph.stages import groups_in, in_order, needed_by, reached_from
from bugspy.graph.stochastic import translate
from bugspy.syntax.rerolling import is_long, rerolled
from bugspy.syntax.tree import Range, right_side, walk
from bugspy.views.selection import data_of

if TYPE_CHECKING:
    from bugspy.model import Model


class Reopener:
    def __init__(self, model: "Model") -> None:
        self._model = model

    def graphs(self, name: str, flat: np.ndarray, whole_nodes: bool = False) -> Iterator[Graph]:
        """Graphs with the factors that these elements reach, from the one that reads best to the compiled one."""
        for graph in filter(None, [self._named, self._model.structure]):
            cells = flat + graph.layout.address(graph.variables[name])
            as_written = _below(graph, cells, keeping_sums=True, spreading=not whole_nodes)
            yield from [as_written] * (not _hides_nodes(as_written))
            yield _below(graph, cells, keeping_sums=False, spreading=True)
        yield self._model.structure

    def _constants(self) -> set[str]:
        """The variables that must be known in order to read the model: for indices, ranges and transformed data."""
        import networkx as nx  # slow to import, and many explanations need no formula

        model, statements = self._model, self._model.program.statements
        uses = [*model.program.declarations, *(use for each in statements for use in (each.target, *references(each)))]
        roots = [loop.over for each in statements for loop in each.loops] + [i for use in uses for i in use.indices]
        roots += [p for each in statements for root in right_side(each) for p in walk(root) if isinstance(p, Range)]
        variables = model.structure.variables
        fixed = {name for name in names_in(*roots) & set(model.graph) if variables[name].known.any()}
        twice = {name for name, variable in variables.items() if (variable.logical & variable.stochastic).any()}
        logical = model.graph.edge_subgraph((a, b) for a, b, drawn in model.graph.edges(data="stochastic") if not drawn)
        return fixed.union(*(nx.ancestors(logical, name) for name in (fixed | twice) & set(logical)))

    @cached_property
    def _named(self) -> Graph | None:
        """It has no factors yet. Its active nodes are those of the compiled graph."""
        model, data = self._model, data_of(self._model)
        program, named = replace(model.program, data_block=()), sorted(data.keys() - self._constants())
        active = {name: np.zeros(variable.size, bool) for name, variable in model.structure.variables.items()}
        for group in model.structure.drawn:
            for variable in group.variables:
                active[variable.name][0 if group.variable.members else group.elements.items] = True
        if is_long(program):
            program = rerolled(program)
        with suppress(BugsError):  # some distributions need their data as constants
            scope, groups = translate(program, data, model.dialect or "jags", named)
            drawn = [(g, g.elements.any(active[g.variable.name][g.elements.items])) for g in groups if type(g) is Drawn]
            kept = [*(g.take(rows) for g, rows in drawn if rows.any()), *(g for g in groups if type(g) is Computed)]
            stages = in_order(kept, scope.layout)
            return Graph(scope.variables, scope.layout, CellBounds(scope.layout, stages), stages, [], [], [])
        return None


def _hides_nodes(graph: Graph) -> bool:
    """Whether a logical node of the model stands between the cells and a factor."""
    return any(not group.variable.hidden for group in groups_in(graph.stored))


def _below(graph: Graph, cells: np.ndarray, keeping_sums: bool, spreading: bool) -> Graph:
    layout, below = graph.layout, np.zeros(graph.layout.size, bool)
    below[cells] = True
    logical = in_order([g for g in groups_in(graph.active) if isinstance(g, Computed) and not g.is_cut], layout)
    reached_from(logical, below)
    stated: list[Factor] = []
    for factor in (group.factor() for group in graph.drawn):
        if (rows := rows_touching(factor.reads, below, factor.size)).any():
            distribution = factor.source.distribution
            if any(domain.rank for domain in distribution.domains.values()):  # that all its weights are valid is noise
                factor = replace(factor, conditions=tuple(c for c in factor.conditions if isinstance(c, OnValue)))
            factor = graph.bounds.simplified(factor := factor.take(rows), factor.reads)
            stated += by_summand(factor) if spreading and distribution.support.rank else [factor]
    between = [group.take(rows) for group in groups_in(logical) if (rows := group.writes(below)).any()]
    inliner = Inliner(in_order(between, layout), layout, graph.bounds, keeping_sums)
    factors = [piece for factor in stated for piece in inliner.expand(factor)]
    read = np.zeros(layout.size, bool)
    for each in (each for factor in factors for each in factor.reads):
        read[each.cells] = True
    needed = needed_by(in_order(inliner.pieces, layout), read)
    stored = [group.take(rows) for group, rows in needed.items() if rows.any()]
    return replace(graph, factors=factors, stored=in_order(stored, layout))
