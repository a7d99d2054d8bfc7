"""R's serialisation format (R Internals, section 1.8), as a tree.

The rdata package parses it, but stops at some types that any workspace may hold, such as the base namespace that a
glm fit refers to. Nothing after an unknown type could be found, so those types are added here.
"""

import bz2
import gzip
import lzma
import re
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType
from rdata.parser._ascii import ParserASCII
from rdata.parser._binary import ParserBinary
from rdata.parser._parser import BYTECODE_SPECIAL_SET, Parser, parse_r_object_info
from rdata.parser._xdr import ParserXDR

_DECOMPRESSORS = {b"\x1f\x8b": gzip.decompress, b"BZ": bz2.decompress, b"\xfd7": lzma.decompress}
_HEADER = re.compile(rb"(?:RD[ABX][23]\r?\n)?([ABX])\r?\n")

_PAIRLIST, _WEAK_REFERENCE, _RAW, _S4, _PERSISTENT, _PACKAGE = 2, 23, 24, 25, 247, 248
_BASE_NAMESPACE, _UNBOUND = 250, 252
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10


def parse(contents: bytes) -> RData:
    """Compact vectors are left as they are stored."""
    contents = _DECOMPRESSORS.get(contents[:2], bytes)(contents)
    if (header := _HEADER.match(contents)) is None:
        raise ValueError("it does not begin as one")
    kind: Any = {b"X": _PortableParser, b"B": _NativeParser, b"A": _TextParser}[header[1]]
    body = memoryview(contents)[header.end() :]
    parser = kind(body, expand_altrep=False, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed


class _CompleteParser(Parser):
    _unread: int | None = None  # Flags that have been looked at, and are left for rdata.

    def parse_int(self) -> int:
        number, self._unread = self._unread, None
        return super().parse_int() if number is None else number

    def _parse_array(self, dtype: Any) -> Any:
        length = self.parse_int()
        if len(values := self._parse_array_values(dtype, length)) != length:
            raise ValueError("it is cut short")
        return values

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET:
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags = self.parse_int()
        if flags & 255 == _PAIRLIST:
            return self._pairlist(flags, references)
        if flags & 255 in (_WEAK_REFERENCE, _RAW, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            return self._passed_over(flags, references)
        self._unread = flags
        # A compiled function among the constants of another has its own table of repeated parts.
        return super().parse_R_object(references)

    def _pairlist(self, flags: int, references: list[RObject]) -> RObject:
        """In a loop, since a workspace is a pairlist and may have more variables than Python allows calls."""
        links = []
        while flags & 255 == _PAIRLIST:
            attributes = self.parse_R_object(references) if flags & _HAS_ATTRIBUTES else None
            tag = self.parse_R_object(references) if flags & _HAS_TAG else None
            links.append((parse_r_object_info(flags), self.parse_R_object(references), attributes, tag))
            flags = self.parse_int()
        self._unread = flags
        rest = self.parse_R_object(references)
        for info, first, attributes, tag in reversed(links):
            rest = RObject(info, (first, rest), attributes, tag)
        return rest

    def _passed_over(self, flags: int, references: list[RObject]) -> RObject:
        kind, stand_in = flags & 255, RObject(parse_r_object_info(_S4), None, None)
        if kind == _RAW:
            self._skip_bytes(self.parse_int())
        if kind in (_PERSISTENT, _PACKAGE):  # A zero, and then a vector of names.
            self.parse_int()
            self._parse_vector_value(references)
        if kind in (_PERSISTENT, _PACKAGE, _WEAK_REFERENCE):
            references.append(stand_in)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return stand_in

    def _skip_bytes(self, count: int) -> None:
        self.parse_string(count)


class _PortableParser(_CompleteParser, ParserXDR):
    pass


class _NativeParser(_CompleteParser, ParserBinary):
    pass


class _TextParser(_CompleteParser, ParserASCII):
    def _skip_bytes(self, count: int) -> None:
        for _ in range(count):
            if not self._readline():
                raise ValueError("it is cut short")
