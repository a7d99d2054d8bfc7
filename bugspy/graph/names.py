"""What can be told from names alone: which are unknown, which data go unused, and which axes have labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bugspy.data import Dataset
from bugspy.data.parameters import Parameters
from bugspy.errors import DataError, ModelError, did_you_mean, raise_together
from bugspy.graph import habits
from bugspy.graph.variables import Variable
from bugspy.library.distribution import DISTRIBUTIONS
from bugspy.library.registry import FUNCTIONS, Registry
from bugspy.library.tensor import Misuse
from bugspy.syntax.tree import Call, Expression, Program, Reference, Statement, Stochastic, right_side, walk

Axis = tuple[str, int]  # a variable's name, and the number of one of its axes

LOOKALIKES_SHOWN = 5
_INCIDENTAL = re.compile(r"[\s\x00-\x1f\u200b\ufeff]|[.,;]+$")  # spaces, unseen characters and a final stop


def _expressions(statement: Statement, with_loops: bool = True) -> Iterator[Expression]:
    ranges = [loop.over for loop in statement.loops] if with_loops else []
    for root in (*ranges, *statement.target.indices, *right_side(statement)):
        yield from walk(root)


def references(statement: Statement, with_loops: bool = True) -> Iterator[Reference]:
    """The variables that a statement uses."""
    counters = {loop.counter for loop in statement.loops}
    for node in _expressions(statement, with_loops):
        if isinstance(node, Reference) and (node.indices or node.name not in counters):
            yield node


def used_names(statements: Sequence[Statement]) -> set[str]:
    return {reference.name for statement in statements for reference in references(statement)}


def parameters_in(program: Program) -> Parameters:
    statements = program.statements
    stochastic = frozenset(each.target.name for each in statements if isinstance(each, Stochastic))
    defined = {each.target.name for each in statements}
    children = {each.target.name for each in statements if not defined.isdisjoint(used_names([each]))}
    everything = [*statements, *program.data_block]
    mentions = [*_in_declarations(program), *(one for each in everything for one in (each.target, *references(each)))]
    drawn = {each.target.name for each in everything if isinstance(each, Stochastic)}
    computed = {each.target.name for each in everything} - drawn
    return Parameters(
        stochastic,
        roots=(stochastic - children) & used_names(statements),
        wanted=frozenset(each.name for each in mentions) - computed,
        matrices=frozenset(each.name for each in mentions if len(each.indices) == 2),
    )


def _bad_call(call: Call, registry: Registry, other: Registry) -> ModelError | None:
    try:
        registry.find(call.name, len(call.arguments), "jags")
    except Misuse as misuse:
        hint = misuse.hint
        if any(meaning.takes(len(call.arguments)) for meaning in other.meanings.get(call.name, ())):
            hint = f"{call.name} is a {other.noun}: use it after {'~' if other is DISTRIBUTIONS else '<-'}"
        hint = habits.on_bad_call(call, registry is DISTRIBUTIONS) or hint
        hint = hint or "check its spelling, or define it in Python with bugspy.extend"
        return ModelError(misuse.message, call.span, hint=hint)
    return None


def _unknown_name(reference: Reference, program: Program, data: Mapping[str, np.ndarray]) -> ModelError:
    targets = [statement.target.name for statement in program.statements]
    hint = did_you_mean(reference.name, [*targets, *data]) or habits.on_unknown_name(reference.name)
    hint = hint or "give it in the data, or define it with ~ or <-"
    wanted = used_names(program.statements) | set(data)
    stochastic = [statement.target.name for statement in program.statements if isinstance(statement, Stochastic)]
    if idle := [name for name in dict.fromkeys(stochastic) if name not in wanted]:
        priors = "priors" if len(idle) > 1 else "a prior"
        hint += f"\nnote: nothing uses {' and '.join(idle)}, which the model gives {priors}"
    return ModelError(f"{reference.name} is neither data nor defined in the model", reference.span, hint=hint)


def _in_declarations(program: Program) -> list[Reference]:
    sizes = [node for each in program.declarations for index in each.indices for node in walk(index)]
    return [node for node in sizes if isinstance(node, Reference)]


def check_names(program: Program, data: Mapping[str, np.ndarray]) -> None:
    """Report every unknown variable, function and distribution at once."""
    errors: dict[object, ModelError | None] = {}
    wanted = _in_declarations(program)
    for statement in program.statements:
        wanted += references(statement)
        for node in _expressions(statement):
            if isinstance(node, Call):
                errors.setdefault(node.span, _bad_call(node, FUNCTIONS, DISTRIBUTIONS))
        if isinstance(statement, Stochastic) and not statement.is_replicate:
            errors[statement.span] = _bad_call(statement.distribution, DISTRIBUTIONS, FUNCTIONS)
    defined = {statement.target.name for statement in program.statements} | set(data)
    for reference in wanted:
        if reference.name not in defined and reference.name not in errors:
            errors[reference.name] = _unknown_name(reference, program, data)
    raise_together(sorted(filter(None, errors.values()), key=lambda error: error.span.start if error.span else 0))


def unused_data(program: Program, data: Dataset, variables: Mapping[str, Variable]) -> list[str]:
    """The data that the model never names. One that was surely meant for an unobserved variable is an error."""
    statements = [*program.statements, *program.data_block]
    used = used_names(statements)
    named = used | {each.name for each in (*_in_declarations(program), *(each.target for each in statements))}
    unused = [name for name in data.arrays if name not in named]
    for statement in program.statements:
        name = statement.target.name
        if not isinstance(statement, Stochastic) or name in data.arrays or variables[name].known.any():
            continue
        for given in unused:
            # A slip of one letter counts only against a node that has no other purpose than to be observed.
            alike = _plain(given) == _plain(name) or (name not in used and _one_slip_apart(_plain(given), _plain(name)))
            if alike and (data.arrays[given].size > 1) == (variables[name].size > 1):
                message = f"the data give {given}, which the model does not use, and leave {name} unobserved"
                hint = f"rename one of them; if {name} is meant to be unobserved, remove {given} from the data"
                raise DataError(message, statement.target.span, f"did you mean {given}?", hint)
    return unused


def notes_on_labels(data: Dataset, unused: Sequence[str]) -> Iterator[str]:
    """Labels that look like one category typed in two ways. They stay apart, as the genotypes AA and Aa must."""
    for name in (name for name in data.labels if name not in unused):
        spellings = defaultdict(list)
        for label in data.labels[name]:
            spellings[_INCIDENTAL.sub("", unicodedata.normalize("NFKC", label).casefold())].append(label)
        if alike := [" and ".join(map(repr, labels)) for labels in spellings.values() if len(labels) > 1]:
            shown = "; ".join(alike[:LOOKALIKES_SHOWN]) + "; and others" * (len(alike) > LOOKALIKES_SHOWN)
            yield f"in {name}, {shown} are separate categories; if they mean the same, spell them alike"


def _plain(name: str) -> str:
    return re.sub(r"[._ ]", "", name).casefold()


def _one_slip_apart(a: str, b: str) -> bool:
    """One letter added, lost, changed or swapped with the next, in a name long enough for that to be a slip."""
    shorter_a, shorter_b = ({word, *(word[:k] + word[k + 1 :] for k in range(len(word)))} for word in (a, b))
    same_digits = re.sub(r"\D", "", a) == re.sub(r"\D", "", b)
    return min(len(a), len(b)) >= 4 and same_digits and not shorter_a.isdisjoint(shorter_b)


def axis_labels(
    program: Program, data: Dataset, variables: Mapping[str, Variable]
) -> dict[str, tuple[tuple[str, ...] | None, ...]]:
    """An axis takes the labels of a categorical variable that indexes it, as in `rate[ward[i]]`.

    It passes them to the axes that share a counter with it in a statement, as in `odds[k] <- exp(effect[k])`.
    """
    found: dict[Axis, set[tuple[str, ...]]] = defaultdict(set)
    sharing: dict[tuple[int, str], list[Axis]] = defaultdict(list)
    for number, statement in enumerate(program.statements):
        for axis, index in _named_indices(statement, variables):
            if not index.indices and index.name in (loop.counter for loop in statement.loops):
                sharing[number, index.name].append(axis)
            elif index.name in data.labels:
                found[axis].add(data.labels[index.name])
    while offers := _offers(found, sharing.values()):
        found.update(offers)

    def labels_of(name: str, axis: int, length: int) -> tuple[str, ...] | None:
        labels, *rivals = found.get((name, axis)) or [()]
        # The last levels of a factor may go unused.
        return labels[:length] if not rivals and len(labels) >= length else None

    names = dict.fromkeys(name for name, _ in found)
    return {name: tuple(labels_of(name, *each) for each in enumerate(variables[name].shape)) for name in names}


def _named_indices(statement: Statement, variables: Mapping[str, Variable]) -> Iterator[tuple[Axis, Reference]]:
    for reference in (statement.target, *references(statement)):
        if reference.name in variables and len(reference.indices) == len(variables[reference.name].shape):
            for axis, index in enumerate(reference.indices):
                if isinstance(index, Reference):
                    yield (reference.name, axis), index


def _offers(
    found: Mapping[Axis, set[tuple[str, ...]]], sharing: Iterable[list[Axis]]
) -> dict[Axis, set[tuple[str, ...]]]:
    """For each axis without labels, those of the axes that share a counter with it."""
    offers: dict[Axis, set[tuple[str, ...]]] = defaultdict(set)
    for axes in sharing:
        if labels := {each for axis in axes for each in found.get(axis, ())}:
            for axis in (axis for axis in axes if axis not in found):
                offers[axis] |= labels
    return offers
