import numpy as np
import pytest
from library.harness import RNG, assert_mean_is, called, known, memory, run, unknown
from scipy import linalg, special, stats

from bugspy.library.distribution import DISTRIBUTIONS
from bugspy.library.linear_algebra import draw_normal_canonical
from bugspy.library.registry import FUNCTIONS
from bugspy.library.routines import Array
from bugspy.library.tensor import Misuse
from bugspy.native.builder import loop
from bugspy.native.program import Program

SIGNED = np.array([-2.5, -1.7, -0.5, 0.0, 0.3, 1.0, 2.5])
OTHER = np.array([1.0, -1.7, 0.0, 0.0, 2.0, 3.0, -1.0])
SHARES = np.array([0.01, 0.2, 0.5, 0.75, 0.999])
CURVE = np.arange(33.0) ** 2
TIED = np.array([3.0, 1.0, 3.0, 2.0])
WIDE = np.array([[1.0, 2.0, 3.0], [4.0, 6.0, 5.0]])
PAIR, TRIPLE = np.array([2.0, -1.0]), np.array([1.0, 0.5, -2.0])

CALLS = [
    *[(name, (SIGNED, OTHER), numpy(SIGNED, OTHER)) for name, numpy in {
        "+": np.add, "-": np.subtract, "*": np.multiply, "<": np.less, "<=": np.less_equal, ">": np.greater,
        ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal, "&&": np.logical_and, "||": np.logical_or,
    }.items()],
    *[(name, (SIGNED,), numpy(SIGNED)) for name, numpy in {
        "neg": np.negative, "!": np.logical_not, "abs": np.abs, "exp": np.exp, "ilogit": special.expit,
        "phi": special.ndtr, "sin": np.sin, "cos": np.cos, "tan": np.tan, "sinh": np.sinh, "cosh": np.cosh,
        "tanh": np.tanh, "arctan": np.arctan, "asinh": np.arcsinh, "trunc": np.trunc,
        "icloglog": stats.gumbel_l.cdf, "softplus": lambda x: np.logaddexp(0, x),
    }.items()],
    *[(name, (SHARES,), numpy(SHARES)) for name, numpy in {
        "log": np.log, "sqrt": np.sqrt, "logit": special.logit, "probit": special.ndtri, "loggam": special.gammaln,
        "cloglog": stats.gumbel_l.ppf, "arcsin": np.arcsin, "acos": np.arccos, "arctanh": np.arctanh,
    }.items()],
    ("/", (SIGNED, 4), SIGNED / 4),
    ("^", (SHARES, -1.5), SHARES**-1.5),
    ("pow", (SIGNED, 3), SIGNED**3),
    ("pow", (0, 0), 1),
    ("arccosh", (2,), np.arccosh(2)),
    ("step", (SIGNED,), [0, 0, 0, 1, 1, 1, 1]),
    ("round", (SIGNED,), [-2, -2, 0, 0, 0, 1, 3]),
    ("logfact", (4,), np.log(24)),
    ("gammap", (2, SHARES), special.gammainc(2, SHARES)),
    ("ifelse", (OTHER, SIGNED, 9), np.where(OTHER, SIGNED, 9)),
    ("pnorm", (SIGNED, 1, 4), stats.norm.cdf(SIGNED, 1, 0.5)),
    ("logdensity.multi", ([1, 2], [1, 3], 3), stats.binom.logpmf(1, 3, 0.25)),
    ("sum", (WIDE, 2, PAIR), 24),
    ("prod", (WIDE, 2), 1440),
    ("min", (WIDE, 2, PAIR), -1),
    ("max", (1, 2), 2),
    ("mean", (WIDE,), 3.5),
    ("sd", (SIGNED + 1e8,), SIGNED.std(ddof=1)),
    ("inprod", (SIGNED, OTHER), SIGNED @ OTHER),
    ("inprod", (WIDE, WIDE), 91),
    ("length", (WIDE,), 6),
    ("dim", (WIDE,), [2, 3]),
    ("c", (7, WIDE, PAIR, 8, 9), [7, 1, 4, 2, 6, 3, 5, 2, -1, 8, 9]),
    ("t", (WIDE,), WIDE.T),
    ("t", (PAIR,), [PAIR]),
    ("%*%", (WIDE, WIDE.T), WIDE @ WIDE.T),
    ("%*%", (WIDE, TRIPLE), WIDE @ TRIPLE),
    ("%*%", (PAIR, WIDE), PAIR @ WIDE),
    ("%*%", (PAIR, PAIR), 5),
    ("%*%", (PAIR, [TRIPLE]), np.outer(PAIR, TRIPLE)),
    ("%*%", (PAIR[:, None], TRIPLE), np.outer(PAIR, TRIPLE)),
    *[("interp.lin", (at, [0, 1, 3], TRIPLE), np.interp(at, [0, 1, 3], TRIPLE)) for at in (-1, 0.25, 1, 2, 5)],
    *[("interp.lin", (at, CURVE, np.sin(CURVE)), np.interp(at, CURVE, np.sin(CURVE))) for at in (-1, 9, 700, 999, 2e3)],
    ("interp.lin", (2.5, [3, 2, 1], [10, 20, 40]), 15),
    *[("interp.lin", (at, [1, 3, 0], [5, 9, 2]), np.interp(at, [0, 1, 3], [2, 5, 9])) for at in (-1, 0.25, 1, 2, 5)],
    *[("interp.lin", (at, -CURVE, np.sin(CURVE)), np.interp(-at, CURVE, np.sin(CURVE))) for at in (1, -9, -2e3)],
    *[("interp.lin", (0.5, x, y), 1) for x, y in [([0, 1, 1, 2], [0, 2, 6, 8]), ([2, 1, 1, 0], [8, 6, 2, 0])]],
    *[("interp.lin", (1.5, x, y), 7) for x, y in [([0, 1, 1, 2], [0, 2, 6, 8]), ([2, 1, 1, 0], [8, 6, 2, 0])]],
    *[("mexp", (matrix,), linalg.expm(matrix)) for matrix in ([[1, -2], [3, 0.5]], [[-900, 900], [1e-3, -1e-3]])],
    ("order", (TIED,), [2, 4, 1, 3]),
    ("rank", (TIED,), [3, 1, 4, 2]),
    ("rank", (TIED, 1), 4),
    ("ranked", (TIED, 1), 1),
    ("ranked", (TIED, 2), 2),
    ("inverse", (4,), [[0.25]]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "arguments", "expected"), CALLS, ids=[call[0] for call in CALLS])
@pytest.mark.parametrize("given", [known, unknown])
def test_functions_match_numpy(name, arguments, expected, given):
    assert run(called(name, *map(given, arguments))) == pytest.approx(np.asarray(expected, float))


@pytest.mark.parametrize(
    ("name", "arguments", "in_jags", "in_bugs"),
    [
        ("equals", (0.1 + 0.2, 0.3), 1, 1),
        ("equals", (1, 1 + 1e-9), 0, 1),
        ("trunc", (-1.7,), -1, -2),
        ("rank", (TIED,), [3, 1, 4, 2], [4, 1, 4, 2]),
    ],
)
def test_dialects_differ_at_the_edges(name, arguments, in_jags, in_bugs):
    for dialect, expected in (("jags", in_jags), ("bugs", in_bugs)):
        assert run(called(name, *map(unknown, arguments), dialect=dialect)).tolist() == expected


@pytest.mark.parametrize(("times", "expected"), [(2, [2, -1, 2, -1]), ([2, 1], [2, 2, -1])])
def test_rep_repeats_the_whole_or_each_element(times, expected):
    assert run(called("rep", unknown(PAIR), known(times))).tolist() == expected


@pytest.mark.parametrize("size", [1, 2, 3, 8, 37, 1000])
def test_sorting_is_stable_at_any_length(size):
    values = np.random.default_rng(size).integers(0, 1 + size // 2, size).astype(float)
    assert run(called("sort", unknown(values))).tolist() == sorted(values)
    assert run(called("order", unknown(values))).tolist() == (np.argsort(values, kind="stable") + 1).tolist()


def positive_definite(size):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    return root @ root.T


@pytest.mark.parametrize("size", [1, 2, 5, 12, 45])
def test_inverse_and_logdet_match_numpy(size):
    matrix = positive_definite(size)
    assert run(called("inverse", unknown(matrix))) == pytest.approx(np.linalg.inv(matrix))
    assert run(called("logdet", unknown(matrix))) == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[2, 1], [0, 2]], [[-1, 0], [0, -1]]])
def test_other_matrices_give_nan(matrix):
    assert np.isnan(run(called("logdet", unknown(matrix))))
    assert np.isnan(run(called("inverse", unknown(matrix)))).any()


@pytest.mark.parametrize("size", [3, 13])
def test_a_canonical_normal_has_the_inverse_precision_as_its_covariance(size):
    precision, shift, count = positive_definite(size), np.arange(size), 10_000
    out, draws, state = Array(size), Array(count, size), memory()

    def body():
        with loop(count) as i:
            draw_normal_canonical(RNG, out, Array.copy_of(known(precision)), Array.copy_of(known(shift)))
            with loop(size) as k:
                draws[i, k] = out[k]

    Program({"draw": body}).call("draw", state)
    deviations = state[draws.buffer].reshape(count, size) - np.linalg.solve(precision, shift)
    assert_mean_is(deviations, 0)
    assert_mean_is(deviations[:, :, None] * deviations[:, None, :], np.linalg.inv(precision))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("+", (PAIR, TRIPLE), "do not match"),
        ("inprod", (PAIR, TRIPLE), "a vector of length 2 and a vector of length 3"),
        ("%*%", (WIDE, PAIR), "cannot multiply an array of 2 by 3 by a vector of length 2"),
        ("inverse", (WIDE,), "square"),
        ("rep", (PAIR, 1.5), "whole number"),
        ("ranked", (TIED, 5), "a position in the first"),
        ("logdensity.dirch", (PAIR, TRIPLE), "does not fit"),
        ("ode", (1,), "ode is not supported"),
        ("exp", (1, 2), "cannot take 2 arguments"),
    ],
)
def test_misuse_is_explained(name, arguments, message):
    with pytest.raises(Misuse, match=message):
        called(name, *map(known, arguments))


@pytest.mark.parametrize("registry", [FUNCTIONS, DISTRIBUTIONS], ids=lambda registry: registry.noun)
def test_no_name_is_both_defined_and_unsupported(registry):
    assert registry.unsupported.keys().isdisjoint(registry.meanings)
