"""Which axes of a model's arrays run over the same things, as those of `x`, `mu` and `y` run over the rows.

Axes go together if one loop counter indexes them, or if a whole-array statement carries one over to the other.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bugspy.analysis.editing import computed_from
from bugspy.graph.groups import Table
from bugspy.graph.names import references
from bugspy.graph.scope import Scope, names_in
from bugspy.graph.translation import Translator
from bugspy.library.registry import FUNCTIONS
from bugspy.library.tensor import Misuse, Ragged, Tensor, Value, same_shape, squeezed, with_rank
from bugspy.native.evaluation import evaluate
from bugspy.native.expression import Expr, Row, Symbol
from bugspy.native.functions import add_all, real
from bugspy.native.rewriting import loads, substitute
from bugspy.native.storage import Buffer
from bugspy.syntax.tree import Call, Expression, Logical, Program, Range, Reference, Statement, right_side, walk

if TYPE_CHECKING:
    from bugspy.model import Model

Plate = Hashable  # stands for some axes and loops that go together


def counter_in(index: Expression | None, counters: Collection[str]) -> str | None:
    """The counter that an index follows step for step, as `t`, `t - 1` and `1:t` do."""
    match index:
        case Reference(name, ()) if name in counters:
            return name
        case Call("+" | "-", (first, last)) | Range(first, last) if len(names_in(index) & set(counters)) == 1:
            return counter_in(first, counters) or counter_in(last, counters)
    return None


def counters_of(statement: Statement) -> set[str]:
    return {loop.counter for loop in statement.loops}


class Axes:
    """A *dimension* of an expression is one of its axes that is not of length one, numbered from 0."""

    def __init__(self, model: "Model") -> None:
        self._model, self._in_block = model, set(map(id, model.program.data_block))
        self.statements = (*model.program.data_block, *model.program.statements)
        self.shapes = {name: values.shape for name, values in model.data.arrays.items()}
        self.shapes |= {name: variable.shape for name, variable in model.structure.variables.items()}
        self._plates = DisjointSet([(name, axis) for name, shape in self.shapes.items() for axis in range(len(shape))])
        for statement in self.statements:
            self._join(statement)

    def plate(self, name: str, axis: int) -> Plate:
        return self._plates[name, axis]

    def plate_of_loop(self, statement: Statement, counter: str) -> Plate:
        return self._plates[id(statement), counter]

    def plates(self, name: str) -> list[Plate]:
        return [self.plate(name, axis) for axis in range(len(self.shapes.get(name, ())))]

    def _join(self, statement: Statement) -> None:
        counters = counters_of(statement)
        for counter in counters:
            self._plates.add((id(statement), counter))
        for reference in (statement.target, *references(statement)):
            for axis, index in self.indexed(reference).items():
                if followed := counter_in(index, counters):
                    self._plates.merge((reference.name, axis), (id(statement), followed))
        for dimension, axis in enumerate(self.open_axes(statement, statement.target)):
            for side in self.sides(statement):
                for source in self._sources(statement, side, dimension):
                    self._plates.merge((statement.target.name, axis), source)

    def _sources(self, statement: Statement, node: Expression, dimension: int) -> Iterator[tuple[str, int]]:
        """The axes along which a dimension of an expression runs."""
        if isinstance(node, Reference):
            for axis in self.open_axes(statement, node)[dimension:][:1]:
                if (index := self.indexed(node)[axis]) is None or isinstance(index, Range):
                    yield node.name, axis
                else:
                    yield from self._sources(statement, index, 0)
        elif isinstance(node, Call):
            for number, own in (self.carried(statement, node, dimension) or {}).items():
                yield from self._sources(statement, node.arguments[number], own)

    def indexed(self, reference: Reference) -> dict[int, Expression | None]:
        """The index of each axis. A reference may leave out all indices, or those of axes of length one."""
        shape = self.shapes.get(reference.name, ())
        axes = [axis for axis, length in enumerate(shape) if length != 1 or len(reference.indices) in (0, len(shape))]
        return dict(zip(axes, reference.indices or [None] * len(axes), strict=False))

    def open_axes(self, statement: Statement, reference: Reference) -> list[int]:
        """The axis of the variable for each dimension of a reference."""
        return [
            axis
            for axis, index in self.indexed(reference).items()
            if (self.shapes[reference.name][axis] != 1 if index is None else self._shape(statement, index))
        ]

    def open_plates(self, statement: Statement) -> list[Plate]:
        """Those along which a statement defines whole arrays."""
        return [self.plate(statement.target.name, axis) for axis in self.open_axes(statement, statement.target)]

    def sides(self, statement: Statement) -> list[Expression]:
        """The expressions on the right that match the target element for element."""
        if isinstance(statement, Logical):
            return [statement.value]
        shape = self._shape(statement, statement.target)
        return [side for side in right_side(statement) if side and same_shape(self._shape(statement, side), shape)]

    def carried(self, statement: Statement, call: Call, dimension: int) -> dict[int, int] | None:
        """By argument, the dimension of which element k is all that element k of this dimension of a call reads.

        It is None if the function mixes positions, as a sort does. The function itself is asked, by giving it arrays
        that have a buffer for each dimension, and seeing where its result reads them.
        """
        with suppress(Misuse, Ragged):
            values = [self.value(statement, argument) for argument in call.arguments]
            buffers = [[Buffer(0) for _ in getattr(squeezed(value), "shape", ())] for value in values]
            function = FUNCTIONS.find(call.name, len(values), self._model.dialect or "jags")
            result = squeezed(function(*map(_probe, values, buffers)))
            if not isinstance(result, Tensor) or dimension >= result.rank:
                return None
            position, element, found = result.axes[dimension], result.element, {}
            for number, own in enumerate(buffers):
                for axis, buffer in enumerate(own):
                    if [load is buffer[position] for load in loads(buffer, element)] == [True]:
                        found[number], element = axis, substitute(element, {buffer[position]: Symbol("element")})
            return None if position in element.free else found
        return None

    def value(self, statement: Statement, node: Expression) -> Value:
        scope = self._scope_of(statement, self._scopes)
        table = scope.instances(statement)
        return Translator(scope, table).value(node) if table else Symbol("never")

    def _shape(self, statement: Statement, node: Expression) -> tuple[Expr, ...]:
        """Most expressions are plainly single numbers, and need no translating."""

        def may_be_array(part: Expression) -> bool:
            if isinstance(part, Reference):
                return part.name not in counters and None in self.indexed(part).values()
            return isinstance(part, Range) or (isinstance(part, Call) and part.name[0].isalpha())

        counters = counters_of(statement)
        if any(map(may_be_array, walk(node))):
            with suppress(Ragged):
                return getattr(squeezed(self.value(statement, node)), "shape", ())
        return ()

    def number(self, statement: Statement, node: Expression, scalars: Mapping[str, np.ndarray] | None = None) -> float:
        """The value of the end of a range, as fitted or with some other `scalars`; NaN if it follows a counter."""
        if names_in(node) & counters_of(statement):
            return np.nan
        scope = self._scope_of(statement, self._scopes_with(scalars) if scalars else self._scopes)
        table = Table(statement, Row(1), {})
        with suppress(Misuse):
            if isinstance(value := with_rank(Translator(scope, table).value(node), 0), Expr) and not value.free:
                return float(evaluate(value, table.row)[0])
        return np.nan

    def _scope_of(self, statement: Statement, scopes: tuple[Scope, Scope]) -> Scope:
        return scopes[0] if id(statement) in self._in_block else scopes[1]

    @cached_property
    def _scopes(self) -> tuple[Scope, Scope]:
        return self._scopes_with({})

    def _scopes_with(self, scalars: Mapping[str, np.ndarray]) -> tuple[Scope, Scope]:
        """Those of the data block and of the model, which work out only what they are asked."""
        program, data, dialect = self._model.program, {**self._model.data.arrays, **scalars}, self._model.dialect
        block = Scope(Program(program.data_block, program.declarations), data, dialect or "jags")
        made = {name: self._model.structure.variables[name] for name in block.statements}
        data = data | {name: variable.values.reshape(variable.shape) for name, variable in made.items()}
        for name in computed_from(program, scalars) & made.keys():
            if not made[name].shape:
                data[name] = block.settled(name).values.reshape(())
        return block, Scope(program, data, dialect or "jags")


def _probe(value: Value, buffers: list[Buffer]) -> Value:
    if not isinstance(value, Tensor):
        return value
    positions = (axis for axis, length in zip(value.axes, value.shape, strict=True) if not length.equals(1))
    return replace(value, element=real(add_all(buffer[k] for buffer, k in zip(buffers, positions, strict=True))))
