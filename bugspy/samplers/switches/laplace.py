"""A normal approximation to a density of a few variables, by Newton's method in compiled code.

The derivatives are finite differences, so any density will do. They are taken along the columns of a basis W that each
iteration improves, until W W' is the inverse of minus the Hessian. So the units and correlations of the variables do
not matter. The curvature at a mode can mislead, as at the edge of a plateau, so each column is then checked against
the width of the density itself, on both sides, much as in the split normal of Geweke (1989).
"""

from collections.abc import Callable
from math import inf, log, pi

from bugspy.native import functions
from bugspy.native.builder import Local, let, loop, procedure, repeat, store, when
from bugspy.native.expression import Expr, Operand
from bugspy.native.functions import clip, integer, is_finite, maximum, select, sqrt, square
from bugspy.native.storage import Buffer

STEP = 0.25  # of a difference, in sds once the basis is right
MOST_ITERATIONS, MOST_SHRINKS = 40, 25
CURVATURES = (0.05, 20.0)  # along a column of the basis, within which its differences are trusted
MOST_PASSES, CLOSE = 3, 2.0  # over the columns; the factor within which a fall in log density agrees with the normal's
LEAST_PROGRESS, MOST_STALLS = 0.01, 4  # in log density; iterations that make less, though they may improve the basis
# As shares of the curvature. Errors in the differences can hide how long a ridge is, until the basis lies along it.
LEAST_PIVOT, TRUSTED_PIVOT = 1e-3, 0.5


def sum_over(stop: Operand, term: Callable[[Expr], Expr], first: Operand = 0) -> Expr:
    """Emit a sum of a few terms, for which vector lanes would not pay."""
    total = Local(0.0)
    with loop(stop, first) as k:
        total.set(total + term(k))
    return let(total)


class Laplace:
    """The normal of `mode + W z` for standard normal z, in `size` dimensions. W is upper triangular.

    `log_density` emits the target's at the contents of `point`.
    """

    def __init__(self, most: int, size: Expr, log_density: Callable[[], Expr]) -> None:
        self._most, self._size, self._log_density = most, size, log_density
        self.point, self.mode, self._slopes, self._above, self._step = (Buffer(most) for _ in range(5))
        self._basis, self._root = Buffer(most * most), Buffer(most * most)

    def _w(self, i: Expr, j: Expr) -> Expr:
        return self._basis[j * self._most + i]

    def _l(self, i: Expr, j: Expr) -> Expr:
        return self._root[i * self._most + j]

    def scale(self, i: Expr) -> Expr:
        return self._w(i, i)

    def start_at(self, i: Expr, value: Expr, scale: Operand) -> None:
        """Emit a first guess for one variable."""
        self.mode[i] = value
        with loop(i + 1) as k:
            self._basis[i * self._most + k] = select(k == i, scale, 0.0)

    def _along(self, j: Expr, a: Expr, k: Expr, b: Expr) -> Expr:
        """The log density at the mode plus a times column j and b times column k."""
        with loop(self._size) as i:
            shift = select(i <= j, a * self._w(i, j), 0.0) + select(i <= k, b * self._w(i, k), 0.0)
            self.point[i] = self.mode[i] + shift
        return self._log_density()

    def _differences(self, height: Expr) -> None:
        """Emit the gradient, and the lower triangle of minus the Hessian, in the current basis."""
        along = procedure(self._along)
        with loop(self._size) as j:
            with repeat(MOST_SHRINKS) as shrinking:
                above, below = along(j, STEP, j, 0.0), along(j, -STEP, j, 0.0)
                curvature = let((2 * height - above - below) / STEP**2)
                self._above[j], self._root[j * self._most + j] = above, curvature
                self._slopes[j] = (above - below) / (2 * STEP)
                shrinking.stop_if(abs(curvature) < CURVATURES[1])
                factor = let(select(is_finite(curvature), maximum(1 / sqrt(abs(curvature)), 0.01), 0.1))
                with loop(j + 1) as i:
                    self._basis[j * self._most + i] *= factor
            with loop(j) as k:
                mixed = let((self._above[j] + self._above[k] - along(j, STEP, k, STEP) - height) / STEP**2)
                self._root[j * self._most + k] = select(is_finite(mixed), mixed, 0.0)

    def _whiten(self) -> Expr:
        """Factorise minus the Hessian as L L', and change to the basis in which it is the identity.

        A pivot that is negative or tiny is replaced, so that the step goes uphill. Gives whether none was in doubt.
        """
        trusted = Local(True)
        with loop(self._size) as j:
            with loop(j) as k:
                rest = self._l(j, k) - sum_over(k, lambda i: self._l(j, i) * self._l(k, i))
                self._root[j * self._most + k] = rest / self._l(k, k)
            curvature = let(abs(self._l(j, j)))
            pivot = let(self._l(j, j) - sum_over(j, lambda i: square(self._l(j, i))))
            trusted.set(trusted & (pivot > maximum(CURVATURES[0], TRUSTED_PIVOT * curvature)))
            root = let(sqrt(clip(abs(pivot), LEAST_PIVOT * maximum(curvature, 1), 1 / LEAST_PIVOT)))
            self._root[j * self._most + j] = root
            self._slopes[j] = (self._slopes[j] - sum_over(j, lambda k: self._l(j, k) * self._slopes[k])) / root
            with loop(j + 1) as i:
                earlier = sum_over(j, lambda k: self._w(i, k) * self._l(j, k), i)
                self._basis[j * self._most + i] = (self._w(i, j) - earlier) / root
        return let(trusted)

    def climb(self, start_height: Expr) -> None:
        """Emit Newton's method from the first guess, at which the log density is given."""
        height, stalls = Local(start_height), Local(0)
        with repeat(select(is_finite(start_height), MOST_ITERATIONS, 0)) as newton:
            self._differences(let(height))
            trusted = self._whiten()
            with loop(self._size) as i:
                self._step[i] = sum_over(self._size, lambda j: self._w(i, j) * self._slopes[j], i)
            gain = sum_over(self._size, lambda j: square(self._slopes[j]) / 2)
            newton.stop_if(~is_finite(gain))
            before = let(height)
            self._search_line(height)
            stalls.set(stalls + (height - before < LEAST_PROGRESS))
            newton.stop_if((trusted & (gain < 1)) | (stalls >= MOST_STALLS))

    def _search_line(self, height: Local) -> None:
        """Emit a move of the mode by the longest part of the step, among those tried, that goes uphill."""
        share = Local(1.0)
        with repeat(MOST_SHRINKS) as shrinking:
            with loop(self._size) as i:
                self.point[i] = self.mode[i] + share * self._step[i]
            there = self._log_density()
            higher = let(there >= height)
            with when(higher):
                height.set(there)
                with loop(self._size) as i:
                    self.mode[i] = self.point[i]
            shrinking.stop_if(higher)
            share.set(share / 4)

    def _reach(self, j: Expr, direction: Expr, height: Expr) -> Expr:
        """How far along column j the log density falls by 1, relative to the normal. It is 1 if they are close."""
        reach, inside, outside = Local(1.0), Local(0.0), Local(inf)
        with repeat(MOST_SHRINKS) as search:
            fall = let(height - procedure(self._along)(j, direction * reach * 2**0.5, j, 0.0))
            is_short = let(fall < 1 / CLOSE)
            search.stop_if(~is_short & (fall < CLOSE))
            inside.set(select(is_short, reach, inside))
            outside.set(select(is_short, outside, reach))
            reach.set(select(outside == inf, 4 * reach, select(inside == 0, reach / 4, sqrt(inside * outside))))
            search.stop_if(outside < 1.2 * inside)
        return let(reach)

    def match_widths(self) -> Expr:
        """Emit a better centre and scale for each column that needs them. Gives the estimate of the log integral."""
        along, reach = procedure(self._along), procedure(self._reach)
        height, changed = Local(along(integer(0), 0.0, integer(0), 0.0)), Local(False)
        with repeat(select(height > -inf, MOST_PASSES, 0)) as passes:
            changed.set(False)
            with loop(self._size) as count:
                j = let(self._size - 1 - count)
                up, down = reach(j, 1.0, height), reach(j, -1.0, height)
                with when((up != 1) | (down != 1)):
                    shift = let((up - down) / 2**0.5)
                    there = along(j, shift, j, 0.0)
                    with when(there > -inf), loop(j + 1) as i:
                        self.mode[i] += shift * self._w(i, j)
                        self._basis[j * self._most + i] *= (up + down) / 2
                    height.set(select(there > -inf, there, height))
                    changed.set(True)
            passes.stop_if(~changed)
        return let(height + self.log_volume() + self._size * log(2 * pi) / 2)

    def log_volume(self) -> Expr:
        return sum_over(self._size, lambda i: functions.log(self.scale(i)))

    def standardise(self, z: Callable[[Expr], Expr]) -> None:
        """Emit into the places `z(i)` the standard values that give `point`, by back substitution."""
        with loop(self._size) as count:
            i = let(self._size - 1 - count)
            later = sum_over(self._size, lambda j: self._w(i, j) * z(j), i + 1)
            store(z(i), (self.point[i] - self.mode[i] - later) / self.scale(i))

    def locate(self, z: Callable[[Expr], Expr]) -> None:
        """Emit the `point` that has these standard values."""
        with loop(self._size) as i:
            self.point[i] = self.mode[i] + sum_over(self._size, lambda j: self._w(i, j) * z(j), i)
