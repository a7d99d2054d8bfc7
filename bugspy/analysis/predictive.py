"""Prior and posterior predictive draws, predictions at new covariates, and whole simulated data sets."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy import results
from bugspy.analysis.censoring import Censoring, censorings
from bugspy.analysis.draws import VALUES_IN_A_BLOCK, Posterior, Streams, by_variable
from bugspy.analysis.editing import written
from bugspy.analysis.forward import Continuation, Forward, chosen_outcomes, held_at, random_cells
from bugspy.analysis.generative import Generative, Names, names_of, parents_of, replicating
from bugspy.analysis.reporting import listed
from bugspy.data import Items
from bugspy.errors import UsageError
from bugspy.graph.names import axis_labels
from bugspy.limits import require_count, require_memory
from bugspy.runner.recording import Recording
from bugspy.sampling import chosen_seed

if TYPE_CHECKING:
    from bugspy.fit import Fit
    from bugspy.model import Model

Draws = dict[str, np.ndarray]


class Predictions(results.Fit):
    """Predictive draws by variable, shaped (chain, draw, ...), with a fit's summary and exports."""

    def __str__(self) -> str:
        return "\n\n".join([str(self.summary()), "\n".join(self.recording.notes)]).rstrip()

    def to_json(self) -> dict[str, Any]:
        """There is no verdict, since these draws are not a run."""
        of_verdict = ("converged", "verdict", "failing", "usable", "passing_monitor")
        return {key: value for key, value in super().to_json().items() if key not in of_verdict}


class Predictor:
    """Predictive draws of the `outcomes`, and of some other variables, a block at a time."""

    def __init__(self, model: "Model", forwards: Generative, forward: Forward, outcomes: Sequence[str], seed: int):
        require_count("seed", seed)
        self.model, self.forward, self.outcomes, self.seed = model, forward, outcomes, seed
        self._streams = forward.streams(seed)
        roles = {"held": dict.fromkeys(map(written, forward.compiled.given)), "drawn": forward.drawn}
        self.notes = (*(f"{role}: {listed(names)}" for role, names in roles.items() if names), *forwards.notes)
        self.count = 0

    def blocks(self) -> Iterator[Draws]:
        raise NotImplementedError

    def collect(self) -> Predictions:
        monitors, model = self.forward.monitors, self.model
        subject = f"{self.count:,} draws of {monitors.width:,} predictions"
        require_memory(16 * self.count * monitors.width, subject, UsageError, hint="ask for fewer draws")
        blocks = list(self.blocks())
        draws = {name: np.concatenate([block[name] for block in blocks], axis=1) for name in monitors.names}
        defined = {variable.name: variable.defined.reshape(variable.shape) for variable in monitors.variables}
        sampled = {name: np.zeros_like(marks) for name, marks in defined.items()}
        labels = axis_labels(model.program, model.data, monitors.graph.variables)
        return Predictions(Recording(draws, defined, sampled, {}, labels, 0, 1, self.seed, False, self.notes))


def monitored(forwards: Generative, monitor: Names) -> list[str]:
    choices = [name for name in (*forwards.graph.variables, *forwards.refused) if name == written(name)]
    forwards.require(names := names_of(monitor, choices, "a variable of the model"))
    return names


def _kept(forwards: Generative, outcomes: Sequence[str], monitor: Names, parents: Sequence[str]) -> list[str]:
    """A parent may be missing from the graph, as a limit of censoring is."""
    parents = [name for name in parents if name in forwards.graph.variables]
    forwards.require(outcomes)
    return list(dict.fromkeys([*outcomes, *monitored(forwards, monitor), *parents]))


class PosteriorPredictor(Predictor):
    def __init__(
        self, fit: "Fit", plan: Continuation, monitor: Names, with_parents: bool, draws: int | None, seed: int | None
    ) -> None:
        require_count("draws", draws)
        forwards, parents = plan.forwards, parents_of(fit.model, plan.outcomes) if with_parents else []
        outcomes = [name for name in plan.outcomes if name not in plan.left_out]
        forward = Forward(forwards.graph, plan.held, _kept(forwards, outcomes, monitor, parents))
        super().__init__(fit.model, forwards, forward, plan.outcomes, fit.recording.seed if seed is None else seed)
        self.notes += tuple(f"{name} is left out: {forwards.refused[name].message}" for name in plan.left_out)
        self._plan, self._posterior = plan, Posterior(fit, map(written, forward.compiled.given), draws)
        self.count = self._posterior.chains * self._posterior.length

    def blocks(self) -> Iterator[Draws]:
        for block, shape in self._posterior.blocks(self.forward.monitors.width):
            yield self.forward(self._plan.carried(block), shape, self._streams)


class PriorPredictor(Predictor):
    """With the unknowns drawn from their priors, apart from those that `at` gives."""

    def __init__(
        self, model: "Model", at: Items, variables: Names, monitor: Names, draws: int, seed: int | None
    ) -> None:
        """With no `monitor`, it keeps the outcomes' parents, and all that is stochastic."""
        require_count("draws", draws)
        outcomes = chosen_outcomes(model, variables)
        forwards = replicating(model, outcomes, after_fit=False)
        held, self._values = held_at(forwards, at)
        unknowns = by_variable(forwards.graph, random_cells(forwards.graph))
        parents = parents_of(model, outcomes) if monitor is None else []
        kept = _kept(forwards, outcomes, unknowns if monitor is None else monitor, parents)
        seed = chosen_seed(seed)
        super().__init__(model, forwards, Forward(forwards.graph, held, kept), outcomes, seed)
        self.count = draws

    def blocks(self) -> Iterator[Draws]:
        longest = max(1, VALUES_IN_A_BLOCK // max(1, self.forward.monitors.width))
        for start in range(0, self.count, longest):
            yield self._drawn(min(longest, self.count - start), self._streams)

    def _drawn(self, count: int, streams: Streams) -> Draws:
        block = {name: np.broadcast_to(values, (1, count, values.size)) for name, values in self._values.items()}
        return self.forward(block, (1, count), streams)

    @cached_property
    def _censorings(self) -> list[Censoring]:
        return [each for each in censorings(self.model) if {each.name, each.indicator} & set(self.outcomes)]

    def data_set(self, seed: int | None = None) -> "Simulation":
        """What was missing in the model's data stays missing, so the structure is the same but for censoring."""
        seed, variables = self.seed if seed is None else seed, self.model.structure.variables
        truth = {name: draws[0, 0].copy() for name, draws in self._drawn(1, self.forward.streams(seed)).items()}
        simulated = {}
        for name in self.outcomes:
            seen = variables[name].known.reshape(truth[name].shape)
            simulated[name] = np.where(seen, truth[name], np.nan)
            if not np.isfinite(truth[name][seen]).all():
                hint = "give possible values to the parameters; a vague prior may draw absurd ones"
                raise UsageError(f"the simulated {name} is not finite", hint=hint)
        for censoring in self._censorings:
            if censoring.name not in self.outcomes:
                raise UsageError(f"{censoring.indicator} cannot be simulated without {censoring.name}")
            simulated |= censoring.as_data(truth[censoring.name], censoring.generator(seed))
        notes = (*self.notes, *(censoring.note for censoring in self._censorings))
        return Simulation(self.model.data.arrays, simulated, truth, notes)


class Simulation(dict[str, np.ndarray]):
    """A model's data with its outcomes simulated. `truth` holds the unknowns that made them."""

    def __init__(self, data: Draws, simulated: Draws, truth: Draws, notes: tuple[str, ...]) -> None:
        super().__init__(data | simulated)
        self.simulated, self.truth, self.notes = tuple(simulated), truth, notes


def predict(
    fit: "Fit",
    data: Items,
    variables: Names,
    redraw: Names,
    hold: Names,
    monitor: Names,
    draws: int | None,
    seed: int | None,
) -> Predictions:
    plan = Continuation(fit.model, data, variables, redraw, hold)
    plan.require_uninformed()
    return PosteriorPredictor(fit, plan, monitor, not (plan.is_replicate or monitor), draws, seed).collect()
