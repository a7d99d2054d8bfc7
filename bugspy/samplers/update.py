"""What every sampler is, and what a rule answers."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from bugspy.errors import Span
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Factor
from bugspy.graph.stages import run_forward
from bugspy.graph.variables import STATE
from bugspy.library.distribution import Distribution
from bugspy.library.routines import run_in_place
from bugspy.library.tensor import Value
from bugspy.native.assembly import WORK
from bugspy.native.builder import Local, having, let
from bugspy.native.expression import Expr
from bugspy.native.functions import real, select
from bugspy.native.program import Program
from bugspy.native.random import Random
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.blanket import refresh_below
from bugspy.samplers.coefficients import CURRENT
from bugspy.samplers.conditional import Conditional

RNG = Random()
WARMING_UP = Buffer(1)  # samplers may tune themselves only while this is 1
DISTURBED = Buffer(1, initial=1)  # whether the state has changed behind the back of an update that is otherwise alone


def begin_leg(memory: Memory, warming_up: bool) -> None:
    """Count work afresh. Between legs of warm-up, anything may have changed the state or the tuning."""
    memory[WARMING_UP][0], memory[WORK][0] = warming_up, 0
    if warming_up:
        memory[DISTURBED][0] = 1


@dataclass(frozen=True)
class Refusal:
    """Why a rule does not apply."""

    reason: str
    span: Span | None = None

    @staticmethod
    def blaming(factor: Factor, form: str) -> "Refusal":
        target = factor.statement.target
        return Refusal(f"{target.span.text} adds a term that is not of {form} form", factor.statement.span)


class Update:
    """One step of the sweep. It leaves the posterior invariant, and every stored node current."""

    name: str
    reason: str
    declined: Sequence[tuple[str, Refusal]] = ()  # the earlier rules, with their reasons
    may_meet_funnel = False  # whether it takes one size of step for values whose spread is itself unknown
    parts: Sequence["Update"] = ()  # the updates that it makes in its turn
    reaches_edges = True  # whether it is right for values that round to 0 or 1

    def __init__(self, graph: Graph, cells: np.ndarray) -> None:
        self.graph, self.cells = graph, cells

    def emit(self) -> None:
        raise NotImplementedError

    def entries(self) -> dict[str, Callable[[], None]]:
        """Further functions to compile, which `tune` may call by name."""
        return {}

    def tune(self, memories: Sequence[Memory], call: Callable[[str, Memory], None]) -> None:
        """Learn from all chains, between windows of warm-up."""

    def finish_tuning(self, memories: Sequence[Memory]) -> None:
        """Warm-up is over."""

    def is_sound(self, memories: Sequence[Memory]) -> bool:
        """False if its latest sweeps have shown that rounding could distort this posterior."""
        return True

    def laggards(self, memories: Sequence[Memory]) -> np.ndarray:
        """Marks the chains that it has seen to be far below the rest, as on a plateau."""
        return np.zeros(len(memories), bool)

    def share_divergent(self, memories: Sequence[Memory]) -> float:
        """How many of its moves since the last tuning were unstable, a sign of places that it cannot enter."""
        return 0.0

    @property
    def learns(self) -> bool:
        return type(self).tune is not Update.tune

    @property
    def variables(self) -> list[str]:
        starts = np.array([variable.address for variable in self.graph.layout.variables])
        numbers = np.unique(np.searchsorted(starts, self.cells, "right") - 1)
        return [self.graph.layout.variables[number].name for number in numbers]

    def __repr__(self) -> str:
        return f"<{self.name} for {', '.join(self.variables)}>"


class BlockUpdate(Update):
    """An update of all its cells at once. It shows the density that it keeps, for tests to compare with the model's."""

    def emit_target(self) -> Expr:
        """Emit that log density, up to terms that are free of the cells."""
        raise NotImplementedError

    @cached_property
    def _target(self) -> Program:
        return Program({"target": self.emit_target})

    def _target_in(self, memory: Memory) -> float:
        return float(self._target.call("target", memory))

    def log_target(self, state: np.ndarray) -> float:
        """At a state whose stored nodes are current."""
        memory = Memory()
        memory.attach(STATE, state)
        return self._target_in(memory)


class ArrayDraw(BlockUpdate):
    """Exact draws of whole arrays, from a distribution whose parameters are free of them all."""

    distribution: Distribution

    def each_array(self) -> AbstractContextManager[tuple[Value, ...]]:
        """Visit the arrays in turn, giving the places of each and then the parameters of its conditional."""
        raise NotImplementedError

    def emit(self) -> None:
        with self.each_array() as (places, *parameters):
            self.distribution.draw(RNG, places, *parameters)
        refresh_below(self.graph, self.cells)

    def emit_target(self) -> Expr:
        total = Local(0.0)
        with self.each_array() as (places, *parameters):
            total.set(total + run_in_place(real(self.distribution.log_density(places, *parameters))))
        return let(total)


def with_parts(updates: Iterable[Update]) -> list[Update]:
    return [each for update in updates for each in (update, *update.parts)]


def covered(graph: Graph, updates: Sequence[Update]) -> np.ndarray:
    """Marks the cells that the updates move."""
    marks = np.zeros(graph.layout.size, bool)
    for update in updates:
        marks[update.cells] = True
    return marks


class SiteUpdate(Update):
    """An update of one site at a time from its conditional."""

    def __init__(self, conditional: Conditional) -> None:
        super().__init__(conditional.graph, np.unique(conditional.sites.relation.items))
        self.conditional = conditional

    def target(self, x: Expr) -> Expr:
        """The log density that the update draws from, up to a constant, at the current site."""
        return self.conditional.at(self.conditional.log_density, x)

    def around(self, body: Callable[[], None]) -> None:
        """Emit `body` with everything bound that `target` needs beyond the site and CURRENT."""
        body()

    @cached_property
    def _evaluator(self) -> Program:
        conditional = self.conditional

        def evaluate(number: Expr, x: Expr) -> Expr:
            result = Local(0.0)

            def body() -> None:
                inside = (x >= conditional.lower) & (x <= conditional.upper)
                result.set(select(inside, self.target(x), -inf))

            run_forward(self.graph.stored)
            conditional.prepare()
            with having(conditional.site, number), having(CURRENT, conditional.sites.place()):
                self.around(body)
            return let(result)

        return Program({"evaluate": evaluate})

    def log_density(self, values: Sequence[float], site: int = 0, state: np.ndarray | None = None) -> np.ndarray:
        """The conditional at each value, up to a constant. `state` holds any other nodes that it needs."""
        memory = Memory()
        state = (self.graph.layout.gather("values") if state is None else state).copy()
        own = self.conditional.sites.cells[0][site]
        state[own] = values[0] if np.isnan(state[own]) else state[own]
        densities = []
        for value in values:
            memory.attach(STATE, state.copy())
            densities.append(self._evaluator.call("evaluate", memory, site, value))
        return np.where(np.isnan(densities), -inf, densities)
