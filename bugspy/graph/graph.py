"""A model with its data, ready for samplers."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bugspy.errors import ModelError
from bugspy.graph.bounds import CellBounds
from bugspy.graph.data_block import run_data_block
from bugspy.graph.factors import by_summand
from bugspy.graph.groups import Computed, Drawn, Factor, Nodes, OnValue
from bugspy.graph.habits import on_bad_arguments
from bugspy.graph.infinities import with_zero_absorbing
from bugspy.graph.inlining import Inliner
from bugspy.graph.narrowing import with_narrow_indices
from bugspy.graph.series import Series
from bugspy.graph.stages import G, Stage, groups_in, in_order, needed_by
from bugspy.graph.stochastic import translate
from bugspy.graph.variables import Layout, Variable
from bugspy.library.tensor import Tensor
from bugspy.native.functions import is_whole
from bugspy.native.rewriting import conjuncts
from bugspy.syntax.rerolling import is_long, rerolled
from bugspy.syntax.tree import Program, Stochastic


@dataclass(frozen=True, eq=False)
class Graph:
    """A node is *active* if it is evidence or an ancestor of evidence. The others only predict or report."""

    variables: dict[str, Variable]
    layout: Layout
    bounds: CellBounds
    active: list[Stage[Nodes]]
    """The active nodes as the model states them, parents first."""
    passive: list[Stage[Nodes]]
    factors: list[Factor]
    """The log density of the active nodes, with logical nodes inlined."""
    stored: list[Stage[Computed]]
    """The logical nodes that the factors still read. Each is current whenever an update returns."""
    notes: Sequence[str] = ()
    without_constants: Sequence[Factor] = ()
    """Earlier factors whose summands of data alone have been dropped. With those, the density is whole again."""

    @property
    def drawn(self) -> list[Drawn]:
        return [group for group in groups_in(self.active) if isinstance(group, Drawn)]

    @property
    def unknowns(self) -> list[Drawn]:
        return [group for group in self.drawn if not group.observed]

    @property
    def uncut(self) -> list[Stage[Computed]]:
        """The stored nodes that follow their parents at once. A cut follows only in its own update."""
        return [stage for stage in self.stored if not any(group.is_cut for group in stage.groups)]

    @cached_property
    def _known(self) -> np.ndarray:
        return self.layout.gather("known") | ~np.isnan(self.layout.gather("values"))

    @property
    def known(self) -> np.ndarray:
        """The cells that hold data or constants. Hidden cells that join the layout later hold neither."""
        added = self.layout.size - len(self._known)
        return np.pad(self._known, (0, added)) if added else self._known

    def with_values(self, values: Mapping[Variable, np.ndarray]) -> "Graph":
        """With other values for variables that are data in the state. No expression changes."""
        changed = {variable: replace(variable, values=own.ravel()) for variable, own in values.items()}
        layout = Layout([changed.get(variable, variable) for variable in self.layout.variables], self.layout.size)
        return replace(self, variables={name: changed.get(v, v) for name, v in self.variables.items()}, layout=layout)

    def ancestry(self, cells: np.ndarray) -> list[Stage[Nodes]]:
        """What must be computed or drawn, after a sweep, for these cells to be current."""
        marked = np.zeros(self.layout.size, bool)
        marked[cells] = True
        passive = _taken(needed_by(self.passive, marked))
        stale = np.ones(self.layout.size, bool)
        for group in groups_in(self.stored):
            stale[group.cells.items] = False
        logical = [group for group in groups_in(self.active) if isinstance(group, Computed)]
        inlined = _taken({group: group.writes(stale) for group in logical})
        wanted = _taken(needed_by(in_order(inlined, self.layout), marked))
        return in_order([*wanted, *passive], self.layout)


def build(
    program: Program,
    data: Mapping[str, np.ndarray],
    dialect: str,
    replaceable: Sequence[str] = (),
    joining_series: bool = False,
) -> Graph:
    """A long model is re-rolled. With `joining_series`, a group may hold scalars of many names: see `Nodes.variables`.

    If that fails, the statements are taken as they are written, so that any mistake is shown in its own place.
    """
    made, notes = run_data_block(program, data, dialect) if program.data_block else ({}, [])
    data = {**data, **made}
    if is_long(program):
        if joining_series and (series := Series(program, data, [*replaceable, *made])).members:
            with suppress(ModelError):
                graph = _graph(rerolled(series.indexed(program)), series.data, dialect, replaceable, made, notes)
                return replace(graph, variables=series.unpacked(graph.variables))
        with suppress(ModelError):
            return _graph(rerolled(program), data, dialect, replaceable, made, notes)
    return _graph(program, data, dialect, replaceable, made, notes)


def _graph(
    program: Program,
    data: Mapping[str, np.ndarray],
    dialect: str,
    replaceable: Sequence[str],
    made: Iterable[str],
    notes: list[str],
) -> Graph:
    """`made` names what the data block has added to the data."""
    scope, groups = translate(program, data, dialect, replaceable)
    for name in made:
        scope.variable(name)
    layout = scope.layout
    stages = with_zero_absorbing(_ordered(groups, layout), layout)
    bounds = CellBounds(layout, stages)
    notes = [*notes, *dict.fromkeys(filter(None, (choice.note(bounds) for choice in scope.gapped_choices)))]

    stated, logical, passive = _by_relevance(stages, layout)
    _refuse_informed_replicates(stated)
    inliner = Inliner(in_order(logical, layout), layout, bounds)
    factors = [piece for factor in stated for part in _parts(factor, bounds) for piece in inliner.expand(part)]
    _refuse_continuous_counts(factors, layout, bounds)
    stored = _taken(needed_by(in_order(inliner.pieces, layout), _cells_read(factors, layout)))
    active = in_order([*(factor.source for factor in stated), *logical], layout)
    return Graph(
        scope.variables, layout, bounds, active, in_order(passive, layout), factors, in_order(stored, layout), notes
    )


def _ordered(groups: Sequence[Nodes], layout: Layout) -> list[Stage[Nodes]]:
    try:
        return in_order(groups, layout)
    except ModelError:  # a cycle, which may pass through cells that an index can never choose
        return in_order(with_narrow_indices(groups, layout), layout)


def _taken(rows: Mapping[G, np.ndarray]) -> list[G]:
    return [group.take(marks) for group, marks in rows.items() if marks.any()]


def _cells_read(tables: Sequence[Nodes | Factor], layout: Layout) -> np.ndarray:
    cells = np.zeros(layout.size, bool)
    for read in (read for table in tables for read in table.reads):
        cells[read.cells] = True
    return cells


def _is_evidence(group: Nodes, stage: Stage) -> bool:
    """Whether a group's density says something about its parents, or cannot be left to a forward draw."""
    if not isinstance(group, Drawn):
        return False
    seen = group.observed or not np.isnan(group.variable.values[group.elements.items]).all()
    return seen or group.censored or stage.mutually_bounded or not group.can_be_drawn


def _by_relevance(stages: Sequence[Stage[Nodes]], layout: Layout) -> tuple[list[Factor], list[Computed], list[Nodes]]:
    """The factors of the active stochastic nodes, the active logical nodes, and the passive nodes."""
    evidence = [group for stage in stages for group in stage.groups if _is_evidence(group, stage)]
    informed = _cells_read(evidence, layout)
    for group in evidence:
        informed[group.cells.items] = True
    rows = needed_by(stages, informed) | {group: np.ones(group.size, bool) for group in evidence}
    drawn = _taken({group: marks for group, marks in rows.items() if isinstance(group, Drawn)})
    factors = [group.factor() for group in drawn]
    # A density may read hidden nodes of its own, such as a log determinant.
    informed |= _cells_read(factors, layout)
    rows |= {group: group.writes(informed) for group in rows if group.variable.hidden}
    logical = _taken({group: marks for group, marks in rows.items() if isinstance(group, Computed)})
    return factors, logical, _taken({group: ~marks for group, marks in rows.items()})


def _refuse_informed_replicates(factors: Sequence[Factor]) -> None:
    """OpenBUGS would send no likelihood back through one, whereas a stochastic node takes it."""
    for statement in (factor.statement for factor in factors):
        if isinstance(statement, Stochastic) and statement.is_replicate:
            message = f"{statement.target.name} is a replicate, so it cannot be data or have data that depend on it"
            raise ModelError(message, statement.span, hint="give it a distribution of its own with ~")


def _refuse_continuous_counts(factors: Sequence[Factor], layout: Layout, bounds: CellBounds) -> None:
    """A continuous node that must be a whole number could start at one, but would never move."""
    sampled = layout.gather("stochastic") & np.isnan(layout.gather("values"))
    for factor in factors:
        demands = {part: each for each in factor.conditions for part in conjuncts(each.holds)}
        for read in factor.reads:
            demand = demands.get(is_whole(read.load))
            if demand is None or not (cells := read.cells[sampled[read.cells]]).size:
                continue
            if not bounds.of_cells(cells[:1]).whole:
                message = f"{demand.wording}, but {layout.name_of(cells[0])} is continuous"
                hint = "pass it through round(), or give it a discrete prior"
                if isinstance(statement := factor.statement, Stochastic) and not isinstance(demand, OnValue):
                    hint += f"\nnote: {habit}" if (habit := on_bad_arguments(statement.distribution)) else ""
                raise ModelError(message, factor.statement.span, hint=hint)


def _parts(factor: Factor, bounds: CellBounds) -> Iterable[Factor]:
    is_multivariate = isinstance(factor.source.value, Tensor)
    return by_summand(bounds.simplified(factor, factor.reads)) if is_multivariate else [factor]
