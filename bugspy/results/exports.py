"""Draws as files. A file appears whole or not at all."""

import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bugspy.errors import UsageError
from bugspy.files import StrPath, check_writable, replacing
from bugspy.results import frames
from bugspy.results.quantities import BATCH_VALUES, Quantities


def check_destination(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse a path that draws cannot or must not be written to, before any time is spent on sampling."""
    check_writable(path, inputs)
    if Path(path).suffix.lower() == ".nc":
        frames.require_netcdf()
    elif Path(path).suffix.lower() not in _WRITERS:
        raise UsageError(f"cannot write {path}: unknown format", hint="end the name with .npz, .csv or .nc")


def write(quantities: Quantities, path: StrPath, as_tree: Callable[[], Any]) -> None:
    check_destination(path)
    with replacing(path) as file:
        if writer := _WRITERS.get(Path(path).suffix.lower()):
            writer(quantities, file)
        else:
            frames.write_netcdf(as_tree(), file)


def _write_npz(quantities: Quantities, file: BinaryIO) -> None:
    # np.savez takes names as keywords, so it cannot save a variable called `file` or `allow_pickle`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, draws in quantities.arrays():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, draws)


def _write_csv(quantities: Quantities, file: BinaryIO) -> None:
    # No BUGS name begins with a dot, so these two cannot clash with a variable.
    file.write(",".join(map(_as_text, [".chain", ".draw", *quantities.names])).encode() + b"\n")
    width = len(quantities.names)
    line = b"%d,%d" + b",%r" * width + b"\n"
    step = max(1, BATCH_VALUES // (width + 2))
    for chain in range(quantities.chains):
        for start in range(0, quantities.length, step):
            stop = min(start + step, quantities.length)
            columns = [np.full((stop - start, 1), chain + 1), np.arange(start + 1, stop + 1)[:, None]]
            for name, variable in quantities.kept.items():
                draws = quantities.recording.draws[name][chain : chain + 1, start:stop]
                columns.append(draws[:, :, variable.defined][0])
            lines = line * (stop - start) % tuple(np.hstack(columns).ravel().tolist())
            # R, pandas and NumPy all read these spellings.
            file.write(lines.replace(b"nan", b"NaN").replace(b"inf", b"Inf"))


def _as_text(heading: str) -> str:
    """A CSV field that a spreadsheet neither splits nor runs as a formula."""
    guard = "'" if heading.lstrip().startswith(("=", "+", "-", "@")) else ""
    return '"' + guard + heading.replace('"', '""') + '"'


_WRITERS = {".npz": _write_npz, ".csv": _write_csv}
