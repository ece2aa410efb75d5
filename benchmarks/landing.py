"""The merge queue and the workspace pool. python benchmarks/landing.py [batches|workspaces]..."""

import shutil
import subprocess
from contextlib import ExitStack

from _common import Repo, agent, cluster, interleaved, large_repo, main, report, timed, wait_until
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.workers import signals
from inspan_worker.workspace.workspace import Workspace

COUNT = 40
GATE_S = 2
GATE = f"sleep {GATE_S}; test ! -e bad"


def landing_s(folder, repo, bad):
    """Have 40 workstreams finish while no worker may land on their branch; then time landing them, on 8 slots."""
    with cluster(folder) as started:
        names = ["bad" if number == bad else f"w{number}" for number in range(COUNT)]
        run = started.submit(repo, *(agent(f"touch {name}", id=name, attempts=1) for name in names), verify=GATE)
        started.redis.client.hset(run.record.key("branch", 1), "token", "the benchmark's")
        worker = started.start_worker("mock")
        wait_until(lambda: all(it.state == "landing" for it in run.status().workstreams))

        def land():
            started.redis.client.hdel(run.record.key("branch", 1), "token")
            started.redis.client.publish(signals(worker.name), "")
            wait_until(lambda: run.record.state() != "running")

        taken_s = timed(land)
        assert sum(it.verified for it in run.status().workstreams) == COUNT - (bad is not None)
        return taken_s


def batches(folder):
    repo = Repo(folder / "repo", {"README.md": "A project.\n"})
    singly_s = COUNT * timed(subprocess.run, ["sh", "-c", GATE], cwd=repo, check=True)
    for what, bad, target in [("all green", None, 15), ("the 7th is bad", 6, 3), ("the 29th is bad", 28, 3)]:
        taken_s = landing_s(folder, repo, bad)
        figures = f"{taken_s:.1f} s against {singly_s:.1f} s for a gate each, {singly_s / taken_s:.1f}x"
        report(f"landing 40 behind a 2 s gate, {what}", f"{figures} (target {target}x)", singly_s / taken_s >= target)


def workspaces(folder):
    repo = large_repo(folder / "repo")
    warm_workspace(folder, repo, "")
    add_tags(repo, 5000)
    warm_workspace(folder, repo, " and 5,000 tags")


def add_tags(repo, count):
    """Annotated, and on commits behind the head, so that a shallow clone need not fetch them."""
    commits = repo.git("rev-list", "main^").split()
    tags = (
        f"tag v{number}\nfrom {commits[number % len(commits)]}\ntagger A <a@example.com> 1 +0000\ndata 0\n"
        for number in range(count)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input="".join(tags).encode(), check=True)
    repo.git("pack-refs", "--all")


def warm_workspace(folder, repo, besides):
    with cluster(folder) as started:
        record = started.submit(repo, agent()).record
        view = record.read()
        branch = view.branches[0].branch
        cache = GitCache(folder / "home", branch.source, record.blobs)

        def reuse_s():
            borrowed = []

            def prepare():
                cache.require(branch.start)
                borrowed.append(cleanup.enter_context(Workspace.borrowed(cache, "agent", branch, view.settings)))
                borrowed[0].reset(branch.start, branch.start)

            with ExitStack() as cleanup:
                taken_s = timed(prepare)
                [workspace] = borrowed
                (workspace.path / "celery/app/base.py").write_text("An agent was here.")
                (workspace.path / "new.py").touch()
            return taken_s

        def clone_s():
            shutil.rmtree(folder / "clone", ignore_errors=True)
            return timed(
                subprocess.run, ["git", "clone", "-q", "--depth=1", f"file://{repo.path}", folder / "clone"], check=True
            )

        reuse_s()
        ours, theirs = interleaved(9, reuse_s, clone_s)
    figures = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms to clone, {theirs / ours:.0f}x (target 15x)"
    report(f"a warm workspace of {len(repo.files('main')):,} files{besides}", figures, theirs / ours >= 15)


if __name__ == "__main__":
    main(batches, workspaces)
