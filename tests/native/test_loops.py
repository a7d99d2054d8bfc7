"""Reductions, plates and imperative blocks against plain Python loops."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native.formulas import holding, in_a_plate, seeded

from bugspy.native.builder import Local, add, let, loop, plate, procedure, put, repeat, when
from bugspy.native.evaluation import evaluate
from bugspy.native.expression import Row
from bugspy.native.functions import exp, greatest, least, lgamma, position, product, total
from bugspy.native.program import Program
from bugspy.native.storage import Buffer, Memory

pytestmark = pytest.mark.usefixtures("lanes")
VALUES = np.random.default_rng(3).uniform(0.5, 1.5, 80)
STATE = holding(VALUES)
REDUCTIONS = {
    total: sum,
    product: math.prod,
    greatest: lambda terms: max(terms, default=-np.inf),
    least: lambda terms: min(terms, default=np.inf),
}
reductions = st.sampled_from(list(REDUCTIONS))


@st.composite
def ranges(draw):
    """For each row, a start and a length, which may be shared, empty or negative."""
    size = draw(st.sampled_from([1, 3, 4, 9, 19]))

    def column(values):
        return np.array(
            draw(st.one_of(values.map(lambda v: [v] * size), st.lists(values, min_size=size, max_size=size)))
        )

    return column(st.integers(0, 9)), column(st.integers(-1, draw(st.sampled_from([3, 12, 40]))))


def assert_both_ways_give(expression, row, expected):
    assert evaluate(expression, row, {STATE: VALUES}) == pytest.approx(expected)
    assert in_a_plate(expression, row) == pytest.approx(expected)


@seeded(25)
@given(reductions, ranges())
def test_ragged_reductions(over, spans):
    (starts, lengths), row = spans, Row(len(spans[0]))
    expression = over(row.column(starts + lengths), lambda k: exp(-STATE[k]) + STATE[row], row.column(starts))
    terms = [
        np.exp(-VALUES[a : max(a, a + n)]) + VALUES[i] for i, (a, n) in enumerate(zip(starts, lengths, strict=True))
    ]
    assert_both_ways_give(expression, row, list(map(REDUCTIONS[over], terms)))


@seeded(25)
@given(reductions, ranges(), st.booleans())
def test_nested_reductions(over, spans, triangular):
    (starts, lengths), row = spans, Row(len(spans[0]))
    start = row.column(starts)

    def inner(k):
        return total(k if triangular else 5, lambda j: STATE[j + start] * lgamma(STATE[k] + j)) / 50

    def expected(a, k):
        return sum(VALUES[j + a] * math.lgamma(VALUES[k] + j) for j in range(k if triangular else 5)) / 50

    results = [REDUCTIONS[over]([expected(a, k) for k in range(n)]) for a, n in zip(starts, lengths, strict=True)]
    assert_both_ways_give(over(row.column(lengths), inner), row, results)


@seeded(20)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_a_plate_scatters_and_adds_to_shared_places(groups):
    row, sums, reversed_, memory = Row(len(groups)), Buffer(7, initial=1.0), Buffer(len(groups) + 1), Memory()
    value, group = STATE[row], row.column(groups)

    def body():
        plate(row, add(sums[group], value), add(sums[6], 2 * value), put(reversed_[row.size - 1 - row], value))

    Program({"run": body}).call("run", memory)
    values = VALUES[: row.size]
    assert memory[sums] == pytest.approx(1 + np.append(np.bincount(groups, values, 6), 2 * values.sum()))
    assert memory[reversed_].tolist() == [*values[::-1], 0]


def test_a_read_sees_the_latest_store_and_let_keeps_an_earlier_one():
    cell = holding(np.array([1.0]))

    def body(passes):
        before = let(cell[0])
        with loop(passes) as k:
            with when(k % 2 == 0):
                cell[0] = 2 * cell[0]
            cell[0] = cell[0] + before
        return 100 * before + cell[0]

    assert Program({"run": body}).call("run", Memory(), 3) == 109


def test_a_repetition_stops_when_told_or_at_its_cap():
    halved = procedure(lambda x: x / 2)

    def body(start):
        x = Local(start)
        with repeat(5) as steps:
            steps.stop_if(x < 1)
            x.set(halved(x))
        return x

    program = Program({"run": body})
    assert [program.call("run", Memory(), start) for start in (0.5, 6, 3200)] == [0.5, 0.75, 100]


@pytest.mark.parametrize("index", [0, 81, 2.5, 7])
def test_an_index_out_of_range_is_noted_and_reads_no_foreign_memory(index):
    row, indices, memory = Row(9), holding(np.array([1, 2, 3, 4, 5, index, 6, 7, 80.0])), Memory()
    program = Program({"run": lambda: total(row.size, lambda k: STATE[position(indices[k], 80, "here")])})
    assert 4.5 < program.call("run", memory) < 13.5
    assert program.fault(memory) == (None if index == 7 else ("here", 0, index))
