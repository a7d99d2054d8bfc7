"""The exact posterior of a small model, by enumeration of its discrete nodes and quadrature over the rest.

Nothing here uses the engine.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hunt.quadrature import Component, Unsure, cholesky, climb, integrate, slices
from scipy.special import softmax

LEAST_ESS = 1000  # what "Converged" promises
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
RESOLUTIONS = (2048, 4096, 8192, 32768)  # each is compared with its double
SURVEY_POINTS = 1024
NEGLIGIBLE = 1e-12  # a configuration's probability by the survey, below which it gets no more points
HEAVY_TAIL = 12  # the kurtosis above which moments are too noisy to compare
UNDERFLOW = 1e-100


@dataclass(frozen=True)
class Configuration:
    """One value for every discrete node, and the model that is left."""

    probability: float  # under the prior
    values: dict
    priors: dict  # of every continuous parameter
    active: list  # the parameters that reach the data
    log_likelihood: Callable  # of their coordinates, with a row for each point
    # The likelihood is very roughly exp(-|design @ u - response|² / 2). This only says where to start looking.
    design: np.ndarray
    response: np.ndarray

    def log_density(self, u):
        priors = (self.priors[name].distribution.logpdf(u[:, j]) for j, name in enumerate(self.active))
        return np.log(self.probability) + sum(priors) + self.log_likelihood(u)


@dataclass(frozen=True)
class Statistic:
    """A function of one node: its value, its squared distance from a point, or whether it is at most that point."""

    node: str
    kind: str  # "mean", "variance" or "probability"
    point: float = 0.0

    def __call__(self, x):
        if self.kind == "mean":
            return x
        return (x - self.point) ** 2 if self.kind == "variance" else (x <= self.point).astype(float)

    def __str__(self):
        return f"P({self.node} <= {self.point:.4g})" if self.kind == "probability" else f"{self.kind} of {self.node}"


@dataclass(frozen=True)
class Expectation:
    statistic: Statistic
    value: float
    sd: float  # of the statistic under the posterior
    error: float  # the difference between the two resolutions


class Integral:
    """The quadrature of one configuration, which adapts each time that it is refined."""

    def __init__(self, configuration, rng):
        self.configuration, self.rng = configuration, rng
        self.priors = [configuration.priors[name] for name in configuration.active]
        self.centres, self.spreads = np.array([(prior.centre, prior.spread) for prior in self.priors]).T
        starts = list(self.starts())
        modes = [climb(configuration.log_density, start, rng) for start in starts]
        # Plateaus and far tails get points of their own, from the priors and from wider copies of each mode.
        self.guards = [(0.05, Component(self.centres, np.diag(self.spreads))), (0.05, starts[0].widened(2))]
        for mode in modes:
            self.guards += [(0.1, mode), (0.06, mode.widened(4)), (0.03, mode.widened(30))]
            self.guards += [(0.04, mode.released(j, p.centre, p.spread)) for j, p in enumerate(self.priors)]
        self.rule = self.integrate([(0.3, mode) for mode in modes], SURVEY_POINTS)

    def starts(self):
        """Least-squares guesses: one that trusts the data and, if it conflicts with the priors, one that does not."""
        design, response = self.configuration.design, self.configuration.response
        lower, upper = np.array([prior.distribution.support() for prior in self.priors]).T
        for trust in 10.0 ** -np.arange(20):
            covariance = np.linalg.inv(trust * design.T @ design + np.diag(self.spreads**-2))
            centre = covariance @ (trust * design.T @ response + self.centres / self.spreads**2)
            for j in np.flatnonzero((centre < lower) | (centre > upper)):
                centre += covariance[j] / covariance[j, j] * (np.clip(centre[j], lower[j], upper[j]) - centre[j])
            agrees = np.all(np.abs(centre - self.centres) < 2.5 * self.spreads)
            if agrees or trust == 1:
                yield Component(centre, cholesky(covariance))
            if agrees:
                return

    def integrate(self, mixture, count):
        return integrate(self.configuration.log_density, mixture + self.guards, count, self.rng)

    def refine(self, count):
        self.rule = self.integrate(slices(self.rule), count)

    def marginals(self):
        """Each node's values and weights, given the configuration."""
        configuration, weights = self.configuration, softmax(self.rule.log_weights)
        kept = weights > 1e-15
        for name, value in configuration.values.items():
            yield name, np.array([value]), np.ones(1)
        for name, prior in configuration.priors.items():
            if name in configuration.active:
                yield name, prior.inverse_link(self.rule.points[kept, configuration.active.index(name)]), weights[kept]
            else:
                yield name, prior.inverse_link(prior.quantiles), np.full(len(prior.quantiles), 1 / len(prior.quantiles))


def probabilities(integrals):
    return softmax([integral.rule.log_integral for integral in integrals])


def refined_marginals(integrals, count):
    """Each node's values and weights, from `count` new points for a likely configuration and fewer for others."""
    for integral, probability in zip(integrals, probabilities(integrals), strict=True):
        if probability > NEGLIGIBLE:
            integral.refine(count // (1 if probability > 0.1 else 2 if probability > 0.005 else 4))
    pieces = {}
    for integral, probability in zip(integrals, probabilities(integrals), strict=True):
        for name, values, weights in integral.marginals():
            pieces.setdefault(name, []).append((values, probability * weights))
    return {name: tuple(map(np.concatenate, zip(*each, strict=True))) for name, each in pieces.items()}


def statistics(node, values, weights, discrete):
    """What to compare. Probabilities are sound for every posterior, and moments only for one with light tails."""
    if discrete:
        return [Statistic(node, "probability", value) for value in np.unique(values)[:-1]]
    order = np.argsort(values)
    quantiles = values[order[np.searchsorted(np.cumsum(weights[order]), LEVELS)]]
    chosen = [Statistic(node, "probability", point) for point in quantiles if abs(point) > UNDERFLOW]
    mean = weights @ values
    squares = (values - mean) ** 2
    if weights @ squares**2 < HEAVY_TAIL * (weights @ squares) ** 2:
        chosen += [Statistic(node, "mean"), Statistic(node, "variance", mean)]
    return chosen


def expectation(statistic, coarse, fine):
    rough, (values, weights) = coarse[1] @ statistic(coarse[0]), fine
    values = statistic(values)
    value = weights @ values
    return Expectation(statistic, value, np.sqrt(weights @ (values - value) ** 2), abs(value - rough))


@np.errstate(all="ignore")
def reference(configurations):
    """Posterior expectations at the first two resolutions that agree within the Monte Carlo error of a run."""
    rng, discrete = np.random.default_rng(0), configurations[0].values
    integrals = [Integral(configuration, rng) for configuration in configurations]
    for count in RESOLUTIONS:
        coarse, fine = refined_marginals(integrals, count), refined_marginals(integrals, 2 * count)
        expectations = [
            expectation(statistic, coarse[node], fine[node])
            for node in fine
            for statistic in statistics(node, *fine[node], node in discrete)
        ]
        # A few heavy points mean that the rule has only glimpsed some region.
        size = 1 / (probabilities(integrals) ** 2 @ [1 / integral.rule.effective_size for integral in integrals])
        if size > LEAST_ESS and all(each.error <= each.sd / LEAST_ESS**0.5 for each in expectations):
            return expectations
    raise Unsure("two resolutions disagree" if size > LEAST_ESS else "a few points carry the weight")
