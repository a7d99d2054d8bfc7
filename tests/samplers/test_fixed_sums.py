"""Counts with fixed sums reach every arrangement, also where some of them can never move."""

import numpy as np
import pytest
from extremes.quadrature import Known
from scipy import stats

import bugspy

COUNTS = np.arange(11)
OFF_DIAGONAL = np.array([[0, 0.7, 0.3], [0.4, 0, 0.6], [0.5, 0.5, 0]])
RING = 0.6 * np.eye(4) + 0.4 * np.roll(np.eye(4), 1, axis=1)
binomial = stats.binom.logpmf


def table(rows, columns, weights="p[i, j] <- w[i, j]"):
    return f"""for (i in 1:{rows}) {{ n[i, 1:{columns}] ~ dmulti(p[i, ], size[i]) }}
    for (j in 1:{columns}) {{ total[j] ~ sum(n[, j]); for (i in 1:{rows}) {{ {weights} }} }}; x <- n[1, 2]"""


def around_the_diagonal(x):
    return binomial(x, 10, 0.7) + binomial(x, 10, 0.6) + binomial(x, 10, 0.5)


def only_at(places, value, length=12):
    return np.isin(np.arange(length), places) * value


TENS = {"size": [10] * 3, "total": [10] * 3}
CASES = {
    "a table with an empty diagonal": Known(table(3, 3), {"w": OFF_DIAGONAL, **TENS}, COUNTS, around_the_diagonal),
    "the same by a product": Known(
        "a ~ dgamma(2, 2);" + table(3, 3, "p[i, j] <- w[i, j] * a / (1 + a)"),
        {"w": OFF_DIAGONAL, **TENS},
        COUNTS,
        around_the_diagonal,
    ),
    "a table with a given diagonal": Known(
        table(3, 3),
        {"w": OFF_DIAGONAL + np.eye(3), "n": np.where(np.eye(3), 2, np.nan), "size": [12] * 3, "total": [12] * 3},
        COUNTS,
        around_the_diagonal,
    ),
    "a table whose only loop has eight corners": Known(
        table(4, 4), {"w": RING, "size": [10] * 4, "total": [10] * 4}, COUNTS, lambda x: 4 * binomial(x, 10, 0.4)
    ),
    "a table with many empty rows": Known(
        table(12, 2),
        {"w": np.ones((12, 2)), "size": only_at([0, 2], 10), "total": [8, 12]},
        COUNTS,
        lambda x: stats.hypergeom.logpmf(x, 20, 12, 10),
    ),
    "a sum with many empty addends": Known(
        "for (i in 1:12) { n[i] ~ dbin(0.3, size[i]) }; total ~ sum(n[]); x <- n[1]",
        {"size": only_at([0, 2], 10), "total": 12},
        COUNTS,
        lambda x: stats.hypergeom.logpmf(x, 20, 12, 10),
    ),
    "a multinomial with many empty classes": Known(
        "n[1:12] ~ dmulti(p[], 10); x <- n[1]; y ~ dnorm(x, 0.1)",
        {"p": only_at([0, 2], 0.5), "y": 2},
        COUNTS,
        lambda x: binomial(x, 10, 0.5) + stats.norm.logpdf(2, x, 10**0.5),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_every_arrangement_is_reached_without_jumps(name):
    assert "jumps" not in CASES[name].check().recording.schedule


def test_a_large_table_with_too_long_a_loop_is_refused():
    data = {"w": np.eye(9) + np.roll(np.eye(9), 1, axis=1), "size": [200] * 9, "total": [200] * 9}
    with pytest.raises(bugspy.ModelError, match="no sampler can keep"):
        bugspy.Model(f"model {{ {table(9, 9)} }}", data).sample()
