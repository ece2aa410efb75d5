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
        ("test ! -e a", "", "red", "gate_red"),
        ("test ! -e a || sleep 600", "", "timed_out", "gate_timed_out"),
        ("test ! -e a || no-such-program", "", "cannot_run", "gate_cannot_run"),
        ("no-such-program", "", "cannot_run", "gate_cannot_run"),
        ("true", "false", "setup_failed", "setup_failed"),
    ],
)
def test_the_status_tells_how_a_gate_failed(fleet, repo, gate, setup, status, code):
    work = agent("touch a", id="a", verify=gate, attempts=1)
    run = fleet.submit(repo, work, workspace={"setup": setup}, gate_timeout=1 if status == "timed_out" else 60)
    assert run.wait()["a"].reason_code == code
    failed = [past.gate_run for past in gate_runs(run) if not past.gate_run.is_green]
    assert {(gate_run.status, gate_run.setup) for gate_run in failed} == {(status, setup)}


def test_the_base_and_the_tree_that_lands_are_each_gated_once_in_a_clean_checkout(fleet, repo, tmp_path):
    run = fleet.submit(repo, agent(wait_for(tmp_path / "go"), "touch a", id="a"), verify="echo fine")
    wait_until(lambda: gate_runs(run))
    (tmp_path / "go").touch()
    trees = [repo.git("rev-parse", f"{commit}^{{tree}}") for commit in ("main", run.wait()["a"].commit)]
    assert [past.gate_run.tree for past in gate_runs(run)] == trees
    for past in gate_runs(run):
        assert (past.gate_run.command, past.gate_run.output, past.is_clean) == ("echo fine", "fine\n", True)
        assert past.gate_run.is_green and past.gate_run.seconds > 0


def test_the_run_that_sends_work_back_at_landing_is_blamed_on_it(fleet, repo):
    run = fleet.submit(
        repo, agent("touch good", id="good"), agent("touch bad", id="bad", attempts=1), verify="! ls bad"
    )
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
