"""The values of R's notation, and the few R functions that data files build them with."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from bugspy.data import dates
from bugspy.data.dataset import MAX_VALUES
from bugspy.errors import DataError, Span
from bugspy.limits import BYTES_PER_VALUE, require_memory


@dataclass(frozen=True)
class Vector:
    """Numbers as floats, or text as objects. An array stays flat until its file shows which way it is filled."""

    values: np.ndarray
    shape: tuple[int, ...]
    levels: tuple[str, ...] = ()
    style: Literal["bugs", "r"] | None = None  # Of a structure(): "bugs" if it is written with `.Data =`.


@dataclass(frozen=True)
class Entry:
    """An argument, an element of a list or an assignment."""

    name: str | None
    value: "Value"
    span: Span | None


@dataclass(frozen=True)
class List:
    entries: tuple[Entry, ...]
    classes: tuple[str, ...] = ()
    row_names: tuple[str, ...] = ()

    @property
    def is_frame(self) -> bool:
        return "data.frame" in self.classes

    @property
    def is_plain(self) -> bool:
        """Whether it is a mere collection, and not a frame or an object such as a fitted model."""
        return set(self.classes) <= {"list", "AsIs"}


@dataclass(frozen=True)
class Opaque:
    """An object that holds no data, such as a function. It is an error only if the model asks for it."""

    description: str


Value: TypeAlias = Vector | List | Opaque

# The attributes that bear on an object's values, under their names in S and in R.
ATTRIBUTES = {".Dim": "dim", ".Names": "names", ".Label": "levels"}
ATTRIBUTES |= {name: name for name in ("dim", "names", "levels", "class", "row.names", "tzone")}


class BadCall(Exception):
    """Arguments that make no value. The parser adds the variable's name and the place."""

    def __init__(self, cause: str, hint: str) -> None:
        self.cause, self.hint = cause, hint


def flat(values: np.ndarray) -> Vector:
    return Vector(values, (len(values),))


def scalar(value: float | str) -> Vector:
    return Vector(np.array([value], dtype=object if isinstance(value, str) else np.float64), ())


def sequence(first: Value, last: Value) -> Vector:
    """`first:last`, which counts down if it must."""
    start, stop = _number(first), _number(last)
    steps = np.arange(usable_size(abs(stop - start) // 1 + 1))
    return flat(start + math.copysign(1, stop - start) * steps)


def _concatenate(arguments: list[Entry]) -> Value:
    return flat(np.concatenate([np.empty(0), *(_vector(argument.value).values for argument in arguments)]))


def _structure(arguments: list[Entry]) -> Value:
    if not arguments:
        raise BadCall("structure() is empty", "write structure(.Data = c(...), .Dim = c(rows, columns))")
    given = {argument.name: argument.value for argument in arguments}
    attributes = {ATTRIBUTES[name]: value for name, value in given.items() if name in ATTRIBUTES}
    value = with_attributes(given.get(".Data", arguments[0].value), attributes)
    if isinstance(value, Vector) and "dim" in attributes:
        return replace(value, style="bugs" if ".Data" in given else "r")
    # R's own attributes are harmless; a misspelt .Dim would silently leave an array flat.
    for argument in arguments[1:] if isinstance(value, Vector) else ():
        if (argument.name or "dim").lower().strip(".") in ("dim", "dims"):
            raise BadCall("structure() has no .Dim", "write .Dim = c(rows, columns)")
    return value


def with_attributes(value: Value, attributes: Mapping[str, Value]) -> Value:
    """What an object is, given its names, dimensions, levels and class. Text and binary files share this."""

    def texts(name: str) -> tuple[str, ...]:
        attribute = attributes.get(name)
        if not isinstance(attribute, Vector):
            return ()
        return tuple(
            each if isinstance(each, str) else "NA" if each != each else f"{each:.15g}" for each in attribute.values
        )

    classes = texts("class")
    if isinstance(value, Opaque):
        return value
    if isinstance(value, List):
        names = dict(enumerate(texts("names")))
        entries = tuple(replace(entry, name=names.get(k) or entry.name) for k, entry in enumerate(value.entries))
        rows = attributes.get("row.names")
        row_names = texts("row.names") if isinstance(rows, Vector) and rows.values.dtype == object else ()
        return List(entries, classes or ("data.frame",) * (rows is not None), row_names)
    if "Date" in classes or "POSIXct" in classes:
        zone = None if "Date" in classes else (*texts("tzone"), "")[0]
        try:
            value = replace(value, values=_date_labels(_numbers(value), zone))
        except (ValueError, OverflowError, LookupError, OSError):
            return Opaque("dates that are out of range, or in an unknown time zone")
    elif "integer64" in classes:  # The package bit64 keeps integers in the bits of doubles, with the least for NA.
        whole = np.ascontiguousarray(_numbers(value)).view(np.int64)
        value = replace(value, values=np.where(whole == np.iinfo(np.int64).min, np.nan, whole))
    elif levels := texts("levels"):
        codes = _numbers(value)
        if not np.isin(codes[~np.isnan(codes)], np.arange(len(levels)) + 1).all():
            raise BadCall("this factor has codes that are not among its levels", "count the levels from 1")
        value = replace(value, levels=levels)
    return _shaped(value, _sizes(attributes["dim"])) if "dim" in attributes else value


def _date_labels(values: np.ndarray, zone: str | None) -> np.ndarray:
    """As write.csv gives them. A Date counts days; a time counts seconds, and is shown in its zone or the local one."""

    def label(value: float) -> str | None:
        if math.isnan(value):
            return None
        if zone is None:
            return dates.label_of(dates.EPOCH + timedelta(days=math.floor(value)))
        if zone in ("UTC", "GMT"):
            return dates.label_of(dates.EPOCH + timedelta(seconds=value))
        return dates.label_of(datetime.fromtimestamp(value, ZoneInfo(zone) if zone else None).replace(tzinfo=None))

    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(label, distinct.tolist())), object)[places]


def _matrix(arguments: list[Entry]) -> Value:
    given = _bind(arguments, "data", "nrow", "ncol", "byrow", "dimnames")
    data = _vector(given["data"])
    rows, columns = (usable_size(_number(given[side])) if side in given else None for side in ("nrow", "ncol"))
    if rows is None:
        rows = len(data.values) // (columns or 1)
    if columns is None:
        columns = len(data.values) // (rows or 1)
    matrix = _filled(data, (rows, columns))
    if "byrow" in given and _number(given["byrow"]):
        return replace(matrix, values=matrix.values.reshape(rows, columns).ravel(order="F"))
    return matrix


def _array(arguments: list[Entry]) -> Value:
    given = _bind(arguments, "data", "dim", "dimnames")
    data = _vector(given["data"])
    return _filled(data, _sizes(given["dim"]) if "dim" in given else (len(data.values),))


def _repeat(arguments: list[Entry]) -> Value:
    given = _bind(arguments, "x", "times", "each")
    values = _vector(given["x"]).values
    times, each = (usable_size(_number(given.get(count, scalar(1)))) for count in ("times", "each"))
    usable_size(len(values) * max(times, 1) * each)
    return flat(np.tile(np.repeat(values, each), times))


def _zeros(arguments: list[Entry]) -> Value:
    return flat(np.zeros(usable_size(_number(_bind(arguments, "length")["length"]))))


def _as_numeric(arguments: list[Entry]) -> Vector:
    vector = _vector(_bind(arguments, "x")["x"])
    return Vector(_numbers(vector), vector.shape and (len(vector.values),))


def _as_integer(arguments: list[Entry]) -> Value:
    vector = _as_numeric(arguments)
    return replace(vector, values=np.trunc(vector.values))


FUNCTIONS: dict[str, Callable[[list[Entry]], Value]] = {
    "c": _concatenate,
    "list": lambda arguments: List(tuple(arguments)),
    "structure": _structure,
    "matrix": _matrix,
    "array": _array,
    "rep": _repeat,
    "as.integer": _as_integer,
    **dict.fromkeys(("as.numeric", "as.double"), _as_numeric),
    **dict.fromkeys(("numeric", "integer", "logical", "character"), _zeros),
}


def _bind(arguments: list[Entry], *parameters: str) -> dict[str, Value]:
    """Match arguments by name and then by position, as R does. The first parameter is required."""
    given = {argument.name: argument.value for argument in arguments if argument.name}
    free = [parameter for parameter in parameters if parameter not in given]
    given.update(zip(free, (argument.value for argument in arguments if not argument.name), strict=False))
    if len(given) < len(arguments) or parameters[0] not in given or not set(given) <= set(parameters):
        raise BadCall("these arguments are not understood", f"the arguments are {', '.join(parameters)}")
    return given


def _filled(data: Vector, shape: tuple[int, ...]) -> Vector:
    """An array from R's own functions. One value fills it; any other recycling is more likely a slip."""
    values = np.repeat(data.values, usable_size(math.prod(shape))) if len(data.values) == 1 else data.values
    return _shaped(flat(values), shape)


def _shaped(vector: Vector, shape: tuple[int, ...]) -> Vector:
    if len(vector.values) != math.prod(shape):
        raise BadCall(
            f"{len(vector.values)} values do not fill {' by '.join(map(str, shape))}, which takes {math.prod(shape)}",
            "check the dimensions, and write NA for each missing value",
        )
    return replace(vector, shape=shape)


def _vector(value: Value) -> Vector:
    if not isinstance(value, Vector):
        what = value.description if isinstance(value, Opaque) else "a list"
        raise BadCall(f"{what} stands where values are needed", "write c(...)")
    return value


def _numbers(value: Value) -> np.ndarray:
    values = _vector(value).values
    if values.dtype == object:
        raise BadCall("text stands where numbers are needed", "remove the quotes")
    return values


def _number(value: Value) -> float:
    values = _numbers(value)
    if len(values) != 1 or not np.isfinite(values[0]):
        raise BadCall("a single number is needed", "write the values out with c(...)")
    return float(values[0])


def _sizes(value: Value) -> tuple[int, ...]:
    sizes = _numbers(value)
    if not 1 <= len(sizes) <= 32:
        raise BadCall(f"an array cannot have {len(sizes)} dimensions", "write .Dim = c(rows, columns)")
    return tuple(map(usable_size, sizes))


def usable_size(count: float) -> int:
    if not 0 <= count <= MAX_VALUES or count != int(count):
        raise BadCall(f"{count:g} is not a usable size", f"sizes are whole numbers up to {MAX_VALUES:,}")
    require_memory(BYTES_PER_VALUE * count, f"{count:,.0f} values in the data", DataError)
    return int(count)
