"""Quantities are the cells of recorded variables: their names, and their draws in batches."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from bugspy.errors import UsageError, did_you_mean
from bugspy.runner.monitors import stem_of
from bugspy.runner.padded import PaddedDraws
from bugspy.runner.recording import Recording

# A batch and its temporaries stay in the processor's cache.
BATCH_VALUES = 1 << 16
MOST_PADDING = 100_000_000  # constant and undefined values that one variable may add to an export

_BARE_LABEL = re.compile(r"[^\W\d][\w.+/-]*( [\w.+/-]+)*")
_SUBSCRIPT = re.compile(r'((?:"(?:[^"\\]|\\.)*"|[^,])*),')
_RANGE = re.compile(r"(\d+)\s*(?::\s*(\d+))?")

Statistics = Callable[[np.ndarray], np.ndarray]


class UnknownName(UsageError, KeyError):
    """A name that is no part of a fit."""


@dataclass(frozen=True, eq=False)
class Variable:
    """The cells of one variable. `defined` marks those that are quantities; they are listed in row order."""

    name: str
    defined: np.ndarray
    labels: tuple[tuple[str, ...] | None, ...]

    @cached_property
    def cells(self) -> np.ndarray:
        """The indices of the quantities, shaped (quantity, axis)."""
        return np.argwhere(self.defined)

    @cached_property
    def _subscripts(self) -> list[list[str]]:
        """For each axis, how its indices are written."""
        labels = dict(enumerate(self.labels))
        return [_write_subscripts(length, labels.get(axis)) for axis, length in enumerate(self.defined.shape)]

    def name_of(self, cell: tuple[int, ...]) -> str:
        subscripts = ",".join(axis[index] for axis, index in zip(self._subscripts, cell, strict=True))
        return f"{self.name}[{subscripts}]" if cell else self.name

    def quantity_names(self) -> list[str]:
        return [self.name_of(tuple(cell)) for cell in self.cells.tolist()]

    def cell_of(self, name: str) -> tuple[int, ...]:
        """The cell that `name`, such as `S[1,2]` or `rate[north]`, stands for."""
        axes = self._indices(name)
        if axes is None or any(len(axis) > 1 for axis in axes):
            raise UnknownName(f"{name} is not one cell of {self.name}", hint=self._extent())
        return tuple(axis[0] for axis in axes)

    def marks_of(self, name: str) -> np.ndarray:
        """Marks the quantities that `name`, such as `S`, `S[2, ]` or `S[1:2, north]`, stands for."""
        if "[" not in name:
            return self.defined
        if not (axes := self._indices(name)):
            raise UnknownName(f"{name} is not a part of {self.name}", hint=self._extent())
        marks = np.zeros_like(self.defined)
        marks[np.ix_(*axes)] = True
        if not (marks := marks & self.defined).any():
            raise UnknownName(f"the model does not define {name}", hint=f"name all of {self.name} to see what it has")
        return marks

    def _indices(self, name: str) -> list[range] | None:
        """Those of each axis, or None if the subscripts do not fit."""
        _, bracket, inside = name.strip().partition("[")
        subscripts = [each.strip() for each in _SUBSCRIPT.findall(inside.removesuffix("]") + ",")] if bracket else []
        axes = list(map(_read_subscript, subscripts, self.defined.shape, chain(self.labels, repeat(None))))
        return axes if len(subscripts) == self.defined.ndim and all(axes) else None

    def _extent(self) -> str:
        ranges = ",".join(f"1:{length}" for length in self.defined.shape)
        return f"its cells are {self.name}[{ranges}]" if ranges else "it is a scalar"

    def measure(self, draws: np.ndarray | PaddedDraws, statistics: Statistics, count: int) -> np.ndarray:
        """The `count` statistics of its quantities, shaped (count, quantity)."""

        def of_cells(array: np.ndarray, cells: np.ndarray) -> np.ndarray:
            return np.hstack([np.empty((count, 0)), *map(statistics, _in_batches(array, cells))])

        if not isinstance(draws, PaddedDraws):
            return of_cells(draws, self.cells)
        figures, varying = np.empty((count, len(self.cells))), draws.varying[self.defined]
        figures[:, varying] = of_cells(draws.columns, np.argwhere(self.defined[draws.varying]))
        # A few draws of a constant say all that the rest would.
        figures[:, ~varying] = of_cells(draws[:, :2], self.cells[~varying])
        return figures

    def batches(self, draws: np.ndarray) -> Iterator[np.ndarray]:
        """The quantities' draws, a few quantities at a time, shaped (quantity, chain, draw)."""
        return _in_batches(draws, self.cells)


def _in_batches(draws: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray]:
    step = max(1, BATCH_VALUES // max(1, draws.shape[0] * draws.shape[1]))
    for start in range(0, len(cells), step):
        some = cells[start : start + step]
        by_draw = np.asarray(draws[:, :, *some.T]).reshape(*draws.shape[:2], len(some))
        yield np.ascontiguousarray(np.moveaxis(by_draw, 2, 0))


class Quantities:
    """The variables of a recording: `kept` ones have draws, and `running` ones only running statistics."""

    def __init__(self, recording: Recording) -> None:
        def variable(name: str, defined: np.ndarray) -> Variable:
            return Variable(name, np.asarray(defined), recording.labels.get(name, ()))

        self.recording = recording
        self.kept = {name: variable(name, recording.defined[name]) for name in recording.draws}
        self.running = {
            name: variable(name, recording.defined.get(name, ~np.isnan(moments.mean)))
            for name, moments in recording.moments.items()
        }
        batches = [moments.batches for moments in recording.moments.values() if moments.batches]
        shapes = [draws.shape[:2] for draws in recording.draws.values()] + [(len(b.means), b.count) for b in batches]
        self.chains, self.length = shapes[0] if shapes else (0, 0)

    @cached_property
    def names(self) -> list[str]:
        """The names of the kept quantities, in the order of `measure`."""
        return [name for variable in self.kept.values() for name in variable.quantity_names()]

    def name_of(self, variable: str, number: int) -> str:
        """The name of one of a variable's quantities or, if it has batch means, of the cells that have them."""
        if variable in self.kept:
            return self.kept[variable].name_of(tuple(self.kept[variable].cells[number]))
        batches = self.recording.moments[variable].batches
        assert batches is not None
        cell = np.unravel_index(np.flatnonzero(batches.varying)[number], batches.varying.shape)
        return self.running[variable].name_of(tuple(map(int, cell)))

    def measure(self, statistics: Statistics, count: int) -> np.ndarray:
        """The `count` statistics of every kept quantity, shaped (count, quantity)."""
        # Once it has freed a block this large, glibc reuses the batches' temporaries instead of handing them back to
        # the system and faulting them in again, which takes as long as all the arithmetic.
        np.empty(24 << 20, dtype=np.uint8)
        parts = [kept.measure(self.recording.draws[name], statistics, count) for name, kept in self.kept.items()]
        return np.hstack([np.empty((count, 0)), *parts])

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each kept variable whole or, if that would be gigabytes of padding, each of its cells that vary."""
        for name, variable in self.kept.items():
            draws: np.ndarray | PaddedDraws = self.recording.draws[name]
            if isinstance(draws, PaddedDraws) and 0 < draws.columns.size < draws.size - MOST_PADDING:
                for column, cell in enumerate(np.argwhere(draws.varying).tolist()):
                    yield variable.name_of(tuple(cell)), draws.columns[:, :, column]
            else:
                yield name, np.asarray(draws)

    def variable_of(self, name: str) -> Variable:
        variables = self.kept | self.running
        stem = stem_of(str(name))
        if stem not in variables:
            hint = did_you_mean(stem, variables) or f"the monitored variables are {', '.join(variables) or 'none'}"
            raise UnknownName(f"{stem} was not monitored", hint=hint)
        return variables[stem]


def _write_subscripts(length: int, labels: tuple[str, ...] | None) -> list[str]:
    if labels is None or not len(labels) == len(set(labels)) == length:
        return [str(index + 1) for index in range(length)]
    # Quotes keep the label "2" apart from the index 2, and a comma in a label apart from one between subscripts.
    return [
        label if _BARE_LABEL.fullmatch(label) else json.dumps(label, ensure_ascii=not label.isprintable())
        for label in labels
    ]


def _read_subscript(subscript: str, length: int, labels: tuple[str, ...] | None) -> range:
    """The indices, from zero, of a number, a range, a label or a blank. Empty if the axis has no such subscript."""
    if not subscript:
        return range(length)
    if numbers := _RANGE.fullmatch(subscript):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
    else:
        written = _write_subscripts(length, labels) if labels else []
        first = last = written.index(subscript) + 1 if subscript in written else 0
    return range(first - 1, last) if 1 <= first <= last <= length else range(0)
