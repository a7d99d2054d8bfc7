"""What a stored fit holds, and the checks on all that is read.

Files outlive releases. A new key must be optional, and readers ignore keys that they do not know. Any other change
needs a new VERSION, a reader that still takes every earlier one, and a new sample file among the tests.
"""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any, Literal, TypeVar

import numpy as np

from bugspy.archive import container
from bugspy.data import Dataset
from bugspy.errors import DataError, Source, UsageError
from bugspy.files import StrPath, check_writable, replacing
from bugspy.limits import require_count, require_memory
from bugspy.runner.padded import PaddedDraws
from bugspy.runner.recording import Batches, Concern, Moments, Recording
from bugspy.runner.snapshots import STREAMS, Snapshot
from bugspy.samplers.choices import Choice
from bugspy.sampling import Bookmark, Options
from bugspy.syntax.text import unreadable
from bugspy.syntax.tree import Dialect

FORMAT, VERSION = "bugspy fit", 2
COUNTS = ("chains", "burnin", "draws", "thin", "seed")

T = TypeVar("T")


@dataclass(frozen=True)
class Recipe:
    """The arguments of a Model."""

    source: Source
    data: Dataset
    dialect: Dialect | None
    samplers: Literal["auto", "classic"]


@dataclass(frozen=True)
class Stored:
    recipe: Recipe
    recording: Recording
    bookmark: Bookmark


def write(path: StrPath, stored: Stored) -> None:
    origins = [origin.source for origin in stored.recipe.data.origins.values()]
    check_writable(path, {source.name for source in (stored.recipe.source, *origins)})
    with replacing(path) as file:
        container.dump(_as_tree(stored), file)


def read(path: StrPath) -> Stored:
    """Nothing in the file is run, and nothing is compiled."""
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise DataError(f"{path} is not a stored fit", hint="make one with --save, --checkpoint or fit.save")
            require_memory(file.seek(0, 2), f"the contents of {path}", DataError)
            return _checked(path, file)
    except OSError as problem:
        raise unreadable(path, problem) from None


def _checked(path: StrPath, file: Any) -> Stored:
    try:
        tree = container.load(file)
        _require(tree["format"] == FORMAT, "it is of another format")
        if tree["version"] > VERSION:
            message = f"{path} is in version {tree['version']} of the format, and this release reads up to {VERSION}"
            raise DataError(message, hint="upgrade bugspy")
        return _from_tree(tree)
    except _DAMAGE as problem:
        cause = f"it lacks {problem}" if isinstance(problem, KeyError) else str(problem)
        hint = "a file of draws from --out holds no model; make a whole fit with --save, --checkpoint or fit.save"
        raise DataError(f"{path} is damaged, or is not a stored fit: {cause[:200]}", hint=hint) from None


_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, UsageError),
)


def _as_tree(stored: Stored) -> dict[str, Any]:
    recipe, recording, bookmark = stored.recipe, stored.recording, stored.bookmark
    options = bookmark.options
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": {
            "name": recipe.source.name,
            "text": recipe.source.text,
            "dialect": recipe.dialect,
            "samplers": recipe.samplers,
            "data": recipe.data.arrays,
            "labels": recipe.data.labels,
        },
        "options": {
            **{name: getattr(options, name) for name in COUNTS},
            "thinned": options.thinned,
            "monitor": options.monitor,
            "inits": [each.arrays for each in options.inits],
            "choices": [{"variables": each.variables, "sampler": each.sampler} for each in options.choices],
        },
        "results": {
            "kept": bookmark.kept,
            "draws": _each(_draws_as_tree, recording.draws),
            "defined": recording.defined,
            "sampled": recording.sampled,
            "moments": _each(_moments_as_tree, recording.moments),
            "labels": recording.labels,
            "burnin": recording.burnin,
            "interrupted": recording.interrupted,
            "notes": recording.notes,
            "schedule": recording.schedule,
            "concerns": [{"text": c.text, "variables": c.variables, "force": c.force} for c in recording.concerns],
        },
        "position": {
            "goal": bookmark.goal,
            "sweeps_since_draw": bookmark.sweeps_since_draw,
            "fingerprint": bookmark.fingerprint,
            "chains": [{"values": s.values, "streams": s.streams, "buffers": s.buffers} for s in bookmark.snapshots],
        },
    }


def _draws_as_tree(draws: np.ndarray | PaddedDraws) -> Any:
    if isinstance(draws, PaddedDraws):
        return {"columns": draws.columns, "varying": draws.varying, "constants": draws.constants}
    return draws


def _moments_as_tree(moments: Moments) -> dict[str, Any]:
    return {"mean": moments.mean, "sd": moments.sd, "batches": moments.batches and vars(moments.batches)}


def _from_tree(tree: dict[str, Any]) -> Stored:
    options, kept = _options(tree["options"]), _count(tree["results"]["kept"])
    return Stored(
        _recipe(tree["model"]), _recording(tree["results"], options, kept), _bookmark(tree["position"], options, kept)
    )


def _recipe(tree: dict[str, Any]) -> Recipe:
    _require(
        tree["dialect"] in (None, "bugs", "jags") and tree["samplers"] in ("auto", "classic"), "a setting is unknown"
    )
    data = Dataset(_each(_reals, tree["data"]), _each(_texts, tree["labels"]))
    return Recipe(Source(_text(tree["name"]), _text(tree["text"])), data, tree["dialect"], tree["samplers"])


def _options(tree: dict[str, Any]) -> Options:
    for name in COUNTS:
        _require(tree[name] is not None or name in ("burnin", "draws"), f"it gives no {name}")
        require_count(name, tree[name])
    thinned = _count(tree.get("thinned", 1))
    _require(thinned > 0 and tree["thin"] % thinned == 0, "its thinning is impossible")
    return Options(
        thinned=thinned,
        **{name: tree[name] for name in COUNTS},
        monitor=_optional(_texts, tree["monitor"]),
        inits=tuple(Dataset(_each(_reals, each)) for each in tree["inits"]),
        choices=tuple(Choice(_texts(each["variables"]), _optional(_text, each["sampler"])) for each in tree["choices"]),
    )


def _recording(tree: dict[str, Any], options: Options, kept: int) -> Recording:
    draws = _each(_draws, tree["draws"])
    moments = _each(lambda each: _moments(each, options.chains), tree["moments"])
    _require(kept > 0 or not moments, "it has moments of no draws")
    defined, sampled = _each(_marks, tree["defined"]), _each(_marks, tree["sampled"])
    labels = _each(lambda axes: tuple(_optional(_texts, axis) for axis in axes), tree["labels"])
    shapes = {name: marks.shape for name, marks in defined.items()}
    agreements = [
        *(sampled[name].shape == shape for name, shape in shapes.items()),
        *(array.shape == (options.chains, kept, *shapes[name]) for name, array in draws.items()),
        *(each.mean.shape == each.sd.shape == shapes[name] for name, each in moments.items()),
        *(_are_labels_for(axes, shapes[name]) for name, axes in labels.items() if name in [*draws, *moments]),
    ]
    _require(all(agreements), "the shapes of its arrays disagree")
    return Recording(
        draws,
        defined,
        sampled,
        moments,
        labels,
        _count(tree["burnin"]),
        options.thin,
        options.seed,
        bool(tree["interrupted"]),
        _texts(tree["notes"]),
        _text(tree["schedule"]),
        tuple(map(_concern, tree["concerns"])),
        options.monitor or (),
    )


def _draws(item: Any) -> Any:
    if not isinstance(item, dict):
        return _reals(item)
    draws = PaddedDraws(_reals(item["columns"]), _marks(item["varying"]), _reals(item["constants"]))
    fits = draws.columns.shape[2:] == (draws.varying.sum(),) and draws.constants.shape == draws.varying.shape
    _require(fits, "the shapes of its arrays disagree")
    return draws


def _moments(tree: dict[str, Any], chains: int) -> Moments:
    mean, sd = _reals(tree["mean"]), _reals(tree["sd"])
    if (own := tree.get("batches")) is None:
        return Moments(mean, sd)
    means, squares, sums = (tuple(map(_reals, own[key])) for key in ("means", "squares", "sums"))
    batches = Batches(_marks(own["varying"]), _count(own["count"]), means, squares, sums, _count(own["unbatched"]))
    cells = batches.varying.sum()
    agreements = [
        batches.varying.shape == mean.shape and len(means) == len(squares) == len(sums) == chains,
        0 < batches.count < 2**53 and len(sums[0]) > 0,
        *(each.shape == (cells,) for each in (*means, *squares)),
        *(each.shape == (len(sums[0]), cells) for each in sums),
    ]
    _require(all(agreements), "the shapes of its arrays disagree")
    return Moments(mean, sd, batches)


def _are_labels_for(axes: tuple[tuple[str, ...] | None, ...], shape: tuple[int, ...]) -> bool:
    return len(axes) == len(shape) and all(axis is None or len(axis) == n for axis, n in zip(axes, shape, strict=True))


def _concern(tree: dict[str, Any]) -> Concern:
    _require(tree["force"] in ("blocks", "delays", "warns", "explains"), "a warning is of an unknown kind")
    return Concern(_text(tree["text"]), _texts(tree["variables"]), tree["force"])


def _bookmark(tree: dict[str, Any], options: Options, kept: int) -> Bookmark:
    snapshots, goal = tuple(map(_snapshot, tree["chains"])), _optional(_count, tree["goal"])
    _require(len(snapshots) == options.chains or (not snapshots and goal is None), "it lacks a chain")
    _require(_count(tree["sweeps_since_draw"]) < options.thin, "a draw is overdue")
    return Bookmark(options, snapshots, _text(tree["fingerprint"]), kept, tree["sweeps_since_draw"], goal)


def _snapshot(tree: dict[str, Any]) -> Snapshot:
    streams = {name: _array(tree["streams"][name], np.uint64) for name in STREAMS}
    _require(all(words.shape == (4,) for words in streams.values()), "a random stream has the wrong size")
    return Snapshot(_each(_reals, tree["values"]), streams, tuple(_array(each, np.number) for each in tree["buffers"]))


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _each(reader: Callable[[Any], T], items: dict[str, Any]) -> dict[str, T]:
    return {name: reader(item) for name, item in items.items()}


def _optional(reader: Callable[[Any], T], item: Any) -> T | None:
    return None if item is None else reader(item)


def _count(item: Any) -> int:
    _require(isinstance(item, int) and 0 <= item < 2**63, "a count is not a whole number")
    return int(item)


def _text(item: Any) -> str:
    _require(isinstance(item, str), "a number or list stands where text should")
    return str(item)


def _texts(items: Any) -> tuple[str, ...]:
    return tuple(map(_text, items))


def _array(item: Any, kind: type) -> np.ndarray:
    _require(isinstance(item, np.ndarray) and np.issubdtype(item.dtype, kind), "an array has the wrong type")
    return np.asarray(item, order="C")


def _reals(item: Any) -> np.ndarray:
    return _array(item, np.float64)


def _marks(item: Any) -> np.ndarray:
    return _array(item, np.bool_)
