"""The updates below a cut, repeated until they have forgotten the cut's last value.

If a quarter of them are enough for that, the states after each quarter are independent draws of one distribution. Each
sweep then gives *contrasts* that are symmetric about zero, and that are positive on average otherwise:

- the rise in the log density from the first quarter to the last, which shows a chain that is still on its way;
- for each watched cell, the sign of how much further the last three quarters take it than the second alone, which is
  about 0.4 on average for a random walk.

A contrast's mean over its root mean square has a standard error of at most one over the root of the number of sweeps,
whatever its tails. At the tolerance, a quarter of the updates leave about half of the memory, and all of them 0.06.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import log_joint
from bugspy.graph.stages import groups_in, run_forward
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, let, loop, plate, procedure, put, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import clip, greatest, minimum, real, select, sqrt, square
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.update import DISTURBED, RNG, WARMING_UP, BlockUpdate, Update, covered

MOST_UPDATES = 4096
MOST_WATCHED = 12  # cells of each variable
AIM, TOLERANCE = 0.05, 0.15  # for a contrast's mean over its root mean square: in warm-up, and in the verdict
STANDARD_ERRORS = 3.5
LARGEST_RISE = 1000.0


class PassOn(Update):
    name, reason = "cut", "it follows its argument, and sends no likelihood back"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, np.concatenate([g.cells.items for g in groups_in(graph.stored) if g.is_cut]))

    def emit(self) -> None:
        run_forward(self.graph.stored)
        DISTURBED[0] = 1


class InnerUpdates(BlockUpdate):
    """The `parts` are repeated. If they work on a collapsed graph, `before` and `after` lead there and back."""

    name = "inner updates"

    def __init__(
        self, graph: Graph, parts: Sequence[Update], before: Sequence[Update], after: Sequence[Update]
    ) -> None:
        self.parts, self._before, self._after = parts, before, after
        moved, unknown = covered(graph, parts), np.zeros(graph.layout.size, bool)
        watched, is_whole = [np.empty(0, int)], [np.empty(0, bool)]
        for group in graph.unknowns:
            unknown[group.cells.items] = True
            cells = group.cells.items[moved[group.cells.items]]
            watched.append(cells[:: max(1, -(-len(cells) // MOST_WATCHED))])
            is_whole.append(np.full(len(watched[-1]), group.distribution.support.whole))
        super().__init__(graph, np.flatnonzero(unknown & covered(graph, [*parts, *after])))
        self._watched, self._is_whole = np.concatenate(watched), np.concatenate(is_whole)
        names = ", ".join(dict.fromkeys(update.name for update in (*parts, *after)))
        self.reason = f"below a cut, each update ({names}) is repeated until the cut's last value is forgotten"
        self.may_meet_funnel = any(part.may_meet_funnel for part in parts)
        self.reaches_edges = all(part.reaches_edges for part in parts)
        self._quarter, self._count = Buffer(1, initial=1), Buffer(1)
        self._sums, self._squares = Buffer(len(self._watched) + 1), Buffer(len(self._watched) + 1)

    def emit_target(self) -> Expr:
        return log_joint(self.graph.factors)

    def emit(self) -> None:
        for update in self._before:
            update.emit()
        # Samplers take other steps while they tune themselves, so half of warm-up is spent as sampling will be.
        warming_up = let(WARMING_UP[0])
        WARMING_UP[0] = warming_up * (RNG.uniform() < 0.5)
        contrasts, each = self._repeat(), Row(self._sums.size)
        with when(WARMING_UP[0] == 0):
            self._count[0] += 1
            sums, squares = self._sums[each], self._squares[each]
            plate(each, put(sums, sums + contrasts[each]), put(squares, squares + square(contrasts[each])))
        WARMING_UP[0] = warming_up
        margin = AIM * sqrt(self._count[0]) + STANDARD_ERRORS
        excess = greatest(each.size, lambda k: self._sums[k] - margin * sqrt(self._squares[k]))
        with when((warming_up > 0) & (excess > 0)):
            self._quarter[0], self._count[0] = minimum(2 * self._quarter[0], MOST_UPDATES / 4), 0
            plate(each, put(sums, 0), put(squares, 0))
        for update in self._after:
            update.emit()
        DISTURBED[0] = 1

    def _repeat(self) -> Buffer:
        """Emit the updates. Gives the contrasts of the watched cells, and last that of the log density."""
        row, contrasts, height = Row(len(self._watched)), Buffer(self._sums.size), Local(0.0)
        value, first, second = STATE[row.column(self._watched)], Buffer(row.size)[row], Buffer(row.size)[row]
        with loop(4) as quarter:
            with loop(self._quarter[0]):
                for part in self.parts:
                    procedure(part.emit)()
            with when(quarter == 0):
                plate(row, put(first, value))
                height.set(procedure(self.emit_target)())
            with when(quarter == 1):
                plate(row, put(second, value))
        far, near = abs(value - first), abs(second - first)
        # A continuous value that has not moved at all remembers everything.
        is_stuck = (far == 0) & ~row.column(self._is_whole)
        plate(row, put(contrasts[row], select(is_stuck, 1.0, real(far > near) - real(far < near))))
        rise = let(procedure(self.emit_target)() - height)
        contrasts[row.size] = select(abs(rise) > 0, clip(rise, -LARGEST_RISE, LARGEST_RISE), 0.0)
        return contrasts

    def _worst_contrast(self, memories: Sequence[Memory]) -> tuple[float, float]:
        """Over these chains: the greatest mean over its root mean square, and the standard error of such a ratio."""
        count, sums, squares = (
            np.sum([m[b] for m in memories], axis=0) for b in (self._count, self._sums, self._squares)
        )
        error = max(count[0], 1) ** -0.5
        return float(np.max(error * sums / np.sqrt(np.where(squares > 0, squares, 1)))), error

    def finish_tuning(self, memories: Sequence[Memory]) -> None:
        """All chains take the largest number, and double it unless it has been shown to be enough."""
        for part in self.parts:
            part.finish_tuning(memories)
        quarter = max(memory[self._quarter][0] for memory in memories)
        quarter *= 1 if sum(self._worst_contrast(memories)) < TOLERANCE else 2
        for memory in memories:
            memory[self._quarter][0] = min(quarter, MOST_UPDATES / 4)
            for buffer in (self._count, self._sums, self._squares):
                memory[buffer][:] = 0

    def size(self, memories: Sequence[Memory]) -> int:
        """How many updates follow each new value of the cuts."""
        return 4 * int(memories[0][self._quarter][0])

    def are_too_few(self, memories: Sequence[Memory]) -> bool:
        """Whether the sweeps since warm-up have shown that."""
        worst, error = self._worst_contrast(memories)
        return worst > max(TOLERANCE, STANDARD_ERRORS * error)

    def entries(self) -> dict[str, Callable[[], None]]:
        return {f"{k}.{name}": body for k, part in enumerate(self.parts) for name, body in part.entries().items()}

    def tune(self, memories: Sequence[Memory], call: Callable[[str, Memory], None]) -> None:
        def call_part(number: int, name: str, memory: Memory) -> None:
            call(f"{number}.{name}", memory)

        for number, part in enumerate(self.parts):
            part.tune(memories, partial(call_part, number))

    @property
    def learns(self) -> bool:
        return any(part.learns for part in self.parts)

    def is_sound(self, memories: Sequence[Memory]) -> bool:
        return all(part.is_sound(memories) for part in self.parts)

    def share_divergent(self, memories: Sequence[Memory]) -> float:
        return max(part.share_divergent(memories) for part in self.parts)
