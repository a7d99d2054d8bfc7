"""Distributions of vectors whose sum is fixed."""

from collections.abc import Iterator

from bugspy.library.distribution import Condition, Distribution, distribution
from bugspy.library.domains import BINARY, COUNTS, NONNEGATIVE, POSITIVE, SIMPLEX
from bugspy.library.edges import TINY, beyond_edge
from bugspy.library.routines import Array, call
from bugspy.library.tensor import Tensor, fixed
from bugspy.native.builder import Local, let, loop, store
from bugspy.native.expression import Expr
from bugspy.native.functions import exp, integer, lgamma, log, log_add_exp, maximum, rint, select, total
from bugspy.native.random import Random
from bugspy.native.storage import Buffer

SUM_TOLERANCE = 1e-5  # proportions in data files are often rounded


class Composition(Distribution):
    """A distribution whose first parameter has a weight for each element of the value."""

    takes_tables = True

    def shape(self, weights: Tensor, *others: Expr) -> tuple[Expr, ...]:
        return weights.shape

    def pools(self, weights: Tensor, *others: Expr) -> Tensor:
        return weights.map(lambda _: 1)


@distribution("ddirch ddirich", support=SIMPLEX, shapes=NONNEGATIVE.vector)
class Dirichlet(Composition):
    """Dirichlet. An element whose shape is 0 is held at 0, and adds nothing to the density."""

    def requires(self, shapes: Tensor) -> Iterator[Condition]:
        yield Condition(shapes.sum() > 0, "the shapes of ddirch must not all be zero", 0)

    def pools(self, shapes: Tensor) -> Tensor:
        random = any(isinstance(part, Buffer) for part in shapes.element.free)
        return super().pools(shapes) if random else shapes.map(lambda shape: shape > 0)

    def admits(self, x: Tensor, shapes: Tensor) -> Expr:
        misplaced = total(x.size, lambda k: (shapes[k] == 0) * x[k])
        return super().admits(x, shapes) & (misplaced <= 0) & (abs(x.sum() - 1) <= SUM_TOLERANCE)

    def log_density(self, x: Tensor, shapes: Tensor) -> Expr:
        live = shapes.map(lambda shape: shape + (shape == 0))  # a shape of 1 has no terms
        kernel = total(x.size, lambda k: (live[k] - 1) * log(x[k]) + beyond_edge(x[k], TINY, live[k]))
        return lgamma(shapes.sum()) - live.map(lgamma).sum() + kernel

    def draw(self, rng: Random, out: Tensor, shapes: Tensor) -> None:
        """Gammas are drawn as logs, by G(a) = G(a + 1) U^(1/a), because with small shapes all could underflow."""
        largest, whole = Local(-float("inf")), Local(0.0)
        with loop(out.size) as k:
            store(out[k], log(rng.gamma(shapes[k] + 1)) - rng.exponential() / shapes[k])
            largest.set(maximum(out[k], largest))
        with loop(out.size) as k:
            store(out[k], exp(out[k] - largest))
            whole.set(whole + out[k])
        with loop(out.size) as k:
            store(out[k], select(shapes[k] > 0, maximum(out[k] / whole, TINY), 0.0))

    def centre(self, shapes: Tensor) -> Tensor:
        whole = shapes.sum()
        return shapes.map(lambda shape: shape / whole)


@distribution("dmulti dmultinom", support=COUNTS.vector, weights=NONNEGATIVE.vector, size=COUNTS)
class Multinomial(Composition):
    """Counts from `size` trials, each falling in k with probability weights[k] / sum(weights)."""

    def requires(self, weights: Tensor, size: Expr) -> Iterator[Condition]:
        yield Condition((weights.sum() > 0) | (size == 0), "the weights of dmulti must not all be zero", 0)

    def admits(self, x: Tensor, weights: Tensor, size: Expr) -> Expr:
        return super().admits(x, weights, size) & (x.sum() == size)

    def log_density(self, x: Tensor, weights: Tensor, size: Expr) -> Expr:
        orderings = lgamma(size + 1) - total(x.size, lambda k: lgamma(x[k] + 1))
        return orderings + total(x.size, lambda k: x[k] * log(weights[k])) - size * log(weights.sum())

    def draw(self, rng: Random, out: Tensor, weights: Tensor, size: Expr) -> None:
        """Each count is binomial given the later ones. `out` first holds running weights, so nothing is subtracted."""
        running, left = Local(0.0), Local(size)
        with loop(out.size) as k:
            running.set(running + weights[k])
            store(out[k], select(running > 0, weights[k] / running, 0.0))
        with loop(out.size) as step:
            k = out.size - 1 - step
            store(out[k], rng.binomial(out[k], left))
            left.set(left - out[k])

    def centre(self, weights: Tensor, size: Expr) -> Tensor:
        """Differences of rounded running totals, which add up exactly."""
        share = select(size > 0, size / weights.sum(), 0.0)

        def before(k: Expr) -> Expr:
            return rint(share * total(k, weights.__getitem__))

        return Tensor.build(weights.shape, lambda k: before(k + 1) - before(k))


def _log_subset_sums(sums: Array, weights: Array) -> None:
    """sums[i, m] is the log of the sum, over the subsets of m of the first i items, of the product of their weights."""
    size = weights.shape[0]
    with loop(size + 1) as m:
        sums[0, m] = log(m == 0)
    with loop(size) as i:
        sums[i + 1, 0] = 0
        with loop(size) as m:
            sums[i + 1, m + 1] = log_add_exp(sums[i, m + 1], sums[i, m] + log(weights[i]))


def _log_normalisers(result: Array, weights: Array) -> None:
    size = weights.shape[0]
    sums = Array(size + 1, size + 1)
    _log_subset_sums(sums, weights)
    with loop(size + 1) as m:
        result[m] = sums[size, m]


@distribution("dsample", support=BINARY.vector, weights=POSITIVE.vector, size=COUNTS)
class Subset(Composition):
    """Indicators of `size` different items. A subset's chance is in proportion to the product of its weights."""

    def requires(self, weights: Tensor, size: Expr) -> Iterator[Condition]:
        yield Condition(size <= weights.size, "the size of dsample must not exceed the number of weights", 1)

    def admits(self, x: Tensor, weights: Tensor, size: Expr) -> Expr:
        return super().admits(x, weights, size) & (x.sum() == size)

    def log_density(self, x: Tensor, weights: Tensor, size: Expr) -> Expr:
        normalisers = call(_log_normalisers, [fixed(weights.size) + 1], weights)
        return total(x.size, lambda k: x[k] * log(weights[k])) - normalisers.pick(size + 1)

    def draw(self, rng: Random, out: Tensor, weights: Tensor, size: Expr) -> None:
        """Decide on the items from the last to the first (Chen, Dempster and Liu 1994)."""
        count = fixed(weights.size)
        sums, left = Array(count + 1, count + 1), Local(integer(select((size >= 0) & (size <= count), size, 0.0)))
        _log_subset_sums(sums, Array.copy_of(weights))
        with loop(count) as step:
            k = count - 1 - step
            taken = let(rng.uniform() >= exp(sums[k, left] - sums[k + 1, left]))
            store(out[k], taken)
            left.set(left - taken)

    def centre(self, weights: Tensor, size: Expr) -> Tensor:
        return Tensor.build(weights.shape, lambda k: k < size)
