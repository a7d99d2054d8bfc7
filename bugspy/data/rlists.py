"""Parsed R values to datasets. This decides the order of an array's values, and which objects are data at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bugspy.data.dataset import Dataset, merge, variable
from bugspy.data.objects import as_matrix, from_value, is_generator_setting
from bugspy.data.parameters import Parameters, role_of_name
from bugspy.data.rvalues import Entry, List, Opaque, Vector
from bugspy.data.summaries import refuse_summary_rows
from bugspy.errors import DataError

_MARKS_OF_R = ("<-", ":", "L,", "L)", "TRUE", "FALSE", "NA_", '"', "rep(", "matrix(", "array(")


def from_list(whole: List, written: str, parameters: Parameters) -> list[Dataset]:
    """One dataset for `list(a = ...)`; several for `list(list(...), list(...))`, as R gives inits."""
    if inner := lists_in(whole):
        return [dataset for part in inner for dataset in from_list(part, written, parameters)]
    styles = {entry.value.style: entry for entry in whole.entries if isinstance(entry.value, Vector)}
    if "bugs" in styles and "r" in styles:
        raise DataError(
            f"{styles['bugs'].name} is written for WinBUGS, by rows, but {styles['r'].name} for R, by columns",
            styles["r"].span,
            hint="add .Data = if this array is filled by rows too; if not, move it to a file of its own",
        )
    # A list that only R could have written says nothing about the model's dialect: R users run both.
    from_r = "bugs" not in styles and ("r" in styles or any(mark in written for mark in _MARKS_OF_R))
    dataset = variables_of(whole, parameters, by_rows="bugs" in styles)
    return [dataset if from_r else replace(dataset, dialect="bugs")]


def from_assignments(entries: Sequence[Entry], parameters: Parameters) -> Dataset:
    """The variables of an R dump. S dumps have `.Data =` too, but only WinBUGS fills by rows."""
    return replace(variables_of(List(tuple(entries)), parameters), dialect="jags")


def lists_in(whole: List) -> list[List]:
    """The elements of a list that holds nothing but plain lists."""
    inner = [entry.value for entry in whole.entries if isinstance(entry.value, List) and entry.value.is_plain]
    return inner if len(inner) == len(whole.entries) else []


def variables_of(whole: List, parameters: Parameters, by_rows: bool = False) -> Dataset:
    """The elements of a list, with those of the lists and frames in it. What the model does not use may be anything."""
    if whole.entries and all(isinstance(entry.value, Opaque) for entry in whole.entries):
        raise _not_data(whole.entries[0])
    own, inner = [], []
    for entry in whole.entries:
        if is_generator_setting(entry.name) or entry.name == ".Random.seed":
            continue
        if isinstance(entry.value, List) and not is_variable(entry.name, entry.value, parameters):
            if not _holds_parameters(entry.name, entry.value, whole, parameters):
                inner.append(_offered(entry.name, entry.value, parameters))
        elif not isinstance(entry.value, Opaque) or entry.name in (parameters.wanted or ()):
            try:
                own.append(_variable(entry, by_rows))
            except DataError:
                if entry.name is None or parameters.wants(entry.name):
                    raise
                continue
            if isinstance(entry.value, List):
                columns = variables_of(List(entry.value.entries), parameters)
                inner.append(columns.only(lambda name: parameters.wants(name) and name not in parameters.roots))
    dataset = _joined(merge(own), inner, parameters)
    if whole.is_frame and any(map(parameters.wants, dataset.arrays)):
        refuse_summary_rows(dataset, whole.row_names)
    return dataset


def is_variable(name: str | None, value: List, parameters: Parameters) -> bool:
    """Whether the model asks for a list or frame by its own name, rather than by those of its elements."""
    names = names_in(value)
    if parameters.wanted is None:
        return not names and not value.is_frame and value.is_plain
    if name not in parameters.wanted:
        return False
    if value.is_frame and name in parameters.matrices:
        return True
    return parameters.wanted.isdisjoint(names) or name not in parameters.stochastic | names


def names_in(value: List) -> set[str]:
    """The names of a list's elements, at any depth."""
    inner = (names_in(entry.value) for entry in value.entries if isinstance(entry.value, List))
    return {entry.name for entry in value.entries if entry.name}.union(*inner)


def _holds_parameters(name: str | None, value: List, whole: List, parameters: Parameters) -> bool:
    """Whether a list beside the data has only values of parameters, such as those that simulated the data."""
    if value.is_frame or role_of_name(name) == "data":
        return False
    used = set(filter(parameters.wants, names_in(value)))
    if not used <= parameters.stochastic or used.isdisjoint(parameters.roots):
        return False
    return any(map(parameters.wants, names_in(whole) - used))


def _offered(name: str | None, value: List, parameters: Parameters) -> Dataset:
    """The elements of a list within another. Those of a fitted model, or of a list of inits, are not data."""
    if not value.is_frame and (not value.is_plain or role_of_name(name) == "inits"):
        return Dataset()
    usable = [each for each in value.entries if each.name or isinstance(each.value, List)]
    if all(isinstance(each.value, Opaque) and not parameters.wants(each.name) for each in usable):
        return Dataset()
    return variables_of(replace(value, entries=tuple(usable)), parameters)


def _joined(own: Dataset, inner: list[Dataset], parameters: Parameters) -> Dataset:
    """Only the lists and frames that the model needs must agree with the rest, and only in the names that it uses."""
    needed = [part for part in inner if any(parameters.wants(name) and name not in own.arrays for name in part.arrays)]
    counts = Counter(name for part in (own, *inner) for name in part.arrays)
    spare = [part.only(lambda name: counts[name] == 1 and not parameters.wants(name)) for part in inner]
    return merge([own, *(part.only(parameters.wants) for part in needed), *spare])


def _variable(entry: Entry, by_rows: bool = False) -> Dataset:
    name, value = entry.name, entry.value
    if name is None:
        raise DataError("this value has no name", entry.span, hint="write name = value, and several values as c(1, 2)")
    if isinstance(value, List) and value.is_frame:
        columns = [_variable(replace(column, name=f"{name}${column.name}")) for column in value.entries]
        return as_matrix(name, columns, entry.span)
    if not isinstance(value, Vector):
        raise _not_data(entry)
    values = value.values.reshape(value.shape, order="C" if by_rows and value.style == "bugs" else "F")
    if values.dtype == object:
        return from_value(name, values, entry.span)
    return variable(name, values, value.levels, entry.span)


def _not_data(entry: Entry) -> DataError:
    if isinstance(entry.value, List) and entry.value.is_plain:
        return DataError(f"{entry.name} is a list", entry.span, hint="give it as c(...), or as an array padded with NA")
    what = entry.value.description if isinstance(entry.value, Opaque) else "an object that is not an array of numbers"
    hint = "files are read and never run; save its values as a vector or an array, or leave it out if it is not data"
    return DataError(f"{entry.name or 'this'} is {what}", entry.span, hint=hint)
