"""What can be made again goes by itself, and undelivered work never does."""

import os
import time
from pathlib import Path

import psutil
import pytest

from harness import Repo, agent, wait_for, wait_for_state
from inspan import InputError
from inspan_core.settings import Settings
from inspan_worker.in_use import TEMPORARY_PREFIX, using
from inspan_worker.storage.expiry import caches_to_collect, collect_if_unused, expire_in_redis, expire_on_disk
from inspan_worker.workspace.pool import borrow
from waiting import wait_until

DAY_S = 86400
AT_ONCE = 1e-6


def make(home, ages):
    """Make folders, each last used so many days ago."""
    for name in ages:
        (home / name).mkdir(parents=True, exist_ok=True)
    for name, days in ages.items():
        os.utime(home / name, (time.time() - days * DAY_S,) * 2)


def expire(home, is_disk_short=lambda: False, stored=(), **settings):
    expire_on_disk(Settings(home, **settings), is_disk_short, lambda run: run in stored)


def left(home, names):
    return [name for name in names if (home / name).exists()]


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(("text", "seconds"), [("", None), ("30d", 30 * DAY_S), ("1h30m", 5400), ("2.5", 2.5)])
def test_keep_is_a_duration(text, seconds):
    assert Settings.from_env({"INSPAN_KEEP": text}).keep_s == seconds


@pytest.mark.parametrize("text", ["0", "-1d", "soon", "1h30", "inf"])
def test_any_other_keep_is_refused(text):
    with pytest.raises(InputError, match="INSPAN_KEEP"):
        Settings.from_env({"INSPAN_KEEP": text})


def test_what_has_been_idle_for_a_week_goes(tmp_path):
    recent = {"repos/a": 6, "repos/a/agent-1": 6, "caches/agent": 6}
    old = {"repos/a/agent-2": 8, "repos/b": 8, "caches/landing": 8, "scratch/dead": 0, "repos/a/discarded-0123abcd": 0}
    make(tmp_path, recent | old)
    expire(tmp_path)
    assert left(tmp_path, recent | old) == list(recent)


def test_a_short_disk_takes_the_longest_unused_workspace_first_and_no_more_than_it_needs(tmp_path):
    ages = {"repos/a": 1, "repos/a/agent-1": 1, "repos/a/agent-2": 2, "caches/agent": 3}
    make(tmp_path, ages)
    expire(tmp_path, (tmp_path / "repos/a/agent-2").exists)
    assert left(tmp_path, ages) == ["repos/a", "repos/a/agent-1", "caches/agent"]


def test_nothing_goes_that_is_in_use_or_may_hold_work(tmp_path):
    staying = ["repos/kept/kept/run-a-1", "repos/unsaved/cache.git/refs/heads", "scratch/live"]
    make(tmp_path, dict.fromkeys(staying, 400))
    (tmp_path / "repos/unsaved/cache.git/refs/heads/work").touch()
    with using(tmp_path / "repos/busy") as pool, borrow(pool, "landing") as lent, using(tmp_path / "scratch/live"):
        expire(tmp_path, lambda: True, keep_s=AT_ONCE)
        assert lent.exists() and left(tmp_path, staying) == staying


def test_a_worker_expires_delivered_runs_with_their_bases_and_its_idle_files(cluster, repo):
    worker, fleet = cluster.start_worker("mock", INSPAN_KEEP="1s"), cluster.fleet
    landed = cluster.submit(repo, agent("touch a"))
    answered = cluster.submit("none", agent())
    failed = cluster.submit(repo, agent("touch b", id="b", verify="false", attempts=1))
    failed.wait()
    wait_until(lambda: all(run.ended_at for run in fleet.runs()))
    delivered = cluster.run(repo, agent("touch c", 'echo fact >> "$INSPAN_FACTS"')).run
    wait_until(lambda: delivered not in [run.run for run in fleet.runs()] and not list(worker.home.glob("repos/*")))
    assert {run.run for run in fleet.runs()} == {landed.id, answered.id, failed.id}

    assert b"b/b" in failed.diff("b")
    landed.deliver(), answered.deliver(), failed.fetch("b")
    wait_until(lambda: not cluster.redis.client.keys("*:r[ue][np]*"))
    assert cluster.redis.client.keys("*:facts:log:*")


def test_without_keep_no_run_expires(cluster, tmp_path):
    run = cluster.submit("none", agent())
    run.cancel()
    expire_in_redis(cluster.fleet.ledger, Settings(tmp_path))
    assert run.record.state() == "cancelled"
    expire_in_redis(cluster.fleet.ledger, Settings(tmp_path, keep_s=AT_ONCE))
    assert run.record.state() == "pruned"


def test_the_folders_of_a_killed_worker_go_but_for_the_files_of_a_run_that_redis_has_forgotten(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock")
    run = cluster.submit(repo, agent(f"touch precious {tmp_path}/began; {wait_for(tmp_path / 'never')}"))
    wait_until((tmp_path / "began").exists)
    sockets = {connection.laddr for connection in psutil.Process(worker.pid).net_connections("unix")}
    folders = [*(Path(path).parent for path in sockets if TEMPORARY_PREFIX in path), *worker.home.glob("scratch/*")]
    expire(worker.home, lambda: True)
    assert len(folders) == 2 and all(folder.exists() for folder in folders)
    worker.kill()
    worker.wait()
    expire(worker.home)
    wait_until(lambda: not any(folder.exists() for folder in folders))  # another test's worker may be at it
    expire(worker.home, lambda: True)
    assert list(worker.home.glob("repos/*/agent-1/*/precious")) and list(worker.home.glob("repos/*/cache.git"))
    expire(worker.home, lambda: True, stored=[run.id])
    assert not list(worker.home.glob("repos/*"))


def test_checkpoints_leave_nothing_in_the_cache_and_the_last_is_what_another_worker_gets(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock", INSPAN_CHECKPOINT="0.05")
    first = f"""
        head -c 300000 /dev/urandom > dev.db; git checkout -qb side; git add dev.db; git commit -qm Side
        git checkout -q -; git checkout -q side dev.db
        for n in 1 2 3; do echo $n >> dev.db; echo $n > round; {wait_for(f"{tmp_path}/saved-$n")}; done
    """
    run = cluster.submit(repo, agent(f"if [ -e round ]; then git branch -D side; rm dev.db; else {first} fi", id="a"))
    for number in "123":
        wait_until(lambda: f"+{number}\n".encode() in run.diff("a"))  # noqa: B023
        if number != "3":
            (tmp_path / f"saved-{number}").touch()
    [cache] = worker.home.glob("repos/*/cache.git")
    assert size(cache / "objects") < 100_000
    cluster.fleet.drain(worker.name)
    cluster.start_worker("mock")
    result = run.wait()
    assert repo.show(result["a"].branch, "round") == "3" and not list(worker.home.rglob("checkpoint.objects"))


def test_a_cache_in_daily_use_loses_old_work_and_keeps_its_history(cluster, repo):
    worker = cluster.start_worker("mock")
    repo.git("tag", "-am", "One", "v1")
    run = cluster.submit(repo, agent("head -c 300000 /dev/urandom > large", id="a"))
    run.wait()
    [cache] = worker.home.glob("repos/*/cache.git")
    (cache / "collected").write_text("1")
    os.utime(cache / "collected", (time.time() - 2 * DAY_S,) * 2)

    def collect_and_measure():
        for folder in caches_to_collect(Settings(worker.home), lambda _: True):
            collect_if_unused(folder, lambda _: True)
        return size(cache)

    wait_until(lambda: not list(cache.parent.glob("recent/*")))
    with using(cache.parent):
        assert collect_and_measure() > 300_000
    wait_until(lambda: collect_and_measure() < 100_000)
    Repo(cache).git("rev-list", "--objects", repo.git("rev-parse", "v1"))
    run.retry("a", note="Once more.")
    assert run.wait()["a"].state == "done" and len(repo.subjects(f"main..inspan/{run.id}")) == 2


def test_the_work_of_a_run_that_is_going_stays_in_the_cache_since_redis_may_yet_lose_it(cluster, repo):
    worker = cluster.start_worker("mock")
    failing = agent("touch a", say="BLOCKED: No.", id="a")
    run = cluster.submit(repo, failing, {"task": "Wait for a worker.", "backend": "cli", "agent_binary": "true"})
    commit = wait_for_state(run, "a", "failed").kept_commit
    [cache] = worker.home.glob("repos/*/cache.git")
    wait_until(lambda: collect_if_unused(cache.parent, lambda _: True))
    expire(worker.home, lambda: True)
    assert not (cache / "clones").exists() and "a" in Repo(cache).files(commit)
    run.cancel()
    wait_until(lambda: expire(worker.home, lambda: True) or not cache.exists())
