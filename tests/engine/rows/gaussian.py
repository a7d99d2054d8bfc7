"""Normal blocks of each shape, drawn jointly and integrated out of their hyperparameters' moves."""

import numpy as np
from engine.harness import NA, Example

from bugspy.samplers.auto import by_normal_blocks
from bugspy.samplers.switches import Switching

JOINT, COLLAPSED, MULTIVARIATE = "joint normal", "collapsed normal", "conjugate multivariate normal"
WAVE = np.sin(np.arange(20))
PRECISION = [[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 1.5]]


def by_blocks(graph):
    return by_normal_blocks(graph, Switching(graph)).updates


def block(name, text, data, collapsed="", joint="", **options):
    samplers = dict.fromkeys(collapsed.split(), COLLAPSED) | dict.fromkeys(joint.split(), JOINT)
    return Example(f"normal block: {name}", text, data, samplers, by_blocks, **options)


ROWS = [
    block(
        "known precisions and a flat run of covariates",
        "for (j in 1:8) { b[j] ~ dnorm(0.1 * j, 2) }; for (i in 1:2) { y[i] ~ dnorm(inprod(X[i, ], b) / 2, i) }",
        {"X": WAVE[:16].reshape(2, 8), "y": [1, 0]},
        joint="b",
    ),
    block(
        "crossed effects with each kind of scale",
        """m ~ dnorm(1, 1); s ~ dunif(0.2, 2); t ~ dgamma(4, 2); h ~ dnorm(0, 4); c ~ dnorm(0, 1) T(, 0)
        for (j in 1:3) { u[j] ~ dnorm(m, s^-2); v[j] ~ dnorm(c, t) }
        for (i in 1:6) { y[i] ~ dnorm(u[a[i]] - v[b[i]], w[i] * exp(h)) }""",
        {"a": [1, 2, 3, 1, 2, 3], "b": [1, 1, 2, 3, 3, 2], "w": [1, 2, 1, 0.5, 1, 3], "y": WAVE[:6]},
        "m s t h c u v",
    ),
    block(
        "indicators in a stored product",
        """for (j in 1:7) { keep[j] ~ dbern(0.4); slab[j] ~ dnorm(0, 1); beta[j] <- keep[j] * slab[j] }
        for (i in 1:2) { y[i] ~ dnorm(inprod(X[i, ], beta), 2) }""",
        {"X": WAVE[1:15].reshape(2, 7), "y": [1, -0.5]},
        "keep slab",
    ),
    block(
        "a change point",
        """k ~ dcat(p); a ~ dnorm(0, 1); tau ~ dgamma(4, 2); for (j in 1:2) { b[j] ~ dnorm(0, 1) }
        for (i in 1:4) { y[i] ~ dnorm(a + b[1 + step(i - k - 0.5)] * (x[i] - x[k]), tau) }""",
        {"p": [1, 2, 3, 1], "x": [0, 0.5, 1.5, 2], "y": WAVE[:4]},
        "k a b tau",
    ),
    block(
        "an autoregression about an unknown level",
        """rho ~ dnorm(0.3, 9); m ~ dnorm(0, 1); x[1] ~ dnorm(m, 1); z ~ dbin(ilogit(rho), 3)
        for (t in 2:6) { x[t] ~ dnorm(m + rho * (x[t - 1] - m), 2) }; for (t in 1:6) { y[t] ~ dnorm(x[t], 1) }""",
        {"y": [0.1, NA, 1, 0.4, -1, 0], "z": 2},
        "rho m x",
    ),
    block(
        "a recurrence with scaled innovations",
        """rho ~ dunif(0, 1); s ~ dunif(0.3, 1); d ~ dnorm(0, 9); x[1] ~ dnorm(0, 1)
        for (t in 2:11) { e[t] ~ dnorm(0, 1); x[t] <- d + rho * x[t - 1] + s * e[t] }
        for (t in 1:3) { y[t] ~ dnorm(x[4 * t - 1], 1) }""",
        {"y": WAVE[:3]},
        "rho s d e",
    ),
    block(
        "a recurrence that feeds another",
        """slope[1] ~ dnorm(0, 9); level[1] ~ dnorm(0, 1)
        for (t in 2:11) { e[t] ~ dnorm(0, 25); slope[t] <- slope[t - 1] + e[t]; level[t] <- level[t - 1] + slope[t] }
        for (t in 1:3) { y[t] ~ dnorm(level[4 * t - 1], 0.5) }""",
        {"y": WAVE[:3]},
        joint="e slope level",
    ),
    block(
        "a factor and its loadings",
        """for (j in 1:2) { l[j] ~ dnorm(1, 4) }
        for (i in 1:3) { f[i] ~ dnorm(0, 1); for (j in 1:2) { y[i, j] ~ dnorm(l[j] * f[i], 1) } }""",
        {"y": WAVE[:6].reshape(3, 2)},
        "l f",
    ),
    block(
        "vectors with a Wishart precision",
        """T[1:3, 1:3] ~ dwish(R, 6); m ~ dnorm(0, 1); for (k in 1:3) { mu[k] <- m * k }
        for (j in 1:2) { a[j, 1:3] ~ dmnorm(mu, T); y[j] ~ dnorm(sum(a[j, ]), 1) }""",
        {"R": PRECISION, "y": [1, 0]},
        joint="a m",
    ),
    block(
        "a branch, with one effect that a count spoils",
        """g ~ dbern(0.5); for (j in 1:3) { u[j] ~ dnorm(0, 1) }; n ~ dpois(exp(u[3]))
        for (i in 1:2) { y[i] ~ dnorm(ifelse(g, u[1] + u[i + 1], 2 * u[2]), 2) }""",
        {"y": [1, 0], "n": 1},
        "g u",
    ),
    block(
        "many effects with one mean",
        "m ~ dnorm(0, 1); t ~ dgamma(5, 2); for (j in 1:9) { u[j] ~ dnorm(m, t); y[j] ~ dnorm(u[j], 1 / j) }",
        {"y": WAVE[:9]},
        "m t u",
    ),
    block(
        "a dense block",
        "t ~ dgamma(5, 1); for (j in 1:18) { b[j] ~ dnorm(0, t) }; y ~ dnorm(inprod(x, b), 1)",
        {"x": WAVE[1:19], "y": 1},
        "t b",
    ),
    Example(
        "a multivariate normal mean, with data partly seen",
        "m[1:3] ~ dmnorm(zero, P); for (i in 1:2) { y[i, 1:3] ~ dmnorm(m, P) }",
        {"zero": [0, 0, 0], "P": PRECISION, "y": [[1, NA, NA], [0, 0.5, -1]]},
        {"m": MULTIVARIATE, "y": MULTIVARIATE},
    ),
]
