"""Keeping the best schedule, with jumps if scouts find other modes, and single steps if it risks a funnel."""

from collections.abc import Callable

import numpy as np

from bugspy.runner.chains import Chains
from bugspy.runner.starts import Starter
from bugspy.runner.sweep import Sweep
from bugspy.samplers.plan import OCCASION, Schedule
from bugspy.warmup.modes import find_modes
from bugspy.warmup.trials import Trial

LONG_WARM_UP, UNEVEN = 2000, 4  # sweeps; sweeps for an effective draw
SHARE_OF_SINGLE_STEPS = 0.2
LAST_WINDOW = 128  # sweeps


def choose(
    chains: Chains, trials: list[Trial], compiled: Callable[[Schedule], Sweep], starter: Starter, sweeps: int, end: int
) -> None:
    # On a tie, the later schedule: it is the one that relies less on local moves.
    best = min(reversed(trials), key=lambda trial: trial.work_per_draw)
    # Jumps are easier with the labels summed out.
    collapsed = (t for t in trials if t.sweep.schedule.redraws and t.work_per_draw < 10 * best.work_per_draw)
    roaming = next(collapsed, best)
    chains.use(roaming.sweep)
    chains.warm(min(LAST_WINDOW, (end - chains.burnin) // 2))
    chains.sweep.tune(chains.memories)
    modes = find_modes(chains, trials[0].sweep, compiled, starter, sweeps)
    jumps = len(modes) > 1
    best = roaming if jumps else best

    schedule = best.sweep.schedule.with_jumps if jumps else best.sweep.schedule
    # Slow mixing hints at a funnel, and a long warm-up promises a run that will reach far into the tails.
    at_risk = best.work_per_draw > UNEVEN * best.work_per_sweep or sweeps >= LONG_WARM_UP
    at_risk |= any(update.may_meet_funnel for update in schedule.updates)
    # Nor does one size of step suit modes of very different widths.
    at_risk |= jumps and np.ptp([mode.log_volume for mode in modes]) > best.sweep.schedule.jump.coordinates.size
    if at_risk and trials[0].work_per_sweep < 100 * best.work_per_sweep and trials[0].sweep.schedule.name == "Gibbs":
        schedule = schedule.with_single_steps
    chains.use(compiled(schedule))
    if schedule.occasional:
        _ration_single_steps(chains, best.work_per_sweep)


def _ration_single_steps(chains: Chains, work_without: float) -> None:
    def set_chance(chance: float) -> None:
        for memory in chains.memories:
            memory[OCCASION][0] = chance

    set_chance(1)
    extra = max(chains.warm(8) - work_without, 1)
    set_chance(min(0.5, SHARE_OF_SINGLE_STEPS * work_without / extra))
