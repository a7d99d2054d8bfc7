"""Rows such as Total or Mean, which spreadsheets put under a table and which are not observations."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from bugspy.data import cells
from bugspy.data.dataset import Dataset
from bugspy.errors import DataError, Span

ROWS_EXAMINED = 8

# These captions need no further evidence in the last row. Others might be categories, so their numbers must agree.
CAPTION = re.compile(r"(?i)\W*(?:(?:grand|sub|column|col|overall)[\W_]*)?(?:total|sum|mean|avg)s?\W*")
_STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    r"total|\b(?:sums?|summe|somme|suma|gesamt|overall|all|combined|pooled|\u03a3)\b": np.sum,
    r"\b(?:means?|averages?|avg|overall)\b": np.mean,
    r"\bmedians?\b": np.median,
}


def refuse_summary_rows(
    table: Dataset, row_names: Sequence[str] = (), place: Callable[[int], Span | None] = lambda _: None
) -> None:
    """`row_names` are those of the last rows. `place` finds a row from its number, counted back from -1."""
    count = max((len(values) for values in table.arrays.values() if values.ndim), default=0)
    columns = {name: values for name, values in table.arrays.items() if values.shape == (count,)}
    numbers = [values for name, values in columns.items() if name not in table.labels]
    numbers += [column for values in table.arrays.values() if values.ndim == 2 for column in values.T]
    texts = [(values, table.labels[name]) for name, values in columns.items() if name in table.labels]
    for row in range(-min(ROWS_EXAMINED, count - 1), 0):
        captions = [row_names[row]] if -row <= len(row_names) and cells.is_text(row_names[row]) else []
        captions += [labels[int(codes[row]) - 1] for codes, labels in texts if (codes == codes[row]).sum() == 1]
        if any(_is_summary(caption, numbers, row) for caption in captions[:1]):
            raise summary_error(captions[0], place(row))
        has_blank = "" in row_names[-1:] or any(np.isnan(values[-1]) for values in columns.values())
        if row == -1 and (captions or has_blank) and _holds_only_sums(numbers):
            raise summary_error(captions[0] if captions else None, place(row))


def summary_error(caption: str | None, place: Span | None) -> DataError:
    subject = f"the row {caption!r}" if caption else "the last row"
    message = f"{subject} holds totals or averages of the rows above it, not an observation"
    return DataError(message, place, hint="delete it; if it is an observation, rename it or move it up")


def _is_summary(caption: str, numbers: list[np.ndarray], row: int) -> bool:
    if row == -1 and CAPTION.fullmatch(caption):
        return True
    named = [statistic for words, statistic in _STATISTICS.items() if re.search(words, caption, re.IGNORECASE)]
    return any(_agrees(values[row], statistic, values[:row]) for statistic in named for values in numbers)


def _agrees(value: float, statistic: Callable[[np.ndarray], float], above: np.ndarray) -> bool:
    """Whether a value is this statistic of some others that vary, to the digits that it shows."""
    above = above[np.isfinite(above)]
    if not np.isfinite(value) or len(above) < 2 or not np.ptp(above):
        return False
    rounding = 0.5 * 10.0 ** int(Decimal(f"{value:.9g}").as_tuple().exponent)
    return bool(abs(statistic(above) - value) <= rounding)


def _holds_only_sums(numbers: list[np.ndarray]) -> bool:
    """Whether the last row is the sum of the others, in too many columns and rows for that to be chance."""
    filled = [values for values in numbers if np.isfinite(values[-1]) and np.isfinite(np.nansum(values))]
    telling = sum(np.count_nonzero(np.nan_to_num(values[:-1])) >= 3 and values[-1] != 0 for values in filled)
    return bool(telling >= 2) and all(np.isclose(np.nansum(values[:-1]), values[-1], 1e-9, 0) for values in filled)
