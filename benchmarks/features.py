"""The other features, as their input grows tenfold.

python benchmarks/features.py [runs|changes|candidates|branches|facts]...
"""

import asyncio
import json
import random
import time

import mcp

from _common import INSPAN, Repo, User, agent, cluster, executable, interleaved, main, report, timed
from inspan import Job, Memory


def compare(folder, measure, small, unit):
    """`measure` yields the name and the seconds of each feature, on a fleet of its own."""

    def at(size):
        with cluster(folder) as fleet:
            user = User(fleet.folder, Repo(fleet.folder / "repo", {"README.md": "A project.\n"}))
            user.env["INSPAN_URL"] = fleet.url
            return dict(measure(fleet, user, size))

    large = 10 * small
    few, many = at(small), at(large)
    for name in few:
        figures = f"{few[name] * 1000:.0f} to {many[name] * 1000:.0f} ms, {many[name] / few[name]:.1f}x (target 12x)"
        report(f"{name}, {small:,} to {large:,} {unit}", figures, many[name] / few[name] <= 12)


def commands(user, *lines):
    return [(f"inspan {line}", timed(user.inspan, *line.split())) for line in lines]


def mcp_tools(user, **calls):
    async def measure():
        server = mcp.StdioServerParameters(
            command=INSPAN[0], args=[*INSPAN[1:], "mcp"], env=user.env, cwd=user.repo.path
        )
        async with mcp.Client(server) as client:
            for tool, arguments in calls.items():
                began = time.perf_counter()
                assert not (await client.call_tool(tool, arguments)).is_error
                taken.append((f"MCP {tool}", time.perf_counter() - began))

    taken = []
    asyncio.run(measure())
    return taken


def runs(folder):
    def measure(fleet, user, size):
        work = [{"id": f"w{n}", "task": "Work. " * 50, "needs": [f"w{n // 2}"] if n else []} for n in range(size)]
        fields = {"repo": "none", "defaults": {"backend": "mock"}}
        yield "inspan check", timed(user.inspan, "check", user.job(*work, **fields))
        yield "Fleet.submit", timed(lambda: fleet.fleet.submit(Job(workstreams=work, **fields)))
        run = fleet.fleet.run()
        yield "inspan cancel", timed(user.inspan, "cancel")
        yield from commands(user, "retry --detach")
        fleet.start_worker("mock")
        assert run.wait().state == "done"
        reads = interleaved(5, lambda: timed(run.status), lambda: timed(list, run.events()))
        yield from zip(["Run.status", "Run.events"], reads, strict=True)
        yield from commands(user, "status --json", "logs", "report --html report.html", "workers", "doctor")
        asked = {"run": run.id, "workstream": "w7"}
        again = {"workstreams": [it | {"backend": "mock"} for it in work], "repo": "none"}
        yield from mcp_tools(user, status={"run": run.id}, logs=asked, submit=again)
        yield from commands(user, "prune --older-than 1s --force")

    compare(folder, measure, 500, "workstreams")


def changes(folder):
    """One workstream of 5,000 is changed, in a run that waits and in one that is done, against submitting them."""
    work = [{"id": f"w{n}", "task": "Work. " * 50, "needs": [f"w{n // 2}"] if n else []} for n in range(5000)]
    with cluster(folder) as fleet:
        user = User(fleet.folder, Repo(fleet.folder / "repo", {"README.md": "A project.\n"}))
        user.env["INSPAN_URL"] = fleet.url

        def run_with(task, *options):
            work[-1]["task"] = task
            job = user.job(*work, repo="none", defaults={"backend": "mock"})
            return timed(user.inspan, "run", job, "--detach", *options)

        def latest():
            return fleet.fleet.runs(limit=1)[0].run

        def anew():
            for earlier in fleet.fleet.runs(limit=1):
                fleet.fleet.run(earlier.run).cancel()
            return run_with("Work.", "--again")

        def edit():
            return run_with(f"Work at {time.time()}.")

        def command(name, *words):
            return lambda: timed(user.inspan, name, latest(), *words, "--detach")

        others = {"add": command("add", "More."), "retry --note": command("retry", "w4000", "--note", "Again.")}
        submit_s, *taken = interleaved(3, anew, edit, *others.values(), command("drop", "w4001"))
        figures = dict(zip(["an edit", *others, "drop"], taken, strict=True))
        fleet.start_worker("mock")
        assert fleet.fleet.run(latest()).wait().state == "done"
        figures["an edit when it is done"] = interleaved(3, edit)[0]
    for name, seconds in figures.items():
        text = f"{seconds:.2f} s against {submit_s:.2f} s to submit, {seconds / submit_s:.2f}x (target 1x)"
        report(f"one of 5,000 workstreams, {name}", text, seconds <= submit_s)


def candidates(folder, gate_s=2, judge_s=2):
    """Three candidates of 4, 6 and 8 s on free slots, against the slowest of them, one gate and the judge."""
    verdict = json.dumps({"ranking": [2, 1, 3], "reason": "It is plainest."})
    binary = executable(
        folder / "agent",
        f"""if [ -z "$INSPAN_CANDIDATE" ]; then sleep {judge_s}; echo '{verdict}'; exit; fi
        sleep $((2 + 2 * INSPAN_CANDIDATE)); seq $INSPAN_CANDIDATE > work-$INSPAN_RUN; echo Done.""",
    )
    with cluster(folder) as fleet:
        fleet.start_worker("cli")
        repo = Repo(fleet.folder / "repo", {"README.md": "A project.\n"})

        def contest():
            work = {"id": "a", "task": "Work.", "backend": "cli", "agent_binary": str(binary), "candidates": 3}
            assert fleet.run(repo, work, verify=f"sleep {gate_s}")["a"].why_chosen == "It is plainest."

        [taken_s], bound_s = interleaved(3, lambda: timed(contest)), 8 + gate_s + judge_s
    figures = f"{taken_s:.1f} s against {bound_s} s, {taken_s / bound_s:.2f}x (target 1.15x)"
    report("three candidates, from submit to delivery", figures, taken_s <= 1.15 * bound_s)


def branches(folder):
    def measure(fleet, user, size):
        fleet.start_worker("mock")
        step = "echo $INSPAN_WORKSTREAM > $INSPAN_WORKSTREAM"
        chain = [agent(step, id=f"w{n}", needs=[f"w{n - 1}"] if n else []) for n in range(size)]
        run = fleet.submit(user.repo, *chain)
        yield "a chain of landings", timed(list, run.events())
        yield from commands(user, "wait", "diff", "report", "report --html report.html")
        yield from mcp_tools(user, diff={"run": run.id})

    compare(folder, measure, 40, "landings")


def facts(folder):
    def measure(fleet, user, size):
        chance = random.Random(size)
        texts = (" ".join(f"word{int(chance.paretovariate(0.5)) % 9999}" for _ in range(15)) for _ in range(size))
        (user.repo.path / "facts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        lines = ["import facts.jsonl", "add word7", "search word7", "export copy.jsonl"]
        yield from commands(user, *(f"facts {line} --memory team" for line in lines))
        yield from mcp_tools(user, search_facts={"query": "word7", "memory": "team"})
        memory = Memory("team", fleet.url)
        memory.search("word7")
        yield "Memory.search, again", timed(memory.search, "word3 word70")

    compare(folder, measure, 2000, "facts")


if __name__ == "__main__":
    main(runs, changes, candidates, branches, facts)
