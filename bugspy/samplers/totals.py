"""The updates of nodes whose sums are fixed by something other than their own distributions."""

from collections.abc import Iterator

import numpy as np

from bugspy.errors import ModelError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn
from bugspy.samplers import exchange, tables
from bugspy.samplers.arrangements import arrangements
from bugspy.samplers.ties import awkward_ties, ties_of
from bugspy.samplers.update import Update, covered


def _observed_totals(graph: Graph) -> list[Drawn]:
    return [group for group in graph.drawn if group.distribution.fixes_total and group.observed]


def _exchanges(graph: Graph, taken: np.ndarray) -> Iterator[Update]:
    """Moves of a few cells at a time."""
    tied, pooled = np.ones(graph.layout.size, bool), np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        tied[group.cells.items] = pooled[group.cells.items] = group.has_tied_elements
    columns = {}
    for group in _observed_totals(graph):
        pools = exchange.addends(graph, group)
        if pooled[pools.items].any():
            columns[group] = pools
        elif (update := exchange.under_totals(graph, group, pools, tied)) is not None:
            yield update
        tied[pools.items] = taken[pools.items] = True
    if columns:
        updates, cells = tables.within_margins(graph, columns)
        yield from updates
        taken[cells] = True
    for update in tables.with_their_sizes(graph, tied):
        yield update
        taken[update.conditional.sites.cells[1]] = True


def _tied_cells(graph: Graph) -> np.ndarray:
    """Marks the addends of observed totals, and the counts of multinomials whose sizes are unknown."""
    marks = np.zeros(graph.layout.size, bool)
    for group in _observed_totals(graph):
        marks[exchange.addends(graph, group).items] = True
    for group in graph.unknowns:
        marks[group.cells.items] |= exchange.unknown_size(group) is not None
    return marks & ~graph.known


def under_totals(graph: Graph, taken: np.ndarray) -> list[Update]:
    """Updates for the addends of observed totals and for the sizes of multinomials, which are then marked as taken."""
    try:
        exchanges = list(_exchanges(graph, taken))
    except ModelError:  # as for addends with weights, or in several totals, which can only move all at once
        joint = arrangements(graph, ties_of(graph, stuck := _tied_cells(graph)))
        if not covered(graph, joint)[stuck].all():
            raise
        taken |= covered(graph, joint)
        return [*joint]
    return [*exchanges, *arrangements(graph, awkward_ties(graph))]


def needs_known_totals(graph: Graph) -> bool:
    """Whether the samplers are made for the very totals in the data, so that their code cannot serve other data."""
    try:
        list(_exchanges(graph, graph.known.copy()))
    except ModelError:
        return True
    return bool(awkward_ties(graph))
