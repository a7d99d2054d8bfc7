"""Sets of counts that equations tie together, and whether moves of a few at a time can reach all their arrangements.

Moves between pairs, or round the loops of a table, are sure to do so only if each count can take every value between
its bounds. Three dice that show only 1, 3 or 7 make 9 as 3 + 3 + 3 or as 1 + 1 + 7, and all three must change at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from bugspy.graph.equations import Equations, equations_in, unknown_counts
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.reads import reads_of
from bugspy.graph.stages import groups_in, needed_by
from bugspy.graph.variables import STATE
from bugspy.native.expression import Expr
from bugspy.native.functions import is_whole
from bugspy.native.rewriting import conjuncts, nodes
from bugspy.samplers.trellis import MOST_CANDIDATES, Layer, trellis

MOST_EDGES = 1_000_000  # in all the trellises of a model, each of which is gone through in every sweep
JUMPS = ("position", "floor", "rint", "eq", "lt", "le")
FOLDS = ("abs", "square")  # a bound on one of these may cut out a middle range


@dataclass(frozen=True, eq=False)
class Tie:
    """Cells that share equations. `layers` has all their arrangements, or is None if those are too many to go through.

    It is `in_doubt` if, without those, some arrangements may be out of reach.
    """

    cells: np.ndarray
    layers: list[Layer] | None
    in_doubt: bool


def _jumps_in(expression: Expr, ops: tuple[str, ...]) -> Iterator[Expr]:
    """Densities test whether a count is above zero, which leaves no gap."""
    for part in nodes(expression, within=lambda node: STATE in node.free):
        if part.op in ops and not (part.op in ("lt", "le") and part.args[0].equals(0) and part.args[1].op == "load"):
            yield from part.args


def _jumps_in_conditions(factor: Factor, equations: list[Equations]) -> Iterator[Expr]:
    stated = {each.condition for each in equations}
    for test in (part for each in factor.conditions for part in conjuncts(each.holds) if part not in stated):
        if test.op in ("lt", "le"):
            yield from (part for side in test.args for part in _jumps_in(side, JUMPS + FOLDS))
        elif not (test.op == "eq" and test.args[1].op == "load" and test is is_whole(test.args[1])):
            yield test


def _uneven_cells(graph: Graph, equations: list[Equations]) -> tuple[np.ndarray, np.ndarray]:
    """Marks the cells in which the density may jump, and those among them in which it may jump to zero."""
    uneven, gapped = np.zeros((2, graph.layout.size), bool)

    def mark(table: Factor | Computed, parts: Iterator[Expr], may_be_zero: bool) -> None:
        inside = {node for part in parts for node in nodes(part)}
        for read in (read for read in reads_of(table.row, table.inputs) if read.load in inside):
            uneven[read.cells] = True
            gapped[read.cells] |= may_be_zero

    for factor in graph.factors:
        mark(factor, _jumps_in(factor.log_density, JUMPS), not factor.log_density.tame)
        mark(factor, _jumps_in_conditions(factor, equations), True)
    for group in groups_in(graph.stored):
        mark(group, _jumps_in(group.formula, JUMPS), True)
    for marks in (uneven, gapped):
        needed_by(graph.stored, marks)
    return uneven, gapped


def _has_own_moves(equations: Equations) -> bool:
    """An equation that is written with the ones trick has none."""
    source = equations.factor.source
    return source.distribution.fixes_total or source.has_tied_elements


def _bounds(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.zeros((2, graph.layout.size))
    for group in graph.unknowns:
        interval = graph.bounds.of_cells(group.cells.items)
        lower[group.cells.items], upper[group.cells.items] = np.ceil(interval.lower), np.floor(interval.upper)
    return lower, upper


_found: WeakKeyDictionary[Graph, list[Tie]] = WeakKeyDictionary()


def awkward_ties(graph: Graph) -> list[Tie]:
    """Those that the usual moves may not serve."""
    if graph not in _found:
        _found[graph] = ties_of(graph, np.zeros(graph.layout.size, bool))
    return _found[graph]


def ties_of(graph: Graph, stuck: np.ndarray) -> list[Tie]:
    """Those that hold a cell which is marked as `stuck`, or which the usual moves may not serve."""
    if not unknown_counts(graph).any() or not (equations := list(equations_in(graph))):
        return []
    uneven, gapped = _uneven_cells(graph, equations)
    gapped |= stuck
    for each in (each for each in equations if not _has_own_moves(each)):
        gapped[each.weights.indices[np.repeat(np.diff(each.weights.indptr), np.diff(each.weights.indptr)) > 1]] = True
    weights = sparse.csr_array(sparse.vstack([each.weights for each in equations]))
    totals, cells = np.concatenate([each.totals for each in equations]), np.unique(weights.indices)
    weights = weights[:, cells]
    labels = csgraph.connected_components(sparse.block_array([[None, weights], [weights.T, None]]))[1]
    of_row, of_cell = labels[: len(totals)], labels[len(totals) :]
    (lower, upper), ties, room = _bounds(graph), [], MOST_EDGES
    for label in np.unique(of_cell[(uneven | gapped)[cells]]):
        rows, columns = np.flatnonzero(of_row == label), np.flatnonzero(of_cell == label)
        own, layers = cells[columns], None
        if len(rows) * len(own) <= MOST_CANDIDATES:
            layers = trellis(weights[rows][:, columns].toarray(), totals[rows], lower[own], upper[own], room)
        room -= sum(len(layer.tails) for layer in layers or ())
        ties.append(Tie(own, layers, bool(gapped[own].any())))
    return ties
