"""Chains on threads. They advance together in short batches, so that progress shows and Ctrl-C loses little."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from bugspy.errors import UsageError
from bugspy.limits import require_memory
from bugspy.native.assembly import WORK
from bugspy.native.storage import Memory
from bugspy.runner.interrupts import uninterrupted
from bugspy.runner.monitors import DRAWS, PREDICTIVE_RNG, Monitors
from bugspy.runner.sweep import MONITORS, NOTHING, PROBES, Sweep
from bugspy.samplers.update import RNG, begin_leg

BATCH_SECONDS = 0.15

Progress = Callable[[str, int, int], None]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fresh_memories(count: int, seed: int) -> list[Memory]:
    """Each with random streams of its own."""
    return [
        Memory(dict(zip((RNG, PREDICTIVE_RNG), map(np.random.SFC64, entropy.spawn(2)), strict=True)))
        for entropy in np.random.SeedSequence(seed).spawn(count)
    ]


def check_room(chains: int, draws: int, monitors: Monitors) -> None:
    """Refuse draws that could not be kept, before any time is spent on them."""
    size = 8 * chains * (draws * max(1, monitors.width) + monitors.graph.layout.size)
    subject = f"{chains:,} chains of {draws:,} draws of {monitors.width:,} values"
    require_memory(size, subject, UsageError, hint="monitor fewer variables, or keep fewer draws and thin")


class Chains:
    """The draws depend on the seed alone: not on the threads, nor on how a run is cut into batches."""

    def __init__(self, sweep: Sweep, memories: list[Memory], threads: int | None, progress: Progress) -> None:
        self.sweep, self.memories = sweep, memories
        self.burnin = self.kept = self.sweeps_since_draw = 0
        self._draws = np.empty((len(memories), 0, sweep.monitors.width))
        self._threads, self._progress = min(threads or len(memories), len(memories), available_cores()), progress
        self._sweeps_per_batch = 1
        self.phase("burn-in", 0)

    def enter(self) -> None:
        """Bring whole states into the form that the schedule works on."""
        for memory in self.memories:
            self.sweep.switch("enter", memory)

    @property
    def draws(self) -> np.ndarray:
        return self._draws[:, : self.kept]

    @property
    def arrived(self) -> np.ndarray:
        """Marks the chains by which to judge the schedule."""
        return ~self.sweep.schedule.laggards(self.memories)

    def phase(self, name: str, length: int) -> None:
        """Say what the progress reports count towards."""
        self._phase, self._done, self._length = name, 0, length

    def use(self, sweep: Sweep) -> None:
        """Go on by another schedule."""
        if sweep is not self.sweep:
            for memory in self.memories:
                self.sweep.switch("leave", memory)
                sweep.switch("enter", memory)
            self.sweep, self._sweeps_per_batch = sweep, 1

    def discard(self, thin: int) -> None:
        """Count the draws so far as burn-in."""
        with uninterrupted():
            self.burnin, self.kept = self.burnin + self.kept * thin, 0
            self._draws = np.empty_like(self.draws)
            for memory in self.memories:
                self.sweep.monitors.forget(memory)

    def thin_out(self, factor: int, thin: int) -> None:
        """Keep only the draws that a run with `factor` times this thinning would have kept."""
        self.sweeps_since_draw += self.kept % factor * thin
        self._draws, self.kept = self.draws[:, factor - 1 :: factor].copy(), self.kept // factor

    def warm(self, sweeps: int) -> float:
        """Sweep with tuning on. Gives the instructions that a sweep took."""
        return self._warm(sweeps, NOTHING, np.empty((len(self.memories), 0)))

    def probe(self, sweeps: int) -> tuple[np.ndarray, float]:
        """`warm`, also giving the probes' values as (chain, sweep, probe)."""
        values = np.empty((len(self.memories), sweeps, len(self.sweep.probes)))
        return values, self._warm(sweeps, PROBES, values)

    def adopt(self, draws: Mapping[str, np.ndarray], count: int) -> None:
        """Take a copy of earlier draws as those so far."""
        self._make_room(count)
        self.sweep.monitors.pack(draws, self._draws)
        self.kept = count

    def extend(self, draws: int, thin: int) -> None:
        goal = self.kept + draws
        self._make_room(goal)
        with self._batches(warming_up=False) as run_batch:
            while self.kept < goal:
                # Even a single draw may be too long for one batch.
                left = thin - self.sweeps_since_draw
                with uninterrupted():
                    if left > self._sweeps_per_batch:
                        self.sweeps_since_draw += run_batch(self._sweeps_per_batch, 1, NOTHING, self._draws)
                    else:
                        count = min(goal - self.kept, self._sweeps_per_batch // thin) if left == thin else 1
                        run_batch(count, left, MONITORS, self._draws[:, self.kept :])
                        self.kept, self.sweeps_since_draw = self.kept + count, 0
                self._progress("sampling", self.kept, goal)

    def _make_room(self, draws: int) -> None:
        if draws > self._draws.shape[1]:
            check_room(len(self.memories), draws, self.sweep.monitors)
            longer = np.empty((len(self.memories), draws, self.sweep.monitors.width))
            longer[:, : self.kept] = self.draws
            self._draws = longer

    def _warm(self, sweeps: int, keep: int, out: np.ndarray) -> float:
        done = 0
        with self._batches(warming_up=True) as run_batch:
            while done < sweeps:
                with uninterrupted():
                    count = run_batch(min(sweeps - done, self._sweeps_per_batch), 1, keep, out[:, done:])
                done, self.burnin, self._done = done + count, self.burnin + count, self._done + count
                self._progress(self._phase, self._done, self._length)
        return float(np.mean([memory[WORK][0] for memory in self.memories], where=self.arrived)) / max(sweeps, 1)

    @contextmanager
    def _batches(self, warming_up: bool) -> Iterator[Callable[[int, int, int, np.ndarray], int]]:
        """Gives a function that has every chain make `count` times `thin` sweeps, and sizes the next batch."""

        def run_batch(count: int, thin: int, keep: int, out: np.ndarray) -> int:
            began = time.perf_counter()
            for memory, own in zip(self.memories, out, strict=True):
                memory.attach(DRAWS, own)
            list(spread(lambda memory: self.sweep.run(memory, count, thin, keep), self.memories))
            pace = BATCH_SECONDS / max(time.perf_counter() - began, 1e-6)
            self._sweeps_per_batch = max(1, int(count * thin * min(pace, 64)))
            return count

        for memory in self.memories:
            begin_leg(memory, warming_up)
        with ThreadPoolExecutor(self._threads) as pool:
            spread: Callable[..., Iterator[None]] = pool.map if self._threads > 1 else map
            yield run_batch
