"""The values that switches can take, and which of them to propose."""

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.relations import Relation
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, let, loop, store, when
from bugspy.native.expression import Expr
from bugspy.native.functions import integer, log, maximum, minimum, select
from bugspy.native.storage import Buffer, Constant
from bugspy.samplers.switches.laplace import sum_over
from bugspy.samplers.switches.parameters import Parameters, limits_of
from bugspy.samplers.update import RNG

MOST_VALUES = 2000
WINDOW = 64  # the first values of a count that has too many, which may be the order of a model
RECENT = 8  # tries of one value, over which its weight is averaged
EXPLORATION = 0.3  # the least weight of all the values of a switch together


class Values:
    """Each switch's values have consecutive *entries* in one table.

    A count with too many values has entries for its first few if it `is_gating`, and otherwise none.
    A value is proposed in proportion to how well it fared in warm-up, so that the few good ones among many are found.
    """

    def __init__(self, graph: Graph, cells: np.ndarray, is_gating: np.ndarray, changing: np.ndarray) -> None:
        """`changing` lists the other cells that are not fixed during a move."""
        self.is_whole = np.zeros(len(cells), bool)
        for group in graph.unknowns:
            self.is_whole |= group.distribution.support.whole & np.isin(cells, group.cells.items)
        self._continuous = Parameters(graph, np.sort(cells[~self.is_whole]), np.r_[cells, changing])
        self._numbers = Constant.of(np.searchsorted(self._continuous.cells, cells))
        self._cells, (self.lowest, highest) = Constant.of(cells), limits_of(graph, cells)
        is_listed = highest - self.lowest < MOST_VALUES
        counts = np.where(is_listed, highest - self.lowest + 1, WINDOW * (is_gating & (self.lowest > -np.inf)))
        counts, self._is_listed = (counts * self.is_whole).astype(int), Constant.of(is_listed)
        self.entries = Relation.of_counts(counts, np.arange(counts.sum()))
        self._offsets, self._lowest = Constant.of(self.entries.offsets), Constant.of(self.lowest)
        self._weights, self._tries = Buffer(counts.sum(), initial=1.0), Buffer(counts.sum())

    def place(self, site: Expr) -> Expr:
        return STATE[self._cells[site]]

    def count(self, site: Expr) -> Expr:
        return self._offsets[site + 1] - self._offsets[site]

    def value(self, site: Expr, number: Expr) -> Expr:
        return self._lowest[site] + number

    def has_entry(self, site: Expr) -> Expr:
        """Whether the switch's present value has one."""
        return (self.count(site) > 0) & (self.place(site) < self.value(site, self.count(site)))

    def entry(self, site: Expr, value: Expr) -> Expr:
        return self._offsets[site] + integer(value - self._lowest[site])

    def propose(self, site: Expr) -> tuple[Expr, Expr]:
        """Gives another value, and the log ratio of the proposal's chances, back over forth.

        A count with too many values may instead go up or down by one, and is rejected if it leaves its support. A
        continuous switch is drawn from its prior.
        """
        present, uniform, first, count = let(self.place(site)), RNG.uniform(), self._offsets[site], self.count(site)
        value, log_ratio = Local(present + select(uniform < 0.5, -1.0, 1.0)), Local(0.0)
        by_entries = let((count > 0) & (self._is_listed[site] | (RNG.uniform() < 0.5)))
        value.set(select(by_entries, present, value))
        with when(by_entries & self.has_entry(site)):

            def weight(number: Expr) -> Expr:
                return maximum(self._weights[first + number], EXPLORATION / count)

            here, whole = let(self.entry(site, present) - first), sum_over(count, weight)
            chosen, left = Local(here), Local(uniform * (whole - weight(here)))
            with loop(count) as number, when((left >= 0) & (number != here)):
                chosen.set(number)
                left.set(left - weight(number))
            value.set(self.value(site, chosen))
            log_ratio.set(log(weight(here) * (whole - weight(here)) / (weight(chosen) * (whole - weight(chosen)))))
        if self._continuous.cells.size:
            with when(~Constant.of(self.is_whole)[site]):
                number = let(self._numbers[site])
                log_ratio.set(self._continuous.log_prior(number))
                self._continuous.draw_from_prior(number)
                value.set(self.place(site))
                log_ratio.set(log_ratio - self._continuous.log_prior(number))
                store(self.place(site), present)
        return let(value), let(log_ratio)

    def prepare(self) -> None:
        self._continuous.prepare()

    def note(self, site: Expr, chance: Expr) -> None:
        """Emit the record, in warm-up, of the chance of accepting the value that the switch now has."""
        with when(self.has_entry(site) & (self.place(site) >= self.value(site, integer(0)))):
            entry = let(self.entry(site, self.place(site)))
            self._tries[entry] += 1
            self._weights[entry] += (chance - self._weights[entry]) / minimum(self._tries[entry], RECENT)
