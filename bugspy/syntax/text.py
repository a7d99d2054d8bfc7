"""Files to text, and text to the plain form that the parsers read."""

import os
import re
from pathlib import Path

from bs4.dammit import UnicodeDammit

from bugspy.errors import BugsError, Source, did_you_mean
from bugspy.limits import BYTES_PER_CHARACTER, MAX_FILE_BYTES, require_memory

# A byte-order mark decides, and otherwise the first of these that fits. Statistical detectors misjudge short files.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")

# What word processors and PDF files leave in pasted text. One character stands for one, so that spans still hold.
_TYPOGRAPHY = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
    " ": "\u00a0\u2009\u200b\u202f\ufeff",
    "~": "\u02dc\u223c",
    "*": "\u2217",
    '"': "\u201c\u201d",
}
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|"[^"\n]*"|`[^`\n]*`|#.*|/\*(?s:.*?)\*/')


def read_source(path: str | os.PathLike[str]) -> Source:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, whatever its line ends."""
    try:
        contents = bytes(_contents(path))
    except OSError as error:
        raise unreadable(path, error) from None
    text = (contents and UnicodeDammit(contents, user_encodings=_ENCODINGS).unicode_markup) or ""
    if "\0" in text:
        hint = "save it as plain text in UTF-8 (from Excel, as CSV UTF-8; from WinBUGS, as .txt and not .odc)"
        raise BugsError(f"{os.fspath(path)} is not plain text: it holds zero bytes", hint=hint)
    return with_plain_line_ends(Source(os.fspath(path), text))


def _contents(path: str | os.PathLike[str]) -> bytearray:
    """Read in parts, because a pipe or a device does not tell its size, and may have no end."""
    contents = bytearray()
    with open(path, "rb") as file:
        stated = os.fstat(file.fileno()).st_size
        while part := file.read(1 << 20):
            contents += part
            size, hint = max(stated, len(contents)), "large data are best given as a .npz file"
            if size > MAX_FILE_BYTES:
                raise BugsError(f"{os.fspath(path)} is longer than the limit of {MAX_FILE_BYTES:,} bytes", hint=hint)
            require_memory(BYTES_PER_CHARACTER * size, f"the contents of {os.fspath(path)}", BugsError, hint=hint)
    return contents


def unreadable(path: str | os.PathLike[str], error: OSError) -> BugsError:
    """The error for a file that the system cannot open."""
    file = Path(path)
    neighbours = file.parent.glob("*") if isinstance(error, FileNotFoundError) else ()
    hint = did_you_mean(file.name, (neighbour.name for neighbour in neighbours))
    return BugsError(
        f"cannot read {os.fspath(path)}: {(error.strerror or str(error)).lower()}",
        hint=hint or "give the path of a file that you can read",
    )


def with_plain_line_ends(source: Source) -> Source:
    """A source as `read_source` would give it, for text that comes from a Python string."""
    text = source.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return source if text == source.text else Source(source.name, text)


def without_typography(text: str) -> str:
    """The text with ASCII in place of typographic dashes, spaces and the like."""
    if not text.isascii():
        for plain, fancy in _TYPOGRAPHY.items():
            for character in fancy:
                text = text.replace(character, plain)
    return text


def code_of(text: str) -> str:
    """The text without typography and with its comments blanked. Every character keeps its place."""
    text = without_typography(text)
    if "#" not in text and "/*" not in text:
        return text
    return _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] in '"`' else _blank(match[0]), text)


def _blank(comment: str) -> str:
    return "\n".join(" " * len(line) for line in comment.split("\n"))
