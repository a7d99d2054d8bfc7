"""Sampling the cut distribution, p(first | its data) p(second | first, its data), as in Plummer (2015).

The calls of `cut` divide a model into *modules*. The first is sampled as if the others were not there. Each later one
is updated again and again for each new value of its cuts, until it has forgotten the last.
"""

from bugspy.samplers.cuts.inner import InnerUpdates, PassOn
from bugspy.samplers.cuts.modules import has_cuts, modules_of

__all__ = ["InnerUpdates", "PassOn", "has_cuts", "modules_of"]
