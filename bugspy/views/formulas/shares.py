"""What the rows of the factors add to one parameter of a conditional."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import COPY, Factor
from bugspy.graph.variables import Variable
from bugspy.native.evaluation import distinct, evaluate, unfold
from bugspy.native.expression import Expr, Row
from bugspy.native.rewriting import substitute
from bugspy.samplers.conditional import Conditional, Sites
from bugspy.samplers.segments import Buckets, Singles
from bugspy.samplers.terms import Term
from bugspy.syntax.tree import Reference
from bugspy.views.formulas.algebra import Formula
from bugspy.views.formulas.form import ClosedForm, Unnameable
from bugspy.views.formulas.glossary import Columns, Glossary, Vocabulary, fresh
from bugspy.views.formulas.naming import Namer, shape_of
from bugspy.views.formulas.sums import extent_of, total


class Subject:
    """The elements that one form is written for. `indices` has the values of the subscripts that differ among them."""

    def __init__(self, graph: Graph, vocabulary: Vocabulary, name: str, flat: np.ndarray) -> None:
        self.graph, self.glossary, self.flat = graph, Glossary(vocabulary), flat
        self.variable = variable = graph.variables[name]
        self.cells = flat + graph.layout.address(variable)
        self.group = next(group for group in graph.unknowns if self.cells[0] in group.cells.items)
        self.indices: Columns = {}
        self._shares: dict[Term, Share] = {}
        self.subscripts, written = [], self.group.statement.target.indices
        for axis, values in enumerate(np.unravel_index(flat, variable.shape) if variable.shape else ()):
            index = written[axis] if axis < len(written) else None
            name = self.new_index(index.name if isinstance(index, Reference) else "kl"[len(self.indices) % 2])
            self.subscripts.append(name if np.ptp(values) else str(values[0] + 1))
            self.indices |= {name: values + 1} if np.ptp(values) else {}

    @cached_property
    def conditional(self) -> Conditional:
        return Conditional(self.graph, Sites.one_each(self.cells))

    def share(self, conditional: Conditional, term: Term, indices: Columns) -> "Share":
        if term not in self._shares:
            self._shares[term] = _share_of(self, conditional, term, indices)
        return self._shares[term]

    def new_index(self, wanted: str) -> str:
        return fresh({*self.indices, *self.glossary.taken}, wanted)

    def form(self, distribution: str, subscripts: list[str] | None = None, suffix: str = "") -> ClosedForm:
        subscripts = subscripts or self.subscripts
        node = self.variable.name + f"[{', '.join(subscripts)}]" * bool(subscripts) + suffix
        return ClosedForm(node, distribution, self.glossary.where, self.glossary.numbers, self.flat)


@dataclass(frozen=True, eq=False)
class Share:
    """Rows of one factor, each beside the indices of a site that it bears on. `shared` rows bear on every site."""

    factor: Factor
    namer: Namer
    own: Columns
    summed: Columns
    shared: bool

    @staticmethod
    def of(
        subject: Subject, factor: Factor, rows: np.ndarray, own: Columns, given: dict[Expr, np.ndarray], shared: int = 0
    ) -> "Share":
        """If `shared` is not 0, only so many of the rows count, and the rest are there to show the other sites."""
        size, summed = shared or len(rows), Columns()
        telling = [] if shared else list(own.values())
        count = _count_distinct(telling, size)
        for name, values in _candidates(subject.graph, factor) if count < size else ():
            column = values[rows].astype(int)
            if (finer := _count_distinct([*telling, column[:size]], size)) > count:
                taken = {*own, *summed, *subject.glossary.taken} | (factor.counters.keys() - {name})
                summed[fresh(taken, name)], count = column, finer
                telling.append(column[:size])
            if count == size:
                break
        namer = Namer(subject.graph, subject.glossary, given, own | summed, bool(shared))
        summed = {name: values[:size] for name, values in summed.items()}
        return Share(factor, namer, {} if shared else own, summed, bool(shared))


def _count_distinct(columns: list[np.ndarray], size: int) -> int:
    if not columns:
        return 1
    if columns[-1].min() >= 0 and np.bincount(columns[-1]).max() == 1:  # the usual case, and far quicker
        return size
    return len(distinct(columns, size)[0])


def _candidates(graph: Graph, factor: Factor) -> Iterator[tuple[str, np.ndarray]]:
    """Counters to tell a factor's rows apart: its loops', then the indices of what it reads, and at last a count."""
    yield from ((name, values) for name, values in factor.counters.items() if name != COPY)
    for read in (read for read in factor.reads if read.address.is_column):
        variable: Variable = graph.layout.locate(int(read.cells[0]))[0]
        flat, shape = read.cells - graph.layout.address(variable), shape_of(variable, graph)
        if shape and flat.min() >= 0 and flat.max() < prod(shape):
            yield from (("", axis + 1) for axis in np.unravel_index(flat, shape) if np.ptp(axis))
    if COPY in factor.counters:
        yield "", factor.counters[COPY] + 1
    classes = distinct(list(factor.counters.values()), factor.size)[1]
    yield "", unfold(np.bincount(classes))[1][np.argsort(np.argsort(classes, kind="stable"))] + 1


def sites_with_rows(term: Term, site: Row) -> np.ndarray:
    segments = term.segments
    if isinstance(segments, Singles):
        return evaluate(segments.stop, site) > 0
    return np.ones(site.size, bool) if segments.offsets is None else np.diff(segments.offsets) > 0


def _share_of(subject: Subject, conditional: Conditional, term: Term, indices: Columns) -> Share:
    segments, site, shared = term.segments, conditional.site, 0
    if isinstance(segments, Singles):
        given = {site: (sites := np.flatnonzero(sites_with_rows(term, site)))}
        rows = evaluate(term.row, site)[sites]
    else:
        row = term.factor.row if isinstance(segments, Buckets) else segments.row
        assert isinstance(row, Row)
        steps = np.arange(row.size)
        if segments.offsets is not None:
            sites = np.repeat(np.arange(site.size), np.diff(segments.offsets))
        else:
            sites = np.pad(np.arange(1, site.size), (row.size, 0))
            steps, shared = np.pad(steps, (0, site.size - 1)), row.size * (site.size > 1)
        given = {site: sites, row: steps}
        rows = steps if isinstance(segments, Buckets) else evaluate(term.row, row)[steps]
    own = {name: values[sites] for name, values in indices.items()}
    return Share.of(subject, term.factor, rows, own, dict(given.items()), shared)


def by_rows(term: Term, part: Expr) -> Expr:
    """A part of a term, in the symbols that its share gives values to."""
    return substitute(part, {term.row: term.factor.row}) if isinstance(term.segments, Buckets) else part


def combined(
    subject: Subject, indices: Columns, parts: Iterable[tuple[Share, Formula]], function: str = "sum"
) -> Formula:
    """The sum or product over all the rows. The prior's share comes first, and a statement's like rows go together."""
    alike: dict[tuple[object, ...], list[tuple[Share, Formula]]] = {}
    for share, formula in sorted(parts, key=lambda part: part[0].factor.source.variable is not subject.variable):
        key = (id(share.factor.statement), share.shared, str(formula), *share.summed)
        if key in alike and not _are_distinct([*(each for each, _ in alike[key]), share]):
            key = (*key, id(share))
        alike.setdefault(key, []).append((share, formula))
    results = []
    for (share, formula), *others in alike.values():
        if str(formula) != ("0" if function == "sum" else "1"):
            own, summed = (_joined([share, *(each for each, _ in others)], side) for side in ("own", "summed"))
            ranges, tests = extent_of({} if share.shared else indices, own, summed, subject.glossary)
            results.append(total(function, formula, ranges, tests, share.namer.spans, subject.glossary.vocabulary))
    result = Formula.sum_of(results) if function == "sum" else prod(results, start=Formula.of(1))
    if np.isnan(list(result.terms.values())).any():  # infinities met, as where a value is impossible
        raise Unnameable
    return result


def _joined(shares: list[Share], side: str) -> Columns:
    return {name: np.hstack([getattr(each, side)[name] for each in shares]) for name in getattr(shares[0], side)}


def _are_distinct(shares: list[Share]) -> bool:
    columns = [*_joined(shares, "own").values(), *_joined(shares, "summed").values()]
    return bool(columns) and _count_distinct(columns, len(columns[0])) == len(columns[0])


def coefficient(subject: Subject, conditional: Conditional, basis: Expr, indices: Columns | None = None) -> Formula:
    """Of one function of X. The sites have these `indices`, which by default are the subject's."""
    indices, parts = subject.indices if indices is None else indices, []
    for term, collected in conditional.collected:
        if basis in collected:
            share = subject.share(conditional, term, indices)
            formula = share.namer(by_rows(term, collected[basis]))
            parts.append((share, routing(conditional, term, share) * formula))
    return combined(subject, indices, parts)


def routing(conditional: Conditional, term: Term, share: Share) -> Formula:
    """Whether a row's stochastic index picks this site, for a term that has such an index, and otherwise 1."""
    if not isinstance(term.segments, Buckets):
        return Formula.of(1)
    (read,) = conditional.blanket.touching(term.factor.reads)
    return share.namer.same_place(read.address, conditional.sites.place().args[0])
