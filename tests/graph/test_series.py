"""Scalars that the engine holds as one array keep their own names everywhere that a user looks."""

import numpy as np
import pytest

import bugspy

N = 120
Y = np.random.default_rng(1).normal(size=N).round(3)


@pytest.fixture(scope="module")
def model():
    lines = [f"u_{k} ~ dnorm(0, 1); m{k} <- 2 * u_{k}; y{k} ~ dnorm(m{k}, 1)" for k in range(N)]
    return bugspy.Model("model {\n" + "\n".join(lines) + "\n}", {f"y{k}": Y[k] for k in range(N)})


@pytest.fixture(scope="module")
def fit(model):
    return model.sample(seed=1, chains=2, burnin=10, draws=500, inits={"u_7": 1.0})


def test_each_scalar_has_its_own_posterior(model, fit):
    assert len(model.structure.factors) == 2
    assert list(fit) == [f"u_{k}" for k in range(N)]
    assert fit["u_7"].shape == (2, 500)
    means = np.array([fit[name].mean() for name in fit])
    assert abs(means - 0.4 * Y).max() < 4.5 * (0.2 / 1000) ** 0.5


def test_one_scalar_can_be_explained_and_predicted(model, fit):
    assert model.plan["u_7"].name == "conjugate normal"
    assert "u_7 | rest ~ dnorm(" in model.explain("u_7").text
    assert fit.predict(seed=1)["y7"].mean() == pytest.approx(0.8 * Y[7], abs=4 * (1.8 / 1000) ** 0.5)


def test_a_stored_fit_goes_on(fit, tmp_path):
    fit.save(tmp_path / "series.fit")
    assert bugspy.load_fit(tmp_path / "series.fit").extend(10)["u_7"].shape == (2, 510)


def test_statements_of_many_shapes_make_no_deep_expression():
    names = ["sin", "cos", "tanh", "abs", "ilogit", "phi", "arctan", "arcsinh"]
    inner = [f"{f}({g}({h}(1)))" for f in names for g in names for h in names]
    lines = [f"y[{k + 1}] ~ dunif(-a - abs({term}), a + abs({term}))" for k, term in enumerate(inner)]
    model = bugspy.Model("model { a ~ dunif(1, 2)\n" + "\n".join(lines) + "\n}", {"y": np.zeros(len(lines))})
    assert model.sample(seed=1, chains=1, burnin=100, draws=100)["a"].mean() < 1.02
