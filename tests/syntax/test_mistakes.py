import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugspy.errors import BugsError, ModelError, Source
from bugspy.syntax import parse, read_source


def refusal(text):
    with pytest.raises(ModelError) as caught:
        parse(Source("model.bug", text))
    assert caught.value.hint
    return caught.value


@pytest.mark.parametrize(
    ("statement", "cause", "culprit"),
    [
        ("y[i] dnorm(0, 1)", "expected ~ or <-", "dnorm"),
        ("if (a > 0) { y <- 1 }", "no if", "if"),
        ("y <- if (a) 1 else 2", "no if", "if"),
        ("y ~ dnorm(mean = 0, 1)", "cannot be named", "="),
        ("y <- a %% 2", "no remainder", "%%"),
        ("y <- a & b", "no single &", "&"),
        ("y <- 2x", "runs into a name", "2x"),
        ("y <- 2L", "takes no L", "2L"),
        ("y <- x[1][2]", "one pair of brackets", "]["),
        ("y += 1", "defined once", "+="),
        ("y <- a < b < c", "cannot be chained", "<"),
        ("y <- f(a, )", "expected a value", ")"),
        ("y <- ifelse(x<-1, 1, 2)", "inside an expression", "<-"),
        ("y <- a +\nz <- 1", "unfinished", "<-"),
        ("y <- a \u2264 b", "U+2264", "\u2264"),
        ("y ~ dnorm(0, 1) T(0)", "need a comma", ")"),
        ("y ~ 2 * dnorm(0, 1)", "expected a distribution", "2"),
        ("y ~ dflat", "needs its parentheses", "}"),
        ("logit(p) ~ dnorm(0, 1)", "only a variable", "logit(p)"),
        ("sqrt(p) <- 1", "not a link", "sqrt(p)"),
        ("log(p + 1) <- 1", "one variable", "log(p + 1)"),
        ("D(x[1], t) <- -x[1]", "not supported", "D(x[1], t)"),
        ("for (i in 1:2) y[i] <- 1", "expected {", "y"),
        ("for (i = 1:2) { }", "the word in", "="),
        ("y ~ dnorm(0, 1\nz <- f(1)", "never closed", "("),
        ("y <- x[1)", "never closed", "["),
        ("y <- 1)", "closes nothing", ")"),
        ("/* y <- 1", "never closed", "/*"),
    ],
)
def test_a_mistake_is_named_and_pointed_at(statement, cause, culprit):
    error = refusal(f"model {{\n{statement}\n}}")
    assert cause in error.message
    assert error.span.text == culprit


def test_a_missing_brace_is_traced_to_its_loop():
    error = refusal("model {\n  for (i in 1:2) {\n    y[i] <- 1\n  for (j in 1:2) {\n    z[j] <- 1\n  }\n}")
    assert (error.span.line, error.span.text) == (2, "{")


def test_statements_after_an_early_brace_are_not_dropped():
    error = refusal("model {\n  a <- 1 }\n  b <- 2\n}")
    assert (error.span.line, error.message) == (2, "the model ends here, but its text goes on at line 4")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("# nothing", "holds no model"), ("y ~ dexp(1)", "expected model {"), ("m <- function() { }", "R code")],
)
def test_text_that_is_no_model(text, cause):
    assert cause in refusal(text).message


@pytest.mark.parametrize("expression", ["(" * 5000 + "1" + ")" * 5000, "-" * 5000 + "1", "2^" * 5000 + "2"], ids=len)
def test_deep_nesting_is_refused_with_its_limit(expression):
    assert "more than 100 levels" in refusal(f"model {{ y <- {expression} }}").message


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "rats.bug").touch()
    with pytest.raises(BugsError, match=r"(?s)no such file.*did you mean rats\.bug"):
        read_source(tmp_path / "rat.bug")


MODEL = "var x[2]; data { n <- 2 } model { for (i in 1:n - 1) { log(m[i]) <- -x[i]^2\n y[i] ~ dpois(m[i]) T(1, ) } }"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, len(MODEL)), st.integers(0, 4), st.text('(){}[],;:~<-=!%#$.1aT \n"é', max_size=3))
def test_any_slip_gives_a_tree_or_a_placed_error(start, length, typed):
    text = MODEL[:start] + typed + MODEL[start + length :]
    try:
        parse(Source("model.bug", text)).reading("bugs")
    except ModelError as error:
        assert 0 <= error.span.start <= len(text)
        assert error.hint
