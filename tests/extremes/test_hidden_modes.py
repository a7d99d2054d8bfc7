"""Modes that chains from ordinary starts all miss together."""

import numpy as np
import pytest
from extremes.quadrature import Known, summed
from scipy import special, stats

import bugspy

CLUSTERS = np.array([0, 0.5, -1, 4999, 5000, 5001.5])
LEVELS = np.repeat([0, 3, 0, 3], [20, 30, 30, 20]) + 0.05 * np.random.default_rng(2).normal(size=100)
TIMES, BINARY, COUNTS = np.arange(1, 26), np.arange(2), np.arange(30)
normal, poisson = stats.norm.logpdf, stats.poisson.logpmf

CASES = {
    "a Cauchy location under a vague prior": Known(
        "x ~ dnorm(0, 1e-8); for (i in 1:6) { y[i] ~ dt(x, 1, 1) }",
        {"y": CLUSTERS},
        np.linspace(-80, 5080, 80001),
        lambda x: normal(x, 0, 1e4) + summed(stats.cauchy.logpdf, CLUSTERS)(x),
    ),
    "a change point": Known(
        "x ~ dunif(1, 100); for (i in 1:100) { y[i] ~ dnorm(3 * step(i - x), 1) }",
        {"y": LEVELS},
        np.linspace(1, 100, 991),
        lambda x: normal(LEVELS[:, None], 3 * (np.arange(1, 101)[:, None] >= x)).sum(axis=0),
    ),
    "an aliased frequency": Known(
        "x ~ dunif(0, 10); for (i in 1:25) { y[i] ~ dnorm(cos(x * i), 4) }",
        {"y": np.cos(2 * TIMES)},
        np.linspace(0, 10, 40001),
        summed(lambda t, x: normal(np.cos(2 * t), np.cos(x * t), 0.5), TIMES),
    ),
    "a label with a distant child": Known(
        "z ~ dbern(0.3); x ~ dnorm(20 * z, 1); y ~ dnorm(x, 0.001)",
        {"y": 5},
        np.linspace(-6, 26, 4001),
        lambda x: np.logaddexp(np.log(0.7) + normal(x), np.log(0.3) + normal(x, 20)) + normal(5, x, 1000**0.5),
    ),
    "one of two labels": Known(
        "x ~ dbern(0.3); z ~ dbern(0.5); y ~ dbern(equals(x + z, 1))",
        {"y": 1},
        BINARY,
        stats.bernoulli(0.3).logpmf,
    ),
    "the factors of a count": Known(
        "x ~ dpois(5); k ~ dpois(4); y ~ dnorm(x * k, 100)",
        {"y": 20},
        COUNTS,
        lambda x: poisson(x, 5) + special.logsumexp(poisson(COUNTS, 4) + normal(20, np.outer(x, COUNTS), 0.1), axis=1),
    ),
    "a spike inside a slab": Known(
        "x ~ dbern(0.5); b ~ dnorm(0, ifelse(x > 0, 1e-2, 1e8)); y ~ dnorm(b, 1)",
        {"y": 2},
        BINARY,
        lambda x: normal(2, 0, np.sqrt(1 + 100 * x)),
    ),
    "a prior in conflict with the data": Known(
        "t ~ dgamma(2, 2); x ~ dnorm(0, 1); for (i in 1:20) { y[i] ~ dnorm(x, t) }",
        {"y": np.full(20, 11.5)},
        np.linspace(-5, 14, 4001),
        lambda x: normal(x) - 12 * np.log(2 + 10 * (x - 11.5) ** 2),
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_each_mode_gets_its_weight(name, seed):
    CASES[name].check(seed=seed)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_low_plateau_beyond_the_peak_gets_its_mass(seed):
    # The likelihood levels off as psi goes to 1, and the vague prior then holds 6% of the mass out there.
    y = np.repeat(np.arange(5), [14, 3, 5, 5, 3])
    text = """model {
        c ~ dnorm(0, 0.001); a ~ dnorm(0, 0.1)
        for (i in 1:30) { z[i] ~ dbern(ilogit(c)); y[i] ~ dpois(z[i] * exp(a)) }
    }"""
    c, a = np.meshgrid(np.linspace(-20, 200, 4401), np.linspace(-1, 2, 151), indexing="ij")
    psi, rate = special.expit(c), np.exp(a)
    weights = stats.norm.pdf(c, 0, 1000**0.5) * stats.norm.pdf(a, 0, 10**0.5)
    for value, count in zip(*np.unique(y, return_counts=True), strict=True):
        weights *= (psi * stats.poisson.pmf(value, rate) + (1 - psi) * (value == 0)) ** count
    exact = weights[c > 8].sum() / weights.sum()
    model = bugspy.Model(text, {"y": y})
    model.plan.schedules[:] = model.plan.schedules[-1:]

    fit = model.sample(seed=seed, threads=1)

    assert fit.converged, fit.verdict
    assert abs((fit["c"] > 8).mean() - exact) < 5 * np.sqrt(exact * (1 - exact) / 1000)
