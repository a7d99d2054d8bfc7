"""Jumps between modes."""

import numpy as np
from engine.harness import Example

from bugspy.graph.variables import STATE
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.jumps import ModeJump
from bugspy.samplers.update import covered


class JumpBetweenGuesses(ModeJump):
    """Jumps are valid whatever modes they are aimed at, so these are rough, and differ in shape and in label."""

    def tune(self, memories, call):
        rng, visits = np.random.default_rng(0), []
        for centre, spread, label in [(-1, 0.3, 0), (1, 0.5, 1), (0, 0.2, 1)]:
            states, noise = np.tile(memories[0][STATE], (30, 1)), rng.normal(0, spread, (2, 30))
            for name, values in {"m": centre + noise[0], "tau": np.exp(noise.sum(axis=0)), "z": label}.items():
                states[:, self.graph.variables[name].address] = values
            visits.append(states)
        self.aim(memories[0], list(map(self.mode_of, visits)))


def by_jumps_alone(graph):
    return [JumpBetweenGuesses(graph, covered(graph, classic_updates(graph)))]


ROWS = [
    Example(
        "jumps between a mean and its mirror image",
        "m ~ dnorm(0.3, 1); tau ~ dgamma(4, 4); z ~ dbern(0.4); y ~ dnorm(abs(m) + z / 2, tau)",
        {"y": 1.2},
        dict.fromkeys(["m", "tau", "z"], "mode jump"),
        by_jumps_alone,
    ),
]
