"""The verdict on whether the unknowns below a cut were updated often enough for each of its values."""

from collections.abc import Iterator, Sequence

from bugspy.native.storage import Memory
from bugspy.runner.recording import Concern
from bugspy.samplers.cuts import InnerUpdates
from bugspy.samplers.plan import Schedule


def about_inner_updates(schedule: Schedule, memories: Sequence[Memory]) -> Iterator[Concern]:
    for update in schedule:
        if isinstance(update, InnerUpdates) and update.are_too_few(memories):
            text = (
                f"After {update.size(memories):,} updates, {', '.join(update.variables)} had not caught up with each "
                "new value of the cut, so this is not the cut distribution. A longer burn-in allows more updates, and "
                "centred covariates need fewer."
            )
            yield Concern(text, (), "blocks")
