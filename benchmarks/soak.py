"""Months without `prune`, played fast: 200 runs on bases that move, with a short INSPAN_KEEP."""

import statistics
import subprocess
import time

import psutil

from _common import Repo, agent, cluster, main, report, wait_until

RUNS, KEEP = 200, "5s"
PACE_S = 2
"""From one run's start to the next, so that as many are kept on a fast machine as on a slow one."""
MOST_GROWTH = 1.1


def move_base(repo, number):
    """Two branches take turns. Every third commit amends the last, and every twentieth is tagged."""
    repo.git("checkout", "-q", ["main", "release"][number % 2])
    repo.write({"version.txt": f"{number}\n"})
    repo.git("commit", "-qam", f"Version {number}", *(["--amend"] if number % 3 == 2 else []))
    if number % 20 == 0:
        repo.git("tag", "-am", "A release", f"v{number}")


def play_run(fleet, repo, number):
    """Each agent's 200 KB land on a branch of the run's own, so no later base has them."""
    workstreams = [agent(f"head -c 200000 /dev/urandom > {name}.bin; sleep 0.2", id=name) for name in "ab"]
    result = fleet.run(repo, *workstreams, verify="test -f version.txt")
    assert result.state == "done" and result.branches[0].delivered_as, f"run {number}: {result}"


def measure(fleet, worker):
    process, redis = psutil.Process(worker.pid), fleet.redis.client
    # A file that goes while `du` reads is no failure.
    disk_kb = subprocess.run(["du", "-sk", worker.home], capture_output=True, text=True).stdout.split()[0]
    return {
        "Redis's memory, KB": redis.info("memory")["used_memory"] / 1024,
        "Redis's keys": redis.dbsize(),
        "the worker's disk, KB": int(disk_kb),
        "the worker's memory, MB": process.memory_info().rss / 2**20,
        "the worker's open files": process.num_fds(),
        "the worker's threads": process.num_threads(),
    }


def soak(folder):
    files = {f"src/module_{number}.py": f"VALUE = {number}\n" * 50 for number in range(200)}
    repo = Repo(folder / "repo", files | {"version.txt": "none\n"})
    repo.git("branch", "release")
    with cluster(folder, INSPAN_KEEP=KEEP, INSPAN_CHECKPOINT="0.1") as fleet:
        worker, samples, began = fleet.start_worker("mock"), [], time.monotonic()
        for number in range(RUNS):
            next_at = time.monotonic() + PACE_S
            move_base(repo, number)
            play_run(fleet, repo, number)
            samples.append(measure(fleet, worker))
            time.sleep(max(0, next_at - time.monotonic()))
        print(f"{RUNS} runs in {time.monotonic() - began:.0f} s", flush=True)
        wait_until(lambda: not fleet.redis.client.keys("*:r[ue][np]*") and not list(worker.home.glob("repos/*")), 60)
        left = measure(fleet, worker)

    quarter = RUNS // 4
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        medians = [statistics.median(values[start : start + quarter]) for start in range(0, RUNS, quarter)]
        figures = ", ".join(f"{median:,.0f}" for median in medians) + f"; at most {max(values):,.0f}"
        figures += f"; {left[name]:,.0f} when all has expired"
        report(f"{name}, in the median of each {quarter} runs", figures, medians[3] <= medians[2] * MOST_GROWTH)


if __name__ == "__main__":
    main(soak)
