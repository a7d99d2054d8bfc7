"""Running statistics of the variables that are too large to keep, in memory that does not grow with the run."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from bugspy.graph.variables import STATE, Variable
from bugspy.native.builder import let, loop, plate, put, when
from bugspy.native.expression import Row
from bugspy.native.storage import INT, Buffer, Memory
from bugspy.runner.recording import Batches, Moments, batch_lengths

# More batches give a steadier ESS. Only the largest variables, whose sums would fill the memory, get fewer.
MOST_BATCHES, FEWEST_BATCHES = 32, 8
SUMS_IN_A_CHAIN = 4_000_000


def varying(variable: Variable) -> np.ndarray:
    """Marks the cells that are neither undefined nor constant, in a flat array."""
    return variable.defined & ~variable.known & (variable.address is not None)


def varying_cells(variables: Sequence[Variable]) -> np.ndarray:
    """The places of those cells in the state."""
    cells = [each.address + np.flatnonzero(varying(each)) for each in variables if each.address is not None]
    return np.concatenate([np.empty(0, int), *cells])


def spans_of(variables: Sequence[Variable]) -> dict[Variable, slice]:
    """Where each variable lies among the `varying_cells`."""
    ends = accumulate((int(varying(variable).sum()) for variable in variables), initial=0)
    return {variable: slice(*span) for variable, span in zip(variables, pairwise(ends), strict=True)}


class RunningStatistics:
    """Each chain has Welford's mean and sum of squares for every cell, and the cell's sum over each batch of draws.

    When the last batch is full, neighbouring batches are merged, so that their length doubles.
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.cells, self._spans = varying_cells(variables), spans_of(variables)
        width = len(self.cells)
        self._batches = 2 * int(np.clip(SUMS_IN_A_CHAIN // max(1, width), FEWEST_BATCHES, MOST_BATCHES) // 2)
        self._count, self._unbatched, self._length = Buffer(1, INT), Buffer(1, INT), Buffer(1, INT, initial=1)
        self._batch, self._filled = Buffer(1, INT), Buffer(1, INT)  # the current batch, and its draws so far
        self._means, self._squares, self._sums = Buffer(width), Buffer(width), Buffer(self._batches * width)
        counters = self._count, self._unbatched, self._length, self._batch, self._filled
        self.buffers = (*counters, self._means, self._squares, self._sums)

    def emit(self) -> None:
        """Emit the adding of the current state."""
        with when(self._filled[0] == self._length[0]):
            self._batch[0] += 1
            self._filled[0] = 0
            with when(self._batch[0] == self._batches):
                self._merge_batches()
        self._count[0] += 1
        self._filled[0] += 1
        cell = Row(len(self.cells))
        x, mean, squares = STATE[cell.column(self.cells)], self._means[cell], self._squares[cell]
        moved = mean + (x - mean) * let(1 / self._count[0])
        total = self._sums[cell + let(self._batch[0] * cell.size)]
        plate(cell, put(mean, moved), put(squares, squares + (x - mean) * (x - moved)), put(total, total + x))

    def _merge_batches(self) -> None:
        cell, half = Row(len(self.cells)), self._batches // 2
        with loop(half) as batch:
            first = cell + 2 * batch * cell.size
            plate(cell, put(self._sums[cell + batch * cell.size], self._sums[first] + self._sums[first + cell.size]))
        emptied = Row(half * cell.size)
        plate(emptied, put(self._sums[emptied + emptied.size], 0.0))
        self._batch[0] = half
        self._length[0] *= 2

    def forget(self, memory: Memory) -> None:
        for buffer in self.buffers:
            memory[buffer][:] = buffer.initial

    def moments(self, memories: Sequence[Memory]) -> dict[str, Moments]:
        """Their batches share the memories' arrays, so they hold only until the chains move."""
        if not self._spans or not (count := int(memories[0][self._count][0])):
            return {}
        moments = {}
        for variable, span in self._spans.items():
            marks = varying(variable).reshape(variable.shape)
            means, squares, sums = zip(*(self._parts(memory, span) for memory in memories), strict=True)
            batches = Batches(marks, count, means, squares, sums, int(memories[0][self._unbatched][0]))
            mean = variable.values.reshape(variable.shape).astype(float)
            sd = np.where(np.isnan(mean), np.nan, 0.0)
            mean[marks], variance = batches.pooled()
            sd[marks] = np.sqrt(variance)
            moments[variable.name] = Moments(mean, sd, batches)
        return moments

    def recall(self, moments: Mapping[str, Moments], kept: int, memories: Sequence[Memory]) -> None:
        """Go on from an earlier run's statistics. Moments that lack batches are of `kept` draws in each chain."""
        for variable, span in self._spans.items() if moments else ():
            own = moments[variable.name]
            batches = own.batches or self._shared_out(own, variable, kept, len(memories))
            lengths = batch_lengths(batches.count, self._batches)
            last = np.flatnonzero(lengths)[-1]
            for memory, *arrays in zip(memories, batches.means, batches.squares, batches.sums, strict=True):
                for part, array in zip(self._parts(memory, span), arrays, strict=True):
                    part[...] = array
                memory[self._count][0], memory[self._unbatched][0] = batches.count, batches.unbatched
                memory[self._length][0], memory[self._batch][0] = lengths[0], last
                memory[self._filled][0] = lengths[last]

    def can_recall(self, moments: Mapping[str, Moments]) -> bool:
        """Whether the moments are those of these variables. A run without draws has none."""
        if {name: each.mean.shape for name, each in moments.items()} != {v.name: v.shape for v in self._spans}:
            return not moments
        found = ((moments[variable.name].batches, span) for variable, span in self._spans.items())
        return all(not own or own.sums[0].shape == (self._batches, span.stop - span.start) for own, span in found)

    def _parts(self, memory: Memory, span: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sums = memory[self._sums].reshape(self._batches, -1)
        return memory[self._means][span], memory[self._squares][span], sums[:, span]

    def _shared_out(self, moments: Moments, variable: Variable, count: int, chains: int) -> Batches:
        """Equal statistics for every chain, which give these moments when they are pooled."""
        marks = varying(variable).reshape(variable.shape)
        mean, squares = moments.mean[marks], moments.sd[marks] ** 2 * (count - 1 / chains)
        sums = np.outer(batch_lengths(count, self._batches), mean)
        return Batches(marks, count, (mean,) * chains, (squares,) * chains, (sums,) * chains, unbatched=count)
