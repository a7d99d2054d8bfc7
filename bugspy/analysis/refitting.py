"""New data of the same structure, for machine code that already exists.

An ordinary model has its data folded into its code. A template keeps some of them in the state instead.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.editing import computed_from
from bugspy.analysis.generative import observed_variables
from bugspy.analysis.priors import edited_source
from bugspy.compiling import Compiler, SharedCode
from bugspy.data import Dataset
from bugspy.errors import ModelError, Source
from bugspy.graph.graph import build
from bugspy.graph.names import references, used_names
from bugspy.graph.scope import names_in
from bugspy.native.program import BUILDING
from bugspy.reading import notes_on
from bugspy.samplers.totals import needs_known_totals
from bugspy.syntax.tree import Logical

if TYPE_CHECKING:
    from bugspy.model import Model

MOST_TEMPLATES = 8  # that a family of models keeps

Arrays = Mapping[str, np.ndarray]


class Template:
    def __init__(self, model: "Model", names: Collection[str]) -> None:
        self.names, self._arrays = frozenset(names), model.data.arrays
        graph = build(model.program, self._arrays, model.dialect or "jags", sorted(names))
        self._compiler = Compiler(graph, model.samplers)

    def suits(self, arrays: Arrays) -> bool:
        """Whether the shapes, the missing values and all the data that are in the code are the same."""

        def alike(name: str) -> bool:
            ours, theirs = self._arrays[name], arrays[name]
            if name in self.names:
                return np.array_equal(np.isnan(ours), np.isnan(theirs))
            return ours is theirs or np.array_equal(ours, theirs, equal_nan=True)

        return arrays.keys() == self._arrays.keys() and all(map(alike, arrays))

    def code_for(self, arrays: Arrays) -> SharedCode:
        return SharedCode(self._compiler, {self._compiler.graph.variables[name]: arrays[name] for name in self.names})


def _shaping_names(model: "Model") -> set[str]:
    """Those used as indices or the ends of loops, in the data block, or as weights whose zeros fix elements at zero."""
    program = model.program
    names = used_names(program.data_block) | names_in(*(i for each in program.declarations for i in each.indices))
    for statement in program.statements:
        indices = [index for each in (statement.target, *references(statement)) for index in each.indices]
        names |= names_in(*indices, *(loop.over for loop in statement.loops))
    for group in model.structure.unknowns:
        if group.distribution.pools(*group.parameters) is not None:
            names |= {reference.name for reference in references(group.statement)}
    return names


def template_for(model: "Model", given: Collection[str]) -> Template | None:
    """One that suits the model's data, and in which as many as possible of the given names can be replaced."""
    if needs_known_totals(model.structure):
        return None
    shaping, variables = _shaping_names(model), model.structure.variables
    free = {
        name
        for name in given
        if name in variables
        and not variables[name].logical.any()
        and not computed_from(model.program, [name]) & shaping
    }
    choices = [names for names in (free, free & set(observed_variables(model.structure))) if names]
    with BUILDING:
        for names in choices:
            for template in model.templates:
                if template.names == names and template.suits(model.data.arrays):
                    return template
            # Some arguments must be constants, such as the neighbours of a spatial prior.
            with suppress(ModelError):
                model.templates[:] = [Template(model, names), *model.templates][:MOST_TEMPLATES]
                return model.templates[0]
    return None


def _source_for(model: "Model", given: Collection[str]) -> Source:
    """An outcome that is given is no longer computed from raw data, as by logy[i] <- log(y[i])."""
    program, variables = model.program, model.structure.variables
    outcomes = [name for name in observed_variables(model.structure) if name in given]
    both = [name for name in outcomes if (variables[name].logical & variables[name].stochastic).any()]
    dropped = [each for each in program.data_block if each.target.name in outcomes]
    dropped += [each for each in program.statements if isinstance(each, Logical) and each.target.name in both]
    return edited_source(model, {statement.span: "" for statement in dropped}) if dropped else model.source


def refitted(model: "Model", given: Dataset, is_simulated: bool) -> tuple["Model", Template | None]:
    """The ordinary graph is built too, since that is what checks the data.

    The names that are given decide the code, whatever their values. But the covariates that a simulation only carries
    along stay in the code, where the samplers can make more of them.
    """
    data = model.data.updated(replace(given, dialect=None))
    twin = type(model)(_source_for(model, given.arrays), data, model.dialect, model.samplers)
    twin.notes = notes_on(twin.program, twin.data, twin.structure)
    twin.choices, twin.templates = model.choices, model.templates
    unchanged = model.data.arrays.keys() - {*twin.data.differing_from(model.data), *observed_variables(twin.structure)}
    template = template_for(twin, given.arrays.keys() - unchanged if is_simulated else given.arrays)
    twin.shared_code = template.code_for(twin.data.arrays) if template else None
    return twin, template
