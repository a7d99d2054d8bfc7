"""Posteriors that press against a limit of a uniform prior, which then decides the answer."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from bugspy.graph.groups import Drawn, OnValue
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import evaluate
from bugspy.native.expression import Expr
from bugspy.native.functions import real
from bugspy.runner.recording import Concern
from bugspy.runner.starts import Starter

EDGE, CROWDED, PILED_UP = 0.05, 0.04, 0.1  # a share of a uniform's range, and two of the draws in it
NEAR = 0.3  # sds of the draws
MANY_UNITS = 20
FAR_BEYOND = 30  # times a limit


def _crowd_allowed_at_one(group: Drawn, limit: float, starter: Starter, state: np.ndarray) -> float:
    """1 and -1 are natural limits of a probability or a correlation, but not of an sd.

    The two kinds are told apart by what a value far beyond the limit would do to the other nodes.
    """
    moved = state.copy()
    moved[group.cells.items] = FAR_BEYOND * limit
    states, is_spread = [{STATE: starter.completed(each, 0)[0]} for each in (state, moved)], False
    for child in (other for other in starter.graph.drawn if other is not group):
        needs = [condition.holds for condition in child.conditions if not isinstance(condition, OnValue)]
        for holds in (*needs, child.log_density < inf):
            before, after = (evaluate(holds, child.row, each) for each in states)
            if (before & ~after).any():
                return inf
        precision = dict(zip(child.distribution.domains, child.parameters, strict=False)).get("precision")
        if isinstance(precision, Expr):
            before, after = (evaluate(precision, child.row, each) for each in states)
            is_spread |= not np.array_equal(before, after)
    # Anything else may be a fraction, which is no worse for being spread over all of its range.
    return CROWDED if is_spread else PILED_UP


def against_limits(group: Drawn, draws: np.ndarray, starter: Starter, state: np.ndarray) -> Iterator[Concern]:
    """For a flat density between fixed limits, unless it also describes data, and so is not a prior."""
    if (group.variable.known & group.variable.stochastic).any():
        return
    limits = [real(end) for end in group.distribution.limits(*group.parameters)]
    if STATE in group.log_density.free or group.distribution.support.whole or any(end.known is None for end in limits):
        return
    lower, upper = (evaluate(end, group.row) for end in limits)
    if group.distribution.support.rank or not np.isfinite(upper - lower).all():
        return
    cells = np.unravel_index(group.elements.items, group.variable.shape) if group.variable.shape else ()
    index: tuple[Any, ...] = (slice(None), slice(None, None, 1 + draws.shape[1] // 2000), *cells)
    x = np.asarray(draws[index]).reshape(-1, group.size)
    near = np.minimum(EDGE * (upper - lower), NEAR * x.std(axis=0))
    for limit in (lower, upper):
        natural = (limit == 0) | (limit == group.distribution.support.upper)
        crowds = np.where(natural, 0, (abs(x - limit) <= near).mean(axis=0))
        row = int(crowds.argmax())
        # Of many units spread over a range, such as animals over a study area, some do lie near its ends.
        crowd, allowed = (crowds.mean(), PILED_UP) if group.size > MANY_UNITS else (crowds[row], CROWDED)
        if crowd > allowed and abs(limit[row]) == 1:
            allowed = max(allowed, _crowd_allowed_at_one(group, limit[row], starter, state))
        if crowd > allowed:
            text = f"{group.node_name(row)} presses against {limit[row]:g}, a limit of its uniform prior"
            yield Concern(
                f"{text}, so the answer depends on that limit. Try a wider one.", (group.variable.name,), "warns"
            )
