"""Predictive densities of observations that say much more than the draws of the others can show."""

import json

import numpy as np
import pytest
from scipy import integrate, stats

import bugspy

LENGTHS = {"seed": 1, "burnin": 200, "draws": 2000}
Y = np.array([0.3, -2.7, 4.0, -1.4, 1.5, -5.7])


def normal_deviances(y, covariance):
    """Of each element of a centred normal vector, given the others."""
    precision = np.linalg.inv(covariance)
    return -2 * stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)


@pytest.mark.parametrize(
    ("rows", "covariance"),
    [
        ("u[i] ~ dnorm(m, 1 / 9); y[i] ~ dnorm(u[i], 1.0E6)", 4 + 9 * np.eye(6)),
        ("u[i] ~ dnorm(0, 1); y[i] ~ dnorm(m + 3 * u[i], 1.0E10)", 4 + 9 * np.eye(6)),
        (
            "u[i] ~ dnorm(s[i], 1 / 9); s[i + 1] <- u[i]; y[i] ~ dnorm(u[i], 1.0E6)",
            4 + 9 * np.fmin(*np.ogrid[1:7, 1:7]),
        ),
    ],
)
def test_precise_observations_of_latent_values_are_cross_validated(rows, covariance):
    model = bugspy.Model(f"model {{ m ~ dnorm(0, 0.25); s[1] <- m; for (i in 1:6) {{ {rows} }} }}", {"y": Y})
    found = model.cross_validate(6, **LENGTHS)
    assert found.mcse < 0.3 and not found.unreliable
    assert found.deviance == pytest.approx(normal_deviances(Y, covariance).sum(), abs=4 * found.mcse + 0.01)


def test_a_score_that_rests_on_a_few_draws_has_no_bound_on_its_error():
    text = "model { for (i in 1:2) { u[i, 1:2] ~ dmnorm(zero, I); y[i, ] ~ dmnorm(u[i, ], 1.0E8 * I) } }"
    found = bugspy.Model(text, {"zero": [0, 0], "I": np.eye(2), "y": np.eye(2)}).cross_validate(2, **LENGTHS)
    assert found.mcse == np.inf and len(found.unreliable) == 2 and "Too few draws" in str(found)
    assert json.dumps(found.to_json(), allow_nan=False)


COUNTS = np.array([[3, 5], [0, 2], [7, 4]])
ABUNDANCE = "model { for (i in 1:3) { N[i] ~ dpois(%s); for (j in 1:2) { y[i, j] ~ dbin(0.8, %s) } } %s }"


def exact_abundance_deviances(counts, mean):
    totals = np.arange(2000)
    chances, prior = stats.binom.pmf(counts[..., None], totals, 0.8), stats.poisson.pmf(totals, mean)
    return -2 * np.log((chances.prod(axis=1) @ prior)[:, None] / (chances[:, ::-1] @ prior))


def test_unbounded_totals_are_summed_out_of_their_counts():
    found = bugspy.Model(ABUNDANCE % (5, "N[i]", ""), {"y": COUNTS}).sample(**LENGTHS).criteria()
    assert found.summed_out == ("N",) and not found.refitted and not found.leaking
    assert found.pointwise_loo["y"] == pytest.approx(exact_abundance_deviances(COUNTS, 5), abs=1e-3)


def test_a_count_that_alone_rules_out_totals_is_scored_by_a_refit():
    text = "model { A ~ dpois(2); B ~ dpois(3); for (j in 1:2) { y[j] ~ dbin(0.8, A + B) } }"
    fit = bugspy.Model(text, {"y": [3, 6]}).sample(seed=1, burnin=200, draws=10_000)
    assert fit.criteria().pointwise_loo["y"] == pytest.approx(
        exact_abundance_deviances(np.array([[3, 6]]), 5)[0], abs=0.15
    )
    assert fit.criteria(sum_out=False).leaking == ("A", "B")


def test_the_largest_value_under_an_unknown_limit_is_scored_by_a_refit():
    y = np.array([1.2, 3.1, 2.2, 4.7, 0.4])
    model = bugspy.Model("model { top ~ dunif(0, 100); for (i in 1:5) { y[i] ~ dunif(0, top) } }", {"y": y})
    found = model.sample(seed=1, burnin=200, draws=10_000).criteria()
    rest = [integrate.quad(lambda top: top**-4.0, np.delete(y, k).max(), 100)[0] for k in range(5)]
    expected = -2 * np.log(integrate.quad(lambda top: top**-5.0, 4.7, 100)[0] / np.array(rest))
    assert found.refitted == ("y[4]",) and not found.leaking
    assert found.pointwise_loo["y"] == pytest.approx(expected, abs=0.08)


def test_an_observed_total_leaves_no_loo():
    fit = bugspy.Model("model { a ~ dpois(2); b ~ dpois(3); t ~ dsum(a, b) }", {"t": 4}).sample(**LENGTHS)
    assert np.isnan(fit.criteria().loo) and "cannot be left out" in str(fit.criteria())
    with pytest.raises(bugspy.UsageError, match="first has no LOO"):
        bugspy.compare({"first": fit, "second": fit})


@pytest.mark.parametrize(
    ("statement", "y"),
    [
        ("y[i] ~ dnorm(m, 0.1)", [1, np.nan, 2, 0]),
        ("y[1:2, i] ~ dmnorm(c(m, m), P)", [[1, 2, 0, 1], [0, 1, 3, 1]]),
        ("y[1:2, i] ~ dmnorm(c(m, m), P)", [[1, 2, np.nan, 1], [0, np.nan, np.nan, 1]]),
        ("for (j in 1:2) { y[i, j] ~ dnorm(m, 0.1) }", [[1, np.nan], [2, np.nan], [0, 3], [1, 1]]),
    ],
)
def test_arviz_finds_the_same_loo_whatever_the_gaps(statement, y):
    import arviz_stats

    text = f"model {{ m ~ dnorm(0, 1); for (i in 1:4) {{ {statement} }} }}"
    fit = bugspy.Model(text, {"y": np.array(y), "P": 0.1 * np.eye(2)}).sample(**LENGTHS)
    theirs, ours = arviz_stats.loo(fit.to_arviz()), fit.criteria()
    assert -2 * theirs.elpd == pytest.approx(ours.loo, abs=0.01) and theirs.n_data_points == ours.observations
