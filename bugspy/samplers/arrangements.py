"""Joint draws of counts that equations tie together, by dynamic programming over their partial sums.

Each value of each count is weighed by the terms that involve no other of the counts. Summing those weights backward
through the trellis, and then choosing forward, draws from their product over all solutions. That is the full
conditional, unless some terms join several counts; those enter a Metropolis-Hastings test, whose ratio is otherwise 1.
"""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.relations import Relation
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, each, having, let, loop, procedure, store, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import add_all, exp, greatest, integer, log, reduce, select, total
from bugspy.native.storage import Buffer, Constant
from bugspy.samplers.blanket import Blanket
from bugspy.samplers.ties import Tie
from bugspy.samplers.update import RNG, BlockUpdate


class _Paths:
    """All the trellises, end to end. An *entry* is a value of a cell. The node after the last ends every path."""

    def __init__(self, ties: Sequence[Tie]) -> None:
        layers = [layer for tie in ties for layer in tie.layers or ()]
        values = [np.unique(layer.values) for layer in layers]
        layer_starts = np.cumsum([0, *(len(tie.cells) for tie in ties)])
        node_starts = np.cumsum([0, *(layer.tails[-1] + 1 for layer in layers)])
        entry_starts = np.cumsum([0, *map(len, values)])
        following = node_starts[1:].copy()
        following[layer_starts[1:] - 1] = self.size = int(node_starts[-1])

        def joined(part: Callable[[int], np.ndarray]) -> np.ndarray:
            return np.concatenate([part(k) for k in range(len(layers))])

        self.cell_starts, self.roots = Constant.of(layer_starts), Constant.of(node_starts[layer_starts])
        self.entry_starts, self.values = Constant.of(entry_starts), Constant.of(np.concatenate(values).astype(float))
        self.edge_starts = Constant.of(np.cumsum([0, *joined(lambda k: np.bincount(layers[k].tails))]))
        self.heads = Constant.of(joined(lambda k: layers[k].heads + following[k]))
        self.entries = Constant.of(joined(lambda k: np.searchsorted(values[k], layers[k].values) + entry_starts[k]))


def _summed_by_site(blanket: Blanket, factors: Sequence[Factor]) -> Expr:
    """The log density of the rows that the current site reaches."""
    sums = []
    for factor in factors:
        reach = blanket.reach(factor.reads, factor.size)
        rows = factor.take(reach.rows)
        sums.append(reduce("sum", rows.row, *reach.ends(blanket.site), rows.guarded))
    return add_all(sums)


class Arrangements(BlockUpdate):
    name, reason = "joint counts", "totals tie them, and moves of a few at a time might not reach every arrangement"

    def __init__(self, graph: Graph, ties: Sequence[Tie]) -> None:
        super().__init__(graph, np.concatenate([tie.cells for tie in ties]))
        self._paths, self._cell, self._tie = _Paths(ties), Row(len(self.cells)), Row(len(ties))
        self._place = STATE[self._cell.column(self.cells)]
        self._by_cell = Blanket(graph, self._cell, Relation.of_counts(np.ones_like(self.cells), self.cells))
        self._by_tie = Blanket(graph, self._tie, Relation(self._paths.cell_starts.values, self.cells))
        self._separate: list[Factor] = []
        self._joint: list[Factor] = []
        for factor in (factor for factor in graph.factors if self._by_cell.touching(factor.reads)):
            reach = self._by_cell.reach(factor.reads, factor.size)
            counts = np.bincount(reach.rows, minlength=factor.size) * (2 if reach.offsets is None else 1)
            for kind, rows in ((self._separate, counts == 1), (self._joint, counts > 1)):
                kind.extend([factor.take(rows)] if rows.any() else [])
        self._log_weights, self._log_sums = Buffer(self._paths.values.size), Buffer(self._paths.size + 1)
        self._previous = Buffer(len(self.cells))[self._cell]

    def emit_target(self) -> Expr:
        result = Local(add_all(reduce("sum", f.row, 0, f.size, f.guarded) for f in self._joint))
        with each(self._cell):
            result.set(result + _summed_by_site(self._by_cell, self._separate))
        return let(result)

    def emit(self) -> None:
        paths = self._paths
        with each(self._cell):
            self._weigh_values()
        with each(self._tie) as tie:
            root, stop = let(paths.roots[tie]), let(paths.roots[tie + 1])
            with loop(stop - root) as step:
                self._sum_paths_from(let(stop - 1 - step))
            with when(self._log_sums[root] > -inf):
                self._propose(root, paths.cell_starts[tie], paths.cell_starts[tie + 1])

    def _weigh_values(self) -> None:
        starts, cell = self._paths.entry_starts, self._cell
        store(self._previous, self._place)
        with loop(starts[cell + 1], starts[cell]) as entry:
            store(self._place, self._paths.values[entry])
            self._by_cell.refresh()
            log_weight = let(_summed_by_site(self._by_cell, self._separate))
            self._log_weights[entry] = select(abs(log_weight) < inf, log_weight, -inf)
        store(self._place, self._previous)
        self._by_cell.refresh()

    def _through(self, edge: Expr) -> Expr:
        """The log of the weight of all the paths that start with an edge."""
        return self._log_weights[self._paths.entries[edge]] + self._log_sums[self._paths.heads[edge]]

    def _sum_paths_from(self, node: Expr) -> None:
        first, stop = let(self._paths.edge_starts[node]), let(self._paths.edge_starts[node + 1])
        largest = let(greatest(stop, self._through, first))
        scaled = total(stop, lambda edge: exp(self._through(edge) - largest), first)
        self._log_sums[node] = select(largest > -inf, largest + log(scaled), -inf)

    def _chosen_edge(self, node: Expr) -> Expr:
        left, chosen = Local(RNG.uniform()), Local(integer(self._paths.edge_starts[node]))
        with loop(self._paths.edge_starts[node + 1], self._paths.edge_starts[node]) as edge:
            chance = let(exp(self._through(edge) - self._log_sums[node]))
            chosen.set(select((left >= 0) & (chance > 0), edge, chosen))
            left.set(left - chance)
        return let(chosen)

    def _propose(self, root: Expr, first: Expr, stop: Expr) -> None:
        log_density = procedure(lambda: _summed_by_site(self._by_tie, self._joint))
        before, node = let(log_density()), Local(root)
        with loop(stop, first) as k, having(self._cell, k):
            edge = self._chosen_edge(let(node))
            store(self._place, self._paths.values[self._paths.entries[edge]])
            node.set(self._paths.heads[edge])
        self._by_tie.refresh()
        with when(~(log_density() - before >= -RNG.exponential())):
            with loop(stop, first) as k, having(self._cell, k):
                store(self._place, self._previous)
            self._by_tie.refresh()


def arrangements(graph: Graph, ties: Sequence[Tie]) -> list[Arrangements]:
    """One update of all the ties that can be gone through, if there are any."""
    small = [tie for tie in ties if tie.layers]
    return [Arrangements(graph, small)] if small else []
