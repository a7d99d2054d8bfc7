"""A stored fit comes back whole, in this release and from files of earlier ones."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import bugspy
from bugspy import restoring
from bugspy.native.program import Program
from bugspy.runner.recording import Recording

# Never make one of these again: it stands for the files that users hold. A new version adds a new one.
SAMPLES = sorted(Path(__file__).parent.glob("version-*.fit"))


def test_every_field_of_the_recording_comes_back(fit, path):
    fit.save(path)
    loaded = bugspy.load_fit(path)

    np.testing.assert_equal(dict(loaded), dict(fit))
    for name in {field.name for field in fields(Recording)} - {"draws"}:
        np.testing.assert_equal(getattr(loaded.recording, name), getattr(fit.recording, name))
    assert str(loaded) == str(fit)
    assert np.array_equal(loaded["effect[north]"], fit["effect"][:, :, 1])


def test_the_model_comes_back_with_its_data_dialect_and_chosen_samplers(path, same_draws):
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(a, 1); c ~ dgamma(2, 2); y ~ dnorm(b, c) }\nlist(y = 1)"
    model = bugspy.Model(text, {"y": 2.5}, dialect="jags", samplers="classic")
    model.use_sampler("c", "slice")
    model.block("a", "b")
    fit = model.sample(seed=2**70, burnin=50, draws=20, monitor=["a", "deviance"], inits={"a": 3})
    model.use_sampler("a", "slice")
    fit.save(path)
    loaded = bugspy.load_fit(path)
    again = loaded.model

    assert (again.source.text, again.dialect, again.samplers, again.data.arrays) == (
        text,
        "jags",
        "classic",
        {"y": 2.5},
    )
    assert again.plan["c"].name == "slice"
    assert again.plan["a"] is again.plan["b"]
    assert same_draws(loaded.extend(10), fit.extend(10))


def test_loading_builds_and_compiles_nothing(fit, path, monkeypatch):
    fit.save(path)
    monkeypatch.setattr(Program, "__init__", None)
    monkeypatch.setattr(restoring, "Model", None)
    loaded = bugspy.load_fit(path)
    loaded.save(copy := path.with_name("copy.fit"))

    assert loaded.verdict == fit.verdict
    assert copy.read_bytes() == path.read_bytes()


def test_a_fit_never_takes_the_place_of_its_own_model_or_data(tmp_path):
    (model_file := tmp_path / "m.bug").write_text("model { p ~ dbeta(1, 1); r ~ dbin(p, 10) }")
    (data_file := tmp_path / "d.txt").write_text("list(r = 7)")
    fit = bugspy.load(model_file, data_file).sample(seed=1, burnin=0, draws=5)

    for source in (model_file, data_file):
        with pytest.raises(bugspy.UsageError, match="an input of this run"):
            fit.save(source)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_file_from_an_earlier_release_opens_whole_and_goes_on(sample):
    fit = bugspy.load_fit(sample)
    longer = fit.extend(2000)

    assert fit["rate"].shape == (2, 20, 2)
    assert (fit.recording.seed, fit.recording.burnin, fit.recording.thin) == (11, 100, 2)
    assert fit.model.data.arrays["y"].tolist() == [3, 5, 1]
    assert fit.model.plan["rate"].name == "slice"
    assert np.array_equal(longer["rate"][:, :20], fit["rate"])
    # The posteriors are gamma(2 + 8, 1 + 2) and gamma(2 + 1, 1 + 1).
    for name, mean in {"rate[north]": 10 / 3, "rate[south]": 3 / 2}.items():
        row = longer.summary()[name]
        assert row.mean == pytest.approx(mean, abs=4 * row.mcse)


def test_running_moments_of_version_1_are_not_called_checked_until_the_run_goes_on():
    # x[i] ~ dnorm(i, 1) was too large to keep under the limit with which this file was made, and would be kept today.
    fit = bugspy.load_fit(Path(__file__).with_name("moments-1.fit"))
    longer = fit.extend(3000)
    before, after = fit.recording.moments["x"], longer.recording.moments["x"]
    later = fit.extend(1).recording.moments["x"]

    assert not fit.converged and "not checked for x" in fit.verdict
    assert abs(later.mean - before.mean).max() < 5 / 1001  # the earlier draws still count
    assert longer.converged and longer.usable == ("m", "x")
    assert after.mean == pytest.approx(np.arange(1, 6), abs=4 / (2 * 4000) ** 0.5)
