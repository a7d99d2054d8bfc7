"""A joint move of a few scalars on which a matrix routine depends, as the parameters of a Gaussian field do.

Slices would factorise the matrix several times for each scalar, and would still crawl along their correlations.
"""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import log_joint
from bugspy.native.builder import let, let_all, loop, procedure, store, when
from bugspy.native.expression import Expr
from bugspy.native.functions import add_all, select
from bugspy.native.storage import Memory
from bugspy.samplers.blanket import refresh_below
from bugspy.samplers.gaussian.hyperparameters import Hyperparameter
from bugspy.samplers.gaussian.moves import Moves
from bugspy.samplers.update import BlockUpdate

MOST_SCALARS = 8
MOVES_PER_SWEEP = 4  # predictions from a field cost several densities, so a draw should be worth keeping


class FittedProposal(BlockUpdate):
    name, reason = "fitted proposal", "they are few, and each density costs a matrix factorisation"
    reaches_edges = False

    def __init__(self, graph: Graph, cells: np.ndarray) -> None:
        super().__init__(graph, cells)
        self._scalars = [Hyperparameter(int(cell), graph.bounds.of_cells(np.array([cell]))) for cell in cells]
        self._moves = Moves(len(cells))

    def emit_target(self) -> Expr:
        density = let(log_joint(self.graph.factors))
        return select(density < inf, density, -inf)

    def _on_line(self, point: Sequence[Expr]) -> Expr:
        jacobians = (scalar.log_jacobian(u) for scalar, u in zip(self._scalars, point, strict=True))
        return let(add_all(jacobians) + procedure(self.emit_target)())

    def _refresh(self) -> None:
        refresh_below(self.graph, self.cells)

    def _try(self, *point: Expr) -> Expr:
        for scalar, u in zip(self._scalars, point, strict=True):
            store(scalar.place, scalar.from_line(u))
        procedure(self._refresh)()
        return self._on_line(point)

    def emit(self) -> None:
        with loop(MOVES_PER_SWEEP):
            self._move()

    def _move(self) -> None:
        values = let_all(*(scalar.place for scalar in self._scalars))
        start = let_all(*(scalar.on_line for scalar in self._scalars))
        with when(~self._moves.step(start, self._on_line(start), procedure(self._try))):
            for scalar, value in zip(self._scalars, values, strict=True):
                store(scalar.place, value)
            procedure(self._refresh)()

    def tune(self, memories: Sequence[Memory], call: Callable[[str, Memory], None]) -> None:
        self._moves.tune(memories)


def fitted_proposal(graph: Graph) -> FittedProposal | None:
    """If the unknowns are a few free continuous scalars, and the density needs a routine."""
    stored = [group for stage in graph.stored for group in stage.groups]
    if not any(group.formula.op == "routine" for group in stored):
        return None
    supports = [group.distribution.support for group in graph.unknowns]
    if any(support.whole or support.rank for support in supports) or any(
        g.distribution.fixes_total for g in graph.drawn
    ):
        return None
    cells = np.concatenate([np.empty(0, int), *(group.cells.items for group in graph.unknowns)])
    return FittedProposal(graph, cells) if 2 <= len(cells) <= MOST_SCALARS else None
