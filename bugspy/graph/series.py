"""Scalars with numbered names, such as y1, y2, y3, as the elements of one array, so that statements can be re-rolled.

The array stays inside the engine. Each scalar is still a variable of the model, as a view of its element.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bugspy.graph.names import references
from bugspy.graph.variables import Variable
from bugspy.syntax.tree import Bounds, Call, Logical, Loop, Number, Program, Range, Reference, Stochastic

FEWEST_IN_A_SERIES = 100


def _pattern_of(name: str) -> str:
    """`b*_*` for b1_12, and `rate_*` for rate_Kent."""
    return re.sub(r"\d+" if re.search(r"\d", name) else r"(?<=[._]).+", "*", name)


def _many_alike(names: Sequence[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for name in names:
        alike[key(name)].append(name)
    return {shared: own for shared, own in alike.items() if len(own) >= FEWEST_IN_A_SERIES}


class Series:
    """`members` has the names of each array's elements. That of the array has a *, so no model can write it."""

    def __init__(self, program: Program, data: Mapping[str, np.ndarray], kept_apart: Sequence[str] = ()) -> None:
        self._data = data
        uses = [use for statement in program.statements for use in (statement.target, *references(statement))]
        scalars = dict.fromkeys(use.name for use in uses if use.name not in data or data[use.name].size == 1)
        others = {use.name for use in uses if use.indices} | {each.name for each in program.declarations}
        others |= {loop.counter for statement in program.statements for loop in statement.loops} | set(kept_apart)
        self.members = _many_alike([name for name in scalars if name not in others], _pattern_of)
        # Names with nothing in common, such as those of places, go by how they are defined.
        others.update(*self.members.values())
        kinds = {s.target.name: "<-" if isinstance(s, Logical) else s.distribution.name for s in program.statements}
        by_kind = _many_alike([name for name in scalars if name not in others], lambda name: kinds.get(name, ""))
        self.members |= {f"{names[0]}...{names[-1]}*": names for names in by_kind.values()}
        self._places = {name: (array, k) for array, names in self.members.items() for k, name in enumerate(names)}

    @property
    def data(self) -> dict[str, np.ndarray]:
        """The model's data, with the arrays of which they give any element."""
        data = dict(self._data)
        for array, names in self.members.items():
            if any(name in data for name in names):
                data[array] = np.array([data[name].item() if name in data else np.nan for name in names], float)
        return data

    def indexed(self, node: Any) -> Any:
        """Any part of a syntax tree, with each of the scalars written as its element."""
        change = self.indexed
        match node:
            case Reference(name, _, span) if name in self._places:
                array, position = self._places[name]
                return Reference(array, (Number(position + 1.0, span),), span)
            case Reference(name, parts, span) | Call(name, parts, span):
                return type(node)(name, change(parts), span)
            case tuple():
                return tuple(map(change, node))
            case Range() | Loop() | Bounds() | Logical() | Stochastic() | Program():
                return type(node)(*map(change, vars(node).values()))
        return node

    def unpacked(self, variables: Mapping[str, Variable]) -> dict[str, Variable]:
        """The variables with each array replaced by its scalars, which become its `members`."""
        for array, names in self.members.items():
            if array in variables:
                variables[array].members = tuple(self._scalar(variables[array], *each) for each in enumerate(names))
        return {each.name: each for variable in variables.values() for each in variable.members or [variable]}

    def _scalar(self, array: Variable, position: int, name: str) -> Variable:
        views = {
            part: getattr(array, part)[position : position + 1] for part in ("values", "known", "logical", "stochastic")
        }
        shape = self._data[name].shape if name in self._data else ()
        address = None if array.address is None else array.address + position
        return replace(array, name=name, shape=shape, address=address, **views)
