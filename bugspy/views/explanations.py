"""What the sampler knows of a node: the factors of its full conditional, their closed form, and its update."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from textwrap import indent
from typing import TYPE_CHECKING

import numpy as np

from bugspy.graph.network import role_of
from bugspy.graph.variables import Variable
from bugspy.samplers.blanket import Blanket
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.conditional import Sites
from bugspy.samplers.update import Update
from bugspy.syntax.rerolling import MOST_WRITTEN_BY_HAND
from bugspy.syntax.tree import Statement
from bugspy.views.formulas import ClosedForm, ClosedForms, is_exact
from bugspy.views.plates import tidy
from bugspy.views.selection import Selection, select

if TYPE_CHECKING:
    from bugspy.model import Model

STATEMENTS_SHOWN = 10  # of very many


@dataclass(frozen=True)
class Explanation:
    """`factors` counts the nodes of each statement that enter the conditional. Printing gives the whole account."""

    factors: dict[Statement, int]
    closed_forms: list[ClosedForm]
    updates: list[Update]
    text: str

    def __repr__(self) -> str:
        return self.text


def _line(statement: Statement) -> str:
    return f"line {statement.span.line}: {tidy(statement.span)}"


def _first_few(lines: list[str]) -> list[str]:
    """A program may have written thousands of statements."""
    if len(lines) <= MOST_WRITTEN_BY_HAND:
        return lines
    return [*lines[:STATEMENTS_SHOWN], f"and {len(lines) - STATEMENTS_SHOWN:,} more statements"]


def _section(title: str, lines: list[str]) -> str:
    return f"{title}\n" + indent("\n".join(dict.fromkeys(lines)), "  ") if lines else ""


class Explainer:
    def __init__(self, model: "Model") -> None:
        self._model, self._closed_forms = model, ClosedForms(model)

    @cached_property
    def _textbook(self) -> list[Update]:
        """The first schedule's updates, with the one-node updates that any of its blocks stand in for."""
        updates = list(self._model.plan.schedules[0])
        return updates if all(map(_is_by_rule, updates)) else classic_updates(self._model.structure)

    def __call__(self, name: str) -> Explanation:
        selection, plan = select(self._model, name), self._model.plan
        variable, cells = selection.variable, selection.cells
        role, count = role_of(variable, selection.flat), len(selection.flat)
        statements = [each for each in self._model.program.statements if each.target.name == variable.name]
        heading = f"{name} is {role}" + f" ({count:,} values)" * (count > 1) + "."
        updates = [update for update in plan if np.isin(cells, update.cells).any()]
        (forms, exact), factors = self._forms(selection), self._factors(cells) if updates else {}
        others = [
            f'in the plan "{schedule.name}": {title}'
            for schedule in plan.schedules[1:]
            for title, alike in _by_title(schedule, cells).items()
            if alike[0].name not in {own.name for own in updates}
        ]
        sections = [
            _section(heading, _first_few(list(map(_line, statements)))) or f"{heading} It comes from the data.",
            _section(
                "Its full conditional is proportional to the product of:",
                _first_few([f"{_line(each)}  ({nodes:,} node{'s' * (nodes != 1)})" for each, nodes in factors.items()]),
            ),
            _section("In closed form:", _written(forms, variable, exact)),
            *(_account(title, alike) for title, alike in _by_title(updates, cells).items()),
            _section("Warm-up may choose another sampler instead:", others),
            "" if updates else "No sampler updates it." + " It is computed from its parents." * (role == "logical"),
        ]
        return Explanation(factors, forms, updates, "\n\n".join(filter(None, sections)))

    def _factors(self, cells: np.ndarray) -> dict[Statement, int]:
        graph, sites = self._model.structure, Sites.one_each(cells[~self._model.structure.known[cells]])
        changed = Blanket(graph, sites.row, sites.relation).changed
        counts: Counter[Statement] = Counter()
        for source in graph.drawn:
            nodes = source.writes(changed)
            for factor in (factor for factor in graph.factors if factor.source is source):
                rows = np.broadcast_to(factor.node.known, factor.size)
                for read in factor.reads:
                    nodes[rows[read.touches(changed)]] = True
            if source.statement.copies:
                counts.update(map(source.statement_of, np.flatnonzero(nodes).tolist()))
            elif nodes.any():
                counts[source.statement] += int(nodes.sum())
        return dict(counts)

    def _forms(self, selection: Selection) -> tuple[list[ClosedForm], int]:
        """With the number of elements that are drawn exactly."""
        forms, count = [], 0
        for update in filter(is_exact, self._textbook):
            if (flat := selection.flat[: len(selection.cells)][np.isin(selection.cells, update.cells)]).size:
                forms += self._closed_forms.of(selection.variable.name, flat, update)
                count += flat.size
        return forms, count


def _written(forms: list[ClosedForm], variable: Variable, count: int) -> list[str]:
    """`count` elements have a form. One that serves only some of them says which."""
    lines = []
    for form in forms:
        first, last = map(variable.element_name, form.flat[[0, -1]])
        has_counter = any(index.strip().isidentifier() for index in re.split(r"[][,]", form.node)[1:-1])
        scope = f"\n  (for {len(form.flat):,} elements, from {first} to {last})"
        lines.append(str(form) + scope * (has_counter and len(form.flat) < count))
    if left := max(count - sum(len(form.flat) for form in forms), 0):
        lines.append(f"({left:,} more elements: name one to see its own)" if forms else "(none in the model's names)")
    return lines


def _is_by_rule(update: Update) -> bool:
    return hasattr(update, "conditional") or hasattr(update, "group")


def _by_title(updates: Iterable[Update], cells: np.ndarray) -> dict[str, list[Update]]:
    """Those that move any of the cells, by a sampler's name, what it moves, and its reason."""
    groups: dict[tuple[str, str], list[Update]] = {}
    for update in (update for update in updates if np.isin(cells, update.cells).any()):
        groups.setdefault((update.name, update.reason), []).append(update)
    titles = {}
    for (name, reason), alike in groups.items():
        count = np.isin(cells, np.concatenate([update.cells for update in alike])).sum()
        share = f" (for {count:,} of {len(cells):,} values)" * bool(count < len(cells))
        variables = dict.fromkeys(variable for update in alike for variable in update.variables)
        company = f" (moving {', '.join(variables)})" * (len(variables) > 1)
        titles[f"{name}{share}{company}, because {reason}"] = alike
    return titles


def _account(title: str, updates: list[Update]) -> str:
    title = f"Sampler: {title}."
    refusals = [
        f"not {rule}: {refusal.reason}" + (f" (line {refusal.span.line})" if refusal.span else "")
        for update in updates
        for rule, refusal in update.declined
    ]
    return _section(title, refusals) or title
