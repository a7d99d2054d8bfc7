"""The full conditional of each site of a group, as an expression in the site's value X."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import inf

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.variables import STATE
from bugspy.native.builder import each, having, let_all, plate, put, store
from bugspy.native.expression import ONE, TRUE, ZERO, Expr, Operand, lift
from bugspy.native.functions import add_all, all_of, balanced, floor, real, select, square
from bugspy.native.rewriting import loads, nodes, substitute
from bugspy.native.storage import Buffer
from bugspy.samplers.blanket import Blanket
from bugspy.samplers.coefficients import CURRENT, SQUARE_X, Collector, Terms, X, evaluable, is_linear
from bugspy.samplers.terms import Sites, Term, TermFinder

WIDEST_EXPONENT = 700


@dataclass(frozen=True)
class Restrictions:
    """The bounds on X, and the conditions on it that are not bounds."""

    lower: Expr
    upper: Expr
    others: list[tuple[Term, Expr]]


class Conditional:
    """The sites are `independent` if no two meet in a factor, and no stored node lies below them."""

    def __init__(self, graph: Graph, sites: Sites, ignoring: Collection[Computed | Factor] = ()) -> None:
        self.graph, self.sites, self.site = graph, sites, sites.row
        self.blanket = Blanket(graph, sites.row, sites.relation, ignoring)
        self.interval = graph.bounds.of_cells(sites.cells[0][sites.cells[0] >= 0])
        finder = TermFinder(graph, sites, self.blanket)
        self.terms = [term for factor in graph.factors if factor not in ignoring for term in finder.terms_of(factor)]
        self.independent = not (finder.sites_meet or self.blanket.has_stored_nodes)

    def collector(self, term: Term) -> Collector:
        return Collector(self.interval.lower >= 0, term.is_binary, term.segments.row)

    @cached_property
    def collected(self) -> list[tuple[Term, Terms]]:
        """Each term's log density by functions of X, without the part that is constant."""
        return [(t, {b: c for b, c in self.collector(t)(t.log_density).items() if b is not ONE}) for t in self.terms]

    @cached_property
    def coefficients(self) -> Terms:
        """Summed over rows, for the functions of X that are the same in every row of a site."""
        shares = defaultdict(list)
        for term, parts in self.collected:
            for basis in (basis for basis in parts if term.segments.row not in basis.free):
                shares[basis].append(term.segments.total(parts[basis]))
        return {basis: total for basis, own in shares.items() if not (total := add_all(own)).equals(0)}

    def coefficient(self, basis: Expr) -> Expr:
        return self.coefficients.get(basis, ZERO)

    def first_outside(self, bases: Collection[Expr]) -> Factor | None:
        """A factor that adds some other function of X, or restricts X other than by bounds."""
        allowed = set(bases)
        obstacles = [term.factor for term, parts in self.collected if not parts.keys() <= allowed]
        return next(iter(obstacles + [term.factor for term, _ in self.restrictions.others]), None)

    def first_entangled(self) -> Factor | None:
        """A factor through which one site's coefficients depend on another site."""
        for term, parts in self.collected:
            if not term.neighbours.isdisjoint(loads(STATE, *parts.values())):
                return term.factor
        return None

    @cached_property
    def restrictions(self) -> Restrictions:
        lower, upper, others = [], [], []
        for term in self.terms:
            for condition in term.conditions:
                match self._as_bound(term, condition):
                    case (True, end):
                        upper.append(term.segments.over("least", end))
                    case (False, end):
                        lower.append(term.segments.over("greatest", end))
                    case None if not (self.interval.whole and _asks_if_whole(condition)):
                        others.append((term, condition))
        return Restrictions(balanced("max", lower, -inf), balanced("min", upper, inf), others)

    def _as_bound(self, term: Term, condition: Expr) -> tuple[bool, Expr] | None:
        """Whether a condition is an upper bound on X, and where, if it is a bound at all."""
        if condition.op not in ("lt", "le"):
            return None
        gap = self.collector(term)(condition.args[0] - condition.args[1])
        if not is_linear(gap) or X not in gap or gap[X].known is None:
            return None
        is_upper, is_lower = (gap[X] > 0) is TRUE, (gap[X] < 0) is TRUE
        if not (is_upper or is_lower):
            return None
        end, side = -gap.get(ONE, ZERO) / gap[X], 1 if is_upper else -1
        if self.interval.whole:
            end = side * (-floor(-side * end) - 1 if condition.op == "lt" else floor(side * end))
        return is_upper, end

    @property
    def lower(self) -> Expr:
        return self.restrictions.lower

    @property
    def upper(self) -> Expr:
        return self.restrictions.upper

    @cached_property
    def log_density(self) -> Expr:
        """Up to a constant, between the bounds."""
        density = self._as_stated() if self.interval.whole else self._from_coefficients()
        allowed = all_of(term.segments.total(real(~condition)) <= 0 for term, condition in self.restrictions.others)
        return select(allowed, density, -inf)

    def log_density_nearby(self, uniform: Callable[[], Expr]) -> Expr:
        """The log density in a window that lies at random around the current value, if exponentials call for one.

        They are centred on that value, so their coefficients may have underflowed, which matters only far from it.
        The window is an auxiliary variable, and leaves the conditional distribution as it is.
        """
        exponents = (basis.args[0] for basis in self.coefficients if CURRENT in basis.free)
        rates = [abs(substitute(exponent, {X: ONE, CURRENT: ZERO})) for exponent in exponents]
        if not rates:
            return self.log_density
        place = balanced("max", rates, 0.0) / WIDEST_EXPONENT * (X - CURRENT) + uniform()
        return select((place >= 0) & (place <= 1), self.log_density, -inf)

    def _as_stated(self) -> Expr:
        """For discrete sites, whose coefficients may be infinite, as that of x is in x * log(p)."""
        return add_all(term.segments.total(term.varying) for term in self.terms)

    def _from_coefficients(self) -> Expr:
        """The quadratic part is expanded about the current value, where it loses no digits."""
        shared = dict(self.coefficients)
        curvature, slope, step = shared.pop(SQUARE_X, ZERO), shared.pop(X, ZERO), X - CURRENT
        density = curvature * square(step) + (slope + 2 * curvature * CURRENT) * step
        density += add_all(coefficient * evaluable(basis) for basis, coefficient in shared.items())
        return density + add_all(
            term.segments.total(add_all(c * basis for basis, c in parts.items() if term.segments.row in basis.free))
            for term, parts in self.collected
        )

    @contextmanager
    def each_site(self, *wanted: Operand) -> Iterator[Sequence[Expr]]:
        """Visit the sites in turn, with CURRENT set, giving the wanted values at each."""
        self.prepare()
        values = [lift(each) for each in wanted]
        if self.independent and self.site.size >= 4:
            computed = [value for value in values if value.known is None and CURRENT not in value.free]
            buffers = {value: Buffer(self.site.size)[self.site] for value in computed}
            if buffers:
                plate(self.site, *(put(place, value) for value, place in buffers.items()))
            values = [buffers.get(value, value) for value in values]
        with each(self.site), having(CURRENT, self.sites.place()):
            yield let_all(*values)

    def prepare(self) -> None:
        for term in self.terms:
            term.segments.prepare()

    def set(self, x: Operand) -> None:
        """Give the current site a value, and bring the stored nodes below it up to date."""
        (x,) = let_all(real(x))
        for slot, value in enumerate(let_all(*(substitute(value, {X: x}) for value in self.sites.values))):
            store(self.sites.place(slot), value)
        self.blanket.refresh()

    def at(self, expression: Expr, x: Expr) -> Expr:
        """An expression in X at a trial value, which is left in the state if the expression needs it there."""
        if self.needs_state:
            self.set(x)
        return substitute(expression, {X: x})

    @cached_property
    def needs_state(self) -> bool:
        return any(node.op == "after" for term in self.terms for node in nodes(term.log_density, *term.conditions))


def _asks_if_whole(condition: Expr) -> bool:
    return condition.op == "eq" and condition.args[0].op == "floor" and condition.args[1] is X
