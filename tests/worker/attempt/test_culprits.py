"""The search for the work that a changed gate is red with, with no git."""

import math
import random

import pytest

from inspan_worker.attempt.culprits import find_culprits

LANDED = [f"w{number}" for number in range(40)]


def search(is_green_with, dependants=None):
    """Return the culprits, and how many gate runs that took."""
    asked = set()

    def is_green_without(names):
        asked.add(frozenset(names))
        return is_green_with(set(LANDED) - names)

    return find_culprits(LANDED, lambda name: (dependants or {}).get(name, []), is_green_without), len(asked)


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_bad_work_is_found_with_a_bisection_for_each(seed):
    chance = random.Random(seed)
    bad = set(chance.sample(LANDED, chance.randint(1, 4)))
    culprits, gate_runs = search(bad.isdisjoint)
    assert set(culprits) == bad
    assert gate_runs <= len(bad) * (math.ceil(math.log2(len(LANDED))) + 1)


def test_of_two_that_are_red_together_the_later_is_blamed():
    assert search(lambda kept: not kept >= {"w3", "w20"})[0] == ["w20"]


def test_what_cannot_do_without_a_culprit_is_not_blamed():
    assert search(lambda kept: kept.isdisjoint({"w3", "w20"}), {"w3": ["w20"]})[0] == ["w3"]


def test_nobody_is_blamed_on_a_question_that_has_no_answer():
    assert search(lambda kept: None)[0] == []
