"""Default runs give the right inclusion and model probabilities, with vague priors and no pseudo-priors."""

import re
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

import bugspy

SEEDS = [1, 2]


def sample(text, seed, monitor=None, **data):
    fit = bugspy.Model(f"model {{ {text} }}", data).sample(seed=seed, threads=1, monitor=monitor)
    assert fit.converged, fit.verdict
    return fit


def assert_chance(events, exact):
    """Within five standard errors, at the effective sample size that the verdict promises."""
    assert abs(np.mean(events) - exact) < 5 * np.sqrt(exact * (1 - exact) / 1000) + 0.002


def log_normal_evidence(y, design, variance):
    """Of a linear model with unit noise, whose coefficients have this prior variance."""
    precision = design.T @ design + np.eye(design.shape[1]) / variance
    shift = design.T @ y
    return (shift @ np.linalg.solve(precision, shift) - np.linalg.slogdet(variance * precision)[1] - y @ y) / 2


def log_logistic_evidence(y, design, variance):
    """By Gauss-Hermite quadrature about the mode."""

    def log_joint(b):
        eta = b @ design.T
        return (y * eta - np.logaddexp(0, eta)).sum(axis=-1) + stats.norm.logpdf(b, 0, variance**0.5).sum(axis=-1)

    mode = np.zeros(design.shape[1])
    for _ in range(30):
        p = special.expit(design @ mode)
        precision = design.T * (p * (1 - p)) @ design + np.eye(len(mode)) / variance
        mode += np.linalg.solve(precision, design.T @ (y - p) - mode / variance)
    root, (nodes, weights) = np.linalg.cholesky(np.linalg.inv(precision)), special.roots_hermitenorm(15)
    z, w = (np.array(list(product(each, repeat=len(mode)))) for each in (nodes, weights))
    return special.logsumexp(
        log_joint(mode + z @ root.T) + (z**2).sum(axis=1) / 2, b=w.prod(axis=1) * np.diag(root).prod()
    )


SPELLINGS = {
    "product": "g ~ dbern(0.5); b ~ dnorm(0, 1e-6); slope <- g * b",
    "ifelse": "g ~ dbern(0.5); b ~ dnorm(0, 1e-6); slope <- ifelse(g == 1, b, 0)",
    "equals": "m ~ dcat(c(1, 1)); g <- m - 1; b ~ dnorm(0, 1e-6); slope <- equals(m, 2) * b",
    "index": "m ~ dcat(c(1, 1)); g <- m - 1; b[1] <- 0; b[2] ~ dnorm(0, 1e-6); slope <- b[m]",
    "step": "u ~ dunif(-1, 1); g <- step(u); b ~ dnorm(0, 1e-6); slope <- g * b",
    "vector": "m[1:2] ~ dmulti(c(1, 1), 1); g <- m[2]; b ~ dnorm(0, 1e-6); slope <- m[2] * b",
    "spike": "g ~ dbern(0.5); slope ~ dnorm(0, g * 1e-6 + (1 - g) * 1e16)",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("centre, unit, slope", [(0, 1, 1.1), (0, 1e4, 1.5), (2000, 5, 1.0)])
def test_an_indicator_of_a_logistic_regression(spelling, centre, unit, slope):
    rng = np.random.default_rng(3)
    z = rng.normal(size=100)
    x, y = centre + unit * z, rng.binomial(1, special.expit(slope * z))
    without, with_x = (log_logistic_evidence(y, np.c_[np.ones(100), x][:, :k], 1e6) for k in (1, 2))
    likelihood = "a ~ dnorm(0, 1e-6); for (i in 1:100) { y[i] ~ dbern(ilogit(a + slope * x[i])) }"

    fit = sample(f"{SPELLINGS[spelling]}; {likelihood}", 1, ["g", "a"], x=x, y=y)

    assert_chance(fit["g"], special.expit(with_x - without))


@pytest.mark.parametrize("count, gap", [(4, 0.03), (10, 0.3)])
def test_one_of_two_collinear_predictors_replaces_the_other(count, gap):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(60, count))
    design[:, 1] = design[:, 0] + gap * rng.normal(size=60)
    y = 3 * design[:, 0] + rng.normal(size=60)
    models = np.array(list(product([False, True], repeat=count)))
    chances = special.softmax([log_normal_evidence(y, design[:, model], 1e8) for model in models])
    text = """for (j in 1:P) { g[j] ~ dbern(0.5); b[j] ~ dnorm(0, 1e-8); effect[j] <- g[j] * b[j] }
        for (i in 1:60) { y[i] ~ dnorm(inprod(X[i, ], effect[]), 1) }"""

    fit = sample(text, 1, ["g"], X=design, y=y, P=count)

    for j in range(count):
        assert_chance(fit["g"][..., j], chances @ models[:, j])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rate_whose_vague_prior_rounds_to_zero_while_it_is_off(seed):
    first, second = 30, 72

    def log_evidence(count, exposure):
        return (
            0.001 * np.log(0.001)
            - special.gammaln(0.001)
            + special.gammaln(count + 0.001)
            - (count + 0.001) * np.log(exposure + 0.001)
        )

    text = """m ~ dcat(c(1, 1)); for (k in 1:2) { rate[k] ~ dgamma(0.001, 0.001) }
        first ~ dpois(rate[1]); second ~ dpois(rate[m])"""

    fit = sample(text, seed, ["m"], first=first, second=second)

    log_odds = log_evidence(first, 1) + log_evidence(second, 1) - log_evidence(first + second, 2)
    assert_chance(fit["m"] == 2, special.expit(log_odds))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_point_that_may_lie_past_the_end(seed):
    y = np.random.default_rng(1).normal(size=40) + 1.5 * (np.arange(40) >= 20)
    before = np.arange(40)[:, None] < np.arange(1, 41)
    chances = special.softmax([log_normal_evidence(y, np.c_[each, ~each].astype(float), 1e6) for each in before.T])
    text = """k ~ dcat(w[]); early ~ dnorm(0, 1e-6); late ~ dnorm(0, 1e-6)
        for (i in 1:40) { y[i] ~ dnorm(ifelse(i <= k, early, late), 1) }"""

    fit = sample(text, seed, ["k"], y=y, w=np.ones(40))

    assert_chance(fit["k"] == 40, chances[-1])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_switch_on_a_set_of_effects(seed):
    group = np.repeat(np.arange(12), 10)
    design = np.c_[np.ones(120), group[:, None] == np.arange(12)]
    noise = np.random.default_rng(2).normal(size=132)

    def log_odds(size):
        y = size * noise[120:][group] + noise[:120]
        return log_normal_evidence(y, design, 100) - log_normal_evidence(y, design[:, :1], 100)

    size = optimize.brentq(log_odds, 0, 5)
    text = """g ~ dbern(0.5); a ~ dnorm(0, 0.01); for (j in 1:12) { u[j] ~ dnorm(0, 0.01) }
        for (i in 1:120) { y[i] ~ dt(a + g * u[group[i]], 1, 1e7) }"""

    fit = sample(text, seed, ["g"], y=size * noise[120:][group] + noise[:120], group=group + 1)

    assert_chance(fit["g"], 0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_switch_above_latent_labels_that_would_hold_it(seed):
    y = np.random.default_rng(0).normal(0.01, 1, 60)
    text = """h ~ dbern(0.5)
        for (i in 1:60) { z[i] ~ dbern(ifelse(h, 0.99, 0.01)); y[i] ~ dnorm(0.2 * z[i] - 0.1, 1) }"""

    fit = sample(text, seed, ["h"], y=y)

    high, low = stats.norm.pdf(y, 0.1), stats.norm.pdf(y, -0.1)
    assert_chance(fit["h"], special.expit(np.log((0.99 * high + 0.01 * low) / (0.01 * high + 0.99 * low)).sum()))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_count_without_bounds_finds_the_one_value_that_switches_a_parameter_on(seed):
    fit = sample("k ~ dpois(1); b ~ dnorm(0, 1e-6); y ~ dnorm(equals(k, 8) * b, 1)", seed, y=6)

    on = stats.poisson.logpmf(8, 1) + stats.norm.logpdf(6, 0, 1000)
    assert_chance(fit["k"] == 8, special.expit(on - stats.norm.logpdf(6)))


def test_hundreds_of_switches_with_data_of_their_own():
    y = np.linspace(0, 7, 300)
    text = """for (j in 1:300) { g[j] ~ dbern(0.5); b[j] ~ dnorm(0, 1e-6); y[j] ~ dt(g[j] * b[j], 1, 1e7) }"""

    fit = sample(text, 1, ["g"], y=y)

    for j, chance in enumerate(special.expit(stats.norm.logpdf(y, 0, np.sqrt(1e6 + 1)) - stats.norm.logpdf(y))):
        assert_chance(fit["g"][..., j], chance)


def test_the_labels_of_a_mixture_are_not_switches():
    text = (
        "for (k in 1:2) { mu[k] ~ dnorm(0, 0.1) }; for (i in 1:40) { z[i] ~ dcat(c(1, 1)); y[i] ~ dnorm(mu[z[i]], 1) }"
    )
    plan = bugspy.Model(f"model {{ {text} }}", {"y": np.linspace(-3, 3, 40)}).plan

    assert "switch move" not in {update.name for schedule in plan.schedules for update in schedule}


def by_single_steps(y, **options):
    text = """a ~ dnorm(0, 1); u ~ dnorm(a, 1)
        for (j in 1:50) { g[j] ~ dbern(0.5); b[j] ~ dnorm(0, 1e-16); y[j] ~ dt(g[j] * b[j], 1, 1e7) }"""
    model = bugspy.Model(f"model {{ {text} }}", {"y": np.full(50, y), "u": 0}, samplers="classic")
    return model.sample(seed=1, draws=2000, inits={"g": np.zeros(50), "b": np.full(50, 1e8)}, **options)


@pytest.mark.parametrize("monitor", [None, ["a"]])
def test_switches_that_single_steps_leave_stuck_are_not_called_converged(monitor):
    fit = by_single_steps(y=6, monitor=monitor)  # each is on with probability 0.4

    assert not fit.converged
    assert re.search(r"g\[\d+\] .*(never moved|of the draws)", fit.verdict)


def test_switches_that_never_move_have_converged_if_their_other_values_are_negligible():
    fit = by_single_steps(y=0, monitor=["a", "g"])

    assert fit.converged, fit.verdict
    assert not fit["g"].any()


def test_a_switch_with_too_many_parameters_behind_it_is_not_called_converged():
    text = "g ~ dbern(0.5); for (j in 1:300) { u[j] ~ dnorm(0, 0.01); y[j] ~ dt(g * u[j], 1, 30) }"

    fit = bugspy.Model(f"model {{ {text} }}", {"y": np.zeros(300)}).sample(seed=1, draws=500, inits={"g": 0})

    assert not fit.converged
    assert "g never moved" in fit.verdict
