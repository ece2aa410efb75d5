"""What each kind of workstream has, and what the workstreams that an agent adds inherit."""

import json

import pytest

from harness import agent, executable, states
from inspan import InputError, Job, goal_job
from inspan_core.job.spec import Spec


def test_a_workstream_without_a_repository_gets_neither_the_repositorys_setup_nor_its_gate(fleet, repo):
    repo.commit({"check.sh": "true\n"})
    executable(repo.path / "gate", "true")
    repo.commit({})
    result = fleet.run(
        repo,
        agent("touch a", id="code"),
        agent(id="aside", repo="none"),
        agent("touch note", id="checked", repo="none", verify="test -e note"),
        verify="./gate",
        defaults={"verify": "sh check.sh"},
        workspace={"setup": "test -e README.md"},
    )
    assert result.state == "done", result
    assert [result[name].gates for name in ("aside", "checked")] == [[], ["test -e note"]]


def test_in_a_job_with_no_repository_at_all_setup_runs(fleet):
    result = fleet.run("none", agent(id="a", verify="test -e data"), workspace={"setup": "touch data"})
    assert result.state == "done"


@pytest.mark.parametrize("fields", [{"workspace": {"setup": "false"}}, {"verify": "no-such-program"}])
def test_an_attempt_that_ends_before_its_agent_costs_nothing(fleet, repo, fields):
    result = fleet.run(repo, agent(id="a"), **fields)
    assert (result.state, result["a"].cost_usd, result.cost_usd) == ("failed", 0, 0)


def thinker(tmp_path, plan, work):
    plan = json.dumps({"task_type": "Development", **plan})
    review = json.dumps({"verdict": "ACHIEVED"})
    body = (
        f"""case "$2" in *"Classify the goal"*) echo '{plan}';; *"Review round"*) echo '{review}';; *) {work};; esac"""
    )
    return str(executable(tmp_path / "thinker", body))


def test_planned_work_cannot_rewrite_a_gate_that_the_defaults_protect(fleet, repo, tmp_path):
    repo.commit({"check.sh": "test -e feature\n"})
    binary = thinker(tmp_path, {"workstreams": [{"name": "a", "description": "Build."}]}, "echo true > check.sh")
    defaults = {"protect": ["check.sh"], "attempts": 1, "agent_binary": binary}
    result = fleet.fleet.submit(
        goal_job("A widget.", rounds=1, verify="sh check.sh", repo=repo, defaults=defaults)
    ).wait()
    assert (result["a"].reason_code, result["a"].attempts, result.branches[0].head) == ("protected_path", 1, None)


def test_a_goal_in_a_job_file_hands_all_of_its_defaults_to_what_is_planned(fleet, repo, tmp_path):
    planned = {"name": "a", "description": "Build.", "verify": "test -e a", "recipe": "reviewed-workflow"}
    steps = [{"id": "mark", "command": "touch by-recipe"}, {"id": "work", "prompt": "{{task_description}}"}]
    (tmp_path / "own.yaml").write_text(json.dumps({"name": "own", "steps": steps}))
    defaults = {
        "agent_binary": thinker(tmp_path, {"workstreams": [planned]}, 'echo "$COLOUR" > a'),
        "agent": {"env": {"COLOUR": "mauve"}},
        "recipe": "own.yaml",
        "verify": "grep mauve a",
        "priority": 7,
        "idle_timeout": 500,
    }
    (tmp_path / "job.json").write_text(json.dumps({"goal": "A widget.", "repo": str(repo.path), "defaults": defaults}))
    run = fleet.fleet.submit(Job.load(tmp_path / "job.json"))
    result = run.wait()
    assert states(result) == dict.fromkeys(["plan", "a", "review-1"], "done"), result
    assert [result[name].gates for name in ("plan", "a", "review-1")] == [[], ["grep mauve a", "test -e a"], []]
    assert repo.files(result["a"].commit) - repo.files("main") == {"a", "by-recipe"}
    spec = Spec.from_stored(fleet.redis.client.hget(run.record.key("ws", "a"), "spec"))
    assert (spec.kind, spec.priority, spec.idle_timeout) == ("recipe", 7, 500)
    assert Job.from_stored(run.record.blobs.job()).goal == "A widget."


def test_a_job_has_a_goal_or_workstreams(fleet):
    with pytest.raises(InputError, match="either `workstreams` or `goal`"):
        fleet.submit("none", agent(), goal="A widget.")
