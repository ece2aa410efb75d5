"""A machine that runs out of something charges the work nothing. Each limit here is one that the test has set up."""

import contextlib
import os
import sys
from pathlib import Path

import psutil
import pytest

from harness import agent, executable, wait_for
from inspan.views.metrics import exposition
from inspan_worker.machine import gauges
from inspan_worker.machine.back_off import LONGEST_PAUSE_S, BackOff
from inspan_worker.machine.cgroups import OURS, Cgroups
from programs import cannot
from waiting import wait_until


@pytest.fixture
def pids():
    """A cgroup below this process's own."""
    try:
        folder = OURS.folders("pids")[0] / f"inspan-test-{os.getpid()}"
        folder.mkdir()
    except (IndexError, OSError):
        pytest.skip("this user may not make a cgroup")
    try:
        if not (folder / "pids.max").exists():
            pytest.skip("the pids controller is not delegated")
        yield folder
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def trouble(cluster):
    return cluster.fleet.workers()[0].shortage or ""


def test_out_of_processes_a_worker_is_unhealthy_and_then_ends_all_its_work(pids, cluster, user, repo, tmp_path):
    worker = cluster.start_worker("mock", slots=3)
    (pids / "cgroup.procs").write_text(str(worker.pid))
    waiting = f"echo >> {tmp_path}/starts; {wait_for(tmp_path / 'go')}; touch $INSPAN_WORKSTREAM"
    forking = executable(tmp_path / "agent", waiting)
    finishing = agent(f"touch a; echo >> {tmp_path}/starts; {wait_for(tmp_path / 'go')}", id="a", attempts=1)
    others = agent(str(forking), "touch $INSPAN_WORKSTREAM", id="w", each=list("bcd"), attempts=1)
    run = cluster.submit(repo, finishing, others, branch="out")
    wait_until(lambda: (tmp_path / "starts").exists() and len((tmp_path / "starts").read_text()) == 3)
    (pids / "pids.max").write_text("1")
    wait_until(lambda: "out of processes" in trouble(cluster))
    assert "unhealthy" in user.inspan("workers", "--here", status=3, INSPAN_URL=cluster.url).stdout
    assert b'inspan_unhealthy_workers{backend="mock"} 1' in exposition(cluster.fleet.ledger)
    (tmp_path / "go").touch()
    (pids / "pids.max").write_text("max")
    assert (run.wait(90).state, len(repo.files("out"))) == ("done", 6)
    user.inspan("workers", "--here", INSPAN_URL=cluster.url)


def test_a_gate_that_was_refused_a_process_is_not_red(pids, cluster, repo, tmp_path):
    worker = cluster.start_worker("mock")
    (pids / "cgroup.procs").write_text(str(worker.pid))
    refused = f"echo 1 > {pids}/pids.max; trap 'echo max > {pids}/pids.max' EXIT; /bin/true; exit 1"
    gate = executable(tmp_path / "gate", f"[ -e a ] || exit 0; mkdir {tmp_path}/once || exit 0; {refused}")
    result = cluster.run(repo, agent("touch a", id="a", attempts=1, verify=str(gate)))["a"]
    assert (result.verified, result.incidents) == (True, [])


@contextlib.contextmanager
def no_files(worker):
    if not hasattr(psutil, "RLIMIT_NOFILE"):
        cannot("no prlimit")
    process = psutil.Process(worker.pid)
    before = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (process.num_fds(), before[1]))
    yield
    with contextlib.suppress(psutil.NoSuchProcess):
        process.rlimit(psutil.RLIMIT_NOFILE, before)


def test_out_of_files_an_agents_work_waits_to_be_saved(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock")
    run = cluster.submit(repo, agent(f"touch a {tmp_path}/wrote; {wait_for(tmp_path / 'go')}", id="a", attempts=1))
    wait_until((tmp_path / "wrote").exists)
    with no_files(worker):
        wait_until(lambda: "out of files" in trouble(cluster))
        psutil.Process(worker.pid).rlimit(psutil.RLIMIT_NOFILE, (16, psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1]))
        (tmp_path / "go").touch()
        wait_until(lambda: "waits to save" in (run.status()["a"].doing or ""))
    result = run.wait(60)["a"]
    assert (result.state, result.attempts) == ("done", 1)


def test_a_worker_that_does_not_recover_exits(cluster):
    worker = cluster.start_worker("mock", INSPAN_OUTAGE="0.5")
    assert cluster.run("none", agent()).state == "done"
    with no_files(worker):
        assert worker.wait(60) == 3
    assert "has not recovered" in worker.log.read_text()


def test_with_a_full_disk_an_agents_work_waits_to_be_saved(cluster, repo, tmp_path):
    (disk := tmp_path / "small").mkdir()
    prefix = ["bwrap", "--dev-bind", "/", "/", "--size", str(4 << 20), "--tmpfs", str(disk), "--die-with-parent"]
    worker = cluster.start_worker("mock", prefix=prefix, INSPAN_HOME=str(disk))
    filler = Path(f"/proc/{cluster.fleet.workers()[0].pid}/root{disk}/filler")
    run = cluster.submit(repo, agent(f"echo precious > a; head -c 5000000 /dev/zero > {disk}/filler", id="a"))
    wait_until(lambda: "waits to save" in (run.status()["a"].doing or ""))
    wait_until(lambda: "disk" in trouble(cluster))
    filler.unlink()
    result = run.wait(60)["a"]
    assert (result.attempts, repo.show(result.commit, "a")) == (1, "precious")
    cluster.fleet.drain(worker.name)


def test_a_cap_stops_only_who_goes_over_it_and_is_named(cluster, repo, tmp_path):
    cluster.start_worker("mock", "cli", INSPAN_MAX_PROCESSES="20", INSPAN_MAX_MEMORY="100")
    forks = executable(tmp_path / "forks", "for n in $(seq 40); do setsid sleep 600 & done; wait")
    allocates = f"{sys.executable} -c 'import time; held = b\"x\" * 200_000_000; time.sleep(600)'"
    reserves = f"{sys.executable} -c 'import mmap, time; held = mmap.mmap(-1, 1 << 30); time.sleep(1)'"
    result = cluster.run(
        repo,
        {"id": "forks", "task": "x", "agent_binary": forks, "attempts": 1},
        agent("touch big", id="gate", attempts=1, verify=f"[ ! -e big ] || {allocates}"),
        agent(f"{reserves} && touch calm", id="calm", attempts=1),
    )
    assert (result["forks"].reason_code, result["calm"].state) == ("over_cap", "done")
    assert "20 processes (INSPAN_MAX_PROCESSES)" in result["forks"].reason
    assert "100 MB of memory (INSPAN_MAX_MEMORY)" in result["gate"].reason


def test_the_pause_doubles_while_faults_follow_one_another():
    back_off, pauses = BackOff(), []
    for _ in range(8):
        back_off = back_off.after_fault(max(back_off.ends_at, 0), running=8)
        pauses.append(back_off.pause_s)
    assert pauses == [1, 2, 4, 8, 16, 32, LONGEST_PAUSE_S, LONGEST_PAUSE_S]
    assert back_off.after_fault(back_off.ends_at - 5, running=1) == back_off
    assert back_off.after_fault(back_off.ends_at + 600, running=8).pause_s == 1


def test_after_a_pause_half_as_many_attempts_run_and_then_more():
    back_off = BackOff().after_fault(0, running=8)
    assert [back_off.most_attempts(now) for now in (0.5, 1, 41)] == [0, 4, 8]


def test_a_cgroup_of_version_1_is_read_with_those_above_it(tmp_path):
    own = tmp_path / "memory/pod/worker"
    own.mkdir(parents=True)
    (tmp_path / "cgroup").write_text("4:memory:/pod/worker\n0::/\n")
    (own / "memory.oom_control").write_text("under_oom 0\noom_kill 2\n")
    for name, text in {"limit_in_bytes": "1000", "usage_in_bytes": "900", "stat": "total_inactive_file 50"}.items():
        (own.parent / f"memory.{name}").write_text(text)
    cgroups = Cgroups(tmp_path, tmp_path / "cgroup")
    assert (gauges.memory(cgroups), gauges.refusals(cgroups)["memory"]) == ((1000, 150), 2)
