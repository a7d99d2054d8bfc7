"""A model's statements, rewritten so that each new row is predicted as if it alone had been added to the fit.

A new row reads new values only in its own row. Whatever else it reads along the rows comes from a copy of the fitted
model: `x[i] - sum(x[]) / N` becomes `x[i] - sum(x as fitted[]) / N`, where N stays the fitted count. So nothing that
is computed across rows changes, whichever function, loop or recurrence computes it. A statement that uses a row's
position, as a lag does, has no such reading, and is refused unless the rows keep their places.

A variable with several axes along the rows has a version for each choice of those that are new. With
`d[i, j] <- x[i] - x[j]`, the sum of `d[i, ]` is over the distances from new row i to the fitted rows.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bugspy.analysis.axes import Axes, Plate, counter_in, counters_of
from bugspy.analysis.editing import AS_FITTED, rewritten, written
from bugspy.analysis.rows import Rows
from bugspy.errors import UsageError
from bugspy.graph.scope import names_in
from bugspy.syntax.tree import Call, Expression, Loop, Number, Range, Reference, Statement, Stochastic, walk

NewAxes = tuple[int, ...]
Dimensions = Mapping[int, Plate]  # those of an expression that run along new rows

BEFOREHAND = "compute this beforehand and give it as a covariate, or fit again with the new rows and NA outcomes"
IN_ORDER = (
    "to forecast, give the fitted rows first and the new ones after them, or hold a latent variable of the rows;\n"
    f"otherwise {BEFOREHAND}"
)


class Rowwise:
    """The `statements` for the new rows, by the name that they define, or else the reason why it is `refused`."""

    def __init__(self, axes: Axes, rows: Mapping[Plate, Rows], observed: Collection[Plate]) -> None:
        self.axes, self.rows, self.observed = axes, rows, observed
        self.refused: dict[str, UsageError] = {}
        self.versions: dict[str, NewAxes] = {}
        self.ordered: set[Plate] = set()  # those in which some statement uses a row's position

    def new_axes(self, name: str) -> NewAxes:
        """The first axis of a variable in each plate that has new rows."""
        plates = self.axes.plates(name)
        return tuple(sorted({plates.index(plate) for plate in plates if plate in self.rows}))

    def name_for(self, name: str, new: NewAxes) -> str:
        """The name of the version of a variable in which these axes are new."""
        if new == self.new_axes(name):
            return name
        if not new:
            return name + AS_FITTED
        self.versions[version := f"{name} with new axes {new}"] = new
        return version

    def shape(self, version: str) -> tuple[int, ...]:
        name = written(version)
        new = self.versions.get(version) or self.new_axes(name)
        lengths = enumerate(self.axes.shapes[name])
        return tuple(self.rows[self.axes.plate(name, k)].length(n) if k in new else n for k, n in lengths)

    def statements(self, edit: Callable[[Statement], Statement | None]) -> list[tuple[Statement, Statement]]:
        """Each statement as written, with a rewriting of it. `edit` comes first, and may change bounds or drop it."""
        defining, pairs = defaultdict(list), []
        for statement in self.axes.statements:
            defining[statement.target.name].append(statement)
        pending, seen = {name: self.new_axes(name) for name in defining}, set[str]()
        while pending:
            seen |= pending.keys()
            for version, new in pending.items():
                try:
                    pairs += self._version(version, new, defining[written(version)], edit)
                except UsageError as refusal:
                    self.refused[version] = refusal
            pending = {version: new for version, new in self.versions.items() if version not in seen}
        return pairs

    def _version(
        self, version: str, new: NewAxes, statements: Sequence[Statement], edit: Callable[[Statement], Statement | None]
    ) -> list[tuple[Statement, Statement]]:
        if version in self.versions and (not statements or any(isinstance(each, Stochastic) for each in statements)):
            message = f"the model pairs new rows of {written(version)} with fitted ones, for which it has no values"
            span = next(s.span for s in self.axes.statements if written(version) in names_in(*_parts(s)))
            raise UsageError(message, span, hint="fit again with the new rows, and NA for their outcomes")
        return [(each, _Rewriting(self, each, new).of(own, version)) for each in statements if (own := edit(each))]


def _parts(statement: Statement) -> tuple[Expression, ...]:
    return statement.target, statement.distribution if isinstance(statement, Stochastic) else statement.value


class _Rewriting:
    """Of one statement. A counter is *own* if it runs over the new rows of the target."""

    def __init__(self, rowwise: Rowwise, statement: Statement, new: NewAxes) -> None:
        self._rowwise, self._axes, self._rows = rowwise, rowwise.axes, rowwise.rows
        self._statement, self._new, self._counters = statement, new, counters_of(statement)
        name, indices = statement.target.name, self._axes.indexed(statement.target)
        plates = {axis: self._axes.plate(name, axis) for axis in new if axis in indices}
        open_axes = self._axes.open_axes(statement, statement.target)
        self._dimensions = {open_axes.index(axis): plate for axis, plate in plates.items() if axis in open_axes}
        followed = {axis: counter_in(indices[axis], self._counters) for axis in plates}
        self._own = {counter: plates[axis] for axis, counter in followed.items() if counter}
        #: The plates in which the statement is for one particular row, as is the first of a series.
        self._singled = {plate for axis, plate in plates.items() if not followed[axis] and axis not in open_axes}

    def of(self, edited: Statement, version: str) -> Statement:
        target, loops = self._target(version), tuple(map(self._loop, edited.loops))
        if isinstance(edited, Stochastic):
            for plate in self._dimensions.values():
                self._by_position(plate, edited.target, "draws the rows together")
        sides = list(map(id, self._axes.sides(self._statement))) if self._dimensions else []
        edited = rewritten(edited, lambda side: self._value(side, self._dimensions if id(side) in sides else {}))
        return replace(edited, target=target, loops=loops)

    def _refuse(self, node: Expression | Loop, cause: str, hint: str) -> UsageError:
        message = f"{self._statement.target.name} cannot be predicted row by row: it would depend on the other new rows"
        return UsageError(message, node.span, cause, hint)

    def _by_position(self, plate: Plate, node: Expression | Loop, cause: str) -> None:
        if not self._rows[plate].in_place:
            raise self._refuse(node, cause, IN_ORDER)
        self._rowwise.ordered.add(plate)

    def _target(self, version: str) -> Reference:
        target, indices = self._statement.target, []
        for axis, index in self._axes.indexed(target).items():
            plate = self._axes.plate(target.name, axis)
            if index is None or (axis in self._new and _is_counter(index, self._own)):
                indices.append(index)
            elif axis not in self._new:
                indices.append(self._value(index, {}))
            elif isinstance(index, Range):
                indices.append(self._range(index, plate))
            else:
                self._by_position(plate, target, "is defined by its position among the rows")
                indices.append(self._end(index, plate, slack=0))
        return Reference(
            version, tuple(indices) if len(indices) == len(target.indices) else target.indices, target.span
        )

    def _loop(self, loop: Loop) -> Loop:
        if loop.counter not in self._own:
            return replace(loop, over=self._value(loop.over, {}))
        if isinstance(loop.over, Range):
            return replace(loop, over=self._range(loop.over, self._own[loop.counter]))
        self._by_position(self._own[loop.counter], loop.over, "picks rows by their positions")
        return replace(loop, over=self._value(loop.over, {}))

    def _range(self, node: Range, plate: Plate) -> Range:
        """A range along the new rows."""
        rows, (first, last) = (
            self._rows[plate],
            (self._axes.number(self._statement, e) for e in (node.first, node.last)),
        )
        if first != 1:
            self._by_position(plate, node, "picks rows by their positions")
        if rows.in_place or np.isnan(last):
            return replace(node, first=self._value(node.first, {}), last=self._end(node.last, plate, slack=1))
        return replace(node, first=Number(1, node.first.span), last=Number(rows.count, node.last.span))

    def _end(self, node: Expression, plate: Plate, slack: int) -> Expression:
        """A place in a series moves with its end if it is that end, or is counted back from it as `T - 2` is."""
        rows, place = self._rows[plate], self._axes.number(self._statement, node)
        terms = walk(node) if isinstance(node, Call) and not np.isnan(place) else ()
        if place >= rows.fitted - slack or any(self._axes.number(self._statement, t) == rows.fitted for t in terms):
            return Number(rows.length(int(place)), node.span)
        return self._value(node, {})

    def _value(self, node: Expression, dimensions: Dimensions) -> Expression:
        match node:
            case Reference(name, ()) if name in self._counters:
                if name in self._own:
                    self._by_position(self._own[name], node, "is a position among the rows")
            case Reference():
                return self._reference(node, dimensions)
            case Range() if dimensions:
                self._by_position(dimensions[0], node, "are positions among the rows")
                return self._range(node, dimensions[0])
            case Range():
                return replace(node, first=self._value(node.first, {}), last=self._value(node.last, {}))
            case Call():
                return self._call(node, dimensions)
        return node

    def _call(self, call: Call, dimensions: Dimensions) -> Call:
        arguments, passed = list(call.arguments), [dict[int, Plate]() for _ in call.arguments]
        for dimension, plate in dimensions.items():
            carried = self._axes.carried(self._statement, call, dimension)
            length = np.nan if carried else self._axes.number(self._statement, arguments[-1])
            if carried is None or (not carried and np.isnan(length)):
                raise self._refuse(call, "mixes the rows", BEFOREHAND)
            for number, own in carried.items():
                passed[number][own] = plate
            if not carried:  # it is the same in every row, as rep(1, N) is, so an argument gives its length
                arguments[-1] = Number(self._rows[plate].length(int(length)), arguments[-1].span)
        return replace(call, arguments=tuple(map(self._value, arguments, passed)))

    def _reference(self, node: Reference, dimensions: Dimensions) -> Reference:
        open_axes = self._axes.open_axes(self._statement, node) if dimensions else []
        along = {open_axes[dimension]: plate for dimension, plate in dimensions.items()}
        indices, new = [], []
        for axis, index in self._axes.indexed(node).items():
            index, is_new = self._index(index, self._axes.plate(node.name, axis), along.get(axis))
            indices.append(index)
            new += [axis] * is_new
        name = self._rowwise.name_for(node.name, tuple(new))
        return Reference(name, tuple(indices) if len(indices) == len(node.indices) else node.indices, node.span)

    def _index(self, index: Expression | None, plate: Plate, along: Plate | None) -> tuple[Expression | None, bool]:
        """With whether it reads new rows. If it runs over the result's new rows, `along` is their plate."""
        if index is None or _is_counter(index, self._own):
            return index, index is not None or along is not None
        if along is not None and isinstance(index, Range):
            return self._range(index, along), True
        moved = self._value(index, {} if along is None else {0: along})
        if plate not in self._rows or _is_counter(index, self._counters):
            return moved, False
        if plate in self._singled or any(self._own[counter] == plate for counter in _bare(index) & self._own.keys()):
            return moved, True
        readers = [self._axes.plate_of_loop(self._statement, counter) for counter in names_in(index) & self._counters]
        return moved, any(self._looks_up(reader, plate) for reader in [*readers, along] if reader is not None)

    def _looks_up(self, reader: Plate, plate: Plate) -> bool:
        """Rows look up the new values of their groups, as in `w[group[i]]`. A group's view of the rows stays fitted."""
        return reader != plate and (reader in self._rowwise.observed or plate not in self._rowwise.observed)


def _is_counter(index: Expression, counters: Collection[str]) -> bool:
    return isinstance(index, Reference) and not index.indices and index.name in counters


def _bare(node: Expression) -> set[str]:
    """The names in an expression, without those in the indices of other names."""
    match node:
        case Reference():
            return {node.name}
        case Call():
            return set().union(*map(_bare, node.arguments))
        case Range():
            return _bare(node.first) | _bare(node.last)
    return set()
