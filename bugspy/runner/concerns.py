"""What R-hat and ESS cannot see, for the verdict: modes, labels that switch, and priors that decide the answer."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from bugspy.graph.graph import Graph
from bugspy.graph.variables import STATE
from bugspy.library.edges import TINY
from bugspy.native.storage import Memory
from bugspy.runner.edges import about_edges
from bugspy.runner.improper import about_flat_priors, about_improper_posterior
from bugspy.runner.recording import Concern
from bugspy.runner.rounding import about_rounding
from bugspy.runner.starts import Starter
from bugspy.runner.ties import about_ties
from bugspy.runner.uniforms import against_limits
from bugspy.samplers.jumps import MOST_MODES, ModeJump
from bugspy.samplers.plan import Schedule
from bugspy.samplers.update import covered

LEAST_SHARE = 0.01
FEWEST_ARRIVALS = 20
MOST_DIVERGENT = 0.015
RUNAWAY = 1e60  # chains this far out are drifting, and their places are not modes
CELLS_SHOWN, CLEAR = 3, 1.5  # the second is a gap between modes, in interquartile ranges
MOST_COMPONENTS = 20  # longer vectors look alike once sorted, whatever they are
LAST_DIGITS = 2.0**-46


def _switching(graph: Graph, typical: np.ndarray) -> list[str]:
    """The variables whose values in one mode are those of another, in a different order."""
    names = []
    for variable in dict.fromkeys(group.variable for group in graph.unknowns if not group.distribution.support.whole):
        values = typical[:, graph.layout.address(variable) :][:, : variable.size]
        for a, b in combinations(values[:, ~np.isnan(values[0])], 2):
            if 1 < a.size <= MOST_COMPONENTS and np.abs(np.sort(a) - np.sort(b)).max() < 0.25 * np.abs(a - b).max():
                names.append(variable.name)
                break
    return names


def _about_modes(jump: ModeJump, memories: Sequence[Memory]) -> Iterator[Concern]:
    graph, count = jump.graph, int(np.clip(np.nan_to_num(memories[0][jump.count][0]), 1, MOST_MODES))
    # Regions with no valley between them are one mode, and R-hat judges how the chains mix within it.
    belongs = memories[0][jump.peaks][:count, None] == np.arange(count)
    peaks = np.flatnonzero(belongs.any(axis=0))
    typical = np.full((len(peaks), graph.layout.size), np.nan)
    typical[:, jump.cells] = memories[0][jump.typical].reshape(MOST_MODES, -1)[peaks]
    if len(peaks) < 2 or np.nanmax(np.abs(typical)) > RUNAWAY:
        return
    if switching := _switching(graph, typical):
        text = (
            f"Label switching: the elements of {', '.join(switching)} can trade places and fit as well, so a summary "
            "of one element may mix several. Put them in order (as with sort), or report what does not depend on it."
        )
        yield Concern(text, tuple(switching), "warns")
        return
    contrasts = memories[0][jump.contrasts]
    clearest = np.argsort(-contrasts, kind="stable")[:CELLS_SHOWN]
    cells = [jump.cells[k] for rank, k in enumerate(clearest) if rank == 0 or contrasts[k] > CLEAR]
    places = "; ".join(", ".join(f"{graph.layout.name_of(c)} = {mode[c]:.3g}" for c in cells) for mode in typical)
    shares = memories[0][jump.shares][:count] @ belongs[:, peaks]
    arrivals = np.sum([each[jump.arrivals][peaks] for each in memories], axis=0)
    missed = (shares > LEAST_SHARE) & (shares < 1 - LEAST_SHARE) & (arrivals < FEWEST_ARRIVALS)
    if count == MOST_MODES and memories[0][jump.shares][-1] > LEAST_SHARE:
        yield Concern(
            f"There are more modes than the chains can visit, among them {places}. Tighten the priors.", (), "blocks"
        )
    elif missed.any():
        advice = "Rule some out by priors or constraints, or fit each alone from initial values."
        text = f"The chains do not move freely between {len(peaks)} separate modes, near {places}. {advice}"
        yield Concern(text, (), "delays" if arrivals[missed].all() else "blocks")
    elif (shares > LEAST_SHARE).sum() > 1 and 2 * sum(memory[jump.jumps][0] for memory in memories) > arrivals.sum():
        text = f"The chains jump between {len(peaks)} separate modes, near {places}. A mean may lie in none."
        yield Concern(text, (), "warns")


def _at_last_digits(graph: Graph, schedule: Schedule, memories: Sequence[Memory]) -> Iterator[Concern]:
    """Rounding errors can stand in for residuals, and then an improper posterior looks converged."""
    moving, names = covered(graph, schedule.updates), []
    for group in graph.unknowns:
        support, cells = group.distribution.support, group.cells.items
        if not support.whole and support.upper == np.inf:
            x = np.array([memory[STATE][cells[moving[cells]]] for memory in memories])
            with np.errstate(all="ignore"):  # a chain that has run away may overflow
                gaps = np.ptp(x, axis=0)
            if ((gaps < LAST_DIGITS * abs(x[0])) & (x[0] != TINY) & (abs(x[0]) < RUNAWAY)).any():
                names.append(group.variable.name)
    if names:
        text = (
            f"The chains agree on {', '.join(dict.fromkeys(names))} to the last digits of a double. If the model can "
            "fit some data exactly, their sd goes to zero and the posterior is improper. Keep that sd away from zero."
        )
        yield Concern(text, (), "blocks")


def concerns_of(
    starter: Starter, schedule: Schedule, memories: Sequence[Memory], draws: Mapping[str, np.ndarray]
) -> tuple[Concern, ...]:
    graph, state = starter.graph, memories[0][STATE]
    found = [c for update in schedule if isinstance(update, ModeJump) for c in _about_modes(update, memories)]
    if improper := list(about_improper_posterior(starter, state)):
        # Chains that wander on a plateau are not in modes.
        found = [*improper, *(concern for concern in found if concern.variables or concern.force != "warns")]
    if len(memories) > 1 and any(each.shape[1] >= 100 for each in draws.values()):
        found += _at_last_digits(graph, schedule, memories)
    if any(each.shape[1] >= 100 for each in draws.values()):
        found += about_rounding(starter, [memory[STATE] for memory in memories])
    for update in schedule:
        if (share := update.share_divergent(memories)) > MOST_DIVERGENT:
            text = (
                f"{share:.0%} of the Hamiltonian paths for {', '.join(update.variables)} diverged, so a sharply curved "
                "part of the posterior may be visited too seldom. Compare with a run of the classic samplers."
            )
            found.append(Concern(text, (), "warns"))
    for group in graph.unknowns:
        if group.variable.name in draws and draws[group.variable.name].shape[1] >= 100:
            found += against_limits(group, draws[group.variable.name], starter, state)
    return (*found, *about_edges(schedule, memories, draws), *about_ties(schedule.graph), *about_flat_priors(graph))
