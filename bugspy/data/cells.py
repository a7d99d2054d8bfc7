"""Cells of text to numbers, or to codes with their labels."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from bugspy.data import dates

_MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_WORDS = dict.fromkeys(_MISSING, "nan") | {"true": "1", "false": "0"}
_USUAL_SPELLINGS = {spelling: number for word, number in _WORDS.items() for spelling in (word, word.upper())}

# Numbers as spreadsheets show them: 1,5 and 1 200 and $3 and (4) and 5%.
_FORMATTED = re.compile(r"[-+('$€£\s]*\d+(?:[,.'\u2019\s]\d{3})*(?:[,.]\d+)?(?:[eE][-+]?\d+)?[-)%$€£\s]*")
_LIMIT = re.compile(r"[<>≤≥]=?\s*\d*[.,]?\d+")  # such as <0.5
# Measurements such as 12 mg, <0.5 mg/l and 10:30.
_QUANTITY = re.compile(
    r"[-<>≤≥~= ]*\d+(?:[.,]\d+)?\s*(?P<unit>(?:[^\W\d]|[°/*])+|(?=:))(?:\s*\d*(?::\d\d)+(?:\.\d+)?)?"
)


class BadCell(Exception):
    """A cell that cannot be read. Only the caller knows where it stands in a file."""

    def __init__(self, index: int, cause: str, hint: str) -> None:
        self.index, self.cause, self.hint = index, cause, hint


def number(cell: str) -> float | None:
    """The value of a cell: NaN if it is missing, None if it is text."""
    word = cell.strip().lower()
    try:
        # Python reads 1_2 as twelve; in a table it is a label.
        return None if "_" in word else float(_WORDS.get(word, word))
    except ValueError:
        return None


def is_text(cell: str) -> bool:
    """Whether a cell is neither missing nor a number in any spelling."""
    return number(cell) is None and not _FORMATTED.fullmatch(cell)


def block(text: str, separator: str | None) -> np.ndarray | None:
    """Lines of plain numbers and NA as a matrix, at the speed of C. None if the text needs a closer look."""
    if not text or text.isspace():
        return None
    try:
        return np.loadtxt(io.StringIO(text.replace("NA", "nan")), delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        return None


def numbers(cells: Sequence[str]) -> np.ndarray:
    """Cells that must all be numbers or missing."""
    try:
        if "_" not in "".join(cells):
            return np.fromiter(map(float, map(_USUAL_SPELLINGS.get, cells, cells)), np.float64, len(cells))
    except ValueError:
        pass
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        value = number(cell)
        if value is None:
            raise _not_a_number(index, cell)
        values[index] = value
    return values


def with_decimal_points(text: str) -> str:
    """Text written with decimal commas, in the usual form. A point in it marks thousands, and is made unreadable."""
    return text if text == "." else text.replace(".", "_").replace(",", ".")


def column(cells: Sequence[str], decimal_commas: bool = False) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers if the cells are numbers; otherwise codes from 1, with their labels in order."""
    try:
        return numbers(list(map(with_decimal_points, cells)) if decimal_commas else cells), ()
    except BadCell as bad:
        first_fault = bad.index
    counts = Counter(cells)
    label_of = {
        cell: unicodedata.normalize("NFC", cell.strip()) for cell in counts if cell.strip().lower() not in _MISSING
    }
    # A slip among numbers must not turn them all into categories.
    if sum(counts[cell] if is_text(cell) else -counts[cell] for cell in label_of) <= 0:
        raise _not_a_number(first_fault, cells[first_fault])
    labels, *other_orders = _orders(set(label_of.values()))
    if other_orders:
        raise BadCell(first_fault, "these dates may put the day or the month first", "write them as 2024-01-31")
    code_of = {label: code for code, label in enumerate(labels, 1)}
    codes = {cell: code_of[label_of[cell]] if cell in label_of else np.nan for cell in counts}
    return np.fromiter(map(codes.__getitem__, cells), np.float64, len(cells)), labels


def decoded(codes: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """The value that each code stands for."""
    return np.array([np.nan, *values])[np.nan_to_num(codes).astype(int)]


def odd_label(labels: Sequence[str]) -> str | None:
    """If labels hide measurements, the one that best shows why they were not read as numbers. Otherwise None.

    They do if some are numbers other than their own codes, limits, numbers with a unit in common, times or dates.
    """
    labels = [label for label in labels if label.strip().lower() not in _MISSING]
    if any(not is_text(label) and label.strip().lower() not in _WORDS for label in labels):
        misfits = [label for code, label in enumerate(labels, 1) if number(label) != code]
        return next(filter(is_text, misfits), misfits[0] if misfits else None)
    if not labels or dates.readings(labels):
        return None
    sample = labels[:: 1 + len(labels) // 20]
    if 2 * sum(bool(dates.readings([label])) for label in sample) >= len(sample):
        return next((label for label in labels if not dates.readings([labels[0], label])), labels[-1])
    if limit := next(filter(_LIMIT.fullmatch, labels), None):
        return limit
    units = {label: found["unit"] for label in labels if (found := _QUANTITY.fullmatch(label))}
    counts = Counter(units.values())
    return next((label for label, unit in units.items() if counts[unit] > 1), None)


def _orders(labels: set[str]) -> set[tuple[str, ...]]:
    """Dates in order of time, under each way to read them; other labels in alphabetical order."""
    alphabetical = sorted(labels, key=lambda label: (label.casefold(), label))
    orders = {
        tuple(label for _, label in sorted(zip(days, alphabetical, strict=True)))
        for days in dates.readings(alphabetical)
    }
    return orders or {tuple(alphabetical)}


def _not_a_number(index: int, cell: str) -> BadCell:
    if is_text(cell):
        return BadCell(index, f"{cell.strip()!r} is not a number", "correct it, or write NA for a missing value")
    return BadCell(
        index,
        f"{cell.strip()!r} is not a plain number, and could be read in more than one way",
        "write a decimal point and a leading minus, and no thousands separator, currency or percent sign",
    )
