"""The search finds modes that no start would fall into, at any burn-in, and does not take a ridge for several."""

import numpy as np
import pytest
from scipy import stats

import bugspy
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import evaluate
from bugspy.samplers.mixtures import CHOICES, with_one_term

FLAT = "for (k in 1:D) { x[k] ~ dunif(-100, 100) }"
LOGS = "for (j in 1:J) { a[j] <- log(w[j]) - D * log(s[j]) - sum((x[] - m[j, ])^2) / (2 * s[j]^2) }"
KERNELS = (
    "for (j in 1:J) { f[j] <- w[j] * prod(g[j, ]); for (k in 1:D) { g[j, k] <- dnorm(x[k], m[j, k], 1 / s[j]^2) } }"
)
MIXTURES = {
    "a label": (2, "z ~ dcat(w[]); for (k in 1:D) { y[k] ~ dnorm(x[k] - m[z, k], 1 / s[z]^2) }"),
    "a sum": (2, f"{LOGS}; y[1] ~ dpois(100 - log(exp(a[1]) + exp(a[2])))"),
    "odds": (2, f"{LOGS}; y[1] ~ dpois(100 - a[1] - log(1 + exp(a[2] - a[1])))"),
    "a greater of two": (2, f"{LOGS}; y[1] ~ dpois(100 - ifelse(a[1] > a[2], a[1], a[2]))"),
    "a loop about its greatest term": (7, f"{LOGS}; y[1] ~ dpois(100 - max(a[]) - log(sum(exp(a[] - max(a[])))))"),
    "stored kernels": (3, f"{KERNELS}; y[1] ~ dpois(100 - log(sum(f[])))"),
}


def assert_mean(draws, exact):
    """Within four Monte Carlo standard errors, by batch means."""
    batches = draws.reshape(40, -1).mean(axis=1)
    assert abs(batches.mean() - exact) < 4 * stats.sem(batches)


def mixture(name):
    """In eight dimensions. The last normal is 20 times narrower than the rest, and has a weight of 0.4."""
    count, text = MIXTURES[name]
    means = np.random.default_rng(0).normal(0, 4, (count, 8))
    data = {"D": 8, "J": count, "m": means, "s": [*np.ones(count - 1), 0.05], "y": np.zeros(8)}
    data["w"] = [*np.full(count - 1, 0.6 / (count - 1)), 0.4]
    return bugspy.Model(f"model {{ {FLAT}; {text} }}", data), means[-1]


@pytest.mark.parametrize("name", MIXTURES)
def test_a_needle_gets_its_weight_however_the_mixture_is_written(name):
    model, needle = mixture(name)
    fit = model.sample(seed=1, burnin=1000, draws=4000, monitor="x")
    assert_mean(np.abs(fit["x"] - needle).max(axis=2) < 0.3, 0.4)


def test_each_choice_gives_one_term_of_a_mixture_even_where_the_sum_underflows():
    text = "model { x ~ dflat(); zero ~ dpois(9 - log(0.3 * dnorm(x, 0, 1) + 0.7 * dnorm(x, 5, 100))) }"
    factor = with_one_term(bugspy.Model(text, {"zero": 0}).plan.graph).factors[-1]
    terms = np.log([0.3, 0.7]) + stats.norm.logpdf(60, [0, 5], [1, 0.1]) - 9
    for choice, term in zip((0.2, 0.8), terms, strict=True):
        given = {STATE: np.array([60.0]), CHOICES: np.full(CHOICES.size, choice)}
        assert evaluate(factor.log_density, factor.row, given) == pytest.approx(term)


def test_links_are_not_mixtures():
    text = """model {
        for (k in 1:3) { b[k] ~ dnorm(0, 1); e[k] <- exp(b[k]); p[k] <- e[k] / sum(e[]) }
        y ~ dbern(ilogit(b[1])); n ~ dpois(exp(b[2])); counts[1:3] ~ dmulti(p[], 6)
    }"""
    assert with_one_term(bugspy.Model(text, {"y": 1, "n": 2, "counts": [1, 2, 3]}).plan.graph) is None


@pytest.mark.parametrize("burnin", [0, 1, 30, 199])
@pytest.mark.parametrize("seed", range(3))
def test_a_short_burn_in_still_finds_the_other_mode(burnin, seed):
    # The data fix |x| at 4, so each mode has the weight of the prior there.
    model = bugspy.Model("model { x ~ dnorm(1, 0.2); y ~ dnorm(x * x, 1200) }", {"y": 16})
    fit = model.sample(seed=seed, burnin=burnin, draws=3000, inits={"x": 4})
    assert fit.recording.burnin == burnin
    assert_mean(fit["x"] > 0, 1 / (1 + np.exp(-1.6)))


@pytest.mark.parametrize("seed", range(2))
def test_a_shallow_valley_is_not_lost_in_the_noise_of_hundreds_of_effects(seed):
    text = """model {
        x ~ dnorm(0.5, 0.5); y ~ dnorm(x * x, 8); s ~ dunif(0, 5)
        for (j in 1:300) { u[j] ~ dnorm(0, 1 / s^2); n[j] ~ dpois(exp(1 + u[j])) }
    }"""
    counts = np.random.default_rng(0).negative_binomial(2, 0.4, 300)
    fit = bugspy.Model(text, {"y": 2, "n": counts}).sample(seed=seed, burnin=1000, draws=1000, monitor="x")

    x = np.linspace(-4, 4, 4001)
    density = stats.norm.pdf(x, 0.5, 2**0.5) * stats.norm.pdf(2, x * x, 8**-0.5)
    assert_mean(fit["x"] > 0, density[x > 0].sum() / density.sum())
    assert "2 separate modes" in fit.verdict


ABUNDANCES = np.random.default_rng(0).binomial(np.random.default_rng(1).poisson(6, (60, 1)), 0.2, (60, 2))
RIDGES = {
    "straight": ("a ~ dnorm(0, 1e-4); b ~ dnorm(0, 1e-4); y ~ dnorm(a + b, 100)", 1),
    "curved": ("a ~ dnorm(0, 0.1); b ~ dnorm(0, 0.01); y ~ dnorm(b - a * a, 1e4)", -3),
    "a funnel": ("a ~ dnorm(0, 0.1); for (j in 1:40) { u[j] ~ dnorm(0, exp(a)) }; y ~ dnorm(sum(u[]), 1e-6)", 0),
    "of counts": (
        """a ~ dunif(0, 200); p ~ dunif(0, 1)
        for (i in 1:60) { N[i] ~ dpois(a); for (j in 1:2) { y[i, j] ~ dbin(p, N[i]) } }""",
        ABUNDANCES,
    ),
}


@pytest.mark.parametrize("name", RIDGES)
def test_points_along_a_ridge_are_slow_mixing_and_not_modes(name):
    text, y = RIDGES[name]
    model = bugspy.Model(f"model {{ {text} }}", {"y": y}, samplers="classic")
    for seed in range(4):
        fit = model.sample(seed=seed, burnin=1000, draws=2000, monitor="a")
        assert not fit.converged
        assert not any("modes" in concern.text for concern in fit.recording.concerns)


COUNTS = [52, 47, 61, 55, 43, 49, 58, 66, 59, 71, 64, 57, 69, 75, 62, 70, 81, 77, 68, 84, 79, 90, 83, 88]


@pytest.fixture(scope="module")
def growth():
    """At the centre of the prior the counts reach 1e18. A long run of JAGS gives a trend of 1.026, with sd 0.029."""
    text = """model {
        pairs[1] ~ dunif(0, 400); trend ~ dunif(0, 10); wobble ~ dunif(0, 2)
        for (t in 2:24) { change[t] ~ dnorm(trend, 1 / wobble^2); pairs[t] ~ dpois(pairs[t - 1] * change[t]) }
        for (t in 1:24) { counted[t] ~ dpois(pairs[t]) }
    }"""
    return bugspy.Model(text, {"counted": COUNTS})


@pytest.mark.parametrize("seed", [28, 30, 66, 0, 1, 2])
def test_chains_do_not_start_where_the_density_is_rounding_noise(growth, seed):
    trend = growth.sample(seed=seed, burnin=1000, draws=1000, monitor="trend")["trend"]
    assert_mean(trend, 1.026)
    assert trend.std() == pytest.approx(0.029, rel=0.12)


def test_a_chain_that_is_started_in_rounding_noise_is_brought_out(growth):
    near = {"trend": 1, "wobble": 0.1, "pairs": COUNTS, "change": [np.nan, *np.ones(23)]}
    far = {"trend": 6, "wobble": 1, "pairs": 50 * 6.0 ** np.arange(24), "change": [np.nan, *np.full(23, 6)]}
    fit = growth.sample(seed=1, burnin=1000, draws=200, inits=[far, near, far, far], monitor="trend")
    assert abs(fit["trend"] - 1.026).max() < 0.3
