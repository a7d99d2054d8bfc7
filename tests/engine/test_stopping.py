"""When a run that sizes itself stops, what it holds meanwhile, and what its verdict then claims."""

import numpy as np
import pytest
from results.recordings import autoregressive, fit_of, noise

import bugspy
from bugspy import sampling
from bugspy.runner import chains
from bugspy.runner.recording import Concern

RIDGE = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 1); y ~ dnorm(a + b, 50) }"
UNIDENTIFIED = "model { a ~ dnorm(0, 1e-6); b ~ dnorm(0, 1e-6); y ~ dnorm(a + b, 1); total[2] <- a + b }"


@pytest.fixture(scope="module")
def ridge():
    return bugspy.Model(RIDGE, {"y": 1}, samplers="classic")


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_VALUES", 4 * 2 * 1500)


@pytest.mark.parametrize("thin", [1, 2])
def test_at_the_cap_on_values_the_run_thins_and_goes_on(ridge, little_room, thin):
    fit = ridge.sample(seed=1, thin=thin, burnin=1000)
    recording, kept = fit.recording, fit["a"].shape[1]
    whole = ridge.sample(seed=1, burnin=1000, draws=(kept + 5) * recording.thin)["a"]

    assert fit.converged and kept <= 1500 and recording.thin > thin
    assert np.array_equal(fit.extend(5)["a"], whole[:, recording.thin - 1 :: recording.thin])


def test_a_thinned_run_can_be_replayed_after_a_burn_in_that_doubled(ridge, little_room, monkeypatch):
    monkeypatch.setattr(sampling, "RHAT_AFTER_BURNIN", 0)
    monkeypatch.setattr(sampling, "MOST_BURNIN", 4000)
    fit = ridge.sample(seed=1, monitor=["a", "deviance"])

    assert fit.recording.thin > 1 and fit.recording.burnin > 1000
    # The likelihood needs b, which was not kept.
    np.testing.assert_allclose(-2 * fit.log_likelihood()["y"], fit["deviance"])


def test_a_thinned_run_resumes_exactly(ridge, little_room, monkeypatch, tmp_path):
    whole, seen = ridge.sample(seed=1, burnin=1000, threads=1), [0]

    def stop_once_thinned(phase, done, total):
        if phase == "sampling" and done < seen[-1]:
            raise KeyboardInterrupt
        seen.append(done * (phase == "sampling"))

    with monkeypatch.context() as patch:
        patch.setattr(chains, "BATCH_SECONDS", 0)
        stopped = ridge.sample(seed=1, burnin=1000, threads=1, progress=stop_once_thinned, checkpoint=tmp_path / "r")

    assert stopped.recording.interrupted and stopped.recording.thin > 1
    assert np.array_equal(bugspy.resume(tmp_path / "r")["a"], whole["a"])


def test_undefined_and_constant_cells_cost_nothing(little_room, tmp_path):
    text = """model {
        m ~ dnorm(0, 1); padded[300, 300] <- m
        for (i in 1:5000) { y[i] ~ dnorm(0, 1) }
    }"""
    y = np.r_[np.nan, np.ones(4999)]
    bugspy.Model(text, {"y": y}).sample(seed=1, checkpoint=tmp_path / "run.fit")
    fit = bugspy.load_fit(tmp_path / "run.fit")
    fit.write(tmp_path / "draws.npz")

    assert fit.converged and fit.recording.thin == 1 and not fit.recording.moments
    assert set(fit.summary()) == {"m", "padded[300,300]", "y[1]"}
    assert np.array_equal(fit["padded[300,300]"], fit["m"])
    assert np.array_equal(np.load(tmp_path / "draws.npz")["padded[300,300]"], fit["m"])
    assert np.isnan(fit["padded[1,1]"]).all() and (fit["y[2]"] == 1).all()
    assert (tmp_path / "run.fit").stat().st_size < 10_000_000


@pytest.mark.parametrize(
    "key",
    [np.s_[:, ::2], np.s_[1], np.s_[:, 3, 1], np.s_[:, :, 0], np.s_[:, :, 1:, 2], np.s_[..., 2], np.s_[1, :, 1, 2]],
)
def test_padded_draws_are_indexed_as_their_array_is(key):
    text = "model { x[2, 3] ~ dnorm(0, 1); x[1, 3] ~ dnorm(0, 1); x[2, 1] <- 7 }"
    fit = bugspy.Model(text).sample(seed=1, burnin=0, draws=6)
    expected = np.full((4, 6, 2, 3), np.nan)
    expected[:, :, :, 2], expected[:, :, 1, 0] = fit.recording.draws["x"].columns, 7

    np.testing.assert_array_equal(np.asarray(fit.recording.draws["x"][key]), expected[key], strict=True)


def test_the_limit_that_ends_a_run_is_named(ridge, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_DRAWS", 3000)
    fit = ridge.sample(seed=1)
    assert not fit.converged and "limit of 3,000 sweeps" in fit.verdict


def test_a_run_gives_up_on_nuisance_nodes_and_gives_the_monitor_that_passes():
    model = bugspy.Model(UNIDENTIFIED, {"y": 3}, samplers="classic")
    fit = model.sample(seed=1, burnin=100)
    again = model.sample(seed=1, burnin=100, monitor=fit.passing_monitor)

    assert not fit.converged and fit["a"].shape[1] < 30_000
    assert "stopped early" in fit.verdict and "--monitor total" in fit.verdict
    assert (fit.to_json()["failing"], fit.to_json()["usable"]) == (["a", "b"], ["total"])
    assert again.converged
    assert again.summary()["total[2]"].mean == pytest.approx(3, abs=4 / 1000**0.5)
    assert model.sample(seed=1, burnin=100, draws=1000, monitor=["a", "total[2]"]).passing_monitor == ("total[2]",)


@pytest.mark.parametrize("seed", range(5))
def test_a_slow_variable_that_can_converge_in_time_is_not_hopeless(seed):
    # Its ESS is 40 after 8,000 draws, and 1,250 after 250,000.
    fit = fit_of({"x": autoregressive(0.9975, 4, 8000, seed=seed)})
    assert not fit.convergence.is_hopeless("x", 250_000 / 8000)
    assert fit.convergence.is_hopeless("x", 2)


DOUBTS = {
    "separate modes": ({"x": noise(4, 1000, seed=1) + np.array([[9], [9], [-9], [9]])}, {}),
    "a label fixed differently": ({"x": np.repeat([[0], [1], [1], [1]], 1000, axis=1)}, {}),
    "a stuck node": ({"x": np.ones((4, 1000))}, {"sampled": ["x"]}),
    "a blocking concern": ({"x": autoregressive(0.9, 4, 1000)}, {"concerns": (Concern("No.", ("z",), "blocks"),)}),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_nothing_is_offered_as_usable_when_the_run_is_in_doubt(doubt):
    draws, fields = DOUBTS[doubt]
    fit = fit_of(draws | {"fine": noise(4, 1000)}, **fields)
    assert (fit.failing, fit.usable, fit.passing_monitor) == (("x",), (), ())
    assert "--monitor" not in fit.verdict


@pytest.mark.parametrize("size", [1, 3000])
def test_ctrl_c_before_any_draw_gives_no_verdict(size):
    def interrupt(phase, done, total):
        raise KeyboardInterrupt

    text = f"model {{ for (i in 1:{size}) {{ x[i] ~ dnorm(0, 1); y[i] ~ dnorm(x[i], 1) }} }}"
    fit = bugspy.Model(text, {"y": np.zeros(size)}).sample(seed=1, progress=interrupt)
    assert not fit.converged and not fit.usable
    assert "too few draws" in fit.verdict


def test_a_monitored_function_that_never_changes_proves_nothing():
    model = bugspy.Model("model { m ~ dnorm(0, 1); y ~ dnorm(m, 1); huge <- step(m - 100) }", {"y": 1})
    assert "Nothing that is monitored varies" in model.sample(seed=1, monitor="huge").verdict
    assert not model.sample(seed=1, monitor="huge").converged
    assert model.sample(seed=1, monitor=["huge", "m"]).converged
