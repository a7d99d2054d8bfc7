"""The parameters that may move with a switch: their places, their maps onto the real line, and their priors."""

import math
from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn, Factor, OnValue
from bugspy.graph.reads import element_of, rows_touching
from bugspy.graph.stages import draw, reached_from, run_forward
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, having, let, let_all, store, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import exp, ilogit, is_finite, log, maximum, minimum, select, softplus, square
from bugspy.native.rewriting import substitute
from bugspy.samplers.update import RNG

FARTHEST = 700.0  # on the log scale, where exp is still finite


def limits_of(graph: Graph, cells: np.ndarray) -> np.ndarray:
    """The least and the greatest value of each unknown cell, in two rows."""
    limits = np.zeros((2, len(cells)))
    for group in graph.unknowns:
        if (mine := np.isin(cells, group.cells.items)).any():
            interval = graph.bounds.of_cells(cells[mine])
            limits[0, mine] = np.ceil(interval.lower) if interval.whole else interval.lower
            limits[1, mine] = np.floor(interval.upper) if interval.whole else interval.upper
    return limits


def _is_signed(group: Drawn) -> bool:
    """Whether the group has two bounds, on either side of 0, that are the same constants in every row."""
    if not isinstance(group.value, Expr) or group.distribution.support.whole:
        return False
    lowest, highest = group.distribution.limits(*group.parameters)
    lower, upper = maximum(lowest, element_of(group.lower)), minimum(highest, element_of(group.upper))
    return lower.op == upper.op == "literal" and bool(-inf < lower.payload < 0 < upper.payload < inf)


class Parameters:
    """A parameter is known by its number among the sorted `cells`.

    A log or a logit removes bounds, except for a *signed* parameter, which lies between fixed bounds on either side of
    0. That is usually a coefficient, and a logit would bend the straight ridges on which it lies.

    `changing` lists the other cells that are not fixed during a move. A prior that depends on one is never drawn from.
    """

    def __init__(self, graph: Graph, cells: np.ndarray, changing: np.ndarray) -> None:
        self.cells, self._row = cells, Row(len(cells))
        unsteady = np.zeros(graph.layout.size, bool)
        unsteady[cells] = unsteady[changing] = True
        reached_from(graph.active, unsteady)
        self._lower, self._upper = limits_of(graph, cells)
        self._is_signed = np.zeros(len(cells), bool)
        self._prior_of, self._node_of = np.full((2, len(cells)), -1)
        self._priors: list[Drawn] = []
        for group in graph.unknowns:
            self._is_signed |= _is_signed(group) & np.isin(cells, group.cells.items)
            if group.can_be_drawn and not group.censored and isinstance(group.value, Expr):
                nodes = np.isin(group.cells.items, cells) & ~rows_touching(group.reads, unsteady, group.size)
                if nodes.any():
                    numbers = np.searchsorted(cells, group.cells.items[nodes])
                    self._prior_of[numbers], self._node_of[numbers] = len(self._priors), np.arange(len(numbers))
                    self._priors.append(group.take(nodes))
        read = [read.cells for prior in self._priors for read in prior.reads]
        self._arguments = graph.ancestry(np.concatenate([np.empty(0, int), *read]))

    def _entry(self, values: np.ndarray, number: Expr) -> Expr:
        column = self._row.column(values if len(values) else np.zeros((), values.dtype))
        return substitute(column, {self._row: number})

    def place(self, number: Expr) -> Expr:
        return STATE[self._entry(self.cells, number)]

    def _ends(self, number: Expr) -> list[Expr]:
        """The two bounds, and whether the map removes each."""
        removed = (self._lower > -inf) & ~self._is_signed, (self._upper < inf) & ~self._is_signed
        return [self._entry(each, number) for each in (self._lower, self._upper, *removed)]

    def on_line(self, number: Expr) -> Expr:
        lower, upper, from_lower, from_upper = self._ends(number)
        x = self.place(number)
        odds = select(from_lower, x - lower, 1.0) / select(from_upper, upper - x, 1.0)
        return select(from_lower | from_upper, log(odds), x)

    @property
    def origins(self) -> np.ndarray:
        """Where on the line a search starts: at the value 0 if that is possible, as for a regression's coefficients."""
        with np.errstate(all="ignore"):
            odds = np.where(self._lower > -inf, -self._lower, 1) / np.where(self._upper < inf, self._upper, 1)
            return np.where((self._lower < 0) & (self._upper > 0) & ~self._is_signed, np.log(odds), 0.0)

    def set(self, number: Expr, u: Expr, is_soft: Expr) -> Expr:
        """Emit the value at a point of the line, and give log(dx / du), or minus infinity if it is out of bounds.

        If `is_soft`, a signed parameter may pass its bounds, and the normal that stands for them is given instead.
        """
        lower, upper, from_lower, from_upper = self._ends(number)
        x, log_jacobian = Local(u), Local(0.0)
        with when(from_lower & from_upper):
            x.set(lower + (upper - lower) * ilogit(u))
            log_jacobian.set(log(upper - lower) - softplus(u) - softplus(-u))
        with when(from_lower != from_upper):
            x.set(select(from_lower, lower + exp(u), upper - exp(-u)))
            log_jacobian.set(select(abs(u) < FARTHEST, select(from_lower, u, -u), -inf))
        is_softened = let(is_soft & self._entry(self._is_signed, number))
        with when(is_softened):
            # It has the mass, mean and variance of the function that is 1 between the bounds.
            log_jacobian.set(math.log(6 / math.pi) / 2 - 6 * square((u - lower) / (upper - lower) - 0.5))
        value, inside = let_all(x, (is_softened | ((x > lower) & (x < upper))) & is_finite(x))
        with when(inside):
            store(self.place(number), value)
        return let(select(inside, log_jacobian, -inf))

    def unbounded(self, graph: Graph) -> Graph:
        """The graph without the fixed bounds of the signed parameters, which `set` keeps instead."""

        def opened(factor: Factor) -> Factor:
            if not np.isin(factor.source.cells.items, self.cells[self._is_signed]).any():
                return factor
            kept = tuple(each for each in factor.conditions if not isinstance(each, OnValue))
            return replace(factor, conditions=kept)

        return replace(graph, factors=list(map(opened, graph.factors)))

    def has_fixed_prior(self, number: Expr) -> Expr:
        """Whether the prior can be drawn from, and stays the same throughout a move."""
        return self._entry(self._prior_of >= 0, number)

    def prepare(self) -> None:
        """Emit the logical nodes that the fixed priors read."""
        run_forward(self._arguments)

    def _with_prior(self, number: Expr, act: Callable[[Drawn], None]) -> None:
        for which, prior in enumerate(self._priors):
            is_its_prior = self._entry(self._prior_of, number) == which
            with when(is_its_prior), having(prior.row, self._entry(self._node_of, number)):
                act(prior)

    def log_prior(self, number: Expr) -> Expr:
        density = Local(0.0)
        self._with_prior(number, lambda prior: density.set(prior.log_density))
        return let(density)

    def draw_from_prior(self, number: Expr) -> None:
        self._with_prior(number, lambda prior: draw(prior, RNG))
