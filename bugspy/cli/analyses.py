"""What the analysing subcommands do."""

import json
import multiprocessing
import os
import re
import sys
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from typing import Any

import bugspy
from bugspy.analysis.reporting import strict
from bugspy.cli.commands import Status, files_or_values, load_model, sampled, tell
from bugspy.errors import BugsError, UsageError
from bugspy.files import check_writable, replacing
from bugspy.fit import Fit
from bugspy.results import check_destination
from bugspy.results.frames import require

_FUNCTION = re.compile(r"[\w.]+:[\w.]+")


def summary(options: Namespace) -> Status:
    first, *others = options.files
    if zipfile.is_zipfile(first) and not others:
        fit = bugspy.load_fit(first)
        _show(options, fit, criteria=fit.criteria() if options.criteria else None)
        return _status(fit.converged)
    if options.criteria:
        raise UsageError("criteria need a model, which CODA files lack", hint="store the fit with bugspy run --save")
    draws = bugspy.read_coda(first, others)
    for note in draws.recording.notes:
        tell(f"note: {note}")
    _show(options, draws)
    return _status(draws.converged)


def compare(options: Namespace) -> Status:
    fits = {path: bugspy.load_fit(path) for path in options.fits}
    _check_plot(options, options.fits)
    ranking = bugspy.compare(fits) if options.average or not options.estimates else None
    averages = ranking.averages(options.average) if ranking and options.average else None
    _plot(options, fits, options.monitor)
    _show(options, bugspy.side_by_side(fits) if options.estimates else ranking, averaged=averages)
    return Status.OK


def predict(options: Namespace) -> Status:
    if options.out is not None:
        check_destination(options.out, [options.model, *options.data, *options.inits, *options.new])
    shared, fit = {"variables": options.variables, "monitor": options.monitor, "seed": options.seed}, None
    if options.from_prior or options.at:
        model = _model(options)
        model = model.with_data(files_or_values(options.new)) if options.new else model
        predictions = model.prior_predict(files_or_values(options.at), **shared, **_given(options, "draws"))
    else:
        fit = _fit(options)
        predictions = fit.predict(files_or_values(options.new), redraw=options.redraw, hold=options.hold, **shared)
    if options.out is not None:
        predictions.write(options.out)
    _show(options, predictions)
    return _verdict(fit)


def ppc(options: Namespace) -> Status:
    statistics = {
        name.rpartition(":")[2]: _function(name) if ":" in name else name for name in options.statistic or ()
    } or None
    shared, fit = {"variables": options.variables, "seed": options.seed}, None
    if options.from_prior or options.at:
        shared |= {"at": files_or_values(options.at), **_given(options, "draws")}
        _show(options, _model(options).prior_check(statistics, **shared))
    else:
        fit = _fit(options)
        _show(options, fit.check(statistics, redraw=options.redraw, monitor=options.monitor, **shared))
    return _verdict(fit)


def sensitivity(options: Namespace) -> Status:
    priors, options.prior = options.prior, []
    _check_plot(options, [options.model, *options.data, *options.inits])
    if not priors:
        if options.plot is not None:
            raise UsageError("--plot overlays two fits", hint="give the other prior with --prior")
        fit = _fit(options)
        _show(options, fit.power_scaling(options.scale, options.monitor))
        return _verdict(fit)
    stored = _stored(options)
    model = stored.model if stored else load_model(options)
    changed, named = model.with_priors(*priors), options.monitor
    if not options.monitor:  # a new prior may change which of sd and tau is kept by default
        unknowns = (v.name for each in (model, changed) for group in each.structure.unknowns for v in group.variables)
        options.monitor = [name for name in dict.fromkeys(unknowns) if name in model.structure.variables]
    fits = {"as written": stored or _sampled(model, options), "new": _sampled(changed, options)}
    _plot(options, fits, named)
    _show(options, bugspy.side_by_side(fits))
    return _status(all(fit.converged for fit in fits.values()))


def mle(options: Namespace) -> Status:
    model = _model(options)
    settings = _given(options, "starts", "seed", "inits", "fixed", "random", "level")
    found = (model.posterior_mode if options.mode else model.mle)(**settings)
    _show(options, found, predictions=found.predict(files_or_values(options.new)) if options.new else None)
    return _status(found.converged)


def simulate(options: Namespace) -> Status:
    simulation = _model(options).simulate(files_or_values(options.at), seed=options.seed)
    for note in simulation.notes:
        tell(f"note: {note}")
    print(json.dumps(strict(simulation)))
    return Status.OK


def study(options: Namespace) -> Status:
    model, settings = _model(options), _given(options, "monitor", "chains", "burnin", "draws", "level", "seed")
    other = options.fit_with and bugspy.load(
        options.fit_with, files_or_values(options.data), options.dialect, options.samplers
    )
    if options.prepare is not None:
        settings["prepare"] = _function(options.prepare) if _FUNCTION.fullmatch(options.prepare) else options.prepare
    with _executor(options) as executor:
        found = model.study(
            options.replicates, files_or_values(options.at), fit_with=other, executor=executor, **settings
        )
    _show(options, found)
    return _status(not found.unconverged)


def crossvalidate(options: Namespace) -> Status:
    model, settings = _model(options), _given(options, "chains", "burnin", "draws", "seed")
    with _executor(options) as executor:
        found = model.cross_validate(options.folds, executor=executor, **settings)
    _show(options, found)
    return _status(not (found.unconverged or found.unreliable))


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _check_plot(options: Namespace, inputs: list[str]) -> None:
    if options.plot is not None:
        if not options.plot.lower().endswith((".png", ".svg", ".pdf")):
            raise UsageError(f"cannot tell the format of {options.plot}", hint="end its name in .png, .svg or .pdf")
        require("matplotlib", "plots", "plotting")
        check_writable(options.plot, inputs)


def _plot(options: Namespace, fits: dict[str, Fit], names: list[str] | None) -> None:
    if options.plot is not None:
        (label, first), *others = fits.items()
        shared = sorted(
            (name for name in first if all(name in fit for fit in fits.values())), key=lambda n: first[n].size
        )
        figure = first.plot.overlay(dict(others), *(names or shared), label=label)
        with replacing(options.plot) as file:
            figure.savefig(file, format=options.plot[-3:].lower())


def _function(name: str) -> Callable[..., Any]:
    """The one called MODULE:NAME."""
    module, _, attribute = name.rpartition(":")
    sys.path.append(os.getcwd())
    try:
        return reduce(getattr, attribute.split("."), import_module(module))  # type: ignore[return-value]
    except (ImportError, AttributeError) as problem:
        raise UsageError(f"cannot find the function {name}: {problem}") from None


def _stored(options: Namespace) -> Fit | None:
    """The saved fit, if one is given in place of the model."""
    if not zipfile.is_zipfile(options.model):
        return None
    if options.prior or options.node or options.data:
        raise UsageError("a saved fit has its own model and data", hint="give the model file, to change them")
    return bugspy.load_fit(options.model)


def _model(options: Namespace) -> bugspy.Model:
    return stored.model if (stored := _stored(options)) else load_model(options)


def _fit(options: Namespace) -> Fit:
    return _stored(options) or _sampled(load_model(options), options)


def _sampled(model: bugspy.Model, options: Namespace) -> Fit:
    if (fit := sampled(model, options)).recording.interrupted:
        raise KeyboardInterrupt
    return fit


@contextmanager
def _executor(options: Namespace) -> Iterator[Executor | None]:
    if options.scheduler is not None:
        try:
            client = require("distributed", "dask", "a Dask cluster").Client(options.scheduler)
        except (OSError, ValueError) as problem:
            raise BugsError(f"cannot reach the scheduler: {problem}") from None
        with client:
            yield client.get_executor()
    elif options.workers is not None:
        with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        yield None


def _show(options: Namespace, result: Any, **extras: Any) -> None:
    extras = {key: extra for key, extra in extras.items() if extra is not None}
    if options.json:
        whole = result.to_json() | {key: extra.to_json() for key, extra in extras.items()}
        print(json.dumps(whole, indent=2, allow_nan=False))
    else:
        print(result, *extras.values(), sep="\n\n")


def _status(converged: bool) -> Status:
    return Status.OK if converged else Status.NOT_CONVERGED


def _verdict(fit: Fit | None) -> Status:
    if fit is not None and not fit.converged:
        tell(fit.verdict)
    return _status(fit is None or fit.converged)
