"""The updates of a sweep, each with its reason, and the other sweeps that warm-up may prefer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bugspy.errors import UsageError, did_you_mean
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Drawn
from bugspy.graph.stages import Stage
from bugspy.native.storage import Buffer, Memory
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.hamiltonian import Hamiltonian
from bugspy.samplers.jumps import ModeJump
from bugspy.samplers.mixtures import with_one_term
from bugspy.samplers.update import Update, covered

OCCASION = Buffer(1)
WITH_JUMPS, WITH_SINGLE_STEPS = " with mode jumps", ", and single steps"  # the ends of names


class ForwardDraw(Update):
    """It takes no part in the sweep: the runner draws such nodes afterwards, when they are monitored."""

    name, reason = "forward draw", "nothing observed depends on it"

    def emit(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Schedule:
    """One way to sweep. Its `graph` may have nodes summed out, which `redraws` bring back when they are wanted.

    `least_work` is about the fewest instructions in which it could make an independent draw.
    """

    name: str
    graph: Graph
    updates: Sequence[Update]
    redraws: Sequence[Update] = ()
    least_work: float = 0
    occasional: Sequence[Update] = ()  # these join a sweep with the chance in OCCASION

    def __iter__(self) -> Iterator[Update]:
        return iter([*self.updates, *self.redraws])

    @cached_property
    def jump(self) -> ModeJump:
        return ModeJump(self.graph, covered(self.graph, self.updates))

    @cached_property
    def with_jumps(self) -> "Schedule":
        """For a posterior that turns out to have separate modes. What lies below a cut is still the last to change."""
        return replace(self, name=self.name + WITH_JUMPS, updates=[self.jump, *self.updates])

    @cached_property
    def with_single_steps(self) -> "Schedule":
        """One step size cannot suit a whole funnel. Slices, which find their own scale, free a chain from its neck."""
        by_gradient = covered(self.graph, [update for update in self.updates if isinstance(update, Hamiltonian)])
        steps = [update for update in classic_updates(self.graph, done=~by_gradient) if by_gradient[update.cells].all()]
        return replace(self, name=self.name + WITH_SINGLE_STEPS, occasional=steps) if steps else self

    @cached_property
    def with_one_term(self) -> "Schedule":
        """For the search for modes: it climbs one term of each mixture that the model writes out as a sum."""
        # Where single steps are not the first choice, a sweep of them would take quadratic time.
        graph = with_one_term(self.graph) if self.name in ("Gibbs", "classic") else None
        return Schedule("one term", graph, classic_updates(graph)) if graph else self

    def laggards(self, memories: Sequence[Memory]) -> np.ndarray:
        marks = np.any([np.zeros(len(memories)), *(update.laggards(memories) for update in self.updates)], axis=0)
        return np.asarray(marks & ~marks.all())

    def unstored(self, whole: Graph) -> list[Stage[Computed]]:
        """The stored nodes of the whole graph that this schedule does not keep current."""
        current = np.zeros(whole.layout.size, bool)
        for group in (group for stage in self.graph.stored for group in stage.groups):
            current[group.cells.items] = True
        return [stage for stage in whole.stored if not all(current[group.cells.items].all() for group in stage.groups)]

    def neglected(self, whole: Graph) -> np.ndarray:
        """The cells that are out of date after a sweep."""
        stale = [group.cells.items for stage in self.unstored(whole) for group in stage.groups]
        return np.concatenate([np.empty(0, int), *stale, *(update.cells for update in self.redraws)])

    def __repr__(self) -> str:
        return _table(list(self))


class Plan:
    """`plan["beta"]` is a variable's update in the first schedule; iterating gives all of that schedule's, in order.

    Warm-up tries each of `schedules`, and keeps the one that gives most effective draws for its work.
    """

    def __init__(self, graph: Graph, schedules: Sequence[Schedule]) -> None:
        self.graph, self.schedules = graph, list(schedules)
        predictive = [group for stage in graph.passive for group in stage.groups if isinstance(group, Drawn)]
        self._updates = [*schedules[0], *(ForwardDraw(graph, group.cells.items) for group in predictive)]

    def schedule_named(self, name: str) -> Schedule | None:
        """One of the schedules, with whatever its name says that warm-up has added."""
        without_steps = name.removesuffix(WITH_SINGLE_STEPS)
        plain = without_steps.removesuffix(WITH_JUMPS)
        for schedule in self.schedules:
            if schedule.name == plain:
                schedule = schedule if plain == without_steps else schedule.with_jumps
                return schedule if name == without_steps else schedule.with_single_steps
        return None

    def __iter__(self) -> Iterator[Update]:
        return iter(self._updates)

    def __len__(self) -> int:
        return len(self._updates)

    def __getitem__(self, variable: str) -> Update:
        own = self.graph.variables.get(variable)  # a scalar of a series is listed under that series
        for update in self:
            if variable in update.variables or (
                own and own.address is not None and own.size == 1 and own.address in update.cells
            ):
                return update
        hint = did_you_mean(variable, (name for update in self for name in update.variables))
        raise UsageError(f"no sampler updates {variable}", hint=hint)

    def __repr__(self) -> str:
        if len(self.schedules) == 1:
            return _table(self._updates)
        tables = [_table(self._updates), *map(repr, self.schedules[1:])]
        parts = [f"{schedule.name}:\n{table}" for schedule, table in zip(self.schedules, tables, strict=True)]
        return "\n\n".join(["Warm-up tries these plans, and keeps the one that mixes best for its work.", *parts])


def _table(updates: Sequence[Update]) -> str:
    rows = [("variable", "values", "sampler", "why")]
    rows += [(", ".join(update.variables), f"{len(update.cells):,}", update.name, update.reason) for update in updates]
    a, b, c = (min(32, max(len(row[k]) for row in rows)) for k in range(3))
    return "\n".join(f"{names:<{a}}  {count:>{b}}  {name:<{c}}  {reason}" for names, count, name, reason in rows)
