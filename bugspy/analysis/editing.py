"""Changes to a model's statements, and which names depend on which."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from bugspy.graph.names import references
from bugspy.syntax.tree import Call, Expression, Logical, Program, Range, Reference, Statement

AS_FITTED = " as fitted"  # no name in a model has a space

Change = Callable[[Expression], Expression | None]


def changed(node: Expression, change: Change) -> Expression:
    """From the top down, stopping wherever `change` gives a replacement."""
    if (found := change(node)) is not None:
        return found
    match node:
        case Reference():
            return replace(node, indices=tuple(index and changed(index, change) for index in node.indices))
        case Call():
            return replace(node, arguments=tuple(changed(argument, change) for argument in node.arguments))
        case Range():
            return replace(node, first=changed(node.first, change), last=changed(node.last, change))
    return node


def rewritten(statement: Statement, change: Change) -> Statement:
    """With its right side changed."""
    if isinstance(statement, Logical):
        return replace(statement, value=changed(statement.value, change))
    call, bounds = statement.distribution, statement.bounds
    if bounds:
        lower, upper = (end and changed(end, change) for end in (bounds.lower, bounds.upper))
        bounds = replace(bounds, lower=lower, upper=upper)
    arguments = tuple(changed(argument, change) for argument in call.arguments)
    return replace(statement, distribution=replace(call, arguments=arguments), bounds=bounds)


def as_fitted(names: Collection[str]) -> Change:
    """The change that turns these names into those of their copies from the fit."""

    def change(node: Expression) -> Expression | None:
        if not isinstance(node, Reference) or node.name not in names:
            return None
        return Reference(node.name + AS_FITTED, tuple(i and changed(i, change) for i in node.indices), node.span)

    return change


def fitted_copy(statement: Statement) -> Statement:
    """The statement with every variable in it replaced by its copy from the fit."""
    change = as_fitted({statement.target.name, *(each.name for each in references(statement))})
    loops = tuple(replace(loop, over=changed(loop.over, change)) for loop in statement.loops)
    target = change(statement.target)
    assert isinstance(target, Reference)
    return replace(rewritten(statement, change), target=target, loops=loops)


def written(name: str) -> str:
    """The name that the model has for a variable, or for a copy of it."""
    return name.partition(" ")[0]


def uses(statement: Statement, names: Collection[str]) -> bool:
    return any(reference.name in names for reference in references(statement, with_loops=False))


def computed_from(program: Program, sources: Iterable[str]) -> set[str]:
    """The sources, and the logical variables whose values depend on them."""
    reached, logical = set(sources), [s for s in (*program.data_block, *program.statements) if isinstance(s, Logical)]
    while more := {s.target.name for s in logical if uses(s, reached)} - reached:
        reached |= more
    return reached


def ancestors(statements: Sequence[Statement], names: Iterable[str]) -> set[str]:
    """The names, and all that their statements depend on."""
    parents = defaultdict[str, set[str]](set)
    for statement in statements:
        parents[statement.target.name] |= {each.name for each in references(statement)}
    reached, latest = set[str](), set(names)
    while latest:
        reached |= latest
        latest = set().union(*(parents[name] for name in latest)) - reached
    return reached
