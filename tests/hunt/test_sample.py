"""A quick sample of the hunt: default fits of random small models against their exact posteriors."""

from hunt.outcomes import outcome


def test_default_fits_of_random_models_converge_to_their_exact_posteriors():
    outcomes = [outcome(seed, limit=600) for seed in range(25)]

    others = [each for each in outcomes if each.kind != "right"]
    report = "\n".join(map(str, others))
    assert not any(each.kind in ("WRONG", "failed") for each in others), report
    assert len(others) <= 1, report
