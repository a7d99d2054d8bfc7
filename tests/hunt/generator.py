"""A random small model for each seed: its text and data for the engine, and its configurations for the reference."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from hunt import dispersions
from hunt.likelihoods import LIKELIHOODS, POISSON
from hunt.parts import pick
from hunt.predictors import PREDICTORS, Setting
from hunt.reference import Configuration
from scipy.special import expit

SIZES = (8, 12, 20, 20, 30, 30, 50, 80)
MOST_UNKNOWNS = 4  # that reach the data in one configuration
MOST_STATES = 8  # beyond which no other part adds discrete nodes
LARGEST_OMEGA = {"shape": 25, "precision": 60}  # beyond which no posterior has mass, and rounding ruins the densities
SECOND_NOISE = 2.0  # roughly the standard error of omega from one observation


@dataclass(frozen=True)
class Case:
    parts: str
    text: str
    data: dict
    configurations: list


@dataclass(frozen=True)
class Outcomes:
    names: list  # of its complications
    text: str
    data: dict
    log_likelihood: Callable  # of eta and omega, each with a row for every point


def random_case(seed):
    rng = np.random.default_rng(seed)
    likelihood, n = pick(rng, LIKELIHOODS), pick(rng, SIZES)
    unit = pick(rng, (1, 1, 1, 0.01, 10, 50)) if likelihood.name in ("normal", "t") else 1
    setting = Setting(rng, n, likelihood.link, unit * pick(rng, likelihood.baselines), unit * likelihood.noise)
    predictor = pick(rng, PREDICTORS)(setting)
    room = MOST_UNKNOWNS - predictor.dimension
    if likelihood.second == "occupancy":
        second = dispersions.occupancy(rng, room)
    elif likelihood.second:
        value = unit**-2 if likelihood.second == "precision" else pick(rng, (1, 2, 4))
        second = dispersions.dispersion(rng, n, likelihood.second, value, room)
    else:
        second = dispersions.ABSENT
    outcomes = simulate(rng, likelihood, predictor.truth, second.truth)
    if likelihood.second == "precision" and "truncated" in outcomes.names and second.dimension:
        # A truncated normal tends to an exponential as its mean falls and its variance grows. With no bound on the
        # variance, that ridge is too long, thin and bent for the quadrature to be trusted.
        second = dispersions.bounded(np.min(second.truth))
    data = {"N": n} | predictor.data | second.data | outcomes.data
    left = f"{likelihood.link}(mu[i])" if likelihood.link and predictor.linked else "mu[i]"
    lines = [*outcomes.text.format(second.expression).split("\n"), f"{left} <- {predictor.expression}"]
    lines += predictor.lines + second.lines
    names = [likelihood.name, f"n = {n}", predictor.name, second.name, *outcomes.names]

    x, hidden = data.get("X", np.empty((n, 0))), []
    few_states = len(predictor.states) * len(second.states) < MOST_STATES
    if x.size and set(x[:, 0]) == {0, 1} and few_states and rng.random() < 0.6:
        hidden = rng.choice(n, pick(rng, (1, 2)), replace=False)
        data["X"] = x.copy()
        data["X"][hidden, 0] = np.nan
        lines.append("X[i, 1] ~ dbern(0.5)")
        names.append("missing covariates")

    noises, truths = (setting.noise, SECOND_NOISE), (predictor.truth, second.truth)
    configurations = [
        configuration(states, dict(zip(hidden, filled, strict=True)), x, outcomes, truths, noises)
        for states in product(predictor.states, second.states)
        for filled in product((0, 1), repeat=len(hidden))
    ]
    return Case("; ".join(filter(None, names)), model_text(lines), data, configurations)


def model_text(lines):
    inside = [line for line in lines if re.search(r"\bi\b", line)]
    outside = [line for line in lines if line not in inside]
    body = ["for (i in 1:N) {", *(f"  {line}" for line in inside), "}", *outside]
    return "model {\n" + "".join(f"  {line}\n" for line in body) + "}\n"


def simulate(rng, likelihood, eta, omega):
    """Outcomes that may be truncated or censored, or have gaps."""
    n, distribution = len(eta), likelihood.distribution(eta, omega)
    y = distribution.rvs(random_state=rng).astype(float)
    if likelihood.second == "occupancy":
        y *= rng.random(n) < expit(omega)
    limit = pick(rng, likelihood.limits) if likelihood.limits and rng.random() < 0.45 else ""
    text, data, names = f"y[i] ~ {likelihood.text}", {}, [limit]
    observed, censored, bound = np.ones(n, bool), np.zeros(n, bool), None
    if limit == "truncated":
        bound = 0 if likelihood is POISSON else np.quantile(y, 0.15)
        y = distribution.isf(rng.random(n) * distribution.sf(bound))
        text, data = text + " T(lower, )", {"lower": 1 if likelihood is POISSON else bound}
    if limit == "censored":
        bound = np.quantile(y, pick(rng, (0.5, 0.8)))
        censored = y > bound
        observed = ~censored
        if rng.random() < 0.5:
            text += "\nabove[i] ~ dinterval(y[i], limit)"
            data = {"above": censored.astype(int), "limit": bound}
        else:
            text, data = text + " C(lower[i], )", {"lower": np.where(censored, bound, min(0, y.min()))}
    elif rng.random() < 0.2:
        observed[rng.choice(n, 1 + n // 10, replace=False)] = False
        names.append("missing outcomes")

    def log_likelihood(eta, omega):
        def of(rows):
            return eta[:, rows], omega if omega.shape[1] == 1 else omega[:, rows]

        terms = likelihood.log_density(y[observed], *of(observed))
        if likelihood.second in LARGEST_OMEGA:
            terms[omega.max(axis=1) > LARGEST_OMEGA[likelihood.second]] = -np.inf
        if limit == "truncated":
            terms -= likelihood.log_survival(bound, *of(observed))
        if limit == "censored":
            return terms.sum(axis=1) + likelihood.log_survival(bound, *of(censored)).sum(axis=1)
        return terms.sum(axis=1)

    return Outcomes(names, text, data | {"y": np.where(observed, y, np.nan)}, log_likelihood)


def configuration(states, filled, x, outcomes, truths, noises):
    """Join a state of the predictor, one of the second parameter, and values for the missing covariates."""
    x, n = x.copy(), len(x)
    for row, value in filled.items():
        x[row, 0] = value
    first, second = states
    active = [*first.columns, *second.columns]

    def design(state):
        columns = [state.columns.get(name, 0) for name in active]
        columns = [x[:, int(column[1:]) - 1] if isinstance(column, str) else column for column in columns]
        return np.column_stack([np.broadcast_to(column, n) for column in columns]).astype(float)

    designs = design(first), design(second)
    # A second parameter that all observations share is computed once for each point.
    distinct = designs[1] if np.ptp(designs[1], axis=0).any() else designs[1][:1]
    return Configuration(
        first.probability * second.probability / 2 ** len(filled),
        first.values | second.values | {f"X[{row + 1},1]": value for row, value in filled.items()},
        first.priors | second.priors,
        active,
        lambda u: outcomes.log_likelihood(u @ designs[0].T, u @ distinct.T + second.offset),
        np.vstack([matrix / noise for matrix, noise in zip(designs, noises, strict=True)]),
        np.concatenate([np.broadcast_to(truth / noise, n) for truth, noise in zip(truths, noises, strict=True)]),
    )
