"""Extended and resumed runs give the draws of one unbroken run."""

import errno
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import bugspy
from bugspy import archive, files
from bugspy.archive import checkpoints
from bugspy.cli import main
from bugspy.runner import chains, monitors
from bugspy.runner.sweep import Sweep
from bugspy.samplers.update import WARMING_UP

LONGER = {"seed": 5, "chains": 2, "burnin": 300, "draws": 500, "thin": 2}
SLOW = "model { a ~ dnorm(0, 0.1); b ~ dnorm(0, 0.1); y ~ dnorm(a + b, 1) }"
MODELS = {
    "normal blocks": "for (i in 1:4) { u[i] ~ dnorm(m, t); y[i] ~ dnorm(u[i], 1) }; m ~ dnorm(0, 0.1); t ~ dexp(1)",
    "labels": "for (i in 1:4) { z[i] ~ dbern(p); y[i] ~ dnorm(m * z[i], 1) }; m ~ dnorm(3, 1); p ~ dbeta(2, 2)",
    "two modes": "m ~ dnorm(0, 0.1); for (i in 1:4) { y[i] ~ dnorm(m * m, 20) }",
}


def stop_after(phase, draws):
    def progress(now, done, total):
        if now == phase and done >= draws:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def short_batches(monkeypatch):
    monkeypatch.setattr(chains, "BATCH_SECONDS", 0)


def with_other_fingerprint(path):
    stored = archive.read(path)
    archive.write(path, replace(stored, bookmark=replace(stored.bookmark, fingerprint="another release")))


def test_extending_gives_the_longer_run_and_leaves_the_first_as_it_was(fit, longer, same_draws, path):
    fit.save(path)
    before = path.read_bytes()

    assert same_draws(fit.extend(300), longer)
    assert same_draws(fit.extend(100).extend(200, threads=1), longer)
    fit.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("text", MODELS.values(), ids=MODELS)
def test_a_loaded_fit_goes_on_exactly(text, path, same_draws):
    fit = bugspy.Model(f"model {{ {text} }}", {"y": [4.2, 3.1, 3.9, 0.2]}).sample(seed=3, burnin=1000, draws=50)
    fit.save(path)
    longer = bugspy.load_fit(path).extend(200)

    assert same_draws(longer, fit.model.sample(seed=3, burnin=1000, draws=250))
    assert longer.recording.notes == ()


@pytest.mark.parametrize("phase", ["burn-in", "sampling"])
def test_an_interrupted_run_resumes(model, longer, same_draws, path, short_batches, phase):
    stopped = model.sample(**LONGER, checkpoint=path, progress=stop_after(phase, 120))
    resumed = bugspy.resume(path)

    assert stopped.recording.interrupted and not resumed.recording.interrupted
    assert same_draws(resumed, longer)
    assert same_draws(bugspy.load_fit(path), longer)


def test_a_run_until_converged_stops_where_it_would_have(path, same_draws, short_batches):
    model = bugspy.Model(SLOW, {"y": 1}, samplers="classic")
    options = {"seed": 1, "chains": 2, "threads": 1}
    whole, batches = model.sample(**options), count()

    def progress(phase, done, total):
        if phase == "sampling" and next(batches) == 1500:
            raise KeyboardInterrupt

    stopped = model.sample(**options, checkpoint=path, progress=progress)

    assert 1000 < stopped["a"].shape[1] < whole["a"].shape[1]
    assert same_draws(bugspy.resume(path, threads=1), whole)


@pytest.mark.parametrize("calls", [0, 1, 2, 7, 8])
def test_ctrl_c_in_the_middle_of_a_batch_or_of_a_draw_loses_nothing(model, longer, same_draws, monkeypatch, calls):
    run, made = Sweep.run, count()

    def run_and_interrupt(sweep, memory, number, thin, keep):
        run(sweep, memory, number, thin, keep)
        if not memory[WARMING_UP][0] and next(made) == calls:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(chains, "BATCH_SECONDS", 0)
        patch.setattr(Sweep, "run", run_and_interrupt)
        stopped = model.sample(**LONGER, threads=1)

    assert stopped.recording.interrupted
    assert same_draws(stopped.extend(500 - stopped["level"].shape[1]), longer)


def test_other_code_goes_on_from_the_values_after_tuning_again_and_says_so(fit, longer, same_draws, path):
    fit.save(path)
    with_other_fingerprint(path)
    later = bugspy.load_fit(path).extend(2000)
    row = later.summary()["level"]

    assert "tuned again" in later.recording.notes[0]
    assert np.array_equal(later["level"][:, :200], fit["level"])
    assert row.mean == pytest.approx(longer["level"].mean(), abs=4 * np.hypot(row.mcse, longer.summary()["level"].mcse))


def test_tuning_again_takes_as_long_as_a_burn_in_that_sized_itself(path):
    text = "model { a ~ dnorm(0, 0.001); b ~ dnorm(0, 0.001); y ~ dnorm(a + b, 1) }"
    fit = bugspy.Model(text, {"y": 1}, samplers="classic").sample(seed=1, draws=1000)
    fit.save(path)
    with_other_fingerprint(path)
    lengths = {}
    bugspy.load_fit(path).extend(1, progress=lambda phase, done, total: lengths.update({phase: total}))

    assert lengths["burn-in"] == fit.recording.burnin > 1000


def test_chains_that_are_tuned_again_start_where_they_were(path, without_mode_search):
    model = bugspy.Model("model { m ~ dnorm(0, 0.01); y ~ dnorm(abs(m), 100) }", {"y": 50}, samplers="classic")
    model.sample(seed=1, chains=8, burnin=0, draws=5, inits=[{"m": 50}, {"m": -50}]).save(path)
    with_other_fingerprint(path)

    assert np.sign(bugspy.load_fit(path).extend(1)["m"][:, -1]).tolist() == [1, -1] * 4


@pytest.mark.parametrize("same_code", [True, False])
def test_running_moments_cover_the_earlier_draws_too(path, monkeypatch, same_code):
    text, options = "model { for (i in 1:5) { x[i] ~ dnorm(i, 1) } }", {"seed": 1, "burnin": 0, "draws": 30}
    draws = bugspy.Model(text).sample(**options | {"draws": 50})["x"].reshape(-1, 5)
    monkeypatch.setattr(monitors, "MOST_ELEMENTS_BY_DEFAULT", 2)
    bugspy.Model(text).sample(**options).save(path)
    if not same_code:
        with_other_fingerprint(path)
    # Predictions have a stream of their own, which tuning again leaves alone.
    moments = bugspy.load_fit(path).extend(20).recording.moments["x"]

    assert moments.mean == pytest.approx(draws.mean(axis=0))
    assert moments.sd == pytest.approx(draws.std(axis=0, ddof=1))


def test_a_full_disk_stops_nothing_and_leaves_the_last_checkpoint(model, longer, same_draws, path, monkeypatch):
    writes = count()

    def fill_up(descriptor):
        if next(writes) >= 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(chains, "BATCH_SECONDS", 0)
        patch.setattr(checkpoints, "FIRST_GAP", 0)
        patch.setattr(checkpoints, "RUNNING_PER_WRITING", 0)
        patch.setattr(files.os, "fsync", fill_up)
        fit = model.sample(**LONGER | {"draws": 20}, checkpoint=path)

    assert "an earlier point of the run" in fit.recording.notes[0]
    assert list(path.parent.iterdir()) == [path]
    assert 0 < bugspy.load_fit(path)["level"].shape[1] < 20
    assert same_draws(bugspy.resume(path, draws=500), longer)


def test_a_new_run_does_not_wipe_out_an_unfinished_one(model, path, short_batches):
    model.sample(**LONGER, checkpoint=path, progress=stop_after("sampling", 3))

    with pytest.raises(bugspy.UsageError, match="unfinished run, with 3 draws"):
        model.sample(**LONGER, checkpoint=path)
    with pytest.raises(bugspy.UsageError, match="3 draws in each chain already"):
        bugspy.resume(path, draws=2)


def test_the_command_resumes_after_being_killed(tmp_path, monkeypatch, same_draws):
    monkeypatch.chdir(tmp_path)
    Path("slow.bug").write_text(SLOW + "\nlist(y = 1)")
    run = "run slow.bug --samplers classic --seed 1 --chains 1 --burnin 100 --thin 20000 --no-summary"
    environment = os.environ | {"PYTHONPATH": str(Path(bugspy.__file__).parents[1])}
    command = [sys.executable, "-m", "bugspy", *f"{run} --draws 1000000 --checkpoint run.fit".split()]
    with subprocess.Popen(command, env=environment) as process:
        try:
            while process.poll() is None and not (Path("run.fit").exists() and bugspy.load_fit("run.fit")["a"].size):
                time.sleep(0.05)
        finally:
            process.kill()
    total = bugspy.load_fit("run.fit")["a"].shape[1] + 50

    assert main(f"resume run.fit --draws {total} --no-summary --out resumed.npz".split()) == 0
    assert main(f"{run} --draws {total} --save whole.fit".split()) == 0
    assert same_draws(np.load("resumed.npz"), bugspy.load_fit("whole.fit"))
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize("options", ["--save m.bug", "--checkpoint m.bug", "--save a.npz --out a.npz", "--save no/a"])
def test_the_command_checks_its_files_before_reading_the_model(tmp_path, monkeypatch, options, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.bug").write_text("not a model")

    assert main(f"run m.bug {options}".split()) == 2
    assert "cannot write" in capsys.readouterr().err
