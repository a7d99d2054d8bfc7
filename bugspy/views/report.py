"""One HTML page about a fit. It loads nothing, and whatever came from the user goes in escaped or as JSON text."""

import json
from collections import Counter
from html import escape
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import numpy as np

from bugspy.files import StrPath, replacing
from bugspy.results.summary import HEADINGS, cells_of_row
from bugspy.views.selection import stem_of
from bugspy.views.traces import is_label, running_means

if TYPE_CHECKING:
    from bugspy.fit import Fit

MOST_ROWS, MOST_PLOTS, PLOTS_PER_VARIABLE, TRACE_POINTS, BINS, MOST_CHAINS = 100, 48, 3, 150, 40, 8
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")


def _table(rows: list[tuple[str, ...]]) -> str:
    def line(cells: tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line(HEADINGS, 'th')}</thead><tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
    )


def _rows(fit: "Fit") -> list[tuple[str, ...]]:
    """Variables that would fill the table go last."""
    sizes, rows = Counter(map(stem_of, fit.summary())), fit.summary().values()
    return [cells_of_row(row) for row in sorted(rows, key=lambda row: sizes[stem_of(row.name)] > MOST_ROWS // 2)]


def notebook_table(fit: "Fit") -> str:
    rows = _rows(fit)
    rest = f"<p>and {len(rows) - MOST_ROWS:,} more in fit.summary()</p>" * (len(rows) > MOST_ROWS)
    return f"{_table(rows[:MOST_ROWS])}{rest}<pre>{escape(fit.verdict)}</pre>"


def _figure(name: str, draws: np.ndarray) -> str:
    """Traces, and beside them a histogram on the same vertical scale."""
    finite = draws[np.isfinite(draws)]
    if not finite.size:
        return ""
    low, high = finite.min(), finite.max()
    heights = np.nan_to_num(100 * (draws - low) / ((high - low) or 1)).clip(0, 100)
    marks, traces = [], running_means(heights) if (averaged := is_label(draws)) else heights
    for number, chain in enumerate(traces[:MOST_CHAINS, :: -(-draws.shape[1] // TRACE_POINTS)]):
        points = " ".join(f"{200 * k / len(chain):.0f},{104 - y:.0f}" for k, y in enumerate(chain))
        marks.append(f'<polyline stroke="{COLOURS[number % len(COLOURS)]}" points="{points}"/>')
    bins = int(high - low) + 1 if high - low < BINS and (finite == np.rint(finite)).all() else BINS
    counts, thick = np.histogram(heights[np.isfinite(draws)], bins, (0, 100))[0], 100 / bins
    bars = (
        f"M208 {104 - (k + 1) * thick:.1f}h{60 * n / counts.max():.0f}v{0.9 * thick:.1f}H208z"
        for k, n in enumerate(counts)
    )
    marks.append(
        f'<path d="{"".join(bars)}"/><text x="272" y="12">{high:.4g}</text><text x="272" y="104">{low:.4g}</text>'
    )
    picture = f'<svg viewBox="0 0 330 108" role="img">{"".join(marks)}</svg>'
    caption = f"<figcaption>{escape(name)}{', running mean' * averaged}</figcaption>"
    return f'<figure data-variable="{escape(stem_of(name))}">{caption}{picture}</figure>'


def _plotted(fit: "Fit") -> list[str]:
    """A few elements of each variable: those that fail the diagnostics, and then the first."""
    by_variable: dict[str, list[str]] = {}
    for row in sorted(fit.summary().values(), key=lambda row: not row.failing):
        by_variable.setdefault(stem_of(row.name), []).append(row.name)
    turns = range(PLOTS_PER_VARIABLE)
    chosen = [names[k] for k in turns for names in by_variable.values() if k < len(names)][:MOST_PLOTS]
    return [name for names in by_variable.values() for name in names[:PLOTS_PER_VARIABLE] if name in chosen]


def report(fit: "Fit", path: StrPath | None) -> str:
    model, rows = fit.model, _rows(fit)
    diagram = model.diagram()
    nodes = {
        name: {"lines": lines, "blanket": model.questions.blanket(name), "explanation": str(model.explain(name))}
        for name, lines in diagram.graph.nodes(data="lines")
    }
    statements = [*model.program.data_block, *model.program.statements]
    text, end = model.source.text, max((statement.span.end for statement in statements), default=0)
    # Data printed after the model may be long.
    lines = text[:end].split("\n")
    lines[-1:] = (lines[-1] + text[end:][:2000]).split("\n")
    recording, data = fit.recording, {"nodes": nodes, "rows": ["\t".join(row) for row in rows], "most": MOST_ROWS}
    notes = [
        f"sampled by the plan: {recording.schedule}",
        *model.notes,
        *recording.notes,
        *(f"{name} was too large to keep, and is judged by its batch means" for name in recording.moments),
    ]
    page = Template((Path(__file__).parent / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(Path(model.source.name).name.replace("<model>", "A model and its fit")),
        outcome="converged" if fit.converged else "failed",
        verdict=escape(fit.verdict),
        run=escape("\n".join([fit.summary().heading(), *notes])),
        table=_table(rows[:MOST_ROWS]),
        plots="".join(_figure(name, fit[name]) for name in _plotted(fit)),
        source="".join(f'<li id="line-{k}">{escape(line)}</li>' for k, line in enumerate(lines, 1)),
        diagram=diagram.svg,
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))
    return page
