"""The subcommands that analyse a model or a fit, and their options."""

from argparse import ArgumentParser
from collections.abc import Callable

from bugspy.cli.arguments import add_model_options, add_sampling_options, at_least, name_list

_AT = "values for unknowns, as in 'p=0.6, b=c(1, 2)', or a file of them; the others come from their priors"


def add_analysis_commands(add_command: Callable[..., ArgumentParser]) -> None:
    def command(name: str, help: str, *groups: Callable[[ArgumentParser], None]) -> ArgumentParser:
        parser = add_command(name, help=help)
        for add_group in groups:
            add_group(parser)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        return parser

    def from_a_fit(name: str, help: str, *groups: Callable[[ArgumentParser], None]) -> ArgumentParser:
        parser = command(name, f"{help}; MODEL may be a saved fit", add_model_options, add_sampling_options, *groups)
        parser.set_defaults(out=None)
        return parser

    summary = command("summary", "summarise a saved fit, or CODA files from JAGS or WinBUGS")
    summary.add_argument(
        "files", nargs="+", metavar="FILE", help="a saved fit, a CODA stem, or an index and its chains"
    )
    summary.add_argument("--criteria", action="store_true", help="add DIC, WAIC and LOO, for a saved fit")

    compare = command("compare", "rank saved fits by LOO, with standard errors and stacking weights")
    compare.add_argument("fits", nargs="+", metavar="FIT", help="from bugspy run --save")
    compare.add_argument("--estimates", action="store_true", help="show their estimates side by side instead")
    _add_names(compare, "--average", "also average these over the models, by their stacking weights")
    _add_plot(compare)

    predict = from_a_fit("predict", "draw replicates, or predict at new covariates", _add_predictive_options)
    predict.add_argument("--new", action="append", default=[], metavar="DATA", help="as in 'dose=2.5, n=30', or a file")
    _add_names(predict, "--hold", "latent variables whose first elements are the fitted ones, as in a forecast")
    predict.add_argument("--out", metavar="FILE", help="write the draws to a .npz, .csv or .nc file")
    ppc = from_a_fit("ppc", "predictive checks, with p-values", _add_predictive_options)
    _add_names(
        ppc, "--statistic", "mean, sd, min, max, median, skewness, kurtosis, zeros, autocorrelation or MODULE:NAME"
    )
    scaling = from_a_fit("sensitivity", "refit with each --prior and compare, or else power-scale the priors")
    _add_names(scaling, "--scale", "the unknowns whose priors are raised to a power (default: those at the top)")
    _add_plot(scaling, with_names=False)

    mle = command("mle", "maximise the likelihood, with latent variables summed or integrated out", add_model_options)
    mle.add_argument("--mode", action="store_true", help="keep the priors, and so find the posterior mode")
    mle.add_argument("--starts", type=at_least(1), metavar="N", help="climbs (default: 20, or 3 with random effects)")
    mle.add_argument("--inits", action="append", default=[], metavar="FILE", help="where the first climbs start")
    mle.add_argument("--seed", type=at_least(0), default=0, metavar="S", help="of the starts (default: 0)")
    mle.add_argument("--new", action="append", default=[], metavar="DATA", help="also predict at these covariates")
    _add_names(mle, "--fixed", "maximise over these, whatever their priors")
    _add_names(mle, "--random", "integrate these out, whatever their priors")
    _add_level(mle)

    simulate = add_command("simulate", help="simulate a data set, and print it as JSON, which --data reads")
    add_model_options(simulate)
    simulate.add_argument("--at", action="append", default=[], metavar="VALUES", help=_AT)
    simulate.add_argument("--seed", type=at_least(0), metavar="S", help="makes it repeatable")

    study = command("study", "simulate and fit many times, for bias, coverage and calibration", add_model_options)
    study.add_argument("--replicates", type=at_least(1), default=1000, metavar="N", help="(default: 1000)")
    study.add_argument("--at", action="append", default=[], metavar="VALUES", help=_AT)
    study.add_argument(
        "--fit-with", metavar="MODEL", help="fit another model, given the same --data, to what is simulated"
    )
    study.add_argument(
        "--prepare", metavar="TEXT", help="make each fit's data by statements, as in 'R <- y > 1', or by MODULE:NAME"
    )
    _add_names(study, "--monitor", "the quantities to judge (default: the top-level parameters)")
    _add_level(study)
    _add_task_options(study)
    folds = command("crossvalidate", "score the model by K-fold cross-validation", add_model_options, _add_task_options)
    folds.add_argument(
        "--folds",
        type=_number_or_name,
        default=10,
        metavar="K",
        help="their number (default: 10), or data that group the rows",
    )


def _number_or_name(text: str) -> int | str:
    return text if text[:1].isalpha() else at_least(2)(text)


def _add_names(parser: ArgumentParser, flag: str, help: str) -> None:
    parser.add_argument(flag, action="extend", type=name_list, metavar="NAME[,NAME]", help=help)


def _add_plot(parser: ArgumentParser, with_names: bool = True) -> None:
    parser.add_argument("--plot", metavar="FILE", help="overlay the fits' densities in a .png, .svg or .pdf file")
    if with_names:
        _add_names(parser, "--monitor", "the quantities to plot (default: those that the fits share)")


def _add_level(parser: ArgumentParser) -> None:
    parser.add_argument("--level", type=float, default=0.95, metavar="P", help="of the intervals (default: 0.95)")


def _add_predictive_options(parser: ArgumentParser) -> None:
    _add_names(parser, "--variables", "the observed variables to draw (default: all)")
    _add_names(parser, "--redraw", "latent variables to draw afresh, rather than hold at their posterior draws")
    parser.add_argument("--from-prior", action="store_true", help="draw the unknowns from their priors, with no fit")
    parser.add_argument("--at", action="append", default=[], metavar="VALUES", help=f"with no fit: {_AT}")


def _add_task_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the fits").add_argument
    add("--chains", type=at_least(1), metavar="C", help="in each fit")
    add("--burnin", type=at_least(0), metavar="N", help="sweeps to tune on and discard")
    add("--draws", type=at_least(1), metavar="N", help="draws to keep in each chain")
    add("--seed", type=at_least(0), metavar="S", help="the results depend on this alone (default: a new one, shown)")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=at_least(1), metavar="W", help="share the fits among this many processes")
    where("--scheduler", metavar="ADDRESS", help="share them among the workers of a Dask cluster")
