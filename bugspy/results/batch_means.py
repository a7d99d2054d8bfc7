"""Split R-hat and effective sample sizes from running statistics, by the method of batch means.

The mean of a long batch of n draws has variance s²/n, where s²/N is that of the mean of all N draws. So the scatter of
the batch means estimates s², and with it the Monte Carlo error and the ESS, N var(x) / s².
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bugspy.runner.recording import Batches, batch_lengths

CELLS_AT_ONCE = 1024  # so that the temporaries stay in the processor's cache
ROUNDING = 1e-9  # a smaller share of a variance is rounding error
# Chains are apart if most of the variance lies between them, and yet each forgets its past within a batch.
LEAST_SHARE_BETWEEN_CHAINS, MOST_SHARE_BETWEEN_BATCHES = 0.5, 0.25


class BatchDiagnostics(NamedTuple):
    """Each has an element for every cell that varies. A cell that never moved has no R-hat and no ESS."""

    rhat: np.ndarray
    ess: np.ndarray
    ess_of_halves: np.ndarray
    """The ESS with half a chain as a batch. It is rough, but sees swings that outlast the shorter batches."""

    degrees: np.ndarray
    """The degrees of freedom of the estimate `ess`."""

    apart: np.ndarray
    """Marks the cells on which the chains have settled in different places, as opposed to wandering slowly."""


def batches_of(draws: np.ndarray, number: int = 16) -> Batches:
    """The running statistics of draws shaped (chain, draw, cell)."""
    count = draws.shape[1]
    means, ends = draws[:, 0] + (draws - draws[:, :1]).mean(axis=1), np.cumsum(batch_lengths(count, number))
    squares = ((draws - means[:, None]) ** 2).sum(axis=1)
    sums = np.stack([batch.sum(axis=1) for batch in np.split(draws, ends[:-1], axis=1)], axis=1)
    return Batches(np.ones(draws.shape[2], bool), count, tuple(means), tuple(squares), tuple(sums))


def usable_lengths(batches: Batches) -> np.ndarray:
    """The number of draws in each batch, or zero if its sum is not known."""
    lengths = batch_lengths(batches.count, len(batches.sums[0]))
    return np.where(np.cumsum(lengths) - lengths >= batches.unbatched, lengths, 0)


def diagnose_batches(batches: Batches) -> BatchDiagnostics:
    """At least two batches must be usable."""
    lengths, (mean, variance) = usable_lengths(batches), batches.pooled()
    used, parts = np.flatnonzero(lengths), [np.empty((5, 0))]
    with np.errstate(all="ignore"):
        sd = np.sqrt(np.where(np.isfinite(variance) & (variance > 0), variance, np.nan))
        for start in range(0, len(mean), CELLS_AT_ONCE):
            cells = slice(start, start + CELLS_AT_ONCE)
            means = np.stack([sums[used, cells] for sums in batches.sums]) / lengths[used, None]
            parts.append(_diagnose((means - mean[cells]) / sd[cells], lengths[used].astype(float)))
    rhat, ess, ess_of_halves, degrees, apart = np.hstack(parts)
    return BatchDiagnostics(rhat, ess, ess_of_halves, degrees, apart > 0)


def _diagnose(means: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The batch means are shaped (chain, batch, cell), and measured from the cell's mean in units of its sd."""
    chains, batches, _ = means.shape
    size, count = chains * lengths.sum(), chains * batches
    terms = lengths[:, None] * means**2
    scatter = terms.sum(axis=(0, 1))
    ess = size / np.maximum(scatter / (count - 1), 1 / np.log10(size))
    # Satterthwaite's approximation: it gives two for a rare event, all of whose scatter comes from one batch.
    spread = np.einsum("cbk,cbk->k", terms, terms) - scatter**2 / count
    degrees = np.fmin(2 * scatter**2 / np.maximum(spread, 0), count - 1)

    def between(part: slice) -> np.ndarray:
        """The sum of squares that the chains' means over these batches account for."""
        return np.asarray((np.einsum("b,cbk->ck", lengths[part], means[:, part]) ** 2).sum(0) / lengths[part].sum())

    halves, total = 2 * chains, size - 1
    of_halves, of_chains = between(slice(batches // 2)) + between(slice(batches // 2, None)), between(slice(None))
    within = np.where(total - of_halves < ROUNDING * total, 0, total - of_halves) / (size - halves)
    rhat = np.sqrt(1 + (of_halves / (halves - 1) / within - 1) * halves / size)
    settled = scatter - of_chains < MOST_SHARE_BETWEEN_BATCHES * (total - of_chains) + ROUNDING * total
    apart = settled & (of_chains > LEAST_SHARE_BETWEEN_CHAINS * total)
    return np.array([rhat, ess, size * (halves - 1) / of_halves, degrees, apart])


def beyond_chance(ratios: np.ndarray, degrees: np.ndarray, rate: float) -> np.ndarray:
    """Estimated variances as ratios to their limit, each divided by the factor that chance alone would explain.

    The largest of many estimates is far above the truth. A ratio that is truly one is estimated as chi-squared over its
    degrees of freedom, so the kth most extreme of n is divided by the upper qk/n quantile of that. A result above one
    is a discovery in Benjamini and Hochberg's procedure, at the false discovery `rate` q.
    """
    suspects, result = np.flatnonzero(ratios > 1), ratios.copy()
    # The cube root of such an estimate is nearly normal (Wilson and Hilferty).
    variance = 2 / (9 * degrees[suspects])
    scores = (np.cbrt(ratios[suspects]) - (1 - variance)) / np.sqrt(variance)
    order = np.argsort(-scores, kind="stable")
    suspects, variance = suspects[order], variance[order]
    levels = rate * np.arange(1, len(suspects) + 1) / np.count_nonzero(~np.isnan(ratios))
    by_chance = (1 - variance - ndtri(levels) * np.sqrt(variance)) ** 3
    # Every cell that is more extreme than a discovery is one too.
    result[suspects] = np.maximum.accumulate((ratios[suspects] / np.maximum(by_chance, 1))[::-1])[::-1]
    return result
