"""The base is gated beside the first agents, and by `check --gate` with none."""

import pytest

from harness import agent, executable, states, wait_for, warnings_of
from inspan_core.run.gate_run import GateRun
from inspan_worker.gates.programs import why_unfit
from waiting import wait_until

OLD_FAILURE = "echo FAILED test_timezone; exit 1"


@pytest.mark.parametrize("where", ["job", "workstream"])
def test_a_gate_that_cannot_run_stops_agents_at_once_with_the_line_to_add(fleet, repo, where):
    repo.commit({"package-lock.json": "{}", "test.sh": "some-runner"})
    own, shared = ({"verify": "sh test.sh"} if where == place else {} for place in ("workstream", "job"))
    result = fleet.run(repo, agent("sleep 600", id="a", **own), agent(id="b", needs="a"), **shared)
    assert (result.exit_status, result["a"].reason_code) == (3, "gate_cannot_run")
    assert "some-runner" in result["a"].reason
    assert "workspace: {setup: npm ci}" in result["a"].reason


@pytest.mark.parametrize(
    ("output", "setup", "task", "is_unfit"),
    [
        ("sh: 1: jest: not found", "", "Mend the jest tests.", True),
        ("sh: 1: jest: not found", "npm ci", "Mend the jest tests.", True),
        ("sh: 1: jest: not found", "npm ci", "Add jest, with a first test.", False),
        ("bash: check.sh: No such file or directory", "", "Write check.sh.", False),
        ("bash: line 1: ./chek.sh: No such file or directory", "", "Write check.sh.", True),
        ("bash: line 1: .venv/bin/pytest: No such file or directory", "", "Make pytest pass.", True),
    ],
)
def test_a_gate_that_cannot_run_is_excused_only_by_a_task_that_brings_what_it_lacks(
    tmp_path, output, setup, task, is_unfit
):
    run = GateRun("tree", "gate", setup, "cannot_run", output, 0, 127)
    assert (why_unfit(run, tmp_path, [task]) is not None) == is_unfit


def test_a_red_base_is_told_at_once_pays_each_agent_once_and_is_looked_at_anew_by_a_retry(cluster, repo, tmp_path):
    cluster.start_worker("cli", slots=1)
    binary = executable(tmp_path / "agent", f'{wait_for(tmp_path / "go")}; printf %s "$2" > $INSPAN_WORKSTREAM')
    work = {"id": "{each}", "each": ["a", "b"], "task": "x", "agent_binary": binary}
    run = cluster.submit(repo, work, verify=f"test -e {tmp_path}/mended || {{ {OLD_FAILURE}; }}", branch="out")
    [warning] = wait_until(lambda: warnings_of(run, "gate_red_on_base"))
    assert "\nFAILED test_timezone" in warning
    (tmp_path / "go").touch()
    assert [(it.reason_code, it.attempts) for it in run.wait().workstreams] == [("gate_red_on_base", 1)] * 2

    (tmp_path / "mended").touch()
    run.retry()
    assert [(it.verified, it.attempts) for it in run.wait().workstreams] == [(True, 1)] * 2
    assert "is red before any change of yours" in repo.show("out", "b")


def test_one_flake_does_not_condemn_the_base(fleet, repo, tmp_path):
    gate = f"if mkdir {tmp_path}/flaked; then {OLD_FAILURE}; fi"
    run = fleet.submit(
        repo, agent(wait_for(tmp_path / "go"), "touch $INSPAN_WORKSTREAM", id="{each}", each=["a", "b"]), verify=gate
    )
    wait_until(lambda: warnings_of(run, "flaky"))
    (tmp_path / "go").touch()
    assert states(run.wait()) == {"a": "done", "b": "done"}


def test_a_job_gate_that_only_one_workstream_has_to_pass_goes_back_to_it(fleet, repo):
    result = fleet.run(repo, agent("touch try-$INSPAN_ATTEMPT", id="a"), verify="test -e try-2")["a"]
    assert (result.verified, result.attempts) == (True, 2)


def test_a_job_that_gains_red_base_fix_goes_on_with_its_work(user):
    work, gate = agent("touch try-$INSPAN_ATTEMPT", id="{each}", each=["a", "b"]), "test -e try-2"
    first = user.json("run", user.job(work, verify=gate), status=1)
    assert "red_base: fix" in first["workstreams"][0]["reason"]
    second = user.json("run", user.job(work, verify=gate, red_base="fix"))
    assert (second["run"], second["workstreams"][0]["attempts"]) == (first["run"], 2)


def test_check_gate_finds_what_a_run_would_with_no_login_and_leaves_no_run(user):
    user.repo.commit({"package-lock.json": "{}"})

    def check(status, *own_gates, **fields):
        works = [{"task": "x", "backend": "claude", "verify": gate} for gate in own_gates]
        return user.inspan("check", user.job(*works, **fields), "--gate", status=status).stdout

    assert "Its workstream has to turn it green" in check(0, "false", verify="true")
    assert "| FAILED test_timezone" in check(1, "true", "true", verify=OLD_FAILURE)
    assert "workspace: {setup: npm ci}" in check(3, "true", "true && jest")
    assert "There is no run yet" in user.inspan("status", status=2).stderr
