"""The reference against closed forms, and the judge against draws that are known to be right or wrong."""

import numpy as np
import pytest
from hunt import priors
from hunt.generator import random_case
from hunt.likelihoods import LIKELIHOODS, NORMAL, POISSON
from hunt.outcomes import OutOfTime, cpu_limit, disagreement
from hunt.quadrature import Unsure
from hunt.reference import Configuration, reference
from scipy import integrate, special, stats

import bugspy


def regression(likelihood, y, columns, chosen, values=None):
    """A configuration whose second parameter, if it has one, is 1."""
    design = np.column_stack(list(columns.values()))

    def log_likelihood(u):
        return likelihood.log_density(y, u @ design.T, 0.0).sum(axis=1)

    return Configuration(0.5, values or {}, chosen, list(columns), log_likelihood, design, np.zeros(len(y)))


def assert_agrees(expectations, node, mixture):
    """The node's exact posterior is given as pairs of a weight and a distribution."""
    own = [each for each in expectations if each.statistic.node == node]
    assert own
    for each in own:
        kind, point = each.statistic.kind, each.statistic.point
        if kind == "probability":
            exact = sum(weight * part.cdf(point) for weight, part in mixture)
        elif kind == "mean":
            exact = sum(weight * part.mean() for weight, part in mixture)
        else:
            exact = sum(weight * (part.var() + (part.mean() - point) ** 2) for weight, part in mixture)
        assert each.value == pytest.approx(exact, abs=0.02 * each.sd), str(each.statistic)


def selection(x, slope):
    """Variable selection in a normal regression: its configurations, P(g = 1), and the posterior of b if g = 1."""
    y, ones = slope * (x - x.mean()) / x.std() + np.random.default_rng(1).normal(size=len(x)), np.ones(len(x))
    chosen = {"a": priors.normal(1e-6), "b": priors.normal(1e-4)}
    configurations, evidence = [], []
    for g, columns in enumerate([{"a": ones}, {"a": ones, "b": x}]):
        configurations.append(regression(NORMAL, y, columns, chosen, {"g": g}))
        design = configurations[-1].design
        covariance = np.linalg.inv(design.T @ design + np.diag([1e-6, 1e-4][: g + 1]))
        mean = covariance @ design.T @ y
        evidence.append((np.linalg.slogdet(covariance)[1] + mean @ design.T @ y + g * np.log(1e-4)) / 2)
    return configurations, special.softmax(evidence)[1], stats.norm(mean[1], covariance[1, 1] ** 0.5)


@pytest.mark.parametrize("x", [np.linspace(-1, 1, 30), np.arange(1990.0, 2020), np.linspace(0, 0.005, 30)])
@pytest.mark.parametrize("slope", [0, 0.8, 3])
def test_variable_selection_has_the_closed_form_of_a_normal_regression(x, slope):
    configurations, included, b = selection(x, slope)

    expectations = reference(configurations)

    assert_agrees(expectations, "b", [(1 - included, stats.norm(0, 100)), (included, b)])
    assert expectations[0].value == pytest.approx(1 - included, rel=0.02)


@pytest.mark.parametrize("y", [np.array([3, 0, 7]), np.zeros(5)])
def test_a_poisson_rate_has_its_conjugate_posterior_even_with_no_events(y):
    configuration = regression(POISSON, y, {"rate": np.ones(len(y))}, {"rate": priors.gamma(0.01, 0.01)})

    assert_agrees(reference([configuration]), "rate", [(1, stats.gamma(0.01 + y.sum(), scale=1 / (0.01 + len(y))))])


def test_a_plateau_under_separation_has_its_skew_normal_posterior():
    probit = next(each for each in LIKELIHOODS if each.name == "Bernoulli probit")
    configuration = regression(probit, np.ones(1), {"a": np.ones(1)}, {"a": priors.normal(1e-6)})

    assert_agrees(reference([configuration]), "a", [(1, stats.skewnorm(1000, 0, 1000))])


def test_both_modes_are_found_when_the_data_conflict_with_a_prior():
    # The mean is near the data and the precision is 1, or the mean is near 0 and the precision is tiny.
    y = 1050 + np.linspace(-1.5, 1.5, 9)
    chosen = {"a": priors.normal(1e-4), "tau": priors.VAGUE_GAMMA}
    design, response = np.diag([3.0, 1.5]), np.array([3 * 1050.0, 0])

    def log_likelihood(u):
        return NORMAL.log_density(y, u[:, :1], u[:, 1:]).sum(axis=1)

    expectations = reference([Configuration(1, {}, chosen, ["a", "tau"], log_likelihood, design, response)])

    a = np.linspace(-600, 1200, 90_001)
    density = stats.norm.pdf(a, 0, 100) * (0.001 + ((y - a[:, None]) ** 2).sum(axis=1) / 2) ** -4.501
    mass = np.diff(integrate.cumulative_trapezoid(density, a, initial=0))
    exact = stats.rv_histogram((mass, a), density=False)
    assert 0.05 < exact.cdf(900) < 0.95
    assert_agrees(expectations, "a", [(1, exact)])


def test_a_density_that_the_points_cannot_resolve_is_refused():
    def needles(u):
        return 1e7 * np.cos(1000 * u[:, 0])

    with pytest.raises(Unsure):
        reference([Configuration(1, {}, {"a": priors.normal(1)}, ["a"], needles, np.ones((1, 1)), np.zeros(1))])


@pytest.mark.parametrize("likelihood", {each.name: each for each in LIKELIHOODS}.values(), ids=lambda each: each.name)
def test_a_likelihood_is_scipys_but_for_a_constant(likelihood):
    eta, omega = np.array([[-1.0], [0.2], [1.1]]), np.array([[0.3], [-0.4], [1.0]])
    distribution = likelihood.distribution(eta, omega)
    discrete = hasattr(distribution, "pmf")
    y = np.array([0.0, 1.0] if discrete else [0.4, 2.5])
    density = distribution.pmf(y) if discrete else distribution.pdf(y)
    if likelihood.second == "occupancy":
        density = special.expit(omega) * density + special.expit(-omega) * (y == 0)

    assert np.ptp(likelihood.log_density(y, eta, omega) - np.log(density), axis=0) == pytest.approx(0, abs=1e-9)
    if likelihood.limits:
        assert likelihood.log_survival(y[0], eta, omega) == pytest.approx(distribution.logsf(y[0]))


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [
        (priors.gamma(2, 3), stats.gamma(2, scale=1 / 3)),
        (priors.positive_uniform(50), stats.uniform(0, 50)),
        (priors.half_normal(100), stats.halfnorm(0, 100)),
        (priors.half_cauchy(5), stats.halfcauchy(0, 5)),
        (priors.LOGNORMAL, stats.lognorm(2)),
        (priors.EXPONENTIAL, stats.expon(0, 10)),
        *zip(priors.PROBABILITIES, [stats.uniform(), stats.uniform(), stats.beta(0.5, 0.5)], strict=True),
    ],
)
def test_a_prior_on_a_log_or_logit_is_the_one_in_its_text(prior, distribution):
    levels = [0.01, 0.3, 0.9]

    assert prior.inverse_link(prior.distribution.ppf(levels)) == pytest.approx(distribution.ppf(levels))


def test_exact_draws_pass_and_a_stuck_switch_or_a_wrong_spread_does_not():
    configurations, included, slope = selection(np.linspace(-1, 1, 30), 0.8)
    expectations = [each for each in reference(configurations) if each.statistic.node != "a"]
    rng, shape = np.random.default_rng(0), (4, 250)

    def draws(share, prior_sd=100):
        g = rng.random(shape) < share
        return {"g": g, "b": np.where(g, slope.rvs(shape, rng), rng.normal(0, prior_sd, shape))}

    assert not any(disagreement(expectations, draws(included)) for _ in range(100))
    assert disagreement(expectations, draws(0))
    assert disagreement(expectations, draws(1))
    assert disagreement(expectations, draws(included, prior_sd=30))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_model_compiles_and_its_configurations_exhaust_the_prior(seed):
    case = random_case(seed)

    assert bugspy.Model(case.text, case.data).plan
    assert sum(each.probability for each in case.configurations) == pytest.approx(1)


def test_a_run_that_never_ends_is_stopped():
    with pytest.raises(OutOfTime), cpu_limit(0.01):
        while True:
            pass
