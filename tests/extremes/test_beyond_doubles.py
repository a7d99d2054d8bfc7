"""Mass that doubles cannot hold is weighed rightly, or else the run is not called converged."""

import numpy as np
import pytest
from extremes.quadrature import MOST_STANDARD_ERRORS
from scipy import stats

import bugspy


def model_of(text, data):
    return bugspy.Model(f"model {{ {text} }}", data)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    ("prior", "exact"),
    [("dlnorm(0, 1e-6)", 2 * stats.norm.cdf(-0.7)), ("dweib(0.001, 1)", np.expm1(-np.exp(-0.7)) / np.expm1(-1))],
)
def test_a_vague_prior_has_its_mass_below_the_least_double(prior, exact, count):
    # With no events, the posterior is the part of the prior below 1, but for a sliver on the log scale.
    model = model_of(f"for (i in 1:{count}) {{ x[i] ~ {prior}; y[i] ~ dpois(x[i]) }}", {"y": [0] * count})
    fit = model.sample(seed=1, threads=1, draws=5000)
    shares = (fit["x"].reshape(4, 5000, -1)[..., 0] < np.exp(-700)).reshape(40, -1).mean(axis=1)
    assert abs(shares.mean() - exact) < MOST_STANDARD_ERRORS * stats.sem(shares)
    assert fit.converged, fit.verdict


@pytest.mark.parametrize(
    "text",
    [
        "x ~ dlnorm(0, 1e-6); y ~ dbern(1 / (1 + x))",
        "m ~ dnorm(0, 1e-4); x ~ dlnorm(m, 1e-6); y ~ dpois(x)",
    ],
)
def test_other_mass_beyond_doubles_is_not_called_converged(text):
    fit = model_of(text, {"y": 0}).sample(seed=1, threads=1, draws=2000)
    assert not fit.converged
    assert any("beyond the range of doubles" in concern.text for concern in fit.recording.concerns)


@pytest.mark.parametrize("text", ["x ~ dgamma(0.001, 1); y ~ dpois(x)", "x ~ dbeta(1, 0.02); y ~ dbern(1 - x / 2)"])
def test_a_hamiltonian_step_that_misses_mass_at_an_edge_is_not_called_converged(text):
    model = model_of(text, {"y": 0})
    model.use_sampler("x", "Hamiltonian")
    fit = model.sample(seed=1, threads=1, draws=2000)
    assert not fit.converged
    assert any("rounds to 0 or 1" in concern.text for concern in fit.recording.concerns)
