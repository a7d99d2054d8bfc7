"""The verdict on whether the unknowns below a cut were updated often enough for each of its values."""

from collections.abc import Iterator, Sequence

import numpy as np

from bugspy.native.storage import Memory
from bugspy.runner.recording import Concern
from bugspy.samplers.cuts import InnerUpdates
from bugspy.samplers.jumps import ModeJump
from bugspy.samplers.plan import Schedule


def about_inner_updates(schedule: Schedule, memories: Sequence[Memory]) -> Iterator[Concern]:
    inner = [update for update in schedule if isinstance(update, InnerUpdates)]
    jumps = (update for update in schedule if isinstance(update, ModeJump))
    if inner and any(np.ptp(memories[0][jump.peaks][: int(memories[0][jump.count][0])]) > 0 for jump in jumps):
        text = (
            "The model has a cut and separate modes. The chains do not choose a mode afresh for each value of the cut, "
            "so this is not the cut distribution. Fit each mode alone, by a constraint."
        )
        yield Concern(text, (), "blocks")
    for update in inner:
        if update.are_too_few(memories):
            text = (
                f"After {update.size(memories):,} updates, {', '.join(update.variables)} had not caught up with each "
                "new value of the cut, so this is not the cut distribution. A longer burn-in allows more updates, and "
                "centred covariates need fewer."
            )
            yield Concern(text, (), "blocks")
