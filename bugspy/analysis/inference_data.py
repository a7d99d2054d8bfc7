"""A fit as ArviZ takes it: a tree of groups, whose dimensions are named after the model's loop counters."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy.analysis.criteria import log_likelihood
from bugspy.analysis.generative import Names, names_of, observed_variables
from bugspy.analysis.predictive import PriorPredictor, predict
from bugspy.errors import BugsError
from bugspy.graph.names import axis_labels, references
from bugspy.graph.variables import Variable
from bugspy.results import frames
from bugspy.syntax.tree import Reference

if TYPE_CHECKING:
    from bugspy.fit import Fit
    from bugspy.model import Model

DERIVED = ("log_likelihood", "posterior_predictive", "prior", "prior_predictive")
MOST_VALUES_BY_DEFAULT = 20_000_000
PRIOR_DRAWS = 1000


def dimensions(model: "Model") -> dict[str, list[frames.Dimension]]:
    """An axis takes the name of a counter that indexes it, unless an axis with other coordinates has taken that."""
    variables = model.structure.variables
    labels = axis_labels(model.program, model.data, variables)
    found = {name: frames.plain_dimensions(name, v.shape, labels.get(name, ())) for name, v in variables.items()}
    statements, taken = model.program.statements, dict[str, list]()
    uses = [(s.target, s) for s in statements] + [(each, s) for s in statements for each in references(s)]
    for reference, statement in uses:
        axes, counters = found.get(reference.name, []), {loop.counter for loop in statement.loops}
        for axis, index in enumerate(reference.indices if len(reference.indices) == len(axes) else ()):
            if isinstance(index, Reference) and index.name in counters - {*variables, "chain", "draw", *dict(axes)}:
                name, coordinates = axes[axis]
                if name not in taken and taken.setdefault(index.name, coordinates) == coordinates:
                    axes[axis] = index.name, coordinates
    return found


def to_arviz(fit: "Fit", groups: Names) -> Any:
    frames.require("xarray", "arviz", "to_arviz()")
    model, axes = fit.model, dimensions(fit.model)
    variables, observed = model.structure.variables, observed_variables(model.structure)

    def prior(wanted: list[str]) -> Mapping[str, np.ndarray]:
        kept = [name for name in fit if name in variables and name not in observed]
        draws = PriorPredictor(model, None, None, kept, PRIOR_DRAWS, fit.recording.seed).collect()
        return {name: draws[name] for name in draws if name in wanted}

    makers: dict[str, Callable[[], Mapping[str, np.ndarray]]] = {
        "log_likelihood": lambda: log_likelihood(fit, True, None),
        "posterior_predictive": lambda: predict(fit, None, None, None, None, None, None, None),
        "prior": lambda: prior([name for name in fit if name not in observed]),
        "prior_predictive": lambda: prior(observed),
    }
    data = {name: variables[name].values.reshape(variables[name].shape) for name in variables}
    tree = {
        "posterior": frames.dataset(fit, axes, drawn=True),
        "observed_data": frames.dataset({name: data[name] for name in observed}, axes),
        "constant_data": frames.dataset(
            {n: data[n] for n in data if n in model.data.arrays and n not in observed}, axes
        ),
    }

    def derived(group: str) -> Any:
        arrays, own = dict(makers[group]()), dict(axes)
        for name in arrays if group == "log_likelihood" else ():
            arrays[name], own[name] = _observations_only(arrays[name], axes[name], variables[name])
        return frames.dataset(arrays, own, drawn=True)

    for name in names_of(groups, DERIVED, "a group that can be derived"):
        tree[name] = derived(name)
    values = fit.bookmark.kept * fit.bookmark.options.chains * sum(variables[name].size for name in observed)
    for name in DERIVED if groups is None and values <= MOST_VALUES_BY_DEFAULT else ():
        with suppress(BugsError):  # an improper prior has no draws; asking for its group by name gives the reason
            tree[name] = derived(name)
    return frames.tree(tree, fit.recording)


def _observations_only(
    logs: np.ndarray, axes: list[frames.Dimension], variable: Variable
) -> tuple[np.ndarray, list[frames.Dimension]]:
    """Log likelihoods without NaN, which ArviZ would sum.

    A multivariate node has one, at its first element, so its own axes go. If gaps remain, as missing values leave,
    the observations are listed along one axis, by name.
    """
    seen = ~np.isnan(logs[0, 0])
    spanned = [axis for axis, length in enumerate(seen.shape) if length > 1 and not np.delete(seen, 0, axis).any()]
    firsts = tuple(0 if axis in spanned else slice(None) for axis in range(seen.ndim))
    if seen[firsts].all():
        return logs[(..., *firsts)], [each for axis, each in enumerate(axes) if axis not in spanned]
    names = list(map(variable.element_name, np.flatnonzero(seen).tolist()))
    return logs[:, :, seen], [(f"{variable.name}_observation", names)]
