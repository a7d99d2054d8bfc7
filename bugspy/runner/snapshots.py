"""Where chains stand, in two forms: by variable name for any release, and whole for the same machine code."""

from dataclasses import dataclass

import numpy as np

from bugspy.data import Dataset
from bugspy.graph.variables import STATE
from bugspy.native.storage import Buffer, Constant, Memory
from bugspy.runner.monitors import DRAWS, PREDICTIVE_RNG
from bugspy.runner.sweep import Sweep
from bugspy.samplers.update import RNG

STREAMS = {"chain": RNG, "predictive": PREDICTIVE_RNG}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One chain, between two sweeps."""

    values: dict[str, np.ndarray]
    """The unknowns. NaN marks the cells that are data, computed, or out of date because they are summed out."""

    streams: dict[str, np.ndarray]
    """The four words of each SFC64 generator. Compiled code takes only whole words, so no half of one is pending."""

    buffers: tuple[np.ndarray, ...]
    """The state, tuning and scratch, which mean something only to code with the same fingerprint."""

    trusted: bool = False
    """Whether the buffers never passed through a file, in which anyone could have changed them."""

    @staticmethod
    def of(memory: Memory, sweep: Sweep) -> "Snapshot":
        """It shares the memory's arrays, so it holds only until the chain moves."""
        graph = sweep.monitors.graph
        state = memory[STATE].copy()
        state[sweep.schedule.neglected(graph)] = np.nan
        values = {}
        for variable in dict.fromkeys(v for group in graph.unknowns for v in group.variables if not v.hidden):
            cells = state[graph.layout.address(variable) :][: variable.size]
            unknown = variable.stochastic & ~variable.known
            values[variable.name] = np.where(unknown, cells, np.nan).reshape(variable.shape)
        streams = {name: memory.streams[stream].state["state"]["state"] for name, stream in STREAMS.items()}
        return Snapshot(values, streams, tuple(memory[buffer] for buffer in own_buffers(sweep)), memory.trusted)

    @property
    def inits(self) -> Dataset:
        return Dataset(self.values)

    def blank_memory(self) -> Memory:
        """With the random streams where they were, and nothing else."""
        memory = Memory({stream: np.random.SFC64(0) for stream in STREAMS.values()})
        for name, stream in STREAMS.items():
            memory.streams[stream].state = {**memory.streams[stream].state, "state": {"state": self.streams[name]}}
        return memory

    def fits(self, sweep: Sweep) -> bool:
        """Whether the buffers have the sizes and types that this code takes for granted."""
        wanted = own_buffers(sweep)
        return len(wanted) == len(self.buffers) and all(
            array.dtype == buffer.dtype
            and array.shape == (sweep.monitors.graph.layout.size if buffer is STATE else buffer.size,)
            for buffer, array in zip(wanted, self.buffers, strict=True)
        )

    def whole_memory(self, sweep: Sweep) -> Memory:
        """The memory as it was, for a sweep that it `fits`."""
        memory = self.blank_memory()
        memory.trusted = self.trusted
        memory.attach(STATE, np.empty(sweep.monitors.graph.layout.size))
        for buffer, array in zip(own_buffers(sweep), self.buffers, strict=True):
            memory[buffer][:] = array
        return memory


def own_buffers(sweep: Sweep) -> list[Buffer]:
    """What each chain has its own copy of, in an order that the code fixes. The recording has what was monitored."""
    slots, recorded = dict.fromkeys([STATE, *sweep.program.slots]), {DRAWS, *sweep.monitors.running.buffers}
    return [s for s in slots if isinstance(s, Buffer) and not isinstance(s, Constant) and s not in recorded]
