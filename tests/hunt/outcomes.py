"""A default fit of a random model, judged against its reference."""

import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from hunt.generator import random_case
from hunt.quadrature import Unsure
from hunt.reference import LEAST_ESS, reference

import bugspy

KINDS = ("right", "WRONG", "flagged", "failed", "skipped")
STANDARD_ERRORS = 5  # which a right answer exceeds once in two million comparisons; a run makes about twenty
BATCHES = 8  # in each chain
# Stray draws move a nearly certain event, and a sample variance is skewed, by more than their standard errors suggest.
STRAY_DRAWS, VARIANCE_SLACK = 2, 0.06


@dataclass(frozen=True)
class Outcome:
    seed: int
    kind: str
    why: str
    seconds: float  # of CPU, for the fit alone
    parts: str

    def __str__(self):
        return f"{self.seed} {self.kind} {self.seconds:.1f} s | {self.why} | {self.parts}"


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, this passes through the handlers of ordinary errors."""


@contextmanager
def cpu_limit(seconds):
    def stop(*_):
        raise OutOfTime(f"no answer in {seconds} CPU seconds")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@np.errstate(all="ignore")
def comparison(expectation, draws):
    """The estimate from draws shaped (chain, draw), and its distance from the reference as a share of the tolerance."""
    values = expectation.statistic(draws[expectation.statistic.node])
    batches = np.concatenate([batch.mean(axis=1) for batch in np.array_split(values, BATCHES, axis=1)])
    error = max(batches.std(ddof=1) / len(batches) ** 0.5, expectation.sd / LEAST_ESS**0.5)
    slack = {"mean": 0, "variance": VARIANCE_SLACK * expectation.value, "probability": STRAY_DRAWS / LEAST_ESS}
    tolerance = STANDARD_ERRORS * np.hypot(error, expectation.error) + slack[expectation.statistic.kind]
    return values.mean(), np.nan_to_num(abs(values.mean() - expectation.value) / tolerance, nan=np.inf)


def disagreement(expectations, draws):
    """The worst of the estimates that are out of tolerance, in words, or nothing."""
    worst = max(expectations, key=lambda each: comparison(each, draws)[1])
    estimate, distance = comparison(worst, draws)
    return f"{worst.statistic} is {estimate:.4g}, reference {worst.value:.4g}" if distance > 1 else ""


def judge(case, expectations, seed, limit):
    try:
        with cpu_limit(limit):
            fit = bugspy.Model(case.text, case.data).sample(seed=seed, threads=1)
            if not fit.converged:
                return "flagged", " ".join(fit.verdict.split())[:200]
        fault = disagreement(expectations, fit)
    except (Exception, OutOfTime) as error:  # a crash is a finding too, and the hunt goes on
        return "failed", " ".join(f"{type(error).__name__}: {error}".split())[:200]
    return ("WRONG", fault) if fault else ("right", "")


def outcome(seed, limit=30):
    """The seed chooses the model and seeds the fit. A model is skipped before it is fitted, or not at all."""
    case = random_case(seed)
    try:
        expectations = reference(case.configurations)
    except Unsure as doubt:
        return Outcome(seed, "skipped", str(doubt), 0, case.parts)
    start = time.process_time()
    kind, why = judge(case, expectations, seed, limit)
    return Outcome(seed, kind, why, time.process_time() - start, case.parts)
