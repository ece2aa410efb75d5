"""No error ends the heartbeat."""

from harness import agent, wait_for
from inspan_core.ledger.ledger import key
from waiting import wait_until


def beats(cluster, count):
    """Wait for so many more heartbeats."""
    seen = set()
    wait_until(lambda: seen.add(cluster.redis.client.hget(key("upkeep"), "ticked")) or len(seen) > count)


def test_leases_are_renewed_while_the_machine_cannot_be_measured(cluster, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    worker = cluster.start_worker("mock", INSPAN_LEASE="3", INSPAN_HOME=str(tmp_path / "link/home"))
    run = cluster.submit("none", agent(wait_for(tmp_path / "go"), id="a"))
    wait_until(lambda: run.status()["a"].doing)
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("x" * 300)  # a name that is too long to look up
    wait_until(lambda: "Cannot measure this machine" in worker.log.read_text())
    beats(cluster, 8)
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    (tmp_path / "go").touch()
    result = run.wait(60)["a"]
    assert (result.state, result.attempts) == ("done", 1)


def test_an_answer_that_makes_no_sense_is_logged_and_the_next_heartbeat_follows(cluster):
    worker = cluster.start_worker("mock", INSPAN_LEASE="3")
    client = cluster.redis.client
    broken = {"backend": "mock", "publish": 1}
    due = key("branches", "due")
    client.pipeline().hset(key("run", "r", "branch", "x"), mapping=broken).zadd(due, {"r x": 0}).execute()
    wait_until(lambda: "ValueError" in worker.log.read_text())
    client.delete(due)
    beats(cluster, 2)
    assert cluster.run("none", agent()).state == "done"
