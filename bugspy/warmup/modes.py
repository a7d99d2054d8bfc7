"""From the regions that scouts find to jumps between those that matter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bugspy.graph.variables import STATE
from bugspy.runner.chains import Chains
from bugspy.runner.concerns import LEAST_SHARE
from bugspy.runner.regions import Region
from bugspy.runner.scouting import Scouts
from bugspy.runner.starts import Starter
from bugspy.runner.sweep import Sweep
from bugspy.runner.valleys import peaks_and_ridges
from bugspy.samplers.jumps import MOST_MODES, Mode, ModeJump, shares_of, with_comparable_masses
from bugspy.samplers.plan import Schedule

# A burn-in of a few sweeps may be a trial run of a very large model. Otherwise the limit is the same for all.
MOST_SWEEPS, MOST_FOR_EACH_SWEEP = 2000, 100
NEGLIGIBLE = 9.0  # a region whose log mass is this far below the greatest is left out


def find_modes(
    chains: Chains, climber: Sweep, compiled: Callable[[Schedule], Sweep], starter: Starter, burnin: int
) -> list[Mode]:
    """Those that matter, between which the chains are then ready to jump. A chain in a negligible region is moved."""
    scouts = Scouts(starter, chains.sweep, climber, compiled(climber.schedule.with_one_term), chains.memories)
    homes = scouts.search(min(MOST_SWEEPS, MOST_FOR_EACH_SWEEP * burnin))
    if len(scouts.arrivals) < 2 or not (jump := chains.sweep.schedule.jump).cells.size:
        return []
    kept = _weighed(scouts, jump)
    is_luck = len(kept) < MOST_MODES and all(scouts.arrivals[region] == 1 for region in kept)
    if not kept or (is_luck and len(set(homes)) > 1):
        # What was found only once may not be the best there is. Gathering the chains would hide that from R-hat.
        return []
    regions, fits = list(kept), list(kept.values())
    peaks, ridges = peaks_and_ridges(jump, scouts.states_near, fits)

    # Chains are spread over the regions of their mode, so that R-hat shows whether they travel between them.
    vacant = [k for k in np.flatnonzero(shares_of(fits) > LEAST_SHARE) if regions[k] not in homes]
    for number, (memory, home) in enumerate(zip(chains.memories, homes, strict=True)):
        own = regions.index(home) if home in kept else 0
        empty = next((k for k in vacant if peaks[k] == peaks[own]), None)
        if empty is not None and home in homes[:number]:
            vacant.remove(empty)
            memory[STATE][:] = regions[empty].memory[STATE]
        elif home in scouts.arrivals and home not in kept:
            memory[STATE][:] = regions[0].memory[STATE]

    # There are no jumps along a ridge. They would make a few spots on it look like the whole.
    ends, log_masses = np.unique(ridges)[:MOST_MODES], np.array([fit.log_mass for fit in fits])
    modes = [replace(fits[k], log_mass=float(logsumexp(log_masses[ridges == k]))) for k in ends]
    for memory in chains.memories if len(modes) > 1 else ():
        jump.aim(memory, modes, np.searchsorted(ends, peaks[ends]).tolist())
    return modes


def _weighed(scouts: Scouts, jump: ModeJump) -> dict[Region, Mode]:
    """A normal fitted to each region whose mass is not negligible, the greatest first."""
    visits = ((region, scouts.states_in(region)) for region in scouts.arrivals)
    fits = {region: jump.mode_of(states) for region, states in visits if states is not None}
    if not fits:
        return {}
    ranked = sorted(zip(fits, with_comparable_masses(list(fits.values())), strict=True), key=lambda p: -p[1].log_mass)
    # Laplace's estimate grows rougher with the dimension.
    least = ranked[0][1].log_mass - NEGLIGIBLE - 0.1 * jump.coordinates.size
    return {region: fit for region, fit in ranked if fit.log_mass >= least}
