"""Adaptive quasi-Monte Carlo quadrature of a density in a few dimensions.

Sobol points are mapped through a mixture of heavy-tailed components and weighted by density / mixture. The mixture is
fitted to earlier points, with the largest weights clipped so that one point cannot capture it. Unlike a product grid,
the points resolve edges, curved ridges and the marginal distribution of every coordinate.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import qmc

CLIMB_POINTS, CLIMB_STEPS, CLIPPED = 256, 80, 24
SLICES = (0, 0.03, 0.25, 0.75, 0.97, 1)


class Unsure(Exception):
    """The quadrature cannot vouch for its answer."""


@dataclass(frozen=True)
class Component:
    """The distribution of centre + root @ z, where the elements of z are independent t with 2 degrees of freedom."""

    centre: np.ndarray
    root: np.ndarray  # lower triangular

    def widened(self, factor):
        return Component(self.centre, self.root * factor)

    def released(self, axis, centre, spread):
        """The same, but with one coordinate independent of the others, at this centre and spread."""
        covariance, centres = self.root @ self.root.T, self.centre.copy()
        covariance[axis] = covariance[:, axis] = 0
        covariance[axis, axis], centres[axis] = spread**2, centre
        return Component(centres, cholesky(covariance))


@dataclass(frozen=True)
class Rule:
    """Points, and the logs of weights whose sum is the integral."""

    points: np.ndarray
    log_weights: np.ndarray

    @property
    def log_integral(self):
        top = self.log_weights.max()
        return top + np.log(np.exp(self.log_weights - top).sum())

    @property
    def effective_size(self):
        return 1 / np.exp(2 * (self.log_weights - self.log_integral)).sum()

    def clipped_weights(self):
        ceiling = np.sort(self.log_weights[np.isfinite(self.log_weights)])[-CLIPPED:][0]
        weights = np.exp(np.minimum(self.log_weights - ceiling, 0))
        return weights / weights.sum()


def cholesky(covariance):
    try:
        return np.linalg.cholesky(covariance + np.diag(np.diag(covariance)) * 1e-13)
    except np.linalg.LinAlgError:
        raise Unsure("the points collapsed") from None


@cache
def sobol(dimension, count):
    return qmc.Sobol(dimension, seed=0).random(count)


def integrate(log_density, mixture, count, rng):
    """A rule of `count` points, a power of two, from a mixture given as pairs of a share and a component."""
    shares = np.array([share for share, _ in mixture]) / sum(share for share, _ in mixture)
    centres, roots = np.array([c.centre for _, c in mixture]), np.array([c.root for _, c in mixture])
    cube = (sobol(centres.shape[1] + 1, count) + rng.random(centres.shape[1] + 1)) % 1
    chosen, p = np.searchsorted(np.cumsum(shares)[:-1], cube[:, 0]), cube[:, 1:]
    points = centres[chosen] + np.einsum("nij,nj->ni", roots[chosen], (2 * p - 1) / np.sqrt(2 * p * (1 - p)))
    z = np.linalg.inv(roots) @ (np.ascontiguousarray(points.T) - centres[:, :, None])
    kernel = (2 + z * z).prod(axis=1)
    proposal = (shares / np.diagonal(roots, axis1=1, axis2=2).prod(axis=1)) @ (1 / (kernel * np.sqrt(kernel)))
    log_weights = log_density(points) - np.log(proposal * count)
    possible = np.isfinite(log_weights)
    if possible.sum() < CLIPPED:
        raise Unsure("nearly all points are impossible")
    return Rule(points[possible], log_weights[possible])


def fitted(points, weights):
    centre = weights @ points / weights.sum()
    deviations = points - centre
    return Component(centre, cholesky((deviations.T * weights) @ deviations / weights.sum()))


def climb(log_density, component, rng):
    """Refit one component to its own points until it covers a mode, or the integral stops growing."""
    integrals = []
    for _ in range(CLIMB_STEPS):
        rule = integrate(log_density, [(1, component)], CLIMB_POINTS, rng)
        component = fitted(rule.points, rule.clipped_weights())
        integrals.append(rule.log_integral)
        stalled = len(integrals) > 8 and max(integrals[-6:]) < max(integrals[:-6]) + 0.5
        if rule.effective_size > CLIMB_POINTS / 5 or stalled:
            return component
    raise Unsure("no mode was reached")


def slices(rule):
    """A mixture that follows a bent or lopsided density, with a component for each slice along each coordinate."""
    weights = rule.clipped_weights()
    mixture = [(0.3, fitted(rule.points, weights).widened(0.8))]
    for coordinate in rule.points.T:
        order = np.argsort(coordinate)
        for rows in np.split(order, np.searchsorted(np.cumsum(weights[order]), SLICES[1:-1])):
            mass = weights[rows].sum()
            if mass**2 > 8 * (weights[rows] ** 2).sum():
                share = 0.35 * mass**0.5 / rule.points.shape[1]
                mixture.append((share, fitted(rule.points[rows], weights[rows]).widened(0.8)))
    return mixture
