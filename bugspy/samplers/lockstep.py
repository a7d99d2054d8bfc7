"""Slices of many independent sites at once, one site to a vector lane.

All sites shrink their intervals in step, and there is no stepping out. The rounds may stop while a few sites are still
outside their slices, and those stay put. That keeps detailed balance, because the reverse of a move has the same
pattern of rejections, and the rule for stopping looks only at that pattern.
"""

from bugspy.native.builder import Local, add, let, loop, plate, put, repeat, when
from bugspy.native.expression import FALSE, Expr
from bugspy.native.functions import maximum, minimum, real, reduce, select
from bugspy.native.loops import Effect, typical_passes
from bugspy.native.rewriting import invariants, substitute, substitution
from bugspy.native.storage import Buffer
from bugspy.samplers.coefficients import CURRENT, X
from bugspy.samplers.conditional import Conditional
from bugspy.samplers.slice import MOST_SHRINKS, Scale, Slice, level_under, scale_between
from bugspy.samplers.update import RNG, WARMING_UP

BATCH = 128
FEWEST_SITES = 16
MOST_ROWS_PER_SITE = 12  # beyond this the lanes are better spent on one site's rows
SHARE_LEFT_BEHIND = 1 / 8
SHARE_THOROUGH, STRETCH = 1 / 8, 8.0  # some steps are wide and leave no site behind, for the sake of tails and funnels


class _Batch:
    """The sites from `first` up to `stop`, with room for a value of each."""

    def __init__(self, site: Expr, first: Expr, stop: Expr) -> None:
        self.site, self.first, self.stop, self.size = site, first, stop, stop - first

    def column(self, finite: bool = True) -> Expr:
        return Buffer(BATCH, finite=finite)[self.site - self.first]

    def do(self, *effects: Effect) -> None:
        plate(self.site, *effects, first=self.first, stop=self.stop)

    def draws(self, distribution: str) -> Expr:
        column = self.column()
        RNG.fill(column.payload, distribution, self.size)
        return column

    def hoist(self, expressions: list[Expr]) -> list[Expr]:
        """Compute now the parts that differ between sites but are free of X."""
        parts = invariants(expressions, lambda node: X in node.free)
        places = {part: self.column(part.tame) for part in parts if self.site in part.free and part.op != "load"}
        places = {part: place for part, place in places.items() if part.kind is place.kind}
        self.do(*(put(place, part) for part, place in places.items()))
        return list(map(substitution(places), expressions))


class LockstepSlice(Slice):
    def emit(self) -> None:
        site = self.conditional.site
        with loop(-(-site.size // BATCH)) as number:
            first = let(number * BATCH)
            self._step_all(_Batch(site, first, let(minimum(first + BATCH, site.size))))

    def _find_starts(self, batch: _Batch, scale: Scale, start: Expr) -> None:
        batch.do(put(start, scale.start))
        if scale.at_edge is not FALSE:
            with when(reduce("sum", batch.site, batch.first, batch.stop, real(scale.at_edge)) > 0):
                beyond = self.beyond_edge(start, batch.draws("exponential"))
                beyond = substitute(beyond, {CURRENT: self.conditional.sites.place()})
                batch.do(put(start, select(scale.at_edge, beyond, start)))

    def _step_all(self, batch: _Batch) -> None:
        conditional, place = self.conditional, self.conditional.sites.place()
        # Each site has its own window. One for all would push them the same way, and so correlate them.
        density = substitute(conditional.log_density_nearby(lambda: batch.draws("uniform")), {CURRENT: place})
        lower, upper, density = batch.hoist([conditional.lower, conditional.upper, density])
        scale = scale_between(lower, upper, place)
        start, left, right, trial, level, here, waiting = (batch.column() for _ in range(7))
        thorough = let(RNG.uniform() < SHARE_THOROUGH)

        width = self.width * select(thorough, STRETCH, 1.0)
        self._find_starts(batch, scale, start)
        end = start - width * batch.draws("uniform")
        interval = put(left, maximum(end, scale.lower)), put(right, minimum(end + width, scale.upper))
        batch.do(put(trial, start), put(waiting, 1), *interval)

        allowed = let(select(thorough | (WARMING_UP[0] > 0), 0.0, SHARE_LEFT_BEHIND * batch.size))
        outside, at_start = Buffer(1), Local(True)
        with repeat(MOST_SHRINKS) as shrinking:
            batch.do(put(here, substitute(scale.density_at(density, trial), {X: scale.value(trial)})))
            with when(~at_start):
                misses, outside[0] = (waiting > 0) & ~(here > level), 0
                narrower = (
                    put(left, select(trial < start, trial, left)),
                    put(right, select(trial < start, right, trial)),
                )
                batch.do(put(waiting, misses), add(outside[0], real(misses)), *narrower)
                shrinking.stop_if(outside[0] <= allowed)
            with when(at_start):
                batch.do(put(level, level_under(here, batch.draws("exponential"))))
            at_start.set(False)
            batch.do(put(trial, select(waiting, left + batch.draws("uniform") * (right - left), trial)))

        batch.do(put(place, select(waiting, place, scale.value(trial))))
        if self.remembers:
            batch.do(put(self.last_point, select(waiting, start, trial)))
        with when(WARMING_UP[0]):
            move = select(waiting, 0.0, trial - start)
            batch.do(put(self.width, self.tuned_width(move)), put(self.moves, self.moves + 1))


def slice_sampling(conditional: Conditional) -> Slice:
    """The rule of last resort."""
    many = conditional.independent and conditional.site.size >= FEWEST_SITES and not conditional.interval.whole
    rows = (typical_passes(term.segments.first, term.segments.stop) for term in conditional.terms)
    return LockstepSlice(conditional) if many and max(rows, default=0) <= MOST_ROWS_PER_SITE else Slice(conditional)
