"""A model read forwards: the same statements, with outcomes left unobserved and perhaps new covariates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.axes import Axes, counter_in, counters_of
from bugspy.analysis.editing import AS_FITTED, ancestors, as_fitted, changed, computed_from, rewritten, written
from bugspy.analysis.reporting import listed
from bugspy.errors import ModelError, Source, UsageError, did_you_mean
from bugspy.graph.data_block import run_data_block
from bugspy.graph.graph import Graph, build
from bugspy.graph.names import references, used_names
from bugspy.graph.scope import names_in
from bugspy.native.program import BUILDING
from bugspy.syntax import parse
from bugspy.syntax.tree import Dialect, Expression, Logical, Program, Range, Reference, Statement, Stochastic

if TYPE_CHECKING:
    from bugspy.model import Model

DUMMY_VALUES = {"dpois": 0, "dbern": 1}

Names = str | Iterable[str] | None


def names_of(names: Names, choices: Collection[str], role: str) -> list[str]:
    """One name or several, each of which must be among the choices."""
    given = [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))
    for name in given:
        if name not in choices:
            hint = did_you_mean(name, choices) or f"those are {listed(choices) or 'none'}"
            raise UsageError(f"{name} is not {role}", hint=hint)
    return given


def observed_variables(graph: Graph) -> list[str]:
    return [name for name, variable in graph.variables.items() if (variable.stochastic & variable.known).any()]


def is_censored(graph: Graph) -> bool:
    """Whether some observation is known only to lie in an interval."""
    observed = observed_variables(graph)
    bounded = any(g.censored and any(v.name in observed for v in g.variables) for g in graph.unknowns)
    return bounded or any(group.observed and group.distribution.degenerate for group in graph.drawn)


def dummy_outcomes(graph: Graph) -> list[str]:
    """Those that look like the zeros or ones trick, whose data are there only to carry a log likelihood."""
    observed = [(g.variable, DUMMY_VALUES.get(g.distribution.name)) for g in graph.drawn if g.observed]
    return list(dict.fromkeys(v.name for v, dummy in observed if (v.values[v.known] == dummy).all()))


@dataclass(frozen=True, eq=False)
class Generative:
    graph: Graph
    notes: tuple[str, ...]
    refused: Mapping[str, UsageError] = field(default_factory=dict)
    """The variables that have no value at the new data, each with the reason."""

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.refused:
                raise self.refused[name]


def parents_of(model: "Model", names: Collection[str]) -> list[str]:
    """The unknown variables that the distributions of these name."""
    statements = [s for s in model.program.statements if isinstance(s, Stochastic) and s.target.name in names]
    used = dict.fromkeys(each.name for statement in statements for each in references(statement, with_loops=False))
    known = wholly_known(model)
    return [name for name in used if name not in known]


def fitted_values(model: "Model") -> dict[str, np.ndarray]:
    """The data and the constants, with NaN for the rest."""
    return model.data.arrays | {name: v.values.reshape(v.shape) for name, v in model.structure.variables.items()}


def wholly_known(model: "Model") -> set[str]:
    unknown = {
        name for name, variable in model.structure.variables.items() if (variable.known != variable.defined).any()
    }
    return fitted_values(model).keys() - unknown


def data_without(model: "Model", outcomes: Sequence[str]) -> dict[str, np.ndarray]:
    """The data and what the data block makes of them, with the outcomes missing."""
    variables, fitted = model.structure.variables, fitted_values(model)
    data = model.data.arrays | {each.target.name: fitted[each.target.name] for each in model.program.data_block}
    for name in outcomes:
        defined = variables[name].stochastic | variables[name].logical
        data[name] = np.where(defined.reshape(fitted[name].shape), np.nan, fitted[name])
    return data


def unobserved(model: "Model", outcomes: Collection[str], statement: Statement) -> Statement | None:
    """An outcome is no longer computed from raw data, nor censored."""
    if statement.target.name not in outcomes:
        return statement
    variable = model.structure.variables[statement.target.name]
    if any(statement is each for each in model.program.data_block):
        return None
    if isinstance(statement, Logical):
        return None if (variable.logical & variable.stochastic).any() else statement
    return uncensored(statement)


def notes_on_dummies(model: "Model", outcomes: Collection[str]) -> list[str]:
    dummies = listed([name for name in dummy_outcomes(model.structure) if name in outcomes])
    return [f"if {dummies} is there for the zeros or ones trick, its replicates mean nothing"] if dummies else []


def replicating(model: "Model", outcomes: Sequence[str], after_fit: bool) -> Generative:
    """The model with its own covariates, and its outcomes unobserved.

    What it computes across the rows of an outcome, as `mean(y[])`, keeps its observed value `after_fit`, or the
    parameters would change meaning. Without a fit it does so only if the outcome itself depends on it.
    """
    program, known, fitted = model.program, wholly_known(model), fitted_values(model)
    statements = list(filter(None, map(partial(unobserved, model, outcomes), program.statements)))
    replicated, axes = _with_rows(model, computed_from(program, outcomes) & known), cache(partial(Axes, model))

    def with_summaries_kept(statement: Statement) -> Statement:
        def change(node: Expression) -> Expression | None:
            if not (isinstance(node, Reference) and node.name in replicated and _spans_rows(node, statement)):
                return None
            if axes().plate(node.name, 0) in axes().open_plates(statement):
                return None
            is_kept = after_fit or statement.target.name in ancestors(statements, [node.name])
            return changed(node, as_fitted([node.name])) if is_kept else None

        return rewritten(statement, change)

    def built(statements: Sequence[Statement], wording: str) -> Generative:
        copies = {name: fitted[written(name)] for name in sorted(used_names(statements)) if name.endswith(AS_FITTED)}
        notes = [wording.format(listed(list(map(written, copies))))] if copies else []
        with BUILDING:
            whole = Program(tuple(statements), program.declarations)
            graph = build(whole, data_without(model, outcomes) | copies, model.dialect or "jags")
        return Generative(graph, (*notes, *notes_on_dummies(model, outcomes)))

    try:
        return built(
            list(map(with_summaries_kept, statements)), "what is computed across the rows of {} is as observed"
        )
    except ModelError:
        # The outcomes size or define themselves, as in n[i] <- sum(y[i, ]).
        if not set(outcomes) <= known:
            raise
        given = [rewritten(statement, as_fitted(outcomes)) for statement in statements]
        return built(given, "where the model uses {}, it has the observed values")


def _spans_rows(reference: Reference, statement: Statement) -> bool:
    first = reference.indices[0] if reference.indices else None
    return first is None or (isinstance(first, Range) and names_in(first).isdisjoint(counters_of(statement)))


def _with_rows(model: "Model", names: Collection[str]) -> set[str]:
    """Those of the arrays that have rows: all but single numbers, and vectors that are one multivariate node."""
    single = {
        each.target.name
        for each in model.program.statements
        if isinstance(each, Stochastic) and not counter_in(next(iter(each.target.indices), None), counters_of(each))
    }
    return {name for name in names if name not in single and model.structure.variables[name].shape}


def uncensored(statement: Stochastic) -> Stochastic:
    return replace(statement, bounds=None) if statement.bounds and statement.bounds.kind != "T" else statement


def parsed(text: str, title: str, dialect: Dialect) -> tuple[Statement, ...]:
    """Statements that stand outside any model."""
    return parse(Source(title, f"model {{\n{text}\n}}")).reading(dialect).statements


def computed_by(statements: Sequence[Statement], data: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What some statements make of data. On the right side, a name in the data always has its old values."""
    renewed = {statement.target.name for statement in statements} & data.keys()
    block = tuple(rewritten(statement, as_fitted(renewed)) for statement in statements)
    inputs = {name + AS_FITTED * (name in renewed): values for name, values in data.items()}
    with BUILDING:
        return run_data_block(Program((), data_block=block), inputs, "jags")[0]
