"""Take whatever a user gives as data or inits, and choose its reader."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from bugspy.data.binary import read_npz
from bugspy.data.dataset import Dataset, merge
from bugspy.data.delimited import read_delimited
from bugspy.data.jsonfile import read_json
from bugspy.data.objects import from_frame, from_mapping, is_frame
from bugspy.data.parameters import NO_PARAMETERS, Parameters, Role
from bugspy.data.rbinary import read_r_file
from bugspy.data.sections import holds_bugs_text, read_bugs_text
from bugspy.errors import DataError
from bugspy.syntax.text import read_source

# None, a path, a mapping, a pandas or polars frame, a Dataset, or a sequence of these. Frames share no type to name.
Items: TypeAlias = Any

_R_FILES = (".rds", ".rdata", ".rda")
_SPREADSHEETS = (".xls", ".xlsx", ".ods")


def load(items: Items, parameters: Parameters = NO_PARAMETERS) -> Dataset:
    """All the data in the items, merged."""
    return merge(_datasets(items, "data", parameters))


def load_inits(items: Items, parameters: Parameters = NO_PARAMETERS) -> list[Dataset]:
    """One set of initial values for each file or mapping, or several where a file lists them."""
    return list(_datasets(items, "inits", parameters))


def _datasets(item: Items, role: Role, parameters: Parameters) -> Iterator[Dataset]:
    if isinstance(item, Dataset):
        yield item
    elif isinstance(item, str | os.PathLike):
        yield from _read_file(Path(item), role, parameters)
    elif isinstance(item, Mapping):
        yield from_mapping(item)
    elif is_frame(item):
        yield from_frame(item)
    elif isinstance(item, Sequence):
        for part in item:
            yield from _datasets(part, role, parameters)
    elif item is not None:
        raise DataError(
            f"{role} cannot be given as {type(item).__name__}",
            hint='give a path, a data frame, or a mapping from names to values, such as {"y": y}',
        )


def _read_file(path: Path, role: Role, parameters: Parameters) -> list[Dataset]:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_npz(path)
    if suffix in _R_FILES or path.name.lower() == ".rdata":
        return read_r_file(path, role, parameters)
    if suffix in _SPREADSHEETS:
        raise DataError(f"{path} is a spreadsheet", hint="save the sheet as CSV UTF-8")
    source = read_source(path)
    if suffix in (".csv", ".tsv"):
        return [read_delimited(source, suffix)]
    if suffix == ".json" or source.text.lstrip().startswith(("{", "[")):
        return read_json(source, role)
    if suffix == ".r" or holds_bugs_text(source.text):
        return read_bugs_text(source, role, parameters)
    return [read_delimited(source, suffix)]
