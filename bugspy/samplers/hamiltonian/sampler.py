"""Hamiltonian Monte Carlo (Neal 2011) with a learned metric, step size and path length."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, let, let_all, plate, procedure, put, repeat, when
from bugspy.native.expression import Expr
from bugspy.native.functions import clip, exp, floor, integer, is_finite, log, minimum, select, sqrt, total
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.hamiltonian.centring import Centring
from bugspy.samplers.hamiltonian.density import Density
from bugspy.samplers.hamiltonian.long_jumps import LongJumps
from bugspy.samplers.hamiltonian.metric import Metric
from bugspy.samplers.update import DISTURBED, RNG, WARMING_UP, BlockUpdate

TARGET_ACCEPTANCE = 0.86
SHARE_OF_SHORTER_STEPS = 0.25
MOST_STEPS, MOST_STEPS_AT_FIRST = 128, 12  # the second doubles with each window, as the metric improves
MOST_DRAWS_REMEMBERED, MOST_VALUES_REMEMBERED = 256, 1_000_000
QUARTER_TURN = 1.6  # the time in which a standard normal forgets its start
LONGEST_PATH = 16.0
FIRST_SETTLED_WINDOW, WINDOW_FOR_CENTRING, FIRST_WINDOW_FOR_PATH = 3, 4, 5
STATES_FOR_CENTRING = 64
CHANCE_IN_LOG_STEP = 0.4
DIVERGENT = -100.0  # a log acceptance ratio that only an unstable path has


class Hamiltonian(BlockUpdate):
    """`others` counts the cells that other updates move. With none, each path starts from the last gradient."""

    name, reaches_edges = "Hamiltonian", False

    def __init__(self, graph: Graph, moving: np.ndarray, reason: str | None = None) -> None:
        self.density = Density(graph, moving)
        super().__init__(graph, self.density.coordinates.cells)
        self.others, size = inf, self.density.coordinates.size
        self.reason = reason or "they are continuous, so their gradient can move them together"
        if scaled := self.density.coordinates.effects:
            names = dict.fromkeys(graph.layout.locate(effects.cells[0, 0])[0].name for effects in scaled)
            self.reason += f", with {', '.join(names)} centred as far as the data warrant"
        self.may_meet_funnel = self.density.coordinates.has_centred_effects
        self.metric = Metric(size)
        self._log_step, self._path = Buffer(1, initial=-2.0), Buffer(1, initial=QUARTER_TURN)
        self._log_density = Buffer(1)
        self._capacity = max(4, min(MOST_DRAWS_REMEMBERED, MOST_VALUES_REMEMBERED // size))
        self._seen, self._draws, self._gradients = Buffer(1), *(Buffer(self._capacity * size) for _ in range(2))
        self._windows, self._most_steps = Buffer(1), Buffer(1, initial=MOST_STEPS)
        self._paths, self._divergences = Buffer(1), Buffer(1)
        self._long_jumps = LongJumps(graph, self.density.coordinates)
        self._start, self._start_gradient = Buffer(size), Buffer(size)

    def emit(self) -> None:
        with when(self.others > 0 or DISTURBED[0] == 1):
            procedure(self._read_state)()
        procedure(self._save)()
        end_density, gain = self._leapfrog(*self._choose_path())
        procedure(self._keep_if)(gain > -RNG.exponential(), end_density)
        DISTURBED[0] = 0
        self._paths[0] += 1
        self._divergences[0] += (gain < DIVERGENT) & (gain > -inf)
        with when(WARMING_UP[0]):
            self._remember(select(gain > -inf, exp(minimum(gain, 0)), 0.0))
        self._long_jumps.emit(procedure(self._jump), is_tuned=self._windows[0] >= FIRST_WINDOW_FOR_PATH)

    def _save(self) -> None:
        i, position, gradient = self.metric.row, self.density.coordinates.position, self.density.gradient
        plate(i, put(self._start[i], position[i]), put(self._start_gradient[i], gradient[i]))

    def _keep_if(self, accepted: Expr, log_density: Expr) -> None:
        """Emit the keeping of the new point, which has this log density, or the return to the saved one."""
        i, position, gradient = self.metric.row, self.density.coordinates.position, self.density.gradient
        with when(accepted):
            self._log_density[0] = log_density
        with when(~accepted):
            plate(i, put(position[i], self._start[i]), put(gradient[i], self._start_gradient[i]))
            self.density.place()

    def _jump(self, slot: Expr, length: Expr, threshold: Expr) -> Expr:
        procedure(self._save)()
        self.density.coordinates.position[slot] += length * self.metric.scales[slot]
        there = self.density.evaluate()
        gain = let(select(is_finite(there), there - self._log_density[0], -inf))
        procedure(self._keep_if)(gain > threshold, there)
        return gain

    def share_divergent(self, memories: Sequence[Memory]) -> float:
        """A path that meets a bound is only rejected, and does not count."""
        divergences, paths = (sum(each[count][0] for each in memories) for count in (self._divergences, self._paths))
        return float(divergences / max(paths, 1))

    def laggards(self, memories: Sequence[Memory]) -> np.ndarray:
        heights = np.array([memory[self._log_density][0] for memory in memories])
        # A normal's log density has half its dimension for variance.
        size = self.metric.size + (self.others if self.others < inf else 0)
        return np.asarray(heights < np.sort(heights)[len(heights) // 2] - 10 - 4 * size**0.5)

    def _read_state(self) -> None:
        self.density.coordinates.read_state()
        self._log_density[0] = self.density.evaluate()

    def _choose_path(self) -> list[Expr]:
        """How many steps to take, and the angle through which each turns a standard normal."""
        longest, usual = let_all(exp(self._log_step[0]), self._path[0])
        # A long path is there for the slow directions. Its length varies more, so that the quick ones cannot resonate.
        spread = minimum(0.25 * usual / QUARTER_TURN, 0.4)
        time = minimum(usual, self._most_steps[0] * longest) * (1 + spread * (2 * RNG.uniform() - 1))
        # Shorter steps can leave a tail, or a region too curved for the usual ones.
        allowed = longest * minimum(1, (1 - RNG.uniform()) / SHARE_OF_SHORTER_STEPS)
        steps = floor(minimum(time / allowed, 2 * time / longest + 1)) + 1
        return let_all(steps, minimum(time / steps, allowed))

    def _drift_and_kick(self, angle: Expr) -> list[Expr]:
        """Leapfrog has both equal to h. With h r and h / r, where r^2 = 1 - h^2 / 4, it is exact for a standard normal.

        So steps shrink only as far as the posterior differs from that, as in the split HMC of Shahbaba et al. (2014).
        It costs accuracy in flat tails, which matter more in few dimensions, and before the chain has settled.
        """
        step, size = angle * (1 - angle * angle / 24), self.metric.size
        trust = select(self._windows[0] >= FIRST_SETTLED_WINDOW, size / (size + 2), 0.0)
        ratio = sqrt(1 - trust * step * step / 4)
        return let_all(step * ratio, step / ratio)

    def _leapfrog(self, steps: Expr, angle: Expr) -> tuple[Expr, Expr]:
        """Follow a path from fresh momentum. Gives the log density at its end, and the log acceptance ratio."""
        metric, i = self.metric, self.metric.row
        position, force = self.density.coordinates.position, metric.scales[i] * self.density.gradient[i]
        momentum, velocity = Buffer(i.size), Buffer(i.size)
        set_velocity = procedure(lambda: metric.stretch(velocity, momentum, metric.variances))

        RNG.fill_normal(velocity, i.size)
        before = let(self._log_density[0] - 0.5 * total(i.size, lambda k: velocity[k] * velocity[k]))
        metric.stretch(momentum, velocity, metric.momentum_sds)
        drift, whole_kick = self._drift_and_kick(angle)
        here, kick = Local(0.0), Local(whole_kick / 2)
        with repeat(steps) as path:
            plate(i, put(momentum[i], momentum[i] + kick * force))
            kick.set(whole_kick)
            set_velocity()
            plate(i, put(position[i], position[i] + drift * metric.scales[i] * velocity[i]))
            here.set(self.density.evaluate())
            path.stop_if(~is_finite(here))
        plate(i, put(momentum[i], momentum[i] + whole_kick / 2 * force))
        set_velocity()
        after = here - 0.5 * total(i.size, lambda k: momentum[k] * velocity[k])
        return let(here), let(select(is_finite(after), after - before, -inf))

    def _remember(self, acceptance: Expr) -> None:
        """Steer the step towards the target acceptance, and keep the draw for `tune`."""
        i, seen = self.metric.row, let(self._seen[0])
        rate = select(self._windows[0] < 2, 3.0, 1.0) / sqrt(seen + 2)
        self._log_step[0] = clip(self._log_step[0] + rate * (acceptance - TARGET_ACCEPTANCE), -40, log(2.0))
        offset = let((seen - self._capacity * floor(seen / self._capacity)) * i.size)
        place = i + integer(offset)
        plate(
            i,
            put(self._draws[place], self.density.coordinates.position[i]),
            put(self._gradients[place], self.density.gradient[i]),
        )
        self._seen[0] = seen + 1

    def emit_target(self) -> Expr:
        """Without the coordinates' Jacobian."""
        self.density.left_out[0] = len(self.density.priors)
        self._read_state()
        return self._log_density[0]

    def entries(self) -> dict[str, Callable[[], None]]:
        return {"read": procedure(self._read_state), "place": self.density.place}

    def tune(self, memories: Sequence[Memory], call: Callable[[str, Memory], None]) -> None:
        """The chains learn together: first how to centre, then the metric, then the length of a path."""
        window, seen = int(memories[0][self._windows][0]), int(memories[0][self._seen][0])
        if window > 0 and seen < 4:
            return
        with np.errstate(all="ignore"):
            if window == 0:
                self._centring(memories, call, np.array([memory[STATE][self.cells] for memory in memories]))
                self._guess_scales(memories, call)
            else:
                self._learn(memories, call, window, np.arange(max(seen // 5, seen - self._capacity), seen))
        log_step = np.median([memory[self._log_step][0] for memory in memories])
        for memory in memories:
            memory[self._log_step][0] = max(log_step, -2.0) if window < FIRST_SETTLED_WINDOW else log_step
            memory[self._windows][0], memory[self._seen][0] = window + 1, 0
            memory[self._most_steps][0] = min(MOST_STEPS_AT_FIRST * 2**window, MOST_STEPS)
            memory[self._paths][0] = memory[self._divergences][0] = 0

    def finish_tuning(self, memories: Sequence[Memory]) -> None:
        """Chains whose steps differ only by chance get the same one, so that no thread waits for another."""
        self._long_jumps.finish_tuning(memories)
        log_steps = np.array([memory[self._log_step][0] for memory in memories])
        alike = abs(log_steps - np.median(log_steps)) < CHANCE_IN_LOG_STEP
        for memory in compress(memories, alike):
            memory[self._log_step][0] = log_steps[alike].mean()

    def _learn(
        self, memories: Sequence[Memory], call: Callable[[str, Memory], None], window: int, kept: np.ndarray
    ) -> None:
        teachers = list(compress(memories, ~self.laggards(memories)))
        draws, gradients = (
            np.array([memory[buffer].reshape(self._capacity, -1)[kept % self._capacity] for memory in teachers])
            for buffer in (self._draws, self._gradients)
        )
        if window >= FIRST_WINDOW_FOR_PATH:
            self._learn_path(memories, draws)
        if window == WINDOW_FOR_CENTRING and self.density.coordinates.effects:
            draws = draws[:, :: -(-draws.shape[1] * len(teachers) // STATES_FOR_CENTRING)]
            states = np.array([self._state_at(each, memories[0], call) for each in draws.reshape(-1, self.metric.size)])
            draws, gradients = (x.reshape(draws.shape) for x in self._centring(memories, call, states).in_coordinates())
        self.metric.learn(memories, draws, gradients)

    def _state_at(self, position: np.ndarray, memory: Memory, call: Callable[[str, Memory], None]) -> np.ndarray:
        own_state = memory[STATE].copy()
        memory[self.density.coordinates.position][: len(position)] = position
        call("place", memory)
        values, memory[STATE][:] = memory[STATE][self.cells], own_state
        return values

    def _centring(
        self, memories: Sequence[Memory], call: Callable[[str, Memory], None], states: np.ndarray
    ) -> Centring:
        centring = Centring(self.density, memories[0], partial(call, "read", memories[0]), states)
        centring.learn(memories)
        return centring

    def _guess_scales(self, memories: Sequence[Memory], call: Callable[[str, Memory], None]) -> None:
        """A typical gradient is about one over the conditional sd."""
        for memory in memories:
            call("read", memory)
        slopes = np.array([memory[self.density.gradient][: self.metric.size] for memory in memories])
        for memory in memories:
            memory[self.metric.scales][:] = 1 / np.clip(np.nan_to_num(np.abs(slopes)).mean(axis=0), 0.1, 1e150)

    def _learn_path(self, memories: Sequence[Memory], draws: np.ndarray) -> None:
        """Lengthen the path until the slowest coordinate turns about a sixth of a circle in each accepted move."""
        jumps = np.diff(draws, axis=1).reshape(-1, self.metric.size)
        jumps = jumps[(jumps != 0).any(axis=1)]
        if len(jumps) < 40:
            return
        with np.errstate(all="ignore"):
            correlation = 1 - (jumps**2).mean(axis=0) / (2 * draws.var(axis=1).mean(axis=0))
        # The largest of many noisy estimates is too large.
        noise = np.sqrt(2 * np.log(self.metric.size) / len(jumps)) * (1 - np.nanmax(correlation).clip(0) ** 2)
        angle = np.arccos(np.clip(np.nanmax(correlation) - noise, -1, 0.95))
        # No path helps where the draws are slow because they wait for many latent values.
        longest = 2 * QUARTER_TURN if self.metric.size < self.others < inf else LONGEST_PATH
        for memory in memories:
            memory[self._path][0] = np.clip(memory[self._path][0] * 1.25 / angle, QUARTER_TURN, longest)
