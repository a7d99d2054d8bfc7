"""Counts under a fixed sum whose arrangements may not all be within the samplers' reach."""

from collections.abc import Iterator

from bugspy.graph.graph import Graph
from bugspy.runner.recording import Concern
from bugspy.samplers.ties import awkward_ties


def about_ties(graph: Graph) -> Iterator[Concern]:
    """R-hat would show it only if the chains happened to start in parts that do not connect."""
    if doubtful := [tie for tie in awkward_ties(graph) if tie.in_doubt and tie.layers is None]:
        cells = doubtful[0].cells
        text = (
            f"A fixed sum ties {graph.layout.name_of(cells[0])} to {len(cells) - 1:,} other counts. They have too many "
            "arrangements to draw together, and moves of a few at a time may not reach them all. State the total with "
            "dsum, and give each addend a range without gaps; or compute one count from the others."
        )
        yield Concern(text, (), "blocks")
