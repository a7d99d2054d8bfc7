"""The conditionals of single elements: the conjugate families, and those that are enumerated."""

from collections.abc import Callable, Iterator
from copy import copy
from math import inf, prod

import numpy as np

from bugspy.native.expression import ONE, Expr, Row, Symbol
from bugspy.native.functions import add_all, ilogit
from bugspy.native.rewriting import substitute, summands
from bugspy.samplers.classic import SCALAR_RULES
from bugspy.samplers.coefficients import X
from bugspy.samplers.conditional import Restrictions
from bugspy.samplers.conjugate import ExactDraw
from bugspy.samplers.enumeration import Enumeration
from bugspy.samplers.terms import Term
from bugspy.views.formulas.algebra import Formula, number, unbracketed
from bugspy.views.formulas.form import ClosedForm, Unnameable
from bugspy.views.formulas.naming import Namer
from bugspy.views.formulas.shares import Subject, by_rows, coefficient, combined, routing


def conjugate(subject: Subject, real: ExactDraw) -> ClosedForm:
    """With a symbol for each coefficient, the rule itself says what the parameters are."""
    conditional = subject.conditional
    symbolic = copy(conditional)
    symbolic.coefficients = {basis: Symbol("coefficient") for basis in conditional.coefficients}
    symbolic.interval = real.conditional.interval
    if not real.truncated:  # so the data meet every condition that is open while they are only names
        symbolic.restrictions = Restrictions(real.lower, real.upper, [])
    update = SCALAR_RULES[real.name](symbolic)
    if not isinstance(update, ExactDraw):
        raise Unnameable
    glossary = subject.glossary
    namer = Namer(subject.graph, glossary, {conditional.site: np.arange(len(subject.flat))}, subject.indices)
    namer.symbols = {own: coefficient(subject, conditional, basis) for basis, own in symbolic.coefficients.items()}
    if "precision" in update.distribution.domains and len((precision := namer(update.parameters[1])).terms) > 1:
        glossary.where[name := glossary.coin("precision")] = str(precision)
        namer.symbols[update.parameters[1]] = Formula.of(name)
    text = f"{update.distribution.name}({', '.join(unbracketed(str(namer(each))) for each in update.parameters)})"
    if update.truncated:
        ends = ("" if end.equals(inf) or end.equals(-inf) else str(namer(end)) for end in (update.lower, update.upper))
        text += f" T({', '.join(ends)})"
    return subject.form(text, suffix=f"^{number(update.exponent)}" * (update.exponent != 1))


def enumerated(subject: Subject, real: Enumeration) -> ClosedForm:
    """A choice of two is given by its log odds where those are finite, and any other by a weight for each value."""
    weights, name = _Weights(subject, real), subject.glossary.coin("w")
    lowest, highest = weights.span
    if (lowest, highest) == (0, 1) and weights.are_positive:
        subject.glossary.where[name] = str(weights.log_odds())
        return subject.form(f"dbern(ilogit({name}))")
    subject.glossary.where[f"{name}[{weights.value}]"] = str(weights.weight())
    if (lowest, highest) == (0, 1):
        return subject.form(f"dbern({name}[1] / ({name}[0] + {name}[1]))")
    shift = f" {'+' if lowest < 1 else '-'} {abs(1 - lowest)}" * (lowest != 1)
    return subject.form(f"dcat({name}[{lowest}:{highest}])", suffix=shift)


class _Weights:
    """The conditional probability of a discrete node's `value`, up to a constant."""

    def __init__(self, subject: Subject, real: Enumeration) -> None:
        self._subject, self._conditional = subject, subject.conditional
        self.span = int(real.lowest), int(real.lowest) + real.count - 1
        counters = {name for term in self._conditional.terms for name in term.factor.counters}
        self.value = subject.glossary.coin(subject.new_index("v" if "k" in counters else "k"), is_index=True)
        self._values = Row(real.count).column(real.lowest + np.arange(real.count))
        self._restricted = {term.factor.statement.span for term in real.conditional.terms if term.conditions}

    @property
    def are_positive(self) -> bool:
        """False if a value could be impossible, as when it is a factor of some child's probability."""
        terms = self._conditional.terms
        bases = (base for term in terms for base, _ in _split(term.varying) if base is not None)
        in_a_logarithm = any(X in base.free and base.op != "ilogit" for base in bases)
        return not (in_a_logarithm or any(map(self._conditions, terms)) or self._conditional.needs_state)

    def log_odds(self) -> Formula:
        return self._over_terms("sum", self._change)

    def weight(self) -> Formula:
        powers, exponent = self._over_terms("prod", self._powers), self._over_terms("sum", self._remainder)
        exponent -= exponent.terms.get((), 0)
        return powers * Formula.of(f"exp({exponent})") if exponent.terms else powers

    def _over_terms(self, function: str, written: Callable[[Term, Namer], Formula]) -> Formula:
        subject, parts = self._subject, []
        for term in self._conditional.terms:
            share = subject.share(self._conditional, term, subject.indices)
            share.namer.symbols[X], share.namer.free_indices[self.value] = Formula.of(self.value), self.span
            formula, picked = written(term, share.namer), routing(self._conditional, term, share)
            parts.append((share, formula * picked if function == "sum" else formula.to_the(picked)))
        return combined(subject, subject.indices, parts, function)

    def _conditions(self, term: Term) -> list[Expr]:
        """Those that some value may fail, given the data."""
        conditions = term.conditions if term.factor.statement.span in self._restricted else ()
        return [each for each in conditions if not self._always_holds(each, term)]

    def _always_holds(self, condition: Expr, term: Term) -> bool:
        """Intervals show that k * a + (1 - k) * b is at most 1 only if k = 0 and k = 1 are taken apart."""
        if self.span != (0, 1):
            return substitute(condition, {X: self._values}).equals(True)
        ranges = self._subject.graph.bounds.ranges(term.factor.reads)
        return all(ranges.prune(substitute(condition, {X: value})).equals(True) for value in (0.0, 1.0))

    def _change(self, term: Term, namer: Namer) -> Formula:
        density = by_rows(term, term.varying)
        return namer(substitute(density, {X: 1.0}) - substitute(density, {X: 0.0}))

    def _powers(self, term: Term, namer: Namer) -> Formula:
        powers = [
            namer(by_rows(term, a)).to_the(namer(by_rows(term, b))) for a, b in _split(term.varying) if a is not None
        ]
        return prod([*powers, *(namer(by_rows(term, each)) for each in self._conditions(term))], start=Formula.of(1))

    def _remainder(self, term: Term, namer: Namer) -> Formula:
        return namer(by_rows(term, add_all(part for base, part in _split(term.varying) if base is None)))


def _split(density: Expr) -> Iterator[tuple[Expr | None, Expr]]:
    """The summands: b * log(a) as (a, b), and any other as (None, itself)."""
    for weight, part in summands(density):
        for logarithm, rest in (part.args, part.args[::-1]) if part.op == "mul" else [(part, ONE)]:
            if logarithm.op in ("log", "log1p"):
                yield logarithm.args[0] + (logarithm.op == "log1p"), weight * rest
                break
            if logarithm.op == "softplus":
                yield ilogit(-logarithm.args[0]), -weight * rest
                break
            if logarithm.op in ("add", "sub") and any(base is not None for base, _ in _split(logarithm)):
                yield from ((base, weight * rest * power) for base, power in _split(logarithm))
                break
        else:
            yield None, weight * part
