"""What it means when monitored cells never change: a sampler may be stuck, or nothing may have been checked."""

from collections.abc import Iterator

import numpy as np

from bugspy.runner.chains import Chains
from bugspy.runner.monitors import DEVIANCE, Monitors
from bugspy.runner.recording import Concern
from bugspy.samplers.exchange import pinned_cells
from bugspy.samplers.plan import Schedule
from bugspy.samplers.update import covered


def sampled_cells(monitors: Monitors, schedule: Schedule) -> dict[str, np.ndarray]:
    """Marks the continuous cells that a sampler should move."""
    graph = monitors.graph
    continuous = np.zeros(graph.layout.size, bool)
    for group in graph.unknowns:
        continuous[group.cells.items] = not group.distribution.support.whole
    moving = continuous & covered(graph, list(schedule)) & ~pinned_cells(graph)
    sampled = {DEVIANCE: np.array(False)}
    for variable in [*monitors.variables, *monitors.too_large]:
        cells = np.zeros(variable.size, bool) if variable.address is None else moving[variable.address :]
        sampled[variable.name] = cells[: variable.size].reshape(variable.shape)
    return sampled


def about_no_evidence(chains: Chains) -> Iterator[Concern]:
    """A function of the unknowns that never changed, such as step(x - 100), says nothing of how they mix."""
    monitors = chains.sweep.monitors
    unknowns = {variable for group in monitors.graph.unknowns for variable in group.variables}
    if not (monitors.requested and unknowns and unknowns.isdisjoint(monitors.variables) and chains.kept):
        return
    draws = chains.draws
    if all(((each == draws[0, 0]) | np.isnan(each)).all() for each in (draws[:, -1], draws)):
        text = "Nothing that is monitored varies, so nothing shows that the chains mix. Monitor a parameter as well."
        yield Concern(text, (), "blocks")
