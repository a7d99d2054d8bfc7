"""Updates that a user asks for by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bugspy.errors import UsageError, did_you_mean
from bugspy.graph.graph import Graph
from bugspy.samplers.classic import SCALAR_RULES
from bugspy.samplers.conditional import Conditional, Sites
from bugspy.samplers.gaussian import gaussian_updates
from bugspy.samplers.hamiltonian import Hamiltonian, smooth_cells
from bugspy.samplers.update import Refusal, Update, covered

ASKED = "it was asked for"


@dataclass(frozen=True)
class Choice:
    """A sampler for one variable or, with no sampler named, a block of variables."""

    variables: tuple[str, ...]
    sampler: str | None = None

    def updates(self, graph: Graph) -> list[Update]:
        if self.sampler is None:
            return blocked(graph, self.variables)
        return [update for name in self.variables for update in by_sampler(graph, name, self.sampler)]


def _cells_of(graph: Graph, names: Sequence[str]) -> np.ndarray:
    sampled = {variable.name for group in graph.unknowns for variable in group.variables}
    for name in names:
        if name not in sampled:
            hint = did_you_mean(name, sampled) or "name an unobserved stochastic variable on which the data bear"
            raise UsageError(f"no sampler updates {name}", hint=hint)
    marks = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        marks[group.cells.items] = [variable.name in names for variable in group.variables]
    return marks & ~graph.known


def _hamiltonian(graph: Graph, names: Sequence[str]) -> list[Update]:
    marks = _cells_of(graph, names)
    if (rough := np.flatnonzero(marks & ~smooth_cells(graph))).size:
        message = f"{graph.layout.name_of(rough[0])} has no gradient to follow"
        raise UsageError(
            message, hint="it is discrete or a matrix, or it reaches a step, an index or a matrix function"
        )
    return [Hamiltonian(graph, marks, ASKED)]


def blocked(graph: Graph, names: Sequence[str]) -> list[Update]:
    """One update of all the variables: an exact draw if they are jointly normal, and otherwise a Hamiltonian one."""
    marks = _cells_of(graph, names)
    exact = gaussian_updates(graph, ~marks)
    return exact if len(exact) == 1 and covered(graph, exact)[marks].all() else _hamiltonian(graph, names)


def by_sampler(graph: Graph, name: str, sampler: str) -> list[Update]:
    if sampler == Hamiltonian.name:
        return _hamiltonian(graph, [name])
    if sampler not in SCALAR_RULES:
        raise UsageError(
            f"unknown sampler {sampler}", hint=f"choose from {', '.join([*SCALAR_RULES, Hamiltonian.name])}"
        )
    marks, updates = _cells_of(graph, [name]), []
    totals = (read.cells for f in graph.factors if f.source.distribution.fixes_total for read in f.reads)
    in_a_total = any(marks[cells].any() for cells in totals)
    for group in (group for group in graph.unknowns if marks[group.cells.items].any()):
        if in_a_total or group.distribution.support.symmetric or group.distribution.pools(*group.parameters):
            raise UsageError(f"the elements of {name} cannot move one at a time, so {sampler} does not apply")
        cells = group.cells.items
        answer = SCALAR_RULES[sampler](Conditional(graph, Sites.one_each(cells[marks[cells]])))
        if isinstance(answer, Refusal):
            raise UsageError(f"{sampler} does not apply to {name}: {answer.reason}", answer.span)
        answer.reason = ASKED
        updates.append(answer)
    return updates
