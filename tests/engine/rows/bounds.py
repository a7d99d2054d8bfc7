"""Slices on every kind of support, and values that other nodes confine."""

from engine.harness import NA, Example
from engine.rows.conjugate import GAMMA, NORMAL

from bugspy.samplers.auto import schedules
from bugspy.samplers.classic import classic_updates
from bugspy.samplers.cuts import InnerUpdates

SLICE, PAIRWISE = "slice", "pairwise slice"

ROWS = [
    Example(
        "slices on the line, the half line and the unit interval",
        """a ~ dt(0, 1, 4); shape ~ dgamma(3, 1); p ~ dbeta(2, 3); c ~ dunif(-1, 2); s ~ dunif(0, 3)
        r ~ dbin(ilogit(a + c), 5); y ~ dgamma(shape + 0.5, 2); n ~ dpois(1 + 3 * p); z ~ dlogis(0, 1 / (s + 0.1))""",
        {"r": 2, "y": 1.3, "n": 2, "z": 0.5},
        dict.fromkeys(["a", "shape", "p", "c", "s"], SLICE),
    ),
    Example(
        "random effects under three links",
        """sigma ~ dunif(0.1, 1); m ~ dnorm(0, 4)
        for (i in 1:4) {
            u[i] ~ dnorm(m, pow(sigma, -2)); probit(p[i]) <- u[i]; cloglog(q[i]) <- u[i] / 2 - 1; log(rate[i]) <- u[i]
            r[i] ~ dbin(p[i], n[i]); s[i] ~ dbern(q[i]); k[i] ~ dpois(rate[i])
        }""",
        {"n": [3, 0, 2, 4], "r": [3, 0, 0, 2], "s": [1, 0, 0, 1], "k": [2, 0, 1, 1]},
        {"u": SLICE, "m": NORMAL, "sigma": GAMMA},
    ),
    Example(
        "an unknown number of trials",
        """rate ~ dgamma(4, 1); big ~ dbin(0.2, 50); small ~ dbin(0.5, 6); y ~ dbin(0.3, big + small)
        for (i in 1:2) { n[i] ~ dpois(rate); for (j in 1:2) { r[i, j] ~ dbin(0.5, n[i]) } }""",
        {"r": [[1, 3], [0, 0]], "y": 4},
        {"n": "discrete slice", "big": "discrete slice", "small": "enumeration", "rate": GAMMA},
    ),
    Example(
        "truncated counts",
        """rate ~ dgamma(6, 2); n ~ dpois(rate) T(1, 5); k ~ dnegbin(0.4, 2) T(2, ); y ~ dnorm(n + k, 1)
        c ~ dpois(rate) T(1, )""",
        {"y": 6, "c": 1},
        {"n": "enumeration", "k": "discrete slice", "rate": SLICE},
    ),
    Example(
        "the ends of a uniform",
        """top ~ dpar(3, 1); bottom ~ dnorm(-1, 1) T(, 0); for (i in 1:3) { y[i] ~ dunif(bottom, top) }
        least ~ dgamma(3, 3); w ~ dpar(2, least)""",
        {"y": [0.2, -0.5, 1.3], "w": 1.2},
        {"least": GAMMA},
    ),
    Example(
        "bounds that are nodes",
        """a ~ dnorm(0, 1); b ~ dnorm(0, 1) T(a, ); c ~ dunif(a, b + 1); d ~ dexp(1) T(, exp(b))
        y ~ dnorm(c + d, 1)""",
        {"y": 1},
        {"a": SLICE, "c": NORMAL},
    ),
    Example(
        "cut points that bound each other",
        """c[1] ~ dnorm(0, 1) I(, c[2]); c[2] ~ dnorm(0, 1) I(c[1], c[3]); c[3] ~ dnorm(0, 1) I(c[2], )
        for (k in 1:3) { y[k] ~ dnorm(c[k], 1) }""",
        {"y": [-1, 0.5, 0.2]},
        {"c": NORMAL},
        dialect="bugs",
    ),
    Example(
        "censored times",
        """rate ~ dgamma(2, 2); shape ~ dgamma(8, 6); for (i in 1:4) { t[i] ~ dweib(shape, rate) I(limit[i], ) }""",
        {"t": [0.7, NA, 1.2, NA], "limit": [0, 0.5, 0, 1]},
        {"rate": GAMMA, "shape": SLICE},
        dialect="bugs",
    ),
    Example(
        "censored counts and intervals",
        """rate ~ dgamma(3, 1); n ~ dpois(rate) C(2, ); m ~ dnorm(0, 1)
        for (i in 1:4) { y[i] ~ dnorm(m, 1) C(low[i], low[i] + 2) }""",
        {"low": [-1, 0, -0.5, -1.5]},
        {"rate": GAMMA, "m": NORMAL, "y": NORMAL},
        dialect="bugs",
    ),
    Example(
        "censoring by dinterval",
        """rate ~ dgamma(2, 2); for (i in 1:3) { t[i] ~ dexp(rate); over[i] ~ dinterval(t[i], limit[i]) }""",
        {"t": [NA, 0.4, NA], "over": [1, 0, 0], "limit": [1, 2, 0.8]},
        {"rate": GAMMA, "t": GAMMA},
        held=("t", "over"),
    ),
    Example(
        "ordered probit with unknown cuts",
        """c[1] ~ dnorm(-0.5, 2); gap ~ dgamma(3, 3); c[2] <- c[1] + gap; b ~ dnorm(0, 1)
        for (i in 1:4) { z[i] ~ dnorm(b * x[i], 1); y[i] ~ dinterval(z[i], c[]) }""",
        {"x": [-1, 0, 1, 2], "y": [0, 1, 1, 2]},
        {"b": NORMAL, "z": NORMAL},
    ),
    Example(
        "a count in an interval and a rounded value",
        "n ~ dpois(3); band ~ dinterval(n, cuts[]); m ~ dnorm(0, 1); x ~ dnorm(m, 1); y ~ dround(x, 0)",
        {"band": 1, "cuts": [2, 5], "y": 1},
        {"x": NORMAL},
        held=("band", "y"),
    ),
    Example(
        "a constraint by the ones trick",
        """a ~ dnorm(0, 1); b ~ dnorm(0, 1); one ~ dbern(step(b - a * a)); zero ~ dpois(abs(a - 1))""",
        {"one": 1, "zero": 0},
        {"a": SLICE, "b": NORMAL},
        held=("one", "zero"),
    ),
    Example(
        "constraints written as Bernoulli data",
        """m ~ dnorm(0, 1); w ~ dnorm(m, 1); one ~ dbern(step(w + 1) - step(w - 2))
        for (i in 1:2) { z[i] ~ dnorm(m, 1); y[i] ~ dbern(step(z[i]) * step(3 - z[i])); v[i] ~ dbern(z[i] > m) }""",
        {"one": 1, "y": [1, 0], "v": [1, 0]},
        {"m": NORMAL, "z": SLICE},
        held=("one", "y", "v"),
    ),
    Example(
        "counts with an observed total",
        """p ~ dbeta(2, 2)
        for (i in 1:2) { a[i] ~ dbin(p, 4); b[i] ~ dpois(2); c[i] ~ dbin(0.3, 3); s[i] ~ dsum(a[i], b[i], c[i]) }""",
        {"s": [5, 3]},
        dict.fromkeys("abc", PAIRWISE),
    ),
    Example(
        "reals with an observed total",
        "m ~ dnorm(0, 1); a ~ dnorm(m, 1); b ~ dgamma(2, 1); s ~ dsum(a, b)",
        {"s": 2.0},
        {"a": PAIRWISE, "b": PAIRWISE, "m": NORMAL},
        fold=False,
    ),
    Example(
        "updates that are repeated",
        "a ~ dnorm(0, 1); b ~ dgamma(3, 2); y ~ dnorm(a * b, 2)",
        {"y": 0.4},
        dict.fromkeys("ab", "inner updates"),
        lambda graph: [InnerUpdates(graph, classic_updates(graph), (), ())],
    ),
    Example(
        "a cut",
        """a ~ dnorm(0, 1); y ~ dnorm(a, 1); passed <- cut(a); b ~ dnorm(0, 1); z ~ dnorm(b + exp(passed), 2)""",
        {"y": 0.4, "z": 3},
        {"a": NORMAL, "b": "inner updates", "cut(a)": "cut"},
        lambda graph: schedules(graph, "classic")[0].updates,
        geweke=False,
        dialect="bugs",
    ),
]

ROWS += [
    Example(
        "addends with weights, two of which are seen together",
        "r ~ dgamma(3, 2); a ~ dpois(r); b ~ dpois(1); c ~ dbern(0.4); y ~ dsum(2 * a, 3 * b, c); v ~ dnorm(a * b, 1)",
        {"y": 7, "v": 1.5},
        {"a": "joint counts"},
        held=("y",),
    )
]
