"""A worker leaves what only a newer inspan can read, and the run says so."""

import json
from importlib.metadata import version

import pytest

from harness import agent, wait_for, wait_for_state
from inspan_core.job.recipes.library import Library
from inspan_core.run.record import UnknownField
from waiting import wait_until

NEWER = {
    "a field": (("ws", "new"), "spec", {"not_yet_invented": 3}, "not_yet_invented"),
    "an agent option": (("ws", "new"), "spec", {"agent": {"telepathy": True}}, "agent.telepathy"),
    "a kind": (("ws", "new"), "spec", {"kind": "interview"}, "kind"),
    "a setting of the run": ((), "settings", {"moon_phase": "full"}, "moon_phase"),
    "a field of the branch": (("branch", 1), "branch", {"colour": "red"}, "colour"),
}


def as_a_newer_client_would(run, within, field, added):
    """Add to what is stored, and return a function that makes it readable, as it is to a newer worker."""
    client, name = run.record.ledger.redis, run.record.key(*within)
    before = client.hget(name, field)
    client.hset(name, field, json.dumps(json.loads(before) | added))
    return lambda: client.hset(name, field, before)


def left_behind(run, name):
    return wait_until(lambda: (found := run.status()[name]).reason_code == "needs_newer_worker" and found)


@pytest.mark.parametrize("what", NEWER)
def test_unknown_work_waits_by_name_and_a_newer_worker_does_it(cluster, repo, what):
    *place, named = NEWER[what]
    run = cluster.submit(repo, agent("touch new", id="new"))
    make_readable = as_a_newer_client_would(run, *place)
    old = cluster.start_worker("mock")
    waiting = left_behind(run, "new")
    assert (waiting.state, waiting.attempts) == ("ready", 0)
    assert all(word in waiting.reason for word in (f"`{named}`", old.name, version("inspan")))

    make_readable()
    newer = cluster.start_worker("mock")
    done = run.wait(60)["new"]
    assert (done.state, done.attempts, done.worker) == ("done", 1, newer.name)


def test_the_rest_of_the_run_goes_on_and_wait_ends_with_the_field(cluster, user):
    run = cluster.submit(user.repo, agent("touch new", id="new", priority=9), agent("touch plain", id="plain"))
    as_a_newer_client_would(run, *NEWER["a field"][:3])
    worker = cluster.start_worker("mock", slots=1)
    wait_for_state(run, "plain", "done")
    waited = user.inspan("wait", "--worker-wait=4", "--json", status=3, INSPAN_URL=cluster.url)
    assert "not_yet_invented" in waited.stderr and "upgrade a worker" in waited.stderr
    assert [row["reason_code"] for row in json.loads(waited.stdout)["workstreams"]] == ["needs_newer_worker", None]
    assert worker.log.read_text().count("not_yet_invented") == 1
    assert user.json("workers", INSPAN_URL=cluster.url)["workers"][0]["version"] == version("inspan")


def test_work_that_a_worker_cannot_read_is_not_landed_by_it(cluster, repo, tmp_path):
    cluster.start_worker("mock")
    run = cluster.submit(repo, agent(wait_for(tmp_path / "go"), "touch new", id="new"))
    wait_until(lambda: run.status()["new"].doing)
    make_readable = as_a_newer_client_would(run, *NEWER["a field"][:3])
    (tmp_path / "go").touch()
    assert left_behind(run, "new").state == "landing"
    make_readable()
    cluster.start_worker("mock")
    assert run.wait(60)["new"].commit


def test_a_stored_recipe_with_an_unknown_key_is_for_a_newer_worker():
    stored = {"own#1": {"name": "own", "steps": [{"id": "a", "command": "true", "retries": 2}]}}
    with pytest.raises(UnknownField, match="retries"):
        Library.from_stored(json.dumps(stored))
