"""Simulated values, censored as the model's own data are.

A limit that all units share is applied as it is. Where each has its own, the data show it only for the units that it
censored. The others draw theirs from the Kaplan-Meier estimate of the limits' distribution, given that it lies beyond
the value that was seen: the conditional bootstrap of Davison and Hinkley (1997).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.generative import observed_variables
from bugspy.errors import UsageError
from bugspy.graph.names import used_names
from bugspy.syntax.tree import Expression, Reference, Stochastic

if TYPE_CHECKING:
    from bugspy.model import Model


@dataclass(frozen=True, eq=False)
class Censoring:
    """The arrays have the shape of the variable. `side` is 1 if large values are censored, and -1 if small ones are."""

    name: str
    side: int
    recorded: np.ndarray
    """The value, or the limit where that censored it. NaN for a unit that is just missing."""
    censored: np.ndarray
    limit: str | float
    """The array with each unit's limit, or the one that they share."""
    indicator: str | None

    @property
    def note(self) -> str:
        if not isinstance(self.limit, str):
            return f"{self.name} is censored at {self.limit:g}"
        return f"{self.name} is censored as in the data; a unit that was seen draws its limit from those beyond it"

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, 0, *self.name.encode()])

    def limits(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For so many simulations. They are infinite beyond the last one that the data show."""
        shape = (count, *self.recorded.shape)
        if not isinstance(self.limit, str):
            return np.full(shape, self.limit)
        times = self.side * self.recorded
        limits, leaving = np.unique(times[self.censored], return_counts=True)
        seen = np.sort(times[~self.censored & ~np.isnan(times)])
        at_risk = np.cumsum(leaving[::-1])[::-1] + len(seen) - np.searchsorted(seen, limits, side="right")
        with np.errstate(divide="ignore"):
            hazard = np.r_[0, -np.cumsum(np.log1p(-leaving / at_risk))]
        reached = hazard[np.searchsorted(limits, times)] + rng.exponential(size=shape)
        drawn = np.r_[limits, np.inf][np.searchsorted(hazard[1:], reached)]
        return np.where(self.censored, self.recorded, self.side * drawn)

    def applied(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For simulations along the first axis: what would be recorded, and whether that is a limit."""
        limits = self.limits(len(values), rng)
        # A value on the cut point of dinterval counts as below it; one on a bound of I(,) is within the bound.
        beyond = values > limits if self.indicator and self.side > 0 else self.side * values >= self.side * limits
        return np.where(beyond, limits, values), beyond

    def indicators(self, censored: np.ndarray) -> np.ndarray:
        return (censored if self.side > 0 else ~censored).astype(float)

    def as_data(self, values: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """One simulation, in the form of the model's data."""
        ((recorded,), (censored,)), absent = self.applied(values[None], rng), np.isnan(self.recorded)
        data = {self.name: np.where(censored | absent, np.nan, recorded)}
        if self.indicator:
            data[self.indicator] = np.where(absent, np.nan, self.indicators(censored))
        if isinstance(self.limit, str):
            # A value that was seen needs only some limit that it is within.
            data[self.limit] = np.where(censored, recorded, recorded + self.side * (1 + abs(recorded)))
        return data


def censorings(model: "Model") -> list[Censoring]:
    """Of the variables that are partly seen and partly censored. A scheme that cannot be repeated is refused."""
    observed, used, found = observed_variables(model.structure), used_names(model.program.statements), []
    bounded = {s for group in model.structure.unknowns if group.censored for s in group.statement_spans}
    for statement in (each for each in model.program.statements if isinstance(each, Stochastic)):
        name = statement.target.name
        if statement.span in bounded and (name in observed or name not in used):
            found.append(_by_bound(model, statement))
        match statement.distribution.name, statement.distribution.arguments:
            case "dinterval", (Reference() as value, limit) if name in observed and value.name in observed:
                found.append(_by_indicator(model, statement, value, limit))
    return found


def _unrepeatable(statement: Stochastic, why: str) -> UsageError:
    hint = "prior_predict, or predict --from-prior, gives the values before censoring"
    return UsageError(f"this censoring cannot be simulated: {why}", statement.span, hint=hint)


def _values(model: "Model", name: str) -> np.ndarray:
    variable = model.structure.variables[name]
    return variable.values.reshape(variable.shape)


def _runs_with(model: "Model", one: Reference, other: Reference) -> bool:
    indices = [[index and "".join(index.span.text.split()) for index in each.indices] for each in (one, other)]
    return indices[0] == indices[1] and _values(model, one.name).shape == _values(model, other.name).shape


def _censoring(
    model: "Model", statement: Stochastic, value: Reference, limit: Expression, side: int, censored: np.ndarray
) -> Censoring:
    indicator, values = None if value is statement.target else statement.target.name, _values(model, value.name)
    if sum(each.target.name == statement.target.name for each in model.program.statements) > 1:
        raise _unrepeatable(statement, f"several statements define {statement.target.name}")
    limits = _values(model, limit.name) if isinstance(limit, Reference) else np.array(getattr(limit, "value", np.nan))
    source: str | float
    first = float(limits.flat[0])
    if (limits == first).all() and not (side * values > side * first).any():
        source = first
    elif limits.size == 1 and not np.isnan(first):
        raise _unrepeatable(statement, "values beyond the limit were seen too")
    elif isinstance(limit, Reference) and limit.name in model.data.arrays and _runs_with(model, limit, value):
        source = limit.name
    else:
        raise _unrepeatable(statement, f"its limit is neither one number nor data with the indices of {value.name}")
    recorded = np.where(censored, limits if isinstance(source, str) else source, values)
    return Censoring(value.name, side, recorded, censored, source, indicator)


def _by_bound(model: "Model", statement: Stochastic) -> Censoring:
    bounds, variable = statement.bounds, model.structure.variables[statement.target.name]
    assert bounds
    limit = bounds.lower or bounds.upper
    if limit is None or (bounds.lower and bounds.upper) or not variable.known.any():
        raise _unrepeatable(statement, "only values that are seen on one side of a limit can be")
    censored = (variable.stochastic & ~variable.known).reshape(variable.shape)
    return _censoring(model, statement, statement.target, limit, 1 if bounds.lower else -1, censored)


def _by_indicator(model: "Model", statement: Stochastic, value: Reference, limit: Expression) -> Censoring:
    if not _runs_with(model, value, statement.target):
        raise _unrepeatable(statement, f"{value.name} and {statement.target.name} have different indices")
    indicators, seen = _values(model, statement.target.name), ~np.isnan(_values(model, value.name))
    side = -1 if (indicators[seen] == 1).any() else 1
    censored = indicators == (side > 0)
    if (censored & seen).any():
        raise _unrepeatable(statement, "values were seen on both sides of the limit")
    return _censoring(model, statement, value, limit, side, censored)
