"""Linear interpolation between points that may come in any order."""

from math import inf

import numpy as np

from bugspy.library.registry import function
from bugspy.library.tensor import Tensor, require_same_shape
from bugspy.native.expression import Expr
from bugspy.native.functions import clip, greatest, integer, least, select, total

FEWEST_POINTS_TO_SEARCH = 24


@function("interp.lin", [0, 1, 1])
def interpolate(at: Expr, x: Tensor, y: Tensor) -> Expr:
    """Straight lines between neighbouring points, flat beyond the ends. Two points with the same x make a step."""
    require_same_shape("the coordinates of interp.lin", x, y)
    points, heights = x.constant(), y.constant()
    if points is None:
        return _between_neighbours(at, x, y)
    if (np.diff(points) < 0).any():
        along = np.arange(len(points))
        order = np.lexsort((-along if points[0] > points[-1] else along, points))
        return interpolate(at, Tensor.of(points[order]), Tensor.of(order).map(lambda k: y[integer(k)]))
    if heights is None or len(points) < FEWEST_POINTS_TO_SEARCH or not (np.diff(points) > 0).all():
        return _by_rises(at, x, y)
    slopes, segment = Tensor.of(np.diff(heights) / np.diff(points)), _segment_of(at, points)
    return Tensor.of(heights)[segment] + slopes[segment] * (
        clip(at, points[0], points[-1]) - Tensor.of(points)[segment]
    )


def _by_rises(at: Expr, x: Tensor, y: Tensor) -> Expr:
    """For increasing x: the first height, plus the share of each segment's rise that lies below `at`."""

    def rise(k: Expr) -> Expr:
        share = select(at >= x[k + 1], 1.0, select(at <= x[k], 0.0, (at - x[k]) / (x[k + 1] - x[k])))
        return share * (y[k + 1] - y[k])

    return y[0] + total(x.size - 1, rise)


def _between_neighbours(at: Expr, x: Tensor, y: Tensor) -> Expr:
    """For x in an order that is not known in advance: the line between the nearest points on either side."""
    count, direction = x.size, select(x[0] > x[x.size - 1], -1.0, 1.0)
    below = greatest(count, lambda k: select(x[k] <= at, x[k], x.reduce("least")))
    above = least(count, lambda k: select(x[k] > at, x[k], x.reduce("greatest")))
    left = greatest(count, lambda k: select(x[k] == below, direction * k, -inf))
    right = least(count, lambda k: select(x[k] == above, direction * k, inf))

    def point(place: Expr) -> list[Expr]:
        # A sum has a gradient, where an unknown index has none.
        return [total(count, lambda k, side=side: select(direction * k == place, side[k], 0.0)) for side in (x, y)]

    (x0, y0), (x1, y1), is_inside = point(left), point(right), above > below
    share = select(is_inside, (at - x0) / select(is_inside, x1 - x0, 1.0), select(at < below, 1.0, 0.0))
    return y0 + share * (y1 - y0)


def _segment_of(at: Expr, points: np.ndarray) -> Expr:
    """By bisection: the last point at or below `at`, counted from 0, other than the very last."""
    halvings, segment = (len(points) - 2).bit_length(), integer(0)
    # No number, not even infinity, is at or above the NaN that pads the table.
    starts = Tensor.of(np.pad(points[:-1], (0, 2**halvings + 1 - len(points)), constant_values=np.nan))
    for power in reversed(range(halvings)):
        segment = select(at >= starts[segment + 2**power], segment + 2**power, segment)
    return segment
