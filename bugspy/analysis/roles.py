"""Which unknowns are parameters, to be maximised over, and which are latent, to be summed or integrated out.

A parameter is a continuous unknown whose distribution is a fixed prior. Its support stays, as a constraint.
"""

from dataclasses import dataclass, replace

import numpy as np

from bugspy.analysis.draws import by_variable, cells_of, unknown_cells
from bugspy.analysis.generative import Names, names_of
from bugspy.errors import UsageError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn, Nodes
from bugspy.graph.reads import reads_of
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import evaluate
from bugspy.native.expression import ZERO, Expr
from bugspy.native.rewriting import substitute

FEWEST_EFFECTS = 5
LEAST_INFORMATIVE_PRECISION = 0.25


def top_level(graph: Graph) -> list[str]:
    """The continuous unknown variables of which no element has data or an unknown parent."""
    below = {
        v for g in graph.drawn if g.observed or g.distribution.support.whole or _has_parents(g) for v in g.variables
    }
    return list(dict.fromkeys(v.name for group in _as_written(graph) for v in group.variables if v not in below))


def _as_written(graph: Graph) -> list[Drawn]:
    return sorted(graph.unknowns, key=lambda group: group.statement.span.start)


def _has_parents(group: Drawn) -> bool:
    return bool(reads_of(group.row, group.arguments))


def may_be_effects(group: Drawn) -> bool:
    """Many nodes with a tight, unbounded prior are how non-centred effects are written, as in z[i] ~ dnorm(0, 1).

    Priors that differ from node to node are how a measurement with a known error is written.
    """
    support, value = group.distribution.support, group.value
    if group.size == 1 or support.lower > -np.inf or not isinstance(value, Expr):
        return False
    densities = [substitute(group.log_density, {value: x}) for x in (-1.0, 0.0, 1.0)]
    if STATE in densities[0].free:
        return False
    left, middle, right = (evaluate(density, group.row) for density in densities)
    tight = (2 * middle - left - right >= LEAST_INFORMATIVE_PRECISION - 1e-9).all()
    return bool((tight and group.size >= FEWEST_EFFECTS) or (right != right[0]).any())


@dataclass(frozen=True, eq=False)
class Roles:
    names: list[str]
    parameters: np.ndarray
    """A mark for each cell."""

    @staticmethod
    def of(graph: Graph, fixed: Names, random: Names) -> "Roles":
        continuous = {group.variable.name: None for group in _as_written(graph) if not group.distribution.support.whole}
        fixed, random = (names_of(names, continuous, "a continuous unknown") for names in (fixed, random))
        if both := set(fixed) & set(random):
            raise UsageError(f"{min(both)} cannot be both fixed and random")
        names = [name for name in continuous if name in fixed or (name in top_level(graph) and name not in random)]
        for group in graph.unknowns:
            if (name := group.variable.name) in names and name not in fixed and may_be_effects(group):
                hint = f"say --random {name} to integrate it out, or --fixed {name} to maximise over it"
                raise UsageError(f"{name} may be random effects or parameters", group.statement.span, hint=hint)
        if not names:
            hint = "the parameters are the continuous unknowns with fixed priors; name others with --fixed"
            raise UsageError("the model has no parameter to maximise over", hint=hint)
        marks, unknown = np.zeros(graph.layout.size, bool), by_variable(graph, unknown_cells(graph))
        for name in names:
            marks[cells_of(graph, name)[unknown[name]]] = True
        return Roles(names, marks)

    def without_priors(self, graph: Graph) -> Graph:
        def is_prior(source: Drawn) -> bool:
            return source.variable.name in self.names and not source.observed

        return replace(
            graph, factors=[replace(f, log_density=ZERO) if is_prior(f.source) else f for f in graph.factors]
        )

    def hidden_in(self, graph: Graph) -> Graph:
        """The graph with its parameters unlisted, so that collapsing leaves them be."""

        def stays(group: Nodes) -> bool:
            return not (isinstance(group, Drawn) and group.variable.name in self.names)

        return replace(graph, active=[replace(each, groups=tuple(filter(stays, each.groups))) for each in graph.active])
