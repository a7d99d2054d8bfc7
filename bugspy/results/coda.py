"""CODA files, as JAGS and WinBUGS write them and R's coda reads them: an index, and one file for each chain."""

import itertools
import re
import warnings
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from bugspy.errors import DataError
from bugspy.files import StrPath, replacing
from bugspy.limits import require_memory
from bugspy.results.quantities import Quantities, Variable
from bugspy.runner.recording import UNKNOWN_SEED, Recording

_INDEX_NAME = re.compile(r"(.*)(?:index\.txt|\.ind)$", re.IGNORECASE)
_ENTRY = re.compile(r"\s*([^\s\[]+)(?:\[([1-9]\d*(?:,\s*[1-9]\d*)*)\])?\s+(\d+)\s+(\d+)\s*")


def paths_of(stem: StrPath, chains: int) -> list[str]:
    return [f"{stem}index.txt", *(f"{stem}chain{number}.txt" for number in range(1, chains + 1))]


def write(quantities: Quantities, stem: StrPath) -> None:
    recording, length = quantities.recording, quantities.length
    # The first index runs fastest, and labels give way to numbers, which hold no spaces.
    cells = [
        (Variable(name, kept.defined, ()), tuple(cell[::-1]))
        for name, kept in quantities.kept.items()
        for cell in np.argwhere(kept.defined.T).tolist()
    ]
    index, *chains = paths_of(stem, quantities.chains)
    # A float's repr is the shortest text that reads back as the same number.
    lines = "".join(f"{recording.burnin + 1 + recording.thin * draw}  %r\n" for draw in range(length)).encode()
    for chain, path in enumerate(chains):
        with replacing(path) as file:
            for variable, cell in cells:
                place: tuple[int | slice, ...] = (chain, slice(None), *cell)
                text = lines % tuple(recording.draws[variable.name][place].tolist())
                file.write(text.replace(b"nan", b"NA").replace(b"inf", b"Inf"))
    with replacing(index) as file:
        for number, (variable, cell) in enumerate(cells):
            name = f"{variable.name}[{','.join(str(k + 1) for k in cell)}]" if cell else variable.name
            file.write(f"{name} {number * length + 1} {(number + 1) * length}\n".encode())


def _index_at(path: StrPath) -> Path:
    """From its own name, its stem, or a folder that has only one."""
    if _INDEX_NAME.fullmatch(str(path)):
        return Path(path)
    found = [index for ending in ("index.txt", "Index.txt", ".ind") if (index := Path(f"{path}{ending}")).is_file()]
    if not found and Path(path).is_dir():
        found = sorted(each for each in Path(path).iterdir() if _INDEX_NAME.fullmatch(each.name))
        if len(found) > 1:
            raise DataError(f"{path} has several CODA indices", hint=f"name one, such as {found[0]}")
    return found[0] if found else Path(f"{path}index.txt")


def files_of(path: StrPath, others: Sequence[StrPath]) -> tuple[Path, list[Path]]:
    """The index and the chains. Among several files the index comes first, unless its name gives it away."""
    if others:
        index, *chains = sorted(map(Path, [path, *others]), key=lambda each: not _INDEX_NAME.fullmatch(each.name))
        return index, chains
    index = _index_at(path)
    stem = _INDEX_NAME.sub(r"\1", str(index))
    for pattern in ("{}chain{}.txt", "{}Chain{}.txt", "{}{}.txt", "{}{}.out"):
        numbered = (Path(pattern.format(stem, number)) for number in itertools.count(1))
        if chains := list(itertools.takewhile(Path.is_file, numbered)):
            return index, chains
    return index, [single] if (single := Path(f"{stem}.out")).is_file() else []


def read(path: StrPath, chain_paths: Sequence[StrPath] = ()) -> Recording:
    """Where names differ in thinning or length, only the iterations that they all have are kept."""
    index, chains = files_of(path, chain_paths)
    entries = _entries(index)
    if not chains:
        raise DataError(f"there is no chain file beside {index}", hint="name the chain files after the index")
    tables = [_table(chain, max(rows.stop for *_, rows in entries)) for chain in chains]
    iterations = [table[rows, 0] for table in tables for *_, rows in entries]
    common = reduce(lambda a, b: a if np.array_equal(a, b) else np.intersect1d(a, b), iterations)
    if not common.size:
        raise DataError(f"the names in {index} have no iteration in common")
    shapes: dict[str, tuple[int, ...]] = {}
    for name, cell, _ in entries:
        if len(shapes.setdefault(name, cell)) != len(cell):
            raise DataError(f"{index} gives {name} with different numbers of indices")
        shapes[name] = tuple(max(extent, k + 1) for extent, k in zip(shapes[name], cell, strict=True))
    size = 8.0 * len(chains) * len(common) * sum(np.prod(shape, dtype=float) for shape in shapes.values())
    require_memory(size, f"the arrays of {index}", DataError)
    draws = {name: np.full((len(chains), len(common), *shape), np.nan) for name, shape in shapes.items()}
    defined = {name: np.zeros(shape, bool) for name, shape in shapes.items()}
    for (chain, table), (name, cell, rows) in itertools.product(enumerate(tables), entries):
        draws[name][(chain, slice(None), *cell)] = table[rows, 1][np.searchsorted(table[rows, 0], common)]
        defined[name][cell] = True
    is_cut = any(len(own) > len(common) for own in iterations)
    notes = (f"only the {len(common):,} iterations that every name has are used",) if is_cut else ()
    thin, sampled = int(np.diff(common)[0]) if len(common) > 1 else 1, {n: np.zeros_like(m) for n, m in defined.items()}
    return Recording(draws, defined, sampled, {}, {}, max(0, int(common[0]) - 1), thin, UNKNOWN_SEED, False, notes)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as problem:
        raise DataError(f"cannot read {path}: {problem.strerror}") from None


def _entries(index: Path) -> list[tuple[str, tuple[int, ...], slice]]:
    entries = []
    for number, line in enumerate(_text(index).splitlines(), 1):
        if (found := _ENTRY.fullmatch(line)) and 0 < int(found[3]) <= int(found[4]):
            cell = tuple(int(k) - 1 for k in found[2].split(",")) if found[2] else ()
            entries.append((found[1], cell, slice(int(found[3]) - 1, int(found[4]))))
        elif line.strip():
            raise DataError(f"{index}:{number} is not a line of a CODA index", hint="each is like: beta[2] 1001 2000")
    if not entries:
        raise DataError(f"{index} is empty")
    return entries


def _table(chain: Path, rows: int) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is refused below
            table = np.loadtxt(re.sub(r"\bNA\b", "nan", _text(chain)).splitlines(), ndmin=2)
    except ValueError as problem:
        raise DataError(f"{chain} is not a CODA chain: {problem}") from None
    if table.shape[1] != 2 or len(table) < rows or not np.isfinite(table[:, 0]).all():
        raise DataError(
            f"{chain} should have {rows:,} lines, each an iteration and a value", hint="it may be cut short"
        )
    return table
