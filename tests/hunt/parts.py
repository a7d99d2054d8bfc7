"""What the parts of a random model have in common: BUGS text, and the same thing as a list of discrete states."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class State:
    """A part's discrete values, under which the part is offset + sum(column * u) on the scale of its link."""

    probability: float
    values: dict  # of the discrete nodes
    priors: dict  # of every continuous parameter, given those values
    columns: dict  # of the parameters that reach the data: a number, a vector, or "X1" for the first covariate
    offset: float = 0.0


@dataclass(frozen=True)
class Part:
    """The linear predictor of a model, or its second parameter."""

    name: str
    expression: str  # for observation i
    lines: list  # outside the loop over observations; those that use i go inside it
    states: list
    truth: object  # from which the data are simulated, on the scale of the link
    data: dict = field(default_factory=dict)
    linked: bool = True  # whether the expression is on the scale of the link

    @property
    def dimension(self):
        return max(len(state.columns) for state in self.states)


def pick(rng, options):
    return options[rng.integers(len(options))]


def declared(priors):
    return [f"{name} ~ {prior.text}" for name, prior in priors.items()]
