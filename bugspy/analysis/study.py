"""A simulation study: simulate, fit, and see how the posteriors stand to the truth (Morris and others 2019)."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy import data as datasets
from bugspy.analysis.generative import Names, computed_by, names_of, observed_variables, parsed
from bugspy.analysis.predictive import PriorPredictor, Simulation
from bugspy.analysis.refitting import Template, refitted
from bugspy.analysis.reporting import Table, fixed
from bugspy.analysis.roles import top_level
from bugspy.analysis.tasks import Job, Portable, seeds_of
from bugspy.compiling import Engine
from bugspy.data import Dataset, Items
from bugspy.errors import BugsError, UsageError
from bugspy.limits import require_count
from bugspy.results import Fit
from bugspy.results.diagnostics import ess_of_mean
from bugspy.results.layout import show
from bugspy.sampling import Bookmark, Launch, Options, Run, chosen_seed
from bugspy.syntax.tree import Statement

if TYPE_CHECKING:
    from bugspy.model import Model

FIGURES = ("truth", "mean", "sd", "lower", "upper", "rank", "ess")
# A replicate's own error averages out over the study, so it needs less than a fit that stands alone.
FEWEST_EFFECTIVE, MOST_RHAT = 100, 1.05
# In a small model, this many instructions of sampling cost less than the warm-up, so its draws are thinned to use them.
CHEAP_WORK, MOST_THINNING = 3e7, 4


@dataclass(frozen=True, eq=False)
class Design:
    """All that decides a study's results."""

    simulator: Portable
    analyst: Portable
    at: Dataset
    prepare: Callable[[Simulation], Items] | tuple[Statement, ...] | None
    names: tuple[str, ...]
    chains: int
    burnin: int
    draws: int
    level: float
    seed: int


Outcome = tuple[np.ndarray, bool] | str


class Replicates:
    """Gives the `FIGURES` of each quantity for a replicate and whether its fit is sound, or why it failed."""

    def __init__(self, design: Design) -> None:
        self._design, self._analyst = design, design.analyst.open()
        self._simulator = PriorPredictor(design.simulator.open(), design.at, None, design.names, 1, design.seed)
        self._template: Template | None = None

    def __call__(self, number: int) -> Outcome:
        for_data, for_chains = seeds_of(self._design.seed, number)
        try:
            simulation = self._simulator.data_set(for_data)
            draws, ess, is_sound = self._draws(self._observed(simulation), for_chains)
            return self._figures(draws, ess, simulation), is_sound
        except BugsError as error:
            return error.message

    def _observed(self, simulation: Simulation) -> Dataset:
        prepare, made = self._design.prepare, {}
        if callable(prepare):
            return datasets.load(prepare(simulation))
        if prepare:
            made = computed_by(prepare, simulation)
        offered = simulation if prepare else simulation.simulated
        taken = {*self._analyst.data.arrays, *observed_variables(self._analyst.structure)}
        shared = [name for name in offered if name in taken]
        if not (shared or made):
            raise UsageError("the model to be fitted has none of the simulated variables in its data")
        return Dataset({name: simulation[name] for name in shared} | made)

    def _engine(self, given: Dataset, options: Options) -> Engine:
        design, arrays = self._design, self._analyst.data.updated(given).arrays
        # What a model has simulated for itself needs no checking.
        if (
            design.analyst is design.simulator
            and not design.prepare
            and self._template
            and self._template.suits(arrays)
        ):
            return self._template.code_for(arrays).engine(options.choices, options.monitor)
        model, self._template = refitted(self._analyst, given, is_simulated=True)
        return model.engine(options)

    def _draws(self, given: Dataset, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """Shaped (quantity, chain, draw), with their effective sizes. A default run replaces one that falls short."""
        design = self._design
        options = Options(design.chains, design.burnin, design.draws, 1, seed, design.names, (), self._analyst.choices)
        engine = self._engine(given, options)
        work = Launch(engine, options, threads=1).start().warm(1) * design.chains * design.draws
        thin = int(np.clip(CHEAP_WORK / (work + 1), 1, MOST_THINNING))
        for attempt in (replace(options, thin=thin), replace(options, burnin=None, draws=None)):
            run = Run(engine, attempt, {}, lambda recording, bookmark: Fit(recording), threads=1)
            run.place(Bookmark(attempt), None)
            if (fit := run.complete()).recording.interrupted:
                raise KeyboardInterrupt
            arrays = (np.asarray(fit[name]) for name in design.names)
            draws = np.concatenate([np.moveaxis(each.reshape(*each.shape[:2], -1), 2, 0) for each in arrays])
            with np.errstate(all="ignore"):
                ess = ess_of_mean(draws)
            is_doubted = any(concern.force in ("blocks", "delays") for concern in fit.recording.concerns)
            if not (is_doubted or fit.worst_rhat > MOST_RHAT or (ess < FEWEST_EFFECTIVE).any()):
                return draws, ess, True
        return draws, ess, False

    def _figures(self, draws: np.ndarray, ess: np.ndarray, simulation: Simulation) -> np.ndarray:
        design = self._design
        truth = np.concatenate([simulation.truth[name].ravel() for name in design.names])
        pooled = np.sort(draws.reshape(len(draws), -1))
        rank = ((pooled < truth[:, None]).mean(axis=1) + (pooled <= truth[:, None]).mean(axis=1)) / 2
        ends = np.round(np.array([1 - design.level, 1 + design.level]) / 2 * (pooled.shape[1] - 1)).astype(int)
        return np.array([truth, pooled.mean(axis=1), pooled.std(axis=1), *pooled[:, ends].T, rank, ess])


@dataclass(frozen=True)
class Performance:
    """Of the posterior mean and the central interval. Each `se` is the Monte Carlo error of the study."""

    truth: float
    bias: float
    bias_se: float
    rmse: float
    sd: float
    coverage: float
    coverage_se: float
    calibration: float
    """The p-value of a test that the truth's rank among the draws is uniform, as it is if the prior drew the truth."""
    ess: float

    @staticmethod
    def of(figures: dict[str, np.ndarray]) -> "Performance":
        from scipy.stats import kstest

        truth, count = figures["truth"], len(figures["truth"])
        errors, coverage = figures["mean"] - truth, ((figures["lower"] <= truth) & (truth <= figures["upper"])).mean()
        accuracy = truth.mean(), errors.mean(), errors.std() / np.sqrt(count), np.sqrt((errors**2).mean())
        intervals = figures["sd"].mean(), coverage, np.sqrt(coverage * (1 - coverage) / count)
        calibration = kstest(figures["rank"], "uniform").pvalue
        return Performance(*map(float, (*accuracy, *intervals, calibration, np.median(figures["ess"]))))


class Study(Table[Performance]):
    """`replicates["beta"]["mean"]` has a value for each replicate that could be fitted, and so for all `FIGURES`."""

    headings, key = ("truth", "bias", "se", "RMSE", "mean sd", "coverage", "se", "calibration", "ESS", ""), "study"

    def __init__(self, design: Design, quantities: Sequence[str], outcomes: Sequence[Outcome]) -> None:
        self.seed, self.failures = design.seed, {k: each for k, each in enumerate(outcomes) if isinstance(each, str)}
        if len(self.failures) == len(outcomes):
            raise BugsError(f"no replicate could be fitted: {self.failures[0]}")
        fitted = [each for each in outcomes if not isinstance(each, str)]
        figures = np.stack([own for own, _ in fitted], axis=2)
        #: How many of the fits have not converged, even as default runs.
        self.unconverged = sum(not is_sound for _, is_sound in fitted)
        self.replicates = {
            name: dict(zip(FIGURES, figures[:, k], strict=True))
            for k, name in enumerate(quantities)
            if not np.isnan(figures[0, k]).all()
        }
        notes = []
        if self.failures:
            notes.append(f"{len(self.failures):,} replicates failed and are left out: {min(self.failures.items())[1]}")
        if self.unconverged:
            notes.append(
                f"The fits of {self.unconverged:,} replicates have not converged; they are counted all the same."
            )
        if design.at.arrays:
            notes.append("With the truth held fixed, even an exact posterior need not be calibrated.")
        title = f"{figures.shape[2]:,} replicates, with {design.level:.0%} intervals; seed {design.seed}"
        super().__init__({name: Performance.of(own) for name, own in self.replicates.items()}, title, notes)

    def cells(self, row: Performance) -> tuple[str, ...]:
        sizes = (show(value, row.rmse) for value in (row.truth, row.bias, row.bias_se, row.rmse, row.sd))
        return (
            *sizes,
            *map(partial(fixed, decimals=3), (row.coverage, row.coverage_se, row.calibration)),
            fixed(row.ess, 0),
            "",
        )

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"seed": self.seed, "failed": len(self.failures), "unconverged": self.unconverged}


def study(
    model: "Model",
    replicates: int,
    at: Items,
    fit_with: "Model | None",
    prepare: Callable[[Simulation], Items] | str | None,
    monitor: Names,
    lengths: dict[str, int],
    level: float,
    seed: int | None,
    executor: Executor | None,
) -> Study:
    for name, count in lengths.items():
        require_count(name, count)
    if replicates < 1 or not 0 < level < 1:
        raise UsageError("a study needs at least one replicate, and a level between 0 and 1")
    ours, theirs = model.structure.variables, (fit_with or model).structure.variables
    shared = [name for name in ours if name in theirs and ours[name].shape == theirs[name].shape]
    names = names_of(monitor, shared, "a variable of both models") or [
        n for n in top_level(model.structure) if n in shared
    ]
    if not names:
        raise UsageError("the two models have no parameter in common", hint="monitor a quantity that both define")
    simulator, steps = Portable.of(model), parsed(prepare, "<prepare>", "jags") if isinstance(prepare, str) else prepare
    analyst = Portable.of(fit_with) if fit_with else simulator
    design = Design(
        simulator, analyst, datasets.load(at), steps, tuple(names), **lengths, level=level, seed=chosen_seed(seed)
    )
    outcomes = Job(partial(Replicates, design)).run(replicates, executor)
    return Study(design, [ours[name].element_name(k) for name in names for k in range(ours[name].size)], outcomes)
