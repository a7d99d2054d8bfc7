"""Keeping a graph's stored nodes in step with new factors."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.inlining import Inliner
from bugspy.graph.stages import groups_in, in_order, needed_by, run_forward
from bugspy.samplers.update import Update


def _needed(groups: Sequence[Computed], readers: Iterable[Factor | Computed], graph: Graph) -> list[Computed]:
    """The rows of the groups on which the readers depend."""
    marked = np.zeros(graph.layout.size, bool)
    for read in (read for reader in readers for read in reader.reads):
        marked[read.cells] = True
    rows = needed_by(in_order(groups, graph.layout), marked)
    return [group.take(marks) for group, marks in rows.items() if marks.any()]


def outside(groups: Iterable[Computed], graph: Graph) -> list[Computed]:
    """The rows of the groups that the graph does not store."""
    absent = np.ones(graph.layout.size, bool)
    for group in groups_in(graph.stored):
        absent[group.cells.items] = False
    return [group.take(marks) for group in groups if (marks := group.writes(absent)).any()]


def with_stated_factors(graph: Graph, factors: Sequence[Factor]) -> Graph:
    """With more factors, which read logical nodes as the model states them."""
    logical = [group for group in groups_in(graph.active) if isinstance(group, Computed)]
    inliner = Inliner(in_order(_needed(logical, factors, graph), graph.layout), graph.layout, graph.bounds)
    inlined = [piece for factor in factors for piece in inliner.expand(factor)]
    extra = _needed(outside(inliner.pieces, graph), inlined, graph)
    stored = in_order([*groups_in(graph.stored), *extra], graph.layout) if extra else graph.stored
    return replace(graph, factors=[*graph.factors, *inlined], stored=stored)


class Recompute(Update):
    name, reason = "recomputed", "the collapsed density does not read it"

    def __init__(self, graph: Graph, groups: Sequence[Computed]) -> None:
        super().__init__(graph, np.concatenate([group.cells.items for group in groups]))
        self.stages = in_order(groups, graph.layout)

    def emit(self) -> None:
        run_forward(self.stages)


def entering(collapsed: Graph, whole: Graph) -> list[Update]:
    """The update, if any is needed, of the nodes that only the collapsed graph stores."""
    groups = outside(groups_in(collapsed.stored), whole)
    return [Recompute(collapsed, groups)] if groups else []


def without_unread_nodes(graph: Graph) -> tuple[Graph, Update] | None:
    groups = groups_in(graph.stored)
    kept = _needed(groups, graph.factors, graph)
    if sum(group.size for group in kept) == sum(group.size for group in groups):
        return None
    lean = replace(graph, stored=in_order(kept, graph.layout))
    return lean, Recompute(graph, outside(groups, lean))
