"""Predictive checks: where a statistic of the data falls among those of replicates (Gelman, Meng and Stern 1996)."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy.analysis.censoring import censorings
from bugspy.analysis.forward import Continuation
from bugspy.analysis.generative import Names, names_of
from bugspy.analysis.predictive import Draws, PosteriorPredictor, Predictor, PriorPredictor
from bugspy.analysis.reporting import Table, fixed, strict
from bugspy.data import Items
from bugspy.errors import UsageError
from bugspy.results.layout import show

if TYPE_CHECKING:
    from bugspy.fit import Fit
    from bugspy.model import Model

SURPRISING = 0.025


def _standard_moment(values: np.ndarray, order: int) -> np.ndarray:
    deviations = values - values.mean(axis=-1, keepdims=True)
    return (deviations**order).mean(axis=-1) / (deviations**2).mean(axis=-1) ** (order / 2)


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    deviations = values - values.mean(axis=-1, keepdims=True)
    return (deviations[..., 1:] * deviations[..., :-1]).sum(axis=-1) / (deviations**2).sum(axis=-1)


# Each works along the last axis, which holds the observed elements.
BUILT_IN: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda values: values.mean(axis=-1),
    "sd": lambda values: np.sqrt(values.var(axis=-1) * values.shape[-1] / np.float64(values.shape[-1] - 1)),
    "min": lambda values: values.min(axis=-1),
    "max": lambda values: values.max(axis=-1),
    "median": lambda values: np.median(values, axis=-1),
    "skewness": lambda values: _standard_moment(values, 3),
    "kurtosis": lambda values: _standard_moment(values, 4),
    "zeros": lambda values: (values == 0).mean(axis=-1),
    "autocorrelation": _autocorrelation,
}
BY_DEFAULT = ("mean", "sd", "min", "max")

Statistic = str | Callable[..., float]
Statistics = Statistic | Iterable[Statistic] | Mapping[str, Statistic] | None


@dataclass(frozen=True, eq=False)
class Check:
    """`p_value` is the share of replicates above the data, with ties counted as half."""

    p_value: float
    observed: float
    lower: float
    median: float
    upper: float
    replicates: np.ndarray = field(repr=False)

    @staticmethod
    def of(observed: np.ndarray, replicates: np.ndarray) -> "Check":
        defined = ~np.isnan(observed) & ~np.isnan(replicates)
        if not defined.any():
            return Check(np.nan, np.nan, np.nan, np.nan, np.nan, replicates)
        ours, theirs = observed[defined], replicates[defined]
        p_value = np.where(np.isclose(theirs, ours, rtol=1e-12, atol=0), 0.5, theirs > ours).mean()
        lower, median, upper = np.quantile(theirs, [0.025, 0.5, 0.975], method="nearest").tolist()
        return Check(float(p_value), float(ours.mean()), lower, median, upper, replicates)


class Checks(Table[Check]):
    headings, key = ("observed", "2.5%", "50%", "97.5%", "p-value", ""), "checks"

    def cells(self, row: Check) -> tuple[str, ...]:
        figures = (
            show(value, (row.upper - row.lower) / 4) for value in (row.observed, row.lower, row.median, row.upper)
        )
        return (*figures, fixed(row.p_value, 3), "*" * (abs(row.p_value - 0.5) > 0.5 - SURPRISING))

    def to_json(self) -> dict[str, Any]:
        rows = {name: {k: v for k, v in vars(row).items() if k != "replicates"} for name, row in self.items()}
        return {self.key: strict(rows), "notes": list(self.notes)}


def named(statistics: Statistics) -> dict[str, Statistic]:
    if not isinstance(statistics, Mapping):
        given = [statistics] if isinstance(statistics, str) or callable(statistics) else statistics or BY_DEFAULT
        names: dict[str, Statistic] = {}
        for each in given:
            name = each if isinstance(each, str) else getattr(each, "__name__", "statistic").strip("<>")
            names[f"{name}{len(names) + 1}" if name in names else name] = each
        statistics = names
    names_of([each for each in statistics.values() if isinstance(each, str)], BUILT_IN, "a built-in statistic")
    return dict(statistics)


def takes_parameters(statistic: Statistic) -> bool:
    """Whether it is a discrepancy, called with a draw of the unknowns as well as with data."""
    try:
        parameters = [] if isinstance(statistic, str) else list(inspect.signature(statistic).parameters.values())
    except ValueError:  # Python's own max and min have no signature
        return False
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


def _check(predictor: Predictor, statistics: Mapping[str, Statistic], kind: str) -> Checks:
    """Where a value is censored, in the data or in a replicate, its limit stands for it."""
    variables, pairs = predictor.model.structure.variables, dict[str, list[tuple[np.ndarray, np.ndarray]]]()
    data = {name: variables[name].values.reshape(variables[name].shape) for name in predictor.outcomes}
    try:
        schemes = {each: each.generator(predictor.seed) for each in censorings(predictor.model) if each.name in data}
        notes = [f"{each.note}; a censored value counts as its limit" for each in schemes]
    except UsageError:
        # The values that escaped censoring are a biased sample, which uncensored replicates do not match.
        if any(group.variable.name in data for group in predictor.model.structure.unknowns):
            raise
        schemes, notes = {}, []
    data |= {censoring.name: censoring.recorded for censoring in schemes}
    for block in predictor.blocks():
        draws = {name: values.swapaxes(0, 1).reshape(-1, *values.shape[2:]) for name, values in block.items()}
        for censoring, rng in schemes.items():
            draws[censoring.name], censored = censoring.applied(draws[censoring.name], rng)
            if censoring.indicator:
                draws[censoring.indicator] = censoring.indicators(censored)
        for name, values in data.items():
            for title, statistic in statistics.items():
                pairs.setdefault(f"{title}({name})", []).append(_applied(statistic, values, draws[name], draws))
    rows = {name: Check.of(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in pairs.items()}
    return Checks(rows, f"{kind} predictive checks, from {predictor.count:,} replicates", [*predictor.notes, *notes])


def _applied(
    statistic: Statistic, data: np.ndarray, replicates: np.ndarray, draws: Draws
) -> tuple[np.ndarray, np.ndarray]:
    """The statistic of the data and of the replicate, for each draw. What is missing in one is missing in both."""
    seen, count = ~np.isnan(data), len(replicates)
    if isinstance(statistic, str):
        with np.errstate(all="ignore"):
            ours, theirs = (BUILT_IN[statistic](values) for values in (data[seen], replicates[:, seen]))
        return np.full(count, ours), theirs
    replicates = np.where(seen, replicates, np.nan)
    if not takes_parameters(statistic):
        return np.full(count, float(statistic(data.copy()))), np.array([float(statistic(each)) for each in replicates])
    unknowns = [{name: values[number] for name, values in draws.items()} for number in range(count)]
    ours = np.array([float(statistic(data.copy(), draw)) for draw in unknowns])
    return ours, np.array([float(statistic(*each)) for each in zip(replicates, unknowns, strict=True)])


def check_posterior(
    fit: "Fit",
    statistics: Statistics,
    variables: Names,
    redraw: Names,
    monitor: Names,
    draws: int | None,
    seed: int | None,
) -> Checks:
    chosen, plan = named(statistics), Continuation(fit.model, None, variables, redraw)
    with_parents = any(map(takes_parameters, chosen.values()))
    return _check(PosteriorPredictor(fit, plan, monitor, with_parents, draws, seed), chosen, "Posterior")


def check_prior(
    model: "Model", statistics: Statistics, at: Items, variables: Names, draws: int, seed: int | None
) -> Checks:
    return _check(PriorPredictor(model, at, variables, None, draws, seed), named(statistics), "Prior")
