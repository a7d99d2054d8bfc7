"""A graph's plans and machine code, each made when it is first needed, and shared by all runs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.variables import Variable
from bugspy.limits import refusing_excess
from bugspy.native.program import BUILDING
from bugspy.results import quantities
from bugspy.runner.monitors import DEVIANCE, MOST_ELEMENTS_BY_DEFAULT, Monitors, stem_of
from bugspy.runner.running import varying
from bugspy.runner.snapshots import Snapshot
from bugspy.runner.starts import Starter
from bugspy.runner.sweep import Sweep
from bugspy.runner.visits import Visits
from bugspy.samplers import auto
from bugspy.samplers.choices import Choice
from bugspy.samplers.plan import Plan, Schedule
from bugspy.samplers.switches import Switching, SwitchMove
from bugspy.samplers.update import with_parts
from bugspy.warmup import probes_of

Samplers = Literal["auto", "classic"]


@dataclass(frozen=True, eq=False)
class Engine:
    """A plan and its monitors, compiled when first needed. Runs may share one, as it holds nothing of any chain."""

    plan: Plan
    starter: Starter
    monitors: Monitors
    probes: np.ndarray
    sweeps: dict[Schedule, Sweep] = field(default_factory=dict)

    def compiled(self, schedule: Schedule) -> Sweep:
        with BUILDING:
            if schedule not in self.sweeps:
                self.sweeps[schedule] = Sweep(schedule, self.monitors, self.probes)
            return self.sweeps[schedule]

    def same_as(self, name: str, fingerprint: str, snapshots: Sequence[Snapshot]) -> Sweep | None:
        """The sweep of this name, if it is the very code that left the snapshots."""
        if (schedule := self.plan.schedule_named(name)) is None:
            return None
        sweep = self.compiled(schedule)
        is_same = sweep.program.fingerprint == fingerprint and all(each.fits(sweep) for each in snapshots)
        return sweep if is_same else None

    def keeping(self, names: Collection[str]) -> "Engine":
        """An engine that keeps the draws of the same variables as an earlier run, whatever is too large today."""
        if self.monitors.requested or set(names) == set(self.monitors.names):
            return self
        with BUILDING:
            return replace(self, monitors=Monitors(self.monitors.graph, None, names, self.monitors.visits), sweeps={})

    def reported(self, labels: Mapping[str, tuple]) -> dict[str, np.ndarray]:
        """Marks the cells that are quantities: those that were asked for and that the model defines."""
        monitors, reported = self.monitors, {DEVIANCE: np.array(True)}
        for variable in [*monitors.variables, *monitors.too_large]:
            # A large array of data with a few gaps is monitored for the sake of those gaps.
            is_mostly_data = variable.known.sum() > MOST_ELEMENTS_BY_DEFAULT and variable in monitors.variables
            only_gaps = is_mostly_data and not monitors.requested and varying(variable).any()
            defined = (varying(variable) if only_gaps else variable.defined).reshape(variable.shape)
            cells = quantities.Variable(variable.name, defined, labels.get(variable.name, ()))
            names = [name for name in monitors.requested if stem_of(name) == variable.name] or [variable.name]
            reported[variable.name] = np.asarray(np.any([cells.marks_of(name) for name in names], axis=0))
        return reported


class Compiler:
    def __init__(self, graph: Graph, samplers: Samplers) -> None:
        self.graph, self._samplers = graph, samplers
        self._plans: dict[tuple[Choice, ...], Plan] = {}
        self._engines: dict[tuple, Engine] = {}
        self._starter: Callable[[], Starter] = cache(partial(Starter.of, graph))

    @refusing_excess()
    def plan(self, choices: tuple[Choice, ...]) -> Plan:
        with BUILDING:
            if choices not in self._plans:
                chosen = [update for choice in choices for update in choice.updates(self.graph)]
                self._plans[choices] = Plan(self.graph, auto.schedules(self.graph, self._samplers, chosen))
            return self._plans[choices]

    def _switch_moves(self, choices: tuple[Choice, ...]) -> list[SwitchMove]:
        """Those by which the verdict weighs the values of switches, whether or not the plan makes them."""
        if choices or self._samplers == "classic":
            return Switching(self.graph, collapsing=False).moves(self.graph)
        return [update for update in with_parts(self.plan(choices).schedules[0]) if isinstance(update, SwitchMove)]

    def engine(self, choices: tuple[Choice, ...], monitor: tuple[str, ...] | None) -> Engine:
        with BUILDING:
            if (choices, monitor) not in self._engines:
                plan = self.plan(choices)
                monitors = Monitors(self.graph, monitor, visits=list(map(Visits, self._switch_moves(choices))))
                self._engines[choices, monitor] = Engine(plan, self._starter(), monitors, probes_of(plan))
            return self._engines[choices, monitor]


@dataclass(frozen=True, eq=False)
class SharedCode:
    """All of a compiler's code, with chains that start from other `values` of the data that it keeps in the state."""

    compiler: Compiler
    values: Mapping[Variable, np.ndarray]

    def engine(self, choices: tuple[Choice, ...], monitor: tuple[str, ...] | None) -> Engine:
        engine = self.compiler.engine(choices, monitor)
        return replace(engine, starter=replace(engine.starter, graph=self.compiler.graph.with_values(self.values)))
