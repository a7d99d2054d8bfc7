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
LEAST_PROGRESS = 0.7  # the share of its depth that a dip may keep when it is halved; under a curve it keeps 1/16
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
        changes = np.count_nonzero(start.typical[jump.labels] != end.typical[jump.labels])
        self._depth = LEAST_DEPTH + changes**0.5  # as each count that is rounded makes the way a little rough
        # A few continuous values can be optimised. Otherwise the sampler finds the high ground, and gives draws.
        self._optimises = not changes and 1 < start.centre.size <= MOST_CORRELATED
        tops = (max(self._height(each, each, 0), each.log_densities.max()) for each in self._ends)
        self._floor = min(tops if self._optimises else (each.log_densities.min() for each in self._ends)) - self._depth

    def exists(self) -> bool:
        return self._joins(*self._ends, MOST_BENDS, np.inf)

    def _joins(self, a: Mode, b: Mode, bends: int, deepest: float) -> bool:
        shares = np.linspace(0, 1, POINTS_ON_A_LINE)
        heights = np.array([self._height(a, b, share) for share in shares])
        dips = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]) - heights
        if dips.max() < self._depth or not bends or not dips.max() < deepest:
            return bool(dips.max() < self._depth)
        bend = self._high_ground(a, b, shares[dips.argmax()])
        deepest = np.inf if self._optimises else LEAST_PROGRESS * dips.max()
        halves = (self._joins(*half, bends - 1, deepest) for half in ((a, bend), (bend, b)))
        return bool(bend.log_densities.max() > self._floor) and all(halves)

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

        # The point may move only at right angles to the line, in the units of the first region.
        sds = np.linalg.norm(self._ends[0].root, axis=1).clip(1e-100, 1e100)
        across = sds[:, None] * null_space(((b.centre - a.centre) / sds)[None])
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
    joined = [(a, b) for a, b in neighbours if _Path(jump, states_near, fits[a], fits[b]).exists()]
    level = [(a, b) for a, b in joined if _is_level(jump, fits[a], fits[b])]
    return _first_of_each(joined, len(fits)), _first_of_each(level, len(fits))
