"""The parts of R's notation that are only passed over or unquoted: code, formulas and strings."""

import re

QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`"""

# How dump() and dput() begin the objects that hold no data.
NOT_DATA = re.compile(
    r"(?P<function>(?:function|\\|\.Primitive)\s*\()"
    r"|(?P<call>(?:quote|expression|pairlist|as\.pairlist)\s*\()"
    r"|(?P<object>(?:new|as\.raw|raw|complex)\s*\(|<(?:environment|pointer|S4 object))"
    r"|(?P<complex>(?:[-+]?[\d.]++(?:e[-+]?\d+)?)?[-+]?[\d.]*+(?:e[-+]?\d+)?(?<=\d)i\b|NA_complex_)"
    r'|(?P<formula>(?:[^~,;()\n"\'`]|`[^`\n]*`|\([^()\n"\'`]{0,200}+\))*+~)'
)
DESCRIPTIONS = {
    "function": "a function",
    "call": "a piece of code",
    "object": "an object that is not an array of numbers",
    "complex": "a complex number",
    "formula": "a formula",
}

_TOKEN = re.compile(rf"{QUOTED}|(?:\b(?:function|if|for|while)|\\)\s*\(|[][(){{}},;\n]")
_UNFINISHED = re.compile(r"(?:[-+*/^~&|=%:$]|\belse)\s*$")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}


def end_of_expression(code: str, start: int, in_call: bool) -> int:
    """Where an expression ends: at a comma or bracket that is not its own, or outside a call at a complete line."""
    opened: list[str] = []
    complete_from = start  # What follows the head of a function or an `if` is still to come.
    for token in _TOKEN.finditer(code, start):
        sign = token[0][-1]
        if sign in "([{":
            opened.append(token[0])
        elif sign in ")]}" and opened:
            if len(opened.pop()) > 1:
                complete_from = token.end()
        elif not opened and sign in ")]},;":
            return token.start()
        elif not opened and sign == "\n" and not in_call:
            last = code[max(complete_from, token.start() - 200) : token.start()]
            if last.strip() and not _UNFINISHED.search(last):
                return token.start()
    return len(code)


def unquoted(text: str) -> str:
    """A string's own characters, or a name without its spaces."""

    def character(escape: re.Match[str]) -> str:
        return _CONTROLS.get(escape[3], escape[3]) if escape[3] else chr(int(escape[1] or escape[2], 16))

    return _ESCAPE.sub(character, text[1:-1]) if text[0] in "\"'`" else "".join(text.split())
