"""A mistake gives its place and its cause."""

from math import inf, nan

import pytest

import bugspy

# The model, its data, the text to be underlined, and a part of the message.
MISTAKES = [
    ("for (i in 1:3) { y[i] ~ dnorm(0, 1) }", {"y": [1, 2]}, "i", "index 3 is outside y[1:2]"),
    ("for (i in 0:2) { x[i] ~ dnorm(0, 1) }", {}, "i", "index 0 is outside"),
    ("for (i in 1:2.5) { x[i] ~ dnorm(0, 1) }", {}, "2.5", "must be a whole number"),
    ("for (i in 1:N) { x[i] ~ dnorm(0, 1) }", {"N": nan}, "N", "N is missing"),
    ("for (i in 1:2) { x ~ dnorm(0, 1) }", {}, "x", "defined more than once"),
    ("k ~ dbern(0.5)  y ~ dnorm(x[k], 1)", {"x": [0, 2], "y": 2}, "k", "index 0 is outside the range 1:2 of x"),
    ("k ~ dcat(x)  s <- sum(x[1:k])", {"x": [1, 2]}, "k", "must be known before sampling"),
    ("x[2] ~ dnorm(0, 1)  s <- sum(x[])", {}, "x[]", "x[1] is used but never defined"),
    ("a <- b + 1  b ~ dnorm(a, 1)", {}, "b ~ dnorm(a, 1)", "depends on itself"),
    ("s ~ dunif(0, t)  t <- 1 / s", {}, "s ~ dunif(0, t)", "depends on itself"),
    ("a ~ dunif(0, b)  b ~ dunif(a, c)  c ~ dexp(1)", {}, "a ~ dunif(0, b)", "depends on itself"),
    ("a ~ dunif(0, b)  b ~ dunif(0, c)  c ~ dunif(a, 1)", {}, "a ~ dunif(0, b)", "depends on itself"),
    ("y ~ dmstate(1, 1, Q)", {"Q": [[-1, 2], [0, 0]]}, "Q", "must sum to zero"),
    ("a ~ dunif(0, b)  b ~ dnorm(a, 1)", {}, "a ~ dunif(0, b)", "depends on itself"),
    ("k ~ dcat(p)  x[1] <- 0  x[2] ~ dnorm(x[k], 1)", {"p": [1, 1]}, "x[2] ~ dnorm(x[k], 1)", "depends on itself"),
    ("y ~ dnorm(cumulative(y, 0), 1)", {}, "cumulative(y, 0)", "depends on itself"),
    ("m <- 2  d <- density(m, 0)", {}, "density(m, 0)", "one whole stochastic node"),
    ("p[1:2] ~ ddirch(a)  d <- density(p[1], 0)", {"a": [1, 1]}, "density(p[1], 0)", "one whole stochastic node"),
    ("y ~ dexp(1)  r <- 2 * replicate.post(y)", {}, "replicate.post(y)", "the whole right side"),
    ("y ~ dexp(1)  r <- replicate.post(y)  z ~ dexp(r)", {"z": 1}, "r <- replicate.post(y)", "is a replicate"),
    (
        "n ~ dpois(3)  x ~ dmulti(p, n + 1)",
        {"p": [1, 1], "x": [1, nan]},
        "x ~ dmulti(p, n + 1)",
        "the size of a latent",
    ),
    (
        "x[1:2] ~ dmulti(p, 3)  z ~ dexp(1)  y ~ dsum(x[1], z)",
        {"p": [1, 1], "y": 2},
        "y ~ dsum(x[1], z)",
        "no sampler",
    ),
    ("m ~ dnorm(0, 1)  y ~ dnorm(m, 1)", {"Y": 1}, "y", "the data give Y"),
    ("for (i in 1:length(y)) { y[i] ~ dnorm(0, 1) }", {"Y": [1, 2]}, "length(y)", "y is not in the data"),
    ("x ~ dnorm(0, -1)", {}, "-1", "precision of dnorm must be positive"),
    ("x ~ dnorm(0, 1) T(2, 1)", {}, "T(2, 1)", "leave no value"),
    ("x ~ dnorm(0, 1) T(0, )", {"x": -1}, "x", "x = -1 is outside its bounds T(0, )"),
    ("x ~ dflat()", {}, "x ~ dflat()", "improper prior"),
    ("p ~ dunif(0, 1)  y ~ dbern(p)", {"y": 0.5}, "y", "y = 0.5 is outside the support of dbern(p)"),
    ("m ~ dnorm(0, 1)  y ~ dnorm(m, 1)", {"y": inf}, "y", "not a finite number"),
    ("m ~ dnorm(0, 1)  z <- log(y)  z ~ dnorm(m, 1)", {"y": -1}, "z", "not a finite number"),
    ("a ~ dexp(2)  b ~ dexp(4)  c <- 2 * b  y ~ dsum(a, c)", {"y": 6}, "y ~ dsum(a, c)", "no sampler can keep"),
    ("n ~ dunif(0, 99)  y ~ dbin(0.1, n)", {"y": 3}, "y ~ dbin(0.1, n)", "but n is continuous"),
    ("u ~ dunif(1, 2)  y ~ dnorm(x[u], 1)", {"x": [0, 2], "y": 2}, "u", "must be a whole number"),
    ("data { z <- log(y) } model { z ~ dnorm(0, 1) }", {"y": -1}, "z <- log(y)", "comes out as NaN"),
    ("data { z ~ dflat() } model { m ~ dnorm(z, 1) }", {}, "z ~ dflat()", "cannot simulate from dflat"),
]


@pytest.mark.parametrize(("text", "data", "place", "cause"), MISTAKES)
def test_a_mistake_is_reported_where_it_is(text, data, place, cause):
    with pytest.raises(bugspy.BugsError) as raised:
        bugspy.Model(text if "model" in text else f"model {{ {text} }}", data=data).sample(draws=10, seed=1)
    assert cause in raised.value.message
    assert raised.value.span.text == place
    assert raised.value.hint
