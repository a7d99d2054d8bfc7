"""DIC (Spiegelhalter and others 2002), WAIC (Watanabe 2010) and PSIS-LOO, in one pass over the draws."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from bugspy.analysis import psis
from bugspy.analysis.crossvalidation import scored
from bugspy.analysis.divergence import Divergence
from bugspy.analysis.draws import Posterior, graph_of
from bugspy.analysis.labels import log_sum_exp
from bugspy.analysis.leaks import Leaks, ranges_to_sum
from bugspy.analysis.likelihood import Likelihood
from bugspy.analysis.reporting import fixed, listed, standard_error_of_sum, strict
from bugspy.analysis.scoring import FEWEST_WEIGHTS
from bugspy.errors import UsageError
from bugspy.graph.graph import Graph
from bugspy.graph.groups import Computed, Factor
from bugspy.graph.stages import groups_in, needed_by
from bugspy.graph.variables import STATE
from bugspy.limits import require_count, require_memory
from bugspy.native.rewriting import loads, nodes
from bugspy.results.diagnostics import ess_of_mean
from bugspy.results.layout import align
from bugspy.results.quantities import Quantities

if TYPE_CHECKING:
    from bugspy.fit import Fit

MOST_VALUES, FEWEST_DRAWS_WHEN_THINNED = 100_000_000, 4000
LARGEST_SAFE_VARIANCE = 0.4
MOST_REFITS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Criteria:
    """All on the deviance scale, where less is better."""

    dic: float
    pD: float
    """WinBUGS's: the mean deviance less the deviance at the posterior means of the stochastic nodes."""
    pV: float
    """Half the variance of the deviance, which R2jags and R2WinBUGS call pD."""
    pD_plummer: float
    """Plummer's, which JAGS reports: the mean divergence between the distributions of the data at two draws."""
    mean_deviance: float
    waic: float
    waic_se: float
    p_waic: float
    loo: float
    loo_se: float
    p_loo: float
    observations: int
    draws: int
    summed_out: tuple[str, ...]
    """The labels that WAIC and LOO sum out."""
    unreliable: tuple[str, ...]
    """The observations whose Pareto k is too large."""
    refitted: tuple[str, ...]
    """The observations that rule out values of an unknown. They are scored by fitting again without them."""
    leaking: tuple[str, ...]
    """The unknowns of which observations rule out values, where no refit makes up for it."""
    notes: tuple[str, ...]
    pointwise_waic: dict[str, np.ndarray]
    pointwise_loo: dict[str, np.ndarray]
    pareto_k: dict[str, np.ndarray]

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        largest = max(np.fmax.reduce(k, axis=None) for k in self.pareto_k.values())
        brief = {name: value for name, value in values.items() if not isinstance(value, dict)}
        return strict(brief | {"largest_pareto_k": largest})

    def __repr__(self) -> str:
        rows = [
            ("", "value", "se", "parameters", ""),
            ("DIC", fixed(self.dic), "-", fixed(self.pD), ""),
            ("WAIC", *map(fixed, (self.waic, self.waic_se, self.p_waic)), ""),
            ("LOO", *map(fixed, (self.loo, self.loo_se, self.p_loo)), ""),
        ]
        title = f"Criteria on the deviance scale, from {self.draws:,} draws of {self.observations:,} observations"
        return "\n\n".join([title, align(rows), "\n".join(self.notes)])


class _Moments:
    """The log of the mean likelihood and the variance of the log likelihood, block by block (Chan and others 1979)."""

    def __init__(self, size: int) -> None:
        self.count, self.mean, self.squares, self.log_total = 0, np.zeros(size), np.zeros(size), np.full(size, -np.inf)

    def add(self, logs: np.ndarray) -> None:
        mean, total = logs.mean(axis=0), self.count + len(logs)
        deviations, gap = logs - mean, mean - self.mean
        self.squares += np.einsum("ij,ij->j", deviations, deviations) + gap**2 * self.count * len(logs) / total
        self.mean, self.count = self.mean + gap * len(logs) / total, total
        self.log_total = np.logaddexp(self.log_total, log_sum_exp(logs, 0))


def log_likelihood(fit: "Fit", sum_out: bool, draws: int | None) -> dict[str, np.ndarray]:
    require_count("draws", draws)
    graph = graph_of(fit.model)
    likelihood = Likelihood(graph, sum_out, ranges=ranges_to_sum(fit, graph) if sum_out else None)
    posterior = Posterior(fit, likelihood.compiled.given, draws)
    subject = f"{posterior.chains * posterior.length:,} draws of {likelihood.size:,} log likelihoods"
    hint = "ask for fewer draws; criteria() needs no such array"
    require_memory(24 * posterior.chains * posterior.length * likelihood.size, subject, UsageError, hint=hint)
    blocks = [likelihood.pointwise(*block) for block in posterior.blocks(likelihood.compiled.width)]
    return likelihood.by_variable(np.concatenate(blocks, axis=1))


def criteria(fit: "Fit", sum_out: bool, draws: int | None) -> Criteria:
    require_count("draws", draws)
    graph = graph_of(fit.model)
    conditional = Likelihood(graph, sum_out=False, checked=False)
    checked = Likelihood(graph, sum_out, ranges=ranges_to_sum(fit, graph) if sum_out else None)
    marginal = checked if checked.sums else conditional
    # An index has no mean to plug in.
    indices = _indices(conditional.graph, conditional)
    summed_out = tuple(each.variable.name for each in marginal.sums)
    focus = marginal if indices and indices <= set(summed_out) and marginal.has_plain_total else conditional
    most = draws or max(FEWEST_DRAWS_WHEN_THINNED, MOST_VALUES // marginal.size)
    divergence = Divergence(fit)
    posterior = Posterior(fit, [*focus.compiled.given, *marginal.compiled.given, *divergence.needs], most)
    count = posterior.chains * posterior.length
    if count < psis.FEWEST_DRAWS:
        raise UsageError(f"criteria need at least {psis.FEWEST_DRAWS} draws, not {count}", hint="run for longer")

    moments, deviances = _Moments(marginal.size), []
    leaving = psis.LeaveOneOut(marginal.size, count, _efficiency(fit, posterior.step))
    sums: dict[str, Any] = dict.fromkeys(focus.compiled.given, 0)
    for block, shape in posterior.blocks(marginal.compiled.width):
        logs = marginal.pointwise(block, shape).swapaxes(0, 1).reshape(-1, marginal.size)
        moments.add(logs)
        leaving.add(logs)
        divergence.add(block, shape)
        deviances.append(-2 * (logs.sum(axis=1) if marginal is conditional else focus.total(block, shape).ravel()))
        sums = {name: total + block[name].sum(axis=(0, 1), keepdims=True) for name, total in sums.items()}

    deviance = np.concatenate(deviances)
    at_means = -2 * focus.total({name: total / count for name, total in sums.items()}, (1, 1)).item()
    has_plug_in = math.isfinite(at_means) and (not indices or bool(focus.sums))
    pD = deviance.mean() - at_means if has_plug_in else math.nan
    fitted, variances = moments.log_total - math.log(count), moments.squares / (count - 1)
    predicted, shapes = leaving.finish()
    waic, loo, limit = -2 * (fitted - variances), -2 * predicted, psis.worst_reliable_shape(count)
    notes = [*_on_dic(pD, deviance.var(ddof=1) / 2, indices, focus), _on_plummer(divergence), _on_labels(marginal)]
    leaks, refitted, doubtful = Leaks(fit, checked), np.empty(0, int), shapes > limit
    if leaks.totals.any():
        waic[leaks.totals] = loo[leaks.totals] = math.nan
        notes.append(f"There is no WAIC or LOO: an observed total of {listed(leaks.variables)} cannot be left out.")
    elif leaks.observations.any() and sum_out:
        refitted = np.flatnonzero(leaks.observations)
        loo[refitted], doubtful[refitted], remark = _refit(fit, refitted, marginal)
        waic[refitted], variances[refitted] = loo[refitted], fitted[refitted] + loo[refitted] / 2
        notes.append(f"Some observations rule out values of {listed(leaks.variables)}, {remark}")
    elif leaks.observations.any():
        notes.append(f"Observations rule out values of {listed(leaks.variables)}, so WAIC and LOO are too hopeful.")
    unreliable = tuple(map(marginal.name_of, np.flatnonzero(doubtful).tolist()))
    leaking = () if refitted.size else tuple(leaks.variables)
    if marginal.censored.size:
        notes.append("A censored value counts by the probability of its interval.")
    if shaky := np.count_nonzero(np.delete(variances, refitted) > LARGEST_SAFE_VARIANCE):
        notes.append(f"For {shaky:,} of the observations the log likelihood varies too much for WAIC; prefer LOO.")
    if unreliable:
        notes.append(f"Pareto k is above {limit:.2f} for {listed(unreliable)}, so LOO is unreliable; cross-validate.")
    else:
        notes.append(f"No Pareto k is above {limit:.2f}" + ("." if leaking else ", so LOO is reliable."))
    return Criteria(
        dic=float(deviance.mean() + pD),
        pD=float(pD),
        pV=float(deviance.var(ddof=1) / 2),
        pD_plummer=divergence.pD,
        mean_deviance=float(deviance.mean()),
        waic=float(waic.sum()),
        waic_se=standard_error_of_sum(waic),
        p_waic=float(variances.sum()),
        loo=float(loo.sum()),
        loo_se=standard_error_of_sum(loo),
        p_loo=float((fitted + loo / 2).sum()),
        observations=marginal.size,
        draws=count,
        summed_out=summed_out,
        unreliable=unreliable,
        refitted=tuple(map(marginal.name_of, refitted.tolist())),
        leaking=leaking,
        notes=tuple(notes),
        pointwise_waic=marginal.by_variable(waic),
        pointwise_loo=marginal.by_variable(loo),
        pareto_k=marginal.by_variable(shapes),
    )


def _refit(fit: "Fit", numbers: np.ndarray, likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray, str]:
    """The deviance of some observations under fits without them, which of those are unreliable, and a remark."""
    folds, options = np.full(likelihood.size, -1), fit.bookmark.options
    folds[numbers] = np.arange(len(numbers)) % MOST_REFITS  # neighbours, which share most, go to different fits
    settings = {"chains": options.chains, "burnin": options.burnin, "draws": options.draws, "inits": options.inits}
    terms, weights, _, unconverged = scored(fit.model, folds, settings, fit.recording.seed, None)
    remark = f"so WAIC and LOO score {listed(map(likelihood.name_of, numbers.tolist()))} by fitting without them."
    remark += f" {unconverged} of those {folds.max() + 1} fits have not converged." * bool(unconverged)
    return terms[numbers], weights[numbers] < FEWEST_WEIGHTS, remark


def _indices(graph: Graph, likelihood: Likelihood) -> set[str]:
    """The discrete unknowns that the likelihood uses as indices."""
    observed = [factor for factor in graph.factors if factor.source.variable in likelihood.positions]
    marks = np.zeros(graph.layout.size, bool)
    tables: list[Factor | Computed] = [*observed, *groups_in(graph.stored)]
    for table in tables:
        parts = nodes(*table.inputs)
        picks = [part for part in parts if part.op == "position" or (part.op == "eq" and STATE in part.free)]
        suspects = set(loads(STATE, *picks)) & set(loads(STATE, table.inputs[0]))
        for read in (read for read in table.reads if read.load in suspects):
            marks[read.cells] = True
    needed_by(graph.stored, marks)
    whole = [group for group in graph.unknowns if group.distribution.support.whole]
    return {group.variable.name for group in whole if marks[group.cells.items].any()}


def _efficiency(fit: "Fit", step: int) -> float:
    """The mean effective share of the draws, over the quantities that the fit kept, as ArviZ takes it."""
    quantities = Quantities(fit.recording)

    def share(draws: np.ndarray) -> np.ndarray:
        thinned = draws[:, :, ::step]
        with np.errstate(all="ignore"):
            return ess_of_mean(thinned)[None] / thinned[0].size

    shares = quantities.measure(share, 1)
    return float(shares[np.isfinite(shares)].mean()) if np.isfinite(shares).any() else 1.0


def _on_dic(pD: float, pV: float, indices: set[str], focus: Likelihood) -> list[str]:
    names, other = listed(sorted(indices)), f"Half the variance of the deviance, which R2jags calls pD, is {pV:.1f}."
    if math.isnan(pD):
        reason = f"{names} serves as an index, which has no mean" if indices else "the posterior means are impossible"
        return [f"There is no plug-in pD, and so no DIC: {reason}.", other]
    summed = f" It sums out {names}, since an index has no mean." if focus.sums else ""
    notes = [f"pD is WinBUGS's, with the posterior means of the stochastic nodes plugged in.{summed}", other]
    return notes + ["A negative pD shows that those means fit badly, so DIC is not to be trusted."] * bool(pD < 0)


def _on_plummer(divergence: Divergence) -> str:
    found = f"is not defined: {divergence.obstacle}" if divergence.obstacle else f"is {divergence.pD:.1f}"
    return f"Plummer's pD, which JAGS reports, {found}."


def _held_labels(likelihood: Likelihood) -> tuple[str, ...]:
    whole = {group.variable.name for group in likelihood.graph.unknowns if group.distribution.support.whole}
    return tuple(name for name in likelihood.compiled.given if name in whole)


def _on_labels(likelihood: Likelihood) -> str:
    summed = [each.variable.name for each in likelihood.sums]
    held = listed(_held_labels(likelihood))
    done = f"sum out each observation's own {listed(summed)}" if summed else "sum no labels out"
    return f"WAIC and LOO {done}" + (f", and are conditional on {held}." if held else ".")
