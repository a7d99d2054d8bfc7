"""Whether two regions are separate modes, with a valley between them, or parts of one ridge or funnel."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from bugspy.graph.variables import STATE
from bugspy.native.storage import Memory
from bugspy.samplers.jumps import MOST_CORRELATED, Mode, ModeJump

LEAST_DEPTH = 2.0  # of a valley, in log density
POINTS_ON_A_LINE, MOST_BENDS = 17, 8  # the second counts halvings, so a path has up to 256 straight pieces
MOST_SLIDE = 0.7  # a point that goes this share of the way to an end has slid into that mode
EFFORT = {"maxiter": 30, "gtol": 0.01}  # of the optimiser

StatesNear = Callable[[np.ndarray], np.ndarray]


class _Path:
    """A search for a way from one centre to another along which the density does not dip.

    The straight line may dip only because a ridge curves away from it. So the bottom of the dip is moved to high
    ground, and the two halves are tried in turn. In a true valley that point stays low, or slides into a mode.
    """

    def __init__(self, jump: ModeJump, states_near: StatesNear, start: Mode, end: Mode) -> None:
        self._jump, self._states_near, self._ends = jump, states_near, (start, end)
        self._memory = Memory()
        self._memory.attach(STATE, start.typical.copy())
        # Each count that is rounded makes the way a little rough. Those that differ only by chance are no obstacle.
        gaps, spreads = abs(start.typical - end.typical)[jump.labels], np.maximum(start.spread, end.spread)[jump.labels]
        changes = np.count_nonzero(gaps > spreads)
        self._depth = LEAST_DEPTH + changes**0.5
        sds = np.maximum(*(np.linalg.norm(each.root, axis=1) for each in self._ends)).clip(1e-100, 1e100)
        self._units = np.concatenate([sds, np.maximum(spreads, 1)])
        # A few continuous values can be optimised. Otherwise the sampler finds the high ground, and gives draws.
        self._optimises = not gaps.any() and 1 < start.centre.size <= MOST_CORRELATED
        tops = (max(self._height(each, each, 0), each.log_densities.max()) for each in self._ends)
        self._floor = min(tops if self._optimises else (each.log_densities.min() for each in self._ends)) - self._depth

    def joins(self, a: Mode, b: Mode, bends: int = MOST_BENDS) -> bool:
        shares = np.linspace(0, 1, POINTS_ON_A_LINE)
        heights = np.array([self._height(a, b, share) for share in shares])
        dips = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]) - heights
        if dips.max() < self._depth or not bends:
            return bool(dips.max() < self._depth)
        share, line = shares[dips.argmax()], self._step(a, b)
        bend = self._high_ground(a, b, share)
        slide = self._step(a, bend) @ line / (line @ line) - share
        has_slid = not -MOST_SLIDE * share < slide < MOST_SLIDE * (1 - share)
        if has_slid or not bend.log_densities.max() > self._floor:
            return False
        return self.joins(a, bend, bends - 1) and self.joins(bend, b, bends - 1)

    def _step(self, a: Mode, b: Mode) -> np.ndarray:
        """From a to b, in units of the spread within a region."""
        return np.concatenate([b.centre - a.centre, (b.typical - a.typical)[self._jump.labels]]) / self._units

    def _height(self, a: Mode, b: Mode, share: float, offset: np.ndarray | float = 0) -> float:
        """Put the state this share of the way from a to b, and give its log density."""
        labels = self._jump.labels
        self._memory[STATE][labels] = a.typical[labels] + np.rint(share * (b.typical[labels] - a.typical[labels]))
        return self._jump.move_to(a.centre + share * (b.centre - a.centre) + offset, self._memory)

    def _high_ground(self, a: Mode, b: Mode, share: float) -> Mode:
        if not self._optimises:
            self._height(a, b, share)
            return self._jump.mode_of(self._states_near(self._memory[STATE]))
        from scipy.optimize import minimize  # slow to import, and most models need none

        # The point may move only at right angles to the line.
        size = a.centre.size
        across = self._units[:size, None] * null_space(np.nan_to_num(self._step(a, b)[None, :size]))
        best = minimize(lambda z: -self._height(a, b, share, across @ z), np.zeros(across.shape[1]), options=EFFORT)
        self._height(a, b, share, across @ best.x)
        return self._jump.mode_of(self._memory[STATE][None])


def _is_level(jump: ModeJump, a: Mode, b: Mode) -> bool:
    """Whether two regions with no valley between them lie along a level ridge, which only slow mixing keeps apart.

    The alternatives are a cliff, as at the edge of a spike, and discrete values that are stuck in both.
    """
    is_stuck = (a.typical != b.typical) & (a.spread == 0) & (b.spread == 0)
    overlap = a.log_densities.min() < b.log_densities.max() and b.log_densities.min() < a.log_densities.max()
    return bool(overlap and not is_stuck[jump.labels].any())


def _first_of_each(edges: list[tuple[int, int]], count: int) -> np.ndarray:
    """For each region, the first to which the edges connect it."""
    links = np.zeros((count, count))
    links[[a for a, _ in edges], [b for _, b in edges]] = 1
    components = connected_components(links, directed=False)[1]
    return np.asarray((components[:, None] == components).argmax(axis=1))


@np.errstate(all="ignore")
def peaks_and_ridges(jump: ModeJump, states_near: StatesNear, fits: Sequence[Mode]) -> tuple[np.ndarray, np.ndarray]:
    """For each region, the number of the first that no valley parts it from, and of the first on its level ridge.

    Only neighbours are compared, along a minimum spanning tree.
    """
    values = np.array([fit.typical[jump.cells] for fit in fits])
    values = np.nan_to_num(values / values.std(axis=0), posinf=0, neginf=0)
    distances = np.array([1 + np.linalg.norm(values - own, axis=1) for own in values])
    neighbours = zip(*minimum_spanning_tree(distances).nonzero(), strict=True)
    joined = [(a, b) for a, b in neighbours if _Path(jump, states_near, fits[a], fits[b]).joins(fits[a], fits[b])]
    level = [(a, b) for a, b in joined if _is_level(jump, fits[a], fits[b])]
    return _first_of_each(joined, len(fits)), _first_of_each(level, len(fits))
