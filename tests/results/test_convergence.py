import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from results.recordings import autoregressive, fit_of, noise

from bugspy.runner.recording import Moments


def test_independent_draws_converge():
    fit = fit_of({"x": noise(4, 1000, 3)}, sampled=["x"])
    assert fit.converged
    assert fit.shortfall <= 1
    assert fit.verdict.startswith("Converged: every R-hat is at most 1.01")


def test_the_shortfall_predicts_the_run_that_is_needed():
    # 8,000 draws are worth 8,000 / 19 = 421.
    draws = autoregressive(0.9, 4, 8000)
    fit = fit_of({"fast": noise(4, 2000, seed=1), "slow": draws[:, :2000]})
    assert not fit.converged
    assert fit.shortfall == pytest.approx(1000 / 421, rel=0.25)
    assert "ESS below 1,000: slow (" in fit.verdict
    assert (fit.failing, fit.usable) == (("slow",), ("fast",))
    assert "Try a longer run" in fit.verdict
    assert fit_of({"slow": draws}).converged


def test_chains_in_separate_modes_are_named_worst_first():
    fit = fit_of({"x": noise(4, 1000, 8) + np.arange(4)[:, None, None] * np.arange(1, 9) / 4})
    assert fit.worst_rhat > 2
    assert "R-hat above 1.01: x[8] (" in fit.verdict
    assert "and 3 more" in fit.verdict
    assert "separate modes" in fit.verdict


def test_constants_and_rare_events_do_not_block_convergence():
    rare = np.zeros((4, 1000))
    rare[2, 17] = 1
    fit = fit_of({"x": noise(4, 1000), "fixed": np.full((4, 1000), 0.1), "rare": rare})
    assert fit.converged
    assert (fit.summary()["fixed"].mean, fit.summary()["fixed"].sd) == (0.1, 0)


@pytest.mark.parametrize("chains", [slice(None), slice(1)])
def test_a_continuous_node_that_never_moves_is_stuck(chains):
    draws = noise(4, 1000)
    draws[chains] = 0.25
    fit = fit_of({"x": draws}, sampled=["x"])
    assert not fit.converged
    assert "Stuck at one value for a whole chain: x" in fit.verdict
    assert 1 < fit.shortfall < math.inf


def test_a_label_that_is_fixed_differently_in_each_chain_fails():
    fit = fit_of({"z": np.repeat([[0], [1]], 1000, axis=1)})
    assert not fit.converged
    assert fit.to_json()["summary"]["z"]["rhat"] is None


def test_undefined_values_do_not_block_convergence_unless_chains_differ_in_them():
    scattered, one_sided = noise(4, 1000), noise(4, 1000)
    scattered[noise(4, 1000, seed=1) > 0] = np.nan
    one_sided[0] = np.nan
    assert fit_of({"ratio": scattered, "never": np.full((4, 1000), np.nan)}).converged
    assert not fit_of({"ratio": one_sided}).converged


@pytest.mark.parametrize("length", [0, 1, 3, 9])
def test_very_few_draws_are_not_judged(length):
    fit = fit_of({"x": noise(4, length, 2), "y": noise(4, length)}, sampled=["x"], interrupted=True)
    assert not fit.converged
    assert fit.shortfall > 1
    assert "too few draws" in str(fit)
    assert "stuck" not in str(fit)


def test_running_moments_alone_prove_nothing():
    fit = fit_of({}, moments={"big": Moments(np.zeros(3), np.ones(3))})
    assert not fit.converged
    assert "not checked" in fit.verdict
    assert fit.shortfall <= 1


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(arrays(float, st.tuples(st.integers(1, 3), st.integers(0, 24), st.integers(0, 2))), st.booleans())
def test_any_floats_give_a_table_a_verdict_and_strict_json(draws, sampled):
    fit = fit_of({"x": draws}, sampled=["x"] * sampled)
    assert fit.verdict in str(fit)
    assert fit.converged == (fit.shortfall <= 1 and draws.size > 0)
    summary = json.loads(json.dumps(fit.to_json(), allow_nan=False))["summary"]
    assert [row["undefined"] for row in summary.values()] == (~np.isfinite(draws)).sum(axis=(0, 1)).tolist()
