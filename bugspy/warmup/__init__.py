"""Warm-up: each schedule gets a turn, and the one with most effective draws for its work is kept.

Then scouts look for modes that the chains have missed, however short the burn-in. Work is counted in instructions,
not seconds, so that a seed always makes the same choices.
"""

from collections.abc import Callable

from bugspy.runner.chains import Chains
from bugspy.runner.starts import Starter
from bugspy.runner.sweep import Sweep
from bugspy.samplers.plan import Plan, Schedule
from bugspy.warmup.choice import choose
from bugspy.warmup.modes import find_modes
from bugspy.warmup.trials import probes_of, settle, trials_of

__all__ = ["probes_of", "warm_up"]

FEWEST_SWEEPS_FOR_TRIALS = 200


def warm_up(chains: Chains, plan: Plan, compiled: Callable[[Schedule], Sweep], starter: Starter, sweeps: int) -> None:
    end = chains.burnin + sweeps
    chains.phase("burn-in", sweeps)
    if sweeps < FEWEST_SWEEPS_FOR_TRIALS or not chains.sweep.probes.size:
        settle(chains, sweeps)
        if chains.sweep.probes.size and len(find_modes(chains, chains.sweep, compiled, starter, sweeps)) > 1:
            chains.use(compiled(chains.sweep.schedule.with_jumps))
    else:
        choose(chains, trials_of(chains, plan, compiled, sweeps), compiled, starter, sweeps, end)
    chains.warm(end - chains.burnin)
    for update in chains.sweep.schedule.updates:
        update.finish_tuning(chains.memories)
