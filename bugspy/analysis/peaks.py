"""Climbing a surface from many starts, and the curvature at the top."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from bugspy.analysis.surface import Surface, slopes

MOST_ITERATIONS, MOST_POLISHES = 500, 6
STALLED = 1.0  # a slope at the end of a climb
SAME_HEIGHT = 1e-3
FLAT = 1e-7  # an eigenvalue of the information, once that has a unit diagonal
STEEPEST_AT_A_PEAK = 1e-3  # the gain that a Newton step still promises


@dataclass(frozen=True, eq=False)
class Summit:
    height: float
    parameters: np.ndarray
    point: np.ndarray  # with the effects
    is_level: bool = True  # or else the climb stalled on a slope


def climb(surface: Surface, start: np.ndarray) -> Summit:
    def depth(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = surface.with_gradient(parameters)
        # The line search steps back from a cliff only if it has a finite height.
        return min(-value, 1e300), -gradient

    with np.errstate(all="ignore"):
        found = optimize.minimize(
            depth, start, jac=True, method="BFGS", options={"maxiter": MOST_ITERATIONS, "gtol": 1e-4}
        )
        is_level = abs(found.jac @ found.hess_inv @ found.jac) < STEEPEST_AT_A_PEAK and abs(found.jac).max() < STALLED
    return Summit(surface.value(found.x), found.x, surface.point.copy(), bool(is_level))


@dataclass(frozen=True, eq=False)
class Curvature:
    """The covariance is `axes @ axes.T`. Along the columns of `flat` the surface has no peak."""

    summit: Summit
    axes: np.ndarray
    flat: np.ndarray
    is_stationary: bool


def polish(surface: Surface, summit: Summit, bounded: np.ndarray) -> Curvature:
    """Newton's steps, with differences scaled to the standard errors. A `bounded` coordinate may run to its edge."""
    surface.point = summit.point.copy()
    here, first_steps, gain = summit.parameters, surface.steps.copy(), math.inf
    for number in range(MOST_POLISHES):
        height, gradient = surface.with_gradient(here)
        information = -slopes(lambda point: surface.with_gradient(point)[1], here, surface.steps)
        axes, flat = principal_axes((information + information.T) / 2, bounded)
        step = axes @ (axes.T @ gradient)
        gain, curvatures = float(step @ gradient), np.abs(np.diag(information))
        surface.steps = 10 * first_steps / np.sqrt(np.where(bounded, np.maximum(curvatures, 1), curvatures + 1e-30))
        if number and gain < 1e-10:
            break
        here = next((here + step / k for k in (1, 2, 8, 64) if surface.value(here + step / k) >= height), here)
    surface.steps = first_steps
    top = Summit(surface.value(here), here, surface.point.copy())
    return Curvature(top, axes, flat, gain < STEEPEST_AT_A_PEAK and np.abs(flat.T @ gradient).max(initial=0) < 0.01)


def principal_axes(information: np.ndarray, bounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those along which the surface is curved, each one standard error long, and those along which it is flat."""
    diagonal = np.diag(information)
    inside = diagonal > np.where(bounded, 1e-3, 0)
    scales = np.eye(len(diagonal))[:, inside] / np.sqrt(diagonal[inside])
    values, vectors = np.linalg.eigh(scales.T @ information @ scales)
    curved = values > FLAT
    flat = np.hstack([np.eye(len(diagonal))[:, ~inside], scales @ vectors[:, ~curved]])
    return scales @ vectors[:, curved] / np.sqrt(values[curved]), flat
