"""What the oracle takes each distribution and function to mean. A new one is one row of a table.

Every value has a last axis of replicates, so a scalar has shape (replicates,) and a vector (length, replicates).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special, stats


def total(x):
    return x.reshape(-1, x.shape[-1]).sum(axis=0)


def stacked(matrices):
    """With the replicates first, as NumPy's linear algebra wants them."""
    return np.moveaxis(matrices, -1, 0)


def matrix_product(a, b):
    left, right = "ik"[3 - a.ndim :], "kj"[: b.ndim - 1]
    return np.einsum(f"{left}...,{right}...->{(left + right).replace('k', '')}...", a, b)


def log_determinant(matrix):
    """NaN unless the matrix is positive definite."""
    return np.log(np.linalg.eigvalsh(np.nan_to_num(stacked(matrix)))).sum(axis=1)


def inverse(matrix):
    return np.moveaxis(np.linalg.pinv(np.nan_to_num(stacked(matrix))), 0, -1) + 0 * matrix


FUNCTIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
    "!": np.logical_not,
    "%*%": matrix_product,
    "abs": np.abs,
    "cos": np.cos,
    "cut": lambda x: x,
    "equals": np.equal,
    "exp": np.exp,
    "icloglog": lambda x: -np.expm1(-np.exp(x)),
    "ifelse": np.where,
    "ilogit": special.expit,
    "inprod": lambda a, b: total(a * b),
    "inverse": inverse,
    "length": lambda x: np.array([len(x)]),
    "log": np.log,
    "logdet": log_determinant,
    "logfact": lambda x: special.gammaln(x + 1),
    "loggam": special.gammaln,
    "logit": special.logit,
    "max": lambda *xs: reduce(np.maximum, (x.reshape(-1, x.shape[-1]).max(axis=0) for x in xs)),
    "mean": lambda x: x.reshape(-1, x.shape[-1]).mean(axis=0),
    "min": lambda *xs: reduce(np.minimum, (x.reshape(-1, x.shape[-1]).min(axis=0) for x in xs)),
    "phi": special.ndtr,
    "pow": np.power,
    "prod": lambda x: x.reshape(-1, x.shape[-1]).prod(axis=0),
    "sd": lambda x: x.std(axis=0, ddof=1),
    "sin": np.sin,
    "sort": lambda x: np.sort(x, axis=0),
    "sqrt": np.sqrt,
    "step": lambda x: x >= 0,
    "sum": total,
    "t": lambda x: x.swapaxes(0, 1),
    "trunc": np.trunc,
}


@dataclass(frozen=True)
class Scalar:
    """A SciPy family, and its arguments in terms of the BUGS parameters."""

    family: object
    arguments: Callable

    @property
    def whole(self):
        return isinstance(self.family, stats.rv_discrete)

    def log_density(self, x, *parameters):
        return (self.family.logpmf if self.whole else self.family.logpdf)(x, *self.arguments(*parameters))

    def draw(self, rng, size, *parameters):
        return self.family.rvs(*self.arguments(*parameters), size=size, random_state=rng)

    def mass_below_ends(self, lower, upper, *parameters):
        lower = np.ceil(lower) - 1 if self.whole else lower
        return [self.family.cdf(end, *self.arguments(*parameters)) for end in (lower, upper)]

    def quantile(self, probability, *parameters):
        return self.family.ppf(probability, *self.arguments(*parameters))


@dataclass(frozen=True)
class Custom:
    log_density: Callable
    draw: Callable
    whole: bool = False


@dataclass(frozen=True)
class Observable:
    """All the mass is at the value of a function."""

    function: Callable

    def log_density(self, x, *parameters):
        return np.log(np.isclose(x, self.function(*parameters), rtol=1e-9, atol=1e-9))

    def draw(self, rng, size, *parameters):
        return self.function(*parameters)


def categorical_density(x, weights):
    chosen = np.arange(1, len(weights) + 1)[:, None] == x
    return np.log(total(chosen * weights) / total(weights)) + np.log((weights >= 0).all(axis=0))


def categorical_draw(rng, size, weights):
    return 1 + (weights.cumsum(axis=0) < rng.random(size) * total(weights)).sum(axis=0)


def dirichlet_density(x, shapes):
    """A shape of zero is a structural zero."""
    terms = np.where(shapes > 0, special.xlogy(shapes - 1, x) - special.gammaln(shapes), np.log(x == 0))
    on_simplex = np.isclose(total(x), 1, rtol=0, atol=1e-9) & (x >= 0).all(axis=0)
    return special.gammaln(total(shapes)) + total(terms) + np.log(on_simplex)


def dirichlet_draw(rng, size, shapes):
    gammas = rng.standard_gamma(shapes, (len(shapes), size))
    return gammas / total(gammas)


def multinomial_density(x, weights, count):
    terms = special.xlogy(x, weights / total(weights)) - special.gammaln(x + 1)
    return (
        special.gammaln(count + 1) + total(terms) + np.log((total(x) == count) & ((x >= 0) & (x % 1 == 0)).all(axis=0))
    )


def multinomial_draw(rng, size, weights, count):
    return rng.multinomial(np.broadcast_to(count, size).astype(int), (weights / total(weights)).T).T


def squared_distance(x, mean, precision):
    return total((x - mean) * matrix_product(precision, x - mean))


def normal_density(x, mean, precision):
    return (log_determinant(precision) - len(x) * np.log(2 * np.pi) - squared_distance(x, mean, precision)) / 2


def normal_draw(rng, size, mean, precision):
    root = np.moveaxis(np.linalg.cholesky(np.linalg.inv(stacked(precision))), 0, -1)
    return mean + matrix_product(root, rng.standard_normal((len(mean), size)))


def student_density(x, mean, precision, freedom):
    power = (freedom + len(x)) / 2
    constant = special.gammaln(power) - special.gammaln(freedom / 2) - len(x) / 2 * np.log(freedom * np.pi)
    return constant + log_determinant(precision) / 2 - power * np.log1p(squared_distance(x, mean, precision) / freedom)


def student_draw(rng, size, mean, precision, freedom):
    return mean + normal_draw(rng, size, 0 * mean, precision) / np.sqrt(rng.chisquare(freedom, size) / freedom)


def wishart_density(x, rate, freedom):
    side = len(x)
    constant = freedom / 2 * (log_determinant(rate) - side * np.log(2)) - special.multigammaln(freedom / 2, side)
    symmetric = np.isclose(x, x.swapaxes(0, 1)).all(axis=(0, 1))
    return constant + (freedom - side - 1) / 2 * log_determinant(x) - total(rate * x) / 2 + np.log(symmetric)


def wishart_draw(rng, size, rate, freedom):
    """A sum of outer products, so the degrees of freedom are a whole constant."""
    vectors = [normal_draw(rng, size, np.zeros((len(rate), 1)), rate) for _ in range(int(freedom[0]))]
    return sum(vector[:, None] * vector for vector in vectors)


def laplacian_spectrum(adjacent, weights, counts):
    """The positive eigenvalues of the neighbourhood's Laplacian, their vectors, and the vectors of its null space."""
    links = np.zeros((len(counts), len(counts)))
    links[np.repeat(range(len(counts)), counts[:, 0].astype(int)), adjacent[:, 0].astype(int) - 1] = weights[:, 0]
    values, vectors = np.linalg.eigh(np.diag(links.sum(axis=1)) - links)
    return values[values > 1e-9, None], vectors[:, values > 1e-9], vectors[:, values <= 1e-9]


def autoregression_density(x, adjacent, weights, counts, precision):
    values, vectors, null = laplacian_spectrum(adjacent, weights, counts)
    sums_to_zero = (abs(null.T @ x) < 1e-6).all(axis=0)
    return total(stats.norm.logpdf(vectors.T @ x, 0, (precision * values) ** -0.5)) + np.log(sums_to_zero)


def autoregression_draw(rng, size, adjacent, weights, counts, precision):
    values, vectors, _ = laplacian_spectrum(adjacent, weights, counts)
    return vectors @ rng.normal(0, (precision * values) ** -0.5, (len(values), size))


DISTRIBUTIONS = {
    "car.normal": Custom(autoregression_density, autoregression_draw),
    "dbern": Scalar(stats.bernoulli, lambda p: (p,)),
    "dbeta": Scalar(stats.beta, lambda a, b: (a, b)),
    "dbin": Scalar(stats.binom, lambda p, count: (np.nan_to_num(count).astype(int), p)),
    "dcat": Custom(categorical_density, categorical_draw, whole=True),
    "dchisqr": Scalar(stats.chi2, lambda freedom: (freedom,)),
    "ddexp": Scalar(stats.laplace, lambda mean, rate: (mean, 1 / rate)),
    "ddirch": Custom(dirichlet_density, dirichlet_draw),
    "dexp": Scalar(stats.expon, lambda rate: (0, 1 / rate)),
    # The draws are right only given held data whose likelihood is negligible beyond these ends.
    "dflat": Custom(lambda x: 0 * x, lambda rng, size: rng.uniform(-8, 8, size)),
    "dgamma": Scalar(stats.gamma, lambda shape, rate: (shape, 0, 1 / rate)),
    "dinterval": Observable(lambda t, cuts: total(cuts < t) + 0 * t),
    "dlnorm": Scalar(stats.lognorm, lambda mean, precision: (precision**-0.5, 0, np.exp(mean))),
    "dlogis": Scalar(stats.logistic, lambda mean, rate: (mean, 1 / rate)),
    "dmnorm": Custom(normal_density, normal_draw),
    "dmt": Custom(student_density, student_draw),
    "dmulti": Custom(multinomial_density, multinomial_draw, whole=True),
    "dnegbin": Scalar(stats.nbinom, lambda p, count: (count, p)),
    "dnorm": Scalar(stats.norm, lambda mean, precision: (mean, precision**-0.5)),
    "dpar": Scalar(stats.pareto, lambda shape, least: (shape, 0, least)),
    "dpois": Scalar(stats.poisson, lambda mean: (mean,)),
    "dround": Observable(lambda t, digits: np.round(t, int(digits[0]))),
    "dsum": Observable(lambda *terms: sum(terms)),
    "dt": Scalar(stats.t, lambda mean, precision, freedom: (freedom, mean, precision**-0.5)),
    "dunif": Scalar(stats.uniform, lambda lower, upper: (lower, upper - lower)),
    "dweib": Scalar(stats.weibull_min, lambda shape, rate: (shape, 0, rate ** (-1 / shape))),
    "dwish": Custom(wishart_density, wishart_draw),
}
