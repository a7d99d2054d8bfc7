"""Split BUGS and R text into its lists, dumps and tables, and tell the data from the initial values."""

import re
from dataclasses import dataclass, field

from bugspy.data.dataset import Dataset, merge
from bugspy.data.parameters import NO_PARAMETERS, Parameters, Role, role_of_name
from bugspy.data.rectangular import HEADING, read_table
from bugspy.data.rlists import from_assignments, from_list, is_variable, names_in
from bugspy.data.rparser import ASSIGNMENT, RParser
from bugspy.data.rvalues import Entry, List
from bugspy.errors import DataError, Source, Span
from bugspy.syntax.text import code_of

_LIST = re.compile(r"(?:structure\s*\(\s*)?list\s*\(")
_CONTENT = re.compile(r"[^\s;]")
# A line of words, or the words before a list on its line. Rules such as ----- may stand around them.
_TITLE = re.compile(r"[-=*_\"]+[ \t]*(?=\n)|[-=*\" \t]*[^\W\d_][^\n=<~\[]*?(?:==+[ \t]*)?(?=\blist\s*\(|\n|$)")

_DATA = r"data(?![\w-])"
_INITS = r"(?:inits?(?![a-z])|initials\b|(?:initial|starting|start)[ _.]*(?:values?|points?)|chain\b)"


@dataclass
class _Section:
    """One list, one run of assignments or one table."""

    role: Role | None  # What its heading says.
    span: Span
    datasets: list[Dataset]
    is_table: bool = False
    assignments: list[Entry] = field(default_factory=list)


def holds_bugs_text(text: str) -> bool:
    """Whether a list, an assignment or a rectangular table begins one of the first lines."""
    lines = code_of(text[:100_000]).split("\n")
    starts = [line.strip() for line in lines if line.strip()][:20]
    return any(_LIST.search(line) or ASSIGNMENT.match(line) or HEADING.match(line) for line in starts)


def read_appendix(span: Span, parameters: Parameters = NO_PARAMETERS) -> tuple[Dataset, list[Dataset]]:
    """The data, and the initial values of each chain, that follow a model's closing brace."""
    data, inits = _by_role(_sections(span, parameters), "data", parameters)
    return merge(data), inits


def read_bugs_text(source: Source, wanted: Role, parameters: Parameters = NO_PARAMETERS) -> list[Dataset]:
    """The data or the initial values in a file, which may hold both under headings."""
    sections = _sections(Span(source, 0, len(source.text)), parameters)
    if len(sections) == 1:
        sections[0].role = wanted
    data, inits = _by_role(sections, wanted, parameters)
    found = data if wanted == "data" else inits
    if not found:
        what = "data" if wanted == "data" else "initial values"
        raise DataError(f"{source.name} holds no {what}", hint="check the file, and the headings in it")
    return found


def _by_role(sections: list[_Section], first: Role, parameters: Parameters) -> tuple[list[Dataset], list[Dataset]]:
    found: dict[Role, list[Dataset]] = {"data": [], "inits": []}
    role = first
    for section in sections:
        role = section.role or role
        if role == "data" and found["data"] and not section.role and not section.is_table:
            role = "inits" if all(parameters.are_started_by(each, found["data"]) for each in section.datasets) else role
        so_far = found[role]
        if section.is_table and so_far and not section.role:
            so_far[-1] = merge([so_far[-1], *section.datasets])
        elif role == "data" and (len(section.datasets) > 1 or (so_far and not section.role)):
            raise DataError(
                "it is unclear whether this holds more data or initial values",
                section.span,
                hint="put a line that says Data or Inits above each list",
            )
        else:
            so_far += section.datasets
    return found["data"], found["inits"]


def _sections(span: Span, parameters: Parameters) -> list[_Section]:
    source = span.source
    code = " " * span.start + code_of(span.text)
    sections: list[_Section] = []
    end = span.start
    while (start := _after_titles(source, code, end)) is not None:
        here, above = Span(source, start, start + 1), source.text[end:start]
        if HEADING.match(code, start):
            table, end = read_table(source, code, start)
            sections.append(_Section(_role(above), here, [table], is_table=True))
            continue
        title = _CONTENT.search(code, end, start)
        parser = RParser(source, code, start)
        entry, end = parser.entry(), parser.position
        if isinstance(entry.value, List) and _stands_alone(entry.name, entry.value, parameters):
            role = role_of_name(entry.name) or _role(above)
            sections.append(_Section(role, here, from_list(entry.value, code[start:end], parameters)))
            continue
        # Among assignments, a line of words is more likely a broken assignment than a title.
        if title and not _role(above):
            raise _stray(Span(source, *title.span()))
        # And their comments describe variables, so that only a bare heading starts something new.
        if not sections or not sections[-1].assignments or title or _bare_role(above):
            sections.append(_Section(_role(above), here, []))
        sections[-1].assignments.append(entry)
    for section in sections:
        section.datasets = section.datasets or [from_assignments(section.assignments, parameters)]
    return sections


def _stands_alone(name: str | None, value: List, parameters: Parameters) -> bool:
    """Whether a list is a set of data or of inits, and not just one more object in a dump."""
    if name is None or not value.is_plain:
        return name is None
    is_needed = any(map(parameters.wants, names_in(value))) and not is_variable(name, value, parameters)
    return is_needed or role_of_name(name) is not None


def _after_titles(source: Source, code: str, start: int) -> int | None:
    """Where the next list, assignment or table begins. Only a heading with nothing under it may end the text."""
    position = start
    while content := _CONTENT.search(code, position):
        position = content.start()
        if any(pattern.match(code, position) for pattern in (HEADING, _LIST, ASSIGNMENT)):
            return position
        title = _TITLE.match(code, position)
        if title is None:
            raise _stray(Span(source, position, position + 1))
        position = title.end()
    words = _CONTENT.search(code, start)
    if words and not _bare_role(code[start:].replace("\n", " ")):
        raise _stray(Span(source, *words.span()))
    return None


def _stray(span: Span) -> DataError:
    return DataError(
        "this is not part of a list, an assignment or a table",
        span,
        hint="write list(x = c(1, 2)), x <- c(1, 2), or columns headed x[]; begin a comment with #",
    )


def _bare_role(text: str) -> Role | None:
    """The role of the last line that is a heading and nothing else, such as `# Inits 2:`."""
    bare = re.findall(rf"(?im)^[\W_]*(?:({_DATA})|{_INITS}(?:[\W\d]*(?:for )?chain)?)[^a-z\n]*$", text)
    if not bare:
        return None
    return "data" if bare[-1] else "inits"


def _role(text: str) -> Role | None:
    """What the titles and comments above a section say that it holds."""
    if role := _bare_role(text):
        return role
    for line in reversed(text.lower().split("\n")):
        opening = re.sub(r"^[\W_]*(?:the |load )*", "", line)
        if re.match(_DATA, opening):
            return "data"
        if re.match(_INITS, opening) or (re.search(rf"\b{_INITS}", line) and not re.search(_DATA, line)):
            return "inits"
    return None
