"""Loop re-rolling: statements that differ only in their numbers become the passes of one loop.

Programs that write models often write every statement out. Each statement is compiled on its own, so thousands would
take minutes, whereas one loop of thousands of passes takes no longer than one statement.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bugspy.syntax.tree import (
    Call,
    Copies,
    Expression,
    Logical,
    Number,
    Program,
    Range,
    Reference,
    Statement,
    right_side,
)

MOST_WRITTEN_BY_HAND = 100  # statements; a model of no more is left as it is
FEWEST_COPIES = 5


def is_long(program: Program) -> bool:
    return len(program.statements) > MOST_WRITTEN_BY_HAND


def rerolled(program: Program) -> Program:
    """The first statement of each shape stands for all of that shape, which it holds as its `copies`."""
    by_shape: dict[Hashable, list[_Pattern]] = defaultdict(list)
    for pattern in map(_Pattern, program.statements):
        by_shape[pattern.shape].append(pattern)
    statements: list[Statement] = []
    for alike in by_shape.values():
        statements += [_as_one(alike)] if len(alike) >= FEWEST_COPIES else [each.statement for each in alike]
    return replace(program, statements=tuple(sorted(statements, key=lambda statement: statement.span.start)))


def _as_one(alike: "list[_Pattern]") -> Statement:
    first = alike[0]
    values = np.array([[sign * number.value for number, sign in each.numbers] for each in alike])
    columns = {id(number): sign * column for (number, sign), column in zip(first.numbers, values.T, strict=True)}
    return replace(first.statement, copies=Copies(tuple(each.statement for each in alike), columns))


def _has_literal_factor(node: Expression) -> bool:
    match node:
        case Call("*" | "/" | "neg", arguments):
            return any(map(_has_literal_factor, arguments))
    return isinstance(node, Number)


class _Pattern:
    """A statement as its `shape` and its `numbers`, each of which has a sign.

    A minus goes into the sign of a literal factor, so `a - 2 * x`, `a + -2 * x` and `a + 2 * x` have one shape.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.numbers: list[tuple[Number, int]] = []
        kind: Hashable = None
        if not isinstance(statement, Logical):
            kind = statement.distribution.name, statement.bounds and statement.bounds.kind, statement.is_replicate
        parts = (statement.target, *(loop.over for loop in statement.loops), *right_side(statement))
        self.shape = kind, tuple(loop.counter for loop in statement.loops), tuple(map(self._shape, parts))

    def _shape(self, node: Expression | None, sign: int = 1) -> Hashable:
        match node:
            case Number():
                self.numbers.append((node, sign))
                return Number
            case Reference(name, indices):
                return Reference, name, *map(self._shape, indices)
            case Range(first, last):
                return Range, self._shape(first), self._shape(last)
            case Call("neg", (operand,)) if _has_literal_factor(operand):
                return self._shape(operand, -sign)
            case Call("-", (left, right)) if _has_literal_factor(right):
                return "+", self._shape(left), self._shape(right, -1)
            case Call("*" | "/" as name, (left, right)):
                signs = (sign, 1) if _has_literal_factor(left) else (1, sign)
                return name, self._shape(left, signs[0]), self._shape(right, signs[1])
            case Call(name, arguments):
                return name, *map(self._shape, arguments)
        return None
