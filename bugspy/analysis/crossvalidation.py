"""K-fold cross-validation: each fold's terms are left out of the likelihood, and scored under the fit to the rest."""

import math
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy.analysis.draws import graph_of
from bugspy.analysis.generative import names_of
from bugspy.analysis.likelihood import Likelihood
from bugspy.analysis.reporting import listed, standard_error_of_sum, strict
from bugspy.analysis.scoring import FEWEST_WEIGHTS, Scorer, Scores
from bugspy.analysis.tasks import Job, Portable, seeds_of
from bugspy.compiling import Compiler, SharedCode
from bugspy.errors import UsageError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor, OnValue
from bugspy.graph.stages import groups_in, in_order
from bugspy.graph.variables import STATE, Variable
from bugspy.native.functions import select
from bugspy.native.program import BUILDING
from bugspy.sampling import chosen_seed

if TYPE_CHECKING:
    from bugspy.model import Model

# With more observations, what the samplers gain from having the data in their code is worth more than a compile.
MOST_SWITCHES = 5000


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """On the deviance scale, like LOO. The arrays are by observed variable, in its shape."""

    deviance: float
    se: float
    mcse: float
    """The Monte Carlo error of the deviance. It is infinite if any observation is `unreliable`."""
    unconverged: int
    unreliable: tuple[str, ...]
    """The observations whose scores rest on a few draws."""
    seed: int
    pointwise: dict[str, np.ndarray]
    folds: dict[str, np.ndarray]

    def __repr__(self) -> str:
        count = int(max(np.nanmax(each) for each in self.folds.values()))
        figures = f"deviance {self.deviance:.1f}, se {self.se:.1f}, Monte Carlo error {self.mcse:.2g}"
        lines = [f"{count}-fold cross-validation: {figures}; seed {self.seed}"]
        if self.unconverged:
            lines.append(f"The fits of {self.unconverged} folds have not converged.")
        if self.unreliable:
            lines.append(f"Too few draws predict {listed(self.unreliable)}, so the deviance is likely to be too large.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return strict(self)


def _likelihood(graph: Graph) -> Likelihood:
    """A label is summed out only if it has one observation, since its others may be held out too."""
    summed = Likelihood(graph)
    are_alone = all(np.bincount(each.sites).max() == 1 and not each.links for each in summed.sums)
    return summed if are_alone else Likelihood(graph, False)


class Omissions:
    """Code for a model without the terms of some observations. Censored values are integrated out beforehand."""

    def __init__(self, model: "Model") -> None:
        likelihood = Likelihood(graph_of(model), sum_out=False)
        self._samplers, self._numbers, graph = model.samplers, likelihood.numbers, likelihood.graph
        censored = np.isin(np.arange(graph.layout.size), likelihood.censored)
        active = [group.take(rows) for group in groups_in(graph.active) if (rows := ~group.writes(censored)).any()]
        self._graph = replace(graph, active=in_order(active, graph.layout), passive=[])
        self._switches = Variable.blank("switches", (likelihood.size,), np.ones(likelihood.size), hidden=True)
        self._switches.known[:] = False
        # The samplers must see for what it is a term that bounds the unknowns, as a count bounds its total.
        bounding = any(isinstance(each, OnValue) for factor in self._numbers for each in factor.conditions)
        self.can_switch = likelihood.size <= MOST_SWITCHES and not bounding

    def _with_terms(self, terms: list[Factor]) -> Compiler:
        others = [factor for factor in self._graph.factors if factor not in self._numbers]
        return Compiler(replace(self._graph, factors=[*others, *terms]), self._samplers)

    def only(self, kept: np.ndarray) -> Compiler:
        return self._with_terms([f.take(rows) for f, numbers in self._numbers.items() if (rows := kept[numbers]).any()])

    def switched_to(self, kept: np.ndarray) -> SharedCode:
        """One compile serves every choice, since each observation has a switch in the state."""
        return SharedCode(self._switchable, {self._switches: kept.astype(float)})

    @cached_property
    def _switchable(self) -> Compiler:
        first = self._graph.layout.address(self._switches)
        self._graph.bounds.make_room()
        switches = {factor: STATE[factor.row.column(first + numbers)] for factor, numbers in self._numbers.items()}
        return self._with_terms(
            [replace(f, log_density=select(on > 0, f.log_density, 0.0)) for f, on in switches.items()]
        )


class Folds:
    """Gives the scores of the observations in a fold, and whether that fit converged."""

    def __init__(self, model: Portable, folds: np.ndarray, options: dict[str, Any], seed: int) -> None:
        self._model, self._folds, self._options, self._seed = model.open(), folds, options, seed
        graph = graph_of(self._model)
        self._scorer, self._omissions = Scorer(_likelihood(graph), Likelihood(graph, False)), Omissions(self._model)

    def __call__(self, number: int) -> tuple[Scores, bool]:
        rest, held_out = copy(self._model), self._folds == number
        with BUILDING:
            choose = self._omissions.switched_to if self._omissions.can_switch else Omissions(self._model).only
            rest.shared_code = choose(~held_out)
        fit = rest.sample(**self._options, seed=seeds_of(self._seed, number)[0], threads=1)
        if fit.recording.interrupted:
            raise KeyboardInterrupt
        return self._scorer(fit, held_out), fit.converged


def _assigned(folds: int | np.ndarray, likelihood: Likelihood, seed: int) -> np.ndarray:
    """Each observation's fold, counting from zero."""
    if isinstance(folds, int | np.integer):
        if not 2 <= folds <= likelihood.size:
            raise UsageError(f"{likelihood.size:,} observations allow from 2 to {likelihood.size:,} folds, not {folds}")
        return np.random.default_rng(seed).permutation(likelihood.size) % folds
    groups, parts = np.asarray(folds), []
    for variable, flat in likelihood.positions.items():
        if groups.shape != variable.shape[: groups.ndim]:
            raise UsageError(f"the folds have the shape {groups.shape}, but {variable.name} has {variable.shape}")
        parts.append(groups.ravel()[flat // (variable.size // groups.size)])
    distinct, assigned = np.unique(np.concatenate(parts), return_inverse=True)
    if len(distinct) < 2:
        raise UsageError("all the observations are in one fold, which leaves none to fit")
    return assigned


def cross_validate(
    model: "Model", folds: int | str | np.ndarray, options: dict[str, Any], seed: int | None, executor: Executor | None
) -> CrossValidation:
    likelihood, seed = _likelihood(graph_of(model)), chosen_seed(seed)
    for factor in likelihood.numbers:
        if factor.source.distribution.fixes_total:
            message = f"{factor.source.variable.name} cannot be held out, since it fixes a total of unknowns"
            raise UsageError(message, factor.statement.span)
    if isinstance(folds, str):
        folds = model.data.arrays[names_of(folds, model.data.arrays, "in the model's data")[0]]
    assigned = _assigned(folds, likelihood, seed)
    terms, weights, variance, unconverged = scored(model, assigned, options, seed, executor)
    unreliable = tuple(map(likelihood.name_of, np.flatnonzero(weights < FEWEST_WEIGHTS).tolist()))
    figures = float(terms.sum()), standard_error_of_sum(terms), math.sqrt(variance)
    arrays = map(likelihood.by_variable, (terms, assigned + 1))
    return CrossValidation(*figures, unconverged, unreliable, seed, *arrays)


def scored(
    model: "Model", folds: np.ndarray, options: dict[str, Any], seed: int, executor: Executor | None
) -> tuple[np.ndarray, np.ndarray, float, int]:
    """Each observation's deviance and effective draws, the Monte Carlo variance, and how many fits did not converge.

    An observation whose fold is -1 is never held out.
    """
    outcomes = Job(partial(Folds, Portable.of(model), folds, options, seed)).run(folds.max() + 1, executor)
    terms, weights = np.full((2, len(folds)), np.nan)
    for number, (scores, _) in enumerate(outcomes):
        terms[folds == number], weights[folds == number] = -2 * scores.logs, scores.weights
    variance = 4 * sum(scores.variance for scores, _ in outcomes)
    return terms, weights, variance, sum(not converged for _, converged in outcomes)
