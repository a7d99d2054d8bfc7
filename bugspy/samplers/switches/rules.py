"""The switch moves that join a schedule."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.samplers.collapsing import Collapsed, collapse
from bugspy.samplers.collapsing.stored import entering
from bugspy.samplers.switches.move import SwitchMove
from bugspy.samplers.switches.parameters import limits_of
from bugspy.samplers.switches.structure import Switches, shared_parameters, switches_of
from bugspy.samplers.update import Update, covered

NONE = np.empty(0, int)


class Switching:
    """A model's switches, apart from those that the user's `chosen` updates move.

    Coupled switches move on the collapsed graph, where latent labels cannot hold them back. The others have few data
    each, and move on the whole graph. Nothing is collapsed unless `collapsing` is set.
    """

    def __init__(self, graph: Graph, chosen: Sequence[Update] = (), collapsing: bool = True) -> None:
        self._graph, self._chosen, self._collapsing = graph, chosen, collapsing and not chosen
        self._sets = switches_of(graph, covered(graph, chosen))
        self._coupled = next((each for each in self._sets if each.coupled), None)

    @cached_property
    def collapsed(self) -> Collapsed:
        """The graph with latent labels summed out, but not the coupled switches.

        Without its switch, a parameter would have a narrow mode inside a wide one. A count with no parameters behind
        it is better summed out, if it can be.
        """
        if not self._collapsing:
            return Collapsed(self._graph, np.zeros(self._graph.layout.size, bool), [])
        if self._coupled is None:
            return collapse(self._graph)
        is_finite = np.isfinite(limits_of(self._graph, self._coupled.cells)).all(axis=0)
        return collapse(self._graph, self._coupled.cells[is_finite | (self._coupled.own.counts > 0)])

    @property
    def rescaled(self) -> np.ndarray:
        """The cells whose spread changes with a coupled switch, so that no one size of step suits them."""
        return self._coupled.own.items if self._coupled else NONE

    def moves(self, host: Graph) -> list[SwitchMove]:
        """For a schedule that works on the whole graph, or on the collapsed one."""
        moves = [(self._coupled_move if each.coupled else self._separate_move)(each, host) for each in self._sets]
        return [move for move in moves if move]

    def _coupled_move(self, switches: Switches, host: Graph) -> SwitchMove | None:
        graph, redraws = self.collapsed.graph, self.collapsed.redraws
        gone = covered(graph, [*self._chosen, *redraws])
        switches = switches.without(gone)
        shared = shared_parameters(graph, switches, gone)
        # A lone switch with nothing to move beside it is drawn as well by its own update.
        if len(switches.cells) < (
            1 if shared or switches.own.items.size or switches.is_partial.any() or redraws else 2
        ):
            return None
        # A move of the parameters behind each switch alone is the cheapest, unless all of them are few.
        if not shared or not np.isin(switches.own.items, shared[0]).all():
            shared.insert(0, NONE)
        before, after = ((), ()) if host is graph else (entering(graph, host), redraws)
        return SwitchMove(graph, switches, shared, np.flatnonzero(covered(graph, redraws)), before, after)

    def _separate_move(self, switches: Switches, host: Graph) -> SwitchMove:
        if host is self._graph:
            return SwitchMove(host, switches, [NONE], NONE)
        redraws = self.collapsed.redraws
        move = SwitchMove(self._graph, switches, [NONE], NONE, redraws, entering(host, self._graph))
        move.cells = move.cells[~covered(host, redraws)[move.cells]]
        return move
