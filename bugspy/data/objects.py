"""Python's numbers, lists, arrays, series and frames to datasets. pandas and polars are known only by their shape."""

import datetime
import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from bugspy.data import cells, dates
from bugspy.data.dataset import Dataset, merge, variable
from bugspy.data.summaries import ROWS_EXAMINED, refuse_summary_rows
from bugspy.errors import DataError, Span


def is_frame(item: object) -> bool:
    return hasattr(type(item), "to_numpy") and hasattr(item, "columns")


def is_generator_setting(name: str | None) -> bool:
    """JAGS keeps its random number generator's state among the inits. Here the seed alone decides."""
    return name is not None and name.startswith(".RNG.")


def from_frame(frame: Any) -> Dataset:
    """A vector for each column."""
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise DataError(f"the frame has two columns named {max(names, key=names.count)}", hint="keep one")
    table = from_mapping({name: frame[name] for name in names})
    refuse_summary_rows(table, list(map(str, getattr(frame, "index", ())[-ROWS_EXAMINED:])))
    return table


def as_matrix(name: str, columns: Sequence[Dataset], origin: Span | None = None) -> Dataset:
    """The columns of a frame side by side, as by R's data.matrix: categories are codes, and dates are days."""
    parts = []
    for column in columns:
        ((heading, values),) = column.arrays.items()
        labels = column.labels.get(heading, ())
        if labels and (days := dates.readings(labels)):
            if len(days) > 1:
                message = f"the dates in {heading} may put the day or the month first"
                raise DataError(message, origin, hint="write them as 2024-01-31")
            values = cells.decoded(values, days.pop())
        elif (odd := cells.odd_label(labels)) is not None:
            message = f"in {heading}: {odd!r} is a label, though the column holds numbers"
            raise DataError(message, origin, hint="make the column numeric, with NA for a missing value, or drop it")
        parts.append(values)
    if not parts or len({np.atleast_1d(part).shape[0] for part in parts}) > 1 or max(map(np.ndim, parts)) > 2:
        raise DataError(f"the columns of {name} do not make a matrix", origin, hint="give it columns of one length")
    return variable(name, np.column_stack(parts), origin=origin)


def from_mapping(mapping: Mapping[Any, Any], origins: Mapping[str, Span] | None = None) -> Dataset:
    for name in mapping:
        if not isinstance(name, str):
            raise DataError(f"{name!r} cannot name a variable", hint="name each variable or column as the model does")
    return merge(
        from_value(str(name), value, (origins or {}).get(name))
        for name, value in mapping.items()
        if not is_generator_setting(name)
    )


def from_value(name: str, value: Any, origin: Span | None = None) -> Dataset:
    """One variable. Categories keep their own order; other text is coded in alphabetical order."""
    if is_frame(value):
        columns = value.items() if hasattr(value, "items") else zip(value.columns, value, strict=True)
        return as_matrix(name, [from_value(f"{name}[,{heading}]", column) for heading, column in columns], origin)
    # A polars Categorical has no order of its own, unlike an Enum or a pandas one, and so no list of categories.
    categories: Any = getattr(getattr(value, "dtype", None), "categories", None)
    if hasattr(categories, "to_list"):
        levels = categories.to_list()
        codes = {level: code for code, level in enumerate(levels, 1)}
        return variable(name, np.array([codes.get(cell, np.nan) for cell in value]), tuple(map(str, levels)), origin)
    try:
        array = _as_array(value)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length", origin, hint="pad them with missing values") from None
    if array.dtype.kind in "biuf":
        return variable(name, array, origin=origin)
    if array.dtype.kind == "m":
        raise _duration(name, origin)
    # In units finer than microseconds, NumPy would give a date as a bare integer.
    flat = array.astype({"S": "U", "M": "datetime64[us]"}.get(array.dtype.kind, array.dtype)).ravel().tolist()
    try:
        if set(map(type, flat)) <= {float, int, bool, type(None)}:
            return variable(name, np.array(flat, float).reshape(array.shape), origin=origin)
        values, labels = cells.column([_as_cell(name, cell, origin) for cell in flat])
    except OverflowError:
        raise DataError(f"{name} holds a number too large to store", origin, hint="rescale it") from None
    except cells.BadCell as bad:
        raise DataError(f"in {name}, value {bad.index + 1}: {bad.cause}", origin, hint=bad.hint) from None
    return variable(name, values.reshape(array.shape), labels, origin)


def _as_array(value: Any) -> np.ndarray:
    """An ordinary array, with NaN or None in place of what is masked."""
    if isinstance(value, list | tuple) and any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, value))):
        value = np.ma.stack(value)
    if not isinstance(value, np.ma.MaskedArray):
        return np.asarray(value)
    kinds = dict.fromkeys("biuf", np.dtype(float)) | dict.fromkeys("mM", value.dtype)
    array = value.data.astype(kinds.get(value.dtype.kind, object))
    array[np.ma.getmaskarray(value)] = None
    return array


def _as_cell(name: str, value: Any, origin: Span | None) -> str:
    if value is None or str(value) in ("<NA>", "NaT"):
        return ""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        raise _duration(name, origin)
    if isinstance(value, datetime.date):
        return dates.label_of(value)
    if isinstance(value, str | np.bool_ | np.datetime64 | datetime.time):
        return str(value)
    if isinstance(value, numbers.Real | Decimal):
        return repr(float(value))
    raise DataError(
        f"{name} holds a {type(value).__name__}",
        origin,
        hint="give a number, or numbers or text in a list or array whose rows have one length",
    )


def _duration(name: str, origin: Span | None) -> DataError:
    hint = 'choose the unit, as in durations / numpy.timedelta64(1, "D") for days'
    return DataError(f"{name} holds durations, which have no value without a unit", origin, hint=hint)
