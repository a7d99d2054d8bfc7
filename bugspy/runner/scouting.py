"""The search for modes: short chains, or scouts, from many widely dispersed starts.

A few chains often land in the same mode by chance, and then agree with each other. A narrow mode may have a basin too
small for any start to hit. But a model makes such a mode by a choice, which is a discrete node or a term of a mixture,
and so every other scout first climbs with its choices held. Then it cannot slide into a wider mode on the way.
"""

from collections import Counter
from math import inf

import numpy as np

from bugspy.graph.variables import STATE
from bugspy.native.assembly import WORK
from bugspy.native.storage import Memory
from bugspy.runner.chains import fresh_memories
from bugspy.runner.guesses import WHOLE_PRIOR
from bugspy.runner.monitors import DRAWS
from bugspy.runner.regions import Region
from bugspy.runner.rounding import noisy_node
from bugspy.runner.starts import Starter
from bugspy.runner.sweep import HOLDING, NOTHING, PROBES, Sweep
from bugspy.samplers.collapsing.elimination import values_in
from bugspy.samplers.mixtures import CHOICES
from bugspy.samplers.update import RNG, begin_leg, covered

# The search has an allowance of scouts and of work for each region that it has found, up to a limit.
SCOUTS, LEAST_WORK, MOST_ALLOWANCES = 48, 4e8, 6
MOST_REGIONS, FEW_SECONDS = 48, 3e10  # the second is work
MOST_VALUES = 1000  # of a label; beyond that it is a count
RADII = (4, 8, 3, 20, 5, 100, 2)
# Sweeps between checks. A scout stops as soon as it is seen to be in a known region.
CLIMBS, LEGS = (3, 3, 6), (4, 8, 16, 32, 128, 256, 256)
SWEEPS_TO_TUNE, SWEEPS_TO_SETTLE, SWEEPS_PER_DENSITY = 32, 128, 8
SWEEPS_ON_A_TERM = 64  # of a mixture, which has no effect until the scout is close to its peak
RETUNING, RUNS, SWEEPS_PER_STATE = (40, 80), 4, 3
STATES_PER_RUN, MOST_VALUES_PER_REGION = (3, 30), 10_000_000
HOPELESS = 30  # how far in log density, and one more for each unknown, a scout may fall short of the best region


class Scouts:
    """`sweep` is the one that the chains use. Scouts come in from afar by `climber`, which needs no tuning.

    `holder` is the sweep by which they climb while they hold their choices.
    """

    def __init__(self, starter: Starter, sweep: Sweep, climber: Sweep, holder: Sweep, chains: list[Memory]) -> None:
        self._starter, self._sweep, self._climber, self._holder, self._chains = starter, sweep, climber, holder, chains
        graph = starter.graph
        self._is_discrete, self._is_positive, self._is_location = np.zeros((3, graph.layout.size), bool)
        self._labels: list[tuple[np.ndarray, range]] = []
        for group in graph.unknowns:
            support, cells = group.distribution.support, group.cells.items
            interval = graph.bounds.of_cells(cells)
            self._is_discrete[cells] = support.whole
            self._is_positive[cells] = not support.whole and interval.lower >= 0
            self._is_location[cells] = support.lower < 0 and group.distribution.proper and not group.reads
            if not group.reads and not support.rank and 0 < len(values := values_in(interval)) <= MOST_VALUES:
                self._labels.append((cells, values))
        self._is_positive &= ~graph.known
        self._dimension = int(np.count_nonzero(~graph.known & graph.layout.gather("stochastic")))
        self._is_probed = covered(graph, sweep.schedule.updates)[sweep.probes]
        self._blank = graph.layout.gather("values")
        self._streams = fresh_memories(1, int(chains[0].streams[RNG].random_raw()))[0].streams
        self._rng = np.random.Generator(self._streams[RNG])
        self._scratch = self._untuned(self._blank)
        self._spent, self._most_work = 0.0, inf
        self.arrivals: Counter[Region] = Counter()  # the regions found, and how many runs have ended in each

    def search(self, most_sweeps: int) -> list[Region]:
        """Gives where a copy of each chain came to. That is one of the regions, unless it never settled.

        However rugged the posterior, it stops after the work of `most_sweeps` and a few seconds more.
        """
        self._run(self._sweep, first := self._chains[0].copy(self._streams), 1)
        self._most_work = FEW_SECONDS + most_sweeps * self._spent
        if self._most_work < 2 * SWEEPS_TO_SETTLE * self._spent:
            return []
        homes = [self._settle(first)]
        # Scouts may take twice the work of settling one chain, and so grow with the model.
        allowance = 2 * self._spent
        homes += [self._settle(chain.copy(self._streams)) for chain in self._chains[1:]]
        number, began = 0, self._spent
        while len(self.arrivals) < MOST_REGIONS and self._spent < self._most_work:
            allowances = np.clip(len(self.arrivals), 1, MOST_ALLOWANCES)
            if number >= allowances * SCOUTS or self._spent - began > max(LEAST_WORK, allowances * allowance):
                break
            self._send(number)
            number += 1
        for number, (chain, home) in enumerate(zip(self._chains, homes, strict=True)):
            if self.arrivals and home not in self.arrivals and self._is_hopeless(home, home):
                homes[number] = self._highest
                chain[STATE][:] = self._highest.memory[STATE]
        return homes

    def states_in(self, region: Region) -> np.ndarray | None:
        """Draws from a region, in a few runs. Those that end in another region are undone, and if all do it is None.

        Steps are first tuned to the region, as those that suit a narrow mode would cover little of a wide one.
        """
        memory, runs = region.memory, list[np.ndarray]()
        inside = memory[STATE].copy()
        count = int(np.clip(MOST_VALUES_PER_REGION // (RUNS * len(inside)), *STATES_PER_RUN))
        for sweeps in RETUNING if any(update.learns for update in self._sweep.schedule.updates) else ():
            self._run(self._sweep, memory, sweeps)
            self._sweep.tune([memory])
        memory[STATE][:] = inside
        for number in range(2 * RUNS):
            if number == RUNS:
                if runs:
                    break
                # The scout may have left the region at the end of its run, or a switch may carry every run out of it.
                memory[STATE][:] = inside = region.halfway
                memory[HOLDING][0] = 1
            states = self._states(self._sweep, memory, count, SWEEPS_PER_STATE)
            here = self._visit(self._sweep, memory, SWEEPS_PER_DENSITY)
            if region.holds(here) or not any(other.holds(here) for other in self.arrivals):
                runs.append(states)
                inside = states[-1]
            memory[STATE][:] = inside
        memory[HOLDING][0] = 0
        return np.concatenate(runs) if runs else None

    def states_near(self, state: np.ndarray) -> np.ndarray:
        """A few draws from the high ground nearest to a state of the chains' schedule."""
        scout = self._untuned(state)
        self._sweep.switch("enter", scout)
        self._sweep.switch("leave", scout)
        self._climber.switch("enter", scout)
        self._run(self._climber, scout, CLIMBS[0])
        return self._states(self._climber, scout, CLIMBS[-1], thin=1)

    def _send(self, number: int) -> None:
        chain = self._chains[number % len(self._chains)]
        scout = self._untuned(self._start(chain, RADII[number % len(RADII)], anywhere=number % 3 == 1))
        if number % 2 == 0 and (self._holder is not self._climber or self._is_discrete.any()):
            scout[HOLDING][0], scout[CHOICES][:] = 1, self._rng.random(CHOICES.size)
            self._holder.switch("enter", scout)
            self._run(self._holder, scout, sum(CLIMBS) if self._holder is self._climber else SWEEPS_ON_A_TERM)
            self._holder.switch("leave", scout)
            scout[HOLDING][0] = 0
        self._climber.switch("enter", scout)
        for sweeps in CLIMBS:
            if self._arrive(landing := self._visit(self._climber, scout, sweeps)):
                return
        tuned = chain.copy(self._streams)
        tuned[STATE][:] = scout[STATE]
        self._sweep.switch("enter", tuned)
        self._settle(tuned, landing)

    def _start(self, chain: Memory, radius: float, anywhere: bool) -> np.ndarray:
        """With `anywhere`, locations come from their priors, however vague, and labels take any value, however rare.

        If the data rule a start out, the next tries keep the chain's discrete values, and the last all its values.
        """
        given = self._blank
        if anywhere:
            self._complete(given, WHOLE_PRIOR)
            given = np.where(self._is_location, self._scratch[STATE], given)
            for cells, values in self._labels:
                given[cells] = self._rng.integers(values.start, values.stop, len(cells))
        if self._complete(given, radius) > -inf:
            return self._scratch[STATE]
        whole = self._untuned(chain[STATE])
        self._sweep.switch("leave", whole)
        for others, shrunk in ((given, radius), (self._blank, radius / 4), (self._blank, 0.5)):
            if self._complete(np.where(self._is_discrete, whole[STATE], others), shrunk) > -inf:
                return self._scratch[STATE]
        return whole[STATE]

    def _settle(self, scout: Memory, landing: Region | None = None) -> Region:
        """The known region that a scout reaches, a new one if it comes to rest elsewhere, or else where it gave up.

        `landing` is where the climber left it. Without one it is a chain's copy, and is never given up as hopeless.
        """
        before = None
        for sweeps in LEGS:
            here = self._visit(self._sweep, scout, sweeps)
            if known := self._arrive(here):
                return known
            if self._spent > self._most_work or (landing and before and self._is_hopeless(here, landing)):
                return here
            if sweeps >= SWEEPS_TO_SETTLE and before and here.holds(before):
                break
            if sweeps >= SWEEPS_TO_TUNE and self.arrivals:
                self._sweep.tune([scout])
            before = here
        if not self._is_noise(here):
            self.arrivals[here] = 1
        return here

    def _arrive(self, run: Region) -> Region | None:
        known = next((region for region in self.arrivals if region.holds(run)), None)
        if known:
            self.arrivals[known] += 1
        return known

    @property
    def _highest(self) -> Region:
        return max(self.arrivals, key=lambda region: region.log_density)

    def _is_noise(self, run: Region) -> bool:
        """The peaks of rounding noise are not modes, however high."""
        return not run.log_density > -inf or noisy_node(self._starter, run.memory[STATE]) is not None

    def _is_hopeless(self, run: Region, landing: Region) -> bool:
        """Only a much wider region could make up for a density far below the best. Untuned steps show its width."""
        if not self.arrivals:
            return self._is_noise(run)
        best = self._highest
        return run.log_density + self._dimension * (1 + landing.log_widening(best)) <= best.log_density - HOPELESS

    @np.errstate(all="ignore")
    def _visit(self, sweep: Sweep, scout: Memory, sweeps: int) -> Region:
        """Run a scout. Positive values are measured in logs, and the density is that of their logs."""
        traces, log_densities = [], []
        halfway = scout[STATE]
        for done in range(0, sweeps, SWEEPS_PER_DENSITY):
            if done == sweeps // 2:
                halfway = scout[STATE].copy()
            traces.append(self._run(sweep, scout, min(sweeps, SWEEPS_PER_DENSITY), PROBES))
            sweep.switch("leave", scout)
            log_densities.append(self._complete(scout[STATE], 0) + np.log(scout[STATE][self._is_positive]).sum())
            if self._spent > self._most_work:
                break
        trace = np.concatenate(traces)
        trace = np.where(self._is_positive[sweep.probes], np.log(trace), trace)[:, self._is_probed]
        return Region.of(trace, np.array(log_densities), self._dimension, scout, halfway)

    def _untuned(self, state: np.ndarray) -> Memory:
        """Steps that suit the inside of a narrow mode would take an age to come in from afar."""
        memory = Memory(self._streams)
        memory.trusted = self._chains[0].trusted
        memory.attach(STATE, state.copy())
        return memory

    def _complete(self, given: np.ndarray, radius: float) -> float:
        """Fill in a copy of a state, which is left in the scratch memory, and give its log density."""
        self._scratch[STATE][:], self._scratch[WORK][0] = given, 0
        log_density = self._starter.complete(self._scratch, radius)
        self._spent += self._scratch[WORK][0]
        return log_density

    def _states(self, sweep: Sweep, memory: Memory, count: int, thin: int) -> np.ndarray:
        states = np.empty((count, len(self._blank)))
        for state in states:
            self._run(sweep, memory, thin)
            state[:] = memory[STATE]
        return states

    def _run(self, sweep: Sweep, memory: Memory, sweeps: int, keep: int = NOTHING) -> np.ndarray:
        values = np.empty((sweeps, len(sweep.probes)))
        memory.attach(DRAWS, values)
        begin_leg(memory, warming_up=True)
        sweep.run(memory, sweeps, 1, keep)
        self._spent += memory[WORK][0]
        return values
