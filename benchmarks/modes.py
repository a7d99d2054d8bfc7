"""How often a default run misses a mode and says "Converged", on deliberately hard mixtures of two normals.

python benchmarks/modes.py [SEED] [COUNT]

Each posterior has 1 to 10 dimensions. One normal is 1 to 30 times narrower than the other, lies 4 to 30 of the wider
one's sds away, and has a weight from 0.15 to 0.85. The mixtures are written in each of six ways in turn.
"""

import sys
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import bugspy

DIMENSIONS, RATIOS = (1, 2, 3, 4, 6, 8, 10), (1, 3, 3, 10, 10, 20, 30, 30)
FLAT = "for (k in 1:D) { x[k] ~ dunif(-200, 200) }"
TERMS = "for (j in 1:2) { a[j] <- log(w[j]) - D * log(s[j]) - sum((x[] - m[j, ])^2) / (2 * s[j]^2) }"
SPELLINGS = {
    "label in the prior": """z ~ dcat(w[])
        for (k in 1:D) { x[k] ~ dnorm(m[z, k], 1 / s[z]^2); y[k] ~ dnorm(x[k], 1e-8) }""",
    "label in the likelihood": f"""{FLAT}; z ~ dcat(w[])
        for (k in 1:D) {{ y[k] ~ dnorm(x[k] - m[z, k], 1 / s[z]^2) }}""",
    "zeros trick": f"{FLAT}; {TERMS}; zero ~ dpois(100 - log(exp(a[1]) + exp(a[2])))",
    "zeros trick in logs": f"""{FLAT}; {TERMS}
        zero ~ dpois(100 - max(a[1], a[2]) - log(1 + exp(-abs(a[1] - a[2]))))""",
    "zeros trick by odds": f"{FLAT}; {TERMS}; zero ~ dpois(100 - a[1] - log(1 + exp(a[2] - a[1])))",
    "ones trick": f"""{FLAT}; one ~ dbern(inprod(w[], f[]) / 1e30)
        for (j in 1:2) {{ f[j] <- prod(g[j, ])
            for (k in 1:D) {{ g[j, k] <- exp(-0.5 * pow((x[k] - m[j, k]) / s[j], 2)) / s[j] }} }}""",
}


@dataclass(frozen=True)
class Mixture:
    """The first normal is the wider."""

    spelling: str
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    @staticmethod
    def random(rng, spelling):
        size, ratio, weight = rng.choice(DIMENSIONS), rng.choice(RATIOS), rng.uniform(0.15, 0.85)
        sd, direction = np.exp(rng.uniform(-1, 1)), rng.normal(size=size)
        offset = sd * np.exp(rng.uniform(np.log(4), np.log(30))) * direction / np.linalg.norm(direction)
        # Chains start near the origin, which may be close to either normal or to neither.
        means = np.array([np.zeros(size), offset]) - rng.uniform(-0.25, 1.25) * offset
        return Mixture(spelling, np.array([1 - weight, weight]), means, np.array([sd, sd / ratio]))

    def model(self):
        size, text = self.means.shape[1], SPELLINGS[self.spelling]
        observed = {"y": np.zeros(size)} if "y[k]" in text else {"zero": 0} if "zero" in text else {"one": 1}
        return bugspy.Model(
            f"model {{ {text} }}", {"D": size, "w": self.weights, "m": self.means, "s": self.sds} | observed
        )

    def outcome(self, seed):
        """The chance that a draw came from the second normal has that normal's weight for its mean."""
        fit = self.model().sample(seed=seed, threads=1, monitor="x")
        x = fit["x"].reshape(-1, 1, self.means.shape[1])
        terms = np.log(self.weights) + stats.norm.logpdf(x, self.means, self.sds[:, None]).sum(axis=2)
        share = special.softmax(terms, axis=1)[:, 1].mean()
        # Five standard errors, at the 1,000 effective draws that the verdict promises.
        is_right = abs(share - self.weights[1]) < 5 * np.sqrt(self.weights.prod() / 1000)
        return ("right" if is_right else "WRONG") if fit.converged else "not converged", share

    def __str__(self):
        distance = np.linalg.norm(self.means[1] - self.means[0]) / self.sds[0]
        return (
            f"{self.spelling}, {self.means.shape[1]} dimensions, {self.sds[0] / self.sds[1]:.0f} times narrower, "
            f"{distance:.0f} sds away, weight {self.weights[1]:.2f}"
        )


def mixtures(seed, count):
    rng, spellings = np.random.default_rng(seed), list(SPELLINGS)
    return [Mixture.random(rng, spellings[number % len(spellings)]) for number in range(count)]


def main(seed=1, count=120):
    outcomes = Counter()
    for number, mixture in enumerate(mixtures(seed, count)):
        outcome, share = mixture.outcome(1000 * seed + number)
        outcomes[outcome] += 1
        if outcome != "right":
            print(f"{number:3} {outcome}: {mixture}, share {share:.2f}", flush=True)
    print(dict(outcomes), f"in {time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
