"""JSON: an object of numbers and nested lists, or a list of such objects."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bugspy.data.dataset import Dataset
from bugspy.data.objects import from_mapping
from bugspy.data.parameters import Role
from bugspy.data.summaries import refuse_summary_rows
from bugspy.errors import DataError, Source, Span


def read_json(source: Source, role: Role) -> list[Dataset]:
    """A list of objects is the rows of a table in data, and one object for each chain in inits."""
    document = _decode(source)
    records = document if isinstance(document, list) else [document]
    if not records or not all(isinstance(record, dict) for record in records):
        raise DataError("these values have no names", Span(source, 0, 1), hint='write {"N": 2, "y": [1.5, null]}')
    origins = {name: _place(source, name) for name in {name: None for record in records for name in record}}
    if role == "data" and isinstance(document, list):
        table = from_mapping({name: [record.get(name) for record in records] for name in origins}, origins)
        refuse_summary_rows(table)
        return [table]
    return [from_mapping(record, origins) for record in records]


def _decode(source: Source) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Mapping[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            names = [name for name, _ in pairs]
            name = max(names, key=names.count)
            raise DataError(f"{name} is given twice", _place(source, name), hint="keep one")
        return members

    try:
        return json.loads(source.text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise DataError(
            f"this is not valid JSON: {error.msg[0].lower()}{error.msg[1:]}",
            Span(source, error.pos, error.pos + 1),
            hint="JSON takes names in double quotes and null for a missing value, and no comments or trailing commas",
        ) from None
    except (RecursionError, ValueError):
        hint = "give an object of numbers and lists of numbers"
        raise DataError(f"{source.name} holds too long a number or too deep a nest of lists", hint=hint) from None


def _place(source: Source, name: str) -> Span:
    key = re.search(rf'"({re.escape(name)})"\s*:', source.text)
    return Span(source, *key.span(1)) if key else Span(source, 0, 1)
