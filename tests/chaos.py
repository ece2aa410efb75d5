"""Run a large graph on three workers while faults strike at random.

Workers are killed and frozen, and their caches damaged and pruned. Redis restarts, fails over and loses its queues.
Some of the work conflicts, some is red until its agent mends it, and the gate is flaky.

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

import damage
from failover import PairBehindDoor
from harness import Cluster, Repo, User, agent, executable
from inspan_core.ledger.ledger import key
from waiting import wait_until

LEASE_S = 4
# However often it runs, it leaves the same, so the final tree is known. A need that has not landed shows in its file.
AGENT = """
sleep 0.1; (setsid sleep 600 &)
me=$INSPAN_WORKSTREAM
{ echo $me; for need in $(cat graph/$me); do head -1 out/$need; done; } > out/$me
if grep -qx $me roles/adds && ! grep -qx -- "- $me" CHANGES.md; then echo "- $me" >> CHANGES.md; fi
if grep -qx $me roles/edits; then printf '%s\\n' $(git show HEAD:one-line) $me | LC_ALL=C sort -u | xargs > one-line; fi
if grep -qx $me roles/errs; then
    case "$2" in *"answers/$me:wrong"*) echo right > answers/$me;; esac
    [ -e answers/$me ] || echo wrong > answers/$me
fi
"""
# Every seventh run is red for no reason, but none twice on one tree.
GATE = """
notes=$(dirname "$0") tree=$(git rev-parse HEAD^{tree})
grep -r wrong answers && exit 1
echo $tree >> "$notes/runs"
[ $(($(wc -l < "$notes/runs") % 7)) = 0 ] && mkdir "$notes/flaked-$tree" && echo "Error: connection reset" && exit 1
echo $tree >> "$notes/green"
"""


def lines(items):
    return "".join(f"{item}\n" for item in items)


class Chaos:
    def __init__(self, folder, seed, size):
        self.folder, self.random = folder, random.Random(seed)
        names = [f"w{number}" for number in range(size)]
        self.needs = {
            name: sorted(self.random.sample(names[:index], min(index, self.random.randrange(3))))
            for index, name in enumerate(names)
        }
        self.needs["w1"] = []  # so that the first two start together, and conflict
        # A rule merges what is added to the changelog. Edits of the one line go back to their agents, as errors do.
        self.roles = {"adds": names[::5], "edits": names[::70] + names[1::70], "errs": names[7::70]}
        files = {"out/.keep": "", "answers/.keep": "", "CHANGES.md": "# Changes\n", "one-line": "all:\n"}
        files |= {f"graph/{name}": " ".join(needs) for name, needs in self.needs.items()}
        files |= {f"roles/{role}": lines(players) for role, players in self.roles.items()}
        self.repo = Repo(folder / "repo", files)
        self.cluster = Cluster(
            folder / "cluster", server=PairBehindDoor, INSPAN_LEASE=str(LEASE_S), INSPAN_CHECKPOINT="1"
        )
        self.workers = [self.start_worker() for _ in range(3)]
        self.operator = User(folder / "operator", self.repo)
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
        self.cluster.redis.primary.kill()
        time.sleep(self.random.random())
        self.cluster.redis.primary.start()

    def fail_over(self):
        """A frozen primary takes the last writes with it."""
        old = self.random.choice(["demoted", "frozen"])
        self.cluster.redis.fail_over(old)
        if old == "frozen":
            time.sleep(self.random.uniform(0, LEASE_S))
            self.cluster.redis.replace_replica()

    def damage_cache(self):
        kinds = damage.TO_CACHE | damage.TO_WORKSPACES
        home = self.random.choice(self.workers).home
        command = kinds[self.random.choice(list(kinds))]
        if (home / "repos").exists():
            damage.inflict(command, home)

    def prune(self):
        """On a worker's host, just after another run on the same base has ended. Only that one may go."""
        ended = self.cluster.submit(self.repo, agent(), branch=f"other-{self.faults['prune']}")
        ended.cancel()
        what = self.random.choice([["--older-than=0"], ["--force"], [ended.id, "--force"]])
        home = str(self.random.choice(self.workers).home)
        self.operator.inspan("prune", *what, INSPAN_URL=self.cluster.url, INSPAN_HOME=home)

    def wipe_queues(self):
        self.cluster.redis.client.delete(key("celery", "cli"), *self.cluster.redis.client.keys(key("celery", "*")))

    def run(self):
        """Return the counts of what must never happen, and of what the run has got over."""
        binary, gate = executable(self.folder / "agent", AGENT), executable(self.folder / "gate/check", GATE)
        listed = [{"id": it, "task": "x", "needs": needs, "agent_binary": binary} for it, needs in self.needs.items()]
        try:
            run = self.cluster.submit(self.repo, *listed, branch="work", verify=str(gate))
            kinds = [self.kill, self.freeze, self.damage_cache, self.prune]
            kinds += [self.restart_redis, self.fail_over, self.wipe_queues]
            faults = []
            while run.record.state() == "running":
                time.sleep(self.random.uniform(0.5, 2.5))
                faults = faults or self.random.sample(kinds, len(kinds))
                self.faults[faults[-1].__name__] += 1
                faults.pop()()
            workstreams = run.wait().workstreams
            moves = [event for event in run.events(follow=False) if event.state == "ready"]
            for failed in (it for it in workstreams if it.state == "failed"):
                print(f"{failed.id} failed after {failed.attempts} starts: {failed.reason}", flush=True)
            orphans = self.orphans()
        finally:
            self.cluster.close()
        return self.violations(workstreams) | {"orphans": orphans}, self.setbacks(workstreams, moves)

    def violations(self, workstreams):
        trailers = "--format=%(trailers:key=Inspan-Workstream,valueonly)"
        landed = self.repo.git("log", "--reverse", trailers, "work").split()
        position = {name: index for index, name in enumerate(landed)}
        return {
            "lost": sum(it.state != "done" or it.id not in position for it in workstreams),
            "landed twice": len(landed) - len(position),
            "out of order": sum(
                position.get(need, len(landed)) > position[it] for it in position for need in self.needs[it]
            ),
            "red heads": self.red_heads(workstreams),
            "wrong trees": int(self.right_tree(landed) != self.repo.git("rev-parse", "work^{tree}")),
        }

    def red_heads(self, workstreams):
        """Each head is the commit that some work was verified on. The gate itself has noted the trees that passed."""
        green = (self.folder / "gate/green").read_text().split()
        trees = dict(line.split() for line in self.repo.git("log", "--format=%H %T", "work").splitlines())
        heads = {it.verified_commit for it in workstreams if it.state == "done"} | {self.repo.git("rev-parse", "work")}
        return sum(trees.get(head) not in green for head in heads)

    def right_tree(self, landed):
        """The changelog has its lines in the order in which they landed."""
        self.repo.write({f"out/{name}": lines([name, *needs]) for name, needs in self.needs.items()})
        self.repo.write({f"answers/{name}": "right\n" for name in self.roles["errs"]})
        changes = [f"- {name}" for name in landed if name in self.roles["adds"]]
        one_line = " ".join(sorted(["all:", *self.roles["edits"]]))
        self.repo.write({"CHANGES.md": lines(["# Changes", *changes]), "one-line": lines([one_line])})
        self.repo.git("add", "-A")
        return self.repo.git("write-tree")

    def setbacks(self, workstreams, moves):
        red = [move.workstream for move in moves if move.reason_code in ("gate_red", "gate_red_together")]
        return {
            "reruns": sum(max(it.attempts - 1, 0) for it in workstreams),
            "merged by rule": sum(bool(it.merged_by_rule) for it in workstreams),
            "repairs": sum(move.reason_code == "conflict" for move in moves),
            "sent back red": sum(name in self.roles["errs"] for name in red),
            "sent back sound": sum(name not in self.roles["errs"] for name in red),
            "flakes": len(list(self.folder.glob("gate/flaked-*"))),
        }

    def orphans(self):
        def count():
            places = (process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]))
            return sum(place.startswith(str(self.folder)) and "/repos/" in place for place in places)

        try:
            wait_until(lambda: not count(), timeout_s=LEASE_S + 5)
        except AssertionError:
            return count()
        return 0


def in_words(counts):
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--workstreams", type=int, default=1000)
    arguments, failed = parser.parse_args(), False
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory(prefix="inspan-chaos-") as folder:
            os.environ["HOME"], began = folder, time.monotonic()
            chaos = Chaos(Path(folder).resolve(), seed, arguments.workstreams)
            violations, setbacks = chaos.run()
        failed |= any(violations.values())
        found = "; ".join(map(in_words, [violations, setbacks, chaos.faults]))
        print(f"seed {seed}: {found}; {time.monotonic() - began:.0f} s", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
