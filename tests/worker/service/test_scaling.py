"""Slots, caps, and workers that are short of room."""

from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import agent, wait_for
from inspan.views.metrics import exposition
from inspan_core.ledger.history import History
from inspan_core.settings import Settings
from inspan_worker.machine import gauges
from inspan_worker.machine.cgroups import Cgroups
from inspan_worker.service import health
from waiting import wait_until


def counts(cluster):
    tally = cluster.fleet.backlog()["mock"]
    return tally.ready, tally.running


def most_at_once(attempts):
    return max(sum(it.began_at <= one.began_at < it.ended_at for it in attempts) for one in attempts)


def test_scale_changes_a_running_workers_slots_both_ways(cluster, user, tmp_path):
    worker = cluster.start_worker("mock", "cli", slots=1)
    user.env["INSPAN_URL"] = cluster.url
    run = cluster.submit("none", agent(wait_for(tmp_path / "go"), id="w", each=range(6)))
    wait_until(lambda: counts(cluster) == (5, 1))
    assert user.inspan("scale", "mock", 3).stdout == f"{worker.name} has 3 slots, shared with cli.\n"
    wait_until(lambda: counts(cluster) == (3, 3) and cluster.fleet.workers()[0].busy == 3)
    table = [line.split() for line in user.inspan("workers").stdout.splitlines()]
    assert [worker.name, worker.name.partition("@")[2], "mock,", "cli", "3/3", "0/3", "off", "ok"] in table
    assert ["mock", "3", "3", "0", "3", "-"] in table

    cluster.fleet.scale("mock", 1)
    (tmp_path / "go").touch()
    assert run.wait().state == "done"
    assert most_at_once(History.of(run.record.ledger, run.id)[3:]) == 1


def test_a_cap_holds_across_workers_and_says_what_waits(cluster, user, tmp_path):
    user.env["INSPAN_URL"] = cluster.url
    cluster.start_worker("mock"), cluster.start_worker("mock")
    user.inspan("cap", "mock", 2)
    run = cluster.submit("none", agent(wait_for(tmp_path / "go"), id="w", each=range(12)))
    wait_until(lambda: counts(cluster) == (10, 2))
    assert "waits for room under the cap of 2 on mock" in run.status().workstreams[-1].reason
    assert b'inspan_demand{backend="mock"} 2.0' in exposition(run.record.ledger)
    cluster.fleet.cap("mock", 3)
    wait_until(lambda: counts(cluster) == (9, 3))
    (tmp_path / "go").touch()
    assert run.wait().state == "done" and most_at_once(History.of(run.record.ledger, run.id)) == 3

    cluster.fleet.cap("mock", 0)
    held = cluster.submit("none", agent(id="a"))
    assert "cap of 0" in held.status()["a"].reason
    assert "inspan cap mock off" in user.inspan("doctor", user.job(agent()), status=3).stdout
    user.inspan("cap", "mock", "off")
    assert held.wait().state == "done" and counts(cluster) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["scale", "mok", 2], 2, "Did you mean 'mock'?"),
        (["scale", "mock", 0], 2, "inspan cap mock 0"),
        (["scale", "mock", 2], 3, "inspan worker --backend mock --slots 2"),
        (["cap", "mock", "few"], 2, "`off` or a number of attempts"),
        (["cap", "clade", 1], 2, "Did you mean 'claude'?"),
    ],
)
def test_a_wrong_scale_or_cap_says_what_to_do(cluster, user, arguments, status, advice):
    assert advice in user.inspan(*arguments, status=status, INSPAN_URL=cluster.url).stderr


def test_a_worker_short_of_disk_takes_no_work_until_there_is_room(cluster, user, tmp_path):
    (disk := tmp_path / "small").mkdir()
    prefix = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", str(disk), "--die-with-parent"]
    worker = cluster.start_worker("mock", prefix=prefix, INSPAN_HOME=str(disk), INSPAN_MIN_DISK="4")
    [info] = cluster.fleet.workers()
    filler = Path(f"/proc/{info.pid}/root{disk}/filler")
    filler.write_bytes(bytes(6 << 20))
    wait_until(lambda: cluster.fleet.workers()[0].shortage)

    run = cluster.submit("none", agent(id="a"))
    assert f"room on {worker.name}, where under 4 MB of disk are free" in run.status()["a"].reason
    shown = user.inspan("workers", INSPAN_URL=cluster.url).stdout
    assert "no room" in shown and "inspan prune" in shown and counts(cluster) == (1, 0)
    filler.unlink()
    assert run.wait().state == "done"
    cluster.fleet.drain(worker.name)


def test_memory_is_short_by_the_setting_or_by_a_containers_limit(tmp_path):
    assert "of memory are free" in str(health.shortage(Settings(tmp_path, min_disk_mb=0, min_memory_mb=1 << 30)))
    assert health.shortage(Settings(tmp_path, min_disk_mb=0, min_memory_mb=0)) is None
    files = {"cgroup": "0::/\n", "memory.max": "1000\n", "memory.current": "900\n"}
    for name, text in (files | {"memory.stat": "anon 850\nactive_file 20\ninactive_file 30\n"}).items():
        (tmp_path / name).write_text(text)
    assert gauges.memory(Cgroups(tmp_path, tmp_path / "cgroup")) == (1000, 150)


def test_a_small_run_ends_while_a_thousand_workstreams_wait_and_the_metrics_add_up(cluster, tmp_path):
    large = cluster.submit("none", {"id": "w", "each": range(1000), **agent("sleep 0.2")})
    priced = {"script": [{"say": "Done.", "cost_usd": 0.25}]}
    small = cluster.submit("none", agent(id="good", agent=priced), agent(id="bad", verify="false", attempts=1))
    cluster.start_worker("mock", slots=2)
    assert small.wait().state == "failed" and counts(cluster)[0] > 900
    large.cancel()

    families = text_string_to_metric_families(exposition(small.record.ledger).decode())
    samples = [it for family in families for it in family.samples if it.labels.pop("backend") == "mock"]
    value = {(it.name, *it.labels.values()): it.value for it in samples}
    results = [*small.status().workstreams, *large.status().workstreams]
    starts = sum(it.attempts for it in results)
    assert value["inspan_ready",] == value["inspan_running",] == 0 and value["inspan_slots",] == 2
    assert value["inspan_attempts_total", "failed"] == 1 and value["inspan_cost_usd",] == 0.25
    assert value["inspan_attempts_total", "succeeded"] == sum(it.state == "done" for it in results)
    assert value["inspan_tokens_total",] == sum(it.tokens for it in results) > 0
    assert value["inspan_wait_seconds_count",] == value["inspan_run_seconds_bucket", "32768.0"] == starts
