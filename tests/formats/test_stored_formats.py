"""What a released inspan has stored opens whole. A recorded dump is never recorded again."""

import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis

from formats import dump
from harness import Repo, executable, log_of, states
from inspan import Job, Memory, UnfitError
from inspan.prune import Pruning
from inspan.views.report.report import Report
from inspan_core.ledger.history import History
from inspan_core.ledger.ledger import key
from inspan_core.ledger.stored_run import StoredRun


@pytest.fixture(autouse=True)
def outside_any_repository(monkeypatch, tmp_path):
    """There, the latest run is the latest of all."""
    monkeypatch.chdir(tmp_path)


def test_version_1_opens_whole_and_its_run_goes_on(cluster, monkeypatch):
    dump.load(cluster.redis.client, Path(__file__).with_name("version-1.jsonl"))
    run = cluster.fleet.run()
    Pruning(cluster.folder).prune_runs(run.record.ledger, 0)  # which has to leave its base
    result = run.status()
    assert states(result) == {"landed": "done", "red": "failed", "skipped": "skipped"}
    assert (result["landed"].verified, result["landed"].facts) == (True, ["Ids are UUIDs."])
    assert b"+one" in run.diff() and b"+1" in run.diff("red") and log_of(run, "text", "landed") == ["Added a."]

    monkeypatch.setenv("INSPAN_URL", cluster.url)
    monkeypatch.setenv("INSPAN_EMBEDDINGS", "off")
    assert [fact.text for fact in Memory("team").search("billing")] == ["Bellows owns billing."]
    assert Memory("team").search("UUIDs")[0].workstream == "landed"

    cluster.start_worker("mock")
    run.retry()
    result = run.wait()
    assert result.state == "done" and Repo(result.branches[0].delivered_in).show("night", "b") == "1\n2"
    Pruning(cluster.folder, force=True).prune_runs(run.record.ledger, 0)
    assert not cluster.redis.client.keys("*:repo*")


@pytest.fixture
def in_flight(cluster):
    """A worker of 0.1 was killed in the middle of a run. Before that, it had planned a goal and researched a topic."""
    dump.load(cluster.redis.client, Path(__file__).with_name("version-1-in-flight.jsonl"))
    fleet = cluster.fleet
    return [fleet.run(record.id) for record in StoredRun.all(fleet.ledger)]


def test_runs_of_version_1_are_listed(cluster, in_flight):
    for listed, run in zip(cluster.fleet.runs(), reversed(in_flight), strict=True):
        result = run.status()
        assert (listed.run, listed.state, listed.title) == (run.id, result.state, result.workstreams[0].title)
        assert listed.counts == Counter(states(result).values())
        assert listed.repos == [branch.repo for branch in result.branches]
        assert listed.cost_usd == (result.cost_usd if result.ended_at else None)


def test_a_run_of_version_1_goes_on_from_wherever_each_workstream_stood(cluster, in_flight):
    *_, run = in_flight
    before = run.status()
    assert states(before) == {
        "asking": "asking",
        "guessed": "done",
        "running": "running",
        "recipe": "running",
        "queued": "landing",
    }
    assert (before["asking"].reason_code, before["guessed"].incident_codes) == ("question", ["question_lapsed"])

    worker = cluster.start_worker("mock", INSPAN_LEASE="3")
    (worker.home.parent / "upgraded").touch()  # which the queued work's gate waits for
    run.tell("asking", "Mauve.")
    result = run.wait(90)
    assert result.state == "done" and result["queued"].verified and result["queued"].attempts == 1
    repo = Repo(result.branches[0].delivered_in)
    assert [repo.show("night", name) for name in ("asked", "running", "steps")] == ["MODE=test", "once", "one\ntwo"]
    outcomes = [past.outcome for past in History.of(run.record.ledger, run.id) if past.workstream == "running"]
    assert outcomes == ["lost", "succeeded"]


def test_work_that_version_1_held_or_kept_waiting_to_repair_lands(cluster):
    """`held` was red on the base, which `fix` was still mending. Repairs took turns."""
    dump.load(cluster.redis.client, Path(__file__).with_name("version-1-held.jsonl"))
    run = cluster.fleet.run()
    assert states(run.status()) == {
        "landed": "done",
        "repairing": "running",
        "next-to-repair": "landing",
        "held": "landing",
        "fix": "running",
    }

    worker = cluster.start_worker("mock", INSPAN_LEASE="1")
    (worker.home.parent / "upgraded").touch()  # which the running agents wait for
    result = run.wait(90)
    assert result.state == "done" and result["held"].verified and result["held"].attempts == 1
    repo = Repo(result.branches[0].delivered_in)
    assert sorted(repo.show("edits", "line").split()) == ["landed", "next-to-repair", "repairing", "start"]
    assert repo.files("red") == {"line", "feature", "fix"}
    assert run.record.delete() and not cluster.redis.client.keys(f"*:run:{run.id}*")


def test_a_goal_of_version_1_is_approved_and_reviewed_and_nothing_of_its_runs_outlives_them(
    cluster, in_flight, tmp_path
):
    goal, research, _ = in_flight
    assert Job.from_stored(research.record.blobs.job()).research.topic == "Keys"
    replies = """case "$2" in *"Review round"*"A widget."*) echo '{"verdict": "ACHIEVED"}';; *) touch widget;; esac"""
    executable(tmp_path / "bin/thinker", replies)
    cluster.start_worker("cli", PATH=f"{tmp_path}/bin:{os.defpath}")
    assert goal.record.approve("plan")
    result = goal.wait(90)
    assert states(result) == dict.fromkeys(["plan", "widget", "review-1"], "done") and result["widget"].verified
    for run in (goal, research):
        assert run.record.delete() and not cluster.redis.client.keys(f"*:run:{run.id}*")


def test_the_report_of_a_run_of_version_1_has_its_codes_and_red_gates(cluster):
    dump.load(cluster.redis.client, Path(__file__).with_name("version-1.jsonl"))
    report = Report.of(cluster.fleet.run())
    assert [workstream.reason_code for workstream in report.result.workstreams] == [None, "gate_red", "need_not_done"]
    assert [past.gate_run.command for past in report.red_gates["red"]] == ["grep 2 b"]
    assert [attempt.outcome for attempt in report.attempts] == ["succeeded", "failed"]


def test_nothing_is_upgraded_under_a_worker_of_version_1_and_none_can_work_afterwards(cluster):
    client = cluster.redis.client
    dump.load(client, Path(__file__).with_name("version-1.jsonl"))
    info = {"name": "old@host", "host": "host", "pid": 7, "since": 0, "slots": 1, "logins": {}}
    client.hset(key("workers"), "old@host", json.dumps(info))
    client.zadd(key("workers", "expiry"), {"old@host": 2**50})
    with client.pubsub() as listening:
        listening.subscribe(key("signals", "old@host"))
        listening.get_message(timeout=10)
        with pytest.raises(UnfitError, match="old@host"):
            cluster.fleet.run()
        assert client.exists(key("runs"))
    assert cluster.fleet.run().status().state == "failed"
    for first_command_of_version_1 in (["ZADD", key("workers", "expiry"), 1, "old"], ["HGET", key("claims"), "token"]):
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            client.execute_command(*first_command_of_version_1)


def test_commands_that_meet_version_1_at_the_same_time_upgrade_it_once(cluster):
    dump.load(cluster.redis.client, Path(__file__).with_name("version-1.jsonl"))
    with ThreadPoolExecutor(6) as threads:
        seen = list(threads.map(lambda _: states(cluster.fleet.run().status()), range(6)))
    assert seen == [{"landed": "done", "red": "failed", "skipped": "skipped"}] * 6
    assert set(cluster.redis.client.hvals(cluster.fleet.run().record.key("blobs"))) == {b"1"}
