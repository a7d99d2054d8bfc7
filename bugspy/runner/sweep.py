"""A schedule as machine code: every update in turn, and then whatever is kept."""

from contextlib import nullcontext
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from bugspy.graph.stages import run_forward
from bugspy.graph.variables import STATE
from bugspy.native.builder import loop, plate, procedure, put, when
from bugspy.native.emitter import FAULT
from bugspy.native.expression import Expr, Row
from bugspy.native.program import BUILDING, Program
from bugspy.native.storage import Buffer, Memory
from bugspy.runner.diagnosis import index_fault
from bugspy.runner.monitors import DRAWS, PREDICTIVE_RNG, Monitors
from bugspy.samplers.plan import OCCASION, Schedule
from bugspy.samplers.update import DISTURBED, RNG

NOTHING, MONITORS, PROBES = range(3)  # what a run keeps
HOLDING = Buffer(1)  # while this is 1, the discrete nodes keep their values


class Sweep:
    """`probes` are the cells by which warm-up judges mixing."""

    def __init__(self, schedule: Schedule, monitors: Monitors, probes: np.ndarray) -> None:
        self.schedule, self.monitors, self.probes = schedule, monitors, probes
        entries = {f"{k}.{name}": body for k, u in enumerate(schedule.updates) for name, body in u.entries().items()}
        if schedule.graph is not monitors.graph:
            entries |= {"enter": lambda: run_forward(schedule.graph.stored), "leave": procedure(self._restore)}
        self.program = Program({"run": self._run, **entries})

    def _run(self, count: Expr, thin: Expr, keep: Expr) -> None:
        with loop(count) as number, when(FAULT[0] == 0):
            with loop(thin):
                self._sweep()
            with when((keep == MONITORS) & (FAULT[0] == 0)):
                if self.monitors.needs(self.schedule.neglected(self.monitors.graph)):
                    procedure(self._restore)()
                procedure(self.monitors.emit)(number)
                FAULT[0] = 0
            if self.probes.size:
                with when(keep == PROBES):
                    probe = Row(len(self.probes))
                    plate(probe, put(DRAWS[probe + number * probe.size], STATE[probe.column(self.probes)]))

    def _sweep(self) -> None:
        # These come first, because what lies below a cut must be the last to change.
        if self.schedule.occasional:
            with when(RNG.uniform() < OCCASION[0]):
                for update in self.schedule.occasional:
                    procedure(update.emit)()
                DISTURBED[0] = 1
        is_discrete = np.zeros(self.schedule.graph.layout.size, bool)
        for group in self.schedule.graph.unknowns:
            is_discrete[group.cells.items] = group.distribution.support.whole
        for update in self.schedule.updates:
            with when(HOLDING[0] == 0) if is_discrete[update.cells].any() else nullcontext():
                procedure(update.emit)()

    def _restore(self) -> None:
        """Bring back what the schedule leaves out, without disturbing the chain's own random numbers."""
        with RNG.replaced_by(PREDICTIVE_RNG):
            for update in self.schedule.redraws:
                update.emit()
        run_forward(self.schedule.unstored(self.monitors.graph))

    def run(self, memory: Memory, count: int, thin: int, keep: int) -> None:
        """`count` times `thin` sweeps, with the GIL released."""
        self.program.call("run", memory, count, thin, keep)
        if fault := self.program.fault(memory):
            raise index_fault(fault)

    def switch(self, direction: str, memory: Memory) -> None:
        """ "enter" this schedule from a whole state, or "leave" a whole state behind."""
        if self.schedule.graph is not self.monitors.graph:
            self.program.call(direction, memory)

    def tune(self, memories: list[Memory]) -> None:
        def call(number: int, name: str, memory: Memory) -> None:
            self.program.call(f"{number}.{name}", memory)

        # On matrices this small, BLAS's threads cost more than they save, and their number could change the rounding.
        # That number belongs to the whole process, so threads take turns.
        with BUILDING, _blas().limit(limits=1):
            for number, update in enumerate(self.schedule.updates):
                update.tune(memories, partial(call, number))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
