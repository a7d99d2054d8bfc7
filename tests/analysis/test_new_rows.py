"""A row's prediction does not depend on which other rows are given."""

import numpy as np
import pytest

import bugspy

MODEL = """%s model { for (i in 1:N) { mu[i] <- a + b * (%s); y[i] ~ dnorm(mu[i], 4) }
                      a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); %s }"""
X, W = np.array([1.0, 7, 2, 4, 9, 3]), np.array([2.0, 1, 1, 3, 1, 2])
GROUP, Y = np.array([1, 2, 1, 2, 2, 1]), np.array([1.2, 6.5, 2.4, 4.1, 8.8, 2.7])
ROWS = {"x": X, "w": W, "g": GROUP, "M": np.c_[X, W]}
SHORT = {"seed": 1, "chains": 1, "burnin": 10, "draws": 5}
ALL_ROWS = "for (i in 1:N) { %s }"

# The covariate, further statements, and the covariate's value at new x, with the fitted w, g and M.
SPELLINGS = {
    "sum over N": ("x[i] - sum(x[1:N]) / N", "", lambda x: x - X.mean()),
    "first and last": ("(x[i] - x[1]) / x[N]", "", lambda x: (x - X[0]) / X[-1]),
    "length": ("x[i] / length(x) + dim(x)", "", lambda x: x / 6 + 6),
    "range": ("(x[i] - min(x)) / (max(x[]) - min(x))", "", lambda x: (x - 1) / 8),
    "ranked": ("x[i] - ranked(x[], 3) - s[2]", "s <- sort(x)", lambda x: x - 3 - 2),
    "inprod": (
        "c[i] / sqrt(inprod(c[], c[]) / (N - 1))",
        ALL_ROWS % "c[i] <- x[i] - mean(x[])",
        lambda x: (x - X.mean()) / X.std(ddof=1),
    ),
    "weighted": ("x[i] - inprod(w, x) / sum(w)", "", lambda x: x - np.average(X, weights=W)),
    "running sum": (
        "x[i] - s[N] / N",
        "s[1] <- x[1]; for (k in 2:N) { s[k] <- s[k - 1] + x[k] }",
        lambda x: x - X.mean(),
    ),
    "vector": ("z[i]", "z <- (x - mean(x)) / sd(x) * rep(2, N)", lambda x: 2 * (x - X.mean()) / X.std(ddof=1)),
    "ranges": ("z[i]", "z[1:N] <- log(x[1:N] / x[2])", lambda x: np.log(x / 7)),
    "matrix": (
        "z[i] + x[i]",
        "for (j in 1:2) { C[1:N, j] <- M[, j] - mean(M[, j]) }; z <- C %*% c(1, 2)",
        lambda x: X - X.mean() + 2 * (W - W.mean()) + x,
    ),
    "outer product": ("mean(K[i, ])", "K <- x %*% t(x)", lambda x: x * X.mean()),
    "within a row": ("x[i] / sum(M[i, ])", "", lambda x: x / (X + W)),
    "by group": (
        "x[i] - m[g[i]]",
        "for (j in 1:2) { m[j] <- inprod(x, g == j) / sum(g == j) }",
        lambda x: x - np.array([2, 20 / 3])[GROUP - 1],
    ),
    "vector of groups": ("z[i]", "m[1] <- x[1]; m[2] <- x[2]; z <- x - m[g]", lambda x: x - X[GROUP - 1]),
    "pairs": (
        "sum(d[i, ]) - sum(d[, i])",
        ALL_ROWS % "for (j in 1:N) { d[i, j] <- step(x[i] - x[j]) }",
        lambda x: (x[:, None] >= X).sum(1) - (x[:, None] <= X).sum(1),
    ),
    "data block": (
        "z[i]",
        "data { n <- length(x); m <- sum(x) / n; for (k in 1:n) { z[k] <- x[k] - m } }",
        lambda x: x - X.mean(),
    ),
    "outcome": ("x[i] - mean(y[]) + y[2]", "", lambda x: x - Y.mean() + Y[1]),
}


def model_of(covariate, more, **data):
    parts = (more, covariate, "") if more.startswith(("data", "var")) else ("", covariate, more)
    return bugspy.Model(MODEL % parts, {"N": 6, "y": Y} | ROWS | data)


def selections():
    rng = np.random.default_rng(1)
    return [rng.permutation(6), rng.choice(6, 1), rng.choice(6, 3, replace=False), rng.choice(6, 8)]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_selection_of_rows_is_predicted_with_what_the_fit_computed(spelling):
    covariate, more, expected = SPELLINGS[spelling]
    fit = model_of(covariate, more).sample(**SHORT)
    for rows, x in zip(selections(), (X, 2 * X, X, X + 10), strict=True):
        new = {name: values[rows] for name, values in (ROWS | {"x": x}).items()}
        mu = fit.predict(new | ({"N": len(rows)} if len(rows) == 3 else {}))["mu"]
        assert mu == pytest.approx(fit["a"][..., None] + fit["b"][..., None] * expected(x)[rows])


LATENT = {
    "a mean of a predictor": ("e[i] - mean(e[])", ALL_ROWS % "e[i] <- exp(b * x[i] / 50)", {}),
    "a missing covariate": ("x[i] - mean(x[])", ALL_ROWS % "x[i] ~ dnorm(4, 0.1)", {"x": np.r_[X[:5], np.nan]}),
    "declared sizes": ("z[i]", "var z[N], mu[N]; data { z <- x / sd(x) }", {}),
}


@pytest.mark.parametrize("spelling", LATENT)
def test_what_the_fit_computed_from_unknowns_keeps_its_value_at_each_draw(spelling):
    covariate, more, data = LATENT[spelling]
    model = model_of(covariate, more, **data)
    fit, best = model.sample(**SHORT, monitor="mu"), model.mle(starts=2)
    whole = best.predict({"x": X[:5]})
    for rows in ([4, 0, 2], [3]):
        assert fit.predict({"x": X[rows]})["mu"] == pytest.approx(fit["mu"][..., rows])
        part = best.predict({"x": X[rows]})
        for place, row in enumerate(rows, 1):
            assert part[f"mu[{place}]"].value == pytest.approx(whole[f"mu[{row + 1}]"].value)


@pytest.mark.parametrize("spelling", ["sum over N", "vector", "data block"])
def test_maximum_likelihood_predicts_the_least_squares_line(spelling):
    found = model_of(*SPELLINGS[spelling][:2]).mle(starts=1).predict({"x": [70, 80]})
    assert [found[f"mu[{k}]"].value for k in (1, 2)] == pytest.approx(np.polyval(np.polyfit(X, Y, 1), [70, 80]))


@pytest.mark.parametrize(
    ("covariate", "more", "place"),
    [
        ("s[i]", "s[1] <- x[1]; for (k in 2:N) { s[k] <- s[k - 1] + x[k] }", "s[1]"),
        ("sum(x[1:i])", "", "i"),
        ("x[i] * i", "", "i"),
        ("x[N + 1 - i]", "", "i"),
        ("z[i] + x[i]", "z <- sort(x)", "sort(x)"),
        ("z[i]", "z <- rank(x)", "x"),
        ("z[i] + x[i]", "z <- c(0, x[1:(N - 1)])", "c(0, x[1:(N - 1)])"),
        ("z[i]", "z <- x * (1:N)", "1:N"),
        ("x[i] + w[i]", "", "w[i]"),
    ],
)
def test_a_row_that_would_depend_on_the_others_is_refused(covariate, more, place):
    model = model_of(covariate, more)
    for fitted in (model.sample(**SHORT), model.mle(starts=1)):
        with pytest.raises(bugspy.UsageError) as caught:
            fitted.predict({"x": [70, 80, 90]})
        assert caught.value.span.text == place and caught.value.hint


def test_covariates_that_no_row_has_for_its_own_are_refused():
    text = "model { b ~ dnorm(0, 1); y[1] ~ dnorm(b * (x[1] - mean(x)), 1); y[2] ~ dnorm(b * (x[2] - mean(x)), 1) }"
    with pytest.raises(bugspy.UsageError, match="no row of y has a row of x"):
        bugspy.Model(text, {"x": [1, 2], "y": [1, 2]}).sample(**SHORT).predict({"x": [5, 9]})


def test_the_effects_of_new_rows_are_drawn_however_many_there_are():
    fit = model_of("x[i] + e[i] - mean(e[])", ALL_ROWS % "e[i] ~ dnorm(0, exp(b))").sample(**SHORT)
    for x in (X, X[::-1], X[:2]):
        found = fit.predict({"x": x}, monitor=["mu", "e"])
        covariate = x + found["e"] - fit["e"].mean(axis=-1, keepdims=True)
        assert found["mu"] == pytest.approx(fit["a"][..., None] + fit["b"][..., None] * covariate)
        assert not np.isin(found["e"], fit["e"]).any()
    assert np.array_equal(fit.predict({"x": X + 1}, hold="e", monitor="e")["e"], fit["e"])


def test_a_row_with_a_vague_prior_of_its_own_needs_a_decision():
    fit = model_of("x[i] + e[i]", ALL_ROWS % "e[i] ~ dnorm(0, 1.0E-6)").sample(**SHORT)
    with pytest.raises(bugspy.UsageError, match="e has a value for each row"):
        fit.predict({"x": X[::-1]})


def test_new_measurements_of_a_latent_covariate_are_refused():
    fit = model_of("u[i]", ALL_ROWS % "u[i] ~ dnorm(a, 0.1); x[i] ~ dnorm(u[i], 9)").sample(**SHORT)
    with pytest.raises(bugspy.UsageError, match="the new x is evidence about u"):
        fit.predict({"x": [70, 80]})


def test_a_series_goes_on_from_its_fitted_rows():
    more = "s[1] ~ dnorm(0, 1); for (t in 1:(N - 1)) { s[t + 1] ~ dnorm(s[t], 1) }"
    fit, x = model_of("s[i] + sum(x[1:i]) - mean(x) + i / N", more).sample(**SHORT), np.r_[X, 5, 6]
    found = fit.predict({"x": x}, hold="s", monitor=["mu", "s"])
    covariate = found["s"] + x.cumsum() - X.mean() + np.arange(1, 9) / 6
    assert np.array_equal(found["s"][..., :6], fit["s"])
    assert found["mu"] == pytest.approx(fit["a"][..., None] + fit["b"][..., None] * covariate)
    with pytest.raises(bugspy.UsageError, match="change the size of s"):
        fit.predict({"x": x})


def test_new_occasions_and_new_covariates_of_groups_keep_their_fitted_centres():
    text = """model { for (i in 1:2) { u[i] ~ dnorm(0, 1); for (j in 1:3) {
                mu[i, j] <- u[i] + b * (age[j] - mean(age[]) + size[site[i]] / sum(size))
                y[i, j] ~ dnorm(mu[i, j], 1) } }
                b ~ dnorm(0, 1) }"""
    fit = bugspy.Model(text, {"age": [1, 2, 6], "site": [2, 1], "size": [1, 3], "y": Y.reshape(2, 3)}).sample(**SHORT)
    covariate = np.array([7, 17]) + np.array([[2], [5]])
    expected = fit["u"][..., None] + fit["b"][..., None, None] * covariate
    assert fit.predict({"age": [10, 20], "size": [20, 8]})["mu"] == pytest.approx(expected)


def test_an_outcome_that_lacks_only_its_size_is_left_out():
    text = "model { b ~ dnorm(0, 1); for (i in 1:3) { logit(p[i]) <- b * x[i]; y[i] ~ dbin(p[i], n[i]) } }"
    fit = bugspy.Model(text, {"x": [1, 2, 3], "n": [3, 4, 5], "y": [1, 2, 3]}).sample(**SHORT)
    found = fit.predict({"x": 0})
    assert list(found) == ["p"] and (found["p"] == 0.5).all() and "y is left out: n differs" in str(found)
    with pytest.raises(bugspy.UsageError, match="n differs from row to row"):
        fit.predict({"x": 0}, variables="y")


def test_new_arrays_must_agree_on_the_number_of_rows():
    with pytest.raises(bugspy.DataError, match="rows, where the other new data call for"):
        model_of("x[i] + w[i]", "").sample(**SHORT).predict({"x": [1, 2], "w": [1, 2, 3]})
