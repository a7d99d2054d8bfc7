import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray

import bugspy

TEXT = """model { for (w in 1:2) { rate[w] ~ dgamma(2, 1); for (k in 1:2) { m[w, k] <- rate[w] * k } }
                  for (i in 1:3) { y[i] ~ dpois(rate[ward[i]]) } }"""


@pytest.fixture(scope="module")
def fit():
    model = bugspy.Model(TEXT, {"ward": ["north side", "south", "south"], "y": [1, 4, 2]})
    return model.sample(seed=1, chains=2, burnin=10, draws=30, thin=2)


def test_arviz_gets_named_dimensions_and_every_group(fit, tmp_path):
    fit.write(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc") as stored:
        for tree in (fit.to_arviz(), stored):
            derived = {"log_likelihood", "posterior_predictive", "prior", "prior_predictive"}
            assert set(tree.children) == {"posterior", "observed_data", "constant_data", *derived}
            assert np.array_equal(tree.posterior["rate"].sel(w="south"), fit["rate[south]"])
            assert tree.log_likelihood["y"].dims == tree.posterior_predictive["y"].dims == ("chain", "draw", "i")
            assert tree.observed_data["y"].sel(i=2) == 4


def test_frames_have_a_column_or_a_row_for_each_quantity(fit):
    assert fit.to_pandas().loc[(2, 30), "m[south,1]"] == fit["m"][1, 29, 1, 0]
    assert fit.summary().to_pandas().loc["rate[south]", "mean"] == pytest.approx(fit["rate"][..., 1].mean())


def test_coda_files_have_the_layout_of_jags(fit, tmp_path):
    fit.write_coda(tmp_path / "a")
    index = (tmp_path / "aindex.txt").read_text().splitlines()
    assert [line.split()[0] for line in index if line[0] == "m"] == ["m[1,1]", "m[2,1]", "m[1,2]", "m[2,2]"]
    first = int(next(line for line in index if line.startswith("rate[2] ")).split()[1])
    lines = (tmp_path / "achain2.txt").read_text().splitlines()
    assert lines[first - 1 : first + 1] == [f"{11 + 2 * k}  {fit['rate'][1, k, 1]}" for k in (0, 1)]
    again = bugspy.read_coda(tmp_path / "a")
    assert again["m"] == pytest.approx(fit["m"], rel=1e-5)
    assert (again.recording.burnin, again.recording.thin) == (10, 2)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="it needs R, with coda")
def test_r_reads_the_coda_files(fit, tmp_path):
    fit.write_coda(tmp_path / "a")
    script = """if (!requireNamespace("coda", quietly = TRUE)) quit(status = 9)
        x <- coda::read.coda("achain2.txt", "aindex.txt", quiet = TRUE); cat(start(x), coda::thin(x), x[, "m[2,1]"])"""
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    if done.returncode == 9:
        pytest.skip("it needs R's coda")
    assert list(map(float, done.stdout.split())) == pytest.approx([11, 2, *fit["m"][1, :, 1, 0]], rel=1e-5)


@pytest.mark.parametrize(("index", "chain"), [("codaIndex.txt", "coda%d.txt"), ("CODAindex.txt", "CODAchain%d.txt")])
def test_the_names_that_winbugs_and_openbugs_give_their_files(tmp_path, index, chain):
    (tmp_path / index).write_bytes(b"mu.b\t1\t2\r\n")
    for number in (1, 2):
        (tmp_path / (chain % number)).write_bytes(b"126\t%d.0\r\n127\t-2.5E-4\r\n" % number)
    listed = [tmp_path / (chain % 1), tmp_path / (chain % 2), tmp_path / index]
    for given in ([tmp_path / index], [tmp_path / index[:4]], [tmp_path], [listed[0], listed[1:]]):
        assert bugspy.read_coda(*given)["mu.b"].tolist() == [[1, -2.5e-4], [2, -2.5e-4]]


def test_winbugs_files_with_tabs_and_unequal_lengths(tmp_path):
    (tmp_path / "line.ind").write_bytes(b"alpha\t1\t3\r\nb[2]\t4\t5\r\n")
    (tmp_path / "line1.out").write_bytes(b"1\t9.0\r\n2\t1.5E-1\r\n3\t2.0\r\n2\t-4.0\r\n3\t5.0\r\n")
    draws = bugspy.read_coda(tmp_path / "line.ind")
    assert draws["alpha"].tolist() == [[0.15, 2]] and draws["b[2]"].tolist() == [[-4, 5]]
    assert list(draws.summary()) == ["alpha", "b[2]"] and "only the 2 iterations" in draws.recording.notes[0]


@pytest.mark.parametrize(
    ("index", "chain", "complaint"),
    [
        ("a 1 3", "1 2\n", "should have 3 lines"),
        ("a one 2", "1 2\n", "not a line of a CODA index"),
        ("a 1 1", "1 x\n", "not a CODA chain"),
    ],
)
def test_broken_coda_files_are_refused(tmp_path, index, chain, complaint):
    (tmp_path / "index.txt").write_text(index)
    (tmp_path / "chain1.txt").write_text(chain)
    with pytest.raises(bugspy.DataError, match=complaint):
        bugspy.read_coda(tmp_path / "index.txt")


def test_a_missing_extra_gives_the_install_command(fit, monkeypatch):
    for module, action, extra in [("xarray", fit.to_arviz, "arviz"), ("pandas", fit.to_pandas, "pandas")]:
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(bugspy.BugsError, match=rf"pip install '\.\[{extra}\]'"):
            action()


def test_a_plain_run_imports_no_analysis_and_criteria_no_extra():
    script = """import sys, bugspy
fit = bugspy.Model("model { m ~ dnorm(0, 1); y ~ dnorm(m, 1) }", {"y": 1}).sample(burnin=1, draws=50)
assert "bugspy.analysis" not in sys.modules
fit.criteria()
assert not {"pandas", "xarray", "arviz_stats", "scipy.stats"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_model_of_constants_alone_can_be_exported_whatever_its_size():
    fit = bugspy.Model("model { for (i in 1:3000) { twice[i] <- 2 * i } }").sample(burnin=0, draws=1)
    assert fit.to_arviz().posterior["twice"].sel(i=3000).values.tolist() == [[6000]] * 4
