"""CSV and its relatives: a header row of names, and a vector for each column."""

import csv
import io
import re
import unicodedata
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import compress, islice

import numpy as np

from bugspy.data import cells
from bugspy.data.columns import Column, assemble
from bugspy.data.dataset import Dataset
from bugspy.data.layout import Layout, find_layout, is_comment, placed_rows, split_rows
from bugspy.data.summaries import CAPTION, ROWS_EXAMINED, refuse_summary_rows, summary_error
from bugspy.errors import DataError, Source, Span
from bugspy.syntax.text import without_typography

# In the order in which they are tried. Commas come late because they may be decimal marks.
_SEPARATORS = {".tsv": "\t", ".csv": "\t;|,"}


def read_delimited(source: Source, suffix: str) -> Dataset:
    """A table whose cells are set apart by tabs, semicolons, bars, commas or spaces, as far as its suffix allows."""
    try:
        table = _Table(source, _SEPARATORS.get(suffix, "\t;|, "))
        dataset = assemble(table.plain_columns() or table.labelled_columns() or table.columns())
        refuse_summary_rows(dataset, table.last_row_names(), table.row_from_end)
        return replace(dataset, unchecked={name: partial(_place_of, table.layout, name) for name in dataset.labels})
    except csv.Error as error:
        raise DataError(f"{source.name} is not a table: {error}", hint="look for a quote that is left open") from None


class _Table:
    """Rows are numbered from zero under the header, blank ones included."""

    def __init__(self, source: Source, separators: str) -> None:
        self.source, self.text = source, without_typography(source.text)
        self.layout = find_layout(source, self.text, separators)
        self.width = len(self.layout.names)
        self.start = self.layout.header.end + 1
        self.body = self.text[self.start :].rstrip("\n")
        self.bare = _without_quotes(self.body, self.layout.separator)

    def plain_columns(self) -> list[Column] | None:
        """The columns in one step, if the table is nothing but full rows of numbers, blanks and NA."""
        separator, names = self.layout.separator, self.layout.names
        body = f"\n{cells.with_decimal_points(self.bare) if self.layout.decimal_commas else self.bare}\n"
        if not all(names[1:]) or f"\n{separator * (self.width - 1)}\n" in body:
            return None
        rows = cells.block(body, None if separator == " " else separator)
        if rows is None and separator != " ":
            rows = cells.block(_blanks_as_missing(body, separator), separator)
        if rows is None or rows.shape[1] != self.width:
            return None
        return [self._column(name, values) for name, values in zip(names, rows.T, strict=True) if name]

    def labelled_columns(self) -> list[Column] | None:
        """The same for a table whose first row shows which columns hold text."""
        separator, names = self.layout.separator, self.layout.names
        textual = [cells.is_text(cell) for cell in self.bare.partition("\n")[0].split(separator)]
        if len(textual) != self.width or self.width == 1 or not any(textual) or not all(names[1:]):
            return None
        if separator == " " or self.layout.decimal_commas or '"' in self.bare:
            return None
        end = rf"[{re.escape(separator)}\n]"
        body = re.sub(f"NA(?<={end}NA)(?={end})", "nan", _blanks_as_missing(f"\n{self.bare}\n", separator))
        fields = np.dtype([("", object if text else float) for text in textual])
        try:
            rows = np.loadtxt(io.StringIO(body), fields, delimiter=separator, comments=None, ndmin=1)
            parts = [rows[field] for field in fields.names or ()]
            columns = [
                self._column(name, *cells.column(part.tolist())) if text else self._column(name, part.copy())
                for name, part, text in zip(names, parts, textual, strict=True)
                if name
            ]
        except (ValueError, cells.BadCell):
            return None
        return None if _all_missing(columns).any() else columns

    def columns(self) -> list[Column]:
        rows, grid = self._cells()
        columns = []
        for position, name in enumerate(self.layout.names):
            column = grid[position :: self.width]
            if name:
                try:
                    columns.append(self._column(name, *cells.column(column, self.layout.decimal_commas)))
                except cells.BadCell as bad:
                    place = _within(self._row(rows[bad.index]), column[bad.index])
                    if CAPTION.fullmatch(column[bad.index]):
                        raise summary_error(column[bad.index].strip(), place) from None
                    raise DataError(f"in {name}: {bad.cause}", place, hint=bad.hint) from None
            # R and pandas leave their row names unnamed; anywhere else, values without a name are a slip.
            elif position and (stray := next(compress(rows, map(str.strip, column)), None)) is not None:
                raise DataError(f"column {position + 1} has no name", self._row(stray), hint="name it in the header")
        return self._without_spacers(columns, rows, grid)

    def last_row_names(self) -> list[str]:
        if self.layout.names[0]:
            return []
        lines = self.body.rsplit("\n", ROWS_EXAMINED)[-ROWS_EXAMINED:]
        return [row[0].strip() for row in split_rows(iter(lines), self.layout.separator) if "".join(row).strip()]

    def row_from_end(self, number: int) -> Span:
        rows = placed_rows(self.text, self.layout.separator, self.start)
        places = deque((place for place, row in rows if "".join(row).strip()), maxlen=-number)
        return Span(self.source, *places[0])

    def _column(self, name: str, values: np.ndarray, labels: tuple[str, ...] = ()) -> Column:
        return Column(name, values, _within(self.layout.header, name), labels)

    def _cells(self) -> tuple[list[int], list[str]]:
        """The numbers of the rows that hold values, and their cells in one flat list."""
        rows: list[int] = []
        grid: list[str] = []
        width = self.width
        for index, row in enumerate(split_rows(io.StringIO(self.body), self.layout.separator)):
            if len(row) != width:
                if width > 1 and (not "".join(row).strip() or is_comment(row)):
                    continue
                row = self._fitted(index, row)
            rows.append(index)
            grid += row
        while width > 1 and rows and not "".join(grid[-width:]).strip():
            del rows[-1], grid[-width:]
        if not rows:
            raise DataError("this table has no rows", self.layout.header, hint="put the values under their names")
        return rows, grid

    def _fitted(self, index: int, row: list[str]) -> list[str]:
        """A row without its spare separators. In a single column, an empty line is a blank cell."""
        if not row:
            return [""]
        if len(row) < self.width or "".join(row[self.width :]).strip():
            raise DataError(
                f"this row has {len(row)} cell{'s' * (len(row) != 1)}, but the header has {self.width}",
                self._row(index),
                hint="write NA for a missing value, use decimal points, and quote text that holds the separator",
            )
        return row[: self.width]

    def _without_spacers(self, columns: list[Column], rows: list[int], grid: list[str]) -> list[Column]:
        """Drop rows of bare separators, provided that they cannot be rows whose values are all missing."""
        if self.width == 1 or not columns:
            return columns
        all_missing = np.flatnonzero(_all_missing(columns))
        blank = [row for row in all_missing if not "".join(grid[row * self.width : (row + 1) * self.width]).strip()]
        if not blank:
            return columns
        kept = [replace(column, values=np.delete(column.values, blank)) for column in columns]
        # In a table with labels, or with a running number or time, a real row would have its own.
        if not any(column.labels for column in kept) and not (np.diff(kept[0].values) > 0).all():
            raise DataError(
                "this empty row may be a spacer or a row of missing values",
                self._row(rows[blank[0]]),
                hint="delete it, or write NA in each cell",
            )
        return kept

    def _row(self, index: int) -> Span:
        place, _ = next(islice(placed_rows(self.text, self.layout.separator, self.start), index, None))
        return Span(self.source, *place)


def _place_of(layout: Layout, name: str, label: str) -> Span | None:
    """The first cell of a column that has this label."""
    source = layout.header.source
    column = next(
        k for k, heading in enumerate(layout.names) if heading == name or re.match(rf"{re.escape(name)}\s*\[", heading)
    )
    for place, row in placed_rows(without_typography(source.text), layout.separator, layout.header.end + 1):
        if column < len(row) and unicodedata.normalize("NFC", row[column].strip()) == label:
            return _within(Span(source, *place), label)
    return None


def _without_quotes(body: str, separator: str) -> str:
    """Without its quotes, if each pair encloses a whole cell that would do as well without them."""
    if '"' not in body or separator == " ":
        return body
    ends = re.escape(separator) + r"\n"
    needless = re.findall(rf'"(?<![^{ends}]")[^"{ends}]*"(?![^{ends}])', body)
    return body.replace('"', "") if 2 * len(needless) == body.count('"') else body


def _blanks_as_missing(body: str, separator: str) -> str:
    """Lines with "nan" in each empty cell."""
    # Neighbouring cells share a separator, so it takes two passes to reach them all.
    for left, right in [(separator, separator)] * 2 + [("\n", separator), (separator, "\n")]:
        body = body.replace(left + right, f"{left}nan{right}")
    return body


def _all_missing(columns: list[Column]) -> np.ndarray:
    return np.logical_and.reduce([np.isnan(column.values) for column in columns])


def _within(row: Span, cell: str) -> Span:
    found = re.search(rf"(?<![\w.]){re.escape(cell.strip())}(?![\w.])", row.text)
    return Span(row.source, row.start + found.start(), row.start + found.end()) if found else row
