"""The short form of the calibration run, and the two plans against each other on models that nobody designed."""

import random

import numpy as np
import pytest
from calibration.errors import ERRORS
from calibration.families import FAMILIES
from calibration.ranks import calibrate, failures, simulations
from engine.test_coverage import descendants
from engine.writer import random_example

import bugspy
from bugspy.samplers.collapsing.stored import Recompute
from bugspy.samplers.cuts import PassOn
from bugspy.samplers.plan import ForwardDraw
from bugspy.samplers.update import Update

REPLICATIONS = 6
DRAWING_NOTHING = {ForwardDraw, PassOn, Recompute}  # in a sweep
BY_NAME = {family.name: family for family in FAMILIES}
LEVELS, BATCHES, MOST_STANDARD_ERRORS = (0.2, 0.5, 0.8), 5, 6


def test_the_default_path_is_calibrated_and_uses_every_schedule():
    results = {family.name: calibrate(family, REPLICATIONS) for family in FAMILIES}

    assert not failures(results)
    used = " ".join(schedule for result in results.values() for schedule in result.schedules)
    assert all(name in used for name in ("Gibbs", "normal blocks", "gradient", "fitted proposals", "mode jumps"))


def test_every_class_of_update_is_in_the_plan_of_some_family():
    models = [model for family in FAMILIES for _, model in simulations(family, 1, np.random.default_rng(0))]
    updates = [update for model in models for schedule in model.plan.schedules for update in schedule.with_jumps]
    planned = {
        kind for update in updates for part in (update, *getattr(update, "parts", ())) for kind in type(part).__mro__
    }
    wanted = {kind for kind in descendants(Update) if kind.__module__.startswith("bugspy.")} - DRAWING_NOTHING
    assert not {kind.__name__ for kind in wanted - planned}, "add a family to families.py"


def test_a_lost_jacobian_fails():
    with ERRORS["jacobian"]():
        assert failures({"planted": calibrate(BY_NAME["logistic mixed model"], 8)})


def shares_below(limits, draws):
    """For each limit and cell, the share of the draws and its variance by batch means."""
    batches = (draws <= limits[:, None, None]).reshape(len(limits), len(draws) * BATCHES, -1, *draws.shape[2:])
    shares = batches.mean(axis=2)
    return shares.mean(axis=1), shares.var(axis=1, ddof=1) / shares.shape[1] + 1e-6


@pytest.mark.parametrize("seed", range(16))
def test_auto_agrees_with_classic_on_a_random_model(seed):
    example = random_example(random.Random(seed))
    auto, classic = (
        bugspy.Model(example.source, example.data, samplers=samplers).sample(seed=seed, burnin=1000, draws=3000)
        for samplers in ("auto", "classic")
    )
    for name, draws in classic.recording.draws.items():
        # The margin keeps rounding from splitting a tie.
        limits = np.quantile(draws, LEVELS, axis=(0, 1), method="lower") + 1e-7
        (a, a_variance), (b, b_variance) = shares_below(limits, auto[name]), shares_below(limits, draws)
        assert (abs(a - b) / np.sqrt(a_variance + b_variance)).max() < MOST_STANDARD_ERRORS, f"{name}\n{example.text}"
