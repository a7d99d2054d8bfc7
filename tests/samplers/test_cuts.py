"""cut() gives the cut distribution, p(first | its data) p(second | first, its data), whatever the samplers."""

import numpy as np
import pytest
from scipy import special, stats

import bugspy
from bugspy.samplers.cuts import inner

FIRST = "bias ~ dnorm(0, 1e-6); w ~ dnorm(bias, 1); known <- cut(bias)"  # bias is N(w, 1)
X = np.linspace(1, 6, 30)
RIDGE = f"""{FIRST}; a ~ dnorm(0, 1e-6); b ~ dnorm(0, 1e-6)
    for (i in 1:30) {{ y[i] ~ dt(a + (b + known) * x[i], 25, 1e7) }}"""


def sample(text, data, seed=1, samplers="auto", **options):
    return bugspy.Model(f"model {{ {text} }}", data, samplers=samplers).sample(seed=seed, threads=1, **options)


def assert_normal(draws, mean, sd):
    """Within five standard errors, at the effective sample size that the verdict promises."""
    assert abs(draws.mean() - mean) < 5 * sd / np.sqrt(1000)
    assert abs(draws.std() / sd - 1) < 5 / np.sqrt(2000)


@pytest.mark.parametrize("samplers, seed", [("auto", 1), ("auto", 2), ("classic", 3)])
def test_correlated_unknowns_follow_each_new_value_of_the_cut(samplers, seed):
    fit = sample(RIDGE, {"w": 0.5, "x": X, "y": 1 + 2 * X}, seed, samplers)

    sds = np.sqrt(np.diag(np.linalg.inv(25 * np.c_[np.ones(30), X].T @ np.c_[np.ones(30), X])))
    assert fit.converged, fit.verdict
    assert_normal(fit["bias"], 0.5, 1)
    assert_normal(fit["a"], 1, sds[0])
    assert_normal(fit["b"] + fit["bias"], 2, sds[1])


def test_too_few_inner_updates_are_not_called_converged(monkeypatch):
    monkeypatch.setattr(inner, "MOST_UPDATES", 8)

    fit = sample(RIDGE, {"w": 0.5, "x": X, "y": 1 + 2 * X}, samplers="classic", draws=2000)

    assert not fit.converged
    assert "8 updates" in fit.verdict


def test_cuts_in_series_and_a_vector_on_both_sides():
    text = """for (k in 1:3) { m[k] ~ dnorm(0, 1e-6) }
        y[1] ~ dnorm(m[1], 1); y[2] ~ dt(m[2] - cut(m[1]), 100, 1e7); y[3] ~ dt(m[3] - cut(m[2]), 100, 1e7)"""

    fit = sample(text, {"y": [1, 2, 3]})

    assert fit.converged, fit.verdict
    assert_normal(fit["m[1]"], 1, 1)
    assert_normal(fit["m[2]"] - fit["m[1]"], 2, 0.1)
    assert_normal(fit["m[3]"] - fit["m[2]"], 3, 0.1)


def test_a_switch_and_labels_below_a_cut():
    text = f"""{FIRST}; g ~ dbern(0.5); b ~ dnorm(0, 0.01); y ~ dt(known + g * b, 1, 1e7)
        for (i in 1:10) {{ z[i] ~ dbern(0.5); u[i] ~ dnorm(z[i] + known, 1) }}"""

    fit = sample(text, {"w": 0, "y": 2, "u": np.ones(10)})

    bias, weights = special.roots_hermitenorm(40)
    on = special.expit(stats.norm.logpdf(2, bias, np.sqrt(101)) - stats.norm.logpdf(2, bias))
    label = special.expit(stats.norm.logpdf(1, bias + 1) - stats.norm.logpdf(1, bias))
    assert fit.converged, fit.verdict
    for draws, chances in ((fit["g"], on), (fit["z[1]"], label)):
        assert abs(draws.mean() - np.average(chances, weights=weights)) < 5 * 0.5 / np.sqrt(1000)


def test_steps_that_warm_up_adds_above_a_cut_are_followed_too():
    text = """m ~ dnorm(0, 0.01); s ~ dunif(0, 5); t ~ dnorm(0, 1e-4); y ~ dt(cut(m) + t, 1e4, 1e7)
        for (j in 1:10) { u[j] ~ dnorm(m, 1 / s^2); c[j] ~ dpois(exp(u[j])) }"""

    fit = sample(text, {"c": [3, 2, 4, 3, 5, 1, 3, 2, 4, 3], "y": 1}, burnin=2000)

    assert "single steps" in fit.recording.schedule
    assert_normal(fit["m"] + fit["t"], 1, 0.01)


def test_modes_below_a_cut_are_not_called_converged():
    fit = sample("a ~ dnorm(0, 1); z ~ dnorm(cut(a), 1); w ~ dnorm(z * z, 4)", {"w": 9})

    assert not fit.converged
    assert "a cut and separate modes" in fit.verdict


def test_data_below_a_cut_with_no_unknowns_change_nothing():
    fit = sample(f"{FIRST}; y ~ dnorm(known, 100)", {"w": 0.5, "y": 30})

    assert_normal(fit["bias"], 0.5, 1)


def test_a_parameter_on_both_sides_is_refused():
    text = "bias ~ dnorm(0, 1); tau ~ dgamma(1, 1); w ~ dnorm(bias, tau); y ~ dnorm(cut(bias), tau)"

    with pytest.raises(bugspy.ModelError, match="tau is used on both sides") as refusal:
        sample(text, {"w": 0, "y": 1})

    assert "cut(tau)" in refusal.value.hint
