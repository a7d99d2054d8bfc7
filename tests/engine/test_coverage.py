"""No sampler escapes the table, and the oracle's own formulas agree with SciPy's."""

import pkgutil
from importlib import import_module

import numpy as np
import pytest
from engine.harness import Subject, examples
from engine.identity import has_identity
from engine.vocabulary import DISTRIBUTIONS
from scipy import stats

from bugspy import samplers
from bugspy.samplers.cuts import PassOn
from bugspy.samplers.plan import ForwardDraw
from bugspy.samplers.update import Update


@pytest.fixture(scope="module", autouse=True)
def modules():
    return [import_module(module.name) for module in pkgutil.walk_packages(samplers.__path__, "bugspy.samplers.")]


@pytest.fixture(scope="module")
def tabled():
    return [(example, update) for example in examples() for update in Subject(example).updates]


def descendants(base):
    return {kind for child in base.__subclasses__() for kind in (child, *descendants(child))}


def test_every_class_of_update_has_a_geweke_test(tabled):
    # Neither of the two exceptions draws anything in a sweep.
    wanted = {kind for kind in descendants(Update) if kind.__module__.startswith("bugspy.")} - {ForwardDraw, PassOn}
    run = [part for example, update in tabled if example.geweke for part in (update, *getattr(update, "parts", ()))]
    missing = wanted - {kind for update in run for kind in type(update).__mro__}
    assert not missing, f"add an Example under rows/ for {sorted(kind.__name__ for kind in missing)}"


def test_every_rule_is_expected_by_some_row(modules):
    tables = [table for module in modules for name, table in vars(module).items() if name.endswith("_RULES")]
    expected = {name for example in examples() for names in example.samplers.values() for name in np.atleast_1d(names)}
    assert tables
    assert not {name for table in tables for name in table} - expected, "add an Example under rows/"


def test_every_update_that_draws_shows_its_density(tabled):
    # The first two draw nothing, and the last shows its messages as the density of the collapsed graph.
    missing = {update.name for _, update in tabled if not has_identity(update)} - {"cut", "fixed", "forward-backward"}
    assert not missing, f"make each of {sorted(missing)} a `BlockUpdate`"


MEAN, PRECISION = np.array([1, -0.5]), np.array([[2, 0.5], [0.5, 1]])
COVARIANCE, WEIGHTS = np.linalg.inv(PRECISION), np.array([0.2, 0.5, 0.3])
REFERENCES = {
    "dcat": ([5 * WEIGHTS], stats.rv_discrete(values=([1, 2, 3], WEIGHTS)).logpmf, 2.1),
    "ddirch": ([5 * WEIGHTS], stats.dirichlet(5 * WEIGHTS).logpdf, WEIGHTS),
    "dmnorm": ([MEAN, PRECISION], stats.multivariate_normal(MEAN, COVARIANCE).logpdf, MEAN),
    "dmt": ([MEAN, PRECISION, 5], stats.multivariate_t(MEAN, COVARIANCE, 5).logpdf, MEAN),
    "dmulti": ([5 * WEIGHTS, 6], stats.multinomial(6, WEIGHTS).logpmf, 6 * WEIGHTS),
    "dwish": ([PRECISION, 4], stats.wishart(4, COVARIANCE).logpdf, 4 * COVARIANCE),
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_the_oracles_batched_distributions_are_scipys(name):
    parameters, log_density, mean = REFERENCES[name]
    parameters = [np.array(parameter, float)[..., None] for parameter in parameters]
    draws = DISTRIBUTIONS[name].draw(np.random.default_rng(0), 4000, *parameters)

    assert (abs(draws.mean(axis=-1) - mean) < 4 * stats.sem(draws, axis=-1)).all()
    expected = np.array([log_density(draws[..., k]) for k in range(5)])
    assert DISTRIBUTIONS[name].log_density(draws[..., :5], *parameters) == pytest.approx(expected)
