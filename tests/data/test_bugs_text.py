import pytest
from numpy import inf, nan
from numpy.testing import assert_equal

from bugspy.data import load, load_inits, read_appendix
from bugspy.errors import DataError, Source
from bugspy.syntax import parse

BY_ROWS = [[1, 2, 3], [4, 5, 6]]
BY_COLUMNS = [[1, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize(
    ("text", "matrix", "dialect"),
    [
        ("list(m = structure(.Data = c(1,2,3,4,5,6), .Dim = c(2,3)))", BY_ROWS, "bugs"),
        ("list(m = structure(.Dim = c(2,3), .\n Data = c(1,2,3,4,5,6)))", BY_ROWS, "bugs"),
        ("list(m = structure(c(1,2,3,4,5,6), .Dim = c(2L,3L)))", BY_COLUMNS, None),
        ("list(m = structure(1:6, dim = 2:3, dimnames = list(NULL, c('a', 'b', 'c'))))", BY_COLUMNS, None),
        ('structure(list(structure(1:6, .Dim = 2:3)), .Names = "m")', BY_COLUMNS, None),
        ("jags.data <- list(m = matrix(1:6, 2, byrow = TRUE))", BY_ROWS, None),
        ('"m" <-\nstructure(.Data = c(1,2,3,4,5,6), .Dim = as.integer(c(2,3)))', BY_COLUMNS, "jags"),
        ("`m` <- structure(c(1L, 2L, 3L, 4L, 5L, 6L), dim = 2:3)", BY_COLUMNS, "jags"),
        ("m = array(1:6, c(2, 3));", BY_COLUMNS, "jags"),
        ("m[,2] m[,1] m[, 3]\n2 1 3 # first\n\n5 4 6\nEND", BY_ROWS, "bugs"),
        ("Weights\r\nm[,1]\tm[,2]\r\nm[,3]\r\n1 2\r\n3\r\n4 5\r\n6\r\nend\r\n", BY_ROWS, "bugs"),
    ],
)
def test_the_form_of_a_file_fixes_its_array_order(write, text, matrix, dialect):
    data = load(write(text))
    assert (data.arrays["m"].tolist(), data.dialect) == (matrix, dialect)
    assert data.arrays["m"].flags.c_contiguous


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("3L", 3),
        ("c(3)", [3]),
        ("c(1.5E+2, -.5, NA, \u22121,\n - 2,)", [150, -0.5, nan, -1, -2]),
        ("c(TRUE, FALSE, NA_real_, NA_integer_, -Inf, NaN)", [1, 0, nan, nan, -inf, nan]),
        ("c(T, F, na)", [1, 0, nan]),
        ("c(-1:1, 3:2)", [-1, 0, 1, 3, 2]),
        ("c(a = 1, `b c` = 2)", [1, 2]),
        ("c(`(a) ~ b` = 1, c = 2)", [1, 2]),
        ("c(1, # (one)\n 2)", [1, 2]),
        ("rep(c(1, 2), each = 2)", [1, 1, 2, 2]),
        ("matrix(0, 1, 2)", [[0, 0]]),
        ("numeric(0)", []),
    ],
)
def test_values(write, value, expected):
    array = load(write(f"x <- {value}")).arrays["x"]
    assert_equal(array.tolist(), expected)


def test_a_dumped_frame_gives_its_columns_and_labels(write):
    data = load(
        write("""N <- 3
        d <- structure(list(arm = structure(c(2L, 1L, NA), levels = c("low", "high"), class = "factor"),
                            site = c("b #2", "a", NA)), class = "data.frame", row.names = c(NA, -3L))
        K <- 2""")
    )
    assert_equal(data.arrays, {"N": 3, "arm": [2, 1, nan], "site": [2, 1, nan], "K": 2})
    assert data.labels == {"arm": ("low", "high"), "site": ("a", "b #2")}
    assert data.origins["K"].line == 4


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ("list(m = structure(.Data = c(1,2,3), .Dim = c(2,2)))", "in m: 3 values do not fill 2 by 2", "1:10"),
        ("list(m = structure(.Data = c(1,2), .dim = c(1,2)))", "no .Dim", "1:10"),
        ("list(a = structure(.Data = 1:2, .Dim = 1:2),\nb = structure(1:2, .Dim = 1:2))", "by columns", "2:1"),
        ("list(y = c(1, 2\n3))", "in y: expected a comma", "2:1"),
        ("list(y = c(1,, 3))", "expected a number", "1:14"),
        ("list(y = c(1, 2O))", "found '2O'", "1:15"),
        ("list(y = c(1, 2)", "never closed", "1:1"),
        ("list(y = c(1, 2, x = c(3, 4)))", "still open at x", "1:10"),
        ("list(y = 1, 2)", "no name", "1:13"),
        ("list(y = 1, y = 2)", "given twice", "1:13"),
        ("y <- rnorm(3)", "rnorm() cannot be used", "1:6"),
        ("y <- 2 * pi\nz <- 1", "not part of", "1:8"),
        ("x <- 1\ny c(1, 2)\nz <- 3", "not part of", "2:1"),
        ("y <- 1:1e12", "not a usable size", "1:6"),
        ("y <- " + "c(" * 60, "more than 50 levels", "1:106"),
        ("x[] y[]\n1 2\n3\n4\nEND", "1 of the table's 2 values", "3:1"),
        ("x[] y[]\n1 2 3\nEND", "3 values for 2 columns", "2:1"),
        ("x[] y[]\n1 2,5\nEND", "not a plain number", "2:3"),
        ("x[] y[,0]\n1 2\nEND", "not a column heading", "1:5"),
        ("x[]\n1\nEND\n2", "not part of", "4:1"),
    ],
)
def test_refusals(refusal, text, cause, place):
    message, found = refusal(text)
    assert cause in message
    assert found == place


def test_tables_give_different_columns_of_one_matrix(write):
    data = load([write("m[,1]\n1\n2\nEND", "a.txt"), write("m[,3]\n5\nNA\nEND", "b.txt")])
    assert_equal(data.arrays["m"], [[1, nan, 5], [2, nan, nan]])


def test_inits_drop_the_generator_and_may_list_chains(write):
    dump = write('".RNG.name" <- "base::Super-Duper"\n.RNG.seed <- 1\nmu <- c(NA, 1)', "inits.R")
    chains = write("list(list(mu = 2), list(mu = 3))")
    found = load_inits([dump, chains, {"mu": 4, ".RNG.name": "base::Wichmann-Hill"}])
    assert_equal([one.arrays for one in found], [{"mu": [nan, 1]}, {"mu": 2}, {"mu": 3}, {"mu": 4}])


def test_one_file_may_hold_data_and_inits(write):
    path = write("Data\nlist(N = 1)\nInits\nlist(a = 2)")
    assert (load(path).arrays, load_inits(path)[0].arrays) == ({"N": 1}, {"a": 2})


def appendix(text):
    data, inits = read_appendix(parse(Source("model.bug", "model { y <- 1 }\n" + text)).appendix)
    return list(data.arrays), [list(chain.arrays) for chain in inits]


@pytest.mark.parametrize(
    ("text", "data", "inits"),
    [
        ("list(N = 1)", ["N"], []),
        ("Data list(N = 1) Inits list(a = 1) list(b = 1)", ["N"], [["a"], ["b"]]),
        ("DATA:\nlist(N = 1)\nx[]\n1\nEND\nInitial values for chain 1\nlist(a = 1)", ["N", "x"], [["a"]]),
        ("# Initial values\nlist(a = 1)\n### Data (from the paper)\nlist(N = 1)", ["N"], [["a"]]),
        ("list(N = 1)\n# some dispersed starting values\nlist(a = 1)", ["N"], [["a"]]),
        ("# Data\nN <- 1\n# initial values of the dose\nx <- 2\n# Inits\na <- 1", ["N", "x"], [["a"]]),
        ("data <- list(N = 1)\nmy.inits <- list(list(a = 1), list(b = 1))", ["N"], [["a"], ["b"]]),
        ("Data\n----\nlist(N = 1)\nInits", ["N"], []),
    ],
)
def test_headings_tell_data_from_inits(text, data, inits):
    assert appendix(text) == (data, inits)


@pytest.mark.parametrize("between", ["", "# near the data means", "Second try"])
def test_a_later_list_needs_a_heading(between):
    with pytest.raises(DataError, match=r"model\.bug:5:1.*unclear"):
        appendix(f"Data\nlist(N = 1)\n{between}\nlist(a = 1)")
