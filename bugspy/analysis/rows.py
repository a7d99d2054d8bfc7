"""What new data replace: which plates get new rows, how many, and whether those go on from the fitted ones."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from bugspy.analysis.axes import Axes, Plate
from bugspy.analysis.editing import ancestors, computed_from
from bugspy.errors import DataError
from bugspy.graph.scope import names_in
from bugspy.syntax.tree import Program, Range

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Rows:
    """The rows of a plate, of which there were `fitted` and now are `count`."""

    fitted: int
    count: int
    in_place: bool
    """Whether row k is the fit's row k, as in a forecast. Otherwise the rows are new units, in no order."""
    has_arrays: bool = True

    def length(self, fitted: int) -> int:
        """The new length of an axis. Those of a series may differ, as states and the steps between them do."""
        return fitted + self.count - self.fitted if self.in_place else self.count


class NewRows(dict[Plate, Rows]):
    """`given` are the new data but for counts of rows, such as N. Those only end loops, which follow the `Rows`."""

    def __init__(
        self, axes: Axes, program: Program, old: Arrays, new: Arrays, observed: Collection[str], hold: Collection[str]
    ) -> None:
        self._axes, self._old, self._new = axes, old, new
        #: The plates of the observations, each with the earliest axis at which it indexes one.
        self.observed = {plate: k for k in range(8, -1, -1) for name in observed for plate in axes.plates(name)[k:][:1]}
        self._relevant = ancestors(axes.statements, observed)
        differing = {name for name in new if not np.array_equal(new[name], old[name], equal_nan=True)}
        sized, sizes = self._sized(program, {name: new[name] for name in differing if not new[name].ndim})
        arrays = defaultdict(list)
        for name in new:
            for axis, plate in enumerate(axes.plates(name)):
                arrays[plate].append((name, axis))
        chosen = {plate for plate, own in arrays.items() if any(new[n].shape[k] != old[n].shape[k] for n, k in own)}
        chosen |= sized.keys()
        for name in sorted(new, key=lambda name: new[name].ndim):
            if chosen.isdisjoint(axes.plates(name)):
                chosen.update(self._plate_of_rows(name, name in differing))
        held = {plate for name in hold for plate in axes.plates(name)}
        for plate in chosen:
            self[plate] = self._rows(arrays[plate], sized.get(plate), plate in held or plate not in self.observed)
        counts = {(rows.fitted, rows.count) for rows in self.values()}
        sizes |= {name for name in differing if not new[name].ndim and (old[name].item(), new[name].item()) in counts}
        self.given = {name: values for name, values in new.items() if name not in sizes}
        #: Those of the given names that say something new.
        self.changed = {n for n in self.given if n in differing or self.observed.keys() & set(axes.plates(n))}

    def _sized(self, program: Program, scalars: Arrays) -> tuple[dict[Plate, tuple[int, int]], set[str]]:
        """The plates whose loops end at new numbers, with the old and the new end; and the names of those numbers."""
        ends, sizes = dict[Plate, tuple[int, int]](), set()
        loops = [(statement, loop) for statement in self._axes.statements for loop in statement.loops]
        for name in scalars:
            reached = computed_from(program, [name])
            for statement, loop in loops:
                if isinstance(loop.over, Range) and names_in(loop.over.last) & reached:
                    before, after = (self._axes.number(statement, loop.over.last, each) for each in (None, scalars))
                    if not np.isnan(before + after):
                        plate = self._axes.plate_of_loop(statement, loop.counter)
                        ends[plate] = max(ends.get(plate, (0, 0)), (int(before), int(after)))
                        sizes.add(name)
        return ends, sizes

    def _plate_of_rows(self, name: str, differs: bool) -> list[Plate]:
        """For an array that keeps its shape. One that played no part in the fit is simply replaced, and has none."""
        plates = self._axes.plates(name)
        if shared := [plate for plate in plates if plate in self.observed]:
            return [min(shared, key=self.observed.__getitem__)]
        return plates[:1] if differs and name in self._relevant else []

    def _rows(self, arrays: list[tuple[str, int]], ends: tuple[int, int] | None, in_place: bool) -> Rows:
        in_place = in_place or all(_begins_with(self._new[name], self._old[name]) for name, _ in arrays)
        lengths = {name: (self._old[name].shape[axis], self._new[name].shape[axis]) for name, axis in arrays}
        fitted, count = ends or max(lengths.values())
        rows = Rows(fitted, count, in_place, bool(arrays))
        if rows.count < 1:
            raise DataError("the new data have no rows")
        for name, (before, after) in lengths.items():
            if after < (needed := rows.length(before)) or (after > needed and not ends):
                message = f"the new {name} has {after:,} rows, where the other new data call for {needed:,}"
                raise DataError(message, hint="give one value for each row to be predicted")
        return rows


def _begins_with(new: np.ndarray, old: np.ndarray) -> bool:
    start = new[tuple(map(slice, old.shape))]
    return start.shape == old.shape and bool(((start == old) | np.isnan(old)).all())
