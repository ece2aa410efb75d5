"""What a goal's planner, workers and reviewer are shown, and what becomes of each round."""

import json

import pytest

from harness import agent, executable, states
from inspan import InputError, goal_job
from inspan.views import summary
from inspan_core.job.plan import Plan
from inspan_core.ledger.rest_of_job import MOST_SIBLINGS, RestOfJob

ACHIEVED = {"verdict": "ACHIEVED"}


def planned(*names, **fields):
    return [{"name": name, "description": f"Add {name}.", **fields} for name in names]


def plan(*names, **fields):
    return {"task_type": "Development", "workstreams": planned(*names), **fields}


class Goal:
    """Runs a goal. Each workstream's agent gives its replies in turn, data or a command, and then repeats the last."""

    def __init__(self, fleet, repo, folder):
        self.fleet, self.repo, self.folder = fleet, repo, folder

    def run(self, replies, defaults=(), **fields):
        for name, its_replies in replies.items():
            for number, reply in enumerate(its_replies, 1):
                command = reply if isinstance(reply, str) else f"cat <<'END'\n{json.dumps(reply)}\nEND"
                (self.folder / f"reply-{name}-{number}").write_text(command)
        body = f"""me=$INSPAN_WORKSTREAM; printf '%s\\0' "$2" >> {self.folder}/told-$me
            reply=$(ls {self.folder}/reply-$me-? | head -n $(tr -cd '\\0' < {self.folder}/told-$me | wc -c) | tail -1)
            if [ "$reply" ]; then . $reply; else touch $me; echo "I made $me."; fi"""
        defaults = {"agent_binary": str(executable(self.folder / "agent", body)), **dict(defaults)}
        self.started = self.fleet.fleet.submit(goal_job("Widgets.", repo=self.repo, defaults=defaults, **fields))
        return self.started.wait(150)

    def told(self, name):
        return (self.folder / f"told-{name}").read_text().split("\0")[:-1]

    @property
    def red_base(self):
        return self.started.record.read().settings.red_base


@pytest.fixture
def goal(fleet, repo, tmp_path):
    return Goal(fleet, repo, tmp_path)


def test_a_plan_is_tried_and_repaired_before_any_work(goal, repo):
    repo.commit({"Cargo.toml": "", "check": "test -e installed"})
    plans = [
        plan("a", setup="echo managed-$((1+1)); false", verify="sh check"),
        plan("a", setup="true", verify="no-such-runner"),
        plan("a", "b", setup="touch installed", verify="sh check", red_base="fix", success_criteria=["All is well."]),
    ]
    result = goal.run({"plan": plans, "review-1": [ACHIEVED]}, rounds=1)
    assert states(result) == dict.fromkeys(["plan", "a", "b", "review-1"], "done"), result
    first, second, third = goal.told("plan")
    assert "`cargo test`" in first and ".venv" in first
    assert "managed-2" in second and "no-such-runner was not found" in third
    assert result["plan"].incident_codes == ["plan_repaired"] * 2
    assert goal.red_base == "hold"
    [to_a] = goal.told("a")
    assert "Widgets." in to_a and "<other-workstreams>\n- b" in to_a
    assert "All is well." not in to_a and "review-1" not in to_a


def test_a_plan_that_stays_unfit_spends_no_round(goal):
    result = goal.run({"plan": [plan("a", setup="false")]})
    assert (states(result), result.exit_status, len(goal.told("plan"))) == ({"plan": "failed"}, 3, 3)


def test_a_repair_goes_on_in_the_planners_conversation(fleet, repo):
    script = [{"say": plan("a", setup="false")}, {"say": plan("a", setup="true")}]
    job = goal_job("Widgets.", repo=repo, ask_first=True, defaults={"backend": "mock", "agent": {"script": script}})
    assert fleet.fleet.submit(job).wait(150)["plan"].output["setup"] == "true"


def test_a_plan_with_a_red_gate_stands_if_its_repair_is_no_plan(goal):
    result = goal.run({"plan": [plan("a", verify="test -e a"), "echo Sorry."]}, ask_first=True)
    assert (result["plan"].state, result["plan"].output["red_base"]) == ("done", None)


def test_the_planner_is_not_paid_again_for_the_users_own_setup(goal, tmp_path):
    setup = f"test -e {tmp_path}/mended"
    result = goal.run({"plan": [plan("a")], "review-1": [ACHIEVED]}, workspace={"setup": setup})
    assert result["plan"].reason_code == "setup_failed"
    (tmp_path / "mended").touch()
    goal.started.retry()
    assert (goal.started.wait(150).state, len(goal.told("plan"))) == ("done", 1)


@pytest.mark.parametrize(
    ("answer", "job", "expected"),
    [
        ({"red_base": "fix"}, {"verify": "test -e a"}, "fix"),
        ({}, {"verify": "test -e a"}, "hold"),
        ({"verify": "test -e a"}, {}, "fix"),
        ({"verify": "test -e a", "red_base": "fix"}, {"red_base": "hold"}, "hold"),
    ],
)
def test_only_a_goal_of_turning_a_red_gate_green_gets_red_base_fix(goal, answer, job, expected):
    goal.run({"plan": [plan("a", **answer)]}, ask_first=True, **job)
    assert "`test -e a` exited with 1" in goal.told("plan")[1]
    goal.started.record.approve("plan")
    assert goal.red_base == expected
    goal.started.cancel()


def test_the_reviewer_sees_the_work_and_can_run_it_in_a_copy_that_is_thrown_away(goal, repo):
    repo.commit({"check.sh": "echo 41 checks\n"})
    result = goal.run(
        {
            "plan": [plan("a", "stuck", "red", setup="touch installed", verify="sh check.sh && test ! -e red")],
            "a": ["echo 'echo $((40+2)) checks' > check.sh", {"approved": True, "comments": ""}],
            "stuck": ["echo 'I tried the cache.'; echo 'BLOCKED: no key'"],
            "review-1": [
                f"test -e installed && touch scribble; echo 'BLOCKED: it said'; echo '{json.dumps(ACHIEVED)}'"
            ],
        },
        defaults={"attempts": 1},
    )
    [told] = goal.told("review-1")
    assert "+echo $((40+2)) checks" in told and "42 checks" in told and "- a: check.sh" in told
    assert "no key" in told and "I made red." in told
    assert (result.exit_status, result["review-1"].kept_commit) == (0, None)
    assert (result["stuck"].state, result["stuck"].reason_code) == ("dropped", "not_needed")
    assert "no key" in "\n".join(summary.outcome(result))


def test_a_later_round_builds_on_what_has_landed_and_replaces_the_rest(goal):
    again = {"verdict": "PARTIAL", "workstreams": planned("b", needs=["a"])}
    result = goal.run(
        {
            "plan": [plan("a", "b", verify="true")],
            "b": ["echo 'BLOCKED: too hard'"],
            "review-1": [again | {"verify": "no-such-runner"}, again | {"verify": "test -e a"}],
            "review-2": [{"verdict": "PARTIAL"}],
        },
        rounds=2,
    )
    assert (result["r2-b"].needs, result["r2-b"].gates, result["r2-b"].state) == (["a"], ["test -e a"], "done")
    assert "I made a." in goal.told("r2-b")[0]
    assert "the gate is `test -e a`. It was `true`" in "\n".join(summary.outcome(result))
    goal.started.retry()
    assert (goal.started.wait(150)["b"].reason_code, len(goal.told("b"))) == ("replaced", 1)
    with pytest.raises(InputError, match="A later round took the place of b"):
        goal.started.retry("b")


def test_a_gate_that_was_replaced_holds_up_no_later_work(goal):
    narrower = {"verdict": "HOLLOW", "verify": "true", "workstreams": planned("a", "b")}
    result = goal.run(
        {"plan": [plan("a", "b", verify="false", red_base="hold")], "review-1": [narrower], "review-2": [ACHIEVED]}
    )
    assert (result.state, result["a"].state, result["r2-a"].verified) == ("done", "dropped", True)


@pytest.mark.parametrize(
    ("need", "expected"), [("a", "a"), ("r2-b", "r2-b"), ("b", "r2-b"), ("c", "r3-c"), ("d", "d"), ("x", "x")]
)
def test_a_need_is_of_this_round_or_else_of_an_earlier_one(need, expected):
    later = Plan(task_type="Development", workstreams=[*planned("d", needs=[need]), *planned("c")])
    assert later.job("Go.", prefix="r3-", done=["a", "c", "d", "r2-b"])["workstreams"][0]["needs"] == [expected]


def test_in_a_large_job_only_the_nearest_siblings_are_told(cluster):
    run = cluster.submit("none", agent(id="w{each}", task="Do {each}.", each=list(map(str, range(500)))))
    run.drop("w251")
    rest = RestOfJob.read(run.record, "w250")
    expected = [f"Do {number}." for number in range(234, 266) if number not in (250, 251)]
    assert ([sibling.title for sibling in rest.siblings], rest.has_more) == (expected, True)
    assert len(RestOfJob.read(run.record, "w0").siblings) == MOST_SIBLINGS


def test_a_sibling_that_has_failed_is_only_named(cluster):
    refused = agent(id="a", task="Refused words.", attempts=1, priority=1, agent={"script": [{"error": 400}]})
    cluster.start_worker("mock", slots=1)
    echo = cluster.run("none", refused, {"id": "b", "task": "Echo.", "backend": "mock"})["b"].answer
    assert "- a (failed)" in echo and "Refused words" not in echo
