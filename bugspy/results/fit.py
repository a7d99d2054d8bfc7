"""The outcome of sampling."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bugspy.results import coda, exports, frames
from bugspy.results.convergence import Convergence
from bugspy.results.quantities import Quantities, UnknownName
from bugspy.results.summary import Row, Summary
from bugspy.results.verdict import monitor_for, verdict
from bugspy.runner.recording import UNKNOWN_SEED, Concern, Recording

RUNNING_FIELDS = ("mean", "sd", "mcse", "ess_bulk", "rhat")


class Fit(Mapping[str, np.ndarray]):
    """Draws by variable, shaped (chain, draw, ...), with diagnostics that are computed when first asked for."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._quantities = Quantities(recording)

    def __getitem__(self, name: str) -> np.ndarray:
        """The draws of a variable (`beta`) or of one cell (`beta[2]`, `rate[north]`), counting from one."""
        if name in self.recording.draws:
            return np.asarray(self.recording.draws[name])
        variable = self._quantities.variable_of(name)
        if variable.name in self.recording.moments:
            hint = f'monitor it by name, or see its running mean and sd in fit.recording.moments["{variable.name}"]'
            raise UnknownName(f"{variable.name} was too large to keep", hint=hint)
        index: tuple[slice | int, ...] = (slice(None), slice(None), *variable.cell_of(name))
        return np.asarray(self.recording.draws[variable.name][index])

    def __contains__(self, name: object) -> bool:
        return name in self.recording.draws or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.recording.draws)

    def __len__(self) -> int:
        return len(self.recording.draws)

    def __repr__(self) -> str:
        return f"<Fit of {', '.join(self)}: chains={self._quantities.chains}, draws={self._quantities.length}>"

    def __str__(self) -> str:
        return f"{self.summary()}\n\n{self.verdict}".lstrip("\n")

    def summary(self) -> Summary:
        """Estimates and diagnostics for each quantity: print it, or take a row by name."""
        return self._summary

    @property
    def converged(self) -> bool:
        """Whether no node is stuck, and all that vary have R-hat at most 1.01 and bulk and tail ESS at least 1,000."""
        return self.convergence.converged

    @property
    def verdict(self) -> str:
        """In plain words: what holds, or what fails and what to try."""
        return verdict(self.convergence, self.recording.concerns)

    @property
    def failing(self) -> tuple[str, ...]:
        """The variables in which some quantity fails the convergence test."""
        return self.convergence.failing

    @property
    def usable(self) -> tuple[str, ...]:
        """The variables that vary and have converged, even if others fail. There are none if the run is in doubt."""
        return self.convergence.usable

    @property
    def passing_monitor(self) -> tuple[str, ...]:
        """A value of `monitor` with which the run would pass: what was kept of the `usable` variables."""
        return monitor_for(self.convergence, self.usable)

    @property
    def shortfall(self) -> float:
        """Roughly the factor by which the run must grow. It is finite, and at most 1 when more draws are not needed."""
        return self.convergence.shortfall

    @property
    def worst_rhat(self) -> float:
        """The largest R-hat, at least 1. It is infinite when a node is stuck or the draws are too few."""
        return self.convergence.worst_rhat

    def to_json(self) -> dict[str, Any]:
        """The run, the verdict and the summary as strict JSON values: None stands for NaN and infinity."""
        recording = self.recording
        columns = [field.name for field in fields(Row) if field.name != "name"]
        return {
            "chains": self._quantities.chains,
            "draws": self._quantities.length,
            "burnin": int(recording.burnin),
            "thin": int(recording.thin),
            "seed": None if recording.seed == UNKNOWN_SEED else int(recording.seed),
            "interrupted": recording.interrupted,
            "converged": self.converged,
            "verdict": self.verdict,
            "failing": list(self.failing),
            "usable": list(self.usable),
            "passing_monitor": list(self.passing_monitor),
            "notes": list(recording.notes),
            "summary": {
                name: {column: _strict(getattr(row, column)) for column in columns}
                for name, row in self.summary().items()
            },
            "moments": {
                name: {field: _strict_lists(figures[field]) for field in RUNNING_FIELDS if field in figures}
                for name, figures in self.summary().running.items()
            },
        }

    def write(self, path: exports.StrPath) -> None:
        """Save the draws: as one array per variable (.npz), one column per quantity (.csv), or for ArviZ (.nc)."""
        exports.write(self._quantities, path, self.to_arviz)

    def write_coda(self, stem: exports.StrPath) -> None:
        """Save the draws for R's coda, as STEMindex.txt, STEMchain1.txt and so on."""
        coda.write(self._quantities, stem)

    def to_pandas(self) -> Any:
        """A data frame with a column for each quantity, indexed by chain and draw."""
        return frames.draws_frame(self._quantities)

    def to_arviz(self) -> Any:
        """An xarray DataTree with the draws as its posterior group."""
        return frames.posterior_tree(self.recording)

    def remark(self, text: str) -> None:
        """Add a line to the verdict, which changes none of the diagnostics."""
        self.recording = replace(self.recording, concerns=(*self.recording.concerns, Concern(text, (), "warns")))

    @cached_property
    def convergence(self) -> Convergence:
        """The diagnostics behind the verdict, by variable."""
        return Convergence(self._quantities)

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self._quantities, self.convergence)


def read_coda(path: exports.StrPath, chains: Sequence[exports.StrPath] = ()) -> Fit:
    """Draws from CODA files. `path` is their stem or the index; the chains' files are found beside it, unless given."""
    return Fit(coda.read(path, chains))


def _strict(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _strict_lists(values: np.ndarray) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
