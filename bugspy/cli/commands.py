"""What each subcommand does. Results go to standard output, and everything else to standard error."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import bugspy
from bugspy import gallery
from bugspy.cli.progress import progress_bar
from bugspy.errors import BugsError, Source, raise_together
from bugspy.files import check_distinct, check_writable

if TYPE_CHECKING:
    from bugspy.data import Dataset
    from bugspy.fit import Fit
    from bugspy.model import Model


class Status(IntEnum):
    OK = 0
    BAD_INPUT = 1
    WRONG_CALL = 2
    NOT_CONVERGED = 3
    # As shells report a process ended by SIGINT or SIGPIPE.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def run(options: Namespace) -> Status:
    inputs = [options.model, *options.data, *options.inits]
    _check_outputs(options, inputs)
    if options.checkpoint is not None:
        check_writable(options.checkpoint, inputs)
    return _deliver(sampled(load_model(options), options), options)


def sampled(model: "Model", options: Namespace) -> "Fit":
    with progress_bar() as progress:
        return model.sample(
            chains=options.chains,
            burnin=options.burnin,
            draws=options.draws,
            thin=options.thin,
            seed=options.seed,
            threads=options.threads,
            inits=options.inits,
            monitor=options.monitor,
            progress=progress,
            checkpoint=options.checkpoint,
        )


def resume(options: Namespace) -> Status:
    _check_outputs(options, [options.checkpoint])
    with progress_bar() as progress:
        fit = bugspy.resume(options.checkpoint, draws=options.draws, threads=options.threads, progress=progress)
    options.draws = fit.bookmark.options.draws
    return _deliver(fit, options)


def check(options: Namespace) -> Status:
    print(load_model(options).describe())
    return Status.OK


def examples(options: Namespace) -> Status:
    if options.name is None:
        descriptions = gallery.descriptions()
        width = max(map(len, descriptions))
        for name, description in descriptions.items():
            print(f"{name:<{width}}  {description}")
    else:
        copy = gallery.copy(options.name, Path())
        tell(f"{copy} is here; run it with: bugspy run {copy}")
    return Status.OK


def _in_module(module: str, options: Namespace) -> Status:
    """Run a command whose module is imported only when it is needed."""
    return Status(getattr(import_module(f"bugspy.cli.{module}"), options.command)(options))


_ANALYSES = ("summary", "compare", "predict", "ppc", "sensitivity", "mle", "simulate", "study", "crossvalidate")
COMMANDS: dict[str, Callable[[Namespace], Status]] = {
    "run": run,
    "resume": resume,
    "check": check,
    "examples": examples,
    **dict.fromkeys(_ANALYSES, partial(_in_module, "analyses")),
    **dict.fromkeys(("graph", "explain"), partial(_in_module, "inspection")),
}


def tell(message: object) -> None:
    print(message, file=sys.stderr)


def files_or_values(items: list[str]) -> "list[str | Dataset]":
    """Each is a file, or the inside of a list(...). The latter says nothing about the model's dialect."""
    from bugspy.data.sections import read_bugs_text

    def values(text: str) -> "Dataset":
        return replace(read_bugs_text(Source("<values>", f"list({text})"), "data")[0], dialect=None)

    return [values(item) if "=" in item and not os.path.exists(item) else item for item in items]


def load_model(options: Namespace) -> "Model":
    model = bugspy.load(
        options.model, data=files_or_values(options.data), dialect=options.dialect, samplers=options.samplers
    )
    _tell_notes(model.notes)
    model = model.with_priors(*options.prior) if options.prior else model
    return model.with_nodes(*options.node) if options.node else model


def _check_outputs(options: Namespace, inputs: list[str]) -> None:
    from bugspy.results import check_destination, coda

    if options.out is not None:
        check_destination(options.out, inputs)
    for path in filter(None, [options.save, options.report]):
        check_writable(path, inputs)
    coda_files = [] if options.coda is None else coda.paths_of(options.coda, getattr(options, "chains", 1))
    for path in coda_files:
        check_writable(path, inputs)
    check_distinct(filter(None, [*coda_files, options.out, options.save, options.report, options.checkpoint]))


def _deliver(fit: "Fit", options: Namespace) -> Status:
    """Files come first, so that a closed pipe cannot cost the draws; nor can a full disk cost the summary."""
    from bugspy.runner.interrupts import uninterrupted

    failures = []
    with uninterrupted():
        files = [(options.save, fit.save), (options.out, fit.write), (options.coda, fit.write_coda)]
        for path, write in [*files, (options.report, fit.report)]:
            try:
                if path is not None and not _cut_short_in_burnin(fit):
                    write(path)
            except BugsError as failure:
                failures.append(failure)
    status = _report(fit, options)
    raise_together(failures)
    return status


def _report(fit: "Fit", options: Namespace) -> Status:
    _tell_notes(fit.recording.notes)
    wants_criteria = options.criteria and not fit.recording.interrupted
    if options.json:
        criteria = {"criteria": fit.criteria().to_json()} if wants_criteria else {}
        print(json.dumps(fit.to_json() | criteria, indent=2, allow_nan=False))
    elif not options.no_summary:
        print(fit)
    if wants_criteria and not options.json:
        print(f"\n{fit.criteria()}")
    if fit.recording.interrupted:
        kept = "no draws were made or written" if _cut_short_in_burnin(fit) else "the draws so far are kept"
        tell(f"interrupted: {kept}")
        if options.checkpoint is not None:
            tell(f"to go on: bugspy resume {options.checkpoint}")
        return Status.INTERRUPTED
    if (options.no_summary and options.draws is not None) or fit.converged:
        return Status.OK
    if options.no_summary:
        tell(fit.verdict)
    return Status.NOT_CONVERGED


def _cut_short_in_burnin(fit: "Fit") -> bool:
    """Such a run has nothing worth replacing an earlier file with."""
    return fit.recording.interrupted and not fit.bookmark.kept


def _tell_notes(notes: tuple[str, ...]) -> None:
    for note in notes:
        tell(f"note: {note}")
