"""R's .rds and .RData files, as the same values that its text gives. Nothing in them is run.

The rdata package's own conversion is not used, as it fails on objects that need not be read.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bugspy.data.dataset import Dataset
from bugspy.data.parameters import Parameters, Role, role_of_name
from bugspy.data.rlists import lists_in, variables_of
from bugspy.data.rvalues import (
    ATTRIBUTES,
    BadCall,
    Entry,
    List,
    Opaque,
    Value,
    Vector,
    flat,
    usable_size,
    with_attributes,
)
from bugspy.errors import BugsError, DataError
from bugspy.syntax.text import unreadable

_DESCRIPTIONS = {"CLO": "a function", "BUILTIN": "a function", "LANG": "a piece of code", "CPLX": "a complex number"}
_LATIN_1, _UTF_8 = 1 << 2, 1 << 3  # The bits in which R marks a string's encoding.


def read_r_file(path: Path, role: Role, parameters: Parameters) -> list[Dataset]:
    """The variables of a saved workspace, list or data frame. A lone array takes the name of its file."""
    try:
        import rdata  # noqa: F401

        from bugspy.data import rserial
    except ImportError:
        hint = "in bugspy's folder, run: pip install '.[r]'"
        raise DataError(f"reading {path} needs the rdata package", hint=hint) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rserial.parse(path.read_bytes())
        saved = _Converter(parsed.extra.encoding or "utf-8").value(parsed.object)
    except BugsError:
        raise
    except Exception as error:  # rdata has no error type of its own.
        if isinstance(error, OSError) and error.errno:
            raise unreadable(path, error) from None
        hint = "save just the model's data, as a named list or a data frame with saveRDS(), or with save()"
        raise DataError(f"cannot read {path} as an R file: {str(error) or 'it is damaged'}", hint=hint) from None
    if not isinstance(saved, List) or saved.is_frame:
        saved = List((Entry(path.stem, saved, None),))
    if not any(entry.name or isinstance(entry.value, List) for entry in saved.entries):
        raise DataError(f"the list in {path} has no names", hint="name its elements as the model does")
    return [variables_of(each, parameters) for each in (_sets_of_inits(saved) if role == "inits" else [saved])]


def _sets_of_inits(saved: List) -> list[List]:
    """One list for each chain. In a workspace, the lists that are named as inits stand for the whole."""
    named = [
        each.value for each in saved.entries if isinstance(each.value, List) and role_of_name(each.name) == "inits"
    ]
    inner = named or lists_in(saved)
    return [each for part in inner for each in _sets_of_inits(part)] if inner else [saved]


class _Converter:
    """From the tree of rdata's parser, whose nodes are R's internal types (R Internals, sections 1.1 and 1.8)."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding

    def value(self, node: Any) -> Value:
        node = _resolved(node)
        attributes = node.value[2] if _type(node) == "ALTREP" else node.attributes
        try:
            value = self._bare(node)
            if isinstance(value, Opaque):
                return value
            if isinstance(value, Vector) and value.shape == (1,):  # R has no scalars, only vectors of length one.
                value = Vector(value.values, ())
            pairs = self._pairs(attributes)
            return with_attributes(value, {name: self.value(each) for name, each in pairs if name in ATTRIBUTES})
        except BadCall as bad:
            return Opaque(f"damaged: {bad.cause}")

    def _bare(self, node: Any) -> Value:
        match _type(node):
            case "LGL" | "INT" | "REAL":
                return flat(np.ma.filled(node.value.astype(np.float64), np.nan))
            case "STR":
                return flat(np.array([self._text(each) for each in node.value], object))
            case "NILVALUE":
                return flat(np.empty(0))
            case "VEC":
                return List(tuple(Entry(None, self.value(each), None) for each in node.value))
            case "LIST":
                return List(tuple(Entry(name, self.value(each), None) for name, each in self._pairs(node)))
            case "ALTREP":
                return self._expanded(self._name(node.value[0].value[0]), node.value[1])
        return Opaque(_DESCRIPTIONS.get(_type(node), "an object that is not an array of numbers"))

    def _expanded(self, form: str, state: Any) -> Value:
        """A vector that R keeps in a compact form. rdata's own expansion cuts a falling sequence short."""
        if form in ("compact_intseq", "compact_realseq"):
            count, first, step = state.value
            return flat(first + step * np.arange(usable_size(count)))
        if not form.startswith("wrap_") and form != "deferred_string":
            return Opaque(f"a vector in the form {form}, which only its own package can read")
        inner = self._bare(_resolved(state.value[0]))
        if form == "deferred_string" and isinstance(inner, Vector):  # as.character of numbers
            return flat(np.array([None if each != each else f"{each:.15g}" for each in inner.values.tolist()], object))
        return inner

    def _pairs(self, node: Any) -> Iterator[tuple[str, Any]]:
        """The names and values of a pairlist, which is how attributes and workspaces are kept."""
        while node is not None and _type(node) == "LIST":
            yield self._name(node.tag) if node.tag else "", node.value[0]
            node = node.value[1]

    def _name(self, symbol: Any) -> str:
        return self._text(_resolved(symbol).value) or ""

    def _text(self, node: Any) -> str | None:
        encoding = "utf-8" if node.info.gp & _UTF_8 else "cp1252" if node.info.gp & _LATIN_1 else self._encoding
        return None if node.value is None else node.value.decode(encoding, "backslashreplace")


def _type(node: Any) -> str:
    return str(node.info.type.name)


def _resolved(node: Any) -> Any:
    return node.referenced_object if _type(node) == "REF" else node
