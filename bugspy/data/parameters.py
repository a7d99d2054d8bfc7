"""What a model says of its names, which decides how a file with more in it than the model's data is read."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from bugspy.data.dataset import Dataset

Role: TypeAlias = Literal["data", "inits"]


@dataclass(frozen=True)
class Parameters:
    """A *root* is a stochastic node whose prior has constant arguments, and on which others depend."""

    stochastic: frozenset[str] = frozenset()
    roots: frozenset[str] = frozenset()
    wanted: frozenset[str] | None = None  # The names that data could give values to; None if there is no model.
    matrices: frozenset[str] = frozenset()  # The names that the model writes with two indices.

    def wants(self, name: str | None) -> bool:
        return self.wanted is None or name in self.wanted

    def are_started_by(self, values: Dataset, data: list[Dataset]) -> bool:
        """Whether values name only stochastic nodes, and among them a root that the data do not give."""
        given = {name for each in data for name in each.arrays}
        return self.stochastic.issuperset(values.arrays) and not (self.roots - given).isdisjoint(values.arrays)


NO_PARAMETERS = Parameters()


def role_of_name(name: str | None) -> Role | None:
    """The role of a list that is assigned, as in `jags.data <- list(...)`."""
    folded = (name or "").lower()
    return "inits" if "init" in folded else "data" if "data" in folded else None
