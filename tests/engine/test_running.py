"""Seeds, threads, run lengths, initial values, and what happens to values that are undefined."""

import numpy as np
import pytest
from engine.exact import assert_mean_is
from scipy import stats

import bugspy
from bugspy.runner import chains

# Exact draws, slices, labels, a missing value and predictions.
MIXED = """model {
    a ~ dnorm(0, 1); sigma ~ dunif(0, 2); p ~ dbeta(2, 2); shape ~ dexp(1)
    for (i in 1:5) {
        u[i] ~ dnorm(a, pow(sigma, -2)); z[i] ~ dbern(p); y[i] ~ dpois(exp(u[i] + z[i])); new[i] ~ dnorm(u[i], 1)
        t[i] ~ dweib(shape, 1)
    }
}"""
DATA = {"y": [0, 3, np.nan, 1, 8], "t": [0.5, 1, 2, 0.1, 1.1]}
SAMPLED = ["a", "sigma", "p", "shape"]  # predictions share a stream of their own, so they do depend on the monitors
RUN = {"seed": 3, "burnin": 300, "draws": 120}

# The two modes are too far apart for any chain to cross.
TWO_MODES = "model { m ~ dnorm(0, 0.01); y ~ dnorm(abs(m), 100) }"


@pytest.fixture(scope="module", params=["auto", "classic"])
def model(request):
    return bugspy.Model(MIXED, DATA, samplers=request.param)


@pytest.fixture(scope="module")
def reference(model):
    return model.sample(**RUN, threads=1)


def assert_same(fit, reference, draws=slice(None)):
    assert fit
    for name in fit.keys() & reference.keys():
        np.testing.assert_array_equal(fit[name], reference[name][:, draws], name)


def test_threads_do_not_change_the_draws(model, reference):
    assert_same(model.sample(**RUN, threads=3), reference)


def test_batches_do_not_change_the_draws(model, reference, monkeypatch):
    monkeypatch.setattr(chains, "BATCH_SECONDS", 0)
    assert_same(model.sample(**RUN), reference)


@pytest.mark.parametrize("monitor", [["a"], ["sigma", "p", "new", "deviance"]], ids=["fewer", "more"])
def test_monitors_do_not_change_the_draws(model, reference, monitor):
    assert_same(model.sample(**RUN, monitor=monitor), {name: reference[name] for name in SAMPLED})


def test_a_short_run_is_the_start_of_a_long_one(model, reference):
    assert_same(model.sample(**RUN | {"draws": 50}), reference, slice(50))


def test_thinning_keeps_every_kth_sweep(model, reference):
    thinned = model.sample(**RUN | {"draws": 40}, thin=3, monitor=SAMPLED)
    assert_same(thinned, reference, slice(2, None, 3))


def test_seeds_and_chains_differ(model, reference):
    draws = np.concatenate([reference["a"], model.sample(**RUN | {"seed": 4})["a"]])
    assert len(np.unique(draws[:, -1])) == 8


def test_a_run_without_a_seed_reports_the_one_that_repeats_it(model):
    fit = model.sample(burnin=50, draws=10)
    assert_same(model.sample(burnin=50, draws=10, seed=fit.recording.seed), fit)


def test_a_slow_chain_runs_on_until_it_has_converged():
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 1); y ~ dnorm(a + b, 50) }"
    fit = bugspy.Model(text, {"y": 1}, samplers="classic").sample(seed=1)
    row = fit.summary()["a"]

    assert fit.converged
    assert fit["a"].shape[1] > 5000
    assert row.rhat <= 1.01 and min(row.ess_bulk, row.ess_tail) >= 1000
    assert_mean_is(fit["a"], 1 / 2.02)


def test_inits_go_to_chains_in_turn_and_chains_that_disagree_are_not_converged(without_mode_search):
    model = bugspy.Model(TWO_MODES, {"y": 50}, samplers="classic")
    fit = model.sample(seed=1, burnin=0, draws=500, chains=3, inits=[{"m": 50}, {"m": -50}])

    assert fit["m"].mean(axis=1) == pytest.approx([50, -50, 50], abs=0.1)
    assert not fit.converged
    assert "R-hat" in fit.verdict


def test_what_inits_leave_out_is_generated_and_what_the_model_lacks_is_noted(model):
    fit = model.sample(seed=1, burnin=0, draws=2, inits={"u": [0, np.nan, 0, 0, 0], "sigam": 1})
    assert np.isfinite(fit["u"]).all()
    assert "sigam" in fit.recording.notes[0]


@pytest.mark.parametrize(
    ("inits", "message"),
    [({"sigma": -1}, "sigma"), ({"u": [0, 0]}, "initial values of u"), ({"z": [2] * 5}, r"z\[1\]")],
)
def test_impossible_inits_are_refused(model, inits, message):
    with pytest.raises(bugspy.BugsError, match=message):
        model.sample(seed=1, draws=2, inits=inits)


def test_vague_priors_give_starts_that_are_dispersed_and_moderate():
    text = "model { m ~ dnorm(0, 1e-6); tau ~ dgamma(0.001, 0.001); for (i in 1:3) { y[i] ~ dt(m, tau, 4) } }"
    fit = bugspy.Model(text, {"y": [1, 2, 4]}, samplers="classic").sample(seed=1, burnin=0, draws=1, chains=20)
    assert len(np.unique(fit["m"])) == 20
    assert np.median(abs(fit["m"])) < 20
    assert np.median(fit["tau"]) > 1e-3


def test_nodes_that_only_report_never_stop_a_run_and_their_undefined_values_are_counted():
    text = """model {
        m ~ dnorm(0, 1); y ~ dnorm(m, 1)
        root <- sqrt(m); chosen <- x[1 + 2 * step(m)]; count ~ dpois(m)
    }"""
    fit = bugspy.Model(text, {"y": 1, "x": [5, 6]}).sample(seed=1)
    negative = fit["m"] < 0

    assert_mean_is(negative, stats.norm.cdf(0, 0.5, 0.5**0.5))
    for name, undefined in {"root": negative, "count": negative, "chosen": ~negative}.items():
        np.testing.assert_array_equal(np.isnan(fit[name]), undefined, name)
        assert fit.summary()[name].undefined == undefined.sum()
    assert "undefined" in str(fit)


def test_a_variable_too_large_to_keep_gets_running_moments():
    fit = bugspy.Model("model { for (i in 1:3000) { x[i] ~ dnorm(i, 4) } }").sample(seed=1, burnin=0, draws=250)
    moments = fit.recording.moments["x"]

    assert "x" not in fit.recording.draws
    assert abs(moments.mean - np.arange(1, 3001)).max() < 5.5 * 0.5 / 1000**0.5
    assert moments.sd.mean() == pytest.approx(0.5, rel=0.01)


def test_an_interrupt_keeps_the_draws_so_far(model, reference, monkeypatch):
    def interrupt(phase, done, total):
        if phase == "sampling" and done >= 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(chains, "BATCH_SECONDS", 0)
    fit = model.sample(**RUN, progress=interrupt)

    assert fit.recording.interrupted
    assert_same(fit, reference, slice(30))
