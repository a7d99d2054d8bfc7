"""An improper posterior is never called converged."""

import numpy as np
import pytest
from scipy import stats

import bugspy

DOSES = np.arange(1.0, 21)
NOISE = stats.norm.ppf((np.arange(20) * 7 % 20 + 0.5) / 20)
CURVE = {"x": DOSES, "y": 10 * DOSES / (3 + DOSES) + 0.1 * NOISE}
SATURATION = "for (i in 1:20) { y[i] ~ dnorm(%s * x[i] / (%s + x[i]), 100) }"
GROUPS = "; for (i in 1:20) { u[i] ~ dnorm(0, 1 / s^2); y[i] ~ dnorm(u[i], 1) }"
SPREAD = {"y": 5 * NOISE, "zero": 0}
CASES = {
    "a curve that becomes a line": (
        "v ~ dflat() T(0, ); k ~ dflat() T(0, );" + SATURATION % ("v", "k"),
        CURVE,
        True,
    ),
    "two logs together": (
        "a ~ dflat() T(0, ); b ~ dflat() T(0, );" + SATURATION % ("exp(a)", "exp(b)"),
        CURVE,
        True,
    ),
    "1 / sd by the zeros trick": ("s ~ dunif(0, 100); zero ~ dpois(1000 + log(s))" + GROUPS, SPREAD, True),
    "1 / precision by the zeros trick": (
        "t ~ dflat() T(0, ); s <- 1 / sqrt(t); zero ~ dpois(1000 + log(t))" + GROUPS,
        SPREAD,
        True,
    ),
    "1 / sqrt(sd) by the zeros trick": ("s ~ dunif(0, 100); zero ~ dpois(1000 + log(s) / 2)" + GROUPS, SPREAD, False),
    "1 / sd of the data themselves": (
        "s ~ dunif(0, 100); zero ~ dpois(1000 + log(s)); for (i in 1:20) { y[i] ~ dnorm(0, 1 / s^2) }",
        SPREAD,
        False,
    ),
    "a straight line": ("a ~ dflat(); b ~ dflat(); for (i in 1:20) { y[i] ~ dnorm(a + b * x[i], 1) }", CURVE, False),
}


def model_of(text, data):
    return bugspy.Model(f"model {{ {text} }}", data)


@pytest.mark.parametrize(("text", "data", "is_improper"), CASES.values(), ids=CASES)
def test_an_improper_posterior_does_not_converge(text, data, is_improper):
    fit = model_of(text, data).sample(seed=1, threads=1, **({"burnin": 500, "draws": 2000} if is_improper else {}))
    assert fit.converged != is_improper, fit.verdict
    assert any("posterior is improper" in concern.text for concern in fit.recording.concerns) == is_improper
