"""The schedules that a model's structure allows. Each begins with the updates that the user has chosen, if any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, inf

import numpy as np

from bugspy.errors import UsageError
from bugspy.graph.graph import Graph
from bugspy.native.expression import Expr
from bugspy.native.loops import typical_passes
from bugspy.native.rewriting import nodes
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.collapsing import chain_updates
from bugspy.samplers.collapsing.stored import entering
from bugspy.samplers.constrained import freed
from bugspy.samplers.cuts import InnerUpdates, PassOn, has_cuts, modules_of
from bugspy.samplers.fitted import fitted_proposal
from bugspy.samplers.gaussian import CollapsedNormal, gaussian_updates
from bugspy.samplers.hamiltonian import Hamiltonian, smooth_cells
from bugspy.samplers.plan import Schedule
from bugspy.samplers.switches import Switching
from bugspy.samplers.switches.parameters import limits_of
from bugspy.samplers.trades import trades
from bugspy.samplers.update import SiteUpdate, Update, covered

VERY_LARGE_BLOCK = 50_000
WORK_ON_A_PATH, DENSITIES_IN_A_PATH = 4000, 12  # a path is a few gradients, each the work of a few densities
LANES = 8  # of a typical vector
MOST_VISITS, MOST_VISITS_PER_TERM = 2e6, 60


def _completed(graph: Graph, updates: Sequence[Update], redraws: Sequence[Update] = ()) -> list[Update]:
    """With a Gibbs update of every unknown that is left."""
    updates = [*updates, *chain_updates(graph, covered(graph, [*updates, *redraws]))]
    done = covered(graph, [*updates, *redraws])
    return [*updates, *map(freed, classic_updates(graph, done=done)), *trades(graph, done)]


def by_normal_blocks(graph: Graph, switching: Switching, chosen: Sequence[Update] = ()) -> Schedule | None:
    done, rescaled = covered(graph, chosen), switching.rescaled
    # While a scale is switched off it may round to 0, which a move with the block integrated out cannot weigh.
    done[rescaled[limits_of(graph, rescaled)[0] == 0]] = True
    blocks = gaussian_updates(graph, done)
    return Schedule("normal blocks", graph, _completed(graph, [*chosen, *blocks])) if blocks else None


def by_gradient(switching: Switching, chosen: Sequence[Update] = ()) -> Schedule | None:
    graph, redraws = switching.collapsed.graph, switching.collapsed.redraws
    moving = smooth_cells(graph) & ~covered(graph, [*chosen, *redraws])
    moving[switching.rescaled] = False
    if moving.sum() < (1 if redraws else 2):
        return None
    block = Hamiltonian(graph, moving)
    updates = _completed(graph, [*chosen, block], redraws)
    block.others = sum(len(update.cells) for update in updates if update is not block)
    density_work = sum(len(nodes(factor.log_density)) * ceil(factor.size / LANES) for factor in graph.factors)
    least_work = WORK_ON_A_PATH + DENSITIES_IN_A_PATH * density_work
    return Schedule("gradient", graph, updates, redraws, least_work)


def schedules(graph: Graph, samplers: str, chosen: Sequence[Update] = ()) -> list[Schedule]:
    if has_cuts(graph):
        return _by_modules(graph, samplers, chosen)
    if samplers == "classic":
        return [Schedule("classic", graph, [*chosen, *classic_updates(graph, done=covered(graph, chosen))])]
    gibbs = Schedule("Gibbs", graph, _completed(graph, chosen))
    if not chosen and (fitted := fitted_proposal(graph)):
        return [gibbs, Schedule("fitted proposals", graph, [fitted])]
    switching = Switching(graph, chosen)
    blocks = by_normal_blocks(graph, switching, chosen)
    others = list(filter(None, [blocks, None if blocks and _is_enough(blocks) else by_gradient(switching, chosen)]))
    feasible = [each for each in (gibbs, *others) if not _is_quadratic(each)] or [gibbs, *others]
    return [replace(each, updates=[*switching.moves(each.graph), *each.updates]) for each in feasible]


def _by_modules(graph: Graph, samplers: str, chosen: Sequence[Update]) -> list[Schedule]:
    """A schedule of each name that some module has. A module that lacks that one uses its last."""
    modules, choices = modules_of(graph), []
    for module in modules:
        cells = np.concatenate([np.empty(0, int), *(group.cells.items for group in module.unknowns)])
        own = [update for update in chosen if np.isin(update.cells, cells).any()]
        if spanning := [update for update in own if not np.isin(update.cells, cells).all()]:
            raise UsageError(f"{', '.join(spanning[0].variables)} cannot move together, as a cut lies between them")
        choices.append({schedule.name: schedule for schedule in schedules(module, samplers, own)})

    def updates_of(name: str) -> Iterator[Update]:
        for module, named in zip(modules, choices, strict=True):
            schedule = named.get(name, [*named.values()][-1])
            before = entering(schedule.graph, module)
            if module is modules[0] or not schedule.updates:
                yield from (*before, *schedule)
            else:
                yield InnerUpdates(schedule.graph, schedule.updates, before, schedule.redraws)
            if module is modules[0] or module is not modules[-1]:
                yield PassOn(graph)

    names = dict.fromkeys(name for named in choices for name in named)
    return [Schedule(name, graph, list(updates_of(name))) for name in names]


def _is_enough(blocks: Schedule) -> bool:
    """Whether a gradient is not worth a trial, where everything is integrated out but a few parameters.

    It can stay in the mode of one change point, which a short trial would take for good mixing. On a very large block
    it could not win, and would take much time and memory to lose.
    """
    return all(
        isinstance(update, CollapsedNormal) and (update.enumerates or len(update.cells) > VERY_LARGE_BLOCK)
        for update in blocks.updates
    )


def _terms_in_a_row(log_density: Expr) -> float:
    lengths = (typical_passes(*node.args[1:3]) for node in nodes(log_density) if node.op == "reduce")
    return 1 + sum(length for length in lengths if length < inf)


def _is_quadratic(schedule: Schedule) -> bool:
    """A recurrence or a long sum may be gone through again for each node, so that even a trial takes hours."""
    size = sum(factor.size * _terms_in_a_row(factor.log_density) for factor in schedule.graph.factors)
    visits = 0.0
    for conditional in (update.conditional for update in schedule.updates if isinstance(update, SiteUpdate)):
        visits += conditional.blanket.stored_rows
        for term in conditional.terms:
            if (rows := typical_passes(term.segments.first, term.segments.stop)) < inf:
                visits += conditional.site.size * rows * _terms_in_a_row(term.log_density)
    return visits > max(MOST_VISITS, MOST_VISITS_PER_TERM * size)
