"""Distributions of the outcome, given a linear predictor eta and a second parameter's log or logit, omega."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln, log_expit, log_ndtr

TRIALS, DEGREES = 6, 4
LARGEST_EXPONENT = 600  # beyond which each likelihood is flat or nil, and exp would overflow


@dataclass(frozen=True)
class Likelihood:
    """The log densities may lack terms in y alone. They are written out because SciPy's are several times slower."""

    name: str
    text: str  # with mu[i] for the inverse link of eta, and {0} for the second parameter
    link: str
    distribution: Callable  # of eta and omega, from SciPy
    log_density: Callable  # of y, eta and omega
    baselines: tuple  # typical values of eta
    noise: float  # roughly the standard error of eta from one observation
    second: str = ""  # "precision", "shape" or "occupancy"
    log_survival: Callable | None = None
    limits: tuple = ()  # which of "censored" and "truncated" it may be


def exp(x):
    return np.exp(np.clip(x, -LARGEST_EXPONENT, LARGEST_EXPONENT))


def log_icloglog(eta):
    return np.log(-np.expm1(-exp(eta)))


# The logs of the probabilities of success and of failure.
LINKS = {
    "logit": (log_expit, lambda eta: log_expit(-eta)),
    "probit": (log_ndtr, lambda eta: log_ndtr(-eta)),
    "cloglog": (log_icloglog, lambda eta: -exp(eta)),
}


def binomial(link, trials):
    success, failure = LINKS[link]
    return Likelihood(
        f"{'Bernoulli' if trials == 1 else 'binomial'} {link}",
        "dbern(mu[i])" if trials == 1 else f"dbin(mu[i], {trials})",
        link,
        lambda eta, _: stats.binom(trials, np.exp(success(eta))),
        lambda y, eta, _: y * success(eta) + (trials - y) * failure(eta),
        (-1.5, -0.5, 0, 0.5),
        (2.2 if link == "logit" else 1.4) / trials**0.5,
    )


def normal(y, mean, omega):
    return omega / 2 - exp(omega) / 2 * (y - mean) ** 2


def normal_survival(y, mean, omega):
    return log_ndtr((mean - y) * exp(omega / 2))


def poisson(y, eta, _):
    return y * np.maximum(eta, -LARGEST_EXPONENT) - exp(eta)


def negative_binomial(y, eta, omega):
    size, log_failure = exp(omega), log_expit(eta - omega)
    return size * log_expit(omega - eta) + y * log_failure - betaln(size, y + 1) - np.log(size + y)


def gamma(y, eta, omega):
    shape = exp(omega)
    return shape * (omega - eta + np.log(y) - y * exp(-eta)) - gammaln(shape)


def weibull_survival(y, eta, omega):
    return -exp(eta + exp(omega) * np.log(y))


def with_extra_zeros(log_density):
    """Sum out each observation's label. The density must be whole at y = 0, with no term left out."""

    def inflated(y, eta, omega):
        present = log_expit(omega) + log_density(y, eta, None)
        present[..., y == 0] = np.logaddexp(present[..., y == 0], log_expit(-omega))
        return present

    return inflated


NORMAL = Likelihood(
    "normal",
    "dnorm(mu[i], {0})",
    "",
    lambda eta, omega: stats.norm(eta, exp(-omega / 2)),
    normal,
    (0, 3, 20),
    1,
    "precision",
    normal_survival,
    ("censored", "truncated"),
)
POISSON = Likelihood(
    "Poisson",
    "dpois(mu[i])",
    "log",
    lambda eta, _: stats.poisson(exp(eta)),
    poisson,
    (-1, 0.5, 1, 2, 4),
    0.6,
    log_survival=lambda y, eta, _: log_icloglog(eta),  # only ever asked at y = 0
    limits=("truncated",),
)
LOGISTIC, BINOMIAL = binomial("logit", 1), binomial("logit", TRIALS)
LIKELIHOODS = [
    *(NORMAL, NORMAL, NORMAL, POISSON, POISSON, LOGISTIC, LOGISTIC, BINOMIAL),
    *(binomial(link, trials) for link in ("probit", "cloglog") for trials in (1, TRIALS)),
    Likelihood(
        "t",
        f"dt(mu[i], {{0}}, {DEGREES})",
        "",
        lambda eta, omega: stats.t(DEGREES, eta, exp(-omega / 2)),
        lambda y, eta, omega: omega / 2 - (DEGREES + 1) / 2 * np.log1p(exp(omega) * (y - eta) ** 2 / DEGREES),
        (0, 3, 20),
        1.2,
        "precision",
    ),
    Likelihood(
        "lognormal",
        "dlnorm(mu[i], {0})",
        "",
        lambda eta, omega: stats.lognorm(exp(-omega / 2), scale=exp(eta)),
        lambda y, eta, omega: normal(np.log(y), eta, omega),
        (0, 4),
        1,
        "precision",
        lambda y, eta, omega: normal_survival(np.log(y), eta, omega),
        ("censored", "truncated"),
    ),
    Likelihood(
        "negative binomial",
        "dnegbin({0} / ({0} + mu[i]), {0})",
        "log",
        lambda eta, omega: stats.nbinom(exp(omega), expit(omega - eta)),
        negative_binomial,
        (1, 3),
        0.9,
        "shape",
    ),
    Likelihood(
        "gamma",
        "dgamma({0}, {0} / mu[i])",
        "log",
        lambda eta, omega: stats.gamma(exp(omega), scale=exp(eta - omega)),
        gamma,
        (0, 5),
        0.8,
        "shape",
    ),
    Likelihood(
        "exponential",
        "dexp(mu[i])",
        "log",
        lambda eta, _: stats.expon(scale=exp(-eta)),
        lambda y, eta, _: eta - y * exp(eta),
        (-5, -2, 0),
        1,
        log_survival=lambda y, eta, _: -y * exp(eta),
        limits=("censored", "truncated"),
    ),
    Likelihood(
        "Weibull",
        "dweib({0}, mu[i])",
        "log",
        lambda eta, omega: stats.weibull_min(exp(omega), scale=exp(-eta / exp(omega))),
        lambda y, eta, omega: omega + eta + exp(omega) * np.log(y) + weibull_survival(y, eta, omega),
        (-5, -2, 0),
        1,
        "shape",
        weibull_survival,
        ("censored",),
    ),
    Likelihood(
        "zero-inflated Poisson",
        "dpois(z[i] * mu[i])\nz[i] ~ dbern({0})",
        "log",
        POISSON.distribution,
        with_extra_zeros(poisson),
        (0.5, 1, 2),
        0.9,
        "occupancy",
    ),
    Likelihood(
        "occupancy",
        f"dbin(z[i] * mu[i], {TRIALS})\nz[i] ~ dbern({{0}})",
        "logit",
        BINOMIAL.distribution,
        with_extra_zeros(BINOMIAL.log_density),
        (-1, 0),
        1.3,
        "occupancy",
    ),
]
