"""Variables too large to keep are judged from running statistics."""

import numpy as np
import pytest
from results.recordings import autoregressive, fit_of, noise

import bugspy
from bugspy.results.batch_means import batches_of, diagnose_batches
from bugspy.runner import monitors
from bugspy.runner.recording import Moments


def running(draws, sampled=True):
    """A fit that has only the running statistics of draws shaped (chain, draw, cell)."""
    batches = batches_of(draws, 32)
    mean, variance = batches.pooled()
    fit = fit_of({}, moments={"x": Moments(mean, np.sqrt(variance), batches)})
    fit.recording.sampled["x"] = np.full(draws.shape[2], sampled)
    return fit


def indicators(rate_on, rate_off, *shape, seed=0):
    """Stationary two-state chains, whose ESS per draw is r / (2 - r), where r is the sum of the rates."""
    rng, draws = np.random.default_rng(seed), np.empty(shape)
    state = rng.random(draws[:, 0].shape) < rate_on / (rate_on + rate_off)
    for step in range(shape[1]):
        draws[:, step] = state = state ^ (rng.random(state.shape) < np.where(state, rate_off, rate_on))
    return draws


@pytest.fixture(scope="module")
def mixed():
    """The true ESS is 1,333, and some of its estimates are below 1,000."""
    return autoregressive(0.5, 4, 1000, 3000)


def test_the_ess_and_the_monte_carlo_error_are_right_on_average(mixed):
    figures = running(mixed).summary().running["x"]
    assert np.median(figures["ess_bulk"]) == pytest.approx(4000 / 3, rel=0.07)
    assert np.median(figures["mcse"]) == pytest.approx((3 / 4000) ** 0.5, rel=0.04)


def test_split_rhat_is_that_of_the_draws():
    draws = 1e6 + autoregressive(0.99, 3, 1024, 5)
    halves = draws.reshape(6, 512, 5)
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    expected = np.sqrt(511 / 512 + halves.mean(axis=1).var(axis=0, ddof=1) / within)
    assert diagnose_batches(batches_of(draws)).rhat == pytest.approx(expected)


def test_chance_alone_fails_no_cell_of_thousands(mixed):
    fit = running(mixed)
    assert fit.summary().running["x"]["ess_bulk"].min() < 1000
    assert fit.converged and fit.shortfall <= 1
    assert "batch means of x" in fit.verdict


def test_rare_indicators_that_flip_a_few_times_pass():
    fit = running(indicators(0.0003, 0.5, 4, 1000, 3000), sampled=False)
    assert np.nanmin(fit.summary().running["x"]["ess_bulk"]) < 500
    assert fit.converged


def test_cells_that_are_all_a_little_short_fail():
    # The true ESS is 4,000 * 0.3 / 1.7 = 706.
    fit = running(autoregressive(0.7, 4, 1000, 1000))
    assert not fit.converged
    assert fit.shortfall == pytest.approx(1000 / 706, rel=0.2)


FAULTS = {
    "slow": autoregressive(0.85, 4, 1000),
    "sticky indicator": indicators(0.01, 0.01, 4, 1000),
    "one chain elsewhere": noise(4, 1000) + np.array([[0.6], [0], [0], [0]]),
    "all chains drift alike": noise(4, 1000) + np.linspace(0, 1.5, 1000),
    "fixed at different values": np.repeat([[0.0], [1], [1], [1]], 1000, axis=1),
    "stuck in one chain": noise(4, 1000) * np.array([[0], [1], [1], [1]]),
    "stuck in all": np.full((4, 1000), 0.3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_cell_among_thousands_fails_and_is_named(mixed, fault):
    draws = mixed.copy()
    draws[:, :, 1233] = FAULTS[fault]
    fit = running(draws, sampled=fault.startswith("stuck"))
    assert not fit.converged and fit.shortfall > 1
    assert ": x[1234]" in fit.verdict
    assert fit.summary()["x[1234]"].failing


def test_cells_lost_to_undefined_values_prove_nothing():
    draws = noise(4, 1000, 3)
    draws[0, 5] = np.nan
    assert not running(draws, sampled=False).converged


@pytest.mark.parametrize("length", [10, 32, 33, 64, 65, 517])
def test_the_compiled_statistics_are_those_of_the_draws(monkeypatch, length):
    text, options = "model { for (i in 2:6) { x[i] ~ dnorm(i, 1) } }", {"seed": 1, "burnin": 0, "draws": length}
    expected = batches_of(bugspy.Model(text).sample(**options)["x"][:, :, 1:], 32)
    monkeypatch.setattr(monitors, "MOST_ELEMENTS_BY_DEFAULT", 2)
    first = bugspy.Model(text).sample(**options | {"draws": length // 2})
    moments = first.extend(length - length // 2).recording.moments["x"]

    assert np.isnan(moments.mean[0])
    for field in ("means", "squares", "sums"):
        np.testing.assert_allclose(getattr(moments.batches, field), getattr(expected, field))


def test_a_run_goes_on_until_its_large_variables_have_converged(monkeypatch):
    monkeypatch.setattr(monitors, "MOST_ELEMENTS_BY_DEFAULT", 10)
    text = """model {
        m ~ dnorm(0, 1)
        for (i in 1:50) { a[i] ~ dnorm(0, 1); b[i] ~ dnorm(0, 1); y[i] ~ dnorm(a[i] + b[i], 20) }
    }"""
    fit = bugspy.Model(text, {"y": np.ones(50)}, samplers="classic").sample(seed=1)
    moments = fit.to_json()["moments"]["a"]
    errors = np.array(moments["mean"]) - 1 / 2.05

    assert fit.converged and fit["m"].shape[1] > 4000
    assert abs(errors).max() < 4 * (1 - 1 / 2.05) ** 0.5 / 1000**0.5
    assert np.std(errors / moments["mcse"]) == pytest.approx(1, abs=0.35)
