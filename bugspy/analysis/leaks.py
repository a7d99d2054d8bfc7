"""Observations that rule out values of the unknowns, as a count rules out smaller totals.

No draw has such values, though the fit without the observation would. So reweighting the draws cannot leave it out:
what it says leaks into its own prediction, and Pareto k does not show that.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.draws import Posterior, by_variable, cells_of
from bugspy.analysis.generative import dummy_outcomes
from bugspy.analysis.labels import MOST_VALUES
from bugspy.analysis.likelihood import Likelihood, cells_needed
from bugspy.graph.graph import Graph
from bugspy.graph.groups import OnValue
from bugspy.native.expression import ZERO

if TYPE_CHECKING:
    from bugspy.fit import Fit

DRAWS_TO_PROBE, PROBES_OF_SINGLE_CELLS, FEWEST_FOR_A_CELL = 400, 8000, 20
STEP_IN_SDS = 0.5
LEAST_HEADROOM = 10


def ranges_to_sum(fit: "Fit", graph: Graph) -> dict[str, range]:
    """For counts that have too many values to sum over: from the least possible to well beyond the largest draw."""
    ranges = {}
    for name in dict.fromkeys(g.variable.name for g in graph.unknowns if g.distribution.support.whole):
        cells = np.concatenate([group.cells.items for group in graph.unknowns if group.variable.name == name])
        bounds = graph.bounds.of_cells(cells)
        if np.isfinite(bounds.lower) and bounds.upper - bounds.lower >= MOST_VALUES:
            most = max(np.nanmax(block[name]) for block, _ in Posterior(fit, [name]).blocks(0))
            ranges[name] = range(int(bounds.lower), int(min(1.5 * most + LEAST_HEADROOM, bounds.upper)) + 1)
    return ranges


class Leaks:
    """Found by moving the unknowns a step from their draws, to see which observations then become impossible.

    `observations` marks those. `totals` marks the ones that fix a sum of unknowns, which cannot be held out.
    """

    def __init__(self, fit: "Fit", likelihood: Likelihood) -> None:
        self._likelihood, graph = likelihood, likelihood.graph
        self.observations, self.totals, self._real = np.zeros((3, likelihood.size), bool)
        self.variables: list[str] = []
        dummies, bounded = dummy_outcomes(graph), np.zeros(graph.layout.size, bool)
        for factor, numbers in likelihood.numbers.items():
            self._real[numbers] = factor.source.variable.name not in dummies
            if factor.source.distribution.fixes_total:
                self.totals[numbers] = True
                self.variables += by_variable(graph, cells_needed(graph, [factor]))
            limits = tuple(each for each in factor.conditions if isinstance(each, OnValue))
            bounded |= cells_needed(graph, [replace(factor, log_density=ZERO, conditions=limits)])
        whole = {group.variable.name for group in graph.unknowns if group.distribution.support.whole}
        whole -= {each.variable.name for each in likelihood.sums if len(each.cells) == each.variable.size}
        if self.totals.any() or not (candidates := whole | by_variable(graph, bounded).keys()):
            return
        if not (names := [name for name in likelihood.compiled.given if name in candidates]):
            return
        posterior = Posterior(fit, likelihood.compiled.given, DRAWS_TO_PROBE)
        for block, shape in posterior.blocks(likelihood.compiled.width):
            draws = {name: values.reshape(shape[0] * shape[1], -1) for name, values in block.items()}
            for name in names:
                found = self._ruling_out(draws, name, name in whole, shape[1] / posterior.length)
                self.observations |= found
                if found.any() and name not in self.variables:
                    self.variables.append(name)

    def _ruling_out(self, draws: dict[str, np.ndarray], name: str, is_whole: bool, share: float) -> np.ndarray:
        """Marks the observations that rule out a value of a variable. `share` is that of these draws among all."""
        graph, flat, values = self._likelihood.graph, self._likelihood.compiled.given[name], draws[name]
        bounds, found = graph.bounds.of_cells(cells_of(graph, name)[flat]), np.zeros_like(self._real)
        step = 1 if is_whole else STEP_IN_SDS * values[:, flat].std(axis=0)
        for shifted in (values[:, flat] - step, values[:, flat] + step):
            moved = values.copy()
            moved[:, flat] = np.where((bounds.lower <= shifted) & (shifted <= bounds.upper), shifted, values[:, flat])
            suspects = self._impossible(draws | {name: moved}).any(axis=0)
            if not suspects.any() or len(flat) * FEWEST_FOR_A_CELL > PROBES_OF_SINGLE_CELLS:
                found |= suspects
                continue
            # A value that several observations rule out stays so when one of them is left out.
            some = slice(None, None, max(1, round(len(values) * len(flat) / (share * PROBES_OF_SINGLE_CELLS))))
            for position in flat:
                single = np.where(np.arange(values.shape[1]) == position, moved[some], values[some])
                impossible = self._impossible({key: each[some] for key, each in draws.items()} | {name: single})
                found |= impossible[impossible.sum(axis=1) == 1].any(axis=0)
        return found

    def _impossible(self, draws: dict[str, np.ndarray]) -> np.ndarray:
        """Shaped (draw, observation)."""
        with np.errstate(invalid="ignore"):
            logs = self._likelihood.pointwise(draws, (1, len(next(iter(draws.values())))))
        return (logs[0] == -np.inf) & self._real
