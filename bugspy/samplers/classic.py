"""The textbook plan: one node at a time, by the first rule that applies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bugspy.errors import ModelError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Drawn
from bugspy.graph.stages import groups_in
from bugspy.library.continuous import Normal
from bugspy.samplers import exchange
from bugspy.samplers.colouring import colours
from bugspy.samplers.conditional import Conditional, Sites
from bugspy.samplers.conjugate import ExactDraw, conjugate_beta, conjugate_gamma, conjugate_normal
from bugspy.samplers.dirichlet import conjugate_dirichlet
from bugspy.samplers.enumeration import enumeration
from bugspy.samplers.gaussian import conjugate_multivariate_normal
from bugspy.samplers.lockstep import slice_sampling
from bugspy.samplers.totals import under_totals
from bugspy.samplers.update import Refusal, Update
from bugspy.samplers.wishart import WishartDraw, conjugate_wishart

Rule = Callable[..., Update | Refusal]

SCALAR_RULES: dict[str, Rule] = {
    "conjugate normal": conjugate_normal,
    "conjugate gamma": conjugate_gamma,
    "conjugate beta": conjugate_beta,
    "enumeration": enumeration,
    "slice": slice_sampling,
}
POOL_RULES: dict[str, Rule] = {"conjugate Dirichlet": conjugate_dirichlet, "pairwise slice": exchange.within_pools}
MATRIX_RULES: dict[str, Rule] = {"conjugate Wishart": conjugate_wishart, "symmetric slice": exchange.symmetric_slice}


def first_that_applies(rules: dict[str, Rule], *subject: Any) -> Update:
    declined: list[tuple[str, Refusal]] = []
    for name, rule in rules.items():
        answer = rule(*subject)
        if isinstance(answer, Update):
            answer.declined = declined
            return answer
        declined.append((name, answer))
    raise AssertionError("the last rule applies to everything")


def _scalar_updates(conditional: Conditional) -> list[Update]:
    """Sites that depend on each other go in independent classes, if that lets them use vector lanes."""
    update, (cells,) = first_that_applies(SCALAR_RULES, conditional), conditional.sites.cells
    if conditional.independent or isinstance(update, ExactDraw) or (found := colours(conditional)) is None:
        return [update]
    classes = (Conditional(conditional.graph, Sites.one_each(cells[found == each])) for each in np.unique(found))
    return [first_that_applies(SCALAR_RULES, each) for each in classes]


def _joint_update(graph: Graph, group: Drawn, taken: np.ndarray) -> Update | Refusal:
    cells = group.cells.items
    if (taken[cells] != graph.known[cells]).any():
        return Refusal("another sampler has some of its elements")
    return conjugate_multivariate_normal(graph, group)


def _updates_of(graph: Graph, group: Drawn, taken: np.ndarray) -> Iterator[Update]:
    support, cells = group.distribution.support, group.cells.items
    if taken[cells].all():
        return
    if (pools := exchange.pools_of(group, graph)) is not None:
        if pools.counts.max(initial=0) > 1 and not taken[pools.items].all():
            yield first_that_applies(POOL_RULES, graph, group, pools)
    elif support.symmetric:
        yield first_that_applies(MATRIX_RULES, graph, group)
    elif support.rank and isinstance(joint := _joint_update(graph, group, taken), Update):
        yield joint
    else:
        conditional = Conditional(graph, Sites.one_each(cells[~taken[cells]]))
        if conditional.terms or group.distribution.proper:
            yield from _scalar_updates(conditional)
        elif not group.arguments:
            message = f"{group.node_name(0)} has an improper prior, and nothing observed depends on it"
            raise ModelError(message, group.statement.span, hint="give it a proper prior, or remove it")


def _in_sweep_order(graph: Graph, updates: Sequence[Update]) -> list[Update]:
    """Children first, and within a generation, locations before scales.

    A scale that moves first would absorb the misfit of a poor start, and then the data would no longer pull.
    """
    generation = np.zeros(graph.layout.size, np.int16)
    for group in groups_in(graph.active):
        of_parents = max((generation[read.cells].max(initial=0) for read in group.reads), default=0)
        generation[group.cells.items] = of_parents + isinstance(group, Drawn)

    def precedence(update: Update) -> tuple[int, bool, bool]:
        interval = graph.bounds.of_cells(update.cells)
        is_linear = isinstance(update, ExactDraw) and isinstance(update.distribution, Normal)
        may_be_scale = isinstance(update, WishartDraw) or (interval.lower >= 0 and not interval.whole)
        return generation[update.cells].max(initial=0), is_linear, not may_be_scale

    return sorted(updates, key=precedence, reverse=True)


def classic_updates(
    graph: Graph, groups: Sequence[Drawn] | None = None, done: np.ndarray | None = None
) -> list[Update]:
    """Updates for the unknowns of these groups (by default, all), apart from the cells marked as done."""
    taken = graph.known | (False if done is None else done)
    exchanges = under_totals(graph, taken)
    groups = graph.unknowns if groups is None else groups
    updates = [update for group in groups for update in _updates_of(graph, group, taken)]
    return [*exchanges, *_in_sweep_order(graph, updates)]
