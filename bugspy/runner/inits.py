"""Users' initial values, laid into a state."""

import numpy as np

from bugspy.data import Dataset
from bugspy.errors import DataError, Gathering, Span, repeats_of
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed
from bugspy.graph.stages import groups_in
from bugspy.graph.variables import STATE, Variable
from bugspy.native.evaluation import evaluate


def with_inits(graph: Graph, inits: Dataset) -> np.ndarray:
    """The data and the given values, with NaN wherever a start is still to be found."""
    state = graph.layout.gather("values")
    errors = Gathering()
    # Logical nodes go first, so that a node's own initial value replaces one that is given to its alias.
    variables = [graph.variables[name] for name in inits.arrays if name in graph.variables]
    for variable in sorted(variables, key=lambda variable: not variable.logical.any()):
        if variable.address is not None or variable.logical.any():
            with errors.part():
                _lay(graph, variable, inits.arrays[variable.name], inits.origins.get(variable.name), state)
    errors.raise_any()
    return state


def _lay(graph: Graph, variable: Variable, given: np.ndarray, origin: Span | None, state: np.ndarray) -> None:
    name = variable.name
    if np.squeeze(given).shape != tuple(extent for extent in variable.shape if extent != 1):
        shapes = [" by ".join(map(str, shape)) or "a single number" for shape in (given.shape, variable.shape)]
        hint = "give the whole array, with NA wherever a value is to be generated"
        raise DataError(f"the initial values of {name} are {shapes[0]}, but {name} is {shapes[1]}", origin, hint=hint)
    values = given.reshape(-1)
    wanted = ~np.isnan(values)
    # A whole array often repeats the constants among its cells, such as a corner constraint's zero.
    computed = np.flatnonzero(wanted & variable.logical & ~variable.stochastic & (values != variable.values))
    if computed.size and variable.address is not None:
        cells = _originals(graph)[variable.address + computed]
        is_alias = graph.layout.gather("stochastic")[cells]
        is_free = is_alias & np.isnan(graph.layout.gather("values")[cells])
        state[cells[is_free]] = values[computed[is_free]]
        computed = computed[~is_alias]
    if computed.size:
        element = variable.element_name(int(computed[0]))
        hint = "give initial values only to stochastic nodes (those defined with ~), and NA to the other cells"
        message = f"{element} is computed from other nodes, so it cannot have an initial value"
        raise DataError(message, origin, hint=hint, repeats=repeats_of(computed, variable.element_name))
    free = np.flatnonzero(wanted & variable.stochastic & np.isnan(variable.values))
    if free.size:
        state[graph.layout.address(variable) + free] = values[free]


def _originals(graph: Graph) -> np.ndarray:
    """For each cell, the cell that it is another name for, as `a <- b` makes a an alias of b; or else itself."""
    originals = np.arange(graph.layout.size)
    for group in groups_in([*graph.active, *graph.passive]):
        if isinstance(group, Computed) and not group.is_cut and group.formula.op == "load":
            (address,) = group.formula.args
            if group.formula.payload is STATE and STATE not in address.free:
                originals[group.cells.items] = evaluate(address, group.row)
    # Each pass halves every chain of aliases.
    while (originals[originals] != originals).any():
        originals = originals[originals]
    return originals


def unused_inits(graph: Graph, inits: Dataset) -> list[str]:
    """Names that are not unobserved variables of the model."""
    return [name for name in inits.arrays if name not in graph.variables or graph.variables[name].known.all()]
