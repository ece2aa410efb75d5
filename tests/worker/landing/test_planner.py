"""Which work is tried together."""

import math

import pytest

from inspan_worker.landing.planner import bisect, combinations


@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_bisection_finds_the_first_red_work_in_few_gate_runs(count):
    for culprit in range(count):
        tried = []

        def test(length, _, culprit=culprit, tried=tried):
            tried.append(length)
            return length if length > culprit else None

        assert bisect(count, test) == (culprit, culprit + 1)
        assert len(tried) <= 1 + math.ceil(math.log2(count))


def test_a_green_batch_takes_one_gate_run():
    tried = []
    assert bisect(40, lambda length, _: tried.append(length)) == (40, None) and tried == [40]


@pytest.mark.parametrize(
    ("held", "tried"), [("a", []), ("ab", ["ab"]), ("abc", ["abc", "ab", "ac", "bc"]), ("x" * 17, ["x" * 17])]
)
def test_held_work_is_tried_together_and_then_all_but_one(held, tried):
    assert ["".join(combination) for combination in combinations(held)] == tried
