"""Text is coded, and a code must never pass for a measurement."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_equal

import bugspy
from bugspy.data import load


def model_with(statement, data):
    return bugspy.Model(f"model {{ for (i in 1:3) {{ {statement} }}\n for (k in 1:4) {{ b[k] ~ dexp(1) }} }}", data)


@pytest.mark.parametrize("odd", ["ND", "<0.5", "-"])
@pytest.mark.parametrize(
    "statement",
    [
        "x[i] ~ dnorm(b[1], 1)",
        "x[i] ~ dpois(b[1])",
        "y[i] ~ dnorm(b[1] * x[i], 1)",
        "y[i] ~ dnorm(0, 1) T(x[i], )",
        "z[i] <- log(x[i])",
        "copy[i] <- x[i]; y[i] ~ dexp(copy[i])",
    ],
)
def test_labels_that_hide_numbers_are_refused_with_the_odd_one_and_its_place(write, odd, statement):
    path = write(f"note,x\n{odd},120.5\nb,{odd}\nc,{odd}\n", "a.csv")
    with pytest.raises(bugspy.DataError, match=rf"a\.csv:3:3: error: x\[2\] is '{odd}'"):
        model_with(statement, path)


@pytest.mark.parametrize(
    "values",
    [
        *(["ND", "ND", 2.5], pd.Categorical([10, 20, 50]), ["2024-01-01", "2024-01-09", "unknown"]),
        *(["12 mg", "5 mg"], ["<5", ">10"], ["9:30", "10:15"], ["0 days 01:00:00", "2 days 00:30:00"]),
    ],
    ids=str,
)
def test_so_are_those_from_python_and_in_a_data_block(values):
    with pytest.raises(bugspy.DataError, match="the model computes with x"):
        bugspy.Model("data { z <- x / 2 } model { y ~ dnorm(z[1], 1) }", {"x": values})


@pytest.mark.parametrize(
    "statement",
    [
        "y[i] ~ dpois(b[x[i]] / max(x))",
        "x[i] ~ dcat(b[1:3])",
        "y[i] ~ dnorm(b[1] * equals(x[i], 2), 1)",
        "cell[i] <- x[i] + 1; y[i] ~ dpois(b[cell[i]])",
    ],
)
def test_the_same_labels_serve_as_categories(statement):
    assert model_with(statement, {"x": ["1", "many", "none"]}).data.arrays["x"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("values", [["a", "b", "c"], ["1st", "2nd", "3rd"], pd.Categorical([1, 2, 3])], ids=str)
def test_ordered_words_may_be_scores(values):
    assert model_with("y[i] ~ dpois(b[1] * x[i])", {"x": values}).data.arrays["x"].tolist() == [1, 2, 3]


def test_successive_years_may_be_both_index_and_trend():
    model = model_with("y[i] ~ dpois(b[x[i]] * x[i])", {"x": pd.Categorical([2001, 2002, 2003])})
    assert model.data.arrays["x"].tolist() == [1, 2, 3]


DAYS = [datetime.date(1970, 1, 2), datetime.date(1970, 2, 1), datetime.date(1970, 1, 14)]


@pytest.mark.parametrize(
    "values",
    [
        DAYS,
        np.array(DAYS, "datetime64[ns]"),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        pl.Series(DAYS),
        pl.Series(DAYS).cast(pl.Datetime("ns")),
        ["02/01/1970", "01/02/1970", "14/01/1970"],
        ["1/2/1970 12:00 AM", "2/1/1970 0:00", "1/14/1970"],
    ],
)
def test_dates_are_codes_as_an_index_and_days_in_arithmetic(values):
    assert model_with("y[i] ~ dpois(b[x[i]])", {"x": values}).data.arrays["x"].tolist() == [1, 3, 2]
    assert model_with("y[i] ~ dpois(b[1] * x[i])", {"x": values}).data.arrays["x"].tolist() == [1, 31, 13]
    with pytest.raises(bugspy.DataError, match="unevenly spaced"):
        model_with("y[i] ~ dpois(b[x[i]] * x[i])", {"x": values})


def test_days_need_to_know_which_is_the_month():
    with pytest.raises(bugspy.DataError, match="day or the month first"):
        model_with("y[i] ~ dpois(x[i])", {"x": ["01/02/2024", "01/03/2024", "01/05/2024"]})


def test_a_stored_fit_predicts_at_new_dates(tmp_path):
    model = model_with("mu[i] <- b[1] * x[i]; y[i] ~ dpois(mu[i])", {"x": DAYS, "y": [1, 30, 12]})
    model.sample(burnin=10, draws=20, seed=1).save(tmp_path / "a.fit")
    fit = bugspy.load_fit(tmp_path / "a.fit")
    predicted = fit.predict({"x": ["1970-04-11"] * 3}, monitor="mu")
    assert predicted["mu[1]"] == pytest.approx(100 * fit["b[1]"])


@pytest.mark.parametrize(
    "values",
    [
        pd.Series(pd.to_timedelta([1, None], "D")).astype("timedelta64[ns]"),
        pl.Series([datetime.timedelta(1), None], dtype=pl.Duration("ns")),
        np.array([1, 2], "timedelta64[Y]"),
        np.ma.array(np.array([1, 2], "timedelta64[ns]"), mask=[True, False]),
        [np.timedelta64(1, "ns"), None],
        [datetime.timedelta(1)],
        pd.DataFrame({"wait": pd.to_timedelta([1], "ns")}),
    ],
)
def test_durations_are_refused_in_any_unit(values):
    with pytest.raises(bugspy.DataError, match="holds durations"):
        load({"t": values})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_in_a_mapping_is_a_matrix_whose_columns_are_coded_apart(frame):
    covariates = frame({"age": [5.5, 6, 7], "sex": ["m", "f", "m"], "day": DAYS})
    assert_equal(load({"covs": covariates}).arrays["covs"], [[5.5, 2, 1], [6, 1, 31], [7, 2, 13]])


@pytest.mark.parametrize(
    "footer",
    ["Sum,7,60", "MEAN:,2.3,20", "Grand Total,,60", "Average,2.33,20", "All sites,7,60", "Yhteensä,7,60", ",7,60"],
)
@pytest.mark.parametrize("heading", ["site", ""], ids=["a column", "row names"])
def test_a_row_of_totals_is_refused(refusal, heading, footer):
    message, place = refusal(f"{heading},y,n\na,1,10\nb,2,30\nc,4,20\n{footer}\n", "a.csv")
    assert ("totals" in message, place) == (True, "5:1")


def test_totals_are_found_above_other_footers_among_numbers_and_in_frames(refusal):
    assert refusal("site,y\na,1\nb,3\nMean,2\nSD,1.4\n", "a.csv")[1] == "4:1"
    assert "totals" in refusal("id,y\n1,1\n2,3\nSum,4\n", "a.csv")[0]
    with pytest.raises(bugspy.DataError, match="'Total' holds totals"):
        load(pd.DataFrame({"y": [1, 2, 3]}, index=["a", "b", "Total"]))


@pytest.mark.parametrize("last", ["average,9", "Total knee,9", "Summer,4", "c,4"])
def test_a_category_that_only_resembles_a_total_is_data(write, last):
    assert len(load(write(f"kind,y\na,1\nb,3\n{last}\n", "a.csv")).arrays["y"]) == 3
