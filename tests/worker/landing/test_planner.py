"""The planner, with no Redis and no git: single decisions, and whole nights in simulation."""

import pytest
from simulation import GATE, TIMEOUT_S, Night

from inspan_core.run.gate import Gate
from inspan_core.run.trial import TrialFailure
from inspan_worker.gates.time_limit import is_overdue
from inspan_worker.landing.planner.planner import plan
from inspan_worker.landing.planner.queue import Queue, Trial, WaitingWork

TROUBLE = {"bad": 2, "clashes": 2, "flakes": 0.15, "cancels": 2, "losses": 2}


def queue(names, *trials, own=(), **fields):
    works = {
        name: WaitingWork(name, (Gate(name), GATE) if name in own else (GATE,), frozenset([GATE]), True)
        for name in names
    }
    return Queue(**{"works": works, "trials": trials, "slots": 8, "trial_s": 100, "head_gates": [GATE]} | fields)


def trial(number, works, state, purpose="line", gate=GATE, sign="", **fields):
    failure = TrialFailure("red", gate.to_stored(), sign=sign) if state == "red" else None
    fields = {"is_single": len(works) == 1, "failure": failure} | fields
    return Trial(number=number, purpose=purpose, works=tuple(works), gates=(gate,), state=state, **fields)


def started(decision):
    return [(wish.purpose, "".join(wish.works)) for wish in decision.start]


def test_new_work_is_tried_on_top_of_what_runs_once_a_quarter_of_a_gate_has_passed():
    early = plan(queue("ab", trial(1, "a", "running", age_s=10), has_agents=True))
    assert (early.start, early.again_s) == ([], 15)
    assert started(plan(queue("ab", trial(1, "a", "running", age_s=26), has_agents=True))) == [("line", "ab")]


def test_the_last_work_does_not_wait():
    assert started(plan(queue("ab", trial(1, "a", "running", age_s=1)))) == [("line", "ab")]


def test_a_green_trial_lands_all_that_it_holds_though_an_earlier_one_was_red():
    decision = plan(queue("ab", trial(1, "a", "red"), trial(2, "ab", "green")))
    assert (decision.land.number, [flake.number for flake in decision.flakes]) == (2, [1])


def test_a_red_trial_is_split_over_the_free_slots_while_other_work_goes_on():
    assert started(plan(queue("abcdefg", trial(1, "abcdef", "red"), slots=4))) == [
        ("part", "ab"),
        ("part", "cd"),
        ("part", "ef"),
        ("line", "g"),
    ]


def test_the_owner_of_the_gate_that_failed_is_the_only_suspect():
    red = trial(1, "abc", "red", gate=Gate("b"))
    assert started(plan(queue("abc", red, own="b"))) == [("part", "b"), ("line", "ac")]


def test_newer_work_does_not_pass_older_work_that_is_being_tried():
    assert plan(queue("ab", trial(1, "a", "running", "part"), trial(2, "b", "green", "part"))).land is None


@pytest.mark.parametrize(("as_written", "cause"), [("red", "own"), ("green", "together")])
def test_the_work_as_it_was_written_tells_whose_the_red_is(as_written, cause):
    reds = trial(1, "a", "red"), trial(2, "a", "red", "repeat")
    decision = plan(queue("a", *reds, trial(3, "a", as_written, "as_written", is_as_written=True, is_current=False)))
    assert [rejection.cause for rejection in decision.rejections] == [cause]


def test_a_failure_that_has_been_a_flake_has_to_come_three_times():
    reds = [trial(number, "a", "red", "repeat", sign="timeout", is_as_written=True) for number in (1, 2, 3)]
    known = {"flaky_signs": frozenset(["timeout"])}
    assert [len(plan(queue("a", *reds[:count], **known)).rejections) for count in (2, 3)] == [0, 1]


@pytest.mark.parametrize("slots", [1, 3, 8, 40])
@pytest.mark.parametrize("besides", [{}, {"collide": True}, {"hanging": 1}, {"red_base": 1, "cancels": 0}], ids=str)
def test_every_night_ends_with_a_green_head_and_no_sound_work_sent_back(slots, besides):
    for seed in range(8):
        night = Night(seed=seed, size=24, slots=slots, **TROUBLE | besides).run()
        assert len(night.ended) == night.size
        assert "failed" not in night.ended.values()
        assert [name for name, _, was_red in night.sent_back if not was_red] == []


def test_a_green_night_gates_no_tree_twice():
    night = Night().run()
    assert set(night.trees.values()) == {1}
    assert night.runs <= 11


@pytest.mark.parametrize("slots", [2, 8])
def test_gate_runs_grow_no_faster_than_the_work(slots):
    def runs(scale, seed):
        trouble = {"bad": 2 * scale, "clashes": scale, "flakes": 0.1}
        return Night(seed=seed, size=40 * scale, spread_s=4 * scale, slots=slots, **trouble).run().runs

    assert runs(10, 0) <= 1.1 * sum(runs(1, seed) for seed in range(10))


@pytest.mark.parametrize("slots", [1, 8])
def test_a_hang_is_waited_out_once(slots):
    assert max(Night(seed=seed, hanging=1, slots=slots).run().now for seed in range(5)) < 2 * TIMEOUT_S


def test_on_a_red_base_each_work_is_tried_once_and_then_all_together():
    night = Night(size=6, red_base=0).run()
    assert [cause for _, cause, _ in night.sent_back] == ["base"] * 6
    assert night.runs == 2 + 6 + 2


def test_work_that_mends_the_base_only_together_lands():
    assert Night(size=6, red_base=3).run().sent_back == []


@pytest.mark.parametrize(
    ("running_s", "silent_s", "usual_s", "options", "expected"),
    [
        (59, 59, 1, {}, False),
        (61, 61, 1, {}, True),
        (61, 1, 1, {}, False),
        (181, 1, 1, {}, True),
        (5000, 5000, 600, {}, False),
        (6001, 6001, 600, {}, True),
        (9999, 9999, None, {}, False),
        (9999, 9999, 1, {"has_timeout": True}, False),
        (6, 0, 1, {"is_hasty": True}, True),
    ],
)
def test_when_a_gate_counts_as_hanging(running_s, silent_s, usual_s, options, expected):
    assert is_overdue(running_s, silent_s, usual_s, **{"is_hasty": False, "has_timeout": False} | options) == expected
