import numpy as np
import pytest
from scipy import stats

import bugspy

SURVIVAL = "model { rate ~ dgamma(2, 2); for (i in 1:length(t)) { %s } }"
BY_BOUND, BY_INDICATOR = "t[i] ~ dexp(rate) I(limit[i],)", "t[i] ~ dexp(rate); lost[i] ~ dinterval(t[i], limit[i])"


def follow_up(statements, count):
    """Both the lifetimes and the limits have a rate of 1. The data do not tell the limits of those who were seen."""
    lifetimes, limits = np.random.default_rng(1).exponential(size=(2, count))
    lost, times = lifetimes > limits, np.minimum(lifetimes, limits)
    data = {"t": np.where(lost, np.nan, times)}
    data |= {"limit": times * lost} if statements is BY_BOUND else {"limit": times, "lost": lost}
    return bugspy.Model(SURVIVAL % statements, data), times, lost


@pytest.mark.parametrize("statements", [BY_BOUND, BY_INDICATOR])
def test_simulated_lifetimes_are_censored_like_the_real_ones(statements):
    model = follow_up(statements, 4000)[0]
    data = model.simulate({"rate": 3}, seed=1)
    lost = np.isnan(data["t"])
    times = np.where(lost, data["limit"], data["t"])
    # The real data's limits are a sample too, which doubles the variance.
    assert lost.mean() == pytest.approx(1 / 4, abs=4 * np.sqrt(2 * 3 / 16 / 4000))
    assert times.mean() == pytest.approx(1 / 4, abs=4 * np.sqrt(2 / 16 / 4000))
    assert model.with_data(data).mle(starts=1)["rate"].value == pytest.approx((~lost).sum() / times.sum())


@pytest.mark.parametrize(
    "statements", ["t[i] ~ dexp(rate) I(, 0.5)", "t[i] ~ dexp(rate); above[i] ~ dinterval(t[i], 0.5)"]
)
def test_a_shared_detection_limit_hides_the_values_below_it(statements):
    model = bugspy.Model(SURVIVAL % statements, {"t": [1, np.nan] * 20, "above": [1, 0] * 20})
    data = model.simulate({"rate": 1}, seed=1)
    truth = data.truth["t"]
    assert np.array_equal(data["t"], np.where(truth > 0.5, truth, np.nan), equal_nan=True)
    assert "above" not in statements or np.array_equal(data["above"], truth > 0.5)


def test_a_limit_that_is_the_same_in_every_row_applies_though_it_censored_nothing():
    model = bugspy.Model(SURVIVAL % BY_INDICATOR, {"t": [0.1] * 40, "lost": [0] * 40, "limit": [1] * 40})
    data = model.simulate({"rate": 1}, seed=1)
    assert data["lost"].any()
    assert np.array_equal(data["lost"], data.truth["t"] > 1)


def test_a_study_of_censored_data_passes_the_new_limits_on():
    row = follow_up(BY_BOUND, 300)[0].study(4, {"rate": 5}, seed=1, burnin=50, draws=200)["rate"]
    assert abs(row.bias) < 4 * row.sd / np.sqrt(4) + 0.2  # the prior pulls it down by about that


def test_checks_compare_what_would_have_been_recorded():
    model, times, _ = follow_up(BY_INDICATOR, 300)
    checks = model.sample(seed=1, burnin=50, draws=200).check("mean")
    assert checks["mean(t)"].observed == pytest.approx(times.mean())
    assert all(0.1 < row.p_value < 0.9 for row in checks.values())


@pytest.mark.parametrize("statements", [BY_BOUND, BY_INDICATOR])
def test_censored_values_can_be_held_out(statements):
    model, times, lost = follow_up(statements, 6)
    found = model.cross_validate(6, seed=1, burnin=50, draws=10_000)
    predictive = stats.lomax(2 + (~lost).sum() - ~lost, scale=2 + times.sum() - times)
    expected = np.where(lost, predictive.logsf(times), predictive.logpdf(times))
    assert found.pointwise["t"] == pytest.approx(-2 * expected, abs=0.04)  # no Monte Carlo error is above 0.01


def test_censoring_that_cannot_be_repeated_is_refused():
    model = bugspy.Model(SURVIVAL % "t[i] ~ dexp(rate) I(1, 2)", {"t": [0.5, np.nan]})
    with pytest.raises(bugspy.UsageError, match="censoring cannot be simulated"):
        model.simulate()


def test_a_check_refuses_censoring_that_it_cannot_repeat():
    text = "model { m ~ dnorm(0, 1); for (i in 1:2) { t[i] ~ dnorm(m, 1) I(low[i], high[i]) } }"
    model = bugspy.Model(text, {"t": [0.5, np.nan], "low": [-9, 1], "high": [9, 2]})
    with pytest.raises(bugspy.UsageError, match="this censoring cannot be simulated"):
        model.prior_check(seed=1)
