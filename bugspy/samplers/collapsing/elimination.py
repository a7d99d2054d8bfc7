"""Taking unknowns out of the joint density, one set after another, and putting them back in the reverse order."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.native.intervals import Interval
from bugspy.samplers.collapsing import abundances, censored, chains, labels, leaves
from bugspy.samplers.collapsing.compression import compress
from bugspy.samplers.collapsing.filtering import on_paths
from bugspy.samplers.collapsing.settling import settle
from bugspy.samplers.collapsing.stored import without_unread_nodes
from bugspy.samplers.collapsing.terms import Labels, Targets, scalar_unknowns
from bugspy.samplers.update import Update

MOST_VALUES = 12  # that are written out one by one


@dataclass(frozen=True, eq=False)
class Collapsed:
    graph: Graph
    """Its factors and stored nodes give the marginal density of the other unknowns, and read no removed cell.

    It may store nodes that the original does not, which must be computed before they are first used.
    """
    removed: np.ndarray
    """A mark for each cell."""
    redraws: list[Update]
    """In order, they draw the removed cells given the rest, and make the original graph's stored nodes current."""


class _Elimination:
    """A graph as it shrinks, and the updates that undo each step, latest first."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.redraws: list[Update] = []

    def adopt(self, step: tuple[Graph, Update] | None) -> None:
        if step:
            self.graph = step[0]
            self.redraws.insert(0, step[1])

    @property
    def removed(self) -> np.ndarray:
        marks = np.zeros(self.graph.layout.size, bool)
        for redraw in self.redraws:
            marks[redraw.cells] = True
        return marks

    def open_paths(self, cells: np.ndarray, values: range) -> Labels:
        """Take out the labels that have one possible value, and give those of the rest that form paths."""
        candidates = Labels(self.graph, cells, values).tractable()
        if step := settle(candidates):
            self.adopt((compress(step[0]), step[1]))
            candidates = replace(candidates, graph=self.graph).without(self.removed[candidates.cells]).tractable()
        return on_paths(candidates)

    def take_out(self, cells: np.ndarray) -> None:
        """As many of one variable's cells as some method applies to."""
        step, interval = None, self.graph.bounds.of_cells(cells)
        values = values_in(interval)
        if 0 < len(values) <= MOST_VALUES:
            if (found := self.open_paths(cells, values)).cells.size:
                step = (chains if found.links else labels).sum_out(found)
        elif (values or interval.lower == 0) and (targets := Targets(self.graph, cells).tractable()).cells.size:
            if values:
                step = labels.sum_out_by_loop(targets, values)
            else:
                step = (abundances.sum_out if interval.whole else leaves.integrate_out)(targets)
        if step:
            self.adopt((compress(step[0]), step[1]))


def values_in(interval: Interval) -> range:
    """Empty unless they are finitely many."""
    finite = interval.whole and math.isfinite(interval.upper - interval.lower)
    return range(math.ceil(interval.lower), math.floor(interval.upper) + 1) if finite else range(0)


def collapse(graph: Graph, kept: np.ndarray | None = None) -> Collapsed:
    """The graph without the unknowns that can be summed or integrated out exactly, and compressed.

    The `kept` cells stay. It may add hidden cells to the layout, which the graphs share.
    """
    done = _Elimination(graph)
    for group in reversed(graph.unknowns):
        done.adopt(censored.integrate_out(done.graph, group))
    done.graph = compress(done.graph)
    passed_over = done.removed
    if kept is not None:
        passed_over[kept] = True
    for cells in scalar_unknowns(graph):
        if not passed_over[cells].all():
            done.take_out(cells[~passed_over[cells]])
    removed = done.removed
    if removed.any():
        done.adopt(without_unread_nodes(done.graph))
    return Collapsed(done.graph, removed, done.redraws)


def chain_updates(graph: Graph, done: np.ndarray | None = None) -> list[Update]:
    """Joint draws of the labels that form chains, apart from the cells marked as done."""
    updates: list[Update] = []
    for cells in scalar_unknowns(graph):
        cells = cells if done is None else cells[~done[cells]]
        values = values_in(graph.bounds.of_cells(cells))
        if 0 < len(values) <= MOST_VALUES and Labels(graph, cells, values).tractable().links:
            steps = _Elimination(compress(graph))
            found = steps.open_paths(cells, values)
            updates += [*steps.redraws, *([chains.ForwardBackward(found)] if found.links else [])]
    return updates
