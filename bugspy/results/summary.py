"""The posterior summary: one row of estimates and diagnostics for each quantity."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bugspy.results.convergence import Convergence
from bugspy.results.estimates import estimate
from bugspy.results.frames import rows_frame
from bugspy.results.layout import align, show, show_quantiles
from bugspy.results.quantities import Quantities, UnknownName, Variable
from bugspy.runner.recording import UNKNOWN_SEED

HEADINGS = ("", "mean", "sd", "MCSE", "2.5%", "50%", "97.5%", "bulk ESS", "tail ESS", "R-hat", "")
RUNNING_CELLS_SHOWN = 10
MOST_CONSTANTS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Row:
    """One quantity. A figure that the draws cannot give is NaN; `undefined` counts the draws left out."""

    name: str
    mean: float
    sd: float
    mcse: float = math.nan
    lower: float = math.nan
    median: float = math.nan
    upper: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    rhat: float = math.nan
    undefined: int = 0
    stuck: bool = False
    failing: bool = False

    @property
    def constant(self) -> bool:
        return self.sd == 0 and not self.stuck and not self.undefined


class Summary(Mapping[str, Row]):
    """Rows by name, which print as a table. Cells of variables too large to keep are found by name but not listed."""

    def __init__(self, quantities: Quantities, convergence: Convergence) -> None:
        self._quantities, self._convergence, kept = quantities, convergence, convergence.kept
        *estimates, undefined = quantities.measure(estimate, 7)
        columns = [*estimates, kept.ess_bulk, kept.ess_tail, kept.rhat, undefined.astype(int), kept.stuck, kept.failing]
        self._rows = {row.name: row for row in map(Row, quantities.names, *(column.tolist() for column in columns))}

    def __getitem__(self, name: str) -> Row:
        if name in self._rows:
            return self._rows[name]
        variable = self._quantities.variable_of(name)
        cell = variable.cell_of(name)
        if not variable.defined[cell]:
            raise UnknownName(f"{name} is not defined by the model, or was not monitored")
        if variable.name in self._quantities.running:
            return self._running_row(variable, cell)
        return self._rows[variable.name_of(cell)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return self._text

    def to_pandas(self) -> Any:
        return rows_frame(self._rows)

    @cached_property
    def _text(self) -> str:
        parts = [self.heading(), self._table()] if self._rows else []
        return "\n\n".join([*parts, *map(self._running_table, self._quantities.running.values())])

    def _table(self) -> str:
        """Many constant cells, as of data with a few gaps, would bury the cells of their variable that vary."""
        shown, remarks = list[Row](), []
        for name, variable in self._quantities.kept.items():
            rows = [self._rows[each] for each in variable.quantity_names()]
            varying = [row for row in rows if not row.constant]
            if varying and len(rows) - len(varying) > MOST_CONSTANTS_SHOWN:
                remarks.append(f"{name} also has {len(rows) - len(varying):,} constant cells.")
                rows = varying
            shown += rows
        return "\n".join([align([HEADINGS, *map(cells_of_row, shown)]), *remarks])

    def heading(self) -> str:
        recording, chains, length = self._quantities.recording, self._quantities.chains, self._quantities.length
        thinning = f", thinned by {recording.thin}" if recording.thin > 1 else ""
        seed = "" if recording.seed == UNKNOWN_SEED else f"; seed {recording.seed}"
        return (
            f"{chains} chain{'s' * (chains != 1)} of {length:,} draw{'s' * (length != 1)}{thinning}, "
            f"after a burn-in of {recording.burnin:,}{seed}{'; interrupted' * recording.interrupted}"
        )

    @cached_property
    def running(self) -> dict[str, dict[str, np.ndarray]]:
        """For each variable too large to keep, the fields of its rows as arrays in its own shape."""
        figures = {}
        for name, moments in self._quantities.recording.moments.items():
            figures[name] = own = {"mean": moments.mean, "sd": moments.sd}
            if moments.batches and (findings := self._convergence.by_variable.get(name)):
                for field, blank in (("ess_bulk", np.nan), ("rhat", np.nan), ("stuck", False), ("failing", False)):
                    own[field] = np.full(moments.mean.shape, blank)
                    own[field][moments.batches.varying] = getattr(findings, field)
                own["mcse"] = np.where(moments.sd == 0, 0, moments.sd / np.sqrt(own["ess_bulk"]))
        return figures

    def _running_row(self, variable: Variable, cell: tuple[int, ...]) -> Row:
        figures = {field: array[cell].item() for field, array in self.running[variable.name].items()}
        return Row(variable.name_of(cell), **figures)

    def _running_table(self, variable: Variable) -> str:
        size = len(variable.cells)
        rows = [self._running_row(variable, tuple(cell)) for cell in variable.cells[:RUNNING_CELLS_SHOWN]]
        cells = [(*row[:4], row[7], *row[9:]) for row in map(cells_of_row, rows)]
        lines = [
            f"{variable.name} ({size:,} cells) is too large to keep; its figures are from running statistics.",
            align([(*HEADINGS[:4], "ESS", *HEADINGS[9:]), *cells]),
        ]
        if size > len(rows):
            lines.append(f"... and {size - len(rows):,} more, all of which are in the JSON summary")
        return "\n".join(lines)


def cells_of_row(row: Row) -> tuple[str, ...]:
    remarks = {
        "*": row.failing,
        "stuck": row.stuck,
        "constant": row.constant,
        f"{row.undefined:,} undefined": row.undefined > 0,
    }
    return (
        row.name,
        show(row.mean, row.sd),
        show(row.sd, row.sd),
        show(row.mcse, row.mcse, digits=2),
        *show_quantiles((row.lower, row.median, row.upper), row.sd),
        *("-" if math.isnan(ess) else str(int(ess)) for ess in (row.ess_bulk, row.ess_tail)),
        # Chains that each sit on a value of their own leave only rounding error to divide by.
        "-" if math.isnan(row.rhat) else ">100" if row.rhat > 100 else f"{row.rhat:.3f}",
        " ".join(remark for remark, applies in remarks.items() if applies),
    )
