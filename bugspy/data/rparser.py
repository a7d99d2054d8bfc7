"""Parse R's notation for data, which `list(...)` files, `dump` and `dput` share. Nothing is evaluated.

This is a scanner and not a Lark grammar, so that a vector of a million numbers is converted in one step.
"""

import re
from contextlib import suppress

import numpy as np

from bugspy.data import cells
from bugspy.data.rsyntax import DESCRIPTIONS, NOT_DATA, QUOTED, end_of_expression, unquoted
from bugspy.data.rvalues import ATTRIBUTES, FUNCTIONS, BadCall, Entry, List, Opaque, Value, flat, scalar, sequence
from bugspy.errors import DataError, Source, Span

_MAX_DEPTH = 50

_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
# WinBUGS allows a line break after the point of .Data and .Dim.
ASSIGNMENT = re.compile(rf"({_NAME}|{QUOTED}|\.\s+D(?:ata|im))\s*(?:<-|=)")

_SPACE = re.compile(r"\s*")
_CALL = re.compile(rf"({_NAME})\s*\(")
_WORD = re.compile(rf"[-+]?{_NAME}")
_STRING = re.compile(QUOTED)
_NUMBER = re.compile(r"([-+]?\s*(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?(?![\w.])")
_ANYTHING = re.compile(r"[-+\w.]+|.|$")
_HEXADECIMAL = re.compile(r"([-+]?0x[0-9a-fA-F]+(?:\.[0-9a-fA-F]*)?(?:p[-+]?[0-9]{1,4})?)L?(?![\w.])")

_CONSTANTS = {
    **dict.fromkeys(("TRUE", "T"), 1.0),
    **dict.fromkeys(("FALSE", "F"), 0.0),
    **dict.fromkeys(("NA_real_", "NA_integer_", "NA_character_"), np.nan),
}
_ELEMENT_SPELLINGS = {"L,": ",", " TRUE,": " 1,", " FALSE,": " 0,", "NA_real_,": "NA,", "NA_integer_,": "NA,"}


class RParser:
    """A position in a text whose comments are blanked."""

    def __init__(self, source: Source, code: str, position: int) -> None:
        self.source, self.code, self.position = source, code, position
        self.open_calls: list[Span] = []
        self.variable: str | None = None

    def entry(self) -> Entry:
        """A value, with the `name =` or `name <-` before it if there is one."""
        named = self._take(ASSIGNMENT)
        if named is None:
            span = Span(self.source, self.position, self.position + 1)
            return Entry(None, self._value(), span)
        name, outer = unquoted(named[1]), self.variable
        is_attribute = self.open_calls and self.open_calls[-1].text.startswith("structure")
        if is_attribute and name not in (*ATTRIBUTES, ".Data"):
            return Entry(name, self._passed_over("an attribute"), Span(self.source, *named.span(1)))
        if not self.open_calls or self.open_calls[-1].text.startswith("list"):
            self.variable = name
        value = self._value()
        self.variable = outer
        return Entry(name, value, Span(self.source, *named.span(1)))

    def _value(self) -> Value:
        start = self._skip_space()
        if other := NOT_DATA.match(self.code, start):
            return self._passed_over(DESCRIPTIONS[str(other.lastgroup)])
        try:
            value = self._term()
            end = self.position
            if self._take_sign(":"):
                return sequence(value, self._term())
            self.position = end
            return value
        except BadCall as bad:
            raise self._error(bad.cause, Span(self.source, start, self.position), bad.hint) from None

    def _passed_over(self, description: str) -> Opaque:
        self.position = end_of_expression(self.code, self._skip_space(), in_call=bool(self.open_calls))
        return Opaque(description)

    def _term(self) -> Value:
        if number := self._take(_NUMBER):
            return scalar(float("".join(number[1].split())))
        if number := self._take(_HEXADECIMAL):
            with suppress(OverflowError):
                return scalar(float.fromhex(number[1]))
        if call := self._take(_CALL):
            return self._call(call[1], Span(self.source, *call.span()))
        if string := self._take(_STRING):
            return scalar(unquoted(string[0]))
        start = self.position
        if word := self._take(_WORD):
            if word[0] == "NULL":
                return flat(np.empty(0))
            if (constant := _CONSTANTS.get(word[0], cells.number(word[0]))) is not None:
                return scalar(constant)
        self.position = start
        raise self._unexpected("a number", "write numbers out in full, and NA for a missing value")

    def _call(self, function: str, opener: Span) -> Value:
        if function not in FUNCTIONS:
            hint = "data are read and never run; compute the values in R, and save them with dump() or dput()"
            raise self._error(f"{function}() cannot be used in data", opener, hint)
        if function == "c" and (values := self._plain_numbers()) is not None:
            return flat(values)
        if len(self.open_calls) == _MAX_DEPTH:
            raise self._error(f"this is nested more than {_MAX_DEPTH} levels deep", opener, "write one flat list")
        self.open_calls.append(opener)
        arguments: list[Entry] = []
        fault = None
        while not self._take_sign(")"):
            if function == "structure" and not arguments and self.code.startswith("list(", self.position):
                argument, fault = self._list_of_any_kind()
                arguments.append(argument)
            else:
                arguments.append(self.entry())
            if not self._take_sign(",") and not self.code.startswith(")", self.position):
                if fault:
                    raise fault
                raise self._unexpected("a comma or )", "separate values with commas, and close each parenthesis")
        self.open_calls.pop()
        if function == "c" and (inner := next((one for one in arguments if _is_whole_variable(one)), None)):
            raise self._error(f"this parenthesis is still open at {inner.name}", opener, "add the ) that ends it")
        if function == "c" and (other := next((one for one in arguments if isinstance(one.value, Opaque)), None)):
            return other.value
        value = FUNCTIONS[function](arguments)
        if fault and isinstance(value, List):
            if value.is_plain or value.is_frame:
                raise fault
            return Opaque(f"an object of class {value.classes[0]}")
        return value

    def _list_of_any_kind(self) -> tuple[Entry, DataError | None]:
        """A fitted model may hold any code, and its class comes last. So a fault in the list must wait for that."""
        start, depth, variable = self.position, len(self.open_calls), self.variable
        try:
            return self.entry(), None
        except DataError as fault:
            self.position, self.open_calls, self.variable = start, self.open_calls[:depth], variable
            self._passed_over("a list")
            return Entry(None, List(()), None), fault

    def _plain_numbers(self) -> np.ndarray | None:
        """The rest of a `c(...)` in one step, unless it holds more than numbers and NA."""
        end = self.code.find(")", self.position)
        if end < 0:
            return None
        line = f" {self.code[self.position : end].rstrip()},".replace("\n", " ")
        for spelling, plain in _ELEMENT_SPELLINGS.items():
            # The search for one character is by far the quicker, and usually settles it.
            line = line.replace(spelling, plain) if spelling[-2] in line else line
        values = cells.block(line[:-1], ",")
        if values is None:
            return None
        self.position = end + 1
        return values[0]

    def _skip_space(self) -> int:
        if space := _SPACE.match(self.code, self.position):
            self.position = space.end()
        return self.position

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.code, self._skip_space()):
            self.position = match.end()
        return match

    def _take_sign(self, sign: str) -> bool:
        found = self.code.startswith(sign, self._skip_space())
        self.position += found
        return found

    def _unexpected(self, wanted: str, hint: str) -> DataError:
        found = self._take(_ANYTHING)
        if found and found[0]:
            return self._error(f"expected {wanted}, found {found[0]!r}", Span(self.source, *found.span()), hint)
        if self.open_calls:
            return self._error("this parenthesis is never closed", self.open_calls[-1], "add the ) that ends it")
        end = len(self.code.rstrip())
        return self._error(f"expected {wanted}, but the text ends", Span(self.source, end, end), hint)

    def _error(self, cause: str, span: Span, hint: str) -> DataError:
        return DataError(f"in {self.variable}: {cause}" if self.variable else cause, span, hint=hint)


def _is_whole_variable(argument: Entry) -> bool:
    """In `c(1, 2, y = c(3, 4))`, the y is the next variable: R never names some elements and not their parts."""
    return (
        argument.name is not None
        and not isinstance(argument.value, Opaque)
        and getattr(argument.value, "shape", None) != ()
    )
