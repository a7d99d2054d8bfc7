"""Models in which a draw from the prior is almost never consistent with the data."""

import numpy as np
import pytest

import bugspy


def first_draws(text, data, monitor, **options):
    model = bugspy.Model(f"model {{ {text} }}", data=data, samplers="classic")
    return model.sample(**{"burnin": 0, "draws": 1, "seed": 1, "monitor": monitor, **options})


def test_a_bird_seen_again_after_a_long_gap_starts_alive_throughout():
    seen = np.zeros((20, 150))
    last = np.linspace(0, 149, 20).astype(int)
    seen[np.arange(20), last] = 1
    fit = first_draws(
        """survival ~ dunif(0, 1)
        p ~ dunif(0, 1)
        for (i in 1:20) {
            alive[i, 1] <- 1
            for (t in 2:150) {
                alive[i, t] ~ dbern(survival * alive[i, t - 1])
                seen[i, t] ~ dbern(p * alive[i, t])
            }
        }""",
        {"seen": seen},
        "alive",
    )
    assert (fit["alive"][..., np.arange(150) <= last[:, None]] == 1).all()


def test_multistate_histories_start_on_possible_paths():
    # States: juvenile, adult, dead. Nobody grows younger, and sighting code 3 is "not seen".
    seen = np.full((30, 15), 3.0)
    for i in range(30):
        seen[i, 1 + i % 7], seen[i, 8 + i % 5] = 1, 1 + i % 2
    fit = first_draws(
        """s ~ dunif(0, 1)
        g ~ dunif(0, 1)
        p ~ dunif(0, 1)
        move[1, 1:3] <- c(s * (1 - g), s * g, 1 - s)
        move[2, 1:3] <- c(0, s, 1 - s)
        move[3, 1:3] <- c(0, 0, 1)
        show[1, 1:3] <- c(p, 0, 1 - p)
        show[2, 1:3] <- c(0, p, 1 - p)
        show[3, 1:3] <- c(0, 0, 1)
        for (i in 1:30) {
            z[i, 1] <- 1
            for (t in 2:15) {
                z[i, t] ~ dcat(move[z[i, t - 1], ])
                seen[i, t] ~ dcat(show[z[i, t], ])
            }
        }""",
        {"seen": seen},
        "z",
    )
    assert (np.diff(fit["z"]) >= 0).all()
    assert (fit["z"][..., seen < 3] == seen[seen < 3]).all()


@pytest.mark.parametrize("abundance", [5, 3000])
def test_abundances_start_above_every_count(abundance):
    rng = np.random.default_rng(0)
    counts = rng.binomial(rng.poisson(abundance, 100)[:, None], 0.5, (100, 3))
    fit = first_draws(
        """a ~ dnorm(0, 0.01)
        p ~ dunif(0, 1)
        for (i in 1:100) {
            N[i] ~ dpois(exp(a))
            for (j in 1:3) { counts[i, j] ~ dbin(p, N[i]) }
        }""",
        {"counts": counts},
        "N",
    )
    assert (fit["N"] >= counts.max(axis=1)).all()


def test_open_populations_start_with_enough_survivors_and_recruits():
    counts = np.random.default_rng(0).poisson(15, (20, 8))
    fit = first_draws(
        """lambda ~ dgamma(0.01, 0.01)
        gain ~ dgamma(0.01, 0.01)
        s ~ dunif(0, 1)
        p ~ dunif(0, 1)
        for (i in 1:20) {
            N[i, 1] ~ dpois(lambda)
            for (t in 2:8) {
                S[i, t] ~ dbin(s, N[i, t - 1])
                G[i, t] ~ dpois(gain)
                N[i, t] <- S[i, t] + G[i, t]
            }
            for (t in 1:8) { counts[i, t] ~ dbin(p, N[i, t]) }
        }""",
        {"counts": counts},
        "N",
    )
    assert (fit["N"] >= counts).all()


def test_dynamic_occupancy_starts_occupied_wherever_there_was_a_detection():
    found = np.random.default_rng(0).random((50, 10, 3)) < 0.2
    fit = first_draws(
        """for (k in 1:4) { q[k] ~ dunif(0, 1) }
        for (i in 1:50) {
            z[i, 1] ~ dbern(q[1])
            for (t in 2:10) { z[i, t] ~ dbern(z[i, t - 1] * q[2] + (1 - z[i, t - 1]) * q[3]) }
            for (t in 1:10) { for (j in 1:3) { found[i, t, j] ~ dbern(z[i, t] * q[4]) } }
        }""",
        {"found": found},
        "z",
    )
    assert (fit["z"][..., found.any(axis=2)] == 1).all()


@pytest.mark.parametrize(
    ("prior", "total"),
    [("dpois(3)", 1000), ("dpois(30)", 2), ("dbern(0.1)", 38), ("dgamma(2, 1)", 0.5), ("dnorm(0, 1)", 77.7)],
)
def test_many_addends_start_with_their_observed_total(prior, total):
    addends = ", ".join(f"x[{k}]" for k in range(1, 41))
    fit = first_draws(f"for (k in 1:40) {{ x[k] ~ {prior} }} total ~ dsum({addends})", {"total": total}, "x")
    assert fit["x"].sum(axis=-1) == pytest.approx(total)


def test_censored_times_start_within_their_intervals():
    ends = np.linspace(1, 5000, 60)[:, None] + [0, 0.01]
    interval = np.arange(60) % 3
    fit = first_draws(
        """shape ~ dgamma(1, 0.01)
        rate ~ dgamma(0.001, 0.001)
        for (i in 1:60) {
            t[i] ~ dweib(shape, rate)
            interval[i] ~ dinterval(t[i], ends[i, ])
        }""",
        {"interval": interval, "ends": ends},
        "t",
    )
    assert ((fit["t"][..., None] > ends).sum(axis=-1) == interval).all()


def test_a_latent_multinomial_starts_above_what_was_seen_of_it():
    text = "x[1:3] ~ dmulti(p[], 100)  for (k in 1:3) { y[k] ~ dbin(0.5, x[k]) }"
    fit = first_draws(text, {"y": [0, 9, 90], "p": [50, 50, 1]}, "x")
    assert (fit["x"] >= [0, 9, 90]).all() and (fit["x"].sum(axis=-1) == 100).all()


def test_a_vague_shape_does_not_start_where_its_density_overflows():
    text = "shape ~ dexp(0.0001)  b ~ dnorm(0, 0.0001)  for (i in 1:40) { t[i] ~ dweib(shape, exp(b)) }"
    fit = first_draws(text, {"t": np.linspace(5, 40, 40)}, "shape", chains=16)
    assert fit["shape"].max() < 20


def test_a_growth_curve_starts_off_its_plateaus():
    days = np.linspace(100, 1600, 30)
    size = 200 / (1 + 8 * np.exp(-0.003 * days)) + np.random.default_rng(0).normal(0, 5, 30)
    fit = first_draws(
        """for (k in 1:3) { a[k] ~ dnorm(0, 0.0001) }
        tau ~ dgamma(0.001, 0.001)
        for (i in 1:30) { size[i] ~ dnorm(exp(a[1]) / (1 + exp(a[2] - exp(a[3]) * days[i])), tau) }""",
        {"days": days, "size": size},
        "a",
        burnin=300,
    )
    assert fit["a"][..., 2] == pytest.approx(np.log(0.003), abs=0.5)


def test_a_uniforms_end_starts_beyond_the_data():
    fit = first_draws("top ~ dgamma(0.01, 0.01)  for (i in 1:3) { y[i] ~ dunif(0, top) }", {"y": [3, 8e5, 7]}, "top")
    assert (fit["top"] >= 8e5).all()


@pytest.mark.parametrize(
    "outcome", ["dpois(exp(a + b * x[i]))", "dbern(ilogit(a + b * x[i]))", "dbern(phi(a + b * x[i]))"]
)
def test_large_covariates_do_not_strand_a_chain(outcome):
    x = np.linspace(100, 300, 40)
    text = f"a ~ dnorm(0, 1.0E-6)  b ~ dnorm(0, 1.0E-6)  for (i in 1:40) {{ y[i] ~ {outcome} }}"
    fit = first_draws(text, {"x": x, "y": np.arange(40) % 2}, ["a", "b"], chains=16, burnin=100)
    assert abs(fit["a"] + 200 * fit["b"]).max() < 3


def test_starts_are_dispersed(without_mode_search):
    # With the other held fixed, each can hardly move in one sweep.
    fit = first_draws("a ~ dnorm(0, 1.0E-6)  b ~ dnorm(0, 1.0E-6)  y ~ dnorm(a - b, 1)", {"y": 0}, "a", chains=32)
    assert 0.7 < fit["a"].std() < 3


def test_an_impossible_observation_is_named_with_its_parents():
    with pytest.raises(bugspy.BugsError) as raised:
        first_draws("n ~ dbin(0.5, 10)  for (i in 1:3) { y[i] ~ dbin(0.5, n) }", {"y": [2, 11, 3]}, "n")
    assert "y[2] = 11" in raised.value.message
    assert "depends on n = " in raised.value.hint


def test_initial_values_that_the_data_rule_out_are_changed_with_a_note():
    text = "for (i in 1:2) { z[i] ~ dbern(0.5)  y[i] ~ dbern(0.5 * z[i]) }"
    fit = first_draws(text, {"y": [0, 1]}, "z", inits={"z": [0, 0]})
    assert (fit["z"][..., 1] == 1).all()
    assert "those of z[2] were changed" in fit.recording.notes[0]


@pytest.mark.parametrize(
    ("inits", "complaint"),
    [({"tau": -1}, "tau = -1 is outside the support"), ({"sd": 1}, "computed from"), ({"tau": [1, 2]}, "are 2, but")],
)
def test_initial_values_that_are_wrong_in_themselves_are_refused(inits, complaint):
    with pytest.raises(bugspy.BugsError, match=complaint):
        first_draws("tau ~ dgamma(1, 1)  sd <- 1 / sqrt(tau)  y ~ dnorm(0, tau)", {"y": 1}, "tau", inits=inits)


@pytest.mark.parametrize("seed", range(4))
def test_a_positive_slope_on_a_covariate_in_the_thousands(seed):
    text = "model { b ~ dnorm(0, 1e-4) T(0, ); for (i in 1:3) { y[i] ~ dbin(icloglog(b * x[i] - 3), 600) } }"
    x = np.array([2000, 3000, 4000])

    fit = bugspy.Model(text, {"x": x, "y": np.rint(600 * -np.expm1(-np.exp(x / 1000 - 3)))}).sample(seed=seed)

    assert fit.converged
    assert abs(fit["b"].mean() - 0.001) < fit["b"].std()
