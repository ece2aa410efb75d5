"""Listing runs, the run that is meant when none is named, and the start of a workstream's id."""

import socket

import pytest

from harness import Repo, agent, states, wait_for, wait_for_state
from inspan import InputError
from inspan.views.runs import table
from inspan_core.ledger.stored_run import ALL_RUNS


@pytest.fixture
def other(tmp_path):
    return Repo(tmp_path / "other", {"README.md": "Another.\n"})


@pytest.fixture
def submit(cluster, monkeypatch):
    """Queue a run from a folder, and stay there. No worker takes it."""

    def submit(folder, repo, *ids):
        monkeypatch.chdir(folder)
        return cluster.submit(repo, *(agent(id=name) for name in ids or ["a"]))

    return submit


@pytest.fixture
def latest(cluster, monkeypatch):
    def latest(folder, **options):
        monkeypatch.chdir(folder)
        return cluster.fleet.run(**options)

    return latest


def test_the_latest_run_is_this_repositorys_from_any_folder_or_worktree(repo, other, submit, latest, tmp_path):
    repo.commit({"src/app": ""})
    for name in ("linked", "gone"):
        repo.git("worktree", "add", "-q", tmp_path / name)
    submit(repo, repo)
    ours = submit(tmp_path / "gone", ".")
    assert latest(repo).notices == []
    theirs = submit(other, other)
    repo.git("worktree", "remove", tmp_path / "gone")

    assert {latest(folder).id for folder in (repo, repo.path / "src", tmp_path / "linked")} == {ours.id}
    assert latest(repo).notices == [f"Using {ours.id}, the latest run of this repository."]
    assert latest(other).id == theirs.id


def test_a_run_of_a_url_is_that_of_its_clones_and_not_of_a_namesake(repo, origin, other, submit, latest, tmp_path):
    run = submit(tmp_path, f"file://{origin.path}/")
    assert latest(repo).id == latest(origin.clone(tmp_path / "clone", "--origin=upstream")).id == run.id
    other.git("remote", "add", "origin", "/elsewhere/origin.git")
    with pytest.raises(InputError, match=f"This repository has no run. Name one: the latest is {run.id}"):
        latest(other)


def test_a_run_that_was_started_here_counts_unless_one_is_of_here(cluster, repo, other, submit, latest):
    of_other, of_none = submit(repo, other), submit(repo, "none")
    assert latest(repo, to_change=True).id == of_none.id
    assert latest(other).id == of_other.id
    ours, later = submit(other, repo), submit(repo, "none")
    found = latest(repo)
    assert found.id == ours.id and later.id in found.notices[-1]
    submit(other, "none")
    latest(repo)
    assert [run.run for run in cluster.fleet.runs(here=True, limit=3)] == [later.id, ours.id, of_none.id]


def test_outside_a_repository_another_places_run_is_shown_and_never_changed(cluster, user, submit, latest, tmp_path):
    theirs = submit(user.repo, user.repo)
    user.repo = tmp_path
    shown = user.inspan("status", INSPAN_URL=cluster.url)
    assert f"Run {theirs.id}" in shown.stdout and f"Using {theirs.id} (of {tmp_path}/project)" in shown.stderr
    for command in ("cancel", "retry"):
        assert theirs.id in user.inspan(command, status=2, INSPAN_URL=cluster.url).stderr
    ours = submit(tmp_path, "none")
    submit(tmp_path / "project", "none")
    assert latest(tmp_path, to_change=True).id == ours.id


def test_the_same_path_on_another_host_is_another_repository(repo, submit, latest, monkeypatch):
    submit(repo, repo)
    monkeypatch.setattr(socket, "gethostname", lambda: "another-host")
    with pytest.raises(InputError, match="This repository has no run"):
        latest(repo)


def test_a_run_that_was_changed_later_is_later(cluster, repo, submit, latest):
    first, second = submit(repo, repo), submit(repo, repo)
    cluster.redis.client.zincrby(ALL_RUNS, 60_000, first.id)
    assert latest(repo).id == first.id and [run.run for run in cluster.fleet.runs()] == [first.id, second.id]


def test_the_start_of_an_id_is_enough_and_a_whole_id_wins(submit, tmp_path):
    run = submit(tmp_path, "none", "api", "api-docs", "billing")
    assert [run.record.resolve(prefix) for prefix in ("api", "api-", "b")] == ["api", "api-docs", "billing"]
    with pytest.raises(InputError, match=r"2 workstreams of \w+ start with 'ap'. Choose from: api, api-docs\."):
        run.cancel("ap")
    with pytest.raises(InputError, match="has no workstream ''"):
        run.cancel("")
    assert states(run.cancel("b")) == {"api": "ready", "api-docs": "ready", "billing": "cancelled"}
    assert run.retry("b", budget=3) == 1
    assert run.record.ledger.field(run.record.key("ws", "billing"), "budget") == "3"


def test_the_list_has_each_runs_job_and_result_and_no_cost_that_is_unknown(fleet, user, repo):
    def costing(dollars, **fields):
        return agent(agent={"script": [{"say": "Done.", "cost_usd": dollars}]}, expect="any", **fields)

    priced = fleet.submit(repo, costing(0.25), costing(0.5))
    silent = {"task": "Say.", "backend": "cli", "agent_binary": "echo"}
    partly = fleet.submit("none", costing(0.25, description="Count \x1b[31mthem"), silent)
    assert (priced.wait().cost_usd, partly.wait().cost_usd) == (0.75, None)
    fleet.redis.client.hset(priced.record.key(), "job_file", f"{repo.path}/jobs/night.yaml")

    listed = user.json("runs", "--limit=2", INSPAN_URL=fleet.url)["runs"]
    assert [(it["run"], it["cost_usd"], it["counts"]) for it in listed] == [
        (partly.id, None, {"done": 2}),
        (priced.id, 0.75, {"done": 2}),
    ]
    _, first, second = (" ".join(line.split()) for line in table(fleet.fleet.runs(limit=2)).splitlines())
    assert first.endswith("none Count them done, 2/2 at least $0.25")
    assert second.endswith(f"{repo.path} jobs/night.yaml done, 2/2 $0.75")


def test_what_has_landed_is_fetched_while_the_run_goes_and_is_not_pushed(fleet, user, repo, origin, tmp_path):
    first = agent(wait_for(tmp_path / "start"), "touch a", id="first")
    last = agent(wait_for(tmp_path / "end"), "touch c", id="last", needs="second")
    run = fleet.submit(repo, first, agent("touch b", id="second", needs="first"), last, branch="night", push=True)
    assert run.fetch().startswith("Nothing has landed")
    (tmp_path / "start").touch()
    wait_for_state(run, "second", "done")
    assert "is on night" in user.inspan("fetch", INSPAN_URL=fleet.url).stdout
    assert repo.files("night") - repo.files("main") == {"a", "b"}
    assert run.status()["first"].commit[:8] in run.fetch("fir", "only-first")
    assert repo.files("only-first") - repo.files("main") == {"a"}
    with pytest.raises(InputError, match="--branch is for one workstream"):
        run.fetch(branch="mine")

    (tmp_path / "end").touch()
    wait_for_state(run, "last", "done")
    run.fetch()
    assert "c" in repo.files("night") and "night" not in origin.branches()
    assert run.wait().branches[0].pushed
