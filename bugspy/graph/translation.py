"""Syntax to expressions, for all the instances of a statement at once."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bugspy.errors import Gathering, ModelError, Span, repeats_of
from bugspy.graph.gaps import GappedChoice
from bugspy.graph.groups import COPY, Table, blaming
from bugspy.graph.laws import OF_A_NODE, law_of
from bugspy.graph.reads import binders_of, element_of, unroll
from bugspy.graph.variables import MAX_ELEMENTS, STATE, Variable
from bugspy.library.registry import FUNCTIONS
from bugspy.library.tensor import Tensor, Value, flat_index, rewrite, squeezed, with_rank
from bugspy.limits import BYTES_PER_PASS, require_memory
from bugspy.native.evaluation import distinct_rows, evaluate, unfold
from bugspy.native.expression import Expr, Row, lift
from bugspy.native.functions import integer, maximum, position, real, select
from bugspy.syntax.tree import Call, Expression, Number, Range, Reference, Statement

if TYPE_CHECKING:
    from bugspy.graph.scope import Scope


def instances_of(statement: Statement, scope: "Scope") -> Table | None:
    """A row for each pass through the loops around a statement; None if there is no pass."""
    table = Table(statement, Row(1), {})
    if statement.copies:
        count = len(statement.copies.statements)
        table = Table(statement, Row(count), {COPY: np.arange(count, dtype=np.int32)})
    for loop in statement.loops:
        translator = Translator(scope, table)
        with blaming(loop.over.span):
            over = with_rank(translator.value(loop.over), 1)
        assert isinstance(over, Tensor)
        translator.require_constant(over, loop.over.span, "the range of a loop")
        counts = evaluate(over.size, table.row)
        hint = "check its bounds against the data"
        if (passes := counts.sum(dtype=float)) > MAX_ELEMENTS:
            message = f"this loop would make {passes:.4g} passes, and the limit is {MAX_ELEMENTS:,}"
            raise ModelError(message, loop.over.span, hint=hint)
        require_memory(BYTES_PER_PASS * passes, f"these {passes:,.0f} passes", ModelError, loop.over.span, hint)
        if passes == 0:
            return None
        owner, values = unroll(over.element, table.row, np.arange(table.size), binders_of(over))
        translator.require_whole(values, loop.over.span, owner)
        counters = {name: column[owner] for name, column in table.counters.items()}
        counters[loop.counter] = values.astype(np.int32 if np.abs(values).max() < 2**31 else float)
        table = Table(statement, Row(len(owner)), counters)
    return table


def spread_over(table: Table, value: Tensor) -> tuple[np.ndarray, Row, dict[Expr, Expr]]:
    """A row for each element: the old row of each, the new rows, and the columns that stand for the axes."""
    owner, indices = np.arange(table.size), list[np.ndarray]()
    for length in value.shape:
        parent, number = unfold(evaluate(length, table.row)[owner])
        owner, indices = owner[parent], [*(index[parent] for index in indices), number]
    row = Row(len(owner))
    return owner, row, {axis: row.column(index) for axis, index in zip(value.axes, indices, strict=True) if row.size}


class Translator:
    def __init__(self, scope: "Scope", table: Table) -> None:
        self.scope, self.table, self.row = scope, table, table.row

    def value(self, node: Expression) -> Value:
        match node:
            case Number() if copies := self.table.statement.copies:
                return self.row.column(copies.numbers[id(node)][self.table.counters[COPY]])
            case Number():
                return real(node.value)
            case Range():
                first, last = self._end(node.first), self._end(node.last)
                return Tensor.build([maximum(last - first + 1, 0)], lambda k: first + k)
            case Reference() if node.name in self.table.counters and not node.indices:
                return real(self.row.column(self.table.counters[node.name]))
            case Reference():
                variable = self.scope.settled(node.name)
                return self.read(variable, self.locate(variable, node), node.span)
        with blaming(node.span):
            return self.settle(self._call(node), node.span)

    def arguments(self, nodes: Sequence[Expression]) -> list[Value]:
        """A mistake in one does not hide those in the others."""
        errors, values = Gathering(), []
        for node in nodes:
            with errors.part():
                values.append(self._limited(self.value(node), node))
        errors.raise_any()
        return values

    def _limited(self, value: Value, node: Expression) -> Value:
        if isinstance(value, Tensor):
            size = math.prod(float(evaluate(length, self.row).max()) for length in value.shape)
            if size > MAX_ELEMENTS:
                message = f"this would have {size:.4g} elements, and the limit is {MAX_ELEMENTS:,}"
                raise ModelError(message, node.span, hint="check its range against the data")
        return value

    def settle(self, value: Value, span: Span) -> Value:
        return rewrite(value, self.scope.hidden.settler(self.table, span))

    def _call(self, node: Call) -> Value:
        function = FUNCTIONS.find(node.name, len(node.arguments), self.scope.dialect)
        first = node.arguments[0] if node.arguments else None
        if node.name in OF_A_NODE:
            return function(law_of(node.arguments[0], self), *self.arguments(node.arguments[1:]))
        if node.name in ("length", "dim") and isinstance(first, Reference) and first.name not in self.table.counters:
            # Only the shape matters, so the cells may be missing.
            return function(self.locate(self.scope.variable(first.name), first))
        return function(*self.arguments(node.arguments))

    def _end(self, node: Expression) -> Expr:
        with blaming(node.span):
            end = element_of(with_rank(self.value(node), 0))
        self.require_constant(end, node.span, "the end of a range")
        self.require_whole(evaluate(end, self.row), node.span)
        return end

    def require_constant(self, value: Value, span: Span, role: str) -> None:
        if STATE in element_of(value).free:
            hint = "give it as data, or cover the largest possible range and switch terms off with step()"
            raise ModelError(f"{role} must be known before sampling", span, "depends on an unknown", hint)

    def require_whole(self, values: np.ndarray, span: Span, owner: np.ndarray | None = None) -> None:
        broken = ~np.isfinite(values) | (np.floor(values) != values)
        if broken.any():
            rows, hint = np.flatnonzero(broken) if owner is None else owner[broken], "use round() or trunc()"
            label = f"is {values[broken][0]:g}"
            raise self.table.error(rows, f"{span.text} must be a whole number", span, label, hint)

    def indices(self, reference: Reference) -> list[Value | None]:
        """1-based indices, with None for an empty one."""
        values: list[Value | None] = []
        for node in reference.indices:
            value = None if node is None else self.value(node)
            if node is not None and isinstance(value, Tensor):
                with blaming(node.span):
                    value = with_rank(value, 1)
            values.append(value)
        return values

    def extremes(self, index: Value, node: Expression) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest value of a constant index in each row, infinite where it is an empty vector."""
        if isinstance(index, Tensor):
            if isinstance(node, Range):
                ends = select(index.size, index[0], np.inf), select(index.size, index[index.size - 1], -np.inf)
            else:
                owner, values = unroll(index.element, self.row, np.arange(self.row.size), binders_of(index))
                self.require_whole(values, node.span, owner)
                ends = index.reduce("least"), index.reduce("greatest")
            return evaluate(ends[0], self.row), evaluate(ends[1], self.row)
        values = evaluate(index, self.row)
        self.require_whole(values, node.span)
        return values, values

    def locate(self, variable: Variable, reference: Reference) -> Value:
        """Where in a variable the elements of a reference are."""
        shape = _shape_as_indexed(variable, reference)
        parts: list[Value] = []
        indices = self.indices(reference) if reference.indices else [None] * len(shape)
        for axis, (index, extent) in enumerate(zip(indices, shape, strict=True)):
            node = reference.indices[axis] if reference.indices else None
            if index is None or node is None:
                parts.append(Tensor.build([extent], lambda k: k))
            elif STATE in element_of(index).free:
                parts.append(rewrite_element(index, self._checked(element_of(index), node, variable.name, extent)))
            else:
                self._require_inside(variable, shape, axis, index, node)
                parts.append(rewrite_element(index, _from_zero(index, node)))
        vectors = [part for part in parts if isinstance(part, Tensor)]
        flat = flat_index([integer(element_of(part)) for part in parts], shape)
        if not vectors:
            return flat
        return squeezed(Tensor(tuple(v.shape[0] for v in vectors), tuple(v.axes[0] for v in vectors), flat))

    def _checked(self, index: Expr, node: Expression, name: str, extent: int) -> Expr:
        """A stochastic index, with what a message needs if it should ever be out of range."""
        copies = self.table.statement.copies
        copy = [self.row.column(self.table.counters[COPY])] if copies and self.row in index.free else []
        return position(index, extent, (node.span, copies, name, extent), *copy)

    def _require_inside(
        self, variable: Variable, shape: tuple[int, ...], axis: int, index: Value, node: Expression
    ) -> None:
        least, greatest = self.extremes(index, node)
        outside = (least < 1) | (greatest > shape[axis])
        if outside.any():
            number = int(outside.argmax())
            value = least[number] if least[number] < 1 else greatest[number]
            extents = ",".join(f"1:{extent}" for extent in shape)
            hint = "BUGS counts from 1; add 1 to zero-based codes" if value == 0 else None
            if value > 0:
                hint = f"check the loop's range, and the size of {variable.name}"
            message = f"index {value:.0f} is outside {variable.name}[{extents}]"
            raise self.table.error(np.flatnonzero(outside), message, node.span, f"is {value:.0f}", hint)

    def read(self, variable: Variable, flat: Value, span: Span) -> Value:
        """The values at some positions of a variable: constants if they are all known, else loads from the state."""
        element, known = element_of(flat), bool(variable.known.all())
        if not known and STATE not in element.free:
            first, _ = distinct_rows(self.row, element, *(flat.shape if isinstance(flat, Tensor) else ()))
            owner, positions = unroll(element, self.row, first, binders_of(flat))
            missing = ~variable.defined[positions]
            if missing.any():
                raise self._undefined(variable, positions[missing], first[owner[missing]], span)
            known = bool(variable.known[positions].all())
        elif not known:
            known = bool((variable.known == variable.defined).all())
            if not variable.defined.all():
                self.scope.gapped_choices.append(GappedChoice(variable, self.table, flat, span))
        if known:
            return rewrite_element(flat, self.scope.constant(variable)[element])
        return rewrite_element(flat, STATE[element + self.scope.layout.address(variable)])

    def _undefined(self, variable: Variable, flat: np.ndarray, rows: np.ndarray, span: Span) -> ModelError:
        name, label = variable.element_name(flat[0]), "is needed" + self.table.when(rows[0])
        if variable.name in self.scope.data:
            complaint = "is missing (NA) in the data"
            hint = f"fill it in, leave that case out, or give {name} a distribution so that it is imputed"
        else:
            complaint, hint = "is used but never defined", f"check the ranges of the loops that define {variable.name}"
        distinct = flat[np.sort(np.unique(flat, return_index=True)[1])]
        repeats = repeats_of(distinct, variable.element_name)
        return ModelError(f"{name} {complaint}", span, label, hint, repeats=repeats)


def rewrite_element(like: Value, element: Expr) -> Value:
    return Tensor(like.shape, like.axes, element) if isinstance(like, Tensor) else element


def _from_zero(index: Value, node: Expression) -> Expr:
    if isinstance(index, Tensor) and isinstance(node, Range):
        return integer(index[0]) - 1 + index.axes[0]
    return integer(element_of(index)) - lift(1)


def _shape_as_indexed(variable: Variable, reference: Reference) -> tuple[int, ...]:
    """R and spreadsheets add and drop dimensions of length one freely."""
    shape, count = variable.shape, len(reference.indices)
    if count in (0, len(shape)):
        return shape
    if variable.size == 1:
        return (1,) * count
    if count == len(long := tuple(extent for extent in shape if extent != 1)):
        return long
    has = f"has {len(shape)} dimension{'s' * (len(shape) != 1)} ({' by '.join(map(str, shape))})"
    message = f"{variable.name} {has}, but is given {count} {'index' if count == 1 else 'indices'}"
    hint = "an array in the data needs its dimensions, as in structure(..., .Dim = c(3, 4))"
    raise ModelError(message, reference.span, hint=hint if count > len(shape) else "give one index for each dimension")
