"""A model with its data: the object that programs use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy import data as datasets
from bugspy import reading
from bugspy.compiling import Compiler, Engine, Samplers, SharedCode
from bugspy.data import Dataset, Items
from bugspy.errors import Source, UsageError
from bugspy.fit import Fit
from bugspy.graph.codes import with_measurements
from bugspy.graph.names import axis_labels, parameters_in
from bugspy.graph.network import variable_graph
from bugspy.limits import refusing_excess, require_count
from bugspy.native.program import BUILDING
from bugspy.runner.chains import Progress
from bugspy.runner.recording import Recording
from bugspy.samplers.choices import Choice
from bugspy.samplers.plan import Plan
from bugspy.sampling import Bookmark, Options, Run, chosen_seed
from bugspy.syntax import parse, read_source
from bugspy.syntax.tree import Dialect

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import networkx as nx

    from bugspy.analysis.checks import Checks, Statistics
    from bugspy.analysis.crossvalidation import CrossValidation
    from bugspy.analysis.estimates import Maximum
    from bugspy.analysis.generative import Names
    from bugspy.analysis.predictive import Predictions, Simulation
    from bugspy.analysis.refitting import Template
    from bugspy.analysis.study import Study
    from bugspy.archive import Recipe
    from bugspy.views.diagrams import Diagram
    from bugspy.views.explanations import Explainer, Explanation
    from bugspy.views.factorisation import Factorisation
    from bugspy.views.questions import Questions
    from bugspy.views.stepping import Stepper


class Model:
    """Model text, in either dialect, with its data.

    `data` is a file, a mapping, a data frame or a list of those, and joins any data printed after the model.
    """

    @refusing_excess()
    def __init__(
        self, text: str | Source, data: Items = None, dialect: Dialect | None = None, samplers: Samplers = "auto"
    ) -> None:
        _require_one_of("dialect", dialect, (None, "bugs", "jags"))
        _require_one_of("samplers", samplers, ("auto", "classic"))
        parsed = parse(text if isinstance(text, Source) else Source("<model>", text))
        self.source = parsed.source
        self._names = names = parameters_in(parsed.reading("jags"))
        appendix = parsed.appendix
        printed, self._printed_inits = datasets.read_appendix(appendix, names) if appendix else (Dataset(), [])
        given = printed.updated(datasets.load(data, names))
        self.data = with_measurements(parsed.reading("jags"), given)
        self.dialect, self.structure = reading.read(parsed, self.data, dialect or parsed.dialect or self.data.dialect)
        self.program, self.samplers = parsed.reading(self.dialect or "jags"), samplers
        self.notes = reading.notes_on(self.program, self.data, self.structure)
        self.notes += reading.notes_on_replaced(printed, given)
        self.choices: tuple[Choice, ...] = ()
        self._compiler = Compiler(self.structure, samplers)
        # The models that `with_data` makes share their templates, and each runs on the code of one if it can.
        self.templates: list[Template] = []
        self.shared_code: Compiler | SharedCode | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Machine code cannot be pickled or copied, so a copy is built again from the same text and data."""
        replaceable = self.shared_code.values if isinstance(self.shared_code, SharedCode) else ()
        return {
            "arguments": (self.source, self.data, self.dialect, self.samplers),
            "attributes": {"choices": self.choices, "notes": self.notes},
            "replaceable": [variable.name for variable in replaceable],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Model.__init__(self, *state["arguments"])
        vars(self).update(state["attributes"])
        if state["replaceable"]:  # The copy needs the same code to give the same draws.
            from bugspy.analysis.refitting import Template

            with BUILDING:
                self.templates.append(Template(self, state["replaceable"]))
            self.shared_code = self.templates[0].code_for(self.data.arrays)

    @cached_property
    def graph(self) -> "nx.DiGraph":
        """The variables, with an edge from each parent to its children."""
        return variable_graph(self.program, self.structure)

    @cached_property
    def questions(self) -> "Questions":
        """Parents, children, Markov blankets, d-separation, and the graphs of elements."""
        from bugspy.views.questions import Questions

        return Questions(self)

    def factorisation(self) -> "Factorisation":
        """The joint density as a product, in text and LaTeX."""
        from bugspy.views.factorisation import factorisation

        return factorisation(self.program, self.graph)

    def diagram(
        self,
        *,
        hide_logical: bool = False,
        unroll: bool = False,
        around: str | None = None,
        blanket: str | None = None,
        samplers: bool = False,
    ) -> "Diagram":
        """The plate diagram, to print or save. `around` unrolls one element's neighbourhood."""
        from bugspy.views.diagrams import diagram

        return diagram(self, hide_logical, unroll, around, blanket, samplers)

    def _repr_svg_(self) -> str:
        return self.diagram().svg

    @cached_property
    def _explainer(self) -> "Explainer":
        from bugspy.views.explanations import Explainer

        return Explainer(self)

    def explain(self, node: str) -> "Explanation":
        """The full conditional of a variable or an element, its sampler, and why earlier rules declined."""
        with BUILDING:
            return self._explainer(node)

    def stepper(self, seed: int | None = None, inits: Items = None) -> "Stepper":
        """A chain to move one update at a time."""
        from bugspy.views.stepping import Stepper

        return Stepper(self, seed, inits)

    @property
    def plan(self) -> Plan:
        """The samplers, each with its reason."""
        return self._compiler.plan(self.choices)

    def use_sampler(self, variable: str, sampler: str) -> None:
        """Update a variable by the sampler of this name, such as "slice". One that does not apply is refused."""
        self._choose(Choice((variable,), sampler))

    def block(self, *variables: str) -> None:
        """Update these variables together."""
        self._choose(Choice(variables))

    def _choose(self, choice: Choice) -> None:
        """A later choice replaces those that it overlaps."""
        with BUILDING:
            choice.updates(self.structure)
            kept = [earlier for earlier in self.choices if set(earlier.variables).isdisjoint(choice.variables)]
            self.choices = (*kept, choice)

    def describe(self) -> str:
        """Sizes, dialect and plan."""
        variables = self.structure.variables.values()
        observed = sum(int((v.stochastic & v.known).sum()) for v in variables)
        unobserved = sum(int((v.stochastic & ~v.known).sum()) for v in variables)
        logical = sum(int((v.logical & ~v.known).sum()) for v in variables)
        dialect = {"bugs": "WinBUGS and OpenBUGS", "jags": "JAGS", None: "either"}[self.dialect]
        sizes = f"{observed:,} observed, {unobserved:,} unobserved, {logical:,} logical"
        return f"dialect: {dialect}\nvalues: {sizes}\n\n{self.plan}"

    def sample(
        self,
        *,
        chains: int = 4,
        burnin: int | None = None,
        draws: int | None = None,
        thin: int = 1,
        seed: int | None = None,
        threads: int | None = None,
        inits: Items = None,
        monitor: str | Sequence[str] | None = None,
        progress: Progress | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Fit:
        """Run the chains. `draws` counts kept draws per chain; without it, the run goes on until it has converged.

        `inits` go to the chains in turn, and whatever they leave out is generated. The run is stored from time to time
        in the file `checkpoint`, from which `bugspy.resume` goes on.
        """
        counts = {"chains": chains, "burnin": burnin, "draws": draws, "thin": thin}
        for name, value in counts.items():
            require_count(name, value)
        starts = tuple(datasets.load_inits(inits, self._names) or self._printed_inits)
        names = (monitor,) if isinstance(monitor, str) else None if monitor is None else tuple(monitor) or None
        options = Options(chains, burnin, draws, thin, chosen_seed(seed), names, starts, self.choices)
        if checkpoint is not None:
            from bugspy.archive.checkpoints import check_not_in_use

            check_not_in_use(checkpoint)
        return self.carry_out(Bookmark(options), None, threads, progress, checkpoint)

    @refusing_excess()
    def carry_out(
        self,
        bookmark: Bookmark,
        so_far: Recording | None,
        threads: int | None,
        progress: Progress | None,
        checkpoint: str | PathLike[str] | None,
    ) -> Fit:
        """Run from a bookmark to the end that its options ask for. `sample`, `extend` and `resume` all come here."""
        require_count("threads", threads)
        options = bookmark.options
        labels = axis_labels(self.program, self.data, self.structure.variables)
        run = Run(self.engine(options), options, labels, partial(Fit, model=self), threads, progress)
        run.place(bookmark, so_far)
        if checkpoint is None:
            return run.complete()
        from bugspy.archive.checkpoints import Checkpoints

        return Checkpoints(checkpoint, self.recipe).complete(run, resuming=so_far is not None)

    def with_priors(self, *priors: str) -> "Model":
        """The model with some priors replaced, as by "p ~ dbeta(0.5, 0.5)". One on `tau` replaces one on `sd`."""
        from bugspy.analysis.priors import with_priors

        return with_priors(self, priors)

    def with_nodes(self, *statements: str) -> "Model":
        """The model with more statements, such as "ed50 <- -b0 / b1"."""
        from bugspy.analysis.priors import with_nodes

        return with_nodes(self, statements)

    def with_data(self, data: Items) -> "Model":
        """The model with some data replaced. Those that replace the same variables share their compiled code."""
        from bugspy.analysis.predictive import Simulation
        from bugspy.analysis.refitting import refitted

        return refitted(self, datasets.load(data, self._names), isinstance(data, Simulation))[0]

    def read_data(self, data: Items) -> Dataset:
        """New data, read as the model's own were: a frame may be a matrix, and dates may be days."""
        given = datasets.load(data, self._names)
        uncoded = {name: find for name, find in given.unchecked.items() if name not in self.data.labels}
        return with_measurements(self.program, replace(given, unchecked=uncoded))

    def mle(
        self,
        *,
        starts: int | None = None,
        seed: int = 0,
        inits: Items = None,
        fixed: "Names" = None,
        random: "Names" = None,
        level: float = 0.95,
    ) -> "Maximum":
        """Maximise the likelihood from several starts, with labels summed out and random effects integrated out.

        The parameters are the continuous unknowns with fixed priors, with those in `fixed` and less those in `random`.
        """
        from bugspy.analysis.estimates import Maximum

        return Maximum(self, False, starts, seed, inits, fixed, random, level)

    def posterior_mode(
        self,
        *,
        starts: int | None = None,
        seed: int = 0,
        inits: Items = None,
        fixed: "Names" = None,
        random: "Names" = None,
        level: float = 0.95,
    ) -> "Maximum":
        """As `mle`, but with the priors, as densities of the parameters on the scales that the model gives them."""
        from bugspy.analysis.estimates import Maximum

        return Maximum(self, True, starts, seed, inits, fixed, random, level)

    def prior_predict(
        self,
        at: Items = None,
        *,
        variables: "Names" = None,
        monitor: "Names" = None,
        draws: int = 4000,
        seed: int | None = None,
    ) -> "Predictions":
        """Draws of the observed variables, with the unknowns from their priors unless `at` gives their values."""
        from bugspy.analysis.predictive import PriorPredictor

        return PriorPredictor(self, at, variables, monitor, draws, seed).collect()

    def prior_check(
        self,
        statistics: "Statistics" = None,
        *,
        at: Items = None,
        variables: "Names" = None,
        draws: int = 4000,
        seed: int | None = None,
    ) -> "Checks":
        """Where statistics of the data fall among those of `prior_predict`."""
        from bugspy.analysis.checks import check_prior

        return check_prior(self, statistics, at, variables, draws, seed)

    def simulate(self, at: Items = None, *, variables: "Names" = None, seed: int | None = None) -> "Simulation":
        """A whole data set, for `with_data`. The unknowns that `at` leaves out come from their distributions."""
        from bugspy.analysis.predictive import PriorPredictor

        return PriorPredictor(self, at, variables, None, 1, seed).data_set()

    def study(
        self,
        replicates: int = 1000,
        at: Items = None,
        *,
        fit_with: "Model | None" = None,
        prepare: "Callable[[Simulation], Items] | str | None" = None,
        monitor: "Names" = None,
        chains: int = 2,
        burnin: int = 500,
        draws: int = 1000,
        level: float = 0.95,
        seed: int | None = None,
        executor: "Executor | None" = None,
    ) -> "Study":
        """Simulate and fit many times, for bias, coverage and calibration. The results depend on the seed alone.

        Another model may do the fitting, and `prepare` may turn each simulation into the data that it takes: it is
        a function, or statements such as "R <- y > 1".
        """
        from bugspy.analysis.study import study

        lengths = {"chains": chains, "burnin": burnin, "draws": draws}
        return study(self, replicates, at, fit_with, prepare, monitor, lengths, level, seed, executor)

    def cross_validate(
        self,
        folds: int | str | np.ndarray = 10,
        *,
        chains: int = 4,
        burnin: int | None = None,
        draws: int | None = None,
        seed: int | None = None,
        executor: "Executor | None" = None,
    ) -> "CrossValidation":
        """Score each fold under the fit to the others.

        `folds` is their number; or the fold of each row of the data, as an array or the name of one in the data.
        """
        from bugspy.analysis.crossvalidation import cross_validate

        return cross_validate(self, folds, {"chains": chains, "burnin": burnin, "draws": draws}, seed, executor)

    @property
    def recipe(self) -> "Recipe":
        """What it takes to build this model again."""
        from bugspy.archive import Recipe

        return Recipe(self.source, self.data, self.dialect, self.samplers)

    def engine(self, options: Options) -> Engine:
        """The compiled plan and monitors for these options."""
        return (self.shared_code or self._compiler).engine(options.choices, options.monitor)


def load(
    path: str | PathLike[str], data: Items = None, dialect: Dialect | None = None, samplers: Samplers = "auto"
) -> Model:
    """Read a model from a file."""
    return Model(read_source(path), data, dialect, samplers)


def _require_one_of(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} cannot be {value!r}", hint=f"choose {' or '.join(filter(None, choices))}")
