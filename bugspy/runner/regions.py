"""Regions in which chains settle, and how to tell from a short run whether a chain is in one of them."""

from dataclasses import dataclass

import numpy as np

from bugspy.native.storage import Memory

SDS_IN_RANGE = 2.56  # of a normal, between its first and last deciles
MOST_EXCESS = 9  # a run is outside a region if it stays about three sds away, along one axis or obliquely


def _summary(values: np.ndarray) -> np.ndarray:
    """The first decile, median, last decile and sd of each column. Deciles give the sd, unless they are equal."""
    ordered, tail = np.sort(values, axis=0), len(values) // 10
    low, high = ordered[tail], ordered[-1 - tail]
    sds = np.where(high > low, (high - low) / SDS_IN_RANGE, values.std(axis=0))
    return np.array([low, ordered[len(values) // 2], high, sds])


@dataclass(frozen=True, eq=False)
class Region:
    """Where a run has been, along each probe and in log density, which is the last axis. `memory` is its chain.

    The log density tells a spike from the slab around it, and a plateau from the peak that stands on it.
    """

    low: np.ndarray
    centre: np.ndarray
    high: np.ndarray
    sds: np.ndarray
    memory: Memory
    halfway: np.ndarray  # the chain's state in the middle of a long run

    @staticmethod
    @np.errstate(all="ignore")
    def of(
        probes: np.ndarray, log_densities: np.ndarray, dimension: int, memory: Memory, halfway: np.ndarray
    ) -> "Region":
        """`probes` are (sweep, probe)."""
        low, centre, high, sds = np.hstack([_summary(probes), _summary(log_densities[:, None])])
        # A few log densities may understate their variance, which for a normal is half its dimension.
        sds[-1] = max(sds[-1], (dimension / 2) ** 0.5)
        return Region(low, centre, high, sds, memory, halfway)

    @property
    def log_density(self) -> float:
        return float(self.centre[-1])

    @np.errstate(all="ignore")
    def holds(self, run: "Region") -> bool:
        """Whether the run comes about as near to this centre as a draw from here, which is one sd off on each axis."""
        gaps = np.maximum(run.low - self.centre, self.centre - run.high) / self.sds
        return bool((gaps[gaps > 1] ** 2 - 1).sum() < MOST_EXCESS)

    @np.errstate(all="ignore")
    def log_widening(self, other: "Region") -> float:
        """The mean over the probes of the log of how many times wider this is, where it is wider."""
        ratios = np.log(self.sds / other.sds)[:-1]
        return float(ratios[(ratios > 0) & (ratios < np.inf)].sum() / max(len(ratios), 1))
