"""Dates and times. Every format gives them as text, so that one table has the same values however it was saved."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

EPOCH = datetime(1970, 1, 1)

_FORMS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d%b%Y", "%b %Y", "%B %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def label_of(moment: date) -> str:
    """As R and pandas write it in a table: midnight is left out, unless there is a time zone."""
    if isinstance(moment, datetime) and moment.tzinfo is None and moment.time() == time():
        moment = moment.date()
    return str(moment)


def readings(labels: Sequence[str]) -> set[tuple[float, ...]]:
    """The days since 1970 of the labels, under each way to read them all as dates. Other text has no reading."""
    if _ISO.match(labels[0]):
        with suppress(ValueError, OverflowError):
            return {tuple(_days(datetime.fromisoformat(label)) for label in labels)}
    found = set()
    for form in _FORMS if any(map(str.isdigit, labels[0])) else ():
        with suppress(ValueError):
            found.add(tuple(_days(_parsed(label, form)) for label in labels))
    return found


def _parsed(label: str, form: str) -> datetime:
    words = re.sub(r"[-/., ]+", " ", label)
    clock = _CLOCKS[min(words.count(":"), 2) + 2 * words.upper().endswith((" AM", " PM"))]
    return datetime.strptime(words, form + clock)


def _days(moment: datetime) -> float:
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)) / timedelta(days=1)
