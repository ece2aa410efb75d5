"""Redis holds a repository's history once, for as long as a run needs it, and gets again what it has lost."""

import os

import pytest

from harness import agent
from inspan import UnfitError
from inspan.submit import repository_sender
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.repository_store import expire_unneeded, stored_repositories
from inspan_worker.workspace.clone_files import CloneFiles

LARGE = 300_000


@pytest.fixture
def submit(cluster, repo):
    def submit(**fields):
        run = cluster.submit(repo, agent(id="a"), **fields)
        run.cancel()
        return run

    return submit


def commit_large(repo, name="large", *options):
    (repo.path / name).write_bytes(os.urandom(LARGE))
    repo.git("add", "-A")
    repo.git("commit", "-qm", name, *options)
    return repo.git("rev-parse", "HEAD")


def blobs(cluster):
    client = cluster.redis.client
    return {key.decode().rpartition(":")[2]: client.memory_usage(key) for key in client.keys("*:repo:*:blob:*")}


def expire(cluster, idle_s=0):
    expire_unneeded(cluster.fleet.ledger, stored_repositories(cluster.fleet.ledger), idle_s)


def require_whole(run, home):
    """As a worker that has never seen the repository finds it."""
    branch = run.record.read().branches[0].branch
    cache = GitCache(home / run.id, branch.source, run.record.blobs)
    refs = CloneFiles.of(cache, branch).clone.refs
    cache.git("rev-list", "--objects", "--quiet", branch.start, branch.base, *refs.values())


def test_history_is_sent_once_whichever_branch_tag_or_worktree_a_run_starts_from(cluster, repo, submit, tmp_path):
    repo.git("branch", "release")
    commit_large(repo)
    repo.git("tag", "-am", "One", "v1")
    runs = []
    for branch in ("release", "main", "release", "main"):
        repo.git("checkout", "-q", branch)
        repo.commit({branch: str(len(runs))})
        runs.append(submit())
    repo.git("merge", "-q", "--no-edit", "release")
    runs += [submit(), submit(base="v1"), submit(base="main~2", branch="release")]
    repo.git("worktree", "add", "-q", tmp_path / "linked", "release")
    runs.append(cluster.submit(tmp_path / "linked", agent()))
    runs[-1].cancel()
    assert sum(blobs(cluster).values()) < 1.5 * LARGE
    for run in runs:
        expire(cluster)
        require_whole(run, tmp_path)
        run.record.delete()


def test_a_base_goes_when_no_run_has_needed_it_for_a_while(cluster, repo, submit, tmp_path):
    first = submit()
    amended, between = commit_large(repo), submit()
    commit_large(repo, "large", "--amend")
    last = submit()
    first.record.delete()
    expire(cluster)
    assert amended in blobs(cluster)
    between.record.delete()
    expire(cluster, 3600)
    assert amended in blobs(cluster)
    expire(cluster)
    assert amended not in blobs(cluster)
    require_whole(last, tmp_path)


def test_a_base_that_keeps_moving_leaves_no_long_chain_of_bundles(cluster, repo, submit, tmp_path, monkeypatch):
    monkeypatch.setattr(repository_sender, "MOST_DEPTH", 2)
    commit_large(repo)
    last = submit()
    for number in range(7):
        repo.commit({"small": str(number)})
        earlier, last = last, submit()
        earlier.record.delete()
        expire(cluster)
        assert len(blobs(cluster)) <= 3 and sum(blobs(cluster).values()) < 1.5 * LARGE
    require_whole(last, tmp_path)


@pytest.mark.parametrize("way", ["retry", "submit"])
def test_a_bundle_that_redis_has_lost_is_sent_again_and_mends_older_runs(cluster, repo, submit, tmp_path, way):
    oldest = commit_large(repo)
    submit()
    repo.commit({"later": "later"})
    run = submit()
    cluster.redis.client.delete(*cluster.redis.client.keys(f"*:blob:{oldest}"))
    with pytest.raises(UnfitError, match="inspan retry"):
        require_whole(run, tmp_path)
    run.retry() if way == "retry" else submit()
    require_whole(run, tmp_path)
    assert sum(blobs(cluster).values()) < 1.5 * LARGE


@pytest.mark.parametrize("lost", ["catalog", "blob:tags-*"])
def test_a_new_run_is_whole_whatever_else_redis_has_lost(cluster, repo, submit, tmp_path, lost):
    submit()
    repo.commit({"later": "later"})
    repo.git("tag", "-am", "One", "v1")
    submit()
    cluster.redis.client.delete(*cluster.redis.client.keys(f"*:repo:*:{lost}"))
    run = submit()
    expire(cluster)
    require_whole(run, tmp_path)


def test_a_base_that_the_user_has_merged_into_the_branch_reaches_a_new_worker(cluster, repo, tmp_path):
    cluster.start_worker("mock")
    run = cluster.submit(repo, agent("touch a", id="a"), branch="work", verify="true")
    run.wait()
    base = repo.commit({"later": "later"})
    repo.git("checkout", "-q", "work")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("checkout", "-q", "main")
    run.retry()
    assert run.wait().state == "done" and run.record.read().branches[0].branch.base == base
    expire(cluster)
    require_whole(run, tmp_path)
