"""The verdict in words: what holds, or what fails, what can be used all the same, and what to try."""

import math
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bugspy.results.convergence import DISAGREEING_RHAT, MAX_RHAT, MIN_ESS, Convergence, Findings
from bugspy.results.diagnostics import MIN_DRAWS
from bugspy.runner.monitors import stem_of
from bugspy.runner.recording import Concern

NAMES_SHOWN, VARIABLES_SHOWN = 5, 20
WIDTH = 110
# A run this long is worth a hint, if some of its variables would have been content with a tenth of it.
LONG_RUN, EARLY = 20_000, 0.1


def verdict(convergence: Convergence, concerns: Sequence[Concern]) -> str:
    if convergence.too_short:
        return f"Not converged: too few draws to judge. The diagnostics need at least {MIN_DRAWS} in each chain."
    if convergence.converged:
        lines = [*_what_holds(convergence), *_how_to_finish_sooner(convergence)]
    elif convergence.failing:
        failed = sum(int(findings.failing.sum()) for findings in convergence.by_variable.values())
        heading = f"Not converged: {failed:,} of {convergence.judged:,} quantities failed."
        lines = [heading, *_what_fails(convergence), _what_to_try(convergence), *_what_can_be_used(convergence)]
    elif convergence.unchecked:
        names = _listed(convergence.unchecked)
        lines = [_filled(f"Convergence is not checked for {names}: too few batch means were stored. Extend the run.")]
    elif not convergence.judged:
        lines = ["Convergence is not checked: the run has no quantity to judge."]
    else:
        lines = ["Not converged, although every R-hat and ESS passes."]
    for name, count in convergence.undefined.items():
        lines.append(f"{count:,} cells of {name} had undefined values, and are not judged. Monitor it to see them.")
    return "\n".join([*lines, *(_filled(each.text) for each in concerns if _is_relevant(each, convergence))])


def monitor_for(convergence: Convergence, variables: Sequence[str]) -> tuple[str, ...]:
    """The names that monitor what the run has of these variables. Naming a large one would keep all its draws."""
    quantities = convergence.quantities
    small = [name for name in variables if name in quantities.kept]
    requested = [name for name in quantities.recording.requested if stem_of(name) in small]
    return tuple(requested or small)


def _is_relevant(concern: Concern, convergence: Convergence) -> bool:
    if not concern.variables or concern.force in ("blocks", "delays"):
        return True
    subjects = convergence.failing if concern.force == "explains" else convergence.by_variable
    return not set(subjects).isdisjoint(concern.variables)


def _filled(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - VARIABLES_SHOWN
    return ", ".join(names[:VARIABLES_SHOWN]) + f" and {rest:,} more" * (rest > 0)


def _option(names: Sequence[str]) -> str:
    return f"--monitor {shlex.quote(','.join(names))}"


def _what_holds(convergence: Convergence) -> Iterator[str]:
    kept = convergence.kept
    large = [name for name in convergence.usable if name in convergence.quantities.running]
    if not np.isnan(kept.rhat).all():
        yield (
            f"Converged: every R-hat is at most {MAX_RHAT} (worst {max(1, np.nanmax(kept.rhat)):.3f}) "
            f"and every ESS at least {MIN_ESS:,} (least {int(np.nanmin(kept.ess)):,})."
        )
        if large:
            yield _filled(f"The batch means of {_listed(large)} meet those limits too, allowing for chance.")
    elif large:
        yield _filled(
            f"Converged: by the batch means of {_listed(large)}, every R-hat is at most {MAX_RHAT} "
            f"and every ESS at least {MIN_ESS:,}, allowing for chance."
        )
    else:
        yield "Converged: no monitored quantity varies, so there is nothing to diagnose."
        return
    if convergence.quantities.chains == 1:
        yield "One chain is compared only with itself, half against half; more can reveal modes that it missed."


def _how_to_finish_sooner(convergence: Convergence) -> Iterator[str]:
    quantities = convergence.quantities
    if quantities.length * quantities.recording.thin >= LONG_RUN and convergence.shortfall > 2 * EARLY:
        early = [name for name in convergence.usable if convergence.shortfall_of(name) < EARLY * convergence.shortfall]
        if 0 < len(names := monitor_for(convergence, early)) <= VARIABLES_SHOWN:
            yield f"Some variables need under a tenth of this run. If they are enough: {_option(names)}"


def _what_fails(convergence: Convergence) -> Iterator[str]:
    # Rounding away from the threshold keeps a near miss from printing as a pass.
    faults: list[tuple[str, Callable[[Findings], tuple[np.ndarray, np.ndarray]], str]] = [
        ("Stuck at one value for a whole chain", lambda f: (f.stuck, f.stuck), "{0}"),
        ("Drifting", lambda f: (f.drifting, f.drifting), "{0}"),
        (f"R-hat above {MAX_RHAT}", lambda f: (~f.stuck & (f.short_by_rhat > 1), -f.rhat), "{0} ({1:.4g})"),
        (f"ESS below {MIN_ESS:,}", lambda f: (~f.stuck & (f.short_by_ess > 1), f.ess), "{0} ({2:.0f})"),
    ]
    for fault, test, template in faults:
        count, worst = 0, []
        for name in convergence.failing:
            findings = convergence.by_variable[name]
            guilty, merit = test(findings)
            count += int(guilty.sum())
            for k in np.flatnonzero(guilty)[merit[guilty].argsort(kind="stable")[:NAMES_SHOWN]]:
                figures = np.ceil(findings.rhat[k] * 1000) / 1000, np.floor(findings.ess[k])
                worst.append((float(merit[k]), template.format(convergence.quantities.name_of(name, k), *figures)))
        if count:
            shown = ", ".join(text for _, text in sorted(worst, key=lambda item: item[0])[:NAMES_SHOWN])
            yield f"  {fault}: {shown}" + f" and {count - NAMES_SHOWN:,} more" * (count > NAMES_SHOWN)


def _what_to_try(convergence: Convergence) -> str:
    failing, quantities = [convergence.by_variable[name] for name in convergence.failing], convergence.quantities
    if any(each.stuck.any() for each in failing):
        return "Try other initial values, and look for a constraint or a huge precision that pins the stuck nodes."
    if any(each.drifting.any() for each in failing):
        return (
            "The drifting nodes mix slowly, or the data do not limit them. Try a much longer run; if they\n"
            "go on spreading, try tighter priors or fewer parameters."
        )
    if convergence.worst_rhat > DISAGREEING_RHAT:
        return (
            "The chains disagree. Try a longer burn-in and more draws; if that does not help, look for\n"
            "separate modes, labels that can swap, or parameters that the data do not identify."
        )
    needed, thin = math.ceil(1.2 * convergence.shortfall * quantities.length), quantities.recording.thin
    thinning = f", thinned by {thin}" * (thin > 1)
    return f"Try a longer run: about {round(needed, 2 - len(str(needed))):,} draws in each chain{thinning}."


def _what_can_be_used(convergence: Convergence) -> Iterator[str]:
    if usable := convergence.usable:
        yield _filled(f"These have converged, and can be used: {_listed(usable)}.")
        if 0 < len(names := monitor_for(convergence, usable)) <= VARIABLES_SHOWN:
            yield f"If they are all that you need, this would pass: {_option(names)}"
    elif convergence.is_trapped and len(convergence.failing) < len(convergence.by_variable):
        yield "The other variables pass, but are in doubt too: the chains do not move over the whole posterior."
