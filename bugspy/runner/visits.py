"""Whether the switches have visited all the values that matter, monitored or not.

A switch that keeps to one value looks the same whether the others are negligible or only out of reach. So the share of
the draws at each seldom visited value is compared with its probability by Laplace's method, at each chain's last state.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from bugspy.graph.variables import STATE
from bugspy.native.builder import add, plate, put
from bugspy.native.expression import Row
from bugspy.native.functions import integer, maximum, minimum
from bugspy.native.storage import Buffer, Memory
from bugspy.runner.recording import Concern
from bugspy.samplers.switches import SwitchMove

ENOUGH_ARRIVALS = 30  # at a value, for its share of the draws to speak for itself
NEGLIGIBLE, SLACK = 0.005, 5  # the second is a factor, for the error of the approximation
FEWEST_DRAWS = 100


class Visits:
    """Counts the draws at each value of the switches of one move."""

    def __init__(self, move: SwitchMove) -> None:
        self._move, self._cells, self._entries = move, move.switches.cells, move.values.entries
        self._draws, self._latest = Buffer(1), Buffer(len(self._cells), initial=np.inf, finite=False)
        self._counts, self._arrivals = (Buffer(len(self._entries.items)) for _ in range(2))
        self._least, self._greatest = (Buffer(len(self._cells), initial=end, finite=False) for end in (np.inf, -np.inf))

    def emit(self) -> None:
        self._draws[0] += 1
        site = Row(len(self._cells))
        value, least, greatest = STATE[site.column(self._cells)], self._least[site], self._greatest[site]
        plate(site, put(least, minimum(least, value)), put(greatest, maximum(greatest, value)))
        if (listed := np.flatnonzero(self._entries.counts)).size:
            site = Row(len(listed))
            value, latest = STATE[site.column(self._cells[listed])], self._latest[site]
            number = value - site.column(self._move.values.lowest[listed])
            count = site.column(self._entries.counts[listed])
            entry = integer(minimum(number, count - 1)) + site.column(self._entries.offsets[listed])
            has_entry = number < count
            plate(site, add(self._counts[entry], has_entry), add(self._arrivals[entry], has_entry & (value != latest)))
            plate(site, put(latest, value))

    def forget(self, memory: Memory) -> None:
        for buffer in (self._draws, self._counts, self._arrivals, self._least, self._greatest):
            memory[buffer][:] = buffer.initial

    def concerns(self, memories: Sequence[Memory]) -> Iterator[Concern]:
        if min(memory[self._draws][0] for memory in memories) < FEWEST_DRAWS:
            return
        least, greatest = (np.array([memory[end] for memory in memories]) for end in (self._least, self._greatest))
        is_fixed = (least == greatest).all(axis=0)
        if (apart := np.flatnonzero(is_fixed & (np.ptp(least, axis=0) > 0))).size:
            yield Concern(f"{self._names(apart)} never moved, and the chains hold different values.", (), "delays")
            return
        for sites, values, shares in self._doubtful(memories, is_fixed & self._move.values.is_whole, least[0]):
            pairs = np.repeat(sites, values.shape[1]), values.ravel()
            logs = np.array([self._move.log_marginals(memory[STATE], *pairs) for memory in memories])
            yield from self._judged(sites, values, shares, logs.reshape(len(memories), *values.shape))

    def _names(self, sites: np.ndarray) -> str:
        more = f" (like {len(sites) - 1:,} more)" if len(sites) > 1 else ""
        return self._move.graph.layout.name_of(self._cells[sites[0]]) + more

    def _judged(self, sites: np.ndarray, values: np.ndarray, shares: np.ndarray, logs: np.ndarray) -> Iterator[Concern]:
        """`logs` has the log marginal of each of the values, for each chain."""
        with np.errstate(invalid="ignore"):
            chances = np.median(softmax(logs, axis=2), axis=0)
        # Where the approximation has failed, or has held some parameters still, only movement is evidence.
        is_unsure = np.isnan(chances) | (self._move.switches.is_partial[sites, None] & (logs > -np.inf).any(axis=0))
        if (unweighed := (is_unsure & (shares == 0)).any(axis=1) & (shares == 1).any(axis=1)).any():
            text = (
                f"{self._names(sites[unweighed])} never moved, and its other values could not be weighed together with "
                "the parameters behind it. Fit the model once for each value, and compare the fits."
            )
            yield Concern(text, (), "blocks")
        elif (missed := chances > SLACK * shares + NEGLIGIBLE).any():
            first = tuple(np.argwhere(missed)[0])
            text = (
                f"{self._names(sites[missed.any(axis=1)])} is {values[first]:g} in {shares[first]:.2%} of the draws, "
                f"but that value's probability is about {chances[first]:.1%}. Run the default samplers for longer."
            )
            yield Concern(text, (), "delays")

    def _doubtful(
        self, memories: Sequence[Memory], is_fixed: np.ndarray, fixed_values: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Sets of sites with as many values each: the sites, their values, and the share of the draws at each.

        The share is NaN for a value that needs no check.
        """
        entries = self._entries
        counts, arrivals = (np.sum([memory[b] for memory in memories], axis=0) for b in (self._counts, self._arrivals))
        for count in np.unique(entries.counts):
            sites = np.flatnonzero(entries.counts == count)
            if count:
                values = self._move.values.lowest[sites, None] + np.arange(count)
                own = entries.offsets[sites, None] + np.arange(count)
                shares = counts[own] / np.where(counts[own].any(axis=1), counts[own].sum(axis=1), np.nan)[:, None]
                is_seldom = (arrivals[own] < ENOUGH_ARRIVALS) & (SLACK * shares < 1)
                shares, doubtful = np.where(is_seldom | (shares == 1), shares, np.nan), is_seldom.any(axis=1)
            else:  # a count without bounds is compared with its neighbours
                values, shares = fixed_values[sites, None] + [-1, 0, 1], np.tile([0.0, 1.0, 0.0], (len(sites), 1))
                doubtful = is_fixed[sites]
            if doubtful.any():
                yield sites[doubtful], values[doubtful], shares[doubtful]
