import json
import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import bugspy
from bugspy.cli import main
from bugspy.native.program import Program

LINE = (
    "model { for (i in 1:N) { y[i] ~ dnorm(b * x[i] + u[g[i]], 1) }; b ~ dnorm(0, 1); u[1] <- 0; u[2] ~ dnorm(0, 1) }"
)
DATA = {"N": 4, "x": [1, 2, 3, 4], "y": [1, 1, 2, 5], "g": [1, 1, 2, 2]}
MEAN = "model { mu ~ dnorm(0, %s); for (i in 1:4) { y[i] ~ dnorm(mu, 1) } }"
LENGTHS = {"seed": 1, "burnin": 1000, "draws": 2000}
TRUTH = {"p": 0.6, "beta": 2, "sd": 0.6}


def assert_has_exact_slope(fit):
    data = fit.model.data.arrays
    seen = ~np.isnan(data["y"])
    design = np.c_[data["x"], data["g"] == 2][seen]
    mean, row = np.linalg.solve(design.T @ design + np.eye(2), design.T @ data["y"][seen])[0], fit.summary()["b"]
    assert row.mean == pytest.approx(mean, abs=4 * row.mcse)


def test_new_data_of_the_same_structure_compile_nothing(monkeypatch):
    model = bugspy.Model(LINE, DATA)
    first = model.with_data(DATA)
    before = first.sample(**LENGTHS)
    monkeypatch.setattr(Program, "__init__", lambda *_, **__: pytest.fail("it compiled"))
    assert_has_exact_slope(before)
    for x, y in 5 * np.random.default_rng(1).normal(size=(10, 2, 4)):
        assert_has_exact_slope(model.with_data(DATA | {"x": x, "y": y}).sample(**LENGTHS))
    assert np.array_equal(first.sample(**LENGTHS)["b"], before["b"])


def test_a_simulation_replaces_only_its_outcomes(monkeypatch):
    model = bugspy.Model(LINE, DATA)
    simulation = model.simulate(seed=1)
    model.with_data({"y": DATA["y"]}).sample(**LENGTHS)
    monkeypatch.setattr(Program, "__init__", lambda *_, **__: pytest.fail("it compiled"))
    assert_has_exact_slope(model.with_data(simulation).sample(**LENGTHS))


@pytest.mark.parametrize(
    "change", [{"g": [2, 1, 1, 1]}, {"y": [9, np.nan, 0, 0]}, {"N": 2, "x": [1, 2], "y": [7, 7], "g": [1, 2]}]
)
def test_new_data_of_another_structure_are_compiled_afresh(change):
    model = bugspy.Model(LINE, DATA)
    model.with_data({"y": [0, 0, 0, 0]})
    assert_has_exact_slope(model.with_data(change).sample(**LENGTHS))


@pytest.mark.parametrize("name", ["hepcidin-covariate", "bliss-probit", "hepcidin-three"])
def test_no_sampler_keeps_the_first_data(example, fitted, name):
    model, direct = example(name), fitted(name).summary()
    outcome = "dead" if name.startswith("bliss") else "deltahep"
    real = model.data.arrays[outcome]
    model.with_data({outcome: np.floor(real[::-1] / 2)}).sample(**LENGTHS)
    for key, row in model.with_data({outcome: real}).sample(**LENGTHS).summary().items():
        assert row.mean == pytest.approx(direct[key].mean, abs=5 * np.hypot(row.mcse, direct[key].mcse) + 0.002)


def test_a_refit_can_be_saved_and_extended(tmp_path):
    bugspy.Model(LINE, DATA).with_data({"y": [9, 0, 0, -9]}).sample(**LENGTHS).save(tmp_path / "refit")
    assert_has_exact_slope(bugspy.load_fit(tmp_path / "refit").extend(2000))


def test_impossible_new_data_are_refused(example):
    with pytest.raises(bugspy.ModelError, match=r"dead\[2\]"):
        example("bliss-logit").with_data({"dead": [1, 31, 1, 1, 1]})


def test_a_study_finds_the_known_bias_and_coverage():
    row = bugspy.Model(MEAN % 4, {"y": np.zeros(4)}).study(400, {"mu": 1}, seed=1)["mu"]
    # The posterior is normal, with half the sample mean as its own, and a precision of 8.
    assert row.bias == pytest.approx(-0.5, abs=4 * row.bias_se)
    reach = stats.norm.ppf(0.975) / np.sqrt(8)
    coverage = np.diff(stats.norm.cdf([1 - reach, 1 + reach], 0.5, 0.25)).item()
    assert row.coverage == pytest.approx(coverage, abs=4 * row.coverage_se)


@pytest.mark.parametrize("text", ["model { %s; %s }", "data { %s } model { %s }"])
def test_an_outcome_that_the_model_computes_can_be_simulated_and_held_out(text):
    parts = "for (i in 1:4) { y[i] <- log(raw[i]) }", "mu ~ dnorm(0, 4); for (i in 1:4) { y[i] ~ dnorm(mu, 1) }"
    computed, given = bugspy.Model(text % parts, {"raw": np.ones(4)}), bugspy.Model(MEAN % 4, {"y": np.zeros(4)})
    assert computed.study(3, {"mu": 1}, seed=1).to_json() == given.study(3, {"mu": 1}, seed=1).to_json()
    assert computed.cross_validate(2, **LENGTHS).deviance == pytest.approx(
        -8 * stats.norm.logpdf(0, 0, (7 / 6) ** 0.5), abs=0.03
    )


def test_calibration_holds_under_the_prior_and_fails_under_another():
    model, wrong = (bugspy.Model(MEAN % precision, {"y": np.zeros(4)}) for precision in (0.25, 4))
    assert model.study(300, seed=1)["mu"].calibration > 0.01
    assert model.study(100, fit_with=wrong, seed=1)["mu"].calibration < 1e-3


def test_a_study_finds_the_modes_that_its_chains_do_not_start_in():
    # The data say nothing of the sign of m, so half of each posterior is on the wrong side of zero.
    text = "model { m ~ dnorm(0, 0.01); positive <- step(m); y ~ dnorm(m * m, 1) }"
    study = bugspy.Model(text, {"y": 0}).study(8, {"m": 10}, monitor=["m", "positive"], chains=1, seed=1)
    assert study.replicates["positive"]["mean"] == pytest.approx(np.full(8, 0.5), abs=4 * 0.5 / np.sqrt(100))


def test_a_replicate_that_is_too_short_is_fitted_again():
    study = bugspy.Model(MEAN % 4, {"y": np.zeros(4)}).study(3, draws=10, seed=1)
    assert (study.replicates["mu"]["ess"] > 100).all() and not study.unconverged


def test_results_depend_on_the_seed_alone(example):
    model = example("hepcidin")
    expected = model.study(30, TRUTH, seed=5).to_json()
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert model.study(30, TRUTH, seed=5, executor=threads).to_json() == expected
        assert model.study(30, TRUTH, seed=5, executor=processes).to_json() == expected
    assert model.study(30, TRUTH, seed=6).to_json()["study"] != expected["study"]


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(example, capsys):
    from distributed import Client, LocalCluster

    model, line, short = example("hepcidin"), bugspy.Model(LINE, DATA), {"seed": 2, "burnin": 100, "draws": 200}
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback)
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as caller:
        processes = client.run(os.getpid)
        running = caller.submit(model.study, 200, TRUTH, seed=5, executor=client.get_executor())
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert not running.done()
        study, folds = running.result(), line.cross_validate(2, **short, executor=client.get_executor())
        command = ["study", model.source.name, "--replicates=2", "--seed=1", "--json"]
        assert main([*command, f"--scheduler={cluster.scheduler_address}"]) == 0
        assert json.loads(capsys.readouterr().out) == model.study(2, seed=1).to_json()
        assert processes[busy[0]] not in client.run(os.getpid).values()
    assert study.to_json() == model.study(200, TRUTH, seed=5).to_json()
    assert folds.to_json() == line.cross_validate(2, **short).to_json()


def test_one_compile_serves_all_folds_and_gives_what_one_for_each_does(monkeypatch):
    programs, compile_program = [], Program.__init__
    monkeypatch.setattr(Program, "__init__", lambda *given, **named: programs.append(compile_program(*given, **named)))
    model, counts, lengths = bugspy.Model(LINE, DATA), [], {"seed": 1, "burnin": 100, "draws": 10_000}
    for folds in (2, 4):
        shared = model.cross_validate(folds, **lengths)
        counts.append(len(programs))
    assert counts[1] == 2 * counts[0]
    monkeypatch.setattr("bugspy.analysis.crossvalidation.MOST_SWITCHES", 0)
    design = np.c_[DATA["x"], np.array(DATA["g"]) == 2]
    precision = np.linalg.inv(design @ design.T + np.eye(4))
    spread = 1 / np.diag(precision)
    expected = -2 * stats.norm.logpdf(precision @ DATA["y"] * spread, 0, np.sqrt(spread))
    for found in (shared, model.cross_validate(4, **lengths)):
        assert found.pointwise["y"] == pytest.approx(expected, abs=0.08)  # no Monte Carlo error is above 0.02


def test_weights_that_fix_elements_at_zero_stay_in_the_code():
    model = bugspy.Model("model { p[1:3] ~ ddirch(a[]); y[1:3] ~ dmulti(p[], 4) }", {"a": [1, 1, 1], "y": [1, 1, 2]})
    fit = model.with_data({"a": [1, 2, 0], "y": [3, 1, 0]}).sample(**LENGTHS)
    row = fit.summary()["p[1]"]
    assert not fit["p[3]"].any() and row.mean == pytest.approx(4 / 7, abs=4 * row.mcse)


def test_data_in_the_state_may_pick_from_a_table_of_constants():
    text = "model { q ~ dunif(0, 1); for (i in 1:3) { z[i] ~ dbern(q); y[i] ~ dcat(table[z[i] + 1, ]) } }"
    model = bugspy.Model(text, {"table": [[0.9, 0.1], [0.2, 0.8]], "y": [1, 1, 2]})
    row, q = model.with_data({"y": [2, 2, 2]}).sample(**LENGTHS).summary()["q"], np.linspace(0.0005, 0.9995, 1000)
    assert row.mean == pytest.approx(np.average(q, weights=(0.1 + 0.7 * q) ** 3), abs=4 * row.mcse)


def test_whole_groups_can_be_held_out():
    text = "model { for (j in 1:2) { u[j] ~ dnorm(0, 1); for (i in 1:2) { y[j, i] ~ dnorm(u[j], 1) } } }"
    y = np.array([[1.0, 2.0], [-1.0, 0.0]])
    found = bugspy.Model(text, {"y": y}).cross_validate(np.array(["a", "b"]), seed=1, burnin=10, draws=10_000)
    assert found.pointwise["y"] == pytest.approx(-2 * stats.norm.logpdf(y, 0, np.sqrt(2)), abs=0.06)
