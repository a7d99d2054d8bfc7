"""Priors as users write them, each with the SciPy distribution of the coordinate in which it is integrated."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special, stats

QUANTILES = 2048


@dataclass(frozen=True)
class Prior:
    """The parameter is `inverse_link(u)`, where u has this distribution: u is its log, its logit or itself."""

    text: str
    distribution: object
    inverse_link: Callable = np.positive

    @cached_property
    def quantiles(self):
        """Equally likely values of u, which stand for a parameter that reaches no data."""
        return self.distribution.ppf((np.arange(QUANTILES) + 0.5) / QUANTILES)

    @cached_property
    def centre(self):
        return np.median(self.quantiles)

    @cached_property
    def spread(self):
        return np.ptp(np.quantile(self.quantiles, [0.16, 0.84])) / 2


@cache
def normal(precision):
    return Prior(f"dnorm(0, {precision:g})", stats.norm(0, precision**-0.5))


@cache
def uniform(lower, upper):
    return Prior(f"dunif({lower:g}, {upper:g})", stats.uniform(lower, upper - lower))


@cache
def beta(a, b):
    return Prior(f"dbeta({a:g}, {b:g})", stats.beta(a, b))


def gamma(shape, rate):
    return Prior(f"dgamma({shape:g}, {rate:g})", stats.loggamma(shape, -np.log(rate)), np.exp)


def positive_uniform(upper):
    # The log of a uniform variable is minus an exponential one.
    return Prior(f"dunif(0, {upper:g})", stats.weibull_max(1, np.log(upper)), np.exp)


def half_normal(sd):
    # The square of a standard normal variable is twice a gamma variable of shape 1/2.
    return Prior(f"dnorm(0, {sd**-2:g}) T(0, )", stats.loggamma(0.5, np.log(sd * 2**0.5), 0.5), np.exp)


def half_cauchy(scale):
    return Prior(f"dt(0, {scale**-2:g}, 1) T(0, )", stats.hypsecant(np.log(scale)), np.exp)


VAGUE_GAMMA = gamma(0.001, 0.001)
LOGNORMAL = Prior("dlnorm(0, 0.25)", stats.norm(0, 2), np.exp)
EXPONENTIAL = Prior("dexp(0.1)", stats.loggamma(1, np.log(10)), np.exp)

# A prior that is listed twice is chosen twice as often.
INTERCEPTS = [
    *(normal(precision) for precision in (1e-6, 1e-6, 1e-5, 1e-4, 1e-4, 1e-3, 0.01)),
    uniform(-1000, 1000),
    Prior("dt(0, 0.01, 3)", stats.t(3, 0, 10)),
]
SLOPES = [
    *INTERCEPTS,
    normal(1),
    uniform(-50, 50),
    Prior("dt(0, 0.16, 1)", stats.cauchy(0, 2.5)),
    Prior("ddexp(0, 0.1)", stats.laplace(0, 10)),
    Prior("dnorm(0, 1.0E-4) T(0, )", stats.halfnorm(0, 100)),
]
RATES = [VAGUE_GAMMA, gamma(0.01, 0.01), gamma(0.1, 0.1), gamma(1, 0.01), positive_uniform(1000), EXPONENTIAL]
RATIOS = [gamma(1, 1), gamma(0.1, 0.1), positive_uniform(20), LOGNORMAL]
SHAPES = [VAGUE_GAMMA, gamma(0.01, 0.01), positive_uniform(50), EXPONENTIAL, LOGNORMAL]
PRECISIONS = [VAGUE_GAMMA, VAGUE_GAMMA, gamma(0.01, 0.01), gamma(1, 0.1)]
STANDARD_DEVIATIONS = [positive_uniform(100), positive_uniform(1000), half_normal(100), half_cauchy(5)]
PROBABILITIES = [
    Prior("dunif(0, 1)", stats.logistic(), special.expit),
    Prior("dbeta(1, 1)", stats.logistic(), special.expit),
    Prior("dbeta(0.5, 0.5)", stats.hypsecant(0, 2), special.expit),
]
