import copy
import pickle

import numpy as np
import pytest

import bugspy

TEXT = "model { for (i in 1:4) { y[i] ~ dt(a + b * x[i], 1, 4) }; a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01) }"
DATA = {"y": [1, 2, 2.5, 4], "x": [1, 2, 3, 4]}
RUN = {"chains": 2, "burnin": 20, "draws": 60, "seed": 1}

each_way = pytest.mark.parametrize(
    "copied", [lambda item: pickle.loads(pickle.dumps(item)), copy.deepcopy], ids=["pickle", "deepcopy"]
)


@pytest.fixture(scope="module")
def fit():
    model = bugspy.Model(TEXT + "\nInits\nlist(a = 3)", DATA)
    model.use_sampler("a", "slice")
    return model.sample(**RUN)


@each_way
def test_a_copied_model_gives_the_same_draws(fit, copied):
    model = copied(fit.model)
    assert np.array_equal(model.sample(**RUN)["b"], fit["b"])
    model.block("a", "b")
    assert model.choices != fit.model.choices


@each_way
def test_a_copied_fit_still_does_everything(fit, copied, tmp_path):
    twin = copied(fit)
    assert str(twin) == str(fit)
    assert np.array_equal(twin.extend(10)["b"], fit.extend(10)["b"])
    assert np.array_equal(twin.predict(seed=1)["y"], fit.predict(seed=1)["y"])
    twin.save(tmp_path / "a.fit")
    assert np.array_equal(copied(bugspy.load_fit(tmp_path / "a.fit"))["b"], fit["b"])


def test_the_copy_of_a_fit_on_shared_code_goes_on_alike(fit):
    refit = fit.model.with_data({"y": [4, 3, 2, 2]}).sample(**RUN)
    assert np.array_equal(pickle.loads(pickle.dumps(refit)).extend(10)["b"], refit.extend(10)["b"])


@each_way
def test_results_are_copied_whole(fit, copied):
    for result in (fit.summary(), fit.criteria(), fit.predict(seed=1), fit.model.simulate(seed=1), fit.model.mle()):
        assert str(copied(result)) == str(result)
