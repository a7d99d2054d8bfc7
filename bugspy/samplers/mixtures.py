"""Mixtures that a model writes out as sums, as with the zeros trick, taken one term at a time.

A term that is much narrower than the rest stands above them only close to its own peak, and elsewhere leaves no trace
in their sum. Alone, it leads a search to that peak from anywhere.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.variables import STATE
from bugspy.native.expression import ZERO, Expr
from bugspy.native.functions import floor, integer, log, reduce, select
from bugspy.native.rewriting import Rewriter, nodes, rebuild, substitute, summands
from bugspy.native.storage import Buffer, Constant

CHOICES = Buffer(16)  # uniform numbers, by which the mixtures choose their terms in turn


def _terms(x: Expr) -> list[Expr]:
    return [term for arg in x.args for term in _terms(arg)] if x.op == "add" else [x]


def _sources(graph: Graph) -> dict[Expr, Computed]:
    """For each load that can read only one group of stored scalars, that group. Recurrences are left out."""
    stages = [stage for stage in graph.uncut if stage.edges is None]
    groups = [group for stage in stages for group in stage.groups if isinstance(group.value, Expr)]
    owners, sources = np.full(graph.layout.size, -1), {}
    for number, group in enumerate(groups):
        owners[group.cells.items] = number
    tables: list[Computed | Factor] = [*graph.factors, *groups] if groups else []
    for read in (read for table in tables for read in table.reads):
        if (own := owners[read.cells]).size and own.min() == own.max() >= 0:
            sources[read.load] = groups[own[0]]
    return sources


def _inlined(load: Expr, group: Computed, formula: Expr) -> Expr:
    """A formula over the group's rows, at the row that the load reads."""
    cells = group.cells.items
    rows = np.zeros(np.ptp(cells) + 1, int)
    rows[cells - cells.min()] = np.arange(group.size)
    return substitute(formula, {group.row: Constant.of(rows)[load.args[0] - int(cells.min())]})


def _is_contest(x: Expr) -> bool:
    """Whether x asks which of two log kernels is the greater, as a maximum that is written with ifelse or step does."""
    if x.op not in ("lt", "le"):
        return False
    sides = [term for side in x.args for _, term in summands(side) if STATE in term.free]
    return sum(any(node.op == "square" and STATE in node.free for node in nodes(side)) for side in sides) > 1


class _Chooser:
    """Rewrites the convex parts of a log density, the logs of sums and the maxima, as one of their terms."""

    def __init__(self, graph: Graph) -> None:
        self.count, self._sources = 0, _sources(graph)
        self._part, self._log = cache(self._one_part), cache(self._log_of_one)
        self._has_kernel = cache(self._finds_kernel)
        self._decided = Rewriter(lambda x: self._choice(2) == 1 if _is_contest(x) else None)

    def one_term(self, log_density: Expr) -> Expr:
        return self._decided(self._part(log_density, True))

    def _finds_kernel(self, x: Expr) -> bool:
        """Whether an unknown lies under an exp or a power, as in a density."""
        parts = [self._sources[x].formula] if x in self._sources else x.args
        return STATE in x.free and (x.op in ("exp", "pow") or any(map(self._has_kernel, parts)))

    def _choice(self, options: Expr | int) -> Expr:
        self.count += 1
        return integer(floor(CHOICES[self.count % CHOICES.size] * options))

    def _one_of(self, terms: Sequence[Expr]) -> Expr:
        choice, chosen = self._choice(len(terms)), terms[0]
        for number, term in enumerate(terms[1:], 1):
            chosen = select(choice == number, term, chosen)
        return chosen

    def _any_pass(self, loop: Expr, term: Expr) -> Expr:
        counter, first, stop, _ = loop.args
        return reduce("sum", counter, first, stop, select(counter == first + self._choice(stop - first), term, 0.0))

    def _one_part(self, x: Expr, rising: bool) -> Expr:
        """`rising` says whether the density rises with x."""
        if STATE not in x.free:
            return x
        if (group := self._sources.get(x)) and (formula := self._part(group.formula, rising)) is not group.formula:
            return _inlined(x, group, formula)
        match x.op, x.payload if x.op == "reduce" else None, x.args:
            case "add", _, (a, b):
                return rebuild(x, (self._part(a, rising), self._part(b, rising)))
            case "sub", _, (a, b):
                return rebuild(x, (self._part(a, rising), self._part(b, not rising)))
            case "neg", _, (a,):
                return rebuild(x, (self._part(a, not rising),))
            case "mul", _, (a, b) if a.known is not None:
                return rebuild(x, (a, self._part(b, rising == bool(np.sum(a.known) > 0))))
            case "select", _, (condition, a, b):
                return rebuild(x, (condition, self._part(a, rising), self._part(b, rising)))
            case "reduce", "sum", (*head, term):
                return rebuild(x, (*head, self._part(term, rising)))
            case "reduce", "greatest" | "least" as end, (*_, term) if rising == (end == "greatest"):
                return self._any_pass(x, self._part(term, rising))
            case "max" | "min" as end, _, (a, b) if rising == (end == "max") and STATE in a.free & b.free:
                return self._one_of([self._part(a, rising), self._part(b, rising)])
            case "softplus", _, (a,) if rising:
                return self._one_of([ZERO, a])
            case "log", _, (a,) if rising:
                return chosen if CHOICES in (chosen := self._log(a)).free else x
        return x

    def _log_of_one(self, x: Expr) -> Expr:
        """The log of one term of x, taken factor by factor so that it cannot underflow."""
        if not self._has_kernel(x):
            return log(abs(x))
        if group := self._sources.get(x):
            return _inlined(x, group, self._log(group.formula))
        match x.op, x.payload if x.op == "reduce" else None, x.args:
            case "add" | "max", _, _:
                return self._one_of([self._log(term) for arg in x.args for term in _terms(arg)])
            case "mul", _, (a, b):
                return self._log(a) + self._log(b)
            case "div", _, (a, b):
                return self._log(a) - log(abs(b))
            case "exp", _, (a,):
                return self._part(a, True)
            case "reduce", "sum", (*_, term):
                return self._any_pass(x, self._log(term))
            case "reduce", "product", (counter, first, stop, term):
                return reduce("sum", counter, first, stop, self._log(term))
        return log(abs(x))


def with_one_term(graph: Graph) -> Graph | None:
    """The graph with each mixture cut down to the term that CHOICES picks, or None if it has no mixture."""
    chooser = _Chooser(graph)
    factors = [replace(factor, log_density=chooser.one_term(factor.log_density)) for factor in graph.factors]
    return replace(graph, factors=factors) if chooser.count else None
