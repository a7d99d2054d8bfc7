"""A quick sample of the hunt: default fits of random small models against their exact posteriors."""

import pytest
from hunt.outcomes import outcome


def test_default_fits_of_random_models_converge_to_their_exact_posteriors():
    outcomes = [outcome(seed, limit=600) for seed in range(25)]

    others = [each for each in outcomes if each.kind != "right"]
    report = "\n".join(map(str, others))
    assert not any(each.kind in ("WRONG", "failed") for each in others), report
    assert len(others) <= 1, report


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(233, id="a ridge against a uniform limit"),
        pytest.param(418, id="a change point with a plateau on each side"),
        pytest.param(436, id="a positive slope on years"),
        pytest.param(11066, id="a mode that scouts soon leave"),
    ],
)
def test_hard_models(seed):
    assert (result := outcome(seed, limit=600)).kind == "right", result
