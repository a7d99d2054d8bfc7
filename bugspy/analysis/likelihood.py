"""The log likelihood of each observation, with censored values integrated out and its own label summed out."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bugspy.analysis.draws import Block, PerDraw, unknown_cells
from bugspy.analysis.labels import LabelSum, log_sum_exp, sites_read
from bugspy.errors import UsageError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.stages import needed_by, run_forward
from bugspy.graph.variables import Variable
from bugspy.native.builder import add, plate, store
from bugspy.native.evaluation import evaluate
from bugspy.native.expression import Expr
from bugspy.native.functions import add_all, reduce
from bugspy.runner.monitors import DRAWS
from bugspy.samplers.collapsing import censored
from bugspy.samplers.collapsing.sums import without_nan
from bugspy.samplers.collapsing.terms import scalar_unknowns


def cells_needed(graph: Graph, factors: Sequence[Factor]) -> np.ndarray:
    """Marks the unknowns on which some factors depend."""
    marks = np.zeros(graph.layout.size, bool)
    for read in (read for factor in factors for read in factor.reads):
        marks[read.cells] = True
    needed_by(graph.stored, marks)
    return marks & unknown_cells(graph)


def log_density_of(graph: Graph, factors: Sequence[Factor]) -> PerDraw:
    """The sum of some factors at each draw."""

    def body(number: Expr) -> None:
        run_forward(graph.stored)
        store(DRAWS[number], add_all(reduce("sum", each.row, 0, each.size, each.log_density) for each in factors))

    return PerDraw(graph, cells_needed(graph, factors), 1, body)


class Likelihood:
    """An observation is an observed or censored node, so a multivariate one counts once."""

    def __init__(
        self, graph: Graph, sum_out: bool = True, checked: bool = True, ranges: Mapping[str, range] | None = None
    ) -> None:
        """Unless `checked`, values outside their support pass, as the posterior mean of a count must.

        `ranges` are the values to sum over, for labels that have too many.
        """
        stated, self._checked = set(graph.drawn), checked
        self.censored = np.empty(0, int)
        for group in reversed(graph.unknowns):
            if step := censored.integrate_out(graph, group):
                graph, self.censored = step[0], np.r_[self.censored, step[1].cells]
        self.graph = graph
        evidence = [factor for factor in graph.factors if factor.source.observed or factor.source not in stated]
        evidence = [factor for factor in evidence if not _is_formality(factor, graph)]
        if not evidence:
            raise UsageError("the model has no observations, so it has no likelihood", hint="give it its data")
        #: The first element of each observation, by variable; and the observation of each row, by factor.
        self.positions, self.numbers = _numbered(evidence)
        self.size = sum(map(len, self.positions.values()))
        self.sums: list[LabelSum] = []
        for cells in scalar_unknowns(graph) if sum_out else ():
            values = (ranges or {}).get(graph.layout.locate(cells[0])[0].name)
            found = None if np.isin(cells, self.censored).any() else LabelSum.of(graph, cells, self.numbers, values)
            if found and not any(self._reads(factor, self.sums).any() for factor in found.factors):
                self.sums.append(found)
        plain = {factor: ~self._reads(factor, self.sums) for factor in evidence}
        self._plain = [(factor.take(rows), self.numbers[factor][rows]) for factor, rows in plain.items() if rows.any()]

    @property
    def has_plain_total(self) -> bool:
        """Whether the labels have only observations below them, so that `total` holds no other node's density."""
        return all(
            factor.source.variable is each.variable or factor.source.variable in self.positions
            for each in self.sums
            for factor in each.factors
        )

    def _reads(self, factor: Factor, sums: Sequence[LabelSum]) -> np.ndarray:
        """Marks the rows that read one of these labels."""
        marks = [sites_read(self.graph, factor, each.cells)[1] >= 0 for each in sums]
        return np.any([np.zeros(factor.size, bool), *marks], axis=0)

    @cached_property
    def compiled(self) -> PerDraw:
        factors = [factor for factor, _ in self._plain] + [factor for each in self.sums for factor in each.factors]
        needed = cells_needed(self.graph, factors)
        for each in self.sums:
            needed[each.cells] = False
        return PerDraw(self.graph, needed, self._starts[-1], self._emit)

    @property
    def _starts(self) -> list[int]:
        return np.cumsum([self.size, *(len(each.values) * each.columns for each in self.sums)]).tolist()

    def _emit(self, number: Expr) -> None:
        first = number * self._starts[-1]
        run_forward(self.graph.stored)
        for factor, numbers in self._plain:
            density = without_nan(factor.guarded) if self._checked else factor.log_density
            plate(factor.row, add(DRAWS[first + factor.row.column(numbers)], density))
        for each, start in zip(self.sums, self._starts, strict=False):
            each.emit(first + start)

    def _parts(self, block: Block, shape: tuple[int, int]) -> tuple[np.ndarray, dict[LabelSum, np.ndarray]]:
        plain, *tables = np.split(self.compiled(block, shape), self._starts[:-1], axis=2)
        return plain, {s: table.reshape(*shape, -1, s.columns) for s, table in zip(self.sums, tables, strict=True)}

    def pointwise(self, block: Block, shape: tuple[int, int]) -> np.ndarray:
        """Shaped (chain, draw, observation)."""
        logs, tables = self._parts(block, shape)
        for each, table in tables.items():
            own = slice(None) if len(each.observations) == self.size else each.observations
            logs[..., own] += each.pointwise(table)
        return logs

    def total(self, block: Block, shape: tuple[int, int]) -> np.ndarray:
        """Of all the observations together."""
        logs, tables = self._parts(block, shape)
        return logs.sum(axis=2) + sum(each.total(table) for each, table in tables.items())

    def label_probabilities(self, block: Block, shape: tuple[int, int]) -> dict[LabelSum, np.ndarray]:
        """Shaped (chain, draw, value, site)."""
        weights = {each: each.log_weights(table) for each, table in self._parts(block, shape)[1].items()}
        return {each: np.exp(logs - log_sum_exp(logs, -2)[..., None, :]) for each, logs in weights.items()}

    def name_of(self, number: int) -> str:
        for variable, flat in self.positions.items():
            if number < len(flat):
                return variable.element_name(flat[number])
            number -= len(flat)
        raise IndexError(number)

    def by_variable(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The last axis laid out in the variables' shapes, each node at its first element, and NaN elsewhere."""
        arrays, ends = {}, np.cumsum([len(flat) for flat in self.positions.values()])[:-1]
        for (variable, flat), own in zip(self.positions.items(), np.split(values, ends, axis=-1), strict=True):
            array = np.full((*values.shape[:-1], variable.size), np.nan)
            array[..., flat] = own
            arrays[variable.name] = array.reshape((*values.shape[:-1], *variable.shape))
        return arrays


def _is_formality(factor: Factor, graph: Graph) -> bool:
    """As is the indicator that a value which was seen is not censored."""
    return factor.source.distribution.degenerate and all(graph.known[read.cells].all() for read in factor.reads)


def _numbered(evidence: Sequence[Factor]) -> tuple[dict[Variable, np.ndarray], dict[Factor, np.ndarray]]:
    """The first element of each observation of each variable, and the observation of each row of each factor."""
    firsts = {f: f.source.elements.items[f.source.elements.offsets[evaluate(f.node, f.row)]] for f in evidence}
    positions, numbers, count = {}, dict[Factor, np.ndarray](), 0
    for variable in sorted({factor.source.variable for factor in evidence}, key=lambda variable: variable.name):
        own = {factor: flat for factor, flat in firsts.items() if factor.source.variable is variable}
        positions[variable] = np.unique(np.concatenate(list(own.values())))
        numbers |= {factor: count + np.searchsorted(positions[variable], flat) for factor, flat in own.items()}
        count += len(positions[variable])
    return positions, numbers
