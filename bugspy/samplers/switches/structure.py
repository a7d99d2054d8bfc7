"""The switches of a model, sorted into the sets that one update moves, and the parameters that move with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.reads import rows_touching
from bugspy.graph.relations import Relation
from bugspy.graph.stages import needed_by, reached_from
from bugspy.native.expression import Row
from bugspy.samplers.blanket import Blanket, Reach
from bugspy.samplers.switches.gates import LEAST_SHARE_OF_ROWS, gated_cells, incidence, rows_reached, stepped_cells

FEW_SWITCHES = 8  # in so short a variable, an element that bears on much of the data is a switch even with no gate
MOST_SHARING = 3  # a parameter behind more elements of one variable stays on when one of them changes
MOST_OWN = 256  # the cost of a move grows as the square of its parameters
BLOCK_SIZES = (8, 64)  # of the parameters that move with every switch, in a cheap move and in a thorough one


@dataclass(frozen=True, eq=False)
class Switches:
    """`own` lists the parameters behind each of the `cells`. It `is_partial` where they are too many, or are tied.

    The switches are `coupled` if they bear on the same data, as the indicators of a regression do. The parameters that
    they share, such as the intercept, must then move too. Otherwise each switch has data of its own.
    """

    cells: np.ndarray
    own: Relation
    is_partial: np.ndarray
    coupled: bool = False

    @property
    def with_own(self) -> Relation:
        """Lists each switch together with the parameters behind it."""
        sites = np.arange(len(self.cells))
        return Relation.of(np.r_[sites, self.own.keys], np.r_[self.cells, self.own.items], len(sites))

    def only(self, marked_sites: np.ndarray) -> "Switches":
        own = Relation.of_counts(self.own.counts[marked_sites], self.own.items[marked_sites[self.own.keys]])
        return Switches(self.cells[marked_sites], own, self.is_partial[marked_sites], self.coupled)

    def without(self, marked_cells: np.ndarray) -> "Switches":
        kept = ~marked_cells[self.own.items]
        own = Relation.of_sorted(self.own.keys[kept], self.own.items[kept], len(self.cells))
        return replace(self, own=own).only(~marked_cells[self.cells])


def _movable_cells(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Marks the discrete unknowns that a move can change, and the continuous ones.

    Of those under a fixed sum it takes only a few counts, as in a vector of indicators, since two must change together.
    """
    discrete, free, held = np.zeros((3, graph.layout.size), bool)
    for group in graph.unknowns:
        cells = group.cells.items
        interval = graph.bounds.of_cells(cells)
        if not group.has_tied_elements or (interval.whole and len(cells) <= FEW_SWITCHES):
            discrete[cells] = interval.whole and interval.upper - interval.lower >= 1
            free[cells] = not interval.whole
    for read in (read for f in graph.factors if f.source.distribution.fixes_total for read in f.reads):
        held[read.cells] = True
    needed_by(graph.uncut if held.any() else [], held)
    held |= graph.known
    return discrete & ~held, free & ~held


def _reaches(graph: Graph, switches: Switches) -> Iterator[tuple[Factor, Reach]]:
    blanket = Blanket(graph, Row(len(switches.cells)), switches.with_own)
    return ((f, blanket.reach(f.reads, f.size)) for f in graph.factors if blanket.touching(f.reads))


def _share_their_data(graph: Graph, switches: Switches) -> bool:
    """Whether some row of a factor depends on more than a few of the switches."""
    return any(
        reach.offsets is None or np.bincount(reach.rows).max(initial=0) > FEW_SWITCHES
        for _, reach in _reaches(graph, switches)
    )


def _with_neighbours(graph: Graph, switches: Switches, free: np.ndarray, rows: np.ndarray) -> Switches:
    """With the other parameters of each switch's own data, such as the baseline of one gene, if they are few."""
    sites, cells, with_own = len(switches.cells), graph.layout.size, switches.with_own
    met = sparse.csr_array(
        (np.ones(len(switches.own.items), bool), switches.own.items, switches.own.offsets), (sites, cells)
    )
    is_local = free & (LEAST_SHARE_OF_ROWS * rows <= rows[with_own.items].max())
    for factor, reach in _reaches(graph, switches):
        if not free[factor.source.cells.items].any():
            reached = sparse.csr_array(
                (np.ones(len(reach.rows), bool), reach.rows, reach.offsets), (sites, factor.size)
            )
            met += reached @ incidence(factor.row, factor.inputs, is_local)
    met.eliminate_zeros()
    own = Relation(met.indptr.astype(int), met.indices.astype(int))
    return replace(switches, own=own) if (own.counts - switches.own.counts).max() <= BLOCK_SIZES[0] else switches


def _behind(graph: Graph, gated: sparse.csr_array, cells: np.ndarray) -> Relation:
    """The unknowns behind each switch. Stored nodes are traced back to theirs, if the switches are few."""
    rows = gated[cells]
    if len(cells) <= FEW_SWITCHES:
        marks = rows.toarray()
        for own in marks:
            needed_by(graph.uncut, own)
        rows = sparse.csr_array(marks)
    sites, behind = rows.nonzero()
    is_own = np.bincount(behind)[behind] <= MOST_SHARING
    return Relation.of(sites[is_own], behind[is_own].astype(int), len(cells))


def switches_of(graph: Graph, taken: np.ndarray) -> list[Switches]:
    """The coupled switches, if any, and then each variable of the others. Cells that are `taken` are left out."""
    discrete, free = (marks & ~taken for marks in _movable_cells(graph))
    stepped = free & stepped_cells(graph)
    if not (discrete | stepped).any():
        return []
    free &= ~stepped
    rows, continuous = rows_reached(graph), np.zeros_like(free)
    gated = gated_cells(graph, discrete | stepped, rows)
    is_weighty = discrete & (rows >= LEAST_SHARE_OF_ROWS * rows[free].max(initial=1))
    for group in graph.unknowns:
        continuous[group.cells.items] = not group.distribution.support.whole
        is_weighty[group.cells.items] &= not group.has_tied_elements

    coupled, separate = [], []
    for variable in dict.fromkeys(group.variable for group in graph.unknowns):
        start = graph.layout.address(variable)
        if not (cells := start + np.flatnonzero((discrete | stepped)[start : start + variable.size])).size:
            continue
        behind, is_short = _behind(graph, gated, cells), len(cells) <= FEW_SWITCHES
        moves = free[behind.items] & (behind.counts <= MOST_OWN)[behind.keys]
        own = Relation.of_sorted(behind.keys[moves], behind.items[moves], len(cells))
        is_partial = behind.any((continuous & ~stepped & ~graph.known)[behind.items] & ~moves)
        switches = Switches(cells, own, is_partial).only((own.counts > 0) | is_partial | (is_short & is_weighty[cells]))
        if switches.cells.size and (is_short or _share_their_data(graph, switches)):
            coupled.append(switches)
        elif switches.cells.size:
            separate.append(_with_neighbours(graph, switches, free, rows))
    return _together(coupled) + separate


def _together(sets: list[Switches]) -> list[Switches]:
    if not sets:
        return []
    parts = ((each.cells, each.own.counts, each.own.items, each.is_partial) for each in sets)
    cells, counts, items, is_partial = map(np.concatenate, zip(*parts, strict=True))
    return [Switches(cells, Relation.of_counts(counts, items), is_partial, coupled=True)]


def shared_parameters(graph: Graph, switches: Switches, taken: np.ndarray) -> list[np.ndarray]:
    """Ever larger sets of the parameters that meet the switches in a factor. Each set begins with the one before.

    Whole variables are taken, the smallest first, so that an intercept comes before random effects.
    """
    changed, met = np.zeros((2, graph.layout.size), bool)
    changed[switches.cells] = changed[switches.own.items] = True
    own = changed.copy()
    reached_from(graph.uncut, changed)
    latent = np.zeros_like(met)
    for factor in graph.factors:
        cells = factor.source.cells.items
        rows = rows_touching(factor.reads, changed, factor.size)
        # The joint mode of a node and its prior's scale may lie at a scale of zero, so only one of them is taken.
        if rows.any() and not (cells.size and own[cells].all()):
            latent[cells] = True
            for read in factor.reads:
                met[read.cells_of(rows)] = True
    needed_by(graph.uncut, met)
    met &= _movable_cells(graph)[1] & ~taken & ~(latent & ~own)
    met[switches.cells] = False
    starts = [graph.layout.address(variable) for variable in graph.layout.variables]
    cells = np.flatnonzero(met)
    by_size = sorted(np.split(cells, np.searchsorted(cells, starts)), key=len)
    ends, cells = np.cumsum([len(each) for each in by_size]), np.concatenate(by_size)
    return [cells[:count] for count in sorted({ends[ends <= most].max(initial=0) for most in BLOCK_SIZES} - {0})]
