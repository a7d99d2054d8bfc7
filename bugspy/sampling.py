"""How long to run: burn-in until the chains agree, then draws until they have converged."""

import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from bugspy.compiling import Engine
from bugspy.data import Dataset
from bugspy.errors import DataError
from bugspy.limits import require_count
from bugspy.native.program import OutsideArray
from bugspy.native.storage import Memory
from bugspy.results import Fit
from bugspy.runner.chains import Chains, Progress, check_room, fresh_memories
from bugspy.runner.concerns import concerns_of
from bugspy.runner.constancy import about_no_evidence, sampled_cells
from bugspy.runner.inits import unused_inits
from bugspy.runner.interrupts import uninterrupted
from bugspy.runner.monitors import Monitors
from bugspy.runner.recording import Concern, Recording
from bugspy.runner.relaxation import about_inner_updates
from bugspy.runner.snapshots import Snapshot
from bugspy.runner.sweep import Sweep
from bugspy.samplers.choices import Choice
from bugspy.warmup import warm_up

FIRST_BURNIN, MOST_BURNIN = 1000, 32_000
FIRST_DRAWS, MOST_DRAWS = 1000, 250_000  # the second counts also the draws that the run thins out
FEWEST_DRAWS_TO_GIVE_UP = 8000
MOST_VALUES = 40_000_000  # that a run which sizes itself holds at once
RHAT_AFTER_BURNIN = 1.1

F = TypeVar("F", bound=Fit)


@dataclass(frozen=True, eq=False)
class Options:
    """All that decides the draws, besides the model. A length that is None is found by the diagnostics."""

    chains: int
    burnin: int | None
    draws: int | None
    thin: int
    seed: int
    monitor: tuple[str, ...] | None
    inits: tuple[Dataset, ...]
    choices: tuple[Choice, ...]
    thinned: int = 1
    """The factor by which the run itself has raised `thin`, to make room for more draws."""

    def as_given(self) -> "Options":
        return replace(self, thin=self.thin // self.thinned, thinned=1)


@dataclass(frozen=True, eq=False)
class Bookmark:
    """With the draws so far, all that a run needs to go on. It has no snapshots until warm-up is over."""

    options: Options
    snapshots: tuple[Snapshot, ...] = ()
    fingerprint: str = ""
    kept: int = 0
    sweeps_since_draw: int = 0
    goal: int | None = None
    """The number of draws at which the run next decides whether to stop. None while burn-in may yet be lengthened."""

    def aiming_at(self, draws: int) -> "Bookmark":
        """For a run of this many draws in all, which keeps those that it has."""
        return replace(self, options=replace(self.options, draws=draws), goal=draws if self.snapshots else None)


def chosen_seed(seed: int | None) -> int:
    require_count("seed", seed)
    return secrets.randbelow(2**31) if seed is None else int(seed)


class Launch:
    """Chains on their way from the seed to the end of burn-in."""

    def __init__(self, engine: Engine, options: Options, threads: int | None = None) -> None:
        self._engine, self._options, self._threads = engine, options.as_given(), threads
        self._first_draws = min(options.draws or FIRST_DRAWS, FIRST_DRAWS)
        self.notes: list[str] = []

    def start(self) -> Chains:
        inits, graph = self._options.inits, self._engine.plan.graph
        if ignored := dict.fromkeys(name for each in inits for name in unused_inits(graph, each)):
            self.notes.append(f"the initial values of {', '.join(ignored)} are not used")
        self._start_from(fresh_memories(self._options.chains, self._options.seed), inits)
        return self._chains

    def replay(self, burnin: int) -> Chains:
        """The chains of an earlier run as they were before its first draw, given the burn-in that it came to."""
        chains, sweeps = self.start(), self._first_draws * self._options.thin

        def is_over() -> bool:
            if chains.burnin >= burnin:
                return True
            chains.extend(1, sweeps)  # with no need of room for the draws that the run threw away
            chains.discard(sweeps)
            return False

        self._burn_in_until(is_over)
        return chains

    def _burn_in_until(self, is_over: Callable[[], bool]) -> None:
        """Whenever `is_over` says no, the draws that it made are discarded, and the burn-in doubles."""
        self._warm_up(FIRST_BURNIN if self._options.burnin is None else self._options.burnin)
        while not is_over():
            self._chains.discard(self._options.thin)
            self._warm_up(self._chains.burnin)

    def _warm_up(self, sweeps: int) -> None:
        warm_up(self._chains, self._engine.plan, self._engine.compiled, self._engine.starter, sweeps)

    def _start_from(self, memories: list[Memory], inits: tuple[Dataset, ...]) -> None:
        for chain, memory in enumerate(memories):
            self.notes += self._engine.starter.start(memory, inits[chain % len(inits)] if inits else None, chain)
        self._chains = self._new_chains(self._engine.compiled(self._engine.plan.schedules[0]), memories)
        self._chains.enter()

    def _new_chains(self, sweep: Sweep, memories: list[Memory]) -> Chains:
        return Chains(sweep, memories, self._threads, self._after_batch)

    def _after_batch(self, phase: str, done: int, total: int) -> None:
        """Nobody watches a mere launch."""


class Run(Launch, Generic[F]):
    """Chains on their way from the seed, or from a bookmark, to the end that the options ask for."""

    def __init__(
        self,
        engine: Engine,
        options: Options,
        labels: Mapping[str, tuple],
        make_fit: Callable[..., F],
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(engine, options, threads)
        self._labels, self._reported = dict(labels), engine.reported(labels)
        self._make_fit, self._progress = make_fit, progress
        self._watch: Callable[[], None] = lambda: None
        self._goal: int | None = None
        check_room(options.chains, options.draws or 0, engine.monitors)

    def place(self, bookmark: Bookmark, so_far: Recording | None) -> None:
        """Put the chains where an earlier run left them, changing nothing of it. Warm-up always starts afresh."""
        if so_far is None or bookmark.goal is None:
            self.start()
        else:
            self._take_up(so_far, bookmark)

    def _take_up(self, recording: Recording, bookmark: Bookmark) -> None:
        self._engine = self._engine.keeping(recording.draws)
        self._reported = self._engine.reported(self._labels)
        _check_same_variables(recording, self._engine.monitors)
        self.notes += recording.notes
        if sweep := self._engine.same_as(recording.schedule, bookmark.fingerprint, bookmark.snapshots):
            self._chains = self._new_chains(sweep, [snapshot.whole_memory(sweep) for snapshot in bookmark.snapshots])
            self._chains.sweeps_since_draw = bookmark.sweeps_since_draw
        else:
            self._tune_again(recording, bookmark)
        self._chains.burnin = recording.burnin
        self._chains.adopt(recording.draws, bookmark.kept)
        self._engine.monitors.running.recall(recording.moments, bookmark.kept, self._chains.memories)
        self._options, self._goal = bookmark.options, bookmark.goal

    def _tune_again(self, recording: Recording, bookmark: Bookmark) -> None:
        snapshots = bookmark.snapshots
        self._start_from([snapshot.blank_memory() for snapshot in snapshots], tuple(s.inits for s in snapshots))
        # As long as the first warm-up came to be, so that scouts can afford to find the same modes.
        self._warm_up(min(recording.burnin, MOST_BURNIN))
        self.notes.append(
            f"after draw {bookmark.kept:,} the samplers were tuned again, as the compiled code had changed (another"
            " release or processor): the later draws are valid, but not those of an unbroken run"
        )

    def _after_batch(self, phase: str, done: int, total: int) -> None:
        if self._goal is not None:
            self._watch()
        if self._progress:
            self._progress(phase, done, total)

    def complete(self, watch: Callable[[], None] = lambda: None) -> F:
        """Ctrl-C ends the run with the draws so far. `watch` is called whenever the run is worth storing."""
        self._watch = watch
        try:
            return self._complete()
        except KeyboardInterrupt:
            with uninterrupted(then_raise=False):
                return self.fit(interrupted=True)
        except OutsideArray as cause:
            raise DataError("the stored state of the samplers is damaged", hint="start a new run") from cause

    def _complete(self) -> F:
        fit = None
        if self._goal is None:
            fit = self._burn_in()
            self._goal = self._options.draws or FIRST_DRAWS
            self._watch()
        if fit is None or self._chains.kept < self._goal:
            fit = self._with_draws(self._goal)
        return fit if self._options.draws is not None else self._until_converged(fit)

    def _burn_in(self) -> F | None:
        """If its length is not given, it doubles until the first draws agree. Gives the fit of those."""
        fit = None

        def is_over() -> bool:
            nonlocal fit
            if self._options.burnin is not None or self._first_draws < 100:
                return True
            fit = self._with_draws(self._first_draws)
            return not fit.worst_rhat > RHAT_AFTER_BURNIN or 2 * self._chains.burnin > MOST_BURNIN

        self._burn_in_until(is_over)
        return fit

    def _until_converged(self, fit: F) -> F:
        """The run grows for as long as that may mend some variable. Each decision rests on the fit alone."""
        convergence = fit.convergence
        while convergence.shortfall > 1:
            made = self._chains.kept * self._options.thinned
            if made + self._options.thinned > MOST_DRAWS:
                fit.remark(_about_limit(self._options))
                break
            room, shortfall = MOST_DRAWS / made, convergence.shortfall
            if made >= FEWEST_DRAWS_TO_GIVE_UP and convergence.failing:
                hopeful = [name for name in convergence.failing if not convergence.is_hopeless(name, room)]
                if not hopeful:
                    fit.remark(_about_giving_up(self._options))
                    break
                shortfall = max(map(convergence.shortfall_of, hopeful))
            # A run that seems bound to fail takes shorter steps, so that it can give up sooner.
            growth = min(max(1.25 * shortfall, 1.5), 8 if shortfall < room or made == FIRST_DRAWS else 3)
            del fit, convergence  # so that their draws are freed
            fit = self._with_draws(self._aim_at(100 * math.ceil(self._chains.kept * growth / 100)))
            convergence = fit.convergence
        return fit

    def _aim_at(self, draws: int) -> int:
        """Set the goal for a run of this length, which is thinned from its start if the draws would not fit."""
        chains, options = self._chains, self._options
        room = max(FIRST_DRAWS, MOST_VALUES // (len(chains.memories) * max(1, self._engine.monitors.width)))
        draws = min(draws, MOST_DRAWS // options.thinned)
        factor = math.ceil(draws / room)
        with uninterrupted():
            if factor > 1:
                chains.thin_out(factor, options.thin)
                self._options = replace(options, thin=options.thin * factor, thinned=options.thinned * factor)
            self._goal = max(draws // factor, chains.kept + 1)
        return self._goal

    def _with_draws(self, draws: int) -> F:
        self._chains.extend(max(0, draws - self._chains.kept), self._options.thin)
        return self.fit()

    def _concerns(self, draws: Mapping[str, np.ndarray]) -> tuple[Concern, ...]:
        chains, schedule = self._chains, self._chains.sweep.schedule
        return (
            *concerns_of(self._engine.starter, schedule, chains.memories, draws),
            *(concern for visits in self._engine.monitors.visits for concern in visits.concerns(chains.memories)),
            *about_inner_updates(schedule, chains.memories),
            *about_no_evidence(chains),
        )

    def fit(self, interrupted: bool = False) -> F:
        """The run so far. Its bookmark holds only until the chains move."""
        chains, monitors, options = self._chains, self._engine.monitors, self._options
        schedule, draws = chains.sweep.schedule, monitors.views(chains.draws)
        recording = Recording(
            draws,
            self._reported,
            sampled_cells(monitors, schedule),
            monitors.running.moments(chains.memories),
            self._labels,
            chains.burnin,
            options.thin,
            options.seed,
            interrupted,
            tuple(dict.fromkeys(self.notes)),
            schedule.name,
            self._concerns(draws),
            options.monitor or (),
        )
        if self._goal is None and not chains.kept:
            return self._make_fit(recording, bookmark=Bookmark(options))
        snapshots = tuple(Snapshot.of(memory, chains.sweep) for memory in chains.memories)
        position = chains.kept, chains.sweeps_since_draw, self._goal
        bookmark = Bookmark(options, snapshots, chains.sweep.program.fingerprint, *position)
        return self._make_fit(recording, bookmark=bookmark)


def _about_limit(options: Options) -> str:
    sweeps = MOST_DRAWS * options.as_given().thin
    return f"The run stopped at its limit of {sweeps:,} sweeps after burn-in. Give --draws or --thin for a longer one."


def _about_giving_up(options: Options) -> str:
    sweeps = MOST_DRAWS * options.as_given().thin
    return (
        f"The run stopped early: what fails mixes too slowly to converge within the limit of {sweeps:,} sweeps. "
        "Give --draws to run on regardless."
    )


def _check_same_variables(recording: Recording, monitors: Monitors) -> None:
    kept = {name: (1, 1, *draws.shape[2:]) for name, draws in recording.draws.items()}
    same_kept = kept == {name: one.shape for name, one in monitors.views(np.empty((1, 1, monitors.width))).items()}
    if not (same_kept and monitors.running.can_recall(recording.moments)):
        raise DataError("this run cannot go on: its draws are not those of its model", hint="start a new run")
