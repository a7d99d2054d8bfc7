"""How a delimited file is laid out: its separator, its header row and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from bugspy.data import cells
from bugspy.errors import DataError, Source, Span

_SAMPLE_ROWS = 50
_NAME = re.compile(r"[^\W\d_][\w.]*")
_LINE = re.compile(r".*\n|.+")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # One for each cell of a row; empty where a column has none.
    header: Span
    decimal_commas: bool


def find_layout(source: Source, text: str, separators: str) -> Layout:
    separator, width = _separator(text, separators)
    rows = [(Span(source, *place), row) for place, row in islice(placed_rows(text, separator), _SAMPLE_ROWS)]
    rows = [(span, [cell.strip() for cell in row]) for span, row in rows if "".join(row).strip()]
    if not rows:
        raise DataError(f"{source.name} is empty", hint="give a row of names, and rows of values under it")
    index = _header_index([row for _, row in rows], width)
    if index is None:
        hint = "add a first row that names the columns as the model does"
        raise DataError("the table has no header", rows[0][0], hint=hint)
    header, names = rows[index]
    names[0] = names[0].lstrip("# ")  # As numpy.savetxt writes a header.
    if separator == " ":
        names = list(filter(None, names))
    body = [row for _, row in rows[index + 1 :] if not is_comment(row)]
    if separator == "," and len(names) == 1 and _is_column_with_commas(header, body):
        separator = ";"
    elif len(names) == width - 1 and (text.startswith('\n"', header.end) or _has_row_names(body, separator)):
        names.insert(0, "")  # R's write.table gives its row names no heading.
    return Layout(separator, names, header, _has_decimal_commas(text[header.end :], separator))


def split_rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def placed_rows(text: str, separator: str, start: int = 0) -> Iterator[tuple[tuple[int, int], list[str]]]:
    """Each row with its start and end. A quoted cell may carry a row over several lines."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, start):
            end = line.end()
            yield line[0]

    row_start = start
    for row in split_rows(lines(), separator):
        yield (row_start, end - text.startswith("\n", end - 1)), row
        row_start = end


def is_comment(row: list[str]) -> bool:
    """Whether a row begins with #, other than as Excel's #N/A."""
    return row[0].startswith("#") and cells.is_text(row[0])


def _separator(text: str, separators: str) -> tuple[str, int]:
    """The first separator that splits all rows alike, or else most rows, or the last two under a long title.

    It comes with the usual width of the rows.
    """
    samples = {}
    for separator in separators:
        rows = [row for _, row in islice(placed_rows(text, separator), _SAMPLE_ROWS) if row and not is_comment(row)]
        samples[separator] = rows
        if separator != " " and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
            return separator, len(rows[0])
    # Commas within the cells of a table that spaces divide do not split its header.
    if _splits_evenly(samples.get(" ", [])) and [len(row) for row in samples[","][:1]] == [1]:
        del samples[","]
    for separator, rows in samples.items():
        widths = list(map(len, rows))
        split = Counter(width for width in reversed(widths) if width > 1)
        if split.total() > len(widths) / 2 or min(widths[-2:], default=1) > 1:
            return separator, split.most_common(1)[0][0]
    return "," if "," in separators else separators[0], 1


def _splits_evenly(rows: list[list[str]]) -> bool:
    """Whether all rows have as many cells as the first, or one more for a row name, and that is more than one."""
    widths = {len(row) for row in rows[1:]}
    return len(widths) == 1 and min(widths) > 1 and min(widths) - len(rows[0]) in (0, 1)


def _header_index(rows: list[list[str]], width: int) -> int | None:
    """The row with the most words, of those above the values; titles and comments have fewer, or too many."""
    words = [sum(map(cells.is_text, row)) for row in rows]
    above_values = range([*words, 0].index(0))

    def fitness(index: int) -> tuple[bool, int, bool]:
        row = rows[index]
        fits = sum(map(bool, row)) <= width
        # Row names may be words too, and their column has a blank heading or none.
        is_short = len(row) == width - 1 and all(map(_NAME.fullmatch, row))
        lacks_one = is_short and words[index + 1 : index + 2] == [max(words[index + 2 :], default=None)]
        return fits, words[index] + (not row[0] or lacks_one), not is_comment(row)

    if width == 1 and len(above_values) < len(rows):
        # Over a single column of numbers, a title differs from the header only in not being a name.
        named = (index for index in above_values if _NAME.fullmatch(rows[index][0]))
        return next(named, max(above_values, key=fitness, default=None))
    return max(above_values, key=fitness, default=None)


def _is_column_with_commas(header: Span, body: list[list[str]]) -> bool:
    """Whether the commas under a lone heading are decimal marks, as write.csv2 and spreadsheets write one column."""
    if all(len(row) == 1 for row in body) or any(cells.is_text(",".join(row)) or len(row) > 2 for row in body):
        return False
    # Cells that count the rows may be row names, though R quotes those if it quotes the heading.
    if header.text.startswith('"'):
        return not header.source.text.startswith('\n"', header.end)
    return any(len(row) == 1 or row[0] != str(number) for number, row in enumerate(body, 1))


def _has_row_names(body: list[list[str]], separator: str) -> bool:
    """Whether rows with one cell more than the header begin with names: words or whole numbers, and all different."""
    rows = [list(filter(None, row)) for row in body] if separator == " " else body
    if len(set(map(len, rows))) != 1 or len(rows[0]) != len(body[0]) or not any(row[-1] for row in rows):
        return False
    names, *others = zip(*rows, strict=True)
    if len(set(names)) < len(names) or not all(name.isdigit() or cells.is_text(name) for name in names):
        return False
    # The extra cell could also come from a decimal comma between two columns of digits.
    joined = ([f"{a},{b}" for a, b in zip(*pair, strict=True)] for pair in pairwise((names, *others)))
    return separator != "," or not any(all(re.fullmatch(r"-?\d+,\d+", cell) for cell in column) for column in joined)


def _has_decimal_commas(body: str, separator: str) -> bool:
    """Some cell has a comma that cannot mark thousands, as in 0,5, and none has such a point."""

    def shows(mark: str) -> bool:
        decimal = rf"[-+]?(?![1-9]\d?\d?[{mark}]\d{{3}}\b)\d+[{mark}]\d+(?:[eE][-+]?\d+)?"
        cell = f'"{decimal}"' if mark == separator else rf'(?<![^\s"{separator}]){decimal}(?![^\s"{separator}])'
        return mark in body and re.search(cell, body) is not None

    return shows(",") and not shows(".")
