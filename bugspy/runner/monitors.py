"""What is kept from each sweep, and the code that computes and keeps it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from math import nan
from typing import Any

import numpy as np

from bugspy.errors import UsageError, did_you_mean
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn, Nodes, OnValue
from bugspy.graph.reads import element_of
from bugspy.graph.stages import Stage, draw, groups_in, reached_from, run_forward
from bugspy.graph.variables import STATE, Variable
from bugspy.library.tensor import Tensor, with_rank
from bugspy.native.builder import loop, plate, put, store, when
from bugspy.native.expression import Expr, Row
from bugspy.native.functions import add_all, all_of, in_range, reduce, select
from bugspy.native.random import Random
from bugspy.native.rewriting import nodes
from bugspy.native.storage import Buffer, Memory
from bugspy.runner.padded import PaddedDraws
from bugspy.runner.running import RunningStatistics, spans_of, varying, varying_cells
from bugspy.runner.visits import Visits

MOST_ELEMENTS_BY_DEFAULT = 2000
MOST_LOOPS = 100
DEVIANCE = "deviance"

PREDICTIVE_RNG = Random()  # a stream of its own, so that what is monitored does not change the chain
DRAWS = Buffer(0)


def stem_of(name: str) -> str:
    """The variable in a name such as `b[1,2]`."""
    return name.partition("[")[0].strip()


def _by_default(graph: Graph) -> list[Variable]:
    """The unobserved stochastic variables, and the logical ones that only report."""
    active = {v for group in groups_in(graph.active) for v in group.variables}
    chosen = {v for group in graph.unknowns for v in group.variables}
    chosen |= {v for g in groups_in(graph.passive) for v in g.variables if isinstance(g, Drawn) or v not in active}
    variables = graph.variables.values()
    return [v for v in variables if v in chosen] or [v for v in variables if v.logical.any()]


def _too_large(variables: Sequence[Variable]) -> list[Variable]:
    """Those for which there is no room, when the smallest go first. Constant and undefined cells need none."""
    sizes = {variable: int(varying(variable).sum()) for variable in variables}
    by_size = sorted(variables, key=sizes.__getitem__)
    totals = accumulate(sizes[variable] for variable in by_size)
    return [variable for variable, total in zip(by_size, totals, strict=True) if total > MOST_ELEMENTS_BY_DEFAULT]


def _indices_in_range(group: Nodes) -> Expr:
    parts = nodes(*map(element_of, group.inputs))
    checked = [part for part in parts if part.op == "position" and part.payload[1] and part.free <= {group.row, STATE}]
    return all_of(in_range(index.args[0], index.payload[0]) for index in checked)


def _with_undefined_values(group: Nodes) -> Nodes:
    """A node that only reports never stops a run: with an index out of range, it is NaN."""
    if isinstance(group, Computed) and isinstance(group.value, Expr):
        return replace(group, formula=select(_indices_in_range(group), group.formula, nan))
    return group


def _predict(group: Drawn, rng: Random) -> None:
    """A draw with an index out of range, or with impossible parameters, is NaN."""
    draw(group, rng)
    valid, places = _indices_in_range(group), group.value
    if isinstance(places, Expr):
        valid &= all_of(condition.holds for condition in group.conditions if not isinstance(condition, OnValue))
    if not valid.equals(True):
        places = with_rank(places, 1) if isinstance(places, Expr) else places.flat()
        assert isinstance(places, Tensor)
        with when(~valid), loop(places.size) as k:
            store(places[k], nan)


def compute_or_draw(stages: Sequence[Stage], stream_of: Callable[[Drawn], Random] = lambda _: PREDICTIVE_RNG) -> None:
    """Emit nodes that only report or predict."""
    run_forward([stage.changed(_with_undefined_values) for stage in stages], lambda g: _predict(g, stream_of(g)))


class Monitors:
    """`variables` have their draws kept, and those that are `too_large` only `running` statistics.

    A variable is kept whole, even if only some of its elements are `requested`. A run that goes on from another
    names the variables of which that one `kept` draws. The `visits` of switches are counted whatever is monitored.
    """

    def __init__(
        self,
        graph: Graph,
        names: Sequence[str] | None,
        kept: Collection[str] | None = None,
        visits: Sequence[Visits] = (),
    ) -> None:
        self.graph, self.requested, self.visits = graph, names or (), visits
        names = names and [stem_of(name) for name in names]
        self.wants_deviance = names is not None and DEVIANCE in names and DEVIANCE not in graph.variables
        if names is None:
            wanted = _by_default(graph)
        else:
            wanted = [self._named(name) for name in dict.fromkeys(names) if name != DEVIANCE or not self.wants_deviance]
        if names is not None:
            self.too_large = []
        else:
            self.too_large = _too_large(wanted) if kept is None else [v for v in wanted if v.name not in kept]
        self.variables = [variable for variable in wanted if variable not in self.too_large]
        self.names = [variable.name for variable in self.variables] + [DEVIANCE] * self.wants_deviance
        self.running = RunningStatistics(self.too_large)
        self._cells, self._spans = varying_cells(self.variables), spans_of(self.variables)
        self.width = len(self._cells) + self.wants_deviance

    def _named(self, name: str) -> Variable:
        if name not in self.graph.variables:
            hint = "give the names in a list" if "," in name else did_you_mean(name, [*self.graph.variables, DEVIANCE])
            raise UsageError(f"cannot monitor {name}: the model has no such variable", hint=hint)
        return self.graph.variables[name]

    def needs(self, cells: np.ndarray) -> bool:
        """Whether anything that is kept depends on these cells."""
        if not cells.size or self.wants_deviance:
            return bool(cells.size)
        marked, kept = np.zeros(self.graph.layout.size, bool), np.concatenate([self._cells, self.running.cells])
        marked[cells] = True
        reached_from(self.graph.ancestry(kept), marked)
        return bool(marked[kept].any())

    def emit(self, number: Expr) -> None:
        """Emit the keeping of the current state as draw `number`."""
        compute_or_draw(self.graph.ancestry(np.concatenate([self._cells, self.running.cells])))
        self.keep(number)

    def keep(self, number: Expr) -> None:
        # A loop for each variable reads its cells in order, but thousands of scalars are quicker to compile as one.
        few = len(self._spans) <= MOST_LOOPS
        for span in self._spans.values() if few else [slice(0, len(self._cells))]:
            if (cell := Row(span.stop - span.start)).size:
                place = DRAWS[cell + (number * self.width + span.start)]
                plate(cell, put(place, STATE[cell.column(self._cells[span])]))
        if self.wants_deviance:
            observed = [factor for factor in self.graph.factors if factor.source.observed]
            log_likelihood = add_all(reduce("sum", f.row, 0, f.size, f.log_density) for f in observed)
            DRAWS[(number + 1) * self.width - 1] = -2 * log_likelihood
        if self.running.cells.size:
            self.running.emit()
        for visits in self.visits:
            visits.emit()

    def forget(self, memory: Memory) -> None:
        """Clear all that has been counted from a chain's draws."""
        self.running.forget(memory)
        for visits in self.visits:
            visits.forget(memory)

    def views(self, draws: np.ndarray) -> dict[str, Any]:
        """Views of an array of (chain, draw, width), by variable: arrays, or `PaddedDraws` where cells are left out."""
        views: dict[str, Any] = {}
        for variable, span in self._spans.items():
            if span.stop - span.start == variable.size:
                views[variable.name] = draws[:, :, span].reshape(*draws.shape[:2], *variable.shape)
            else:
                marks, values = varying(variable).reshape(variable.shape), variable.values.reshape(variable.shape)
                views[variable.name] = PaddedDraws(draws[:, :, span], marks, np.asarray(values, float))
        return views | ({DEVIANCE: draws[:, :, -1]} if self.wants_deviance else {})

    def unpack(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """The `views` as whole arrays."""
        return {name: np.asarray(view) for name, view in self.views(draws).items()}

    def pack(self, arrays: Mapping[str, np.ndarray], draws: np.ndarray) -> None:
        """The reverse of `views` and of `unpack`."""
        for name, view in self.views(draws).items():
            if isinstance(view, PaddedDraws):
                view.columns[...] = arrays[name][:, :, view.varying]
            else:
                view[...] = arrays[name]
