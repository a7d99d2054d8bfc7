"""A Metropolis-Hastings move of switches and their parameters, by normal approximations on both sides.

It is the automatic reversible jump of Green (2003): the parameters are standardised under the approximation for the
present values of the switches, and mapped back under that for the proposed ones.
"""

from collections.abc import Sequence
from functools import cached_property
from math import inf

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.groups import log_joint
from bugspy.graph.relations import Relation
from bugspy.graph.stages import run_forward
from bugspy.graph.variables import STATE
from bugspy.native.builder import Local, let, loop, procedure, repeat, store, when
from bugspy.native.emitter import FAULT
from bugspy.native.expression import Expr
from bugspy.native.functions import exp, floor, integer, is_finite, minimum, real, select
from bugspy.native.program import Program
from bugspy.native.storage import INT, Buffer, Constant, Memory
from bugspy.samplers.switches.block import Block
from bugspy.samplers.switches.budget import Budget
from bugspy.samplers.switches.laplace import sum_over
from bugspy.samplers.switches.parameters import Parameters
from bugspy.samplers.switches.structure import FEW_SWITCHES, Switches
from bugspy.samplers.switches.target import Target
from bugspy.samplers.switches.values import MOST_VALUES, Values
from bugspy.samplers.update import DISTURBED, RNG, WARMING_UP, BlockUpdate, Update

MOST_CHANGED, CHANCE_OF_ANOTHER = 3, 0.35  # coupled switches change together, so that one predictor can replace another
LEAST_SHARE = 0.05  # of the sweep's work, for moves that cheaper updates can match
MOST_TURNS = 8  # of one switch in a sweep
RENEWALS = 4  # of the standard values, in the step that leaves the switches alone
BANKS = 4  # of remembered modes, for each set of shared parameters; a switch's value picks one


def _chance(log_ratio: Expr) -> Expr:
    return select(log_ratio > -inf, exp(minimum(log_ratio, 0)), 0.0)


class SwitchMove(BlockUpdate):
    """Each try takes the parameters behind the changed switches, and one of the nested sets of `shared` ones.

    `summed_out` lists the cells that `graph` has lost. If the rest of the sweep works on another graph, the updates
    `before` and `after` pass between the two.
    """

    name, reason = "switch move", "a discrete node decides how the others reach the data, so they change together"

    def __init__(
        self,
        graph: Graph,
        switches: Switches,
        shared: Sequence[np.ndarray],
        summed_out: np.ndarray,
        before: Sequence[Update] = (),
        after: Sequence[Update] = (),
    ) -> None:
        cells = np.union1d(switches.own.items, shared[-1]).astype(int)
        super().__init__(graph, np.union1d(switches.cells, cells))
        self.switches, self._before, self._after = switches, before, after
        self._parameters = Parameters(graph, cells, np.r_[switches.cells, summed_out])
        whole = Relation(np.array([0, len(self.cells)]), self.cells)
        self._density = Target(graph, whole if switches.coupled else switches.with_own)
        self._most_changed = min(MOST_CHANGED, len(switches.cells)) if switches.coupled else 1
        most = min(len(cells), len(shared[-1]) + self._most_changed * int(switches.own.counts.max()))
        self._block = Block(self._parameters, self._density, max(most, 1), BANKS * len(shared))
        self._own = Constant.of(np.searchsorted(cells, switches.own.items))
        self._shared = Constant.of(np.searchsorted(cells, shared[-1]))
        self._shared_counts = Constant.of(np.array([len(each) for each in shared]))

        self.values = Values(graph, switches.cells, switches.own.counts > 0, np.r_[cells, summed_out])
        turns = np.clip(self.values.entries.counts - 1, 1, MOST_TURNS)
        self._turns = Constant.of(np.repeat(np.arange(len(turns)), turns))
        # Among a few switches, one rare value may matter to the whole model although single steps mix well.
        self.budget = Budget(len(shared), self._turns.size, 1.0 if len(switches.cells) <= FEW_SWITCHES else LEAST_SHARE)
        self._turns_taken = Buffer(len(shared), INT)
        self._sites, self._proposed_values = Buffer(self._most_changed, INT), Buffer(self._most_changed)

    def emit_target(self) -> Expr:
        return log_joint(self.graph.factors)

    def emit(self) -> None:
        with when(FAULT[0] == 0):
            self.budget.spend(procedure(self._make_tries))

    def _make_tries(self, kind: Expr, count: Expr) -> None:
        for update in self._before:
            update.emit()
        self._parameters.prepare()
        self.values.prepare()
        with loop(count):
            self._try(kind, *self._choose(kind))
        for update in self._after:
            update.emit()
        DISTURBED[0] = 1

    def _begin_block(self, kind: Expr, site: Expr) -> None:
        self._density.current[0] = 0 if self.switches.coupled else site
        self._block.clear()
        if self._shared.size:
            with loop(self._shared_counts[kind]) as k:
                self._block.add(self._shared[k], may_repeat=False)

    def _take_in(self, number: Expr | int, site: Expr, value: Expr) -> None:
        """Emit that a switch is to change to this value, and the joining of its parameters to the block."""
        self._sites[number], self._proposed_values[number] = site, value
        if self._own.size:
            offsets = Constant.of(self.switches.own.offsets)
            with loop(offsets[site + 1], offsets[site]) as k:
                self._block.add(self._own[k], may_repeat=self.switches.coupled)

    def _choose(self, kind: Expr) -> tuple[Expr, Expr]:
        """Emit the switches to change, their new values and the block. Gives their number, and Hastings's log ratio."""
        site, count, log_ratio = Local(self._turns[self._turns_taken[kind] % self._turns.size]), Local(0), Local(0.0)
        self._turns_taken[kind] += 1
        self._begin_block(kind, site)
        with repeat(self._most_changed) as choosing:
            value, own_log_ratio = self.values.propose(let(site))
            self._take_in(count, site, value)
            count.set(count + 1)
            log_ratio.set(log_ratio + own_log_ratio)
            if self._most_changed > 1:
                site.set(floor(RNG.uniform() * len(self.switches.cells)))
                repeated = sum_over(count, lambda k: self._sites[k] == site) > 0
                choosing.stop_if(repeated | (RNG.uniform() > CHANCE_OF_ANOTHER))
        return let(count), let(log_ratio)

    def _exchange_values(self, count: Expr) -> None:
        """Emit the change of the switches, or its undoing."""
        with loop(count) as k:
            old = let(self.values.place(self._sites[k]))
            store(self.values.place(self._sites[k]), self._proposed_values[k])
            self._proposed_values[k] = old

    def _undo(self, count: Expr) -> None:
        procedure(self._exchange_values)(count)
        self._block.restore()
        self._density.refresh()

    def _approximate(self, kind: Expr) -> Expr:
        value = integer(minimum(abs(self.values.place(self._sites[0])), MOST_VALUES))
        return self._block.approximate(let(kind * BANKS + value % BANKS))

    def _try(self, kind: Expr, count: Expr, log_ratio_of_values: Expr) -> None:
        block, exchange_values = self._block, procedure(self._exchange_values)
        procedure(self._approximate)(kind)
        weight, proposed = Local(block.weigh_saved()), Buffer(1, finite=False)

        def step(renewals: Expr) -> Expr:
            """Gives the log acceptance ratio. No move leads to a value that has rounded to a bound, or from one."""
            proposed[0], log_ratio = block.propose(renewals)
            return select(is_finite(weight + proposed[0]), proposed[0] - weight + log_ratio, -inf)

        # With the approximation at hand, a step that leaves the switches alone costs only one more density.
        with when(procedure(step)(real(RENEWALS)) > -RNG.exponential()):
            block.save()
            weight.set(proposed[0])
        alone = Local(0.0)
        with when(WARMING_UP[0] > 0):
            block.restore()
            alone.set(self._density.log_density())
        exchange_values(count)
        with when(WARMING_UP[0] > 0):
            alone.set(self._density.log_density() - alone)

        procedure(self._approximate)(kind)
        log_ratio = procedure(step)(real(0))
        with when(WARMING_UP[0] > 0):
            self.budget.note(kind, _chance(log_ratio), _chance(alone))
            with when(count == 1):
                self.values.note(self._sites[0], _chance(log_ratio))
        with when(~(log_ratio + log_ratio_of_values > -RNG.exponential())):
            procedure(self._undo)(count)

    def _emit_log_marginal(self, site: Expr, value: Expr) -> Expr:
        """Of a switch's value, up to a constant, with the largest block integrated out. The state is left as it was."""
        site, kind, one = let(integer(site)), integer(self._shared_counts.size - 1), integer(1)
        self._begin_block(kind, site)
        self._take_in(0, site, value)
        procedure(self._exchange_values)(one)
        log_marginal = procedure(self._approximate)(kind)
        procedure(self._undo)(one)
        return log_marginal

    @cached_property
    def _marginals(self) -> Program:
        def prepare() -> None:
            run_forward(self.graph.uncut)
            self._parameters.prepare()

        return Program({"prepare": prepare, "log_marginal": self._emit_log_marginal}, optimise=False)

    def log_marginals(self, state: np.ndarray, sites: np.ndarray, values: np.ndarray) -> np.ndarray:
        """By Laplace's method, for each site at the value beside it, up to a constant for each site."""
        memory = Memory()
        memory.attach(STATE, state.copy())
        memory[WARMING_UP][0] = 1  # so that a search for a mode may start from the state
        self._marginals.call("prepare", memory)
        return np.array(
            [self._marginals.call("log_marginal", memory, *pair) for pair in zip(sites, values, strict=True)]
        )
