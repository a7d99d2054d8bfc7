"""Model families that between them lead warm-up to every schedule and sampler. Data that are NaN get simulated."""

import numpy as np
from engine.harness import NA, Example


def unseen(*shape):
    return np.full(shape, NA)


def family(name, text, **data):
    return Example(name, text, data)


FAMILIES = [
    family(
        "conjugate pairs",
        """m ~ dnorm(0, 1); t ~ dgamma(2, 2); p ~ dbeta(1, 2); q[1:3] ~ ddirch(a[]); s ~ dunif(0.2, 2)
        for (i in 1:3) { y[i] ~ dnorm(m, t); r[i] ~ dbin(p, 3); c[i] ~ dcat(q[]); w[i] ~ dnorm(0, 1 / s^2) }""",
        a=[1, 2, 0.5],
        **{name: unseen(3) for name in "yrcw"},
    ),
    family(
        "multivariate normal",
        """W[1:2, 1:2] ~ dwish(R[, ], 4); m[1:2] ~ dmnorm(o[], R[, ])
        for (i in 1:5) { y[i, 1:2] ~ dmnorm(m[], W[, ]) }""",
        R=[[1, 0.8], [0.8, 1]],
        o=[0, 0],
        y=unseen(5, 2),
    ),
    family(
        "multivariate t, with a step",
        """W[1:2, 1:2] ~ dwish(R[, ], 5); w ~ dbern(0.2 + 0.6 * step(W[1, 2] + 1))
        for (i in 1:4) { y[i, 1:2] ~ dmt(o[], W[, ], 4) }""",
        R=[[2, 1], [1, 2]],
        o=[0, 0],
        w=NA,
        y=unseen(4, 2),
    ),
    family(
        "random intercepts",
        """a ~ dnorm(0, 0.1); b ~ dnorm(0, 1); s ~ dunif(0, 2); t ~ dgamma(3, 3)
        for (j in 1:6) { u[j] ~ dnorm(a, 1 / s^2); for (i in 1:3) { y[j, i] ~ dnorm(u[j] + b * (i + j), t) } }""",
        y=unseen(6, 3),
    ),
    family(
        "local level",
        """s ~ dunif(0.05, 1); t ~ dgamma(4, 2); x[1] ~ dnorm(0, 1)
        for (i in 2:15) { x[i] ~ dnorm(x[i - 1], 1 / s^2) }
        for (i in 1:15) { y[i] ~ dnorm(x[i], t) }""",
        y=unseen(15),
    ),
    family(
        "logistic mixed model",
        """a ~ dnorm(0, 1); b ~ dnorm(0, 4); s ~ dexp(1.5)
        for (i in 1:8) { u[i] ~ dnorm(0, 1 / s^2); y[i] ~ dbin(ilogit(a + b * i / 4 + u[i]), 8) }""",
        y=unseen(8),
    ),
    family(
        "random slopes",
        """P[1:2, 1:2] ~ dwish(R[, ], 5); for (k in 1:2) { m[k] ~ dnorm(0, 2) }
        for (i in 1:5) {
            u[i, 1:2] ~ dmnorm(m[], P[, ])
            for (t in 1:3) { y[i, t] ~ dbin(ilogit(u[i, 1] + u[i, 2] * t), 6) }
        }""",
        R=np.eye(2),
        y=unseen(5, 3),
    ),
    family(
        "gamma-Poisson",
        """a ~ dgamma(2, 1); b ~ dgamma(3, 3)
        for (i in 1:6) { rate[i] ~ dgamma(a, b); y[i] ~ dpois(rate[i] * i) }""",
        y=unseen(6),
    ),
    family(
        "censored Weibull",
        """r ~ dgamma(8, 5); b ~ dnorm(0, 4)
        for (i in 1:8) { t[i] ~ dweib(r, exp(b * i / 8)); y[i] ~ dinterval(t[i], cuts[]) }""",
        cuts=[0.4, 0.8, 1.3],
        y=unseen(8),
    ),
    family(
        "mixture",
        """p ~ dbeta(3, 3); m[1] ~ dnorm(-1.5, 1); m[2] ~ dnorm(1.5, 1)
        for (i in 1:12) { z[i] ~ dbern(p); y[i] ~ dnorm(m[z[i] + 1], 1) }""",
        y=unseen(12),
    ),
    family(
        "hidden Markov",
        """stay ~ dbeta(6, 2); rate ~ dgamma(6, 2); z[1] ~ dbern(0.5)
        for (i in 2:12) { z[i] ~ dbern(ifelse(z[i - 1] > 0, stay, 1 - stay)) }
        for (i in 1:12) { y[i] ~ dpois(0.5 + rate * z[i]) }""",
        y=unseen(12),
    ),
    family(
        "N-mixture",
        """mean ~ dgamma(6, 1); p ~ dbeta(4, 4)
        for (i in 1:5) { n[i] ~ dpois(mean); for (j in 1:2) { y[i, j] ~ dbin(p, n[i]) } }""",
        y=unseen(5, 2),
    ),
    family(
        "rough densities",
        """k ~ dpois(6); r ~ dlnorm(0, 2); p[1:3] ~ ddirch(a[]); z ~ dcat(a[])
        w ~ dt(k + z + 3 * step(p[1] - 0.2), 1, 4)
        for (i in 1:16) { u[i] ~ dlogis(0, 1); y[i] ~ dnorm(2 * step(u[i]) + step(r - 1) + u[i] / r, 1) }""",
        a=[1, 2, 3],
        w=NA,
        y=unseen(16),
    ),
    family(
        "tied counts",
        """rate ~ dgamma(4, 1); n[1] ~ dpois(rate); n[2] ~ dpois(3); total ~ dsum(n[1], n[2]); y ~ dnorm(n[1], 0.5)""",
        total=NA,
        y=NA,
    ),
    family(
        "counts with weights",
        """rate ~ dgamma(4, 2); a ~ dpois(rate); b ~ dpois(2); c ~ dbern(0.4); total ~ dsum(2 * a, 3 * b, c)""",
        total=NA,
    ),
    family(
        # y has the same distribution for every p, so the cut distribution is the posterior.
        "a cut",
        """p ~ dbeta(2, 2); r ~ dbin(p, 5); given <- cut(p); b ~ dnorm(0, 1); c ~ dnorm(0, 1)
        y ~ dlogis(sqrt(given) * b + sqrt(1 - given) * c, 8)""",
        r=NA,
        y=NA,
    ),
    family(
        "constrained labels",
        """p ~ dbeta(4, 4); n <- sum(z[]); for (k in 1:2) { some[k] ~ dinterval(n, 1.5) }
        for (i in 1:12) { z[i] ~ dbern(p); y[i] ~ dnorm(z[i], 1) }""",
        some=unseen(2),
        y=unseen(12),
    ),
    family(
        "collinear regression",
        """for (k in 1:3) { b[k] ~ dnorm(0, 0.1) }
        for (i in 1:8) { y[i] ~ dnorm(b[1] + b[2] * (i + 20) + b[3] * i * i, 1) }""",
        y=unseen(8),
    ),
    family(
        "truncation",
        """m ~ dnorm(0, 1) T(-0.5, ); r ~ dgamma(3, 2)
        for (i in 1:4) { y[i] ~ dnorm(m, 1) T(1, ); w[i] ~ dgamma(2, r) T(, 2) }""",
        y=unseen(4),
        w=unseen(4),
    ),
    family(
        "Gaussian field",
        """m ~ dnorm(0, 1); s ~ dunif(0.3, 2); decay ~ dgamma(3, 3)
        for (i in 1:8) {
            mu[i] <- m; for (j in 1:8) { S[i, j] <- s^2 * exp(-decay * abs(i - j)) + 0.1 * equals(i, j) }
        }
        P[1:8, 1:8] <- inverse(S[, ]); y[1:8] ~ dmnorm(mu[], P[, ])""",
        y=unseen(8),
    ),
    family(
        "table with known margins",
        """for (i in 1:2) { p[i, 1:3] ~ ddirch(a[]); n[i, 1:3] ~ dmulti(p[i, ], 4 * i) }
        for (k in 1:3) { y[k] ~ dsum(n[1, k], n[2, k]) }""",
        a=[1, 2, 1.5],
        y=unseen(3),
    ),
    family(
        "occupancy",
        """a ~ dnorm(0, 1); p ~ dbeta(3, 3)
        for (i in 1:12) { z[i] ~ dbern(ilogit(a)); for (j in 1:3) { y[i, j] ~ dbern(z[i] * p) } }""",
        y=unseen(12, 3),
    ),
    family(
        "open population",
        """enter ~ dbeta(3, 5); stay ~ dbeta(5, 3); p ~ dbeta(5, 3)
        for (i in 1:8) {
            z[i, 1] ~ dbern(enter); fresh[i, 1] <- 1 - z[i, 1]
            for (t in 2:4) {
                z[i, t] ~ dbern(stay * z[i, t - 1] + enter * fresh[i, t - 1])
                fresh[i, t] <- fresh[i, t - 1] * (1 - z[i, t])
            }
            for (t in 1:4) { y[i, t] ~ dbern(p * z[i, t]) }
        }""",
        y=unseen(8, 4),
    ),
    family(
        "variable selection",
        """t ~ dgamma(4, 2); for (k in 1:2) { g[k] ~ dbern(0.5); b[k] ~ dnorm(0, 0.5) }
        for (i in 1:10) { y[i] ~ dnorm(g[1] * b[1] * i / 5 + g[2] * b[2] * sin(i), t) }""",
        y=unseen(10),
    ),
    family(
        "overdispersion",
        """a ~ dnorm(1, 2); size ~ dlnorm(1, 1); df ~ dgamma(4, 0.5); m ~ dnorm(0, 1)
        for (i in 1:10) { y[i] ~ dnegbin(size / (size + exp(a)), size); w[i] ~ dt(m, 1, df) }""",
        y=unseen(10),
        w=unseen(10),
    ),
    family(
        "two modes",
        """x ~ dnorm(1, 0.1); t ~ dgamma(8, 1)
        for (i in 1:3) { y[i] ~ dnorm(x * x, t) }""",
        y=unseen(3),
    ),
]
