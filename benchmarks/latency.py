"""How long inspan makes its users wait. python benchmarks/latency.py [cold_start|hop|submit|commands]..."""

import itertools
import statistics
import subprocess
import sys
import time

from _common import SANDBOX, Repo, User, agent, cluster, interleaved, main, report, runtimes, timed
from inspan import Job
from inspan.testing import ScriptedModel


def cold_start(folder):
    """From typing `inspan run`, with no Redis, worker or cache, to the agent's first call of its model."""
    repo = Repo(folder / "repo", {"README.md": "A project.\n"})
    with ScriptedModel([{"shell": "touch a"}, {"say": "Done."}]) as model:

        def first_call_s(backend):
            user = User(folder / f"user-{time.monotonic_ns()}", repo)
            user.env |= runtimes.environ(model, user.env["HOME"]) | SANDBOX
            job, before, began = user.job({"task": "Work.", "backend": backend}), len(model.requests), time.monotonic()
            client = user.start("run", job)
            while len(model.requests) == before and client.poll() is None:
                time.sleep(0.005)
            taken_s = time.monotonic() - began
            assert client.communicate() and client.returncode == 0
            user.inspan("down")
            return taken_s

        medians = interleaved(5, *(lambda sdk=sdk: first_call_s(sdk) for sdk in runtimes.SDKS))
    for sdk, taken_s in zip(runtimes.SDKS, medians, strict=True):
        target_s = 5 if sdk == "mini" else 3
        report(f"cold start, {sdk}", f"{taken_s:.2f} s (target {target_s} s)", taken_s <= target_s)


def hop(folder):
    """From one agent's last shell command to its dependant's first, with a snapshot, a landing and a reset between."""
    repo = Repo(folder / "repo", {f"file-{number}": "text\n" for number in range(50)})
    stamp = "date +%s%N > $INSPAN_WORKSTREAM"
    chain = [agent(stamp, id=f"w{number}", needs=[f"w{number - 1}"] if number else []) for number in range(41)]
    with cluster(folder) as fleet:
        fleet.start_worker("mock")
        branch = fleet.run(repo, *chain).branches[0].branch
    stamps = [int(repo.show(branch, it["id"])) / 1e6 for it in chain]
    gaps = [later - earlier for earlier, later in itertools.pairwise(stamps)]
    median = statistics.median(gaps)
    report(
        "a dependant starts", f"{median:.0f} ms after its need, at worst {max(gaps):.0f} (target 250)", median <= 250
    )


def submit(folder):
    """From calling `Fleet.submit` to holding the answer of an instant agent, which is later than its start."""
    job = Job(repo="none", workstreams=[{"task": "Work.", "backend": "mock"}])
    with cluster(folder) as started:
        started.start_worker("mock")
        fleet, starts, ends = started.fleet, [], []
        for _ in range(520):
            began = time.time()
            events = {event.state: event.at for event in fleet.submit(job).events() if event.kind == "state"}
            starts.append((events["running"] - began) * 1000)
            ends.append((events["done"] - began) * 1000)
    (p50, p99), (end_p50, end_p99) = (statistics.quantiles(it[20:], n=100)[49::49] for it in (starts, ends))
    figures = f"claimed p50 {p50:.1f} ms, p99 {p99:.1f}; done p50 {end_p50:.1f}, p99 {end_p99:.1f} (target 10, 50)"
    report("submit to agent", figures, end_p50 < 10 and end_p99 < 50)


def commands(folder):
    user = User(folder, Repo(folder / "repo", {"README.md": "A project.\n"}))
    user.inspan("run", user.job(agent("touch $INSPAN_WORKSTREAM", id="w", each=list(range(40)))))

    def seconds(*argv):
        return lambda: timed(subprocess.run, argv, cwd=user.repo, env=user.env, stdout=subprocess.DEVNULL, check=True)

    inspan = f"{sys.prefix}/bin/inspan"
    bare, *ours = interleaved(
        21, seconds(sys.executable, "-c", "import redis"), seconds(inspan, "--help"), seconds(inspan, "status")
    )
    user.inspan("down")
    for name, taken in zip(("--help", "status"), ours, strict=True):
        report(
            f"inspan {name}",
            f"{taken * 1000:.0f} ms, {taken / bare:.2f}x `import redis` (target 2x)",
            taken <= 2 * bare,
        )


if __name__ == "__main__":
    main(cold_start, hop, submit, commands)
