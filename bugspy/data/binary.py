"""NumPy's .npz files, which are never unpickled."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from bugspy.data.dataset import Dataset
from bugspy.data.objects import from_mapping
from bugspy.errors import DataError
from bugspy.limits import require_memory
from bugspy.syntax.text import unreadable


def read_npz(path: Path) -> list[Dataset]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            require_memory(2 * unpacked, f"the data in {path}", DataError)
            arrays = dict(archive)
    except OSError as error:
        raise unreadable(path, error) from None
    except (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        hint = "save arrays of numbers or text by name, as in numpy.savez(file, y=y), with NaN for missing values"
        raise DataError(f"cannot read {path}: {error}", hint=hint) from None
    return [from_mapping(arrays)]
