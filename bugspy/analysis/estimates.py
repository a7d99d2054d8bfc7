"""Maximum likelihood and the posterior mode, with errors by the delta method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy.analysis.constraints import Constrained, Constraints
from bugspy.analysis.delta import NUDGE, Delta, Estimate, Estimates
from bugspy.analysis.draws import by_variable, cells_of, graph_of, unknown_cells
from bugspy.analysis.editing import written
from bugspy.analysis.forward import Continuation
from bugspy.analysis.generative import Names, parents_of
from bugspy.analysis.laplace import Laplace
from bugspy.analysis.latent import Latent
from bugspy.analysis.likelihood import Likelihood
from bugspy.analysis.peaks import SAME_HEIGHT, Curvature, Summit, climb, polish
from bugspy.analysis.predictive import monitored
from bugspy.analysis.reporting import listed, strict
from bugspy.analysis.roles import Roles
from bugspy.analysis.surface import Joint, Surface
from bugspy.data import Items, load_inits
from bugspy.errors import SamplingError, UsageError
from bugspy.graph.stages import groups_in
from bugspy.graph.variables import STATE
from bugspy.limits import require_count, require_level
from bugspy.native.program import BUILDING
from bugspy.results.layout import align
from bugspy.runner.chains import fresh_memories
from bugspy.runner.monitors import stem_of
from bugspy.runner.starts import Starter

if TYPE_CHECKING:
    from bugspy.model import Model

STARTS, STARTS_FOR_LAPLACE = 20, (3, 10)
MOST_FALLBACKS = 3
MOST_LABELS_SHOWN, MOST_VALUES_SHOWN = 20, 8


@dataclass(frozen=True)
class Peak:
    """`drop` is how far it lies below the highest, and `starts` how many climbs ended at that height."""

    drop: float
    starts: int
    values: dict[str, float]


def _surface(joint: Joint, state: np.ndarray) -> Surface:
    return Laplace(joint, state) if joint.effects else Surface(joint)


class Maximum(Estimates):
    """Estimates by name, of the parameters and of the nodes that are computed from them alone."""

    def __init__(
        self,
        model: "Model",
        posterior: bool,
        starts: int | None,
        seed: int,
        inits: Items,
        fixed: Names,
        random: Names,
        level: float,
    ) -> None:
        require_count("seed", seed)
        require_level(level)
        if starts is not None and starts < 1:
            raise UsageError("there must be at least one start")
        with BUILDING:
            graph = graph_of(model)
            self._roles = Roles.of(graph, fixed, random)
            self._graph = graph if posterior else self._roles.without_priors(graph)
            likelihood, self._joint = Likelihood(self._graph), Joint(self._graph, self._roles)
            starter = Starter.of(graph)
        self._model, self._level, self._posterior = model, level, posterior
        # Near an edge, such as a variance of 0, the surface is so level that a climb can stop by mistake.
        for count in [starts] if starts else STARTS_FOR_LAPLACE if self._joint.effects else [STARTS]:
            surface, summits = self._climbs(starter, count, seed, inits)
            at_edges = self._at_edges(surface, summits)
            summits.sort(key=lambda summit: -summit.height)
            curvature, place = self._highest_peak(surface, summits, at_edges)
            if not curvature.flat.size:
                break
        self._starts = max(count, len(summits))
        self._runaways = sum(each.height > curvature.summit.height + SAME_HEIGHT for each in summits)
        summits = [summits[place], *(each for each in summits[place + 1 :] if each.is_level)]
        self._around = self._states_around(curvature)
        self._delta, self.converged = Delta(curvature.axes.shape[1], level), curvature.is_stationary
        positions = by_variable(graph, self._roles.parameters)
        self._elements = {graph.variables[n].element_name(k): (n, k) for n in self._roles.names for k in positions[n]}
        self.parameters = list(self._elements)
        self.peaks = self._peaks(summits, curvature.summit)

        unknown = [name for name, variable in graph.variables.items() if (variable.defined & ~variable.known).any()]
        active = {group.variable.name for group in groups_in(graph.active)}
        derived = [name for name in unknown if graph.variables[name].size <= 1000 or name not in active]
        derived.sort(key=lambda name: graph.variables[name].size)
        held = np.pad(self._roles.parameters, (0, graph.layout.size - len(self._roles.parameters)))
        rows, gradients = self._delta.of(graph, held, [*self._roles.names, *derived], self._around)
        jacobian = np.array([gradients[name] for name in self.parameters])
        #: Of the `parameters`, in their order.
        self.covariance = jacobian @ jacobian.T
        top = {name: values[:, :1] for name, values in self._around.items()}
        #: With all its constants, and with the log prior for a posterior mode.
        self.log_density = curvature.summit.height + self._joint.shortfall(curvature.summit.point, top)
        self.aic = math.nan if posterior else 2 * (surface.size - self.log_density)
        self._latent = Latent(likelihood, self._joint, top, seed)
        #: Each label's probability of each of its values, at the estimates.
        self.labels = self._latent.labels
        #: The random effects: at their conditional modes, or at their means if they are integrated out exactly.
        self.effects = {name: top[name][0, 0] for name in self._joint.effects} | self._latent.means
        super().__init__(rows, level, self._title(), self._notes(rows))

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves out the machine code, which only the search needed."""
        return {name: item for name, item in vars(self).items() if name not in ("_graph", "_joint", "_latent")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with BUILDING:
            graph = graph_of(self._model)
            self._graph = graph if self._posterior else self._roles.without_priors(graph)

    def _climbs(self, starter: Starter, count: int, seed: int, inits: Items) -> tuple[Surface, list[Summit]]:
        given, states = load_inits(inits), []
        for number, memory in enumerate(fresh_memories(max(count, len(given)), seed)):
            starter.start(memory, given[number] if number < len(given) else None, number)
            states.append(memory[STATE])
        surface, self._start = _surface(self._joint, states[0]), states[0]
        summits = [climb(surface, surface.start_at(state)) for state in states]
        if not (summits := sorted((s for s in summits if s.height > -math.inf), key=lambda summit: -summit.height)):
            effects = f", once {listed(self._joint.effects)} is integrated out" if self._joint.effects else ""
            raise SamplingError(f"no start has a likelihood above zero{effects}", hint="give initial values")
        return surface, summits

    def _at_edges(self, surface: Surface, summits: list[Summit]) -> dict[Summit, Curvature]:
        """Each climb goes on, in place, if it leads to the edge of the values that the data allow."""
        with BUILDING:
            if not (constraints := Constraints(self._graph, self._roles.parameters)).exist:
                return {}
            joint, slacks = Joint(constraints.graph, self._roles), constraints.compiled()
        constrained, found = Constrained(_surface(joint, self._start), slacks), {}
        for number, summit in enumerate(summits):
            if curvature := constrained.climb(summit):
                summits[number] = replace(curvature.summit, height=surface.value(curvature.summit.parameters))
                found[summits[number]] = replace(curvature, summit=summits[number])
        return found

    def _highest_peak(
        self, surface: Surface, summits: list[Summit], at_edges: Mapping[Summit, Curvature]
    ) -> tuple[Curvature, int]:
        """With its place among the summits. A higher one may be no peak, as when a variance collapses on one value."""

        def polished(summit: Summit) -> Curvature:
            return at_edges.get(summit) or polish(surface, summit, self._joint.bounded())

        best = polished(summits[0])
        level = [number for number, summit in enumerate(summits) if number and summit.is_level]
        for number in [] if best.is_stationary else level[:MOST_FALLBACKS]:
            if (other := polished(summits[number])).is_stationary:
                return other, number
        return best, 0

    def _unknowns_at(self, points: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """As one chain of draws."""
        graph, names = self._graph, [*self._roles.names, *self._joint.effects]
        found: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for point in points:
            self._joint(point)
            for name in names:
                found[name].append(self._joint.state[cells_of(graph, name)].reshape(graph.variables[name].shape))
        return {name: np.array([values]) for name, values in found.items()}

    def _states_around(self, curvature: Curvature) -> dict[str, np.ndarray]:
        """The peak, and then pairs of points on either side of it, along each axis."""
        directions = np.hstack([curvature.axes, curvature.flat]).T
        points = np.tile(curvature.summit.point, (1 + 2 * len(directions), 1))
        points[1::2, self._joint.outer] += NUDGE * directions
        points[2::2, self._joint.outer] -= NUDGE * directions
        return self._unknowns_at(list(points))

    def _peaks(self, summits: Sequence[Summit], top: Summit) -> list[Peak]:
        """Mirror images, as when labels swap, have one height and count as one."""
        heights = np.array([summit.height for summit in summits])
        firsts = np.flatnonzero(np.diff(heights, prepend=np.inf) < -SAME_HEIGHT)
        distinct = [top, *(summits[number] for number in firsts[1:])]
        values, peaks = self._unknowns_at([summit.point for summit in distinct]), []
        for number, (summit, count) in enumerate(zip(distinct, np.diff(firsts, append=len(summits)), strict=True)):
            own = {element: float(values[name][0, number].flat[k]) for element, (name, k) in self._elements.items()}
            peaks.append(Peak(float(top.height - summit.height), int(count), own))
        return peaks

    def predict(self, data: Items, monitor: Names = None) -> Estimates:
        """The outcomes' parameters, or the variables named, at new covariates."""
        latent = by_variable(self._graph, unknown_cells(self._graph)).keys() - set(self._roles.names)
        plan = Continuation(self._model, data, None, redraw=latent)
        forwards, held = plan.forwards, plan.held.copy()
        if not (names := monitored(forwards, monitor)):
            forwards.require(parents_of(self._model, plan.outcomes))
            parents = parents_of(self._model, [*plan.outcomes, *latent])
            names = [name for name in parents if name in forwards.graph.variables and name not in self._roles.names]
        # What the fit computed across rows from effects or missing values is taken at their estimates.
        around = {name: self._around[name] for name in self._roles.names}
        count, copies = len(next(iter(around.values()))[0]), by_variable(forwards.graph, held)
        effects = [written(name) for name in copies if written(name) in self.effects]
        around |= {name: np.broadcast_to(self.effects[name], (1, count, *self.effects[name].shape)) for name in effects}
        for name in (name for name in copies if written(name) not in around):
            held[cells_of(forwards.graph, name)] = False
        rows, _ = self._delta.of(forwards.graph, held, names, plan.carried(around))
        if not rows:
            raise UsageError(f"{listed(names) or 'the outcome'} is not computed from the parameters alone")
        found = {*latent, *map(stem_of, rows)}
        left_out = listed([name for name in names if name not in found])
        notes = [f"left out, since not computed from the parameters alone: {left_out}"] if left_out else []
        notes += [f"the fitted rows of {listed(effects)} are taken at their estimates"] * bool(effects)
        return Estimates(rows, self._level, notes=[*notes, *forwards.notes])

    def _title(self) -> str:
        if self._posterior:
            return f"Posterior mode: log joint density {self.log_density:.4f}"
        return f"Maximum likelihood: log likelihood {self.log_density:.4f}, AIC {self.aic:.2f}"

    def _notes(self, rows: Mapping[str, Estimate]) -> list[str]:
        roles = {
            f"maximised over, {'with' if self._posterior else 'without'} their priors": self._roles.names,
            "summed or integrated out exactly": by_variable(self._graph, self._joint.removed),
            "integrated out by Laplace's approximation": self._joint.effects,
            "at a bound or not identified, so with no error": [n for n in self.parameters if math.isnan(rows[n].se)],
        }
        notes = [f"{role}: {listed(names)}" for role, names in roles.items() if names]
        if self._latent.drawn:
            notes.append(f"the figures for {listed(self._latent.drawn)} come from {self._latent.draws:,} draws")
        if self._runaways:
            notes.append(f"this is a local peak: {self._runaways} of the climbs went higher, but ended at no peak")
        if not self.converged:
            notes.append("the best climb did not end at a peak: the likelihood may have no maximum")
        return notes

    def __repr__(self) -> str:
        parts = [super().__repr__()]
        if shown := list(self.labels.items())[:MOST_LABELS_SHOWN]:
            values = list(dict.fromkeys(value for _, chances in shown for value in chances))
            rows = [(name, *(f"{chances.get(value, 0):.3f}" for value in values), "") for name, chances in shown]
            headings = [f"P({value})" for value in values]
            if len(values) > MOST_VALUES_SHOWN:
                headings = ["mean"]
                rows = [(name, f"{sum(value * p for value, p in chances.items()):.2f}", "") for name, chances in shown]
            parts.append(align([("", *headings, ""), *rows]))
            parts += [f"... and {len(self.labels) - len(shown):,} more labels"] * (len(shown) < len(self.labels))
        if len(self.peaks) == 1:
            return "\n\n".join([*parts, f"{self.peaks[0].starts} of {self._starts} starts reached this height."])
        names = self.parameters[:6]
        rows = [
            (f"peak {number}", f"{peak.drop:.3f}", str(peak.starts), *(f"{peak.values[n]:.4g}" for n in names), "")
            for number, peak in enumerate(self.peaks, 1)
        ]
        return "\n\n".join([*parts, align([("", "lower by", "starts", *names, ""), *rows])])

    def to_json(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("converged", "parameters", "covariance", "labels", "peaks")}
        heights = {"log_density": self.log_density} if self._posterior else {"log_likelihood": self.log_density}
        return super().to_json() | strict(heights | {"aic": self.aic} | figures | {"effects": self.effects})
