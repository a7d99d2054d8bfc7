"""The parameters of one move, and their normal approximation given the values of the switches.

A parameter is *idle* while nothing but its own prior depends on it. That prior is then its exact conditional, however
vague or skewed, so it is drawn from there. The *active* ones are `mode + W z`, and a move changes z.
"""

from math import inf, log

import numpy as np

from bugspy.native.builder import Local, let, let_all, loop, procedure, store, when
from bugspy.native.expression import Expr, Operand
from bugspy.native.functions import clip, is_finite, log1p, select, sqrt, square
from bugspy.native.storage import INT, Buffer, Constant
from bugspy.samplers.switches.laplace import Laplace, sum_over
from bugspy.samplers.switches.parameters import Parameters
from bugspy.samplers.switches.target import Target
from bugspy.samplers.update import RNG, WARMING_UP

GAPS = (1.0, 1e-6)  # from a bound, of the first guesses; a covariate in the thousands needs the second
ROUNDING = 1e-12  # the relative error in a log density


def _log_t(z: Expr) -> Expr:
    """The log density of Student's t with 4 degrees of freedom, whose tails cover those of a skewed conditional."""
    return log(3 / 8) - 2.5 * log1p(square(z) / 4)


class Block:
    """A list of up to `most` parameters, filled afresh for each try. A parameter's position in it is its *slot*.

    Warm-up remembers where searches for a mode have ended, in `banks` separate tables. After that an approximation does
    not depend on the present values of the block, so a move and its reverse use the same two.
    """

    def __init__(self, parameters: Parameters, target: Target, most: int, banks: int) -> None:
        self._parameters, self._target, count = parameters, target, len(parameters.cells)
        self._guesses = Constant.of(np.array([parameters.guess(gap) for gap in GAPS]))
        self._modes = Buffer(banks * count, initial=np.tile(parameters.guess(GAPS[0]), banks))
        self._scales = Buffer(banks * count, initial=1.0)
        self._size, self._dimension, self._is_climbing = (Buffer(1, INT)[0] for _ in range(3))
        self._numbers, self._active_slots, self._is_active, self._was_active = (Buffer(most, INT) for _ in range(4))
        self._saved, self._saved_on_line, self._z, self._proposed_z = (Buffer(most) for _ in range(4))
        self._normal = Laplace(most, self._dimension, procedure(self._log_density_at_point))

    def clear(self) -> None:
        store(self._size, 0)

    def add(self, number: Expr, may_repeat: bool) -> None:
        """Emit the taking in of a parameter, whose value is saved."""
        slot = let(self._size)
        with when(not may_repeat or sum_over(slot, lambda k: self._numbers[k] == number) == 0):
            self._numbers[slot], self._was_active[slot] = number, 1
            self._saved[slot] = self._parameters.place(number)
            self._saved_on_line[slot] = self._parameters.on_line(number)
            store(self._size, slot + 1)

    def _set(self, slot: Expr, u: Expr) -> Expr:
        return self._parameters.set(let(self._numbers[slot]), u, self._is_climbing == 1)

    def _log_prior(self, slot: Expr) -> Expr:
        return self._parameters.log_prior(let(self._numbers[slot]))

    def _log_density_at_point(self) -> Expr:
        point = self._normal.point
        log_jacobian = sum_over(self._dimension, lambda i: procedure(self._set)(self._active_slots[i], point[i]))
        return log_jacobian + self._target.log_density()

    def _log_prior_of_idle(self) -> Expr:
        total = Local(0.0)
        with loop(self._size) as slot, when(self._is_active[slot] == 0):
            total.set(total + procedure(self._log_prior)(slot))
        return let(total)

    def _guess(self, which: Expr, bank: Expr, slot: Expr) -> Expr:
        """A start for the search: guess 0 is a remembered mode, the next are fixed, the last is the present value."""
        number, present, count = self._numbers[slot], self._saved_on_line[slot], len(self._parameters.cells)
        remembered, fixed = (
            self._modes[bank * count + number],
            self._guesses[clip(which - 1, 0, len(GAPS) - 1) * count + number],
        )
        is_usable = (which > len(GAPS)) & (self._was_active[slot] == 1) & is_finite(present)
        return select(which == 0, remembered, select(is_usable, present, fixed))

    def _go_to_best_guess(self, bank: Expr) -> tuple[Expr, Expr]:
        """Gives its number, and the log density there."""

        def go_to(which: Expr) -> Expr:
            return sum_over(self._size, lambda slot: procedure(self._set)(slot, self._guess(which, bank, slot)))

        best, greatest, density = Local(0), Local(-inf), Local(-inf)
        # The present value may be used only in warm-up, since it makes a move irreversible.
        with loop(1 + len(GAPS) + WARMING_UP[0]) as which:
            log_jacobian, here = procedure(go_to)(which), self._target.log_density()
            with when(here + log_jacobian > greatest):
                best.set(which)
                greatest.set(here + log_jacobian)
                density.set(here)
        procedure(go_to)(best)
        return let(best), let(density)

    def _is_idle(self, slot: Expr, u: Expr, density: Expr) -> Expr:
        """Whether a step from u changes the density by just what it changes the parameter's prior."""
        idle = Local(False)
        with when(self._parameters.has_fixed_prior(self._numbers[slot])):
            before = procedure(self._log_prior)(slot)
            moved = procedure(self._set)(slot, u + 1)
            there, after = self._target.log_density(), procedure(self._log_prior)(slot)
            excess = (there - density) - (after - before)
            idle.set(is_finite(moved + excess) & (abs(excess) < ROUNDING * (1 + abs(density) + abs(there))))
            procedure(self._set)(slot, u)
        return let(idle)

    def approximate(self, bank: Expr) -> Expr:
        """Emit the normal for the switches as they are. Gives Laplace's estimate of their log marginal density."""
        store(self._is_climbing, 1)
        which, density = self._go_to_best_guess(bank)
        start = let(bank * len(self._parameters.cells))
        height = Local(density)
        store(self._dimension, 0)
        with loop(self._size) as slot:
            u = let(self._guess(which, bank, slot))
            self._is_active[slot] = ~self._is_idle(slot, u, density)
            with when(self._is_active[slot] == 1):
                i = let(self._dimension)
                self._active_slots[i] = slot
                self._normal.start_at(i, u, self._scales[start + self._numbers[slot]])
                height.set(height + procedure(self._set)(slot, u))
                store(self._dimension, i + 1)
        self._normal.climb(let(height))
        with when((WARMING_UP[0] > 0) & (height > -inf)), loop(self._dimension) as i:
            place = let(start + self._numbers[self._active_slots[i]])
            self._modes[place], self._scales[place] = self._normal.mode[i], self._normal.scale(i)
        store(self._is_climbing, 0)
        return self._normal.match_widths() - procedure(self._log_prior_of_idle)()

    def _log_weight(self) -> Expr:
        """The log density of the switches and of z, at the normal's point, over that of the idle parameters' priors."""
        density = procedure(self._log_density_at_point)()
        return density + self._normal.log_volume() - procedure(self._log_prior_of_idle)()

    def weigh_saved(self) -> Expr:
        """Emit the saved values and their z, and give their log weight."""
        self.restore()
        with loop(self._dimension) as i:
            self._normal.point[i] = self._saved_on_line[self._active_slots[i]]
        self._normal.standardise(lambda i: self._z[self._active_slots[i]])
        with loop(self._size) as slot:
            self._was_active[slot] = self._is_active[slot]
        return procedure(self._log_weight)()

    def propose(self, renewals: Operand) -> tuple[Expr, Expr]:
        """Emit new values. Gives their log weight, and the log ratio of the proposal's densities, back over forth.

        Those that stay active keep their z, but for about `renewals` of them, so that errors in the two normals cancel.
        """
        log_ratio = Local(0.0)
        with loop(self._size) as slot:
            was, is_now = let_all(self._was_active[slot] == 1, self._is_active[slot] == 1)
            kept = let(was & is_now & (RNG.uniform() * self._dimension >= renewals))
            self._proposed_z[slot] = self._z[slot]
            with when(was & ~kept):
                log_ratio.set(log_ratio + _log_t(self._z[slot]))
            with when(is_now & ~kept):
                self._proposed_z[slot] = RNG.normal() / sqrt((RNG.exponential() + RNG.exponential()) / 2)
                log_ratio.set(log_ratio - _log_t(self._proposed_z[slot]))
            with when(~is_now):
                procedure(self._parameters.draw_from_prior)(self._numbers[slot])
        self._normal.locate(lambda i: self._proposed_z[self._active_slots[i]])
        return procedure(self._log_weight)(), let(log_ratio)

    def save(self) -> None:
        """Emit the acceptance of the proposed values."""
        with loop(self._size) as slot:
            self._saved[slot], self._z[slot] = self._parameters.place(self._numbers[slot]), self._proposed_z[slot]

    def restore(self) -> None:
        with loop(self._size) as slot:
            store(self._parameters.place(self._numbers[slot]), self._saved[slot])
