"""A parsed model meets its data: the dialect that it is read in, its graph, and what the user should know."""

from bugspy.data import Dataset
from bugspy.errors import BugsError, ModelError
from bugspy.graph.graph import Graph, build
from bugspy.graph.habits import notes_on_precisions
from bugspy.graph.names import notes_on_labels, unused_data
from bugspy.syntax import ParsedModel
from bugspy.syntax.tree import Dialect, Program


def read(parsed: ParsedModel, data: Dataset, dialect: Dialect | None) -> tuple[Dialect | None, Graph]:
    """With the dialect open, refuse only where the two readings are different models that both compile."""
    if dialect is not None or not parsed.ambiguities:
        try:
            return dialect, build(
                parsed.reading(dialect or "jags"), data.arrays, dialect or "jags", joining_series=True
            )
        except BugsError as error:
            if parsed.ambiguities:
                _suggest_other_dialect(error, parsed, data, "jags" if dialect == "bugs" else "bugs")
            raise
    graphs: dict[Dialect, Graph] = {}
    errors = []
    for each in ("jags", "bugs"):
        try:
            graphs[each] = build(parsed.reading(each), data.arrays, each, joining_series=True)
        except BugsError as error:
            errors.append(error)
    if not graphs:
        raise errors[-1]
    if len(graphs) == 2:
        span, as_bugs, as_jags = (getattr(parsed.ambiguities[0], part) for part in ("span", "as_bugs", "as_jags"))
        message = f"WinBUGS and OpenBUGS read this as {as_bugs}, and JAGS as {as_jags}"
        raise ModelError(
            message, span, hint="write the one that you mean, or choose with --dialect bugs or --dialect jags"
        )
    return graphs.popitem()


def _suggest_other_dialect(error: BugsError, parsed: ParsedModel, data: Dataset, other: Dialect) -> None:
    """Replace the hint of each fault that the other dialect's reading does not have."""
    try:
        build(parsed.reading(other), data.arrays, other)
        remaining = set()
    except BugsError as rival:
        remaining = {(each.span, each.message) for each in (rival, *rival.others)}
    for fault in (error, *error.others):
        if (fault.span, fault.message) not in remaining:
            above = [each for each in parsed.ambiguities if fault.span and each.span.start < fault.span.end]
            nearest = above[-1] if above else parsed.ambiguities[0]
            fault.hint = (
                f"on line {nearest.span.line}, WinBUGS and OpenBUGS read {nearest.span.text} as {nearest.as_bugs}, "
                f"and JAGS as {nearest.as_jags}; write the one that you mean, or run with --dialect {other}"
            )


def notes_on(program: Program, data: Dataset, graph: Graph) -> tuple[str, ...]:
    unused = unused_data(program, data, graph.variables)
    notes = [f"the model does not use {', '.join(unused)} from the data"] if unused else []
    return (*notes, *graph.notes, *notes_on_precisions(program), *notes_on_labels(data, unused))


def notes_on_replaced(printed: Dataset, data: Dataset) -> tuple[str, ...]:
    replaced = ", ".join(data.differing_from(printed))
    return (f"the data given for {replaced} replace those in the model file",) if replaced else ()
