"""The draws of a variable in which some cells are constant or undefined. Those cells take no room."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bugspy.errors import UsageError
from bugspy.limits import require_memory


@dataclass(frozen=True, eq=False)
class PaddedDraws(NDArrayOperatorsMixin):
    """Stands for an array shaped (chain, draw, *shape), of which it builds only the part that is asked for."""

    columns: np.ndarray
    """The draws of the cells that vary, in row order, shaped (chain, draw, cell)."""

    varying: np.ndarray
    """Marks those cells, in the variable's shape."""

    constants: np.ndarray
    """The values of the other cells, in the variable's shape. An undefined cell is NaN."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.columns.shape[:2], *self.varying.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, key: Any) -> Any:
        """A range of chains and draws stays padded, and anything else is an ordinary array."""
        key = key if isinstance(key, tuple) else (key,)
        draws, cells = key[:2], key[2:]
        if not all(isinstance(index, slice | int) for index in draws):
            return np.asarray(self)[key]
        if not cells and all(isinstance(index, slice) for index in draws):
            return replace(self, columns=self.columns[draws])
        return self._filled(self.columns[draws], cells)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._filled(self.columns, ()), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        whole = (np.asarray(each) if isinstance(each, PaddedDraws) else each for each in inputs)
        return getattr(ufunc, method)(*whole, **options)

    def __getattr__(self, name: str) -> Any:
        """The other methods of an array act on the whole of it."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    @cached_property
    def _column_of(self) -> np.ndarray:
        return np.cumsum(self.varying).reshape(self.varying.shape) - 1

    def _filled(self, columns: np.ndarray, cells: tuple) -> np.ndarray:
        varying, constants = np.asarray(self.varying[cells]), self.constants[cells]
        shape = (*columns.shape[:-1], *varying.shape)
        if not varying.any():
            return np.broadcast_to(constants, shape)
        subject, hint = f"the draws of {varying.size:,} cells", 'take one cell at a time, as in fit["y[17]"]'
        require_memory(8 * math.prod(shape), subject, UsageError, hint=hint)
        filled = np.ascontiguousarray(columns[..., np.maximum(self._column_of[cells], 0)]).reshape(shape)
        if not varying.all():
            np.copyto(filled, constants, where=~varying)
        return filled
