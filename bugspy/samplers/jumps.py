"""Metropolis jumps between separated modes, which give each its right weight.

A jump carries a point by the affine map that takes the normal fitted to its own mode onto the one fitted to another,
and is kept only if it lands in that other mode, so that the reverse jump undoes it (as in Pompe, Holmes and
Łatuszyński 2020). A discrete value is exchanged with the other mode's usual one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from bugspy.graph.graph import Graph
from bugspy.graph.groups import log_joint
from bugspy.graph.stages import run_forward
from bugspy.graph.variables import STATE
from bugspy.library.edges import TINY, is_edge
from bugspy.native.builder import Local, let, loop, plate, procedure, put, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import floor, integer, real, reduce, select, square, total
from bugspy.native.program import Program
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.hamiltonian.coordinates import Coordinates
from bugspy.samplers.hamiltonian.tape import Tape
from bugspy.samplers.update import DISTURBED, RNG, WARMING_UP, BlockUpdate

MOST_MODES = 8
MOST_CORRELATED = 24  # with more coordinates, a mode's normal has only their sds
CHANCE_OF_TRYING = 0.3
NOISE_IN_CENTRE, NOISE_IN_LOG_SD = 0.7, 0.45  # the most by which two fits to one mode differ; the first is in sds
COST_OF_UNUSUAL_LABEL = 3.0  # in log density, when deciding which mode a state belongs to


@dataclass(frozen=True, eq=False)
class Mode:
    """A normal fitted to draws in one region. `root` is its Cholesky factor, or a column of sds."""

    centre: np.ndarray
    root: np.ndarray
    log_volume: float
    log_mass: float
    typical: np.ndarray  # a whole state: the median of each cell
    spread: np.ndarray  # the interquartile range of each cell
    log_densities: np.ndarray  # of the draws


def shares_of(modes: Sequence[Mode]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(softmax([mode.log_mass for mode in modes]))


def _with_common_coordinates(modes: Sequence[Mode]) -> list[Mode]:
    """Give all the modes one fit for each coordinate in which they are alike, so that a jump leaves it alone.

    Otherwise the errors in fitting hundreds of random effects add up, and no jump is accepted.
    """
    centres, log_sds = np.array([mode.centre for mode in modes]), np.log([mode.root[:, 0] for mode in modes])
    centre, log_sd = centres.mean(axis=0), log_sds.mean(axis=0)
    alike = (np.ptp(centres, axis=0) < NOISE_IN_CENTRE * np.exp(log_sd)) & (np.ptp(log_sds, axis=0) < NOISE_IN_LOG_SD)
    centres[:, alike], log_sds[:, alike] = centre[alike], log_sd[alike]
    return [
        replace(mode, centre=own, root=np.exp(logs)[:, None], log_volume=logs.sum())
        for mode, own, logs in zip(modes, centres, log_sds, strict=True)
    ]


def _with_cautious_mass(mode: Mode, greatest: Mode) -> Mode:
    """Errors in the sds of correlated coordinates all lean one way, and can add up to any difference in volume.

    So the ratio of two masses is taken to be as even as it can be, with those differences or without them.
    """
    own, other = _with_common_coordinates([mode, greatest])
    plain = mode.log_mass - greatest.log_mass
    common = plain + (own.log_volume - other.log_volume) - (mode.log_volume - greatest.log_volume)
    return replace(mode, log_mass=greatest.log_mass + min(max(plain, common), 0))


def with_comparable_masses(modes: list[Mode]) -> list[Mode]:
    greatest = max(modes, key=lambda mode: mode.log_mass)
    if greatest.centre.size <= MOST_CORRELATED or greatest.log_mass == -inf:
        return modes
    return [_with_cautious_mass(mode, greatest) for mode in modes]


@np.errstate(all="ignore")
def _contrasts(modes: Sequence[Mode]) -> np.ndarray:
    """How far each cell sets the modes apart: the gap between them, in units of its spread within them."""
    gaps = np.ptp([mode.typical for mode in modes], axis=0)
    return np.asarray(np.nan_to_num(gaps / np.min([mode.spread for mode in modes], axis=0)))


class ModeJump(BlockUpdate):
    name, reason = "mode jump", "chains from dispersed starts settled in separate regions"

    def __init__(self, graph: Graph, moving: np.ndarray) -> None:
        """`moving` marks the cells that the rest of the sweep updates."""
        continuous, discrete = np.zeros_like(moving), np.zeros_like(moving)
        for group in graph.unknowns:
            support, cells = group.distribution.support, group.cells.items
            if support.whole:
                discrete[cells] = moving[cells]
            elif not support.symmetric or moving[cells].all():
                continuous[cells] = moving[cells]
        self.coordinates = Coordinates(graph, continuous, None)
        self.labels, self._size = np.flatnonzero(discrete), self.coordinates.size
        super().__init__(graph, np.concatenate([self.coordinates.cells, self.labels]))
        self._width = self._size if self._size <= MOST_CORRELATED else 1
        self.count, self._log_volumes = Buffer(1), Buffer(MOST_MODES)
        self.shares, self.arrivals = Buffer(MOST_MODES), Buffer(MOST_MODES)
        self.peaks = Buffer(MOST_MODES)  # for each region, the first that no valley parts it from
        self._centres, self._usual = Buffer(MOST_MODES * self._size), Buffer(MOST_MODES * len(self.labels))
        self._roots, self._whiteners = (Buffer(MOST_MODES * self._size * self._width) for _ in range(2))
        self.jumps, self._last, self._inside = Buffer(1), Buffer(1), Buffer(1)
        self.typical, self.contrasts = Buffer(MOST_MODES * len(self.cells)), Buffer(len(self.cells))

    def entries(self) -> dict[str, Callable[[], None]]:
        def mention() -> None:
            """Only the verdict reads these, but a stored chain keeps only the buffers that its code names."""
            for buffer in (self.shares, self.typical, self.contrasts):
                buffer[0] = buffer[0]

        return {"mention": mention}

    def emit_target(self) -> Expr:
        return log_joint(self.graph.factors)

    def _log_density(self) -> Expr:
        """Emit the state for the current coordinates, and give its density in them."""
        Tape.forward(self.coordinates.steps)
        run_forward(self.graph.uncut)
        return self.emit_target() + self.coordinates.log_jacobian()

    def _times(self, matrices: Buffer, mode: Expr, i: Expr, vector: Callable[[Expr], Expr]) -> Expr:
        if self._width == 1:
            return matrices[i + mode * self._size] * vector(i)
        return total(self._size, lambda j: matrices[(mode * self._size + j) * self._size + i] * vector(j))

    def _standardised(self, mode: Expr, i: Expr) -> Expr:
        position = self.coordinates.position
        return self._times(self._whiteners, mode, i, lambda j: position[j] - self._centres[j + mode * self._size])

    def _unusual_labels(self, mode: Expr) -> Expr | float:
        if not len(self.labels):
            return 0
        k = Row(len(self.labels))
        return reduce("sum", k, 0, k.size, real(STATE[k.column(self.labels)] != self._usual[k + mode * k.size]))

    def _nearest(self) -> Expr:
        """Also notes whether the state is well inside that mode."""
        nearest, least = Local(0), Local(inf)
        with loop(self.count[0]) as mode:
            distance = total(self._size, lambda i: square(self._standardised(mode, i))) / 2 + self._log_volumes[mode]
            distance = let(distance + COST_OF_UNUSUAL_LABEL * self._unusual_labels(mode))
            nearest.set(select(distance < least, mode, nearest))
            least.set(select(distance < least, distance, least))
        self._inside[0] = least - self._log_volumes[nearest] < self._size / 2 + 2 * self._size**0.5 + 1
        return let(nearest)

    def emit(self) -> None:
        with when((self.count[0] > 1) & (RNG.uniform() < CHANCE_OF_TRYING)):
            self._try()

    def _try(self) -> None:
        density, nearest = procedure(self._log_density), procedure(self._nearest)
        cell, before = Row(len(self.cells)), Buffer(len(self.cells))
        plate(cell, put(before[cell], STATE[cell.column(self.cells)]))
        self.coordinates.read_state()
        home, here = nearest(), density()
        with when(self._inside[0] > 0):
            self._arrive(home)
        away = let((home + 1 + integer(floor(RNG.uniform() * (self.count[0] - 1)))) % integer(self.count[0]))
        self._carry(home, away)
        gain = density() - here + self._log_volumes[away] - self._log_volumes[home]
        # The density at an edge is not that of all the values which round to it.
        after = STATE[cell.column(self.cells)]
        rounded = is_edge(before[cell]) | is_edge(after) | ((after > 0) & (after < TINY))
        exact = reduce("sum", cell, 0, cell.size, real(rounded)) == 0
        accepted = let((gain > -RNG.exponential()) & (gain < inf) & exact & (nearest() == away))
        with when(~accepted):
            plate(cell, put(STATE[cell.column(self.cells)], before[cell]))
            run_forward(self.graph.uncut)
        with when(accepted):
            self._arrive(away)
            self.jumps[0] += (WARMING_UP[0] == 0) & (self.peaks[away] != self.peaks[home])
        DISTURBED[0] = 1

    def _arrive(self, mode: Expr) -> None:
        """By a jump, or by the ordinary updates."""
        peak = let(integer(self.peaks[mode]))
        self.arrivals[peak] += (self._last[0] != peak) & (WARMING_UP[0] == 0)
        self._last[0] = peak

    def _carry(self, home: Expr, away: Expr) -> None:
        if self._size:
            i, z = Row(self._size), Buffer(self._size)
            plate(i, put(z[i], self._standardised(home, i)))
            moved = self._centres[i + away * self._size] + self._times(self._roots, away, i, z.__getitem__)
            plate(i, put(self.coordinates.position[i], moved))
        if len(self.labels):
            k = Row(len(self.labels))
            label, (old, new) = STATE[k.column(self.labels)], (self._usual[k + mode * k.size] for mode in (home, away))
            plate(k, put(label, select(label == old, new, select(label == new, old, label))))

    @cached_property
    def _in_coordinates(self) -> Program:
        density = procedure(self._log_density)

        def evaluate() -> Expr:
            self.coordinates.read_state()
            return let(density())

        return Program({"evaluate": evaluate, "place": lambda: density()}, optimise=False)

    def move_to(self, position: np.ndarray, memory: Memory) -> float:
        """Give a state these coordinates, keeping its labels. Returns its log density in them."""
        memory[self.coordinates.position][: self._size] = position
        return float(np.nan_to_num(self._in_coordinates.call("place", memory), nan=-inf, neginf=-inf))

    def mode_of(self, states: np.ndarray) -> Mode:
        """From the states that a chain visited in one region. The mass is Laplace's estimate."""
        memory, found, densities = Memory(), [], []
        for state in states:
            memory.attach(STATE, state.copy())
            densities.append(self._in_coordinates.call("evaluate", memory))
            found.append(memory[self.coordinates.position][: self._size].copy())
        points = np.clip(np.nan_to_num(found), -1e150, 1e150)  # a chain may have run away
        centre, sds = points.mean(axis=0), points.std(axis=0) + 1e-300
        root = sds[:, None]
        if self._width > 1:
            scaled = (points - centre) / sds
            root = root * np.linalg.cholesky(scaled.T @ scaled / len(scaled) + 1e-6 * np.eye(self._size))
        log_volume = float(np.log(np.diag(root) if self._width > 1 else root).sum())
        log_mass = float(np.nan_to_num(np.mean(densities) + log_volume, nan=-inf))
        low, typical, high = np.quantile(states, (0.25, 0.5, 0.75), axis=0, method="lower")
        with np.errstate(all="ignore"):
            return Mode(centre, root, log_volume, log_mass, typical, high - low, np.array(densities))

    def aim(self, memory: Memory, modes: Sequence[Mode], peaks: Sequence[int] | None = None) -> None:
        """Tell a chain which regions to jump between. Unless `peaks` says otherwise, each is a separate mode."""
        peaks = range(len(modes)) if peaks is None else peaks
        if self._size > MOST_CORRELATED:
            modes = _with_common_coordinates(modes)
        identity = np.eye(self._size)
        whiteners = [solve_triangular(m.root, identity, lower=True) if self._width > 1 else 1 / m.root for m in modes]
        contents = {
            self.count: [len(modes)],
            self.peaks: peaks,
            self.shares: shares_of(modes),
            self._log_volumes: [mode.log_volume for mode in modes],
            self._centres: [mode.centre for mode in modes],
            self._usual: [mode.typical[self.labels] for mode in modes],
            self.typical: [mode.typical[self.cells] for mode in modes],
            self.contrasts: _contrasts([modes[peak] for peak in peaks])[self.cells],
            self._roots: [mode.root.T for mode in modes],
            self._whiteners: [whitener.T for whitener in whiteners],
        }
        for buffer, values in contents.items():
            memory[buffer][: np.size(values)] = np.ravel(values)
        memory[self.arrivals][:] = memory[self.jumps][0] = 0
