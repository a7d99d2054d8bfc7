"""The predictive density of held-out observations: the mean of their likelihood over the draws of a fit to the rest.

If an observation is far more precise than the unknown u that it measures, hardly any draw of u comes near it, and the
mean is mostly noise. Then u is integrated out at each draw of the others (Vehtari and others 2016): with f(u) the
density of the fitted model, the likelihood p(y | u) gives way to the integral of f(u) p(y | u) over that of f(u).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.draws import Block, PerDraw, Posterior, unknown_cells
from bugspy.analysis.labels import log_sum_exp
from bugspy.analysis.likelihood import Likelihood, cells_needed
from bugspy.graph.groups import Factor, log_joint
from bugspy.graph.reads import rows_touching
from bugspy.graph.stages import in_order, needed_by, reached_from, run_forward
from bugspy.native.builder import store
from bugspy.native.expression import Expr
from bugspy.runner.monitors import DRAWS
from bugspy.samplers.collapsing.sums import without_nan

if TYPE_CHECKING:
    from bugspy.fit import Fit

BATCHES = 5  # in each chain, for the Monte Carlo error
ENOUGH_WEIGHTS, FEWEST_WEIGHTS = 100, 5  # effective numbers of draws; with fewer than the last, no error can be told
ENOUGH_SHARE = 0.1  # of all the draws, in a run too short to have that many
DRAWS_TO_INTEGRATE, MOST_TERMS, MOST_TRIES = 400, 200, 3
# The nodes are at sinh(t) for even steps in t, so one grid suits every width from 1e-9 to 1000 posterior sds.
FINEST, REACH, SPACING = 1e-9, 28.4, 0.4
ZOOMS, POINTS_IN_A_ZOOM = 12, 9


@dataclass(frozen=True, eq=False)
class Scores:
    """By observation: the log of the mean likelihood, that of each batch of draws, and the effective draws."""

    logs: np.ndarray
    batches: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(blocks: Iterable[np.ndarray], length: int) -> "Scores":
        """From log likelihoods shaped (chain, draw, observation), of which there are `length` draws in all."""
        count, done, sums, squares = min(BATCHES, length), 0, dict[int, np.ndarray](), np.array(-np.inf)
        batch_of = np.arange(length) * count // length
        for logs in blocks:
            own, done = batch_of[done:][: logs.shape[1]], done + logs.shape[1]
            for batch in np.unique(own).tolist():
                sums[batch] = np.logaddexp(sums.get(batch, -np.inf), log_sum_exp(logs[:, own == batch], 1))
            squares = np.logaddexp(squares, log_sum_exp(2 * np.concatenate(logs), 0))
        total = log_sum_exp(np.concatenate(list(sums.values())), 0)
        batches = np.concatenate([each - np.log(np.sum(batch_of == batch)) for batch, each in sums.items()])
        with np.errstate(invalid="ignore"):
            weights = np.nan_to_num(np.exp(2 * total - squares))
        return Scores(total - np.log(length * len(sums[0])), batches, weights)

    @property
    def variance(self) -> float:
        """The Monte Carlo variance of the sum of the `logs`, by batch means and the delta method."""
        if (self.weights < FEWEST_WEIGHTS).any() or len(self.batches) < 2:
            return np.inf
        return float(np.exp(self.batches - self.logs).sum(axis=1).var(ddof=1) / len(self.batches))


class Scorer:
    """`likelihood` may sum labels out, and `conditional` sums none."""

    def __init__(self, likelihood: Likelihood, conditional: Likelihood) -> None:
        self._likelihood, self._conditional, graph = likelihood, conditional, conditional.graph
        self._readers = np.zeros(graph.layout.size)
        for read in (read for factor in graph.factors for read in factor.reads):
            np.add.at(self._readers, read.cells, max(1, read.row.size / max(1, len(read.cells))))
        self._continuous = unknown_cells(graph) & (not any(g.is_cut for stage in graph.stored for g in stage.groups))
        self._continuous[conditional.censored] = False
        for group in graph.unknowns:
            self._continuous[group.cells.items] &= not (group.distribution.support.whole or group.has_tied_elements)
        self._continuous &= self._readers <= MOST_TERMS
        reached, self._can_integrate = self._continuous.copy(), np.zeros(conditional.size, bool)
        reached_from(graph.stored, reached)
        for factor, numbers in conditional.numbers.items():
            self._can_integrate[numbers[rows_touching(factor.reads, reached, factor.size)]] = True

    def __call__(self, fit: "Fit", held_out: np.ndarray) -> Scores:
        likelihood = self._likelihood
        posterior = Posterior(fit, likelihood.compiled.given)
        blocks = (likelihood.pointwise(*each)[..., held_out] for each in posterior.blocks(likelihood.compiled.width))
        scores, few = Scores.of(blocks, posterior.length), None
        enough = min(ENOUGH_WEIGHTS, ENOUGH_SHARE * posterior.chains * posterior.length)
        for place in np.flatnonzero((scores.weights < enough) & self._can_integrate[held_out]):
            for integral in self._integrals(np.flatnonzero(held_out)[place], held_out):
                few = few or _few_draws(fit, self._conditional)
                found = Scores.of([integral(*few)[..., None]], few[1][1])
                if found.weights[0] > scores.weights[place] and len(found.batches) == len(scores.batches):
                    scores.logs[place], scores.weights[place] = found.logs[0], found.weights[0]
                    scores.batches[:, place] = found.batches[:, 0]
                if scores.weights[place] >= enough:
                    break
        return scores

    def _integrals(self, number: int, held_out: np.ndarray) -> Iterable["_Integral"]:
        """Over each of the unknowns that an observation has most to itself."""
        graph, numbers = self._conditional.graph, self._conditional.numbers
        own = [factor.take(rows) for factor, each in numbers.items() if (rows := each == number).any()]
        cells = np.flatnonzero(cells_needed(graph, own) & self._continuous)
        for cell in cells[np.argsort(self._readers[cells], kind="stable")][:MOST_TRIES]:
            reached = np.arange(graph.layout.size) == cell
            reached_from(graph.stored, reached)
            rows = {factor: rows_touching(factor.reads, reached, factor.size) for factor in graph.factors}
            rows |= {factor: rows[factor] & ~held_out[each] for factor, each in numbers.items()}
            if sum(marks.sum() for marks in rows.values()) <= MOST_TERMS:
                fitted = [factor.take(marks) for factor, marks in rows.items() if marks.any()]
                yield _Integral(self._conditional, cell, fitted, own)


def _few_draws(fit: "Fit", likelihood: Likelihood) -> tuple[Block, tuple[int, int]]:
    """Of every unknown that is sampled."""
    graph = likelihood.graph
    names = {
        group.variable.name for group in graph.unknowns if not np.isin(group.cells.items, likelihood.censored).all()
    }
    posterior = Posterior(fit, sorted(names), DRAWS_TO_INTEGRATE)
    blocks = [{name: np.array(draws) for name, draws in block.items()} for block, _ in posterior.blocks(0)]
    joined = {name: np.concatenate([block[name] for block in blocks], axis=1) for name in names}
    return joined, (posterior.chains, posterior.length)


class _Integral:
    """The log likelihood of one observation with one `cell` integrated out, given the `fitted` terms that read it."""

    def __init__(self, likelihood: Likelihood, cell: int, fitted: list[Factor], own: list[Factor]) -> None:
        graph, read = likelihood.graph, np.zeros(likelihood.graph.layout.size, bool)
        for each in (each for factor in (*fitted, *own) for each in factor.reads):
            read[each.cells] = True
        stored = [group.take(rows) for group, rows in needed_by(graph.stored, read).items() if rows.any()]

        def body(number: Expr) -> None:
            run_forward(in_order(stored, graph.layout))
            store(DRAWS[2 * number], without_nan(log_joint(fitted)))
            store(DRAWS[2 * number + 1], without_nan(log_joint(own)))

        self._compiled = PerDraw(graph, read & unknown_cells(graph), 2, body)
        self._column = int(np.flatnonzero(self._compiled.cells == cell)[0])

    def __call__(self, block: Block, shape: tuple[int, int]) -> np.ndarray:
        given = np.concatenate(self._compiled.gathered(block, shape))
        centres = given[:, self._column]

        def logs(points: np.ndarray) -> np.ndarray:
            states = np.repeat(given, points.shape[1], axis=0)
            states[:, self._column] = points.ravel()
            return self._compiled.at(states).reshape(*points.shape, 2)

        spread = centres.std() or 1.0
        with np.errstate(all="ignore"):
            both = _log_integral(lambda points: logs(points).sum(axis=2), centres, spread)
            ratio = both - _log_integral(lambda points: logs(points)[..., 0], centres, spread)
        return np.where(np.isfinite(ratio), ratio, -np.inf).reshape(shape)


def _log_integral(log_density: Callable[[np.ndarray], np.ndarray], centres: np.ndarray, spread: float) -> np.ndarray:
    """For each row, by the trapezoid rule about its mode. The grids are staggered, so errors at an edge cancel."""
    rows = np.arange(len(centres))
    steps = np.arange(-REACH, REACH, SPACING) + SPACING * (rows[:, None] * 0.618034 % 1)
    offsets = FINEST * spread * np.sinh(steps)
    points = centres[:, None] + offsets
    for _ in range(ZOOMS):
        best = log_density(points).argmax(axis=1).clip(1, points.shape[1] - 2)
        points = np.linspace(points[rows, best - 1], points[rows, best + 1], POINTS_IN_A_ZOOM, axis=1)
    widths = FINEST * spread * SPACING * np.cosh(steps)
    return log_sum_exp(log_density(points.mean(axis=1)[:, None] + offsets) + np.log(widths), 1)
