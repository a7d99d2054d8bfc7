"""An observation's own label, summed out of its log likelihood.

With a label z that observation i shares with others, and everything else held at a draw,

    p(y_i | the others) = sum_z p(z) p(y_i | z) p(others | z) / sum_z p(z) p(others | z),

whose reciprocal is the importance weight for leaving y_i out (Li and others 2016). With no others it is the mixture.
Where labels form a chain, the others are all along it, and the forward and backward messages bring their weight to z.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.variables import STATE, Variable
from bugspy.library.tensor import Tensor
from bugspy.native.builder import add, each, loop, plate, put, store
from bugspy.native.expression import Expr, Row, Symbol, lift
from bugspy.native.functions import select
from bugspy.native.storage import INT, Buffer
from bugspy.runner.monitors import DRAWS
from bugspy.samplers.collapsing.elimination import values_in
from bugspy.samplers.collapsing.filtering import Paths, on_paths
from bugspy.samplers.collapsing.sums import log_total, without_nan
from bugspy.samplers.collapsing.terms import Labels

MOST_VALUES, MOST_VALUES_IN_A_CHAIN = 200, 30

Terms = list[tuple[Factor, np.ndarray]]  # with a number for each row


def log_sum_exp(logs: np.ndarray, axis: int) -> np.ndarray:
    """SciPy's takes several times as long."""
    largest = logs.max(axis=axis, keepdims=True)
    largest[~np.isfinite(largest)] = 0
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.exp(logs - largest).sum(axis=axis)) + largest.squeeze(axis)


def sites_read(graph: Graph, factor: Factor, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last of the cells that each row reads, by their positions, or -1."""
    site_of = np.full(graph.layout.size, -1)
    site_of[cells] = np.arange(len(cells))
    first, last = np.full(factor.size, len(cells)), np.full(factor.size, -1)
    for sites in (site_of[read.cells] for read in factor.reads if read.is_direct):
        first, last = np.where(sites < 0, first, np.minimum(first, sites)), np.maximum(last, sites)
    return np.minimum(first, last), last


@dataclass(frozen=True, eq=False)
class Links:
    """The terms that join each site of some paths to the one before. Each row has the number of its later site."""

    paths: Paths
    terms: Terms

    def _pairs(self, values: range) -> Buffer:
        """The log weights, by the earlier value, the later value and the later site."""
        site, count, odd = self.paths.site, len(values), self.paths.depths % 2 == 1
        pairs, entry = Buffer(count**2 * site.size, finite=False), Row(count**2 * site.size)
        plate(entry, put(pairs[entry], 0))
        with loop(count) as j, loop(count) as k:
            # Neighbours differ in the parity of their depth, so one assignment gives every link a pair of values.
            plate(site, put(STATE[site.column(self.paths.cells)], select(site.column(odd), k, j) + values[0]))
            for factor, later in self.terms:
                pair = select(factor.row.column(odd[later]), j * count + k, k * count + j)
                plate(factor.row, add(pairs[pair * site.size + factor.row.column(later)], without_nan(factor.guarded)))
        return pairs

    def emit(self, values: range, weights: Buffer, first: Expr, stride: int) -> None:
        """Add both messages of each site to DRAWS, given the sites' own log `weights` by value and site."""
        paths, count, size = self.paths, len(values), self.paths.site.size
        pairs, later = self._pairs(values), np.flatnonzero(paths.previous >= 0)
        for is_forward in (True, False):
            messages, entry = Buffer(count * size, finite=False), Row(count * size)
            plate(entry, put(messages[entry], 0))
            link, order = Row(len(later)), later if is_forward else later[::-1]
            ends = link.column(paths.previous[order]), link.column(order)
            source, target = ends if is_forward else ends[::-1]
            with each(link), loop(count) as k:
                j = Symbol("j", INT)
                pair = j * count + k if is_forward else k * count + j
                way = messages[j * size + source] + weights[j * size + source] + pairs[pair * size + ends[1]]
                store(messages[k * size + target], log_total(count, Tensor((lift(count),), (j,), way).__getitem__))
            with loop(count) as k:
                plate(paths.site, add(DRAWS[first + k * stride + paths.site], messages[k * size + paths.site]))


@dataclass(frozen=True, eq=False)
class LabelSum:
    """The labels of one variable, called sites, which meet in no factor but as neighbours on a path.

    Its table has a row for each value. The columns are the terms of each observation, then the others of each site.
    """

    variable: Variable
    cells: np.ndarray
    values: range
    observations: np.ndarray
    sites: np.ndarray  # of the observations
    terms: Terms  # with the column of each row
    links: Links | None

    @staticmethod
    def of(
        graph: Graph, cells: np.ndarray, numbers: Mapping[Factor, np.ndarray], values: range | None
    ) -> "LabelSum | None":
        """`numbers` has the observation of each row of the factors that are evidence. `values` default to all."""
        values = values or values_in(graph.bounds.of_cells(cells))
        if not 0 < len(values) <= MOST_VALUES or not (labels := Labels(graph, cells, values).tractable()).terms:
            return None
        if labels.links and (on_paths(labels) is not labels or len(values) > MOST_VALUES_IN_A_CHAIN):
            return None
        links = Links(Paths(labels), []) if labels.links else None
        cells, singles = links.paths.cells if links else labels.cells, {}
        for factor in graph.factors:
            first, last = sites_read(graph, factor, cells)
            if links and (joins := first < last).any():
                if factor in numbers:
                    return None
                links.terms.append((factor.take(joins), last[joins]))
            if (rows := (first == last) & (last >= 0)).any():
                singles[factor] = rows, last[rows]
        pairs = [numbers[f][rows] * len(cells) + sites for f, (rows, sites) in singles.items() if f in numbers]
        observations, homes = np.divmod(np.unique(np.concatenate([np.empty(0, int), *pairs])), len(cells))
        if not observations.size or (np.diff(observations) == 0).any():
            return None
        terms = [
            (f.take(rows), np.searchsorted(observations, numbers[f][rows]) if f in numbers else len(homes) + sites)
            for f, (rows, sites) in singles.items()
        ]
        return LabelSum(labels.variable, cells, values, observations, homes, terms, links)

    @property
    def factors(self) -> Sequence[Factor]:
        return [factor for factor, _ in (*self.terms, *(self.links.terms if self.links else ()))]

    def emit(self, first: Expr) -> None:
        """Add up the table in DRAWS, from this place on."""
        site, count = Row(len(self.cells)), len(self.values)
        with loop(count) as k:
            plate(site, put(STATE[site.column(self.cells)], k + self.values[0]))
            for factor, columns in self.terms:
                place = DRAWS[first + k * self.columns + factor.row.column(columns)]
                plate(factor.row, add(place, without_nan(factor.guarded)))
        if self.links:
            weights, entry, column = Buffer(count * site.size, finite=False), Row(count * site.size), Row(self.columns)
            owner = column.column(np.r_[self.sites, np.arange(site.size)])
            plate(entry, put(weights[entry], 0))
            with loop(count) as k:
                plate(column, add(weights[k * site.size + owner], DRAWS[first + k * self.columns + column]))
            self.links.emit(self.values, weights, first + len(self.sites), self.columns)

    @property
    def columns(self) -> int:
        return len(self.observations) + len(self.cells)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        count = len(self.sites)
        return sparse.csr_array((np.ones(count), (self.sites, np.arange(count))), shape=(len(self.cells), count))

    def _by_site(self, own: np.ndarray) -> np.ndarray:
        return (self._membership @ own.reshape(-1, own.shape[-1]).T).T.reshape(*own.shape[:-1], -1)

    def log_weights(self, table: np.ndarray) -> np.ndarray:
        """Of each value at each site, given all the data."""
        return table[..., len(self.sites) :] + self._by_site(table[..., : len(self.sites)])

    def pointwise(self, table: np.ndarray) -> np.ndarray:
        own, others = table[..., : len(self.sites)], table[..., len(self.sites) :].take(self.sites, axis=-1)
        if np.bincount(self.sites).max() > 1:
            # Impossible terms are counted, since they cannot be subtracted.
            impossible = own == -np.inf
            finite = np.where(impossible, 0, own)
            others += self._by_site(finite)[..., self.sites] - finite
            others[self._by_site(impossible.astype(float))[..., self.sites] > impossible] = -np.inf
        return log_sum_exp(others + own, -2) - log_sum_exp(others, -2)

    def total(self, table: np.ndarray) -> np.ndarray:
        """Every site of a path has the weight of the whole path, so only the first counts."""
        weights = self.log_weights(table)
        return log_sum_exp(weights[..., self.links.paths.previous < 0] if self.links else weights, -2).sum(axis=-1)
