"""How often to try moves that may cost far more than the rest of the sweep, as learned in warm-up.

A kind of move that is needed gets as much work as the rest of the sweep, which is within a factor of two of the best
share. One that cheaper updates can match gets the least share, as a safeguard.
"""

from collections.abc import Callable

from bugspy.native.assembly import WORK
from bugspy.native.builder import Local, let, loop, when
from bugspy.native.expression import Expr
from bugspy.native.functions import floor, maximum, minimum, real, select
from bugspy.native.storage import Buffer
from bugspy.samplers.update import RNG, WARMING_UP

LEAST_WORK = 50_000  # that a sweep is taken to cost, since over a short run so much is hardly noticed
GAIN_IF_NEEDED = 3  # the least ratio of its acceptance rate to that of the cheaper updates
SLOW = 1e-3  # an acceptance rate too low to match anything
RECENT = 50  # sweeps or tries, over which an average runs

SPENT = Buffer(1)  # the work of all such moves, which is no part of the rest


def _average(mean: Buffer, number: Expr | int, value: Expr, count: Expr) -> None:
    mean[number] += (value - mean[number]) / count


class Budget:
    """The `kinds` of move are numbered from the cheapest. Each has at most `turns` tries in a sweep."""

    def __init__(self, kinds: int, turns: int, least_share: float) -> None:
        self.kinds, self._turns, self._least_share = kinds, turns, least_share
        self._rates = Buffer(kinds, initial=1.0)
        self._costs, self._batches, self._tries = (Buffer(kinds) for _ in range(3))
        self._accepted, self._accepted_alone = Buffer(kinds), Buffer(kinds)
        self._rest, self._sweeps, self._clock = (Buffer(1) for _ in range(3))

    def spend(self, make: Callable[[Expr, Expr], None]) -> None:
        """Emit `make(kind, count)` for each kind whose turn it is. Only a procedure's work is counted."""
        clock = let(WORK[0] - SPENT[0])
        # The count of work starts afresh in each leg of warm-up.
        with when((WARMING_UP[0] > 0) & (clock > self._clock[0])):
            self._sweeps[0] += 1
            _average(self._rest, 0, clock - self._clock[0], minimum(self._sweeps[0], RECENT))
        self._clock[0] = clock
        with loop(self.kinds) as kind:
            count = let(floor(self._rates[kind] + RNG.uniform()))
            with when(count > 0):
                before = let(WORK[0])
                make(kind, count)
                work = let(real(WORK[0] - before))
                SPENT[0] += work
                with when(WARMING_UP[0] > 0):
                    self._batches[kind] += 1
                    _average(self._costs, kind, work / count, minimum(self._batches[kind], 4))
        with when((WARMING_UP[0] > 0) & (self._sweeps[0] > 0)):
            self._set_rates()

    def note(self, kind: Expr, acceptance: Expr, acceptance_alone: Expr) -> None:
        """Emit the record of a try in warm-up, and of how a change of the switches alone would have fared."""
        self._tries[kind] += 1
        count = let(minimum(self._tries[kind], max(RECENT, self._turns)))
        _average(self._accepted, kind, acceptance, count)
        _average(self._accepted_alone, kind, acceptance_alone, count)

    def _set_rates(self) -> None:
        cheaper = Local(0.0)
        with loop(self.kinds) as kind:
            cheaper.set(maximum(cheaper, self._accepted_alone[kind]))
            is_needed = self._accepted[kind] + SLOW > GAIN_IF_NEEDED * cheaper
            share = select(is_needed, 1.0, self._least_share)
            self._rates[kind] = minimum(share * maximum(self._rest[0], LEAST_WORK) / self._costs[kind], self._turns)
            cheaper.set(maximum(cheaper, self._accepted[kind]))
