"""A model's variables, and the one array in which a chain keeps all their cells."""

import math
from dataclasses import dataclass, field

import numpy as np

from bugspy.native.storage import Buffer

MAX_ELEMENTS = 100_000_000

STATE = Buffer(0)  # each chain attaches its own array, of its model's size


@dataclass(eq=False)
class Variable:
    """Flat arrays, with the last index running fastest. `known` cells are data or computed from data alone."""

    name: str
    shape: tuple[int, ...]
    values: np.ndarray
    known: np.ndarray
    logical: np.ndarray
    stochastic: np.ndarray
    hidden: bool = False
    address: int | None = None
    members: "tuple[Variable, ...]" = ()  # if it only holds a series of the model's scalars, such as y1, y2, y3

    @staticmethod
    def blank(name: str, shape: tuple[int, ...], data: np.ndarray | None = None, hidden: bool = False) -> "Variable":
        size = math.prod(shape)
        values = np.full(size, np.nan) if data is None else data.reshape(-1)
        return Variable(name, shape, values, ~np.isnan(values), np.zeros(size, bool), np.zeros(size, bool), hidden)

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def defined(self) -> np.ndarray:
        """Data that may be replaced are not known, but have values."""
        return self.known | self.logical | self.stochastic | ~np.isnan(self.values)

    def element_name(self, flat: int) -> str:
        if self.members:
            return self.members[flat].name
        if not self.shape:
            return self.name
        return f"{self.name}[{','.join(str(i + 1) for i in np.unravel_index(flat, self.shape))}]"


@dataclass
class Layout:
    """Where variables lie in the state. Those that are only ever read as constants take no room."""

    variables: list[Variable] = field(default_factory=list)
    size: int = 0

    def address(self, variable: Variable) -> int:
        if variable.address is None:
            variable.address, self.size = self.size, self.size + variable.size
            self.variables.append(variable)
        return variable.address

    def gather(self, attribute: str) -> np.ndarray:
        """One of the variables' per-cell arrays, for the whole state."""
        parts = [getattr(variable, attribute) for variable in self.variables]
        return np.concatenate(parts) if parts else np.empty(0, float if attribute == "values" else bool)

    def locate(self, cell: int) -> tuple[Variable, int]:
        variable = next(v for v in reversed(self.variables) if self.address(v) <= cell)
        return variable, cell - self.address(variable)

    def name_of(self, cell: int) -> str:
        variable, flat = self.locate(cell)
        return variable.element_name(flat)
