"""Ranking models by LOO, and averaging them by stacking (Yao and others 2018)."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize, special

from bugspy.analysis.criteria import Criteria
from bugspy.analysis.generative import Names
from bugspy.analysis.reporting import Table, fixed, listed, standard_error_of_sum
from bugspy.errors import UsageError
from bugspy.results.layout import show
from bugspy.results.quantities import Variable

if TYPE_CHECKING:
    from bugspy.fit import Fit

LEVELS = 0.025, 0.5, 0.975


@dataclass(frozen=True)
class Rank:
    """`difference` is from the best model's LOO, and has its own standard error, from the paired observations."""

    loo: float
    se: float
    difference: float
    difference_se: float
    weight: float
    p_loo: float
    waic: float
    dic: float
    unreliable: int


@dataclass(frozen=True)
class Average:
    mean: float
    sd: float
    lower: float
    median: float
    upper: float


class Averages(Table[Average]):
    headings, key = ("mean", "sd", "2.5%", "50%", "97.5%", ""), "averages"

    def cells(self, row: Average) -> tuple[str, ...]:
        return (*(show(value, row.sd) for value in astuple(row)), "")


class Comparison(Table[Rank]):
    """The models, best first."""

    headings, key = ("LOO", "se", "difference", "se", "weight", "p_loo", "WAIC", "DIC", ""), "models"

    def __init__(self, fits: Mapping[str, "Fit"]) -> None:
        if len(fits) < 2:
            raise UsageError("a comparison needs at least two fits")
        self._fits, found = dict(fits), {name: fit.criteria() for name, fit in fits.items()}
        for name in (name for name, each in found.items() if np.isnan(each.loo)):
            raise UsageError(f"{name} has no LOO, since it observes a total of {listed(found[name].leaking)}")
        found = dict(sorted(found.items(), key=lambda item: item[1].loo))
        _require_same_observations(fits, found)
        terms = np.array([np.concatenate([*map(np.ravel, each.pointwise_loo.values())]) for each in found.values()])
        terms = terms[:, ~np.isnan(terms[0])]
        rows = {}
        for (name, each), gaps, weight in zip(
            found.items(), terms - terms[0], stacking_weights(-terms / 2), strict=True
        ):
            difference, error = float(gaps.sum()), standard_error_of_sum(gaps)
            rest = each.p_loo, each.waic, each.dic, len(each.unreliable)
            rows[name] = Rank(each.loo, each.loo_se, difference, error, float(weight), *rest)
        unconverged = [name for name, fit in fits.items() if not fit.converged]
        notes = [f"Not converged: {listed(unconverged)}."] if unconverged else []
        super().__init__(rows, "On the deviance scale, best first, with stacking weights", notes)

    def cells(self, row: Rank) -> tuple[str, ...]:
        scores = map(fixed, (row.loo, row.se, row.difference, row.difference_se))
        remark = f"Pareto k too large for {row.unreliable:,}" if row.unreliable else ""
        return (*scores, fixed(row.weight, 2), *map(fixed, (row.p_loo, row.waic, row.dic)), remark)

    def average(self, name: str, draws: int = 4000, seed: int = 0) -> np.ndarray:
        """Draws of a quantity that all the models share, taken from each in proportion to its weight."""
        rng = np.random.default_rng(seed)
        counts = rng.multinomial(draws, [row.weight for row in self.values()])
        pooled = [np.concatenate(self._fits[model][name]) for model in self]
        if len({each.shape[1:] for each in pooled}) > 1:
            raise UsageError(f"{name} cannot be averaged, since its shape differs between the models")
        return rng.permutation(np.concatenate([rng.choice(*each) for each in zip(pooled, counts, strict=True)]))

    def averages(self, names: Names, draws: int = 4000, seed: int = 0) -> "Averages":
        """A table of the elements of some such quantities."""
        rows = {}
        for name in [names] if isinstance(names, str) else names or ():
            mixed = self.average(name, draws, seed)
            cells = Variable(name, ~np.isnan(mixed[0]), self._fits[next(iter(self))].recording.labels.get(name, ()))
            for cell in map(tuple, cells.cells.tolist()):
                own = mixed[(..., *cell)]
                rows[cells.name_of(cell)] = Average(*map(float, (own.mean(), own.std(), *np.quantile(own, LEVELS))))
        return Averages(rows, "Averaged over the models, by their stacking weights")


def compare(fits: Mapping[str, "Fit"]) -> Comparison:
    """Rank fits of the same data by LOO, with standard errors and stacking weights."""
    return Comparison(fits)


def stacking_weights(log_densities: np.ndarray) -> np.ndarray:
    """The mixture of the rows that gives the observations, in the columns, the greatest log density."""
    densities = np.exp(log_densities - log_densities.max(axis=0))

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = special.softmax(logits)
        mixture = weights @ densities
        return -np.log(mixture).sum(), weights * (len(mixture) - densities @ (1 / mixture))

    best = optimize.minimize(loss, np.zeros(len(densities)), jac=True, method="BFGS", options={"gtol": 1e-8})
    return special.softmax(best.x)


def _require_same_observations(fits: Mapping[str, "Fit"], found: Mapping[str, Criteria]) -> None:
    def observations(name: str) -> list[np.ndarray]:
        variables, terms = fits[name].model.structure.variables, found[name].pointwise_loo
        counted = {key: ~np.isnan(own).ravel() for key, own in terms.items()}
        return [np.c_[marks, variables[key].values] for key, marks in counted.items()]

    best, *others = found
    for name in others:
        ours, theirs = observations(best), observations(name)
        if len(ours) != len(theirs) or not all(map(lambda a, b: np.array_equal(a, b, equal_nan=True), ours, theirs)):
            hint = "criteria compare models of the same data, on the same scale"
            raise UsageError(f"{best} and {name} were not fitted to the same observations", hint=hint)
