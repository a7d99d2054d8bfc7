"""The files in r/ were written by R 4.2, from r/write.R."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import rdata
from numpy import inf, nan
from numpy.testing import assert_equal

import bugspy
from bugspy.data import load, load_inits

FOLDER = Path(__file__).with_name("r")
each_format = pytest.mark.parametrize("ending", [".rds", ".RData", "-dump.R", "-dput.R"])

VALUES = {
    "falling": [5, 4, 3, 2, 1],
    "negative": [-1, -2, -3],
    "long": [3e9, 3e9 - 1, 3e9 - 2],
    "reals": [3, 2, 1],
    "sorted": [1, 2.5, 4],
    "spelled": [10, 9, 8],
    "one": 7,
    "truth": [1, nan, 0],
    "special": [nan, nan, inf, -inf],
    "counts": [3, nan],
    "grid": [[6, 4, 2], [5, 3, 1]],
    "cube": [[[1, 5], [3, 7]], [[2, 6], [4, 8]]],
    "scaled": [[-1], [0], [1]],
    "crossed": [[1, 1], [0, 1], [0, 1]],
    "tally": [1, 2],
    "arm": [2, nan, 1],
    "words": [[2, 1], [nan, 1]],
    "quoted": [1, 2, 3],
    "noted": [1, 2],
}


def as_lists(data):
    return {name: values.tolist() for name, values in data.arrays.items()}


@each_format
def test_each_kind_of_vector_and_array(ending):
    data = load(FOLDER / f"values{ending}")
    assert_equal(as_lists(data), VALUES)
    quoted = ('say "#1"', "tab\there", "Zürich")
    assert data.labels == {"arm": ("low", "high", "none"), "words": ("a", "b"), "quoted": quoted}


@each_format
def test_objects_that_the_model_does_not_use_are_passed_over(ending):
    text = "model { for (i in 1:N) { y[i] ~ dnorm(rank, 1) }; rank ~ dnorm(0, 1); fit <- 2 * rank }"
    assert as_lists(bugspy.Model(text, FOLDER / f"clutter{ending}").data) == {"y": [1.5, 2], "N": 2}


@each_format
@pytest.mark.parametrize(
    ("name", "cause"), [("helper", "a function"), ("ragged", "a list"), ("logistic", "an object"), ("mixed", "'x'")]
)
def test_such_an_object_is_refused_by_name_if_the_model_uses_it(ending, name, cause):
    with pytest.raises(bugspy.DataError, match=f"{name}.*{cause}"):
        bugspy.Model(f"model {{ {name}[1] ~ dnorm(0, 1) }}", FOLDER / f"clutter{ending}")


@each_format
def test_a_frame_is_a_matrix_where_the_model_names_it(ending):
    text = "model { for (r in 1:3) { score[r] ~ dnorm(slope * covs[r, 2], 1) }; slope ~ dnorm(0, 0.01) }"
    model = bugspy.Model(text, FOLDER / f"frames{ending}")
    assert model.data.arrays["covs"].tolist() == [[5, 1], [6, 2], [7, 3]]
    assert model.data.arrays["score"].tolist() == [1.1, 2.3, 2.8]


@each_format
def test_frames_need_agree_only_in_what_the_model_takes_from_them(ending):
    path = FOLDER / f"frames{ending}"
    assert bugspy.Model("model { score[1] ~ dnorm(dose[3], 1) }", path).data.arrays["dose"].tolist() == [1, 2, 3]
    with pytest.raises(bugspy.DataError, match="age is given twice"):
        bugspy.Model("model { x ~ dnorm(age[1], 1) }", path)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("visits*")), ids=lambda path: path.name)
def test_one_frame_with_dates_in_every_format(path):
    assert_equal(as_lists(load(path)), {"day": [2, 1, nan], "y": [1.5, nan, -2], "site": [2, 1, 1], "at": [2, 1, 3]})
    days = bugspy.Model("model { x ~ dnorm(day[1] - at[1], 1) }", path).data.arrays
    assert_equal([days["day"], days["at"]], [[19783, 19753, nan], [19783.25, 19783, 19784.5]])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "y n\n1 1.5 3\n2 2 4\n", {"y": [1.5, 2], "n": [3, 4]}),
        ("a.txt", "g\nfirst b\nsecond a\nthird a\n", {"g": [2, 1, 1]}),
        ("a.txt", "y n\n7 1,5 3\n2 2,25 4\n", {"y": [1.5, 2.25], "n": [3, 4]}),
        ("a.csv", "y,n\nr1,1.5,3\nr2,2,4\n", {"y": [1.5, 2], "n": [3, 4]}),
        ("a.csv", '"a"\n1,5\n2,25\n', {"a": [1.5, 2.25]}),
        ("a.csv", "a\n12,5\nNA\n3\n", {"a": [12.5, nan, 3]}),
        ("a.csv", '"a"\n"1",5\n"2",25\n', {"a": [5, 25]}),
        ("a.txt", '"band"\n"1" "(0,5]"\n"2" "(5,9]"\n', {"band": [1, 2]}),
    ],
)
def test_tables_with_row_names_or_one_column(write, name, text, expected):
    assert_equal(as_lists(load(write(text, name))), expected)


@pytest.mark.parametrize("text", ["x,y\n1,2,5\n2,3,5\n", "x;y\n0.5;2;5\n1.5;3;5\n", "x;y\n1;2;5\n1;3;5\n"])
def test_an_extra_cell_that_may_be_no_row_name_is_refused(refusal, text):
    assert "3 cells, but the header has 2" in refusal(text, "a.csv")[0]


def test_a_workspace_keeps_values_of_parameters_apart_from_its_data(tmp_path):
    spare = {"truth": {"mu": 3.0, "note": "simulated"}}
    rdata.write_rda(tmp_path / "a.RData", {"y": 2.0, "inits": [{"mu": 5.0}, {"mu": 6.0}], **spare})
    assert "mu" not in bugspy.Model("model { y ~ dnorm(mu, 1); mu ~ dnorm(0, 1) }", tmp_path / "a.RData").data.arrays
    assert [each.arrays for each in load_inits(tmp_path / "a.RData")] == [{"mu": 5}, {"mu": 6}]


@pytest.mark.parametrize("keep", [0.2, 0.6, 0.99])
def test_a_file_that_is_cut_short_is_refused(tmp_path, keep):
    whole = gzip.decompress((FOLDER / "values.rds").read_bytes())
    (tmp_path / "a.rds").write_bytes(whole[: int(keep * len(whole))])
    with pytest.raises(bugspy.DataError, match="cannot read"):
        load(tmp_path / "a.rds")


def test_the_integers_of_bit64(write):
    bits = np.array([3, 5]).view(float)
    assert load(write(f'n <- structure(c({bits[0]}, {bits[1]}), class = "integer64")')).arrays["n"].tolist() == [3, 5]
