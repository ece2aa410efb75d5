"""Events are typed, and following a run's states does not read what its agents said."""

from harness import agent, executable
from inspan.obstacles import Obstacles
from inspan_core.ledger.history import History
from inspan_core.ledger.pauses import Pause
from inspan_core.ledger.tally import Tally
from inspan_core.run.worker_info import WorkerInfo


def test_each_move_with_a_reason_and_each_warning_has_its_code(fleet, repo):
    run = fleet.submit(repo, agent("echo x >> a", id="a", verify="false", attempts=2), agent(id="b", needs="a"))
    result = run.wait()
    assert [workstream["reason_code"] for workstream in result.to_dict()["workstreams"]] == [
        "gate_red",
        "need_not_done",
    ]
    coded = [(event.kind, event.state, event.reason_code) for event in run.events() if event.reason_code]
    assert coded == [
        ("warning", "", "no_agent_binary"),
        ("state", "ready", "gate_red"),
        ("state", "failed", "gate_red"),
        ("state", "skipped", "need_not_done"),
    ]


def test_a_runs_states_and_attempts_are_read_without_its_log(cluster, tmp_path):
    cluster.start_worker("cli")
    talker = executable(tmp_path / "talker", "yes 'a line of output' | head -c 3000000")
    run = cluster.submit("none", {"id": "a", "task": "x", "agent_binary": talker})
    run.wait()
    client = cluster.redis.client
    assert client.memory_usage(run.record.key("events"), samples=0) > 1_000_000
    before = client.info()["total_net_output_bytes"]
    moves = [event.state for events in run.follow("0", None) for event in events if event.kind == "state"]
    [attempt] = History.of(run.record.ledger, run.id)
    assert (moves, attempt.outcome) == (["ready", "running", "done"], "succeeded")
    assert client.info()["total_net_output_bytes"] - before < 100_000


def test_what_ready_work_waits_for_is_told_by_its_code():
    def worker(**fields):
        return WorkerInfo(**{"name": "w", "host": "h", "pid": 1, "since": 0, "slots": 1, "logins": {"b": ""}} | fields)

    def pause(code):
        return Pause("b", "", True, code, "no", 0)

    fleets = {
        None: Obstacles([worker()], False, {}, {}),
        "redis_full": Obstacles([worker()], True, {}, {}),
        "rate_limited": Obstacles([worker()], False, [pause("rate_limited")], {}),
        "outage": Obstacles([worker()], False, [pause("outage")], {}),
        "capped": Obstacles([worker()], False, {}, {"b": Tally(cap=0)}),
        "worker_short_of_room": Obstacles([worker(shortage="little")], False, {}, {}),
        "login_refused": Obstacles([worker()], False, [pause("login_refused")], {}),
        "no_worker": Obstacles([], False, {}, {}),
    }
    assert [getattr(fleet.of("b"), "code", None) for fleet in fleets.values()] == list(fleets)
