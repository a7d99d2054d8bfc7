"""Models with every statement written out are the models that their loops would be."""

import itertools
import string

import numpy as np
import pytest
from scipy import special, stats

import bugspy
from bugspy.graph.graph import build
from bugspy.runner.starts import Starter

N = 120
RNG = np.random.default_rng(1)
X, Z = RNG.normal(size=(2, N)).round(3)
COUNTS = RNG.poisson(np.exp(1 + 0.3 * X))
PRIORS = ["a ~ dnorm(0, 0.01)", "b ~ dnorm(0, 0.01)"]
WORDS = ["v" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=2)][:N]


def model_of(lines, data):
    return bugspy.Model("model {\n" + "\n".join(lines) + "\n}", data)


def each(template, start=0):
    """Statement number i is on line i + 1."""
    fields = ({"i": k + 1, "h": k, "x": X[k], "z": Z[k], "n": k % 3 + 1, "word": WORDS[k]} for k in range(start, N))
    return [template.format(**own, term=f"{'-' if own['x'] < 0 else '+'} {abs(own['x'])}") for own in fields]


def log_joint(graph, values):
    state = graph.layout.gather("values")
    for name, value in values.items():
        variable = graph.variables[name]
        state[variable.address : variable.address + variable.size] = np.ravel(value)
    return Starter.of(graph).completed(state, 0)[1]


A, B, U = 0.4, -0.7, RNG.normal(size=N)
PRIOR = stats.norm.logpdf([A, B], 0, 10).sum()
POISSON = stats.poisson.logpmf(COUNTS, np.exp(A + B * X)).sum()
EFFECTS = stats.norm.logpdf(U, A).sum() + stats.poisson.logpmf(COUNTS, np.exp(U + B * X)).sum()
GRID, LENGTHS = RNG.normal(size=(N, 3)), np.arange(N) % 3 + 1
CASES = {
    "negative literals": (each("y[{i}] ~ dpois(exp(a + b * {x}))"), {"y": COUNTS}, {}, POISSON),
    "terms added or taken away": (each("y[{i}] ~ dpois(exp(a {term} * b))"), {"y": COUNTS}, {}, POISSON),
    "signs upon signs": (each("y[{i}] ~ dpois(exp(a - -(b / (1 / {x}))))"), {"y": COUNTS}, {}, POISSON),
    "a link, with shapes interleaved": (
        each("logit(p[{i}]) <- a {term} * b - {z}; y[{i}] ~ dbin(p[{i}], 20)"),
        {"y": COUNTS},
        {},
        stats.binom.logpmf(COUNTS, 20, special.expit(A + B * X - Z)).sum(),
    ),
    "truncation": (
        each("y[{i}] ~ dnorm(a + b, 1) T({z}, )"),
        {"y": Z + 1},
        {},
        (stats.norm.logpdf(Z + 1, A + B) - stats.norm.logsf(Z, A + B)).sum(),
    ),
    "loops of different lengths": (
        each("for (j in 1:{n}) {{ y[{i}, j] ~ dnorm(a + b * j * {x}, 1) }}"),
        {"y": GRID},
        {},
        stats.norm.logpdf(GRID, A + B * np.outer(X, [1, 2, 3]))[np.arange(3) < LENGTHS[:, None]].sum(),
    ),
    "slices of different lengths": (
        each("y[{i}] ~ dnorm(a + b * sum(g[{i}, 1:{n}]), 1)"),
        {"y": Z, "g": GRID},
        {},
        stats.norm.logpdf(Z, A + B * GRID.cumsum(axis=1)[np.arange(N), LENGTHS - 1]).sum(),
    ),
    "a recurrence": (
        ["m[1] <- a", *each("m[{i}] <- b * m[{h}] {term}", 1), *each("y[{i}] ~ dnorm(m[{i}], 1)")],
        {"y": Z},
        {},
        stats.norm.logpdf(Z, list(itertools.accumulate(X[1:], lambda m, x: B * m + x, initial=A))).sum(),
    ),
    "a latent series": (
        ["u[1] ~ dnorm(a, 1)", *each("u[{i}] ~ dnorm(b * u[{h}], 1)", 1), *each("y[{i}] ~ dnorm(u[{i}], 1)")],
        {"y": Z},
        {"u": U},
        stats.norm.logpdf(U, [A, *B * U[:-1]]).sum() + stats.norm.logpdf(Z, U).sum(),
    ),
    "numbered scalars": (
        each("u_{i} ~ dnorm(a, 1); log(m{i}) <- u_{i} + b * x.{i}; y{i} ~ dpois(m{i})"),
        {f"y{k + 1}": COUNTS[k] for k in range(N)} | {f"x.{k + 1}": X[k] for k in range(N)},
        {f"u_{k + 1}": U[k] for k in range(N)},
        EFFECTS,
    ),
    "scalars with names of their own": (
        each("{word} ~ dnorm(a, 1); y[{i}] ~ dpois(exp({word} + b * {x}))"),
        {"y": COUNTS},
        dict(zip(WORDS, U, strict=True)),
        EFFECTS,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_few_groups_have_the_density_that_is_written(name):
    lines, data, values, expected = CASES[name]
    model = model_of([*lines, *PRIORS], data)
    graph = build(model.program, model.data.arrays, "jags", joining_series=True)
    assert len(graph.factors) < 12
    assert log_joint(graph, {"a": A, "b": B, **values}) == pytest.approx(PRIOR + expected)


@pytest.fixture(scope="module")
def regression():
    return model_of([*each("y[{i}] ~ dnorm(a + b * {x}, 1)"), *PRIORS], {"y": Z})


def test_the_posterior_is_that_of_least_squares(regression):
    design = np.c_[np.ones(N), X]
    covariance = np.linalg.inv(design.T @ design + 0.01 * np.eye(2))
    fit = regression.sample(seed=1, draws=1000)
    assert fit["b"].mean() == pytest.approx((covariance @ design.T @ Z)[1], abs=4 * (covariance[1, 1] / 2000) ** 0.5)


def test_views_and_new_priors_see_the_statements_as_written(regression):
    explanation = regression.explain("b")
    assert sorted(statement.span.line for statement in explanation.factors) == [*range(2, N + 2), N + 3]
    assert "dnorm" in str(explanation.closed_forms[0]) and "111 more statements" in explanation.text
    assert len(regression.graph.nodes["y"]["lines"]) == N
    assert abs(regression.with_priors("b ~ dnorm(5, 1e8)").sample(seed=1, draws=100)["b"].mean() - 5) < 0.01


def test_a_short_model_is_left_as_it_is():
    model = model_of([*each("y[{i}] ~ dnorm(a + b * {x}, 1)")[:20], *PRIORS], {"y": Z[:20]})
    assert len(model.structure.factors) == 22


def with_line(lines, number, text):
    return [*lines[: number - 2], text, *lines[number - 1 :]]


CHOICES = [*each("z[{i}] ~ dcat(p[1:2]); y[{i}] ~ dnorm(m[z[{i}] + 0], 1)"), "m[1] <- a; m[2] <- b"]
MISTAKES = {
    "a bad argument": (with_line(each("y[{i}] ~ dnorm(a + b, 1)"), 77, "y[76] ~ dnorm(a + b, -1)"), "-1"),
    "an index past the end": (with_line(each("y[{i}] ~ dnorm(a + b, 1)"), 77, "y[999] ~ dnorm(a + b, 1)"), "999"),
    "a second definition": (with_line(each("y[{i}] ~ dnorm(a + b, 1)"), 77, "y[3] ~ dnorm(a + b, 1)"), "y[3]"),
    "an unknown scalar": (with_line(each("u{i} ~ dnorm(a, 1)"), 77, "u76 ~ dnorm(u999, 1)"), "u999"),
    "an impossible datum": (
        with_line(each("y[{i}] ~ dunif(-9 + abs(a), 9)"), 77, "y[76] ~ dunif(8 + abs(a), 9)"),
        "y[76]",
    ),
    "a stochastic index": (
        with_line(CHOICES, 77, "z[76] ~ dcat(p[1:2]); y[76] ~ dnorm(m[z[76] + 2], 1)"),
        "z[76] + 2",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_shown_on_its_own_line(name):
    lines, text = MISTAKES[name]
    with pytest.raises(bugspy.BugsError) as caught:
        model_of([*lines, *PRIORS], {"y": Z, "p": [0.5, 0.5]}).sample(seed=1, draws=10, chains=1)
    assert caught.value.span.line == 77
    assert caught.value.span.text == text


def test_as_many_statements_as_the_limit_allows_are_one_factor_and_give_the_exact_posterior():
    exposures, counts = np.linspace(0.5, 2, 4999).round(4), np.random.default_rng(0).poisson(2, 4999)
    lines = [f"y[{i + 1}] ~ dpois(rate * {exposure})" for i, exposure in enumerate(exposures)]
    model = model_of(["rate ~ dgamma(1, 1)", *lines], {"y": counts})

    rate = model.sample(seed=1).summary()["rate"]

    assert len(model.structure.factors) <= 3
    assert abs(rate.mean - (1 + counts.sum()) / (1 + exposures.sum())) < 5 * rate.mcse
