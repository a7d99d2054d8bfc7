"""The parameters that may move with a switch: their places, their maps onto the real line, and their priors."""

from collections.abc import Callable
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn, Factor
from bugspy.graph.reads import rows_touching
from bugspy.graph.stages import draw, groups_in, reached_from, run_forward
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, having, let, let_all, store, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import exp, ilogit, is_finite, log, select, softplus
from bugspy.native.rewriting import nodes, substitute
from bugspy.samplers.switches.gates import own_loads
from bugspy.samplers.update import RNG

FARTHEST = 700.0  # on the log scale, where exp is still finite
CURVED = ("log", "log1p", "sqrt", "div", "pow", "lgamma")
MULTIPLICATIVE = ("mul", "div", "neg", "square", "select", *CURVED)


def limits_of(graph: Graph, cells: np.ndarray) -> np.ndarray:
    """The least and the greatest value of each unknown cell, in two rows."""
    limits = np.zeros((2, len(cells)))
    for group in graph.unknowns:
        if (mine := np.isin(cells, group.cells.items)).any():
            interval = graph.bounds.of_cells(cells[mine])
            limits[0, mine] = np.ceil(interval.lower) if interval.whole else interval.lower
            limits[1, mine] = np.floor(interval.upper) if interval.whole else interval.upper
    return limits


def _scales(graph: Graph) -> np.ndarray:
    """Marks the cells of which some other node takes a log, a root or a reciprocal, as of a precision or a rate."""
    marks = np.zeros(graph.layout.size, bool)
    tables: list[Factor | Computed] = [*graph.factors, *groups_in(graph.stored)]
    for table in tables:
        curved = (node.args[-1 if node.op == "div" else 0] for node in nodes(table.inputs[0]) if node.op in CURVED)
        found = set(nodes(*curved, within=lambda node: node.op in MULTIPLICATIVE)) - own_loads(table)
        for read in (read for read in table.reads if read.load in found):
            marks[read.cells] = True
    return marks


class Parameters:
    """A parameter is known by its number among the sorted `cells`.

    A log or a logit removes the bounds of a scale or a probability. Any other parameter is left *straight*, since a
    coefficient often lies on a long straight ridge, which such a map would bend.

    `changing` lists the other cells that are not fixed during a move. A prior that depends on one is never drawn from.
    """

    def __init__(self, graph: Graph, cells: np.ndarray, changing: np.ndarray) -> None:
        self.cells, self._row = cells, Row(len(cells))
        unsteady = np.zeros(graph.layout.size, bool)
        unsteady[cells] = unsteady[changing] = True
        reached_from(graph.active, unsteady)
        self._lower, self._upper = limits_of(graph, cells)
        self._is_straight = ~_scales(graph)[cells]
        self._prior_of, self._node_of = np.full((2, len(cells)), -1)
        self._priors: list[Drawn] = []
        for group in graph.unknowns:
            if group.can_be_drawn and not group.censored and isinstance(group.value, Expr):
                fixed = np.isin(group.cells.items, cells) & ~rows_touching(group.reads, unsteady, group.size)
                if fixed.any():
                    numbers = np.searchsorted(cells, group.cells.items[fixed])
                    self._prior_of[numbers], self._node_of[numbers] = len(self._priors), np.arange(len(numbers))
                    self._priors.append(group.take(fixed))
        read = [read.cells for prior in self._priors for read in prior.reads]
        self._arguments = graph.ancestry(np.concatenate([np.empty(0, int), *read]))

    def _entry(self, values: np.ndarray, number: Expr) -> Expr:
        column = self._row.column(values if len(values) else np.zeros((), values.dtype))
        return substitute(column, {self._row: number})

    def place(self, number: Expr) -> Expr:
        return STATE[self._entry(self.cells, number)]

    def _ends(self, number: Expr) -> list[Expr]:
        """The two bounds, and whether the map removes each."""
        removed = (self._lower > -inf) & ~self._is_straight, (self._upper < inf) & ~self._is_straight
        return [self._entry(each, number) for each in (self._lower, self._upper, *removed)]

    def on_line(self, number: Expr) -> Expr:
        lower, upper, from_lower, from_upper = self._ends(number)
        x = self.place(number)
        odds = select(from_lower, x - lower, 1.0) / select(from_upper, upper - x, 1.0)
        return select(from_lower | from_upper, log(odds), x)

    @np.errstate(all="ignore")
    def guess(self, gap: float) -> np.ndarray:
        """A point on the line for each: the value 0 if that is possible, and otherwise up to `gap` inside a bound."""
        lower, upper, gaps = self._lower, self._upper, np.minimum(gap, (self._upper - self._lower) / 2)
        x = np.where(lower >= 0, lower + gaps, np.where(upper <= 0, upper - gaps, 0))
        odds = np.where(lower > -inf, x - lower, 1) / np.where(upper < inf, upper - x, 1)
        return np.where(self._is_straight | ((lower == -inf) & (upper == inf)), x, np.log(odds))

    def set(self, number: Expr, u: Expr, with_barrier: Expr) -> Expr:
        """Emit the value at a point of the line, and give log(dx / du), or minus infinity if it is out of bounds.

        `with_barrier` adds the logs of a straight parameter's distances from its bounds, which keep a mode off them.
        """
        lower, upper, from_lower, from_upper = self._ends(number)
        x, log_jacobian = Local(u), Local(0.0)
        with when(from_lower & from_upper):
            x.set(lower + (upper - lower) * ilogit(u))
            log_jacobian.set(log(upper - lower) - softplus(u) - softplus(-u))
        with when(from_lower != from_upper):
            x.set(select(from_lower, lower + exp(u), upper - exp(-u)))
            log_jacobian.set(select(abs(u) < FARTHEST, select(from_lower, u, -u), -inf))
        with when(with_barrier & self._entry(self._is_straight, number) & ((lower > -inf) | (upper < inf))):
            log_jacobian.set(log(select(lower > -inf, u - lower, 1.0) * select(upper < inf, upper - u, 1.0)))
        value, inside = let_all(x, (x > lower) & (x < upper) & is_finite(x))
        with when(inside):
            store(self.place(number), value)
        return let(select(inside, log_jacobian, -inf))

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
