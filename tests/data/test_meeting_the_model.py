import numpy as np
import pytest
from numpy import nan

import bugspy
from bugspy.data import load
from bugspy.runner.inits import with_inits

ALIASES = """model {
  effect[1] <- 0
  for (g in 2:3) { effect[g] <- shared }
  for (g in 1:3) { y[g] ~ dnorm(effect[g], 1); copy[g] <- effect[g] }
  shared ~ dnorm(0, 0.01)
  twice <- 2 * shared
}"""


@pytest.mark.parametrize(
    "inits",
    [{"effect": [nan, 0.5, 0.5]}, {"copy": [0, nan, 0.5]}, {"shared": 0.5, "effect": [0, 7, 8]}],
    ids=["an alias", "an alias of an alias", "its own value wins"],
)
def test_an_initial_value_reaches_a_node_through_its_alias(inits):
    graph = bugspy.Model(ALIASES, {"y": [0.1, 1.2, 0.8]}).structure
    assert with_inits(graph, load(inits))[graph.variables["shared"].address] == 0.5


def test_a_run_from_inits_on_an_alias_has_the_right_posterior():
    model = bugspy.Model(ALIASES, {"y": [0.1, 1.2, 0.8]})
    draws = model.sample(inits={"effect": [nan, 0.5, 0.5]}, burnin=10, draws=1000, seed=1)["shared"]
    assert draws.mean() == pytest.approx(2 / 2.01, abs=4 / np.sqrt(2.01 * draws.size))
    with pytest.raises(bugspy.DataError, match="twice is computed from other nodes"):
        model.sample(inits={"twice": 1})


@pytest.mark.parametrize(
    "statements",
    [
        "for (g in 1:G-1) { gap[g] <- size[g+1] - size[g] }",
        "for (g in 1:G-1) { gap[g] ~ dnorm(size[g], 1) }",
        "total <- sum(size[1:G-1])",
        "for (g in 2:G+1) { gap[g] <- size[g-1] }\n first <- gap[2]",
    ],
)
def test_a_range_that_only_winbugs_can_read_names_the_dialect(write, statements):
    text, data = f"model {{ {statements}\n x ~ dnorm(0, 1) }}", write("G <- 3\nsize <- c(2, 5, 9)", "data.R")
    with pytest.raises(bugspy.ModelError, match="--dialect bugs") as caught:
        bugspy.Model(text, data)
    assert "zero-based" not in str(caught.value)
    assert bugspy.Model(text, data, dialect="bugs").dialect == "bugs"


def test_a_fault_of_both_dialects_keeps_its_own_hint(write):
    text = "model { for (g in 2:G-1) { gap[g] <- 1 }\n x ~ dnorm(size[code], 1) }"
    with pytest.raises(bugspy.ModelError, match="zero-based"):
        bugspy.Model(text, write("G <- 3\ncode <- 0\nsize <- c(2, 5, 9)", "data.R"))


def test_dmultinom_is_dmulti():
    model = bugspy.Model("model { y ~ dmultinom(p, 6); p ~ ddirch(c(1, 1)) }", {"y": [4, 2]})
    draws = model.sample(burnin=10, draws=1000, seed=1)["p[1]"]
    assert draws.mean() == pytest.approx(5 / 8, abs=4 * draws.std() / np.sqrt(draws.size))


def test_coda_files_keep_every_digit(tmp_path):
    fit = bugspy.Model("model { year ~ dnorm(2020, 1.0E6) }").sample(burnin=1, draws=50, seed=1)
    fit.write_coda(tmp_path / "CODA")
    assert np.array_equal(bugspy.read_coda(tmp_path / "CODA")["year"], fit["year"])
