"""Counts under fixed sums that no move of two can rearrange, against the enumeration of every arrangement."""

import itertools

import numpy as np
import pytest
from extremes.quadrature import MOST_STANDARD_ERRORS, Known
from scipy import stats

import bugspy
from bugspy.samplers.trellis import trellis

DIE = np.array([0.5, 0, 0.3, 0, 0, 0, 0.2])
poisson = stats.poisson.pmf


def enumerated(text, data, ranges, weight):
    """x is the first of the unknowns, which take these ranges, and `weight` is their joint probability."""
    points = np.array(list(itertools.product(*ranges))).T
    mass = np.bincount(points[0], weight(*points))
    return Known(text, data, np.arange(len(mass)), lambda x: np.log(mass[x]))


def die(*faces):
    return np.prod([DIE[face - 1] for face in faces], axis=0)


def three_way(first, *rest):
    """With all its two-way margins fixed, a table of 2 by 2 by 2 has one degree of freedom."""
    cells = CUBE[..., None] + SIGNS[..., None] * (first - CUBE[0, 0, 0])
    return poisson(cells, RATES[..., None]).prod(axis=(0, 1, 2))


FACES = [[1, 3, 7]] * 3
DICE = "for (i in 1:3) { n[i] ~ dcat(p[]) }; x <- n[1];"
CUBE, RATES = np.array([[[3, 2], [2, 4]], [[1, 3], [4, 2]]]), np.arange(1.0, 9).reshape(2, 2, 2)
SIGNS = (-1) ** np.indices((2, 2, 2)).sum(axis=0)
CASES = {
    "dice with missing faces": enumerated(
        DICE + "total ~ sum(n[])", {"p": DIE, "total": 9}, FACES, lambda *n: die(*n) * (sum(n) == 9)
    ),
    "the same by the ones trick": enumerated(
        DICE + "one ~ dbern(equals(sum(n[]), 9))", {"p": DIE, "one": 1}, FACES, lambda *n: die(*n) * (sum(n) == 9)
    ),
    "dice that are also seen in pairs": enumerated(
        DICE + "total ~ dsum(n[1], n[2], n[3]); y ~ dnorm(n[1] * n[2], 0.1)",
        {"p": DIE, "total": 9, "y": 6},
        FACES,
        lambda a, b, c: die(a, b, c) * (a + b + c == 9) * stats.norm.pdf(6, a * b, 10**0.5),
    ),
    "addends with weights and an unknown rate": enumerated(
        "r ~ dgamma(3, 1); x ~ dpois(r); b ~ dpois(2); c ~ dpois(1); total ~ dsum(2 * x, 3 * b, c / 2)",
        {"total": 17},
        [range(9), range(6), range(35)],
        lambda a, b, c: stats.nbinom.pmf(a, 3, 0.5) * poisson(b, 2) * poisson(c, 1) * (4 * a + 6 * b + c == 34),
    ),
    "a multinomial whose counts are seen to lie in a set": enumerated(
        "n[1:3] ~ dmulti(p[], 9); x <- n[1]; for (k in 1:3) { one[k] ~ dbern(ok[n[k] + 1]) }",
        {"p": [0.3, 0.3, 0.4], "one": [1, 1, 1], "ok": np.isin(range(10), [1, 3, 7]) * 1},
        FACES,
        lambda *n: poisson(np.array(n), np.c_[[0.3, 0.3, 0.4]]).prod(axis=0) * (sum(n) == 9),
    ),
    "part of a multinomial and a count": enumerated(
        "n[1:2] ~ dmulti(p[], 3); x <- n[1]; z ~ dpois(1); total ~ dsum(n[1], z)",
        {"p": [0.3, 0.7], "total": 2},
        [range(3)],
        lambda x: stats.binom.pmf(x, 3, 0.3) * poisson(2 - x, 1),
    ),
    "a three-way table": enumerated(
        """x <- n[1, 1, 1]
        for (i in 1:2) { for (j in 1:2) {
            for (k in 1:2) { n[i, j, k] ~ dpois(rate[i, j, k]) }
            a[i, j] ~ sum(n[, i, j]); b[i, j] ~ sum(n[i, , j]); c[i, j] ~ sum(n[i, j, ])
        } }""",
        {"rate": RATES, "a": CUBE.sum(axis=0), "b": CUBE.sum(axis=1), "c": CUBE.sum(axis=2)},
        [range(8)],
        three_way,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_default_runs_have_the_enumerated_posterior(name):
    case, model = CASES[name], CASES[name].model("auto")
    for seed in range(4):
        fit = model.sample(seed=seed, threads=1, monitor="x")
        assert fit.converged, fit.verdict
        assert abs(case.errors(fit)).max() < MOST_STANDARD_ERRORS


def test_new_totals_have_their_own_arrangements():
    model = CASES["dice with missing faces"].model("auto").with_data({"total": 11})
    assert set(np.unique(model.sample(seed=1, draws=200, monitor="x")["x"])) == {1, 3, 7}


@pytest.mark.parametrize("seed", range(20))
def test_the_paths_of_a_trellis_are_the_solutions(seed):
    rng = np.random.default_rng(seed)
    weights, lower = rng.integers(-2, 4, (rng.integers(1, 3), 5)), rng.integers(-1, 2, 5)
    totals = weights @ (lower + rng.integers(0, 4, 5))
    points = itertools.product(*(range(least, least + 4) for least in lower))
    paths = [(0, ())]
    for layer in trellis(weights, totals, lower * 1.0, lower + 3.0, 10_000):
        edges = list(zip(layer.tails, layer.heads, layer.values, strict=True))
        paths = [(head, (*path, value)) for node, path in paths for tail, head, value in edges if tail == node]
    assert sorted(path for _, path in paths) == [point for point in points if (weights @ point == totals).all()]


def test_gaps_among_too_many_arrangements_are_never_called_converged():
    text = "model { for (i in 1:700) { n[i] ~ dcat(p[]) }; total ~ sum(n[]); x ~ dnorm(0, 1) }"
    fit = bugspy.Model(text, {"p": DIE, "total": 2100}).sample(
        seed=1, chains=2, burnin=10, draws=10, inits={"n": [3] * 700}, monitor="x"
    )
    assert not fit.converged
    assert any("too many arrangements" in concern.text for concern in fit.recording.concerns)
