"""One expression in the model's own names."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed
from bugspy.graph.stages import groups_in
from bugspy.graph.variables import STATE, Variable
from bugspy.library.matrices import is_inverse, is_logdet
from bugspy.library.scalar_functions import equals_to_rounding, equals_to_six_places
from bugspy.native.evaluation import Evaluator
from bugspy.native.expression import ZERO, Expr, Symbol
from bugspy.native.rewriting import Rewriter, nodes, substitute, summands
from bugspy.native.storage import INT, Constant
from bugspy.views.formulas.algebra import Formula, equality, negation, number
from bugspy.views.formulas.form import Unnameable
from bugspy.views.formulas.glossary import Columns, Glossary, Lookup, fresh, sample
from bugspy.views.formulas.sums import Span, total

LARGEST_SHIFT, LARGEST_HIDDEN, MOST_FACTORS = 4, 1_000_000, 20
COMMON_SCALES = (1, -1, 0.5, -0.5, 2, -2)
TRIGONOMETRY = [arc + name + h for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")]
SPELLINGS = {
    **{op: f"({{}} {sign} {{}})" for op, sign in [("lt", "<"), ("le", "<="), ("and", "&&"), ("or", "||")]},
    **{op: f"{op}({{}})" for op in ("exp", "log", "sqrt", "abs", "ilogit", "phi", "floor", *TRIGONOMETRY)},
    **{op: f"{op}({{}}, {{}})" for op in ("min", "max", "pow")},
    "select": "ifelse({}, {}, {})",
    "lgamma": "loggam({})",
    "softplus": "log(1 + exp({}))",
    "log_phi": "log(phi({}))",
    "log1mexp": "log(1 - exp({}))",
    "expm1": "(exp({}) - 1)",
}
UNRULY = ("log", "log1p", "div", "pow", "sqrt")
REDUCTIONS = {"sum": "sum", "product": "prod", "greatest": "max", "least": "min"}


def _with_strides(address: Expr, scale: float = 1) -> Iterator[tuple[float, Expr]]:
    for weight, part in summands(address, scale):
        if part.op == "mul" and part.args[1].op == "literal":
            yield from _with_strides(part.args[0], weight * part.args[1].payload)
        else:
            yield weight, part


def _as_arithmetic(node: Expr) -> Expr | None:
    """A table of evenly spaced addresses."""
    if node.op == "load" and isinstance(node.payload, Constant) and node.kind is INT and not node.is_column:
        values = node.payload.values
        if len(steps := np.unique(np.diff(values))) == 1:
            return node.args[0] * int(steps[0]) + int(values[0])
    return None


def shape_of(variable: Variable, graph: Graph) -> tuple[int, ...]:
    """A hidden inverse has its matrix's axes, with one more row for the log determinant."""
    if variable.hidden and is_inverse(formula := _definition(variable, graph).formula):
        return variable.shape[0], *formula.payload.result_shape
    return variable.shape


def _definition(variable: Variable, graph: Graph) -> Computed:
    groups = [group for group in groups_in(graph.active) if group.variable is variable]
    if len(groups) != 1 or not isinstance(groups[0], Computed) or groups[0].size != variable.shape[0]:
        raise Unnameable
    return groups[0]


class Namer:
    """For some rows, in which `given` has the value of each row symbol, and `counters` that of each named index.

    Where the rows are `crossed`, they hold each value of each symbol, but not each pair of values.
    """

    def __init__(
        self, graph: Graph, glossary: Glossary, given: dict[Expr, np.ndarray], counters: Columns, crossed: bool = False
    ) -> None:
        self.graph, self.glossary, self.counters = graph, glossary, counters
        self.size = len(next(iter(given.values())))
        self.symbols: dict[Expr, Formula] = {}
        self.free_indices: dict[str, Span] = {}  # those in `symbols`
        self._evaluate, self._rows, self._crossed = Evaluator(given, self.size), frozenset(given), crossed

    @property
    def spans(self) -> dict[str, Span]:
        return {name: (int(own.min()), int(own.max())) for name, own in self.counters.items()} | self.free_indices

    @cached_property
    def _sampled(self) -> list[tuple[Lookup, np.ndarray]]:
        few = {name: values[sample(self.size)] for name, values in self.counters.items()}
        return [(lookup, lookup.at(few)) for lookup in self.glossary.vocabulary.lookups(self.counters)]

    def column(self, values: np.ndarray) -> Formula:
        if np.isnan(values := np.ravel(values)).all():
            return Formula.of("NaN")
        if (values == values[0]).all():
            return Formula.of(values[0])
        few = values[sample(self.size)].astype(float)
        for lookup, own in self._sampled if values.dtype == bool else ():
            at = np.broadcast_to(own, few.shape)[few > 0][:1]
            if at.size and ((own == at) == few).all() and ((lookup.at(self.counters) == at) == values).all():
                return equality(Formula.of(lookup.text), Formula.of(at[0]))
        for sign, reach in ((1, 0), (1, LARGEST_SHIFT), (-1, LARGEST_SHIFT)):
            for lookup, own in self._sampled:
                shifts = few - sign * own
                likely = abs(shift := shifts[0]) <= reach and float(shift).is_integer() and (shifts == shift).all()
                if likely and (values - sign * lookup.at(self.counters) == shift).all():
                    return Formula.of(lookup.text) * sign + shift
        for lookup, own in self._sampled:
            scale = float(number(few[-1] / own[-1])) if np.ndim(own) and own[-1] else np.nan
            if (few == scale * own).all() and (values == scale * lookup.at(self.counters)).all():
                return Formula.of(lookup.text) * scale
        data = [(lookup, own) for lookup, own in self._sampled if lookup.is_data][:MOST_FACTORS]
        for (a, first), (b, second) in combinations_with_replacement(data, 2):
            for scale in (scale for scale in COMMON_SCALES if (few == scale * first * second).all()):
                if (values == scale * a.at(self.counters) * b.at(self.counters)).all():
                    return Formula.of(a.text) * Formula.of(b.text) * scale
        if not self.counters:
            raise Unnameable
        return Formula.of(self.glossary.column("const", self.counters, values))

    def _is_column(self, node: Expr) -> bool:
        return node.free <= self._rows and not (self._crossed and len(node.free) > 1)

    def __call__(self, node: Expr) -> Formula:
        if node in self.symbols:
            return self.symbols[node]
        if self._is_column(node):
            with np.errstate(all="ignore"):
                return self.column(self._evaluate(node))
        match node.op, node.args:
            case "add" | "sub", (a, b):
                return self(a) + self(b) * (1 if node.op == "add" else -1)
            case "mul" | "div", (a, b):
                return self(a) * (self(b) if node.op == "mul" else self(b) ** -1)
            case "neg", (a,):
                return self(a) * -1
            case "not", (a,):
                return negation(self(a))
            case "exp", (a,) if a.op == "mul" and a.args[1].op == "log":
                return self(a.args[1].args[0]).to_the(self(a.args[0]))
            case "after", (a, x) if a.op == "load" and not self._place(a.args[0])[0].hidden:
                return Formula.of(f"recomputed({self(x)}, {self(a)})")
            case "square", (a,):
                return self(a) ** 2
            case "to_real" | "to_integer" | "immaterial", (a,):
                return self(a)
            case "censored", _:  # corrects for values that round to an edge, which exact numbers never do
                return Formula.of(0)
            case "position", (a, *_):
                return self(a) - 1
            case "log1p", (a,):
                return Formula.of(f"log({self(a) + 1})")
            case "load", (address,) if node.payload is STATE:
                return self._element(*self._place(address))
            case "load", (index,) if isinstance(node.payload, Constant):
                return self._constant(node.payload.values, index)
            case "lt", (a, _) if a.op == "abs" and _is_equals(node, gap := a.args[0]):
                sides = gap.args if gap.op == "sub" else (gap, ZERO)
                return Formula.of("equals({}, {})".format(*map(self, sides)))
            case "eq", (a, b) if self._never_has(a, b):
                return Formula.of(0)
            case "eq", (a, b):
                is_address = a.kind is INT and "position" not in (a.op, b.op)
                return self.same_place(a, b) if is_address else equality(self(a), self(b))
            case "select", (test, a, b) if (a.equals(0) or b.equals(0)) and _is_plain(a + b):
                return self(test) * self(a) if b.equals(0) else self(~test) * self(b)
            case "select", (test, a, b) if (decided := self(test)).terms.keys() <= {()}:
                return self(a if decided.terms else b)
            case "reduce", _ if node.payload in REDUCTIONS:
                return self._reduction(REDUCTIONS[node.payload], *node.args)
        if node.op not in SPELLINGS:
            raise Unnameable
        return Formula.of(SPELLINGS[node.op].format(*map(self, node.args)))

    def _never_has(self, element: Expr, value: Expr) -> bool:
        """Whether the element is of data in which this number does not occur."""
        if element.op != "load" or element.payload is not STATE or value.op != "literal":
            return False
        data = self.glossary.vocabulary.data.get(self._place(element.args[0])[0].name)
        return data is not None and bool(data.known.all()) and value.payload not in data.values

    def same_place(self, a: Expr, b: Expr) -> Formula:
        (first, left), (second, right) = self._place(a), self._place(b)
        return prod(map(equality, left, right), start=Formula.of(1)) if first is second else Formula.of(0)

    def _reduction(self, name: str, counter: Expr, first: Expr, stop: Expr, term: Expr) -> Formula:
        """Inner sums choose their counters' names first, so that equal sums are written alike."""
        symbol, stand_in = Symbol("counter", INT), f"_{len(self.symbols)}"
        self.symbols[symbol] = Formula.of(stand_in) - 1
        summand = self(Rewriter(_as_arithmetic)(substitute(term, {counter: symbol})))
        over = ":".join(f"({end})" if " " in end else end for end in (str(self(first + 1)), str(self(stop))))
        self.free_indices[stand_in] = (1, 0)
        result = total(name, summand, {stand_in: over}, [], self.spans, self.glossary.vocabulary)
        del self.symbols[symbol], self.free_indices[stand_in]
        taken = {*self.counters, *self.free_indices, *self.glossary.taken}
        terms = (Formula({product: weight}) for product, weight in result.terms.items())
        return Formula.sum_of(t.renamed(stand_in, fresh({*re.findall(r"[\w.]+", str(t)), *taken})) for t in terms)

    def _place(self, address: Expr) -> tuple[Variable, list[Formula]]:
        cells, moving = self._apart(address)
        variable, _ = self.graph.layout.locate(max(int(cells[0]), 0))
        return variable, self._indices(
            cells - self.graph.layout.address(variable), moving, shape_of(variable, self.graph)
        )

    def _apart(self, address: Expr) -> tuple[np.ndarray, list[tuple[float, Expr]]]:
        """An address is a fixed cell, plus a stride for each index that is stochastic or summed over."""
        address = Rewriter(_as_arithmetic)(address)
        cells, moving = np.zeros(1, int), []
        for weight, part in _with_strides(address):
            if self._is_column(part):
                cells = cells + int(weight) * self._evaluate(part)
            else:
                moving.append((weight, part))
        return cells, moving

    def _indices(self, flat: np.ndarray, moving: list[tuple[float, Expr]], shape: tuple[int, ...]) -> list[Formula]:
        if flat.min() < 0 or flat.max() >= prod(shape):
            raise Unnameable
        indices = [self.column(axis + 1) for axis in np.unravel_index(flat, shape)] if shape else []
        strides = {prod(shape[axis + 1 :]): axis for axis in range(len(shape)) if shape[axis] > 1}
        for weight, part in moving:
            if (axis := strides.get(int(weight))) is None:
                raise Unnameable
            part = _unguarded(part, shape[axis])
            if part.op not in ("position", "symbol") and len(shape) > 1:
                raise Unnameable
            indices[axis] += self(part)
        return indices

    def _element(self, variable: Variable, indices: list[Formula]) -> Formula:
        if variable.hidden:
            return self._hidden(_definition(variable, self.graph), indices)
        return Formula.of(
            f"{variable.name}[{', '.join(index.as_index() for index in indices)}]" if indices else variable.name
        )

    def _constant(self, values: np.ndarray, index: Expr) -> Formula:
        for array in self.glossary.vocabulary.data.values():
            if np.array_equal(array.values, values, equal_nan=True):
                return self._element(array, self._indices(*self._apart(index), array.shape))
        if (values == values[0]).all():
            return Formula.of(values[0])
        name = self.glossary.array("const", (np.arange(len(values)) + 1,), values)
        return Formula.of(f"{name}[{(self(_unguarded(index, len(values))) + 1).as_index()}]")

    def _hidden(self, group: Computed, indices: list[Formula]) -> Formula:
        """The log determinant of a matrix, or an element of its inverse."""
        if not is_logdet(group.formula) and not is_inverse(group.formula):
            raise Unnameable
        (side, _), *_ = group.formula.payload.input_shapes
        if group.size * side**2 > LARGEST_HIDDEN:
            raise Unnameable
        rows, across, down = np.indices([group.size, side, side]).reshape(3, -1)
        counters: Columns = {}
        for values in [rows, across, down][group.size == 1 :]:
            counters[fresh({*counters, *self.glossary.taken})] = values + 1
        table = group.formula.args[1]
        position, tabled = Symbol("position", INT), table.args[3]
        namer = Namer(self.graph, self.glossary, {group.row: rows, position: across * side + down}, counters)
        text, subscripts = str(namer(substitute(tabled, {table.args[0]: position}))), f"[{', '.join(counters)}]"
        if (name := text.removesuffix(subscripts)) not in self.graph.variables:
            known = [key.partition("[")[0] for key, own in self.glossary.where.items() if own == text]
            name = known[0] if known else self.glossary.coin("M")
            self.glossary.where[name + subscripts] = text
        matrix = name if group.size == 1 else f"{name}[{indices[0]}, , ]"
        if is_logdet(group.formula) or str(indices[1]) == str(side + 1):
            return Formula.of(f"logdet({matrix})")
        return Formula.of(f"inverse({matrix})[{indices[1]}, {indices[2]}]")


def _unguarded(index: Expr, extent: int) -> Expr:
    """Without the step that only keeps it within its array."""
    return index.args[0] if index.op == "min" and index.args[1].equals(extent - 1) else index


def _is_equals(node: Expr, gap: Expr) -> bool:
    return any(node is equals(gap, ZERO) for equals in (equals_to_rounding, equals_to_six_places))


def _is_plain(node: Expr) -> bool:
    """Whether it is finite wherever the nodes in it are."""
    return all(part.tame if part.op == "literal" else part.op not in UNRULY for part in nodes(node))
