"""`prune` removes only what it was asked to, and names all undelivered work before any of it goes."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import agent, wait_for
from inspan import InputError, Job
from inspan.changes import last_run
from inspan.prune import Pruning
from inspan_core.ledger.ended_run import EndedRun
from inspan_core.ledger.repository_store import RepositoryBlob, RepositoryStore
from waiting import wait_until

NOTHING = {"runs": [], "workspaces": 0, "caches": 0, "kept": [], "undelivered": []}


def prune(cluster, home, **options):
    pruning = Pruning(home, **options)
    pruning.prune_host()
    pruning.prune_runs(cluster.fleet.ledger, 0)
    return pruning.pruned


def keys_of_runs_and_repositories(cluster):
    return [key for key in cluster.redis.client.scan_iter() if b":run" in key or b":repo" in key or b":jobs" in key]


def test_force_removes_just_what_prune_has_named_as_kept(cluster, user, repo):
    worker = cluster.start_worker("mock")
    user.env |= {"INSPAN_URL": cluster.url, "INSPAN_HOME": str(worker.home)}
    delivered = cluster.run(repo, agent("touch a")).run
    failing = [agent("touch b; git init -q inner", id="nested"), agent("touch c", id="red", verify="false", attempts=1)]
    run = cluster.submit(repo, agent("touch a", id="good"), *failing)
    wait_until(lambda: run.status().state == "failed")
    cluster.fleet.drain(worker.name)
    [folder] = worker.home.glob("repos/*/kept/*")

    young = user.json("prune")
    assert (young["runs"], young["caches"], young["kept"]) == ([], 0, [f"the workspace {folder}"])
    planned = user.json("prune", "--older-than", "0", "--dry-run")
    assert planned["runs"] == [delivered] and len(planned["kept"]) == 4
    assert all(name in str(planned["kept"]) for name in (f"inspan/{run.id}", "nested", "red"))
    forced = user.json("prune", "--older-than", "0", "--dry-run", "--force")
    assert (forced["undelivered"], forced["caches"]) == (planned["kept"], 1) and folder.exists()

    said = user.inspan("prune", "--force").stdout.splitlines()
    assert said == [f"Removing undelivered work, the workspace {folder}.", "Removed 0 runs, 0 workspaces, 1 cache."]
    assert user.json("prune", run.id) == NOTHING | {"kept": planned["kept"][1:]}
    assert user.json("prune", run.id, "--force") == NOTHING | {"runs": [run.id], "undelivered": planned["kept"][1:]}
    assert user.json("prune", delivered)["runs"] == [delivered]
    assert not keys_of_runs_and_repositories(cluster) and not list(worker.home.glob("repos/*"))


def test_prune_leaves_a_running_run_alone_and_no_key_of_a_pruned_one(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock")
    facts = 'echo fact >> "$INSPAN_FACTS"'
    work = agent(f"touch a {tmp_path}/began; {facts}; {wait_for(tmp_path / 'go')}")
    run = cluster.submit(repo, work, verify=f"touch {tmp_path}/gating; {wait_for(tmp_path / 'go')}")
    wait_until(lambda: (tmp_path / "began").exists() and (tmp_path / "gating").exists())
    assert vars(prune(cluster, worker.home, force=True)) == NOTHING
    with pytest.raises(InputError, match=f"inspan cancel {run.id}"):
        Pruning(worker.home, force=True).prune_run(run.record, 0)
    (tmp_path / "go").touch()
    assert run.wait().state == "done"
    assert prune(cluster, worker.home).runs == [run.id]
    assert not keys_of_runs_and_repositories(cluster)
    assert cluster.redis.client.keys("*:facts:log:*")


def test_runs_and_changes_go_well_while_prune_runs_again_and_again(cluster, repo):
    worker, is_over = cluster.start_worker("mock"), threading.Event()

    def keep_pruning():
        while not is_over.wait(0.01):
            for home in (worker.home, cluster.fleet.settings.home):
                Pruning(home).prune_host()
            Pruning(worker.home).prune_runs(cluster.fleet.ledger, 3600)

    with ThreadPoolExecutor() as threads:
        pruning = threads.submit(keep_pruning)
        try:
            for number in range(2):
                repo.commit({"base": str(number)})
                run = cluster.submit(repo, agent("touch a", id="a"), agent("touch b", id="b"), verify="true")
                assert run.wait().state == "done" and b"b/a" in run.diff()
            repo.commit({"base": "moved"})
            run.sync()
            run.drop("b")
            result = run.wait()
        finally:
            is_over.set()
    pruning.result()
    assert result.state == "done" and not any(workstream.incidents for workstream in result.workstreams)
    branch = result.branches[0].branch
    assert repo.show(branch, "base") == "moved" and repo.files(branch) & {"a", "b"} == {"a"}


def test_what_a_submit_builds_on_stays_until_it_is_done(cluster, tmp_path):
    ledger = cluster.fleet.ledger
    with RepositoryStore.sending(ledger, "repo") as store:
        store.keep(RepositoryBlob("first"), io.BytesIO(b"bundle"))
        prune(cluster, tmp_path, force=True)
        store.keep(RepositoryBlob("second"), io.BytesIO(b"bundle"), ["first"])
    prune(cluster, tmp_path)
    assert not keys_of_runs_and_repositories(cluster)


def test_a_run_that_is_changed_after_prune_has_looked_at_it_stays(cluster):
    run = cluster.submit("none", agent())
    run.cancel()
    looked_at = EndedRun.read(run.record)
    run.retry()
    run.cancel()
    assert not looked_at.delete() and run.status().state == "cancelled"


def test_a_job_whose_last_run_is_pruned_while_it_is_taken_up_starts_anew(cluster, monkeypatch):
    job, make_change = Job(repo="none", workstreams=[agent()]), last_run.make_change
    first = cluster.fleet.submit(job)
    first.cancel()

    def prune_first(record, *arguments):
        record.delete()
        return make_change(record, *arguments)

    monkeypatch.setattr(last_run, "make_change", prune_first)
    assert cluster.fleet.submit(job, resume=True).id != first.id
