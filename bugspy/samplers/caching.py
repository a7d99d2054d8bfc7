"""Work that is the same at every trial value of a site, done once for each of the site's rows."""

from bugspy.graph.variables import STATE
from bugspy.native.builder import plate, put
from bugspy.native.expression import ONE, ZERO, Expr
from bugspy.native.rewriting import Rewriter, invariants, loads, nodes, substitute
from bugspy.native.storage import REAL
from bugspy.samplers.coefficients import X, is_linear
from bugspy.samplers.conditional import Conditional
from bugspy.samplers.segments import scratch
from bugspy.samplers.terms import Term

COSTLY = ("reduce", "exp", "expm1", "log", "log1p", "log1mexp", "softplus", "ilogit", "pow", "lgamma", "phi", "log_phi")
MOST_CACHED = 12


def _is_costly(part: Expr) -> bool:
    gathers = [load for load in loads(STATE, part) if load.args[0].op != "literal"]
    return part.kind is REAL and (len(gathers) > 1 or any(node.op in COSTLY for node in nodes(part)))


def _with_sums_opened(conditional: Conditional, term: Term, expression: Expr) -> Expr:
    """A sum within a row that is linear in X, as an inner product is in one coefficient, becomes a + b * X."""
    row, collect = term.segments.row, conditional.collector(term)

    def rule(node: Expr) -> Expr | None:
        if node.op == "reduce" and {row, X} <= node.free and is_linear(parts := collect(node)):
            return parts.get(ONE, ZERO) + parts.get(X, ZERO) * X
        return None

    return Rewriter(rule, within=lambda node: X in node.free)(expression)


def _fixed_in_rows(expression: Expr, row: Expr) -> list[Expr]:
    sums = [node for node in nodes(expression) if node.op == "reduce" and node.args[0] is row and X in node.free]
    parts = invariants([each.args[3] for each in sums], lambda node: X in node.free)
    return [part for part in parts if row in part.free and _is_costly(part)]


def with_rows_cached(conditional: Conditional, expression: Expr) -> Expr:
    """Emit the costly parts that vary with the row but not with X, and give the expression that reads them back."""
    used = 0
    summed = {node.args[0] for node in nodes(expression) if node.op == "reduce"}
    for term in (term for term in conditional.terms if term.segments.row in summed):
        segments = term.segments
        expression = _with_sums_opened(conditional, term, expression)
        places = {}
        for part in _fixed_in_rows(expression, segments.row)[: MOST_CACHED - used]:
            places[part] = scratch(("cached part", used), segments.size)[segments.row]
            used += 1
        if places:
            effects = [put(place, part) for part, place in places.items()]
            plate(segments.row, *effects, first=segments.first, stop=segments.stop)
            expression = substitute(expression, places)
    return expression
