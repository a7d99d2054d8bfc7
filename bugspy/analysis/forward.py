"""Drawing every node of a graph from its own distribution, apart from those that are held at given values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bugspy import data as datasets
from bugspy.analysis.draws import Block, PerDraw, Streams, by_variable, cells_of, graph_of, unknown_cells
from bugspy.analysis.editing import written
from bugspy.analysis.generative import Generative, Names, is_censored, names_of, observed_variables, replicating
from bugspy.analysis.likelihood import Likelihood
from bugspy.analysis.new_data import AtNewData, new_data
from bugspy.data import Items
from bugspy.errors import DataError, UsageError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn
from bugspy.graph.stages import Stage, groups_in, in_order, needed_by, reached_from
from bugspy.native.expression import Expr
from bugspy.native.random import Random
from bugspy.runner.monitors import Monitors, compute_or_draw

if TYPE_CHECKING:
    from bugspy.model import Model


def all_stages(graph: Graph) -> list[Stage]:
    return in_order(groups_in([*graph.active, *graph.passive]), graph.layout)


def random_cells(graph: Graph) -> np.ndarray:
    """Marks the unobserved stochastic cells, active or not."""
    marks = np.zeros(graph.layout.size, bool)
    for group in groups_in([*graph.active, *graph.passive]):
        marks[group.cells.items] = isinstance(group, Drawn) and not group.observed
    return marks & ~graph.known


class Forward:
    """The variables in `kept`, for each draw of the `held` cells.

    Each variable is drawn whole, from a stream of its own, so that its draws do not depend on what else is kept.
    """

    def __init__(self, graph: Graph, held: np.ndarray, kept: Sequence[str]) -> None:
        groups = [g for g in groups_in([*graph.active, *graph.passive]) if not (isinstance(g, Drawn) and g.observed)]
        free = [group.take(rows) for group in groups if (rows := ~group.writes(held)).any()]
        self.graph = replace(graph, active=[], factors=[], stored=[], passive=in_order(free, graph.layout))
        self.monitors, wanted = Monitors(self.graph, kept), list(kept)
        while True:
            needed = np.zeros_like(held)
            for name in (name for name in wanted if graph.variables[name].address is not None):
                needed[cells_of(graph, name)] = True
            stages = self.graph.ancestry(np.flatnonzero(needed))
            self.drawn = list(dict.fromkeys(g.variable.name for g in groups_in(stages) if isinstance(g, Drawn)))
            if set(self.drawn) <= set(wanted):
                break
            wanted += self.drawn
        for stage in stages:
            _require_drawable(stage)
            for read in (read for group in stage.groups for read in group.reads):
                needed[read.cells] = True
        self._streams = {name: Random() for name in self.drawn}

        def body(number: Expr) -> None:
            compute_or_draw(stages, lambda group: self._streams[group.variable.name])
            self.monitors.keep(number)

        self.compiled = PerDraw(graph, held & needed, self.monitors.width, body)

    def streams(self, seed: int) -> Streams:
        """The name keeps each apart from the others, and from those of chains that had the same seed."""
        return {stream: np.random.SFC64([seed, *name.encode()]) for name, stream in self._streams.items()}

    def __call__(self, block: Block, shape: tuple[int, int], streams: Streams) -> dict[str, np.ndarray]:
        return self.monitors.unpack(self.compiled(block, shape, streams))


def _require_drawable(stage: Stage) -> None:
    for group in (group for group in stage.groups if isinstance(group, Drawn)):
        if stage.mutually_bounded or not group.can_be_drawn:
            why = "its elements bound each other" if stage.mutually_bounded else f"it has {group.distribution.name}"
            hint = "hold it at a value, or give it a proper prior"
            raise UsageError(f"{group.variable.name} cannot be simulated: {why}", group.statement.span, hint=hint)


def chosen_outcomes(model: "Model", variables: Names, given: Collection[str] = ()) -> list[str]:
    observed = observed_variables(model.structure)
    outcomes = names_of(variables, observed, "an observed variable") or [name for name in observed if name not in given]
    if not outcomes and not observed:
        raise UsageError("the model has no observed variable to predict", hint="sample() draws from its prior")
    return outcomes or observed


class Continuation:
    """How a fit's unknowns carry over to replicated or new data: which are held, and which are drawn afresh."""

    def __init__(self, model: "Model", data: Items, variables: Names, redraw: Names = None, hold: Names = None) -> None:
        self._fitted, new = model.structure, new_data(model, data)
        self.outcomes, self.is_replicate = chosen_outcomes(model, variables, new), not new
        self._unknown = by_variable(self._fitted, unknown_cells(self._fitted))
        redraw, hold = (names_of(names, self._unknown, "an unknown of the model") for names in (redraw, hold))
        if is_censored(self._fitted):  # with its latent value held, an indicator would only repeat itself
            likelihood, observed = Likelihood(graph_of(model), sum_out=False), observed_variables(self._fitted)
            redraw += [variable.name for variable in likelihood.positions if variable.name not in (*hold, *observed)]
        #: The outcomes that lack only data of their own distribution, such as a binomial's size.
        self.left_out: list[str] = []
        if new:
            moved = AtNewData(model, self.outcomes, new, hold)
            self.forwards = moved.forwards
            redraw += moved.new_units - set(hold)
            self.left_out = [] if variables else list(filter(moved.lacks_only_data, self.outcomes))
            for name in sorted(moved.undecided - {*redraw, *hold}):
                hint = f"redraw {name} if these are new units, or hold {name} if the first of them are the fitted ones"
                raise UsageError(f"{name} has a value for each row, and the new rows have none", hint=hint)
        else:
            self.forwards = replicating(model, self.outcomes, after_fit=True)
        self._new = set(new)
        self.held = self._held({*self.outcomes, *new, *redraw}, hold)

    def _held(self, drawn: Collection[str], hold: Collection[str]) -> np.ndarray:
        graph = self.forwards.graph
        held = np.zeros(graph.layout.size, bool)
        for name in (name for name in graph.variables if name not in drawn and written(name) in self._unknown):
            before, after = self._fitted.variables[written(name)], graph.variables[name]
            if after.address is None:
                continue
            if before.shape != after.shape and name not in hold:
                hint = f"redraw {name} if these are new units, or hold {name} if the first of them are the fitted ones"
                raise UsageError(f"the new data change the size of {name}", hint=hint)
            marks = np.isin(np.arange(before.size), self._unknown[before.name]).reshape(1, 1, *before.shape)
            held[cells_of(graph, name)] = _resized(marks, after.shape).ravel()
        fresh = random_cells(graph) & ~held
        reached_from(all_stages(graph), fresh)
        return held & ~fresh & ~graph.known

    def require_uninformed(self) -> None:
        """An unknown that is drawn from its distribution would ignore any new data that lie below it."""
        graph = self.forwards.graph
        for group in (group for group in graph.drawn if group.observed and group.variable.name in self._new):
            above = np.zeros_like(self.held)
            for read in group.reads:
                above[read.cells] = True
            needed_by(graph.active, above)
            for name in sorted(by_variable(graph, above & random_cells(graph) & ~self.held).keys() - self._new):
                message = f"the new {group.variable.name} is evidence about {name}, which takes a fit to work out"
                hint = (
                    f"leave {group.variable.name} out of the new data, or fit again with the new rows and NA outcomes"
                )
                raise UsageError(message, group.statement.span, hint=hint)

    def carried(self, block: Block) -> Block:
        """The draws of the fit's variables, for those variables at the new data and for their copies."""
        variables = self.forwards.graph.variables
        return {n: _resized(block[written(n)], v.shape) for n, v in variables.items() if written(n) in block}


def _resized(draws: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cut down, or padded with zeros."""
    if draws.shape[2:] == shape:
        return draws
    common = (slice(None), slice(None), *(slice(min(pair)) for pair in zip(draws.shape[2:], shape, strict=True)))
    resized = np.zeros((*draws.shape[:2], *shape), draws.dtype)
    resized[common] = draws[common]
    return resized


def held_at(forwards: Generative, values: Items) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
    """The cells that some values fix, and those values by variable. One number stands for a whole array."""
    graph, given = forwards.graph, datasets.load(values).arrays
    random = random_cells(graph)
    held, arrays = np.zeros_like(random), {}
    for name in names_of(given, by_variable(graph, random), "an unobserved stochastic variable"):
        variable = graph.variables[name]
        if given[name].size > 1 and given[name].squeeze().shape != tuple(n for n in variable.shape if n != 1):
            raise DataError(f"{name} has the shape {variable.shape}, but its values have {given[name].shape}")
        arrays[name] = np.broadcast_to(given[name].ravel(), variable.size)
        held[cells_of(graph, name)] = ~np.isnan(arrays[name])
    return held & random, arrays
