"""Which continuous unknowns lie behind which discrete ones, as read from the expressions of the graph.

A *gate* is a part of an expression in which discrete unknowns select or scale continuous ones: `g * b`,
`ifelse(g, b, 0)`, `pow(b, g)` or `b[m]`. A continuous node whose prior reads a discrete one is behind it too. A
continuous unknown that acts only through steps, as in `step(u) * b`, counts as discrete.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.reads import Binder, reads_of, stochastic_indices, unroll
from bugspy.graph.stages import groups_in, reached_from
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import distinct_rows
from bugspy.native.expression import Expr, Row
from bugspy.native.linear import multiplicands
from bugspy.native.rewriting import loads, nodes, substitute
from bugspy.native.storage import REAL

# A parameter is not behind a switch that bears on a much smaller part of the data, as one label of a mixture does.
LEAST_SHARE_OF_ROWS = 1 / 8

Gate = tuple[list[Expr], list[Expr]]  # the loads that decide, and the loads that they decide about


def _parts_of(root: Expr) -> Iterator[tuple[Expr, tuple[Binder, ...]]]:
    """Each part that reads the state, with the counters of the sums around it."""
    seen: set[Expr] = set()
    waiting: list[tuple[Expr, tuple[Binder, ...]]] = [(root, ())]
    while waiting:
        node, binders = waiting.pop()
        if STATE in node.free and node not in seen:
            seen.add(node)
            yield node, binders
            if node.op == "reduce":
                waiting.append((node.args[3], (*binders, (node.args[0], node.args[1], node.args[2]))))
            else:
                waiting += [(argument, binders) for argument in node.args]


def rows_reached(graph: Graph) -> np.ndarray:
    """About how many rows of the factors depend on each cell, besides its own prior."""
    counts = np.zeros(graph.layout.size)

    def count(table: Factor | Computed, weights: np.ndarray) -> None:
        for read in table.reads:
            by_span = np.bincount(read.span_of_row, weights, len(read.spans))
            np.add.at(counts, read.spans.items, np.repeat(by_span, read.spans.counts))

    for factor in graph.factors:
        count(factor, np.ones(factor.size))
    for group in reversed(groups_in(graph.stored)):
        count(group, np.bincount(group.cells.keys, counts[group.cells.items], group.size))
    return np.maximum(counts - 1, 0)


def _is_step(node: Expr) -> bool:
    return node.kind is not REAL or node.op in ("floor", "rint")


def stepped_cells(graph: Graph) -> np.ndarray:
    """Marks the cells that reach the log densities of other nodes, but only through steps."""
    reached, smoothly = np.zeros((2, graph.layout.size), bool)
    tables: list[Factor | Computed] = [*graph.factors, *reversed(groups_in(graph.stored))]
    if not any(_is_step(node) and STATE in node.free for table in tables for node in nodes(table.inputs[0])):
        return reached
    for table in tables:
        formula = table.inputs[0]
        if isinstance(table, Factor) or reached[table.cells.items].any():
            passes_slope = isinstance(table, Factor) or smoothly[table.cells.items].any()
            smooth = set(nodes(formula, within=lambda node: not _is_step(node))) if passes_slope else set()
            used, own = set(loads(STATE, formula)), own_loads(table)
            for read in (read for read in table.reads if read.load in used and read.load not in own):
                reached[read.cells] = True
                smoothly[read.cells] |= read.load in smooth
    return reached & ~smoothly


def own_loads(table: Factor | Computed) -> set[Expr]:
    """Those by which a factor reads the value of its own node."""
    if isinstance(table, Computed) or not (cells := table.source.cells.items).size:
        return set()
    addresses = {read.load: read.cells for read in table.reads}
    if isinstance(table.source.value, Expr):
        value = substitute(table.source.value, {table.source.row: table.node})
        return {value} & addresses.keys()
    return {load for load, read_cells in addresses.items() if np.isin(read_cells, cells).all()}


@dataclass(frozen=True, eq=False)
class Candidates:
    """For each cell: whether it may be a switch, whether it is continuous or computed from such, and `rows_reached`."""

    discrete: np.ndarray
    varying: np.ndarray
    rows: np.ndarray


class _GateFinder:
    def __init__(self, table: Factor | Computed, candidates: Candidates) -> None:
        self._table, self._candidates = table, candidates
        self._continuous_loads = {read.load for read in table.reads if candidates.varying[read.cells].any()}
        self._cells_of = {read.load: read.cells for read in table.reads}

    def _decides(self, part: Expr) -> bool:
        return STATE in part.free and self._continuous_loads.isdisjoint(loads(STATE, part))

    def _gate_at(self, node: Expr) -> Gate | None:
        if node.op == "mul":
            parts = list(multiplicands(node))
            return loads(STATE, *filter(self._decides, parts)), loads(STATE, *parts)
        if node.op == "pow" and self._decides(node.args[1]):
            return loads(STATE, node.args[1]), loads(STATE, node.args[0])
        if node.op == "select" and self._decides(node.args[0]):
            a, b = (loads(STATE, branch) for branch in node.args[1:])
            in_both = set(a) & set(b)
            return loads(STATE, node.args[0]), [load for load in (*a, *b) if load not in in_both]
        if node.op == "load" and node.payload is STATE:
            return loads(STATE, *filter(self._decides, stochastic_indices(node.args[0]))), [node]
        return None

    def pairs(self) -> Iterator[sparse.csr_array]:
        """Yields matrices that mark (switch, parameter) pairs."""
        table, varying, rows = self._table, self._candidates.varying, self._candidates.rows
        if own := own_loads(table):
            # A prior that depends on a sum of many discrete nodes is little changed by any one of them.
            parents = [read.load for read in table.reads if not read.binders and read.load not in own]
            yield from self._paired(parents, [read.load for read in table.reads if read.load in own], (), varying)
        for node, binders in _parts_of(table.inputs[0]):
            deciding, gated = self._gate_at(node) or ([], [])
            # The parameters of a switch's own prior, as in g * log(p), are above it and not behind it.
            for load in (load for load in deciding if load not in own):
                cells = self._cells_of[load]
                most = rows[cells].max(where=self._candidates.discrete[cells], initial=-1)
                yield from self._paired([load], gated, binders, varying & (LEAST_SHARE_OF_ROWS * rows <= most))

    def _paired(
        self, deciding: list[Expr], gated: list[Expr], binders: Sequence[Binder], eligible: np.ndarray
    ) -> Iterator[sparse.csr_array]:
        """Yields the pairs that meet in some instance of a gate."""
        row, ends = self._table.row, [end for binder in binders for end in binder[1:]]
        counters = [row, *(binder[0] for binder in binders)]
        switches, parameters = (
            [load for load in side if marks[self._cells_of[load]].any() and load.free <= {STATE, *counters}]
            for side, marks in ((deciding, self._candidates.discrete), (gated, eligible))
        )
        if not switches or not parameters or any(STATE in end.free for end in ends):
            return
        # Each instance becomes one row of a new table, in which the counters are columns.
        rows = distinct_rows(row, *switches, *parameters, *ends)[0]
        columns = {counter: unroll(counter, row, rows, binders)[1] for counter in counters}
        if (instance := Row(len(columns[row]))).size:
            given = {counter: instance.column(values) for counter, values in columns.items()}
            left, right = (
                incidence(instance, [substitute(load, given) for load in side], marks)
                for side, marks in ((switches, self._candidates.discrete), (parameters, eligible))
            )
            yield left.T.tocsr() @ right


def incidence(row: Row, expressions: Sequence[Expr], marks: np.ndarray) -> sparse.csr_array:
    """Which marked cells each row reads."""
    found = sparse.csr_array((row.size, len(marks)), dtype=bool)
    for read in reads_of(row, expressions):
        cells, shape = read.spans.items, (len(read.spans), len(marks))
        found += sparse.csr_array((marks[cells], cells, read.spans.offsets), shape)[read.span_of_row]
    return found


def gated_cells(graph: Graph, discrete: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
    """A matrix whose row for each `discrete` cell marks what is behind it: continuous unknowns, and stored nodes."""
    varying = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        varying[group.cells.items] = not group.distribution.support.whole
    varying &= ~graph.known & ~discrete
    reached_from(graph.stored, varying)
    pairs = sparse.csr_array((len(varying), len(varying)), dtype=bool)
    tables: list[Factor | Computed] = [*graph.factors, *groups_in(graph.stored)]
    for table in tables:
        if any(discrete[read.cells].any() for read in table.reads):
            pairs = sum(_GateFinder(table, Candidates(discrete, varying, rows)).pairs(), pairs)
    pairs.eliminate_zeros()
    return pairs
