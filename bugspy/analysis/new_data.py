"""The model at new data: its statements for the new rows, beside as much of the fitted model as those read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bugspy.analysis.axes import Axes
from bugspy.analysis.editing import AS_FITTED, ancestors, as_fitted, changed, computed_from, fitted_copy, uses, written
from bugspy.analysis.generative import (
    Generative,
    data_without,
    fitted_values,
    names_of,
    notes_on_dummies,
    observed_variables,
    parents_of,
    unobserved,
    wholly_known,
)
from bugspy.analysis.reporting import listed
from bugspy.analysis.roles import may_be_effects, top_level
from bugspy.analysis.rows import Arrays, NewRows
from bugspy.analysis.rowwise import Rowwise
from bugspy.data import Dataset, Items
from bugspy.errors import DataError, UsageError
from bugspy.graph.graph import build
from bugspy.graph.names import references, used_names
from bugspy.native.program import BUILDING
from bugspy.syntax.tree import Logical, Number, Program, Reference, Statement, Stochastic

if TYPE_CHECKING:
    from bugspy.model import Model


def new_data(model: "Model", data: Items) -> dict[str, np.ndarray]:
    """With categories coded as they were in the model's own data, and as many axes as those have."""
    given = model.read_data(data)
    names_of(given.arrays, model.data.arrays, "in the model's data")
    return {name: _shaped(name, _recoded(name, given, model.data), model.data.arrays[name]) for name in given.arrays}


def _recoded(name: str, given: Dataset, own: Dataset) -> np.ndarray:
    if name not in given.labels:
        return given.arrays[name]
    levels = own.labels.get(name, ())
    if strangers := [label for label in given.labels[name] if label not in levels]:
        raise DataError(f"{name} has categories that the model's data lack: {listed(strangers)}")
    codes = np.array([np.nan, *(levels.index(label) + 1 for label in given.labels[name])])
    return np.asarray(codes[np.nan_to_num(given.arrays[name]).astype(int)])


def _shaped(name: str, values: np.ndarray, old: np.ndarray) -> np.ndarray:
    """One row may come without its axis, and a matrix of one column as a vector."""
    if values.ndim == old.ndim:
        return values
    if values.size == old.size == 1:
        return values.reshape(old.shape)
    if old.ndim and (values.shape == old.shape[1:] or (old.size == len(old) and values.ndim < 2)):
        return values.reshape(-1, *old.shape[1:])
    hint = "give it as the model's data do, with a row for each prediction"
    raise DataError(f"the new {name} has the shape {values.shape}, but the fitted one has {old.shape}", hint=hint)


class AtNewData:
    """`forwards` is the model, and `new_units` the latent variables that belong to the new rows.

    So do those that are `undecided`, but their distributions are fixed priors, which may be far too vague to draw from.
    """

    def __init__(self, model: "Model", outcomes: Sequence[str], new: Arrays, hold: Collection[str]) -> None:
        self._model, self._outcomes = model, outcomes
        with BUILDING:
            self._axes = Axes(model)
            observed = observed_variables(model.structure)
            self._rows = NewRows(self._axes, model.program, model.data.arrays, new, observed, hold)
            self._rowwise = Rowwise(self._axes, self._rows, self._rows.observed)
            self._refused, self._reused = self._rowwise.refused, list[str]()
            self._missing: set[str] = set()
            program, data = self._for_new_rows()
            program = self._without_refused(program)
            self._require_effect(program)
            self.new_units, self.undecided = self._new_units(program)
            notes = self._notes(program)
            program, data = self._with_fitted_copies(program, data)
            self.forwards = Generative(build(program, data, model.dialect or "jags"), notes, self._refused)

    def _for_new_rows(self) -> tuple[Program, dict[str, np.ndarray]]:
        model, rowwise = self._model, self._rowwise
        pairs = rowwise.statements(partial(unobserved, model, self._outcomes))
        in_block = set(map(id, model.program.data_block))
        # The rest of the data block keeps its results, which may have been simulated.
        renewed = computed_from(model.program, self._rows.changed) | set(filter(rowwise.new_axes, self._axes.shapes))
        block = tuple(new for old, new in pairs if id(old) in in_block and old.target.name in renewed)
        data = data_without(model, self._outcomes)
        for name in {statement.target.name for statement in block} - model.data.arrays.keys():
            data.pop(name, None)
        for name in list(filter(rowwise.new_axes, data.keys() - self._rows.given.keys())):
            data[name] = self._with_new_rows(name, data[name])
        arrays = {new.target.name: new for old, new in pairs if self._axes.open_plates(old)}
        for name in self._outcomes:
            if np.isnan(data[name]).all() and name not in arrays:
                del data[name]  # its shape follows the loops
        statements = tuple(new for old, new in pairs if id(old) not in in_block)
        data |= self._rows.given
        return Program(statements, self._declarations(arrays, data), block), data

    def _declarations(self, arrays: Mapping[str, Statement], data: Arrays) -> tuple[Reference, ...]:
        """Whole arrays along the rows are declared too, since with one row they would lose that axis."""
        stated = self._model.program.declarations
        spans = {each.name: each.span for each in stated} | {name: each.span for name, each in arrays.items()}
        return tuple(each for each in stated if not self._rowwise.new_axes(each.name)) + tuple(
            Reference(name, tuple(Number(length, span) for length in self._rowwise.shape(name)), span)
            for name, span in spans.items()
            if self._rowwise.new_axes(written(name)) and name not in data
        )

    def _with_new_rows(self, name: str, values: np.ndarray) -> np.ndarray:
        """Fitted data serve for new rows if they are the same in every row, or if the rows can be matched."""
        shape, is_modelled = (
            self._rowwise.shape(name),
            name in self._model.structure.variables and np.isnan(values).any(),
        )
        for axis in self._rowwise.new_axes(name):
            first, extra = values.take([0], axis), shape[axis] - values.shape[axis]
            if np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
                values = first.repeat(shape[axis], axis)
            elif not extra or (self._rows[self._axes.plate(name, axis)].in_place and (extra < 0 or is_modelled)):
                padding = np.full_like(first, np.nan).repeat(max(extra, 0), axis)
                values = np.concatenate([values, padding], axis).take(range(shape[axis]), axis)
            else:
                spans = (
                    each.span for s in self._axes.statements for each in (*references(s), s.target) if each.name == name
                )
                message = f"{name} differs from row to row, but is not in the new data"
                self._refused[name] = UsageError(message, next(spans, None), hint=f"give {name} for the new rows too")
                self._missing.add(name)
        self._reused += [name] * (name not in self._outcomes and not np.isnan(values).all())
        return values

    def _without_refused(self, program: Program) -> Program:
        """Whatever depends on a refused variable is refused for the same reason."""
        statements, refused = (*program.data_block, *program.statements), self._refused
        while more := {
            statement.target.name: refused[each.name]
            for statement in statements
            if statement.target.name not in refused
            for each in references(statement)
            if each.name in refused
        }:
            refused |= more
        return Program(
            tuple(each for each in program.statements if each.target.name not in refused),
            tuple(each for each in program.declarations if each.name not in refused),
            tuple(each for each in program.data_block if each.target.name not in refused),
        )

    def _require_effect(self, program: Program) -> None:
        """If the outcomes read the new data only across rows, they would seem to be predicted but be replicates."""
        outcomes = [name for name in self._outcomes if name not in self._rows.given]
        stated = filter(None, (unobserved(self._model, self._outcomes, each) for each in self._axes.statements))
        before = ancestors(list(stated), outcomes) & self._rows.changed
        after = ancestors((*program.data_block, *program.statements), outcomes) & self._rows.changed
        if before and not after and self._refused.keys().isdisjoint(outcomes):
            span = next(each.span for s in self._axes.statements for each in references(s) if each.name in before)
            message = f"no row of {listed(outcomes)} has a row of {listed(sorted(before))} that is its own"
            hint = "index the outcomes and their covariates by one loop counter, or fit again with the new data"
            raise UsageError(message, span, "keeps its fitted values", hint)

    def _new_units(self, program: Program) -> tuple[set[str], set[str]]:
        """Those in loops that use the new data, and those with an element for each of some unordered rows."""
        changed = computed_from(program, self._rows.changed)
        drawn = [each for each in program.statements if isinstance(each, Stochastic)]
        informed = {each.target.name for each in drawn if each.loops and uses(each, changed)}
        given = {plate for plate, rows in self._rows.items() if plate in self._rows.observed and rows.has_arrays}
        plates = given - self._rowwise.ordered
        in_rows = {each.target.name for each in drawn if plates.intersection(self._axes.plates(each.target.name))}
        effects = {group.variable.name for group in self._model.structure.unknowns if may_be_effects(group)}
        undecided = (in_rows - informed - effects).intersection(top_level(self._model.structure))
        return informed | (in_rows - undecided), undecided

    def lacks_only_data(self, outcome: str) -> bool:
        """Whether an outcome lacks data, such as a binomial's size, that its parents can do without."""
        parents = parents_of(self._model, [outcome])
        is_for_data = any(self._refused[name] is self._refused.get(outcome) for name in self._missing)
        return is_for_data and self._refused.keys().isdisjoint(parents) and any(map(self._rowwise.new_axes, parents))

    def _notes(self, program: Program) -> tuple[str, ...]:
        used, notes = used_names((*program.data_block, *program.statements)), []
        if copied := sorted(written(name) for name in used if name.endswith(AS_FITTED)):
            notes.append(f"what is computed across the rows of {listed(copied)} is kept as in the fit")
        if reused := sorted(used.intersection(self._reused)):
            notes.append(f"{listed(reused)}: not in the new data, so each row is that of the fit")
        return (*notes, *notes_on_dummies(self._model, self._outcomes))

    def _with_fitted_copies(self, program: Program, data: Arrays) -> tuple[Program, dict[str, np.ndarray]]:
        """A copy of a constant is data. A copy of anything else has its statements, which call for further copies."""
        model, known = self._model, wholly_known(self._model)
        read = (name for name in used_names((*program.data_block, *program.statements)) if name.endswith(AS_FITTED))
        unknown = [statement for statement in model.program.statements if statement.target.name not in known]
        copied = ancestors(unknown, map(written, read))
        declarations = [each for each in model.program.declarations if each.name in copied - known]
        copied |= {each.name for d in declarations for each in references(Logical(d, d, (), d.span))}
        values = data_without(model, ()) | {
            name: array for name, array in fitted_values(model).items() if name in known
        }
        copies = [fitted_copy(statement) for statement in unknown if statement.target.name in copied]
        program = replace(
            program,
            statements=(*program.statements, *copies),
            declarations=(*program.declarations, *(changed(each, as_fitted(copied)) for each in declarations)),  # type: ignore[arg-type]
        )
        return program, {**data, **{name + AS_FITTED: values[name] for name in copied & values.keys()}}
