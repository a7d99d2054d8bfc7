"""Long Metropolis jumps of single coordinates, for mass that lies far out on a low plateau.

A vague prior makes one wherever the likelihood levels off, as for the logit of a probability that could be 1. Paths
hardly ever come down to it, and R-hat cannot miss what no chain has seen. Warm-up only probes for such mass, and the
jumps are made afterwards in the coordinates that have some.
"""

from collections.abc import Callable, Sequence
from math import inf, log, pi, sqrt

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.native.builder import let, loop, when
from bugspy.native.expression import Expr, Operand
from bugspy.native.functions import exp, floor, integer, minimum, select
from bugspy.native.storage import Buffer, Constant, Memory
from bugspy.samplers.hamiltonian.coordinates import Coordinates
from bugspy.samplers.update import RNG, WARMING_UP

MOST_COORDINATES = 12
SHORTEST, LONGEST = 10.0, 1000.0  # in units of a coordinate's scale; a length is uniform in logs between them
CHANCE_OF_PROBING = 0.5
LEAST_MASS = 0.003
JUMPS_PER_SWEEP, MOST_TRIES = 0.005, 16  # the accepted jumps that are aimed for; the tries in a sweep

Jump = Callable[[Expr, Expr, Operand], Expr]


class LongJumps:
    """The probes and jumps of one block. Only its shortest variables get any, as those have the vague priors."""

    def __init__(self, graph: Graph, coordinates: Coordinates) -> None:
        groups = sorted(graph.unknowns, key=lambda group: len(group.cells.items))[: 4 * MOST_COORDINATES]
        short = (group.cells.items for group in groups if len(group.cells.items) <= MOST_COORDINATES)
        slots = np.concatenate([np.empty(0, int), *map(coordinates.slots_of, short)])
        self._slots = Constant.of(slots[:MOST_COORDINATES])
        self._probes, self._chances, self._masses, self._tries = (Buffer(self._slots.size) for _ in range(4))
        self._any_tries = Buffer(1)

    def emit(self, jump: Jump, is_tuned: Expr) -> None:
        """`jump(slot, length, threshold)` gives the log ratio of densities, and moves if that exceeds the threshold."""
        if not self._slots.size:
            return

        def length() -> Expr:
            return let(select(RNG.uniform() < 0.5, -SHORTEST, SHORTEST) * exp(RNG.uniform() * log(LONGEST / SHORTEST)))

        with when((WARMING_UP[0] > 0) & is_tuned), when(RNG.uniform() < CHANCE_OF_PROBING):
            k, distance = let(integer(floor(RNG.uniform() * self._slots.size))), length()
            gain = jump(self._slots[k], distance, inf)
            chance = let(select(gain > -inf, exp(minimum(gain, 0)), 0.0))
            self._probes[k] += 1
            self._chances[k] += chance
            # This is an importance weight: the density there over the proposal's, relative to the mass of the peak.
            self._masses[k] += chance * abs(distance) * (2 * log(LONGEST / SHORTEST) / sqrt(2 * pi))
        with when((WARMING_UP[0] == 0) & (self._any_tries[0] > 0)), loop(self._slots.size) as k, loop(self._tries[k]):
            jump(self._slots[k], length(), -RNG.exponential())

    def finish_tuning(self, memories: Sequence[Memory]) -> None:
        """The median over chains keeps out one that was still on its way."""
        chances, masses = (
            np.median([memory[sums] / np.maximum(memory[self._probes], 1) for memory in memories], axis=0)
            for sums in (self._chances, self._masses)
        )
        tries = np.ceil(JUMPS_PER_SWEEP / np.maximum(chances, JUMPS_PER_SWEEP / MOST_TRIES)) * (masses > LEAST_MASS)
        for memory in memories:
            memory[self._tries][:], memory[self._any_tries][0] = tries, tries.any()
