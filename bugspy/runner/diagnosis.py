"""Messages for states that cannot be, built in Python from what native code leaves behind."""

from typing import Any

import numpy as np

from bugspy.errors import BugsError, DataError, Gathering, SamplingError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn
from bugspy.graph.messages import ImpossibleNode
from bugspy.graph.reads import reads_of, rows_touching
from bugspy.graph.stages import in_order, needed_by
from bugspy.graph.variables import STATE
from bugspy.native.evaluation import evaluate

MOST_PARENTS_SHOWN = 6

Fault = tuple[Any, int, float]  # where an index was out of range, in which copy of a statement, and its value


def index_fault(fault: Fault) -> SamplingError:
    (span, copies, name, extent), copy, value = fault
    span = copies.span_in(copy, span) if copies else span
    hint = f"its distribution must keep it to whole numbers from 1 to {extent}"
    if value % 1 > 0:
        return SamplingError(f"an index of {name} must be a whole number", span, f"can be {value:.9g}", "use round()")
    if value == 0:
        hint = "BUGS counts from 1; add 1 to a node that can be 0"
    return SamplingError(f"index {value:g} is outside the range 1:{extent} of {name}", span, f"can be {value:g}", hint)


def check_given(graph: Graph, given: np.ndarray, state: np.ndarray) -> None:
    """Refuse initial values that break a condition by themselves, whatever else is chosen."""
    chosen, errors = np.isnan(given), Gathering()
    for group in graph.unknowns:
        for condition in group.conditions if not chosen[group.cells.items].all() else ():
            settled = ~rows_touching(reads_of(group.row, [condition.holds]), chosen, group.size)
            broken = settled & ~evaluate(condition.holds, group.row, {STATE: state})
            if broken.any():
                rows = np.flatnonzero(broken)
                error = ImpossibleNode(group.as_written(rows[0]), rows, state, DataError).error(condition)
                error.message, error.hint = f"in the initial values, {error.message}", "change it, or leave it out"
                errors.add(error)
                break
    errors.raise_any()


def _unknown_parents(graph: Graph, group: Drawn, number: int) -> np.ndarray:
    marked = np.zeros(graph.layout.size, bool)
    for read in group.reads:
        marked[read.cells_of(np.arange(group.size) == number)] = True
    logical = [each for stage in graph.active for each in stage.groups if isinstance(each, Computed)]
    needed_by(in_order(logical, graph.layout), marked)
    return np.flatnonzero(marked & graph.layout.gather("stochastic") & ~graph.known)


def _first_impossible(graph: Graph, state: np.ndarray) -> tuple[Drawn, int, BugsError] | None:
    for group in graph.drawn:
        for factor in (factor for factor in graph.factors if factor.source is group):
            bad = ~np.isfinite(evaluate(factor.guarded, factor.row, {STATE: state}))
            if bad.any():
                rows = np.unique(evaluate(factor.node, factor.row)[bad])
                number = int(rows[0])
                unmet = (c for c in group.conditions if not evaluate(c.holds, group.row, {STATE: state})[number])
                node = ImpossibleNode(group.as_written(number), rows, state, SamplingError)
                return group, number, node.error(next(unmet, None))
    return None


def why_impossible(graph: Graph, state: np.ndarray, fault: Fault | None, chain: int | None) -> BugsError:
    """`chain` is given if it had initial values."""
    if fault is not None:
        return index_fault(fault)
    found = _first_impossible(graph, state)
    if found is None:
        return SamplingError("the joint density overflows at every start that was tried", hint="give initial values")
    group, number, error = found
    parents = _unknown_parents(graph, group, number)
    if parents.size:
        values = ", ".join(f"{graph.layout.name_of(cell)} = {state[cell]:.6g}" for cell in parents[:MOST_PARENTS_SHOWN])
        error.message = f"no valid start was found: {error.message}"
        advice = "check the model and the data, or give initial values under which it is possible"
        if chain is not None:
            advice = f"the initial values of chain {chain + 1} may be the cause: change them, or leave them out"
        note = "".join((error.hint or "").partition("\nnote: ")[1:])
        error.hint = f"it depends on {values}{', ...' * (parents.size > MOST_PARENTS_SHOWN)}; {advice}{note}"
    return error
