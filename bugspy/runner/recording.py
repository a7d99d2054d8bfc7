"""What a run leaves behind, as plain arrays."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

UNKNOWN_SEED = -1  # of draws that another program made


def batch_lengths(count: int, batches: int) -> np.ndarray:
    """How `count` draws fill the batches in turn, when a batch holds the least power of two that leaves room."""
    length = 1 << max(0, -(-count // batches) - 1).bit_length()
    return np.array([min(max(count - batch * length, 0), length) for batch in range(batches)])


@dataclass(frozen=True)
class Batches:
    """The running statistics of a variable's `varying` cells over `count` draws, with an array for each chain."""

    varying: np.ndarray
    count: int
    means: tuple[np.ndarray, ...]
    squares: tuple[np.ndarray, ...]
    """The sums of squared deviations from those means."""

    sums: tuple[np.ndarray, ...]
    """The sums over the batches that `batch_lengths` gives, shaped (batch, cell)."""

    unbatched: int = 0
    """The number of first draws whose batches are not known, because a stored fit had only their pooled moments."""

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance over all chains. A cell that never moved has a variance of exactly zero."""
        with np.errstate(all="ignore"):
            offsets = np.array(self.means) - self.means[0]
            shift = offsets.mean(axis=0)
            squares = np.sum(self.squares, axis=0) + self.count * ((offsets - shift) ** 2).sum(axis=0)
            return self.means[0] + shift, squares / (len(offsets) * self.count - 1)


@dataclass(frozen=True)
class Moments:
    """The running mean and sd of a variable, in its own shape, pooled over chains."""

    mean: np.ndarray
    sd: np.ndarray
    batches: Batches | None = None


@dataclass(frozen=True)
class Concern:
    """A line for the verdict, about some variables or, with none, about the whole run.

    It "blocks" convergence, "delays" it if a longer run may be the cure, "warns" when one of its variables is kept, or
    "explains" why one of them failed.
    """

    text: str
    variables: tuple[str, ...]
    force: Literal["blocks", "delays", "warns", "explains"]


@dataclass(frozen=True)
class Recording:
    """The draws of a run, and what is needed to read them."""

    draws: dict[str, np.ndarray]
    """Float64, shaped (chain, draw, *shape), perhaps non-contiguous; NaN in cells that the model leaves undefined.

    `PaddedDraws` stand in for the arrays that have constant or undefined cells. `numpy.asarray` makes them whole.
    """

    defined: dict[str, np.ndarray]
    """The cells that are nodes or data. A non-finite draw there is an undefined value (0/0) of a reporting node."""

    sampled: dict[str, np.ndarray]
    """The continuous cells that a sampler moves, so that one which never moves is stuck, not constant."""

    moments: dict[str, Moments]
    """The variables that are too large to keep."""

    labels: dict[str, tuple[tuple[str, ...] | None, ...]]
    """For each variable that has any, and each of its axes, the data's labels for the indices."""

    burnin: int
    thin: int
    seed: int
    interrupted: bool
    notes: tuple[str, ...]

    schedule: str = ""
    """The name of the schedule that made the draws, among those of the plan."""

    concerns: tuple[Concern, ...] = ()

    requested: tuple[str, ...] = ()
    """The monitors as the user named them. There are none if they were chosen by default."""
