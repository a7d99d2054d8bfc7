"""Text in the data is coded 1, 2, 3. That suits an index or a category, but a code is not a measurement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bugspy.data import Dataset, cells, dates
from bugspy.errors import DataError, Gathering
from bugspy.graph.names import references
from bugspy.graph.scope import names_in
from bugspy.graph.variables import Variable
from bugspy.syntax.tree import Call, Expression, Logical, Program, Reference, right_side

_CATEGORICAL = {"dcat", "dmstate", "dordered.logit", "dordered.probit"}
_MATCHING = {"equals", "==", "!=", "length", "dim"}  # These make as much sense of a code as of a number.
_SELECTING = {"c", "cut", "ifelse", "max", "min", "rep", "sort", "t"}  # These give a code if they are given codes.


def with_measurements(program: Program, data: Dataset) -> Dataset:
    """Where the model computes with text, dates become days since 1970, and labels that hide numbers are refused."""
    if not data.unchecked:
        return data
    measured, indices = _uses(program)
    errors, days = Gathering(), {}
    for name in (name for name in data.unchecked if name in measured):
        with errors.part():
            _refuse_hidden_numbers(name, data, measured[name], name in indices)
            if (values := _days_of(name, data, measured[name], name in indices)) is not None:
                days[name] = values
    errors.raise_any()
    return data.updated(Dataset(days))


def _refuse_hidden_numbers(name: str, data: Dataset, use: Reference, is_index: bool) -> None:
    """A factor of successive years may index their effects and also count time, so its codes stand."""
    labels = data.labels[name]
    if is_index and _rises_evenly(np.array(list(map(cells.number, labels)), float).tolist()):
        return
    if (odd := cells.odd_label(labels)) is None:
        return
    rows = np.flatnonzero(data.arrays[name] == labels.index(odd) + 1)
    cell = Variable.blank(name, data.arrays[name].shape).element_name(rows[0]) if rows.size else f"a level of {name}"
    if cells.number(odd) is None:
        message = f"{cell} is {odd!r}, which is not a number, but the model computes with {name} at {use.span}"
        hint = "correct it, or write NA for a missing value; for a value below a limit, write NA and censor it"
    else:
        message = f"{name} is categorical, so {odd!r} has the code {labels.index(odd) + 1}, "
        message += f"but the model computes with {name} at {use.span}"
        hint = "make it numeric: in R, as.numeric(as.character(x)) gives the numbers, and as.integer(x) the codes"
    find = data.unchecked[name]
    raise DataError(message, (find and find(odd)) or data.origins.get(name), hint=hint)


def _rises_evenly(values: Sequence[float]) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() and np.allclose(steps, steps[:1]))


def _days_of(name: str, data: Dataset, use: Reference, is_index: bool) -> np.ndarray | None:
    """None if the codes stand: they are not dates, or they also index an array and count equal steps of time."""
    readings = dates.readings(data.labels[name])
    if not readings or (is_index and any(map(_rises_evenly, readings))):
        return None
    if is_index:
        message = f"the dates in {name} are unevenly spaced, so they cannot be both an index and a number"
        raise DataError(message, use.span, hint="give the dates twice, under two names, one for each use")
    if len(readings) > 1:
        message = f"the dates in {name} may put the day or the month first"
        raise DataError(message, data.origins.get(name), hint="write them as 2024-01-31")
    return cells.decoded(data.arrays[name], readings.pop())


def _uses(program: Program) -> tuple[dict[str, Reference], set[str]]:
    """The variables that reach arithmetic or a density of numbers, each with a use; and those that reach an index."""
    measured: dict[str, Reference] = {}
    indices: dict[str, Reference] = {}
    inputs: dict[str, list[tuple[Reference, bool]]] = defaultdict(list)
    for statement in (*program.statements, *program.data_block):
        name, mentions = statement.target.name, [statement.target, *references(statement)]
        subscripts = [*(index for each in mentions for index in each.indices), *(loop.over for loop in statement.loops)]
        indices |= dict.fromkeys(names_in(*subscripts), statement.target)
        counters = {loop.counter for loop in statement.loops}
        operands = [each for side in right_side(statement) for each in _operands(side) if each[0].name not in counters]
        if isinstance(statement, Logical):
            inputs[name] += operands
        elif statement.distribution.name not in _CATEGORICAL:
            measured |= {each.name: each for each in (statement.target, *(reference for reference, _ in operands))}
        else:
            state = statement.distribution.arguments[0] if statement.distribution.name == "dmstate" else None
            measured |= {reference.name: reference for reference, _ in operands if reference is not state}
    _spread(indices, inputs)
    # Arithmetic that only makes an index, as in `cell[i] <- (row[i] - 1) * K + column[i]`, is meant for codes.
    for name in inputs.keys() - indices.keys():
        measured |= {reference.name: reference for reference, is_computed in inputs[name] if is_computed}
    _spread(measured, inputs)
    return measured, set(indices)


def _operands(expression: Expression | None) -> Iterator[tuple[Reference, bool]]:
    """The variables whose values make up an expression's, each with whether it passes through arithmetic."""
    pending = [(expression, False)]
    while pending:
        node, is_computed = pending.pop()
        if isinstance(node, Reference):
            yield node, is_computed
        elif isinstance(node, Call) and node.name not in _MATCHING and not _counts_categories(node):
            pending += [(argument, is_computed or node.name not in _SELECTING) for argument in node.arguments]


def _counts_categories(call: Call) -> bool:
    """The greatest of an array of codes is the number of categories."""
    return call.name == "max" and len(call.arguments) == 1 and isinstance(call.arguments[0], Reference)


def _spread(found: dict[str, Reference], inputs: Mapping[str, Iterable[tuple[Reference, bool]]]) -> None:
    """Add the variables from which those found are computed."""
    pending = list(found)
    while pending:
        for reference, _ in inputs.get(pending.pop(), ()):
            if reference.name not in found:
                found[reference.name] = reference
                pending.append(reference.name)
