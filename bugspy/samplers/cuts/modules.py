"""The parts into which cuts divide a graph, each a graph of its own in which the cuts' values are given."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph

from bugspy.errors import ModelError
from bugspy.graph.digraphs import adjacency
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn, Factor, Nodes
from bugspy.graph.reads import rows_touching
from bugspy.graph.stages import groups_in, in_order, needed_by, reached_from
from bugspy.native.storage import Constant

MOST_MODULES = 8


def _cuts(graph: Graph) -> list[Computed]:
    return [group for group in groups_in(graph.stored) if group.is_cut]


def has_cuts(graph: Graph) -> bool:
    return bool(_cuts(graph))


def _marks(graph: Graph, groups: list[Drawn] | list[Computed]) -> np.ndarray:
    marks = np.zeros(graph.layout.size, bool)
    for group in groups:
        marks[group.cells.items] = True
    return marks & ~graph.known


def _components(graph: Graph) -> tuple[np.ndarray, list[np.ndarray]]:
    """Numbers the sets of cells and rows that are connected other than through a cut: those of cells, and of rows."""
    linking = _marks(graph, graph.unknowns)
    reached_from(graph.uncut, linking)
    tables: list[Factor | Computed] = [*graph.factors, *groups_in(graph.uncut)]
    starts = np.cumsum([len(linking), *(table.size for table in tables)])
    edges, vertices = [np.empty((2, 0), int)], int(starts[-1])
    for table, start in zip(tables, starts, strict=False):
        if isinstance(table, Computed):
            edges.append(np.array([start + table.cells.keys, table.cells.items])[:, linking[table.cells.items]])
        for read in table.reads:
            edges.append(np.array([vertices + read.spans.keys, read.spans.items])[:, linking[read.spans.items]])
            rows = np.flatnonzero(read.touches(linking))
            edges.append(np.array([start + rows, vertices + read.span_of_row[rows]]))
            vertices += len(read.spans)
    labels = csgraph.connected_components(adjacency(vertices, *np.hstack(edges)), directed=False)[1]
    of_cells, *of_rows = np.split(labels, starts)
    return of_cells, of_rows[: len(graph.factors)]


def _below_cuts(graph: Graph, sources: np.ndarray) -> list[np.ndarray]:
    """Marks the rows of each factor that depend on the sources through a cut."""
    reached = sources.copy()
    reached_from(graph.stored, reached)
    reached &= _marks(graph, _cuts(graph))
    reached_from(graph.stored, reached)
    return [rows_touching(factor.reads, reached, factor.size) for factor in graph.factors]


def _not_divided(graph: Graph) -> ModelError:
    unknown, above = _marks(graph, graph.unknowns), _marks(graph, _cuts(graph))
    needed_by(graph.stored, above)
    on_both_sides = np.zeros((2, graph.layout.size), bool)
    for factor, below in zip(graph.factors, _below_cuts(graph, unknown), strict=True):
        sides = below, ~below & rows_touching(factor.reads, above & unknown, factor.size)
        for read in factor.reads:
            for marks, rows in zip(on_both_sides, sides, strict=True):
                marks[read.cells_of(rows)] = True
    for marks in on_both_sides:
        needed_by(graph.uncut, marks)
    span, shared = _cuts(graph)[0].statement.span, np.flatnonzero(on_both_sides.all(axis=0) & unknown)
    if not shared.size:
        message = f"the cuts do not divide the model into at most {MOST_MODULES} parts that follow one another"
        return ModelError(message, span, hint="pass every unknown that the two sides share through cut() as well")
    name = graph.layout.name_of(shared[0])
    message = f"{name} is used on both sides of this cut, so the data below it would still inform what is above it"
    return ModelError(message, span, hint=f"use cut({name}) below it, or give each side a parameter of its own")


def _restricted(graph: Graph, cells: np.ndarray, rows: list[np.ndarray]) -> Graph:
    """The graph of the marked unknowns, and the marked rows of each factor."""
    factors = [factor.take(marks) for factor, marks in zip(graph.factors, rows, strict=True) if marks.any()]
    groups: list[Nodes] = [g for g in groups_in(graph.active) if isinstance(g, Computed) and not g.is_cut]
    groups += dict.fromkeys(factor.source for factor in factors if factor.source.observed)
    for group in graph.unknowns:
        if (mine := group.writes(cells)).any():
            groups.append(source := group.take(mine))
            if source is not group:
                numbers = Constant.of(np.cumsum(mine) - 1)
                factors = [replace(f, source=source, node=numbers[f.node]) if f.source is group else f for f in factors]
    return replace(graph, active=in_order(groups, graph.layout), factors=factors, stored=graph.uncut)


def modules_of(graph: Graph) -> list[Graph]:
    """In order: each takes its cuts from those before it."""
    unknown, (of_cells, of_rows) = _marks(graph, graph.unknowns), _components(graph)
    levels = np.zeros(1 + max(labels.max(initial=0) for labels in (of_cells, *of_rows)), int)
    for count in range(1, MOST_MODULES + 1):
        below = _below_cuts(graph, unknown & (levels[of_cells] == count - 1))
        if not any(rows.any() for rows in below):
            return [
                _restricted(graph, unknown & (levels[of_cells] == k), [levels[labels] == k for labels in of_rows])
                for k in range(count)
            ]
        for labels, rows in zip(of_rows, below, strict=True):
            levels[labels[rows]] = count
    raise _not_divided(graph)
