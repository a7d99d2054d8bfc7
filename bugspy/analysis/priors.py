"""New priors and new logical nodes, as edits to a model's text, so that the result is an ordinary model."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bugspy.analysis.editing import computed_from
from bugspy.analysis.generative import names_of, parsed
from bugspy.analysis.reporting import listed
from bugspy.errors import Source, Span, UsageError
from bugspy.graph.stages import groups_in
from bugspy.syntax.brackets import split_model
from bugspy.syntax.text import code_of
from bugspy.syntax.tree import Call, Expression, Logical, Number, Range, Reference, Statement, Stochastic, walk

if TYPE_CHECKING:
    from bugspy.model import Model

Edits = dict[Span, str]

# How to get an operation's unknown argument back from its result {0} and its other argument {1}. Roots are positive.
INVERSES = {
    ("+", 0): "({0} - {1})",
    ("+", 1): "({0} - {1})",
    ("-", 0): "({0} + {1})",
    ("-", 1): "({1} - {0})",
    ("*", 0): "({0} / {1})",
    ("*", 1): "({0} / {1})",
    ("/", 0): "({0} * {1})",
    ("/", 1): "({1} / {0})",
    ("^", 0): "pow({0}, 1 / {1})",
    ("pow", 0): "pow({0}, 1 / {1})",
    ("^", 1): "(log({0}) / log({1}))",
    ("pow", 1): "(log({0}) / log({1}))",
    ("neg", 0): "(-{0})",
    ("sqrt", 0): "pow({0}, 2)",
    ("exp", 0): "log({0})",
    ("log", 0): "exp({0})",
    ("ilogit", 0): "logit({0})",
    ("logit", 0): "ilogit({0})",
    ("phi", 0): "probit({0})",
    ("probit", 0): "phi({0})",
    ("icloglog", 0): "cloglog({0})",
    ("cloglog", 0): "icloglog({0})",
    ("inverse", 0): "inverse({0})",
}


def with_priors(model: "Model", texts: Sequence[str]) -> "Model":
    given, edits, additions = _statements(model, texts, "<prior>"), Edits(), list[str]()
    variables, spelled_out = model.structure.variables, {statement.target.name for statement in given}
    defined = {statement.target.name for statement in model.program.statements}
    wanted = {node.name for statement in given for node in _references_in(statement)}
    singled_out: dict[Statement, list[int]] = {}
    for new in given:
        name = new.target.name
        if name not in defined and name in wanted:  # a hyperparameter that another of them introduces
            additions.append(_text(new))
            continue
        names_of(name, defined, "defined by the model")
        if (variables[name].known & variables[name].stochastic).any():
            raise UsageError(f"{name} is observed, so its distribution is a likelihood, not a prior", new.span)
        if found := _pass_that_defines(new, model):
            singled_out.setdefault(found[0], []).append(found[1])
            additions.append(_text(new))
            continue
        for old in _replaced_by(new, model):
            edits[old.span] = _text(new) if new.target.indices else _text(new, old.target)
            if isinstance(old, Logical) and isinstance(new, Stochastic):
                _turn_round(old, old.span, model, spelled_out, edits)
    for old, passes in singled_out.items():
        additions += _other_passes(old, edits.get(old.span, _text(old)), sorted(passes))
        edits[old.span] = ""
    return _edited(model, edits, additions)


def with_nodes(model: "Model", texts: Sequence[str]) -> "Model":
    _statements(model, texts, "<node>", loops=True)
    return _edited(model, {}, texts)


def _statements(model: "Model", texts: Sequence[str], name: str, loops: bool = False) -> tuple[Statement, ...]:
    statements = parsed("\n".join(texts), name, model.dialect or "jags")
    for statement in statements:
        if statement.loops and not loops:
            hint = f"leave the loop out: {statement.target.name} ~ ... applies to each element"
            raise UsageError("a new prior takes the loops of the one that it replaces", statement.span, hint=hint)
    return statements


def _references_in(statement: Statement) -> Iterator[Reference]:
    root = statement.value if isinstance(statement, Logical) else statement.distribution
    return (node for node in walk(root) if isinstance(node, Reference))


def _text(statement: Statement, target: Reference | None = None) -> str:
    """Perhaps with another left side."""
    if target is None:
        return statement.span.text
    text, own = statement.span.source.text, statement.target.span
    return text[statement.span.start : own.start] + target.span.text + text[own.end : statement.span.end]


def _tight(reference: Expression) -> str:
    return "".join(reference.span.text.split())


def _pass_that_defines(new: Statement, model: "Model") -> tuple[Statement, int] | None:
    """For a new b[2]: the prior of b[j] in a single loop, if j takes that value."""
    match new.target.indices:
        case (Number(value),) if value == int(value):
            for group in groups_in([*model.structure.active, *model.structure.passive]):
                old = group.statement
                if isinstance(old, Stochastic) and len(old.loops) == 1 and isinstance(old.loops[0].over, Range):
                    counter = old.loops[0].counter
                    if _tight(old.target) == f"{new.target.name}[{counter}]" and value in group.counters[counter]:
                        return old, int(value)
    return None


def _other_passes(old: Statement, text: str, passes: Sequence[int]) -> list[str]:
    (loop,) = old.loops
    assert isinstance(loop.over, Range)
    firsts = [_written(loop.over.first), *(str(k + 1) for k in passes)]
    lasts = [*(str(k - 1) for k in passes), _written(loop.over.last)]
    return [f"for ({loop.counter} in {first}:{last}) {{ {text} }}" for first, last in zip(firsts, lasts, strict=True)]


def _replaced_by(new: Statement, model: "Model") -> list[Statement]:
    """A bare name stands for all its priors, and leaves alone a corner constraint such as b[1] <- 0."""
    own = [each for each in model.program.statements if each.target.name == new.target.name]
    if not new.target.indices:
        return [each for each in own if isinstance(each, Stochastic)] or own
    if not (same := [each for each in own if _tight(each.target) == _tight(new.target)]):
        hint = f"the model has {listed(each.target.span.text for each in own)}; a bare name replaces them all"
        raise UsageError(f"no statement defines just {new.target.span.text}", new.target.span, hint=hint)
    return same


def _turn_round(old: Logical, place: Span, model: "Model", spelled_out: set[str], edits: Edits) -> None:
    """`old` computed its target from one unknown. That unknown is now computed from the target, and loses its prior."""
    stochastic = {s.target.name for s in model.program.statements if isinstance(s, Stochastic)}
    unknown = computed_from(model.program, (n for n in stochastic if not model.structure.variables[n].known.all()))
    parents = {_tight(node): node for node in _references_in(old) if node.name in unknown}
    if not parents or any(parent.name in spelled_out for parent in parents.values()):
        return
    parent = next(iter(parents.values()))
    sources = [each for each in model.program.statements if each.target.name == parent.name]
    sources = [each for each in sources if _tight(each.target) == _tight(parent)] or sources
    formula = _solved(old.value, old.target.span.text, parent) if len(parents) == len(sources) == 1 else None
    if formula is None:
        message = f"a prior on {old.target.name} cannot replace that on {listed(parents)}: this cannot be solved for it"
        raise UsageError(message, old.span, hint=f"give its new definition too, as in '{parent.span.text} <- ...'")
    edits[place] += f"; {parent.span.text} <- {formula}"
    edits.setdefault(sources[0].span, "")
    if isinstance(sources[0], Logical):
        _turn_round(sources[0], place, model, spelled_out, edits)


def _solved(formula: Expression, result: str, unknown: Reference) -> str | None:
    """The unknown, given that the formula equals the result."""
    if not isinstance(formula, Call):
        return result
    arguments = formula.arguments
    inside = [any(isinstance(n, Reference) and n.name == unknown.name for n in walk(each)) for each in arguments]
    if formula.name == "*" and _written(arguments[0]) == _written(arguments[1]):
        return _solved(arguments[0], f"sqrt({result})", unknown)
    if sum(inside) > 1 or (template := INVERSES.get((formula.name, inside.index(True)))) is None:
        return None
    others = [_written(each) for each, holds in zip(arguments, inside, strict=True) if not holds]
    return _solved(arguments[inside.index(True)], template.format(result, *others), unknown)


def _written(node: Expression) -> str:
    """A span may leave out brackets that the tree implies, so this puts them all in."""
    if not isinstance(node, Call):
        return f"({node.value!r})" if isinstance(node, Number) and node.value < 0 else _tight(node)
    parts = list(map(_written, node.arguments))
    if node.name == "neg":
        return f"(-{parts[0]})"
    return f"{node.name}({', '.join(parts)})" if node.name[0].isalpha() else f"({f' {node.name} '.join(parts)})"


def _edited(model: "Model", edits: Edits, additions: Sequence[str]) -> "Model":
    return type(model)(edited_source(model, edits, additions), model.data, model.dialect, model.samplers)


def edited_source(model: "Model", edits: Edits, additions: Sequence[str] = ()) -> Source:
    """The data and initial values after the closing brace are left out."""
    source = model.source
    code = code_of(source.text)
    brace = code.rindex("}", 0, split_model(source, code)[0])
    text = source.text[:brace] + "".join(f"\n  {addition}\n" for addition in additions) + "}\n"
    for span, replacement in sorted(edits.items(), key=lambda edit: -edit[0].start):
        text = text[: span.start] + replacement + text[span.end :]
    return Source(source.name.removesuffix(" (edited)") + " (edited)", text)
