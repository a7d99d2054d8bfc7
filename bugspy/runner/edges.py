"""Posterior mass that lies where doubles end, and that the samplers in use cannot weigh."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bugspy.graph.groups import Drawn
from bugspy.graph.variables import STATE
from bugspy.library.compositions import Dirichlet
from bugspy.library.continuous import Beta, Gamma
from bugspy.library.edges import TINY
from bugspy.native.expression import Expr, Symbol
from bugspy.native.functions import log
from bugspy.native.rewriting import substitute
from bugspy.native.storage import Memory
from bugspy.runner.recording import Concern
from bugspy.samplers.plan import Schedule
from bugspy.samplers.update import covered

NEAR_ZERO, NEAR_ONE, NEAR_OVERFLOW = 1e-280, 1 - 1e-14, 1e280
MOST_DRAWS_SEEN = 2000  # of each chain


def _is_exact_below_doubles(group: Drawn) -> bool:
    """The gamma family is censored at the edge. A slice keeps log(x), which serves any fixed density of that."""
    if isinstance(group.distribution, Gamma | Beta | Dirichlet):
        return True
    value = group.value
    return isinstance(value, Expr) and STATE not in substitute(group.log_density, {log(value): Symbol("log")}).free


def _extremes(group: Drawn, memories: Sequence[Memory], draws: Mapping[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    """The least and the greatest value that each cell is known to have had."""
    seen = np.array([memory[STATE][group.cells.items] for memory in memories])
    if (kept := draws.get(group.variable.name)) is not None:
        some = kept[:, :: 1 + kept.shape[1] // MOST_DRAWS_SEEN].reshape(-1, group.variable.size)
        seen = np.vstack([seen, some[:, group.elements.items]])
    return seen.min(axis=0), seen.max(axis=0)


def about_edges(schedule: Schedule, memories: Sequence[Memory], draws: Mapping[str, np.ndarray]) -> Iterator[Concern]:
    graph = schedule.graph
    moved = covered(graph, schedule.updates)
    stops_short = covered(graph, [update for update in schedule.updates if not update.reaches_edges])
    for group in graph.unknowns:
        support, cells = group.distribution.support, group.cells.items
        if support.whole or support.lower != 0:
            continue
        least, greatest = _extremes(group, memories, draws)
        at_an_end = ((least > 0) & (least < NEAR_ZERO)) | ((least < 1) & (greatest > NEAR_ONE) & (support.upper == 1))
        beyond = ((least == TINY) & (not _is_exact_below_doubles(group))) | (greatest > NEAR_OVERFLOW)
        if (found := cells[at_an_end & stops_short[cells]]).size:
            text = "has mass that rounds to 0 or 1, which a Hamiltonian step leaves out. Give it the slice sampler."
        elif (found := cells[beyond & moved[cells]]).size:
            text = "has mass beyond the range of doubles, 1e-308 to 1e308. Tighten its prior, or put that on its log."
        else:
            continue
        yield Concern(f"{graph.layout.name_of(found[0])} {text}", (), "blocks")
