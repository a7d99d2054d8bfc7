"""Starting states that are valid, dispersed, and not absurd.

Guesses are made within a radius that shrinks until the joint density is reasonable. If none is even positive, a local
search repairs one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import inf

import numpy as np

from bugspy.data import Dataset
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor, log_joint
from bugspy.graph.stages import groups_in, run_forward
from bugspy.graph.variables import STATE
from bugspy.native.expression import Expr
from bugspy.native.loops import typical_passes
from bugspy.native.program import Program
from bugspy.native.rewriting import nodes
from bugspy.native.storage import Memory
from bugspy.runner.curves import EVALUATIONS, best_near, curve_parameters
from bugspy.runner.diagnosis import Fault, check_given, why_impossible
from bugspy.runner.guesses import Leash, guess, scatter_fields
from bugspy.runner.inits import with_inits
from bugspy.runner.repair import Repair
from bugspy.samplers.update import RNG

RADII = (2, 2, 1, 1, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4, 1e-5, 1e-7)
RADII_FOR_REPAIR = (2, 1, 0.2, 0.01, 1e-4, 1e-7)
RADII_FOR_RETRIES, CEILINGS_FOR_RETRIES = (0.5, 2, 4), (inf, 1.0, 1e-3, 1e-6)
WORST_MISFIT = 10  # how many times lower than at the centre a start's log density may be
LEAST_WORK_TO_OPTIMISE = 500_000
MOST_WORK_ON_CURVES = 10_000_000
ABSURD = -1e9  # a log density so low that rounding could stop a chain from climbing
MOST_RETRIES, MOST_WORK_ON_RETRIES = 400, 10_000_000
MOST_CHANGES_SHOWN = 6


def _work(table: Factor | Computed) -> float:
    """Roughly how many terms it takes to compute every row."""
    lengths = (typical_passes(*node.args[1:3]) for node in nodes(*table.inputs) if node.op == "reduce")
    return table.size * (1 + sum(length for length in lengths if length < inf))


@dataclass(frozen=True, eq=False)
class Starter:
    """Its code serves any `graph` that differs only in the values of data that are in the state."""

    graph: Graph
    work: float
    has_scales: bool
    curve_cells: np.ndarray
    program: Program
    repair: Callable[[], Repair]  # compiled when first called

    @staticmethod
    def of(graph: Graph) -> "Starter":
        work = sum(map(_work, graph.factors)) + sum(map(_work, groups_in(graph.stored)))
        intervals = (graph.bounds.of_cells(group.cells.items) for group in graph.unknowns)
        has_scales = any(each.lower >= 0 and each.upper > 1 and not each.whole for each in intervals)
        curve_cells = curve_parameters(graph) if work * EVALUATIONS <= MOST_WORK_ON_CURVES else np.empty(0, int)

        def complete(radius: Expr, ceiling: Expr) -> Expr:
            leash = Leash(radius, ceiling)
            run_forward(graph.active, lambda group: None if group.observed else guess(group, leash))
            run_forward(graph.stored)
            return log_joint(graph.factors)

        program = Program({"complete": complete}, optimise=work >= LEAST_WORK_TO_OPTIMISE)
        return Starter(graph, work, has_scales, curve_cells, program, cache(partial(Repair, graph)))

    @property
    def terms(self) -> int:
        return sum(factor.size for factor in self.graph.factors)

    def complete(self, memory: Memory, radius: float, ceiling: float = inf) -> float:
        """Fill in the missing and logical cells of a state, and give its log density."""
        log_density = self.program.call("complete", memory, radius, ceiling)
        return float(log_density) if self.program.fault(memory) is None and np.isfinite(log_density) else -inf

    def completed(self, given: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
        """`complete` on a copy of a state, always with the same random numbers."""
        memory = Memory({RNG: np.random.SFC64(0)})
        memory.attach(STATE, state := given.copy())
        return state, self.complete(memory, radius)

    def start(self, memory: Memory, inits: Dataset | None, chain: int) -> list[str]:
        """Fill a chain's state, keeping the given initial values if the data allow. Returns notes for the user."""
        given = self.graph.layout.gather("values") if inits is None else with_inits(self.graph, inits)
        search = _Search(self, memory, given)
        if inits is not None:
            search.attempt(RADII[-1])
            check_given(self.graph, given, search.state)
        search.fit_curves()
        is_valid = search.by_guessing() or search.by_repair(free=np.isnan(given))
        if search.retry_if_absurd(is_valid):
            return []
        if inits is not None and search.by_repair(free=~self.graph.known):
            return [self._note_on_changes(given, search.state)]
        raise why_impossible(self.graph, search.state, search.fault, None if inits is None else chain)

    def _note_on_changes(self, given: np.ndarray, state: np.ndarray) -> str:
        changed = np.flatnonzero(~np.isnan(given) & (state != given))
        names = ", ".join(map(self.graph.layout.name_of, changed[:MOST_CHANGES_SHOWN]))
        others = " and others" if len(changed) > MOST_CHANGES_SHOWN else ""
        return f"the initial values have zero probability given the data, so those of {names}{others} were changed"


class _Search:
    """The search for one chain's start. Each method leaves its last attempt in `state`."""

    def __init__(self, starter: Starter, memory: Memory, given: np.ndarray) -> None:
        self._starter, self._memory, self._given = starter, memory, given.copy()
        self._rng = np.random.Generator(memory.streams[RNG])
        self._ceiling = 1.0
        self.state = given.copy()
        self.fault: Fault | None = None
        memory.attach(STATE, self.state)

    def _complete(self, radius: float) -> float:
        """Fill in the missing and logical cells, and give the log joint density."""
        program = self._starter.program
        log_density = program.call("complete", self._memory, radius, self._ceiling)
        self.fault = program.fault(self._memory)
        return float(log_density) if np.isfinite(log_density) and self.fault is None else -inf

    def attempt(self, radius: float) -> float:
        self.state[:] = self._given
        scatter_fields(self._starter.graph, self.state, self._rng, radius)
        return self._complete(radius)

    def fit_curves(self) -> None:
        """Fix the parameters of a nonlinear regression where it roughly fits, with the other nodes at their centres."""
        cells = self._starter.curve_cells[np.isnan(self._given[self._starter.curve_cells])]

        def fitness(values: np.ndarray) -> float:
            self._given[cells] = values
            return self.attempt(RADII[-1])

        if cells.size and self.attempt(RADII[-1]) > -inf:
            self._given[cells] = best_near(self.state[cells], fitness, self._rng)

    def _is_comparable(self, log_density: float, reference: float) -> bool:
        """Whether a start is valid, and its fit is not of another order than the reference's.

        A slope of 2 on a covariate in the thousands may be valid, but a chain would take long to come back. A fit
        that is far too good comes from underflow.
        """
        allowance = WORST_MISFIT * (abs(reference) + self._starter.terms + 1)
        return log_density > -inf and abs(log_density - reference) <= allowance

    def _settle(self, attempt: Callable[[float], float], radii: Sequence[float]) -> bool:
        """Take the widest radius that fits about as well as the narrowest."""
        # The centre of dexp(0.001) is absurd for a Weibull's shape, and 1 is absurd for a population's size.
        self._ceiling = 1.0
        near_one = attempt(radii[-1]) if self._starter.has_scales else -inf
        self._ceiling = inf
        reference = attempt(radii[-1])
        if near_one > -inf and not self._is_comparable(reference, near_one):
            self._ceiling, reference = 1.0, near_one
        if any(self._is_comparable(attempt(radius), reference) for radius in radii):
            return True
        return reference > -inf and attempt(radii[-1]) > -inf

    def retry_if_absurd(self, is_valid: bool) -> bool:
        """Keep the best retry, and give whether the state is then valid.

        Even the centre may be absurd, as when a growth rate of 5 compounds for years, or overflow, as when a positive
        slope of 1 meets a covariate in the thousands.
        """
        best, state, fault = self._complete(0) if is_valid else -inf, self.state.copy(), self.fault
        for _ in range(int(min(MOST_RETRIES, MOST_WORK_ON_RETRIES / (self._starter.work + 1)))):
            if best > ABSURD:
                break
            self._ceiling = self._rng.choice(CEILINGS_FOR_RETRIES)
            if (log_density := self.attempt(self._rng.choice(RADII_FOR_RETRIES))) > best:
                best, state = log_density, self.state.copy()
        self.state[:], self.fault = state, fault
        return best > -inf

    def by_guessing(self) -> bool:
        return self._settle(self.attempt, RADII)

    def _repaired(self, radius: float, free: np.ndarray) -> float:
        if self.attempt(radius) == -inf and not self._starter.repair().run(self._memory, free):
            return -inf
        return self._complete(radius)

    def by_repair(self, free: np.ndarray) -> bool:
        """Only the free cells may move."""
        return self._settle(partial(self._repaired, free=free), RADII_FOR_REPAIR)
