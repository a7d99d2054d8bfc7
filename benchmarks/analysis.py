"""Time each analysis on a small and a large model, and a simulation study against a loop over JAGS.

python benchmarks/analysis.py [small] [large] [study]
"""

import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from engines import timed

import bugspy
from bugspy import resources
from bugspy.results.diagnostics import ess_of_mean

HEPCIDIN = resources.folder("models") / "hepcidin.bug"
TRUTH = {"p": 0.6, "beta": 2.0, "sd": 0.6}
REPLICATES, JAGS_FITS = 1000, 50
COUNTS = """model {
  for (j in 1:J) { u[j] ~ dnorm(0, tau) }
  for (i in 1:N) { y[i] ~ dpois(exp(a + b * x[i] + u[group[i]])) }
  a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); tau ~ dgamma(1, 1)
}"""


def seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def parts(runners: int, groups: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    rng, small = np.random.default_rng(1), runners == 14
    changes = rng.normal(2.0 * (rng.random(runners) < 0.6), 0.6)
    model = bugspy.load(HEPCIDIN, None if small else {"N": runners, "deltahep": changes})
    lengths, fits = {"burnin": 1000 if small else 100, "draws": 1000, "seed": 1}, []
    yield "the fit: 4 chains of 1,000 draws", lambda: fits.append(model.sample(**lengths))
    (fit,) = fits
    yield "criteria", fit.criteria
    yield "predictive checks", fit.check
    yield "100 posterior predictive draws", lambda: fit.predict(draws=100)
    yield "100 prior predictive draws", lambda: model.prior_predict(draws=100, seed=1)
    yield "prediction for 10 new runners", lambda: fit.predict({"N": 10}, redraw="R")
    yield "simulating a data set", lambda: model.simulate(TRUTH, seed=1)
    yield "replacing a prior", lambda: model.with_priors("tau ~ dgamma(0.001, 0.001)")
    yield "power scaling", fit.power_scaling
    yield "maximum likelihood, 20 starts", model.mle

    group, x = np.repeat(np.arange(groups), 10), rng.normal(size=10 * groups)
    counts = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.5, groups)[group]))
    mixed = bugspy.Model(COUNTS, {"J": groups, "N": len(x), "group": group + 1, "x": x, "y": counts})
    yield f"Laplace's method, {groups:,} effects", mixed.mle

    short = {"chains": 1, "burnin": 50, "draws": 50, "seed": 1}
    yield "a first refit of 100 sweeps", lambda: model.with_data({"deltahep": changes}).sample(**short)
    yield "a second refit", lambda: model.with_data({"deltahep": changes + 0.1}).sample(**short)
    yield "a study of 5 such fits", lambda: model.study(5, TRUTH, **short)
    yield "5 folds of such fits", lambda: model.cross_validate(5, **short)
    yield "to_arviz", fit.to_arviz
    yield "writing .nc", lambda: fit.write(folder / "fit.nc")
    yield "to_pandas", fit.to_pandas
    yield "writing and reading CODA", lambda: (fit.write_coda(folder / "fit"), bugspy.read_coda(folder / "fit"))


def each_part(runners: int, groups: int) -> None:
    print(f"{runners:,} observations: CPU seconds, and the process's peak memory so far")
    with tempfile.TemporaryDirectory() as folder:
        for title, action in parts(runners, groups, Path(folder)):
            taken, peak = seconds(action), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"  {title:<36} {taken:8.3f} s {peak:6.0f} MB", flush=True)


def jags_fit(folder: Path, changes: np.ndarray, sweeps: int, seed: int) -> float:
    """With the study's 2 chains and burn-in of 500, and every fourth sweep kept."""
    (folder / "data.R").write_text(f"N <- 14\ndeltahep <- c({', '.join(map(repr, changes.tolist()))})\n")
    script = ['model in "model.bug"', 'data in "data.R"', "compile, nchains(2)"]
    for chain in (1, 2):
        generator = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {2 * seed + chain}\n'
        (folder / f"inits{chain}.R").write_text(generator)
        script.append(f'parameters in "inits{chain}.R", chain({chain})')
    script += [
        "initialize",
        "update 500",
        *(f"monitor {name}, thin(4)" for name in TRUTH),
        f"update {sweeps}",
        "coda *",
    ]
    (folder / "script").write_text("\n".join(script) + "\n")
    return timed(["jags", "script"], folder).cpu


def study() -> None:
    model, studies = bugspy.load(HEPCIDIN), []
    ours = seconds(lambda: studies.append(model.study(REPLICATES, TRUTH, seed=1)))
    our_ess = np.median(np.min([figures["ess"] for figures in studies[0].replicates.values()], axis=0))
    print(f"{REPLICATES:,} hepcidin fits, compiling included: {ours:.2f} CPU seconds, median least ESS {our_ess:.0f}")
    if not shutil.which("jags"):
        return
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(model.source.text.partition("\nData\n")[0] + "\n")
        for seed in range(JAGS_FITS):
            changes = model.simulate(TRUTH, seed=seed)["deltahep"]
            fixed, whole = (jags_fit(folder, changes, sweeps, seed) for sweeps in (4, 4000))
            draws = np.array(list(bugspy.read_coda(folder / "CODA").values()))
            rows.append((fixed, whole, ess_of_mean(draws).min()))
    (fixed, whole, _), their_ess = np.mean(rows, axis=0), np.median(rows, axis=0)[2]
    theirs = REPLICATES * (fixed + (whole - fixed) * our_ess / their_ess)
    print(f"JAGS, from {JAGS_FITS} fits: {whole:.3f} s each ({fixed:.3f} s before sampling), ESS {their_ess:.0f}")
    print(f"At equal ESS, {REPLICATES:,} would take {theirs:.0f} s: {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    sections = {"small": lambda: each_part(14, 10), "large": lambda: each_part(100_000, 1000), "study": study}
    for section in sys.argv[1:] or sections:
        sections[section]()
