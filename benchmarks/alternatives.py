"""inspan against what a competent user would write. python benchmarks/alternatives.py [clones|memory|no_ops]...

A: a script that makes a shallow clone for each workstream and starts an agent in it, with no polling.
B: stock Celery, in _stock_celery.py.
"""

import contextlib
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from celery import Celery

from _common import (
    User,
    clean_env,
    cluster,
    executable,
    interleaved,
    large_repo,
    main,
    report,
    runtimes,
    timed,
    wait_until,
)
from inspan.testing import ScriptedModel


def disk_mb(folder):
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def clones(folder):
    """32 workstreams with 1 s agents, 8 at a time, to 32 branches in the user's repository."""
    repo, names = large_repo(folder / "repo"), [f"w{number}" for number in range(32)]
    binary = executable(folder / "agent", 'sleep 1; echo "# changed" >> celery/app/base.py; echo Done.')

    def script_s():
        def work(name):
            steps = """git clone -q --depth=1 "file://$1" "$2"; cd "$2"; "$3" -p task; git add -A
                git -c user.name=a -c user.email=a@b commit -qm work; git push -q origin "HEAD:refs/heads/$4" """
            arguments = [repo.path, folder / "clones" / name, binary, f"a{round_id}/{name}"]
            subprocess.run(["sh", "-ec", steps, "sh", *arguments], check=True, stdout=subprocess.DEVNULL)

        round_id = time.monotonic_ns()
        shutil.rmtree(folder / "clones", ignore_errors=True)
        with ThreadPoolExecutor(8) as pool:
            return timed(lambda: list(pool.map(work, names)))

    with cluster(folder) as fleet:
        fleet.start_worker("cli", slots=8)
        user = User(folder / "user", repo)

        def inspan_s():
            work = {
                "task": "Work.",
                "each": names,
                "branch": f"i{time.monotonic_ns()}/{{each}}",
                "agent_binary": str(binary),
            }
            return timed(user.inspan, "run", user.job(work), "--again", INSPAN_URL=fleet.url)

        first_s = inspan_s()
        ours, theirs = interleaved(3, inspan_s, script_s)
        our_mb, their_mb = disk_mb(fleet.folder), disk_mb(folder / "clones")
    figures = (
        f"{ours:.1f} s ({first_s:.1f} s on a new fleet) against A's {theirs:.1f} s, {theirs / ours:.1f}x (target 2x)"
    )
    report(f"32 workstreams on {len(repo.files('main')):,} files", figures, theirs >= 2 * ours)
    report(
        "their disk",
        f"{our_mb} MB against {their_mb} MB, {our_mb / their_mb:.2f}x (target 0.5x)",
        our_mb <= their_mb / 2,
    )


@contextlib.contextmanager
def stock_celery(url, slots, env):
    argv = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "_stock_celery",
        "worker",
        f"-c{slots}",
        "--without-mingle",
        "--without-gossip",
    ]
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen(argv, cwd=Path(__file__).parent, env=env | {"BASELINE_URL": url}, **quiet) as worker:
        try:
            yield worker
        finally:
            for process in [psutil.Process(worker.pid), *psutil.Process(worker.pid).children()]:
                process.kill()


def pss_mb(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return sum(process.memory_full_info().pss for process in family) / 2**20


def memory(folder, count=200):
    """200 agents that all wait for their model."""

    def waiting_mb(model, pid):
        def all_wait():
            assert psutil.virtual_memory().available > 2**30, "this machine has too little memory for the comparison"
            return sum("Work." in request.prompt for request in model.requests) == count

        wait_until(all_wait, 120)
        model.requests.clear()
        return pss_mb(pid)

    scripts = {"Warm up.": [{"say": "Warm."}], "Work.": [{"say": "Done.", "delay_s": 3600}]}
    for sdk in ("mini", "microsoft"):
        with ScriptedModel(scripts) as model, cluster(folder) as fleet:
            env = runtimes.environ(model, folder / "home")
            worker = fleet.start_worker(sdk, slots=count, **env)
            run = fleet.submit("none", {"task": "Work.", "each": range(count), "backend": sdk})
            ours = waiting_mb(model, worker.pid)
            run.cancel()
            fleet.fleet.drain(worker.name)
            with stock_celery(fleet.url, count, env | {"BASELINE_SDK": sdk}) as stock, Celery(broker=fleet.url) as app:
                for _ in range(count):
                    app.send_task("ask", ["Work."])
                theirs = waiting_mb(model, stock.pid)
        figures = f"{ours:.0f} MB against B's {theirs:.0f} MB, 1/{theirs / ours:.0f} (target 1/10)"
        report(f"{count} concurrent {sdk} attempts", figures, ours <= theirs / 10)


def no_ops(folder, count=5000):
    """From the first task's start to the last one's end, with all of them queued, on 8 slots."""

    def ours():
        with cluster(folder) as fleet:
            run = fleet.submit("none", {"task": "Work.", "each": range(count), "backend": "mock"})
            fleet.start_worker("mock", slots=8)
            while run.record.state() == "running":
                time.sleep(0.2)
            result = run.status()
            assert result.state == "done"
            return count / (result.ended_at - min(it.started_at for it in result.workstreams))

    def theirs():
        with cluster(folder) as fleet, Celery(broker=fleet.url) as app:
            for _ in range(count):
                app.send_task("nothing")
            client, before = fleet.redis.client, fleet.redis.client.dbsize()
            with stock_celery(fleet.url, 8, clean_env(folder / "home")):
                wait_until(lambda: client.llen("celery") < count)
                return count / timed(wait_until, lambda: client.dbsize() >= before + count)

    our_rate, their_rate = interleaved(3, ours, theirs)
    figures = f"{our_rate:.0f}/s against B's {their_rate:.0f}/s, {our_rate / their_rate:.2f}x (target 0.5x)"
    report(f"{count:,} instant workstreams", figures, our_rate >= their_rate / 2)


if __name__ == "__main__":
    main(clones, memory, no_ops)
