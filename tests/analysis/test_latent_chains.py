"""Hidden chains and abundances, against sums over every path or total."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

import bugspy

HIDDEN = """model { for (s in 1:2) { z[s, 1] ~ dcat(start[]); for (t in 2:6) { z[s, t] ~ dcat(move[z[s, t - 1], ]) }
                                     for (t in 1:6) { y[s, t] ~ dnorm(gap * level[z[s, t]], 1) } }
                    gap ~ dunif(0, 10) }"""
START, LEVEL = np.array([0.5, 0.3, 0.2]), np.array([-1.0, 0, 1])
MOVE = np.array([[0.7, 0.3, 0], [0.1, 0.6, 0.3], [0.4, 0.1, 0.5]])
Y = np.array([[-2.5, -1.0, 0.3, 2.2, np.nan, -1.9], [2.0, 3.1, -2.0, 0.1, 0.4, 1.7]])
PATHS = np.array(list(product(range(3), repeat=6)))
CHANCES = START[PATHS[:, 0]] * MOVE[PATHS[:, :-1], PATHS[:, 1:]].prod(axis=1)


def emissions(gap):
    """By series, path and time."""
    return np.nan_to_num(stats.norm.pdf(Y[:, None], gap * LEVEL[PATHS]), nan=1)


def minimum(loss, start):
    return optimize.minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-11})


@pytest.fixture(scope="module")
def hidden():
    return bugspy.Model(HIDDEN, {"y": Y, "start": START, "move": MOVE, "level": LEVEL})


def test_each_observation_is_scored_given_all_the_others_on_its_chain(hidden):
    fit = hidden.sample(seed=1, burnin=20, draws=30)
    each = emissions(fit["gap"][0, 0])
    whole = each.prod(axis=2) * CHANCES
    expected = np.log(whole.sum(axis=1, keepdims=True) / (whole[..., None] / each).sum(axis=1))
    assert fit.log_likelihood()["y"][0, 0] == pytest.approx(np.where(np.isnan(Y), np.nan, expected), nan_ok=True)
    deviances = [-2 * np.log(emissions(gap).prod(axis=2) @ CHANCES).sum() for gap in fit["gap"].ravel()]
    assert fit.criteria().mean_deviance == pytest.approx(np.mean(deviances))


def test_a_chain_has_its_likelihood_and_its_smoothed_probabilities(hidden):
    found, best = hidden.mle(starts=3), minimum(lambda gap: -np.log(emissions(gap).prod(axis=2) @ CHANCES).sum(), 2)
    assert (found["gap"].value, found.log_density) == pytest.approx((best.x[0], -best.fun), rel=1e-5)
    weights = emissions(best.x)[0].prod(axis=1) * CHANCES
    for time in range(6):
        expected = np.bincount(PATHS[:, time], weights) / weights.sum()
        assert list(found.labels[f"z[1,{time + 1}]"].values()) == pytest.approx(expected, abs=1e-4)


def test_survival_has_its_likelihood_though_data_settle_some_labels():
    text = """model { for (i in 1:8) { alive[i, 1] <- 1; for (t in 2:3) {
                  alive[i, t] ~ dbern(phi * alive[i, t - 1]); seen[i, t - 1] ~ dbern(p * alive[i, t]) } }
              phi ~ dunif(0, 1); p ~ dunif(0, 1) }"""
    seen = [[1, 1], [1, 1], [0, 1], [1, 0], [1, 0], [0, 0], [0, 0], [0, 0]]

    def loss(logits):
        phi, p = special.expit(logits)
        some = np.array([(phi * p) ** 2, phi**2 * (1 - p) * p, phi * p * (1 - phi * p)])
        return -np.log([*some, 1 - some.sum()]) @ [2, 1, 2, 3]

    assert bugspy.Model(text, {"seen": seen}).mle(starts=3).log_density == pytest.approx(-minimum(loss, [0, 0]).fun)


def test_abundances_have_their_likelihood_and_their_probabilities():
    text = """model { for (i in 1:5) { N[i] ~ dpois(rate); for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) } }
                      rate ~ dexp(1); p ~ dunif(0, 1) }"""
    y, totals = np.array([[3, 4, 3], [0, 0, 1], [6, 5, 7], [2, 2, 1], [3, 4, 3]]), np.arange(80)

    def weights(x):
        detections = stats.binom.pmf(y[..., None], totals, special.expit(x[1])).prod(axis=1)
        return detections * stats.poisson.pmf(totals, np.exp(x[0]))

    best = minimum(lambda x: -np.log(weights(x).sum(axis=1)).sum(), [1, 1])
    found, expected = bugspy.Model(text, {"y": y}).mle(starts=3), weights(best.x)[0] / weights(best.x)[0].sum()
    assert found.log_density == pytest.approx(-best.fun)
    assert bugspy.Model(text, {"y": y}).sample(seed=1, burnin=50, draws=50).criteria().summed_out == ("N",)
    assert [found.labels["N[1]"].get(n, 0) for n in totals] == pytest.approx(expected, abs=4 * 0.5 / np.sqrt(20_000))
