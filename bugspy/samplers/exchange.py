"""Moves of two cells at once, for values that cannot change alone: fixed sums and symmetric matrices."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from bugspy.errors import ModelError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn, Factor, InSupport
from bugspy.graph.reads import binders_of, unroll
from bugspy.graph.relations import Relation
from bugspy.graph.variables import STATE
from bugspy.native.builder import having, let, loop
from bugspy.native.expression import Expr, Row, Symbol
from bugspy.native.functions import floor, integer
from bugspy.native.rewriting import nodes, substitute
from bugspy.samplers.coefficients import CURRENT, X
from bugspy.samplers.conditional import Conditional, Sites
from bugspy.samplers.slice import Slice
from bugspy.samplers.update import RNG

MOST_LINKED_CELLS = 16
OFFSETS = tuple(Symbol("offset") for _ in range(MOST_LINKED_CELLS - 1))
LARGEST_POOL_FULLY_PAIRED = 6
MOST_PAIRS_OF_COUNTS = 20_000
VISITS_PER_CELL = 3  # in a sweep, where the moves are too many to make them all


def pools_of(group: Drawn, graph: Graph) -> Relation | None:
    """The unknown cells of each set whose sum a group's distribution fixes."""
    labels = group.distribution.pools(*group.parameters)
    if labels is None:
        return None
    node, label = unroll(labels.element, group.row, np.arange(group.size), binders_of(labels))
    free = (label > 0) & ~graph.known[group.cells.items]
    _, pool = np.unique((node * (label.max() + 1) + label)[free], return_inverse=True)
    return Relation.of(pool, group.cells.items[free], int(pool.max(initial=-1)) + 1)


def unknown_size(group: Drawn) -> Expr | None:
    """The sum of a vector of counts, if the data do not fix it."""
    sizes = (size for size in group.arguments if isinstance(size, Expr) and STATE in size.free)
    return next(sizes, None) if group.distribution.support.whole and group.has_tied_elements else None


def pinned_cells(graph: Graph) -> np.ndarray:
    """Marks the cells that a fixed sum leaves one value: those held at zero, and those alone in their pool."""
    marks = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        if unknown_size(group) is None and (pools := pools_of(group, graph)) is not None:
            marks[group.cells.items] = True
            marks[pools.items] = pools.counts[pools.keys] == 1
    return marks


def pairs_within(pools: Relation, most: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a small pool. In a large one, neighbours, and partners from afar to carry mass quickly.

    Counts need more partners, up to the `most` pairs, because a count that is stuck at a bound passes nothing on.
    """
    position = np.arange(len(pools.items)) - pools.offsets[pools.keys]
    size, start = pools.counts[pools.keys], pools.offsets[pools.keys]
    large = size > LARGEST_POOL_FULLY_PAIRED
    whole = ~large | (size[large].sum() <= 2 * most)
    partners = [(position + gap, whole & (position + gap < size)) for gap in range(1, size[whole].max(initial=1))]
    shares = np.arange(1, max(2, most // max(1, large.sum()))) * 0.382 % 1
    gaps = [1, *((share * size).astype(int).clip(1) for share in shares)] if not whole.all() else []
    partners += [((position + gap) % size, ~whole) for gap in gaps]
    pairs = [(pools.items[wanted], pools.items[(start + partner)[wanted]]) for partner, wanted in partners]
    first, second = np.hstack([np.empty((2, 0), int), *pairs])
    return first, second


def linked_sites(cells: Sequence[np.ndarray], signs: Sequence[int]) -> Sites:
    """Sites at which each cell gains (1) or loses (-1) what the first gains. They need `holding_sum`."""
    followers = (offset + X if sign > 0 else offset - X for offset, sign in zip(OFFSETS, signs[1:], strict=False))
    return Sites(Row(len(cells[0])), tuple(cells), (X, *followers))


def paired_sites(graph: Graph, pools: Relation) -> Sites:
    most = MOST_PAIRS_OF_COUNTS if graph.bounds.of_cells(pools.items).whole else 0
    return linked_sites(pairs_within(pools, most), (1, -1))


@contextmanager
def holding_sum(sites: Sites) -> Iterator[None]:
    with ExitStack() as stack:
        for slot, (offset, value) in enumerate(zip(OFFSETS, sites.values[1:], strict=False), 1):
            stack.enter_context(having(offset, sites.place(slot) - substitute(value, {offset: 0, X: sites.place()})))
        yield


class Exchange(Slice):
    """A slice along the line on which some cells gain what others lose. Of very many lines, some are drawn."""

    def __init__(self, graph: Graph, sites: Sites, reason: str, ignoring: Sequence[Factor] = ()) -> None:
        super().__init__(Conditional(graph, sites, ignoring))
        self.name, self.reason = "pairwise slice", reason

    def emit(self) -> None:
        conditional, visits = self.conditional, VISITS_PER_CELL * len(self.cells)
        if conditional.site.size <= visits:
            super().emit()
            return
        conditional.prepare()
        with loop(visits):
            chosen = let(integer(floor(RNG.uniform() * conditional.site.size)))
            with having(conditional.site, chosen), having(CURRENT, conditional.sites.place()):
                self.around(self._step)

    def around(self, body: Callable[[], None]) -> None:
        with holding_sum(self.conditional.sites):
            body()


def within_pools(graph: Graph, group: Drawn, pools: Relation) -> Exchange:
    kept_by_every_move = [
        factor
        for factor in graph.factors
        if factor.source is group
        and factor.log_density.equals(0)
        and all(isinstance(condition, InSupport) for condition in factor.conditions)
        and any(read.binders for read in factor.reads)
    ]
    return Exchange(graph, paired_sites(graph, pools), "the sum of its elements is fixed", kept_by_every_move)


def addends(graph: Graph, group: Drawn) -> Relation:
    """The unknown cells under each observed total, which is a row of one of the group's factors."""
    totals, cells, count = [np.empty(0, int)], [np.empty(0, int)], 0
    for factor in (factor for factor in graph.factors if factor.source is group):
        for read in factor.reads:
            row, cell = read.spans.join(read.span_of_row)
            totals.append(count + row[~graph.known[cell]])
            cells.append(cell[~graph.known[cell]])
        count += factor.size
    return Relation.of(np.concatenate(totals), np.concatenate(cells), max(count, 1))


def only_adds(graph: Graph, group: Drawn) -> bool:
    return all(_is_plain_sum(factor, graph) for factor in graph.factors if factor.source is group)


def _is_plain_sum(factor: Factor, graph: Graph) -> bool:
    """Whether the test of a total gives all its unknowns the same weight, as an exchange needs."""
    varying = {read.load for read in factor.reads if not graph.known[read.cells].all()}
    for part in nodes(*factor.inputs):
        if not varying.isdisjoint(part.args):
            adds = part.op in ("add", "abs", "le", "eq", "not", "to_real") or part.payload == "sum"
            if not (adds or (part.op == "sub" and part.args[1] not in varying)):
                return False
            varying.add(part)
    return True


def _can_exchange(graph: Graph, group: Drawn, pools: Relation, taken: np.ndarray) -> bool:
    if taken[pools.items].any() or np.bincount(pools.items).max(initial=0) > 1:
        return False
    is_count = np.zeros(graph.layout.size, bool)
    for unknowns in graph.unknowns:
        is_count[unknowns.cells.items] = unknowns.distribution.support.whole
    plain = only_adds(graph, group)
    alike = len(np.unique(is_count[pools.items])) <= 1
    return alike and (pools.counts.max() < 2 or plain)


def under_totals(graph: Graph, group: Drawn, pools: Relation, taken: np.ndarray) -> Exchange | None:
    """`taken` marks the cells that are computed, or already tied to some other sum."""
    if not _can_exchange(graph, group, pools, taken):
        message = f"no sampler can keep this {group.distribution.name} satisfied"
        hint = "each addend must be a stochastic node that is in no other total, and all counts or all continuous"
        hint += "; only small counts may have weights, or be in several totals"
        raise ModelError(message, group.statement.span, hint=hint)
    if pools.counts.max() < 2:
        return None
    return Exchange(graph, paired_sites(graph, pools), f"the total {group.variable.name} is observed")


def symmetric_slice(graph: Graph, group: Drawn) -> Slice:
    """One element of a symmetric matrix at a time, with its mirror image."""
    side = round(group.cells.counts[0] ** 0.5)
    matrices, (i, j) = group.cells.items.reshape(-1, side, side), np.tril_indices(side)
    cells = matrices[:, i, j].ravel(), matrices[:, j, i].ravel()
    update = Slice(Conditional(graph, Sites(Row(len(cells[0])), cells, (X, X))))
    update.name, update.reason = "symmetric slice", "it is a symmetric matrix whose conditional is not a Wishart"
    return update
