"""All the whole solutions of some linear equations, as the paths through a layered graph of partial sums."""

from dataclasses import dataclass

import numpy as np

from bugspy.native.evaluation import distinct

MOST_CANDIDATES = 8_000_000  # partial sums that are held at once, while a layer is made


@dataclass(frozen=True)
class Layer:
    """The choices of one unknown. Edge e leaves node `tails[e]`, gives it `values[e]`, and enters `heads[e]`.

    The heads are numbered as the next layer's tails. The first layer has one tail, and the last one head.
    """

    tails: np.ndarray
    heads: np.ndarray
    values: np.ndarray


def _reach(weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each unknown can add to each equation."""
    with np.errstate(invalid="ignore"):
        ends = [np.where(weights == 0, 0, weights * end) for end in (lower, upper)]
    return np.minimum(*ends), np.maximum(*ends)


def _of_the_others(parts: np.ndarray, infinity: float) -> np.ndarray:
    """Each row's sum without each of its entries in turn."""
    unbounded = np.isinf(parts)
    finite = np.where(unbounded, 0, parts)
    return np.where(unbounded.sum(axis=1)[:, None] > unbounded, infinity, finite.sum(axis=1)[:, None] - finite)


def _narrowed(weights: np.ndarray, totals: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    """The bounds that the equations leave. One equation may bound an unknown that then bounds those of the next."""
    for _ in range(len(totals) + 1):
        least, most = _reach(weights, lower, upper)
        rests = _of_the_others(least, -np.inf), _of_the_others(most, np.inf)
        ends = [(totals[:, None] - rest) / np.where(weights == 0, 1, weights) for rest in rests]
        lower = np.maximum(lower, np.ceil(np.minimum(*ends)).max(axis=0, where=weights != 0, initial=-np.inf))
        upper = np.minimum(upper, np.floor(np.maximum(*ends)).min(axis=0, where=weights != 0, initial=np.inf))
        if np.isfinite(upper - lower).all():
            break
    return lower, upper


def trellis(
    weights: np.ndarray, totals: np.ndarray, lower: np.ndarray, upper: np.ndarray, most_edges: int
) -> list[Layer] | None:
    """A layer for each column of `weights`. None if there is no solution, or if they need too many edges."""
    lower, upper = _narrowed(weights, totals, lower, upper)
    least, most = _reach(weights, lower, upper)
    owed, layers, edges = totals[None], [], 0  # a node is what each equation is still owed
    for k in range(weights.shape[1]):
        if not 0 < (upper[k] - lower[k] + 1) * owed.size <= MOST_CANDIDATES:
            return None
        values = np.arange(lower[k], upper[k] + 1).astype(np.int64)
        left = owed[:, None] - values[:, None] * weights[:, k]
        payable = (left >= least[:, k + 1 :].sum(axis=1)) & (left <= most[:, k + 1 :].sum(axis=1))
        tails, chosen = np.nonzero(payable.all(axis=2))
        if not tails.size or (edges := edges + len(tails)) > most_edges:
            return None
        first, heads = distinct(list(left[tails, chosen].T), len(tails))
        owed = left[tails[first], chosen[first]]
        layers.append(Layer(tails, heads, values[chosen]))
    return _without_dead_ends(layers)


def _without_dead_ends(layers: list[Layer]) -> list[Layer]:
    kept, alive = [], np.zeros(1, int)
    for layer in reversed(layers):
        onward = np.isin(layer.heads, alive)
        heads = np.searchsorted(alive, layer.heads[onward])
        alive, tails = np.unique(layer.tails[onward], return_inverse=True)
        kept.append(Layer(tails, heads, layer.values[onward]))
    return kept[::-1]
