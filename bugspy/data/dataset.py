"""Named arrays, and how those from several places combine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from bugspy.errors import DataError, Span
from bugspy.syntax.tree import Dialect

# A few characters, such as 1:1e12, can ask for more memory than there is.
MAX_VALUES = 200_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Variables by name: float64 arrays in C order, with NaN where a value is missing."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Code k stands for labels[name][k - 1].
    origins: dict[str, Span] = field(default_factory=dict)
    dialect: Dialect | None = None  # What the form of the files shows.
    # The variables whose labels are still to be checked against the model, each with a way to find a label's place.
    unchecked: dict[str, Callable[[str], Span | None] | None] = field(default_factory=dict)

    def updated(self, given: "Dataset") -> "Dataset":
        """With the given variables in place of its own."""
        labels = {name: levels for name, levels in self.labels.items() if name not in given.arrays} | given.labels
        unchecked = {name: find for name, find in self.unchecked.items() if name not in given.arrays} | given.unchecked
        arrays, origins = self.arrays | given.arrays, self.origins | given.origins
        return Dataset(arrays, labels, origins, given.dialect or self.dialect, unchecked)

    def only(self, keeps: Callable[[str], bool]) -> "Dataset":
        def kept(items: dict) -> dict:
            return {name: item for name, item in items.items() if keeps(name)}

        return Dataset(kept(self.arrays), kept(self.labels), kept(self.origins), self.dialect, kept(self.unchecked))

    def differing_from(self, other: "Dataset") -> list[str]:
        """The variables that both have, with other values."""
        shared = [(name, values) for name, values in other.arrays.items() if name in self.arrays]
        return [name for name, values in shared if not np.array_equal(self.arrays[name], values, equal_nan=True)]


def variable(name: str, values: np.ndarray, labels: tuple[str, ...] = (), origin: Span | None = None) -> Dataset:
    """A dataset of one variable, which owns a copy of its values."""
    return Dataset(
        {name: np.array(values, dtype=np.float64, order="C")},
        {name: labels} if labels else {},
        {name: origin} if origin else {},
        unchecked={name: None} if labels else {},
    )


def merge(parts: Iterable[Dataset]) -> Dataset:
    """All the variables of the parts. Where a name comes twice, its values must agree or complement each other."""
    whole = Dataset()
    dialects = set()
    for part in parts:
        for name, values in part.arrays.items():
            whole.arrays[name] = _combined(name, whole, part) if name in whole.arrays else values
        whole.labels.update(part.labels)
        whole.unchecked.update(part.unchecked)
        for name, origin in part.origins.items():
            whole.origins.setdefault(name, origin)
        if part.dialect:
            dialects.add(part.dialect)
    return replace(whole, dialect=dialects.pop() if len(dialects) == 1 else None)


def _combined(name: str, earlier: Dataset, later: Dataset) -> np.ndarray:
    def conflict(difference: str) -> DataError:
        first, second = earlier.origins.get(name), later.origins.get(name)
        hint = f"it is also given at {first}; keep one" if first and second else "keep one"
        return DataError(f"{name} is given twice, {difference}", second or first, hint=hint)

    old, new = earlier.arrays[name], later.arrays[name]
    if earlier.labels.get(name) != later.labels.get(name):
        raise conflict("with different labels")
    if old.shape != new.shape:
        shapes = conflict(f"as {_describe(old)} and as {_describe(new)}")
        if old.ndim != new.ndim or len(old) != len(new):
            raise shapes
        # Tables that give different columns of one matrix each know only part of its width.
        shape = np.maximum(old.shape, new.shape)
        old, new = _widened(old, shape), _widened(new, shape)
        if (~np.isnan(old) & ~np.isnan(new)).any():
            raise shapes
    differs = (old != new) & ~np.isnan(old) & ~np.isnan(new)
    if differs.any():
        cell = np.unravel_index(np.argmax(differs), differs.shape)
        where = f"{name}[{','.join(str(index + 1) for index in cell)}] " if cell else ""
        raise conflict(f"with {where}as {old[cell]:.15g} and as {new[cell]:.15g}")
    return np.where(np.isnan(old), new, old)


def _widened(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.pad(values, [(0, extra) for extra in shape - values.shape], constant_values=np.nan)


def _describe(values: np.ndarray) -> str:
    return " by ".join(map(str, values.shape)) + " values" if values.ndim else "a single number"
