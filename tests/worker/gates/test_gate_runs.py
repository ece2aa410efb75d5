"""Each gate run is a record in the ledger, and its status says how it failed."""

import pytest

from harness import agent, wait_for, wait_for_state
from inspan import create_agent
from inspan_core.ledger.gate_runs import PastGateRun, blamed_gate_runs
from waiting import wait_until


def gate_runs(run):
    return [
        PastGateRun.from_json(entry) for entry in run.record.ledger.redis.lrange(run.record.key("gate_runs"), 0, -1)
    ]


@pytest.mark.parametrize(
    ("gate", "setup", "status", "code"),
    [
        ("echo wrong; false", "", "red", "gate_red"),
        ("sleep 600", "", "timed_out", "gate_timed_out"),
        ("true && no-such-program", "", "cannot_run", "gate_cannot_run"),
        ("no-such-program", "", "cannot_run", "gate_cannot_run"),
        ("true", "false", "setup_failed", "setup_failed"),
    ],
)
def test_the_status_tells_how_a_gate_failed(fleet, repo, gate, setup, status, code):
    work = agent("touch a", id="a", verify=gate, attempts=1, timeout=5 if status == "timed_out" else 60)
    run = fleet.submit(repo, work, workspace={"setup": setup})
    assert run.wait()["a"].reason_code == code
    [past] = gate_runs(run)
    assert (past.gate_run.status, past.gate_run.setup, past.is_clean) == (status, setup, False)


def test_a_green_run_in_a_clean_checkout_is_of_the_tree_that_landed(fleet, repo):
    run = fleet.submit(repo, agent("touch a", id="a"), verify="echo fine")
    commit = run.wait()["a"].commit
    [clean] = [past.gate_run for past in gate_runs(run) if past.is_clean]
    assert (clean.tree, clean.command, clean.output) == (
        repo.git("rev-parse", f"{commit}^{{tree}}"),
        "echo fine",
        "fine\n",
    )
    assert clean.is_green and clean.seconds > 0


def test_the_run_that_sends_work_back_at_landing_is_blamed_on_it(fleet, repo):
    gate = 'test -n "$INSPAN_WORKSTREAM" || ! ls bad'
    run = fleet.submit(repo, agent("touch good", id="good"), agent("touch bad", id="bad", attempts=1), verify=gate)
    run.wait()
    blamed = blamed_gate_runs(run.record.ledger, run.id)
    assert set(blamed) == {"bad"} and all(past.is_clean and past.gate_run.output == "bad\n" for past in blamed["bad"])


@pytest.mark.parametrize(("gate", "is_green"), [("false | tail -5", False), ("false\ntrue", False), ("[[ 1 ]]", True)])
def test_an_agents_verify_is_the_fleets_gate(tmp_path, gate, is_green):
    with create_agent("a", "mock", enable_memory=False, cwd=tmp_path, script=[{"say": "Done."}]) as lone:
        assert lone.run_sync("Go.", verify=gate).goal_achieved == is_green


def test_a_gate_that_speaks_of_a_full_disk_is_only_red(fleet, repo):
    gate = "grep -q 2 a || { echo 'OSError: [Errno 28] No space left on device'; false; }"
    result = fleet.run(repo, agent("echo $INSPAN_ATTEMPT > a", id="a", verify=gate))["a"]
    assert (result.state, result.attempts) == ("done", 2)


def test_a_red_gate_goes_back_to_its_agent_though_redis_is_full(cluster, repo, tmp_path):
    cluster.start_worker("mock")
    work = agent(f"touch {tmp_path}/began", wait_for(tmp_path / "go"), "echo $INSPAN_ATTEMPT > a", id="a")
    run = cluster.submit(repo, work, verify="! grep -s 1 a")
    wait_until((tmp_path / "began").exists)
    cluster.redis.client.config_set("maxmemory", 1)
    (tmp_path / "go").touch()
    assert wait_for_state(run, "a", "ready").reason_code == "redis_full"
    cluster.redis.client.config_set("maxmemory", 0)
    assert run.wait()["a"].verified
