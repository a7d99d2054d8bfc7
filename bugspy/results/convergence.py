"""Whether the chains have converged, which variables have, and how far the others have to go."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from bugspy.results.batch_means import batches_of, beyond_chance, diagnose_batches, usable_lengths
from bugspy.results.diagnostics import MIN_DRAWS, diagnose
from bugspy.results.quantities import Quantities
from bugspy.runner.recording import Batches

MAX_RHAT = 1.01
MIN_ESS = 1000
# Beyond these, R-hat points to separate modes and the shortfall is no longer an estimate of anything.
DISAGREEING_RHAT = 1.1
MAX_SHORTFALL = 1000.0
DRIFTING_ESS, RUNAWAY = 12, 1e60
FEWEST_BATCHES = 4
# False discovery rates. At the first, a variable of one cell fails just when its estimate does, as a kept one would.
EVEN_ODDS, STRONG_EVIDENCE = 0.5, 0.01
# A small ESS is a rough estimate, whose relative standard error is about 2 / sqrt(ESS). Hope lasts for four of those.
ESS_ERRORS, BATCH_MARGIN = 8.0, 4.0


@dataclass(frozen=True)
class Findings:
    """Each field has an element for every quantity. One that never varies has NaN diagnostics, which fail no test."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    stuck: np.ndarray
    drifting: np.ndarray
    short_by_rhat: np.ndarray
    """The factor by which the run must grow for R-hat to pass. R-hat² - 1 shrinks in proportion to its length."""

    short_by_ess: np.ndarray
    """The same for the ESS, which grows in proportion to the length."""

    @property
    def ess(self) -> np.ndarray:
        return np.asarray(np.fmin(self.ess_bulk, self.ess_tail))

    @cached_property
    def failing(self) -> np.ndarray:
        return np.asarray(self.stuck | self.drifting | (self.short_by_rhat > 1) | (self.short_by_ess > 1))

    @cached_property
    def shortfalls(self) -> np.ndarray:
        by_diagnostics = np.fmax(np.fmax(self.short_by_rhat, self.short_by_ess), 2.0 * self.drifting)
        return np.where(self.stuck, MAX_SHORTFALL, np.minimum(by_diagnostics, MAX_SHORTFALL))

    def __getitem__(self, part: slice) -> "Findings":
        return Findings(*(getattr(self, field.name)[part] for field in fields(self)))


class Convergence:
    """The findings on a fit: `kept` in the order of `Quantities.names`, and `by_variable` for all that were judged."""

    def __init__(self, quantities: Quantities) -> None:
        self.quantities, recording = quantities, quantities.recording
        expects_draws = bool(quantities.kept or quantities.running or recording.interrupted)
        has_length = bool(quantities.chains) or not quantities.running
        self.too_short = expects_draws and has_length and quantities.length < MIN_DRAWS
        self.kept = _judge_draws(quantities, self.too_short)
        self.by_variable, start = dict[str, Findings](), 0
        for name, variable in quantities.kept.items():
            self.by_variable[name] = self.kept[start : (start := start + len(variable.cells))]

        self.unchecked: list[str] = []
        """The variables that have running moments, but too few batch means to be judged."""
        self.undefined: dict[str, int] = {}
        """The number of reporting cells in each whose running statistics were lost to a NaN or an infinity."""
        self._running_apart = False
        for name in quantities.running:
            batches = recording.moments[name].batches
            if self.too_short or batches is None or np.count_nonzero(usable_lengths(batches)) < FEWEST_BATCHES:
                self.unchecked.append(name)
            else:
                self.by_variable[name] = self._judge_batches(name, batches)
        self._groups = [self.kept, *(self.by_variable[name] for name in quantities.running if name in self.by_variable)]
        self.judged = sum(each.rhat.size for each in self._groups) - sum(self.undefined.values())

        forces = {concern.force for concern in recording.concerns}
        self._delayed, self._blocked = "delays" in forces, not forces.isdisjoint({"blocks", "delays"})

    def _judge_batches(self, name: str, batches: Batches) -> Findings:
        rhat, ess, ess_of_halves, degrees, apart = diagnose_batches(batches)
        self._running_apart |= bool(apart.any())
        sampled = np.asarray(self.quantities.recording.sampled.get(name, False) & batches.varying)[batches.varying]
        means, squares = np.array(batches.means), np.array(batches.squares)
        finite = (np.isfinite(means) & np.isfinite(squares)).all(axis=0)
        escaped = sampled & ((np.abs(means) > RUNAWAY).all(axis=0) | ~finite)
        stuck = sampled & (squares == 0).any(axis=0) & ~escaped
        if lost := np.count_nonzero(~sampled & ~finite):
            self.undefined[name] = int(lost)
        few_degrees = np.minimum(degrees, 2 * len(means) - 1)
        by_rhat = beyond_chance(_short_by_rhat(rhat), few_degrees, EVEN_ODDS)
        by_ess = beyond_chance(MIN_ESS / ess, degrees, EVEN_ODDS)
        by_halves = beyond_chance(MIN_ESS / ess_of_halves, few_degrees, STRONG_EVIDENCE)
        slow = by_halves > np.maximum(by_ess, 1)
        ess, by_ess = np.where(slow, np.minimum(ess, ess_of_halves), ess), np.where(slow, by_halves, by_ess)
        return Findings(rhat, ess, np.full(len(ess), np.nan), stuck, escaped, by_rhat, by_ess)

    @property
    def converged(self) -> bool:
        return bool(self.judged) and not (self.too_short or self.unchecked or self._blocked or self.failing)

    @cached_property
    def failing(self) -> tuple[str, ...]:
        """The variables in which some quantity fails."""
        return tuple(name for name, findings in self.by_variable.items() if findings.failing.any())

    @cached_property
    def usable(self) -> tuple[str, ...]:
        """The variables that vary and pass, unless something casts doubt on the whole run."""
        if self.too_short or self._blocked or self.is_trapped:
            return ()
        passing = (item for item in self.by_variable.items() if not item[1].failing.any())
        return tuple(name for name, findings in passing if not np.isnan(findings.rhat).all())

    @cached_property
    def is_trapped(self) -> bool:
        """Whether the chains are stuck, have run away, or have settled in different places.

        Then they cover an unknown part of the posterior, and their agreement on other variables proves little. Chains
        that merely wander, as along a ridge that the data do not identify, test that agreement all the way.
        """
        if self._running_apart or any(each.stuck.any() for each in self._groups):
            return True
        if any(each.drifting.any() for each in self._groups[1:]):
            return True
        for name in filter(self.quantities.kept.__contains__, self.failing):
            draws = self._draws_of(name, np.nanargmax(np.fmax(self.by_variable[name].rhat, 0)))
            with np.errstate(all="ignore"):
                if np.abs(draws[:, -1]).max() > RUNAWAY or diagnose_batches(batches_of(draws[:, :, None])).apart[0]:
                    return True
        return False

    @property
    def worst_rhat(self) -> float:
        if self.too_short or any(each.stuck.any() for each in self._groups):
            return math.inf
        beyond = max((float(np.fmax.reduce(each.short_by_rhat, initial=0)) for each in self._groups[1:]), default=0)
        return float(np.fmax.reduce(self.kept.rhat, initial=math.sqrt(1 + beyond * (MAX_RHAT**2 - 1))))

    @property
    def shortfall(self) -> float:
        if self.too_short:
            draws = max(1, self.quantities.length)
            return max(MIN_DRAWS / draws, MIN_ESS / (max(1, self.quantities.chains) * draws))
        awaited = self._delayed or any(self.quantities.recording.moments[name].batches for name in self.unchecked)
        return max(2.0 * awaited, *(float(each.shortfalls.max(initial=0)) for each in self._groups))

    def shortfall_of(self, name: str) -> float:
        return float(self.by_variable[name].shortfalls.max(initial=0))

    def is_hopeless(self, name: str, growth: float) -> bool:
        """Whether a failing variable would still fail, on a hopeful estimate, in a run `growth` times as long."""
        findings = self.by_variable[name]
        if (findings.stuck | findings.drifting & np.isnan(findings.rhat)).any():
            return True
        if name not in self.quantities.kept:
            return self.shortfall_of(name) > BATCH_MARGIN * growth
        # One long excursion spoils the ESS for a time, and the run outgrows it. The other half shows the usual rate.
        slowest = np.argmax(np.fmax(findings.short_by_ess, 0))
        draws = self._draws_of(name, slowest)
        half = draws.shape[1] // 2
        _, bulk, tail, *_ = _diagnose_with_gaps(np.array([draws[:, :half], draws[:, -half:]]))
        ess = float(np.max([findings.ess[slowest], *2 * np.minimum(bulk, tail)]))
        return (ess + ESS_ERRORS * math.sqrt(ess)) * growth < MIN_ESS

    def _draws_of(self, name: str, quantity: np.intp) -> np.ndarray:
        cell = self.quantities.kept[name].cells[quantity].tolist()
        return np.asarray(self.quantities.recording.draws[name][:, :, *cell])


def _short_by_rhat(rhat: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (rhat**2 - 1) / (MAX_RHAT**2 - 1)


def _judge_draws(quantities: Quantities, too_short: bool) -> Findings:
    rhat, bulk, tail, frozen, spreading = quantities.measure(_diagnose_with_gaps, 5)
    marks = [np.asarray(quantities.recording.sampled[name])[v.defined] for name, v in quantities.kept.items()]
    sampled = np.concatenate([np.empty(0, dtype=bool), *marks])
    stuck = sampled & (frozen > 0) & (not too_short)
    drifting = sampled & (spreading > 0) & ~stuck
    return Findings(rhat, bulk, tail, stuck, drifting, _short_by_rhat(rhat), MIN_ESS / np.minimum(bulk, tail))


def _diagnose_with_gaps(draws: np.ndarray) -> np.ndarray:
    """The three diagnostics, with undefined values ranked below all others, then whether it is stuck, or drifting."""
    finite = np.isfinite(draws)
    if not finite.all():
        draws = np.where(finite, draws, np.finfo(float).min)
    diagnostics = diagnose(draws)
    frozen = (draws == draws[:, :, :1]).all(axis=2).any(axis=1)
    # A chain that has run far enough can no longer change its last digit.
    escaped = frozen & (np.abs(draws[:, :, -1:]) > RUNAWAY).any(axis=(1, 2)) & finite.all(axis=(1, 2))
    drifting = escaped | (_drifting(draws, diagnostics[1]) & finite.all(axis=(1, 2)))
    return np.vstack([diagnostics, frozen & ~escaped, drifting])


@np.errstate(all="ignore")  # a chain that has run away may overflow
def _drifting(draws: np.ndarray, ess: np.ndarray) -> np.ndarray:
    """A random walk spreads as the root of its length, and a sampler that tunes itself to one runs away."""
    if draws.shape[2] < MIN_ESS:
        return np.zeros(len(draws), dtype=bool)
    suspects = ess < DRIFTING_ESS
    early, whole = (np.ptp(draws[suspects, :, : draws.shape[2] // parts], axis=2) for parts in (16, 1))
    suspects[suspects] = np.median(whole, axis=1) > 2.5 * np.median(early, axis=1)
    return np.asarray(suspects | (np.abs(draws[:, :, -1]).min(axis=1) > RUNAWAY))
