"""Run a large graph on three workers while killing and freezing them, restarting Redis and wiping its queues.

python tests/chaos.py [--workstreams N] [SEED]...
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from harness import Cluster, Repo, executable
from inspan_core.ledger.ledger import key
from waiting import wait_until

LEASE_S = 4
# It writes the same whenever it runs, so the final tree is known. A need that has not landed shows in its file.
AGENT = """
sleep 0.1; (setsid sleep 600 &)
me=$INSPAN_WORKSTREAM
{ echo $me; for need in $(cat graph/$me); do head -1 out/$need; done; } > out/$me
"""


class Chaos:
    def __init__(self, folder, seed, size):
        self.folder, self.random = folder, random.Random(seed)
        names = [f"w{number}" for number in range(size)]
        self.needs = {
            name: sorted(self.random.sample(names[:index], min(index, self.random.randrange(3))))
            for index, name in enumerate(names)
        }
        self.repo = Repo(
            folder / "repo", {"out/.keep": "", **{f"graph/{it}": " ".join(self.needs[it]) for it in names}}
        )
        self.cluster = Cluster(folder / "cluster", INSPAN_LEASE=str(LEASE_S), INSPAN_CHECKPOINT="1")
        self.workers = [self.start_worker() for _ in range(3)]
        self.faults = Counter()

    def start_worker(self):
        return self.cluster.start_worker("cli", slots=4)

    def kill(self):
        index = self.random.randrange(3)
        self.workers[index].kill()
        self.workers[index] = self.start_worker()

    def freeze(self):
        worker = self.random.choice(self.workers)
        worker.send_signal(signal.SIGSTOP)
        time.sleep(self.random.choice([0.5, LEASE_S + 1]))
        worker.send_signal(signal.SIGCONT)

    def restart_redis(self):
        self.cluster.redis.kill()
        time.sleep(self.random.random())
        self.cluster.redis.start()

    def wipe_queues(self):
        self.cluster.redis.client.delete(key("celery", "cli"), *self.cluster.redis.client.keys(key("celery", "*")))

    def run(self):
        """Return the counts of what must never happen, and whether the tree is right."""
        binary = executable(self.folder / "agent", AGENT)
        listed = [{"id": it, "task": "x", "needs": needs, "agent_binary": binary} for it, needs in self.needs.items()]
        try:
            run = self.cluster.submit(self.repo, *listed, branch="work", verify="test -d out")
            faults = []
            while run.record.state() == "running":
                time.sleep(self.random.uniform(0.5, 2.5))
                faults = faults or self.random.sample([self.kill, self.freeze, self.restart_redis, self.wipe_queues], 4)
                self.faults[faults[-1].__name__] += 1
                faults.pop()()
            result = run.wait()
            for failed in (it for it in result.workstreams if it.state == "failed"):
                print(f"{failed.id} failed after {failed.attempts} starts: {failed.reason}", flush=True)
            orphans = self.orphans()
        finally:
            self.cluster.close()
        landed = self.repo.git(
            "log", "--reverse", "--format=%(trailers:key=Inspan-Workstream,valueonly)", "work"
        ).split()
        position = {name: index for index, name in enumerate(landed)}
        self.repo.write(
            {f"out/{it}": "".join(f"{name}\n" for name in [it, *needs]) for it, needs in self.needs.items()}
        )
        self.repo.git("add", "-A")
        return {
            "lost": sum(it.state != "done" or it.id not in position for it in result.workstreams),
            "landed twice": len(landed) - len(position),
            "out of order": sum(
                position.get(need, len(landed)) > position[it] for it in position for need in self.needs[it]
            ),
            "orphans": orphans,
            "wrong trees": int(self.repo.git("write-tree") != self.repo.git("rev-parse", "work^{tree}")),
        }, sum(max(it.attempts - 1, 0) for it in result.workstreams)

    def orphans(self):
        def count():
            places = (process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]))
            return sum(place.startswith(str(self.folder)) and "/repos/" in place for place in places)

        try:
            wait_until(lambda: not count(), timeout_s=LEASE_S + 5)
        except AssertionError:
            return count()
        return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--workstreams", type=int, default=1000)
    arguments, failed = parser.parse_args(), False
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory(prefix="inspan-chaos-") as folder:
            os.environ["HOME"], began = folder, time.monotonic()
            chaos = Chaos(Path(folder).resolve(), seed, arguments.workstreams)
            counts, reruns = chaos.run()
        failed |= any(counts.values())
        found = ", ".join(f"{count} {what}" for what, count in counts.items())
        print(
            f"seed {seed}: {found}; {reruns} reruns, {dict(chaos.faults)}, {time.monotonic() - began:.0f} s", flush=True
        )
    sys.exit(failed)


if __name__ == "__main__":
    main()
