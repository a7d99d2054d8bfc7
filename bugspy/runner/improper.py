"""Flat priors, and the posteriors that they leave improper far from where any chain goes.

If the likelihood levels off, or falls no faster than 1 / x, as parameters with flat priors go to infinity, the
posterior has infinite mass, however deep the valley on the way. The marginal likelihood is an average over the other
unknowns, so it levels off if it does for an ordinary choice of them. Random effects must follow the parameters out, and
are drawn again from their prior, each time with the same random numbers.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, islice, product
from math import inf, nan

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn
from bugspy.graph.reads import element_of
from bugspy.graph.stages import needed_by, reached_from
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import evaluate
from bugspy.runner.guesses import WHOLE_PRIOR
from bugspy.runner.recording import Concern
from bugspy.runner.starts import Starter

FAR = (1e24, 1e12)  # distances along a ray
NEARER = ((256, 128, 64), (24, 18, 12))  # for a value that goes through exp, and then perhaps through lgamma
LEVEL, STEP = 0.05, 1.0  # changes in log density that count as none, and as clear
CLOSE, CLOSE_TO_ZERO = (2.0**-50, 2.0**-30), (1e-60, 1e-30)  # distances from a limit, the first in units of that limit
POLE = 0.001  # the change in log density that counts as none there, so that dgamma(0.001, 0.001) is proper
CELLS_TRIED = 4  # of each statement
DIRECTIONS, WORK_ON_DIRECTIONS = (4, 48), 100_000  # the fewest and most in several cells; terms times directions
MOST_SIGNS = 8  # for one set of cells


class _Ray:
    """The likelihood along a direction in some cells, from one state."""

    def __init__(self, starter: Starter, state: np.ndarray, cells: np.ndarray) -> None:
        graph, self._starter, self._cells = starter.graph, starter, cells
        below = np.isin(np.arange(graph.layout.size), cells)
        reached_from(graph.active, below)
        below[cells] = False
        followers = [group for group in graph.unknowns if group.can_be_drawn and not group.censored]
        self._factors = [factor for factor in graph.factors if factor.source not in followers]
        self._state = state.copy()
        # A chain that has run away is brought back, or no ray could cross from its side to the other.
        self._start = np.clip(state[cells], -min(FAR) / 2, min(FAR) / 2)
        for own in (group.cells.items for group in followers):
            self._state[own[below[own] & ~graph.known[own]]] = np.nan

    def _at(self, values: np.ndarray | float) -> float:
        state = self._state.copy()
        state[self._cells] = values
        state, joint = self._starter.completed(state, WHOLE_PRIOR)
        terms = (evaluate(factor.log_density, factor.row, {STATE: state}).sum() for factor in self._factors)
        return float(sum(terms)) if joint > -inf else -inf

    def _level(self, offsets: list[np.ndarray]) -> float:
        """The value at all of them, or NaN if they differ."""
        first = self._at(self._start + offsets[0])
        same = first > -inf and all(abs(self._at(self._start + each) - first) < LEVEL for each in offsets[1:])
        return first if same else nan

    def _has_infinite_mass(self, origin: np.ndarray | float, offsets: list[np.ndarray], tolerance: float) -> bool:
        """Whether the density times the distance, which is the density of its log, fails to fall towards the first."""
        outer, inner = (self._at(origin + offset) + np.log(abs(offset).max()) for offset in offsets)
        return bool(inner > -inf and outer > inner - tolerance)

    def levels_off(self, signs: np.ndarray) -> bool:
        if self._has_infinite_mass(self._start, [signs * distance for distance in FAR], LEVEL):
            return True
        # A likelihood that is level from the start, and then ends, is a hard constraint.
        levels = (self._level([signs * distance for distance in distances]) for distances in NEARER)
        return any(level > -inf and abs(level - self._at(self._start)) > STEP for level in levels)

    def has_pole_at(self, end: float, inward: int) -> bool:
        distances = np.array(CLOSE_TO_ZERO if end == 0 else CLOSE) * (abs(end) or 1)
        return self._has_infinite_mass(end, list(inward * distances[:, None]), POLE)


def _starting_points(starter: Starter, state: np.ndarray) -> Iterator[np.ndarray]:
    """The state, and the same with all labels alike, which leaves the other components of a mixture no data."""
    yield state
    graph = starter.graph
    labels = [group.cells.items for group in graph.unknowns if group.distribution.support.whole]
    for end in ("lower", "upper") if labels else ():
        alike = state.copy()
        for cells in labels:
            if np.isfinite(value := getattr(graph.bounds.of_cells(cells), end)):
                alike[cells[~graph.known[cells]]] = value
        yield alike


def _some_of(cells: np.ndarray) -> list[int]:
    return [*cells[: CELLS_TRIED - 1].tolist(), *cells[CELLS_TRIED - 1 :][-1:].tolist()]


def _open_sides(graph: Graph, cell: int) -> list[int]:
    interval = graph.bounds.of_cells(np.array([cell]))
    return [sign for sign, end in ((-1, interval.lower), (1, interval.upper)) if np.isinf(end)]


def _going(graph: Graph, cells: Sequence[int], signs: Sequence[int]) -> str:
    ways = zip(map(graph.layout.name_of, cells), signs, strict=True)
    return " and ".join(f"{name} goes to {'minus ' * (sign < 0)}infinity" for name, sign in ways)


def _escapes(starter: Starter, state: np.ndarray, cells: np.ndarray) -> Iterator[str]:
    """The ways to infinity of one cell, in words, along which the likelihood levels off."""
    for cell in _some_of(cells):
        rays = [_Ray(starter, start, np.array([cell])) for start in _starting_points(starter, state)]
        for sign in _open_sides(starter.graph, cell):
            if any(ray.levels_off(np.array([sign])) for ray in rays):
                yield _going(starter.graph, [cell], [sign])


def _joint_escapes(starter: Starter, state: np.ndarray, cells: list[int]) -> Iterator[str]:
    """The same for the cells in pairs and all together, as when a saturation curve becomes a straight line."""
    graph, sets = starter.graph, [*[tuple(cells)] * (len(cells) > 2), *combinations(cells, 2)]
    directions = (
        (own, signs)
        for own in sets
        for signs in islice(product(*(_open_sides(graph, c)[::-1] for c in own)), MOST_SIGNS)
    )
    ray_of = cache(lambda own: _Ray(starter, state, np.array(own)))
    for own, signs in islice(directions, int(np.clip(WORK_ON_DIRECTIONS / (starter.work + 1), *DIRECTIONS))):
        if ray_of(own).levels_off(np.array(signs)):
            yield _going(graph, own, signs)


def _poles(starter: Starter, state: np.ndarray) -> Iterator[str]:
    """A prior that is written as data, as by the zeros trick, may be improper at a limit, as 1 / sd is at zero."""
    graph, read = starter.graph, np.zeros(len(state), bool)
    for group in graph.drawn:
        if group.observed and (element_of(group.value).op == "literal" or not group.distribution.proper):
            for each in group.reads:
                read[each.cells] = True
    if read.any():
        needed_by(graph.active, read)
    for group in (group for group in graph.unknowns if STATE not in group.log_density.free):
        cells = group.cells.items
        for cell in _some_of(cells[read[cells]]) if not group.distribution.support.whole else ():
            interval, ray = graph.bounds.of_cells(np.array([cell])), _Ray(starter, state, np.array([cell]))
            for end, inward in ((interval.lower, 1), (interval.upper, -1)):
                if np.isfinite(end) and ray.has_pole_at(end, inward):
                    yield f"the density has infinite mass as {graph.layout.name_of(cell)} goes to {end:g}"


def _flat_priors(graph: Graph) -> list[Drawn]:
    return [group for group in graph.unknowns if not group.distribution.proper and not group.distribution.support.rank]


def about_flat_priors(graph: Graph) -> Iterator[Concern]:
    if names := tuple(dict.fromkeys(group.variable.name for group in _flat_priors(graph))):
        text = f"The prior of {', '.join(names)} is improper, and the posterior may be too. Try a proper prior."
        yield Concern(text, names, "explains")


def _reasons(starter: Starter, state: np.ndarray) -> Iterator[str]:
    flat = _flat_priors(starter.graph)
    for group in flat:
        for escape in _escapes(starter, state, group.cells.items):
            yield f"the likelihood levels off as {escape}, and its prior is flat"
    yield from _poles(starter, state)
    for escape in _joint_escapes(starter, state, [cell for group in flat for cell in _some_of(group.cells.items)]):
        yield f"the likelihood levels off as {escape}, and their priors are flat"


def about_improper_posterior(starter: Starter, state: np.ndarray) -> Iterator[Concern]:
    """There is then no distribution for the chains to converge to."""
    for reason in islice(_reasons(starter, state), 1):
        text = f"The posterior is improper: {reason}. The draws show only the part that the chains reached."
        yield Concern(f"{text} Use a proper prior.", (), "blocks")
