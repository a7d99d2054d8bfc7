"""Slice sampling by stepping out and shrinking (Neal 2003), for any scalar and for moves along a line."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

from bugspy.library.edges import ALMOST_ONE, TINY, is_edge
from bugspy.native.builder import Local, hoist, let, let_all, procedure, repeat, store, when
from bugspy.native.expression import FALSE, ZERO, Expr, Operand
from bugspy.native.functions import clip, exp, floor, ilogit, log, log1p, maximum, minimum, select, softplus
from bugspy.native.rewriting import nodes, substitute
from bugspy.native.storage import Buffer
from bugspy.samplers.caching import with_rows_cached
from bugspy.samplers.coefficients import CURRENT, LOG_1MX, LOG_X, X
from bugspy.samplers.conditional import Conditional
from bugspy.samplers.update import RNG, WARMING_UP, SiteUpdate

MOST_STEPS = 32
MOST_SHRINKS = 200
SHARE_STEPPING_OUT = 0.2  # once the width is tuned, stepping out seldom repays its two evaluations
WIDTH_IN_MOVES = 6.0
# In warm-up a chain may leap into a narrow mode, and tune its width to that. Far wider windows let it leap back.
SHARE_STRETCHED, STRETCH = 0.1, 24.0


def level_under(log_density: Expr, exponential: Expr) -> Expr:
    """From a point of zero density, any possible point is accepted."""
    return select(log_density > -1e308, log_density - exponential, -1e308)


def slice_step(
    log_density: Callable[[Expr], Expr],
    start: Expr,
    width: Operand,
    lower: Operand,
    upper: Operand,
    most_steps: Operand = MOST_STEPS,
) -> Expr:
    """A new point. The density is never asked for outside the bounds, and NaN counts as zero density."""
    start, width, lower, upper, most_steps = let_all(start, width, lower, upper, most_steps)
    density = procedure(log_density)
    level = let(level_under(density(start), RNG.exponential()))

    left = Local(start - width * RNG.uniform())
    right = Local(left + width)
    steps_left = let(floor(most_steps * RNG.uniform()))
    with repeat(steps_left) as stepping:
        stepping.stop_if(left <= lower)
        stepping.stop_if(~(density(left) > level))
        left.set(left - width)
    with repeat(most_steps - 1 - steps_left) as stepping:
        stepping.stop_if(right >= upper)
        stepping.stop_if(~(density(right) > level))
        right.set(right + width)
    left.set(maximum(left, lower))
    right.set(minimum(right, upper))

    result = Local(start)
    with repeat(MOST_SHRINKS) as shrinking:
        trial = let(left + RNG.uniform() * (right - left))
        inside = let(density(trial) > level)
        result.set(select(inside, trial, start))
        shrinking.stop_if(inside)
        left.set(select(trial < start, trial, left))
        right.set(select(trial < start, right, trial))
    return let(result)


@dataclass(frozen=True)
class Scale:
    """The line on which a value is sliced: the current point, the ends, and the way back to the value.

    `logs` gives functions of X that keep their digits on the line, where the value itself may round to an edge.
    """

    start: Expr
    lower: Operand
    upper: Operand
    value: Callable[[Expr], Expr] = lambda u: u
    log_jacobian: Callable[[Expr], Expr] = lambda u: ZERO
    logs: Callable[[Expr], dict[Expr, Expr]] = lambda u: {}
    at_edge: Expr = FALSE

    def density_at(self, log_density: Expr, u: Expr) -> Expr:
        """It still holds X, for which `value` stands."""
        return substitute(log_density, self.logs(u)) + self.log_jacobian(u)


def scale_between(lower: Expr, upper: Expr, current: Expr) -> Scale:
    """Probabilities go on the logit scale, and positive values on the log scale."""
    if lower.equals(0) and upper.equals(1):
        p = clip(current, TINY, ALMOST_ONE)
        return Scale(
            log(p) - log1p(-p),
            -inf,
            inf,
            lambda u: clip(ilogit(u), TINY, ALMOST_ONE),
            lambda u: -softplus(u) - softplus(-u),
            lambda u: {LOG_X: -softplus(-u), LOG_1MX: -softplus(u)},
            is_edge(p),
        )
    if lower.equals(0):
        return Scale(
            log(maximum(current, TINY)),
            -inf,
            minimum(log(upper), 709),
            lambda u: clip(exp(u), TINY, upper),
            lambda u: u,
            lambda u: {LOG_X: u},
            current <= TINY,
        )
    return Scale(current, lower, upper)


def past_edge(conditional: Conditional, start: Expr, exponential: Expr) -> Expr:
    """Where on the line a value at an edge really is. Out there the density is a power, so an exponential in u."""
    rate = select(start < 0, conditional.coefficient(LOG_X), conditional.coefficient(LOG_1MX)) + 1
    return start + select(rate > 0, select(start < 0, -exponential, exponential) / rate, 0.0)


def _scale_of_counts(lower: Expr, upper: Expr) -> Scale:
    """A count is the floor of a real."""
    return Scale(CURRENT + RNG.uniform(), lower, upper + 1, lambda u: minimum(floor(u), upper))


class Slice(SiteUpdate):
    """Each site has its own width, which in warm-up follows the size of its moves."""

    def __init__(self, conditional: Conditional) -> None:
        super().__init__(conditional)
        whole, site = conditional.interval.whole, conditional.site
        self.name, self.reason = "discrete slice" if whole else "slice", "it needs only the density"
        self.width, self.moves = Buffer(site.size, initial=1.0)[site], Buffer(site.size)[site]
        self.last_point = Buffer(site.size)[site]  # on the line, kept only if the density is not a power there

    @cached_property
    def remembers(self) -> bool:
        """Whether the density takes some other function of log(x) than a multiple, as a lognormal's does."""
        bases = (basis for _, parts in self.conditional.collected for basis in parts if basis is not LOG_X)
        return self.conditional.lower.equals(0) and any(part is LOG_X for part in nodes(*bases))

    def beyond_edge(self, start: Expr, exponential: Expr) -> Expr:
        """Where on the line a value at an edge really is: as it was left, or if the density is a power, a new draw."""
        if self.remembers:
            return select((start < 0) & (self.last_point < start), self.last_point, start)
        return past_edge(self.conditional, start, exponential)

    def tuned_width(self, move: Expr) -> Expr:
        weight = maximum(2 / (self.moves + 4), 0.02)
        least = 2.0 if self.conditional.interval.whole else 1e-300
        return clip((1 - weight) * self.width + weight * WIDTH_IN_MOVES * abs(move), least, 1e150)

    def emit(self) -> None:
        with self.conditional.each_site():
            self.around(self._step)

    def _step(self) -> None:
        conditional = self.conditional
        density = with_rows_cached(conditional, conditional.log_density_nearby(RNG.uniform))
        lower, upper, density = hoist([conditional.lower, conditional.upper, density], X)
        scale = _scale_of_counts(lower, upper) if conditional.interval.whole else scale_between(lower, upper, CURRENT)

        def on_scale(u: Expr) -> Expr:
            return conditional.at(scale.density_at(density, u), scale.value(u))

        start = Local(scale.start)
        if scale.at_edge is not FALSE:
            with when(scale.at_edge):
                start.set(self.beyond_edge(start, RNG.exponential()))
        most_steps = select((WARMING_UP[0] > 0) | (RNG.uniform() < SHARE_STEPPING_OUT), MOST_STEPS, 1)
        width = self.width * select((WARMING_UP[0] == 0) & (RNG.uniform() < SHARE_STRETCHED), STRETCH, 1.0)
        end = slice_step(on_scale, start, width, scale.lower, scale.upper, most_steps)
        conditional.set(scale.value(end))
        if scale.at_edge is not FALSE and self.remembers:
            store(self.last_point, end)
        with when(WARMING_UP[0]):
            store(self.width, self.tuned_width(end - start))
            store(self.moves, self.moves + 1)
