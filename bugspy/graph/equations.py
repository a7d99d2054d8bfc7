"""The linear equations that tie unknown counts together, as observed totals and the sizes of multinomials do."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import lcm

import numpy as np
from scipy import sparse

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.reads import Binder, unroll
from bugspy.graph.variables import STATE
from bugspy.native.expression import ONE, Expr
from bugspy.native.rewriting import conjuncts

WIDEST_TOLERANCE = 1e-3  # within which a difference counts as zero
LARGEST_DENOMINATOR = 100  # of a weight

Summand = tuple[Expr, Expr | None, tuple[Binder, ...]]  # a weight, the address that it multiplies, and their sums


class _NotLinear(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Equations:
    """A condition of a factor, which says that `weights @ state == totals`, a row each, all in whole numbers."""

    factor: Factor
    condition: Expr
    weights: sparse.csr_array
    totals: np.ndarray


def _difference(condition: Expr) -> Expr | None:
    """What a condition requires to be zero."""
    match condition.op, condition.args:
        case "eq", (a, b):
            return a - b
        case "le" | "lt", (a, b) if a.op == "abs" and b.known is not None and np.max(b.known) < WIDEST_TOLERANCE:
            return a.args[0]
    return None


def _summands(part: Expr, weight: Expr, binders: tuple[Binder, ...]) -> Iterator[Summand]:
    match part.op, part.args:
        case _ if STATE not in part.free:
            yield weight * part, None, binders
        case "load", (address,) if STATE not in address.free:
            yield weight, address, binders
        case "add" | "sub", (a, b):
            yield from _summands(a, weight, binders)
            yield from _summands(b, weight if part.op == "add" else -weight, binders)
        case "neg", (a,):
            yield from _summands(a, -weight, binders)
        case ("mul", (a, b)) | ("mul", (b, a)) if STATE not in a.free:
            yield from _summands(b, weight * a, binders)
        case "div", (a, b) if STATE not in b.free:
            yield from _summands(a, weight / b, binders)
        case "reduce", (counter, first, stop, term) if part.payload == "sum" and STATE not in (stop - first).free:
            yield from _summands(term, weight, (*binders, (counter, first, stop)))
        case _:
            raise _NotLinear


def _solved_for_counts(graph: Graph, factor: Factor, condition: Expr, summands: list[Summand]) -> Equations | None:
    """Data go to the right side. None if anything else but a count is left, or a weight is no simple fraction."""
    rows, size = np.arange(factor.size), graph.layout.size
    weights, totals = sparse.csr_array((factor.size, size)), np.zeros(factor.size)
    for weight, address, binders in summands:
        owner, values = unroll(weight, factor.row, rows, binders)
        if address is None:
            totals -= np.bincount(owner, values, factor.size)
        else:
            weights += sparse.csr_array((values, (owner, unroll(address, factor.row, rows, binders)[1])), weights.shape)
    known = graph.layout.gather("known")
    totals -= weights @ np.where(known, graph.layout.gather("values"), 0)
    weights = sparse.csr_array(weights.multiply(~known))
    weights.eliminate_zeros()
    if not weights.nnz or not unknown_counts(graph)[weights.indices].all() or not np.isfinite(weights.data).all():
        return None
    scale = lcm(
        *(Fraction(each).limit_denominator(LARGEST_DENOMINATOR).denominator for each in np.unique(weights.data))
    )
    weights, totals = weights * float(scale), totals * float(scale)
    if scale > LARGEST_DENOMINATOR**2 or abs(weights.data - weights.data.round()).max() > 1e-9:
        return None
    return Equations(factor, condition, weights.rint().astype(np.int64), totals.round().astype(np.int64))


def unknown_counts(graph: Graph) -> np.ndarray:
    """Marks the cells that a sampler must keep to whole numbers."""
    marks = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        marks[group.cells.items] = group.distribution.support.whole
    return marks & ~graph.known


def equations_in(graph: Graph) -> Iterator[Equations]:
    for factor in graph.factors:
        for condition in (part for each in factor.conditions for part in conjuncts(each.holds)):
            if (difference := _difference(condition)) is None:
                continue
            try:
                summands = list(_summands(difference, ONE, ()))
            except _NotLinear:
                continue
            if equations := _solved_for_counts(graph, factor, condition, summands):
                yield equations
