"""Posterior draws a block at a time, and compiled functions of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bugspy.errors import UsageError
from bugspy.graph.graph import Graph, build
from bugspy.graph.variables import STATE
from bugspy.native.builder import loop, plate, procedure, put
from bugspy.native.expression import Expr, Row
from bugspy.native.program import BUILDING, Program
from bugspy.native.storage import Buffer, Memory, Stream
from bugspy.runner.monitors import DRAWS
from bugspy.sampling import Launch

if TYPE_CHECKING:
    from bugspy.fit import Fit
    from bugspy.model import Model

VALUES_IN_A_BLOCK = 2_000_000
_GIVEN = Buffer(0)

Block = Mapping[str, np.ndarray]  # by variable, shaped (chain, draw, ...)
Streams = dict[Stream, np.random.BitGenerator]


def graph_of(model: "Model") -> Graph:
    """A graph of its own for an analysis, which may add hidden cells that the model's chains have no room for."""
    with BUILDING:
        return build(model.program, model.data.arrays, model.dialect or "jags")


def unknown_cells(graph: Graph) -> np.ndarray:
    """Marks the cells that a sampler moves."""
    marks = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        marks[group.cells.items] = True
    return marks & ~graph.known


def by_variable(graph: Graph, marks: np.ndarray) -> dict[str, np.ndarray]:
    """The marked positions in each variable that has any."""
    starts = {
        variable: graph.layout.address(variable)
        for held in graph.layout.variables
        for variable in held.members or [held]
    }
    positions = {v.name: np.flatnonzero(marks[start : start + v.size]) for v, start in starts.items() if not v.hidden}
    return {name: flat for name, flat in positions.items() if flat.size}


def cells_of(graph: Graph, name: str) -> np.ndarray:
    variable = graph.variables[name]
    return graph.layout.address(variable) + np.arange(variable.size)


class PerDraw:
    """Machine code that sets the `given` cells from each draw in turn, and makes `width` results of it.

    `body` gets the draw's number, and writes that row of DRAWS, which starts at zero.
    """

    def __init__(self, graph: Graph, given: np.ndarray, width: int, body: Callable[[Expr], None]) -> None:
        self.given, self.width = by_variable(graph, given), width
        parts = [cells_of(graph, name)[flat] for name, flat in self.given.items()]
        self.cells = cells = np.concatenate([np.empty(0, int), *parts])

        def run(count: Expr) -> None:
            with loop(count) as number:
                if (cell := Row(len(cells))).size:
                    plate(cell, put(STATE[cell.column(cells)], _GIVEN[cell + number * cell.size]))
                procedure(body)(number)  # apart, or LLVM takes minutes over a loop that has hundreds of variables

        with BUILDING:
            self._program = Program({"run": run})
        self._state = graph.layout.gather("values")

    def __call__(self, block: Block, shape: tuple[int, int], streams: Streams | None = None) -> np.ndarray:
        """The results, shaped (chain, draw, width). Random numbers are used draw by draw, whatever the blocks."""
        given = self.gathered(block, shape).swapaxes(0, 1).reshape(shape[0] * shape[1], len(self.cells))
        return self.at(given, streams).reshape(*shape[::-1], self.width).swapaxes(0, 1)

    def gathered(self, block: Block, shape: tuple[int, int]) -> np.ndarray:
        """The values of the given `cells`, shaped (chain, draw, cell)."""
        columns = [block[name].reshape(*shape, -1)[:, :, flat] for name, flat in self.given.items()]
        return np.concatenate([np.empty((*shape, 0)), *columns], axis=2)

    def at(self, given: np.ndarray, streams: Streams | None = None) -> np.ndarray:
        """A row of results for each row of values of the `cells`."""
        memory, results = Memory(streams), np.zeros((len(given), self.width))
        memory.attach(STATE, self._state.copy())
        memory.attach(_GIVEN, np.ascontiguousarray(given))
        memory.attach(DRAWS, results)
        self._program.call("run", memory, len(given))
        return results


class Posterior:
    """Every `step`th draw of some variables, with about `most` draws in all.

    If the fit did not keep them all, its chains are run again from their seed, which monitors do not affect.
    """

    def __init__(self, fit: "Fit", names: Iterable[str], most: int | None = None) -> None:
        self._fit, self._names = fit, tuple(dict.fromkeys(names))
        self.chains, self._kept = fit.bookmark.options.chains, fit.bookmark.kept
        if not self._kept:
            raise UsageError("this fit has no draws", hint="it was interrupted in burn-in; run it again")
        self.step = 1 if most is None else max(1, min(self._kept, self.chains * self._kept // most))
        self.length = self._kept // self.step

    def blocks(self, width: int) -> Iterator[tuple[Block, tuple[int, int]]]:
        """Each with its shape, and small enough to have `width` results for every draw."""
        width += sum(self._fit.model.structure.variables[name].size for name in self._names)
        longest = max(1, VALUES_IN_A_BLOCK // (self.chains * max(1, width)))
        lengths = [min(longest, self.length - start) for start in range(0, self.length, longest)]
        source = self._as_kept if all(name in self._fit.recording.draws for name in self._names) else self._replayed
        return zip(source(lengths), ((self.chains, length) for length in lengths), strict=True)

    def _as_kept(self, lengths: list[int]) -> Iterator[Block]:
        thinned = {name: self._fit.recording.draws[name][:, self.step - 1 :: self.step] for name in self._names}
        for stop, length in zip(np.cumsum(lengths), lengths, strict=True):
            yield {name: draws[:, stop - length : stop] for name, draws in thinned.items()}

    def _replayed(self, lengths: list[int]) -> Iterator[Block]:
        options = replace(self._fit.bookmark.options, monitor=self._names)
        engine = self._fit.model.engine(options)
        chains = Launch(engine, options).replay(self._fit.recording.burnin)
        for length in lengths:
            chains.extend(length, options.thin * self.step)
            yield engine.monitors.unpack(chains.draws)
            chains.discard(0)
