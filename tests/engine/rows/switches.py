"""Switches with their parameters. Each plan has nothing else for those, so the move alone must keep the joint."""

import numpy as np
from engine.harness import Example

from bugspy.native.functions import integer, real
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.switches import Switching
from bugspy.samplers.update import covered

MOVE = "switch move"
X = np.array([[0.5, -1.0, 0.3], [1.5, 0.2, -0.7], [-0.4, 0.8, 1.1], [2.0, 1.7, 0.1]])


class ManyTries:
    """A budget that does not depend on the rest of the sweep, of which there is little here."""

    def __init__(self, kind):
        self.kind = kind

    def spend(self, make):
        make(integer(self.kind), real(6))

    def note(self, *_):
        pass


def by_switch_moves(graph):
    moves = Switching(graph, collapsing=False).moves(graph)
    for move in moves:
        move.budget = ManyTries(move.budget.kinds - 1)
    return [*moves, *classic_updates(graph, done=covered(graph, moves))]


ROWS = [
    Example(
        "indicators of a Poisson regression",
        """a ~ dunif(-1, 0.5); share ~ dbeta(3, 3); spread ~ dunif(0.3, 0.8); precision <- pow(spread, -2)
        for (j in 1:3) { g[j] ~ dbern(share); b[j] ~ dnorm(0, precision); effect[j] <- g[j] * b[j] }
        for (i in 1:4) { y[i] ~ dpois(exp(a + inprod(X[i, ], effect[]))) }""",
        {"X": X, "y": [1, 3, 0, 4]},
        dict.fromkeys(["a", "g", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a model index over bounded parameters",
        """m ~ dcat(w[]); rate ~ dgamma(3, 2); share ~ dunif(0.1, 0.9); loss ~ dnorm(-1, 1) T(, 0); tau ~ dgamma(4, 2)
        mu[1] <- rate; mu[2] <- rate * share; mu[3] <- 1 + loss
        for (i in 1:3) { y[i] ~ dnorm(mu[m], tau) }""",
        {"w": [1, 2, 1], "y": [0.7, 1.4, 0.2]},
        dict.fromkeys(["m", "rate", "share", "loss", "tau"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a switch for each unit, with a spike and a slab",
        """for (i in 1:9) {
            g[i] ~ dbern(0.4); b[i] ~ dnorm(0, ifelse(g[i], 0.5, 9)); y[i] ~ dbin(ilogit(b[i]), 5)
        }""",
        {"y": [0, 1, 2, 3, 4, 5, 2, 3, 2]},
        dict.fromkeys(["g", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a count of terms in a stored series",
        """order ~ dpois(1); level[1] <- 0
        for (j in 1:9) { b[j] ~ dnorm(0, 2); level[j + 1] <- level[j] / 2 + step(order - j) * b[j] }
        for (i in 1:3) { y[i] ~ dnorm(level[i + 1] + level[10], 2) }""",
        {"y": [0.4, -0.3, 0.6]},
        dict.fromkeys(["order", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a switch that is a step of a continuous node",
        "c ~ dnorm(0, 4); u ~ dnorm(2 * c, 1); b ~ dnorm(0, 1); for (i in 1:2) { y[i] ~ dpois(exp(step(u) * b)) }",
        {"y": [3, 2]},
        dict.fromkeys(["u", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a vector of indicators, of which one is on",
        "g[1:3] ~ dmulti(w[], 1); for (j in 1:3) { b[j] ~ dnorm(j, 1) T(-1, 3) }; y ~ dnorm(inprod(g[], b[]), 2)",
        {"w": [1, 2, 1], "y": 2.2},
        dict.fromkeys(["g", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "a switch for each unit, with a baseline",
        """for (i in 1:9) {
            g[i] ~ dbern(0.4); a[i] ~ dnorm(0, 2); b[i] ~ dnorm(0, 1)
            y[i] ~ dpois(exp(a[i] + g[i] * b[i])); control[i] ~ dpois(exp(a[i]))
        }""",
        {"y": [0, 1, 2, 3, 4, 5, 2, 3, 2], "control": [1, 1, 0, 2, 1, 0, 3, 1, 2]},
        dict.fromkeys(["g", "a", "b"], MOVE),
        by_switch_moves,
    ),
    Example(
        "labels that only change together",
        "first ~ dbern(0.3); second ~ dbern(first); y ~ dnorm(first + second, 1)",
        {"y": 1.2},
        dict.fromkeys(["first", "second"], MOVE),
        by_switch_moves,
    ),
]
