"""A maximum at the edge of the values that the data allow, as for the upper end of a uniform distribution.

Beyond such an edge the likelihood drops to zero at once, which stops a climb that knows only slopes. So the conditions
are taken out of the density and given to SLSQP (Kraft 1988) as inequality constraints.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from bugspy.analysis.draws import PerDraw
from bugspy.analysis.likelihood import cells_needed
from bugspy.analysis.peaks import MOST_ITERATIONS, STEEPEST_AT_A_PEAK, Curvature, Summit, principal_axes
from bugspy.analysis.surface import Surface, slopes
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.stages import run_forward
from bugspy.native.builder import plate, put
from bugspy.native.expression import ZERO, Expr
from bugspy.native.functions import real
from bugspy.native.rewriting import conjuncts
from bugspy.runner.monitors import DRAWS

# These are relative to the size of the parameters.
MARGIN = 1e-10  # keeps the maximum on the side where the data are possible
ACTIVE = 1e-6  # a constraint binds if a step as short as this would break it
STEP = 1e-6
REACH = 0.5  # of one pass

MOST_PASSES = 40


class Constraints:
    """The inequalities between the data and the parameters. `graph` is the model without them."""

    def __init__(self, graph: Graph, parameters: np.ndarray) -> None:
        self._slacks: list[Factor] = []  # each has, in place of a density, the amount by which an inequality holds
        factors, others = [], ~np.pad(parameters, (0, graph.layout.size - len(parameters)))
        for factor in graph.factors:
            kept = []
            for condition, part in [(each, part) for each in factor.conditions for part in conjuncts(each.holds)]:
                slack = real(part.args[1]) - real(part.args[0]) if part.op in ("le", "lt") else ZERO
                needed = cells_needed(graph, [term := replace(factor, log_density=slack, conditions=())])
                if factor.source.observed and needed.any() and not needed[others].any():
                    self._slacks.append(term)
                else:
                    kept.append(replace(condition, holds=part))
            factors.append(replace(factor, conditions=tuple(kept)))
        self.graph, self.exist = replace(graph, factors=factors), bool(self._slacks)

    def compiled(self) -> PerDraw:
        starts = np.cumsum([0, *(slack.size for slack in self._slacks)]).tolist()

        def body(number: Expr) -> None:
            run_forward(self.graph.stored)
            for slack, start in zip(self._slacks, starts, strict=False):
                plate(slack.row, put(DRAWS[slack.row + start + number * starts[-1]], slack.log_density))

        return PerDraw(self.graph, cells_needed(self.graph, self._slacks), starts[-1], body)


def _units(parameters: np.ndarray) -> np.ndarray:
    return np.maximum(1, abs(parameters))


class Constrained:
    """Climbs on the `surface` of a model without its constraints, within those."""

    def __init__(self, surface: Surface, slacks: PerDraw) -> None:
        self._surface, self._compiled = surface, slacks

    def _slacks(self, parameters: np.ndarray) -> np.ndarray:
        joint, point = self._surface.joint, self._surface.point.copy()
        point[joint.outer] = parameters
        joint(point)
        slacks = self._compiled.at(joint.state[None, self._compiled.cells])[0]
        return np.clip(np.nan_to_num(slacks, nan=-1.0), -1e100, 1e100)

    def _normals(self, parameters: np.ndarray) -> np.ndarray:
        return slopes(self._slacks, parameters, STEP * _units(parameters)).T

    def _sensitivities(self, parameters: np.ndarray) -> np.ndarray:
        """How much each slack changes when the parameters change by their own size."""
        return np.linalg.norm(self._normals(parameters) * _units(parameters), axis=1)

    def climb(self, start: Summit) -> Curvature | None:
        """The maximum from where another climb ended, if it is one at which some constraint binds."""
        self._surface.point, here = start.point.copy(), start.parameters
        with np.errstate(all="ignore"):
            for number in range(MOST_PASSES):
                before, here = here, self._solved(here)
                if number and (abs(here - before) < 0.99 * REACH * _units(before)).all():
                    break
            return self._curvature(here)

    def _solved(self, start: np.ndarray) -> np.ndarray:
        """One pass of SLSQP, which needs all to be of order one, and the constraints to be nearly linear."""
        units, sizes = _units(start), self._sensitivities(start) + 1e-100
        steepness = 1 + np.linalg.norm(self._surface.with_gradient(start)[1] * units)

        def depth(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._surface.with_gradient(scaled * units)
            return min(-value / steepness, 1e100), -gradient * units / steepness

        constraint = {
            "type": "ineq",
            "fun": lambda scaled: np.minimum(self._slacks(scaled * units) / sizes, 1e6) - MARGIN,
            "jac": lambda scaled: self._normals(scaled * units) * units / sizes[:, None],
        }
        near = optimize.Bounds(start / units - REACH, start / units + REACH)
        options = {"maxiter": MOST_ITERATIONS, "ftol": 1e-14}
        found = optimize.minimize(
            depth, start / units, jac=True, method="SLSQP", bounds=near, constraints=constraint, options=options
        )
        return np.asarray(found.x * units)

    def _curvature(self, here: np.ndarray) -> Curvature | None:
        """That of the Lagrangian, along the edge. Across it there is no peak, and so no standard error."""
        surface, slacks, normals = self._surface, self._slacks(here), self._normals(here)
        active = slacks < ACTIVE * self._sensitivities(here)
        height, gradient = surface.with_gradient(here)
        if not active.any() or slacks.min() < 0 or not np.isfinite(height):
            return None
        summit, (multipliers, _) = (
            Summit(height, here, surface.point.copy()),
            optimize.nnls(normals[active].T, -gradient),
        )
        if not multipliers.any():
            return None

        def slope(point: np.ndarray) -> np.ndarray:
            return surface.with_gradient(point)[1] + multipliers @ self._normals(point)[active]

        binding, axes = normals[active][multipliers > 0], np.eye(len(here))
        touched = binding.any(axis=0)
        along = np.hstack([axes[:, ~touched], axes[:, touched] @ linalg.null_space(binding[:, touched])])
        information = -along.T @ slopes(slope, here, surface.steps) @ along
        bounded = abs(along).T @ surface.joint.bounded() > 0
        curved, flat = (along @ each for each in principal_axes((information + information.T) / 2, bounded))
        rest = slope(here)
        is_peak = np.sum((curved.T @ rest) ** 2) < STEEPEST_AT_A_PEAK and abs(flat.T @ rest).max(initial=0) < 0.01
        return Curvature(summit, curved, np.hstack([flat, linalg.orth(binding.T)]), True) if is_peak else None
