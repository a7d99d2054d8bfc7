"""Functions that summarise, join and multiply arrays. Each is a formula: none needs working space."""

import math
from functools import reduce

import numpy as np

from bugspy.library.registry import function
from bugspy.library.tensor import Misuse, Tensor, Value, require_same_shape, same_shape, squeezed, with_rank
from bugspy.native.expression import ONE, Expr
from bugspy.native.functions import add_all, clip, integer, is_whole, maximum, minimum, select, sqrt, square, total

ANY = [None]


@function("sum", ANY)
def sum_of(*arrays: Tensor) -> Expr:
    return add_all(array.sum() for array in arrays)


@function("prod", ANY)
def product_of(*arrays: Tensor) -> Expr:
    return math.prod((array.reduce("product") for array in arrays), start=ONE)


@function("min", ANY)
def least_of(*arrays: Tensor) -> Expr:
    return reduce(minimum, (array.reduce("least") for array in arrays))


@function("max", ANY)
def greatest_of(*arrays: Tensor) -> Expr:
    return reduce(maximum, (array.reduce("greatest") for array in arrays))


@function("mean", ANY)
def mean(x: Tensor) -> Expr:
    return x.sum() / x.size


@function("sd", ANY)
def standard_deviation(x: Tensor) -> Expr:
    """With divisor n - 1."""
    centre = mean(x)
    return sqrt(x.map(lambda element: square(element - centre)).sum() / (x.size - 1))


@function("inprod inprod2", ANY)
def inner_product(a: Tensor, b: Tensor) -> Expr:
    if a.rank != b.rank:
        a, b = a.flat(by_column=True), b.flat(by_column=True)
    require_same_shape("the arguments of inprod", a, b)
    return Tensor.build(a.shape, lambda *index: a[index] * b[index]).sum()


@function("length", ANY)
def length(x: Tensor) -> Expr:
    return x.size


@function("dim", ANY)
def dimensions(x: Tensor) -> Tensor:
    return concatenate(*(Tensor.build([1], lambda _, extent=extent: extent) for extent in x.shape))


@function("c", ANY)
def concatenate(*arrays: Tensor) -> Tensor:
    """One vector of all the elements. Matrices go in by column."""
    vectors = [array.flat(by_column=True) for array in arrays]
    if len(vectors) == 1:
        return vectors[0]
    constants = [values for vector in vectors if (values := vector.constant()) is not None]
    if len(constants) == len(vectors):
        return Tensor.of(np.concatenate(constants))
    front, back = concatenate(*vectors[: len(vectors) // 2]), concatenate(*vectors[len(vectors) // 2 :])

    def element(k: Expr) -> Expr:
        # Both arms are read, so both indices must be in range.
        return select(k < front.size, front[clip(k, 0, maximum(front.size - 1, 0))], back[maximum(k - front.size, 0)])

    return Tensor.build([front.size + back.size], element)


@function("rep", [None, 1])
def repeated(x: Tensor, times: Tensor) -> Tensor:
    """With one count, the whole vector over and over. With a count for each element, each in turn."""
    x = x.flat(by_column=True)
    if times.size.equals(1):
        if not (is_whole(times[0]) & (times[0] >= 0)).equals(True):
            raise Misuse("the count of rep must be a whole number, zero or more, that the data fix")
        return Tensor.build([x.size * integer(times[0])], lambda k: x[k % x.size])
    require_same_shape("the values and counts of rep", x, times)
    counts = times.constant()
    if counts is None or (counts != np.abs(np.floor(counts))).any():
        raise Misuse("the counts of rep must be whole numbers, zero or more, that the data fix")
    return Tensor.of(np.repeat(np.arange(len(counts)), counts.astype(int))).map(lambda source: x[integer(source)])


@function("t", [2])
def transpose(matrix: Tensor) -> Tensor:
    return Tensor(matrix.shape[::-1], matrix.axes[::-1], matrix.element)


@function("%*%", ANY)
def matrix_product(a: Tensor, b: Tensor) -> Value:
    """A vector is a row on the left and a column on the right, unless only the other way fits."""
    left, right = (with_rank(factor, 2) for factor in (a, b))
    assert isinstance(left, Tensor) and isinstance(right, Tensor)
    if a.rank == 1 and not right.shape[0].equals(1):
        left = transpose(left)
    if b.rank == 1 and a.rank > 1 and left.shape[1].equals(1):
        right = transpose(right)
    if not same_shape(left.shape[1:], right.shape[:1]):
        raise Misuse(f"cannot multiply {a.describe()} by {b.describe()}")
    shape = left.shape[0], right.shape[1]
    return squeezed(Tensor.build(shape, lambda i, j: total(left.shape[1], lambda k: left[i, k] * right[k, j])))
