"""A managed Redis whose primary changes while old connections stay open."""

import re
from contextlib import closing

import httpx2
import pytest

from failover import PairBehindDoor, PairBehindSentinels
from harness import Cluster, agent, wait_for
from waiting import wait_until

LEASE = {"INSPAN_LEASE": "6"}


def lines_of(path):
    return path.read_text().split() if path.exists() else []


def listens(server):
    """Whether the worker's heartbeat and Celery's two connections are all at this server."""
    is_waiting = any(client["cmd"] == "brpop" for client in server.client.client_list())
    channels = b" ".join(server.client.pubsub_channels())
    return is_waiting and b"signals" in channels and b"pidbox" in channels


@pytest.mark.parametrize("old", ["demoted", "frozen", "unaware"])
def test_worker_and_client_follow_an_address_to_the_new_primary_and_nothing_reruns(user, tmp_path, old):
    with closing(Cluster(tmp_path / "cluster", server=PairBehindDoor, **LEASE)) as cluster:
        worker = cluster.start_worker("mock")
        start = f"echo $INSPAN_WORKSTREAM >> {tmp_path}/starts; touch $INSPAN_WORKSTREAM"
        job = user.job(agent(f"{start}; {wait_for(tmp_path / 'go')}", id="a"), agent(start, id="b", needs="a"))
        client = user.start("run", job, INSPAN_URL=cluster.url, **LEASE)
        wait_until(lambda: lines_of(tmp_path / "starts"))
        cluster.redis.fail_over(old)
        wait_until(lambda: listens(cluster.redis.primary))
        (tmp_path / "go").touch()
        output = client.communicate()
        assert (client.returncode, worker.poll()) == (0, None), output
        assert lines_of(tmp_path / "starts") == ["a", "b"]


def test_worker_client_and_flower_follow_sentinels_and_no_write_goes_to_the_old_primary(user, tmp_path):
    with closing(Cluster(tmp_path / "cluster", server=PairBehindSentinels)) as cluster:
        worker = cluster.start_worker("mock", slots=2)
        flower = user.start("flower", "--port=0", INSPAN_URL=cluster.url, INSPAN_FLOWER_AUTH="me:word")
        try:
            address = re.search(r"http://127.0.0.1:\d+", flower.stdout.readline())[0]
            start = f"echo $INSPAN_WORKSTREAM >> {tmp_path}/starts; [ -e {tmp_path}/go ] || sleep 0.2"
            run = cluster.submit("none", agent(start, id="w", each=range(30)))
            wait_until(lambda: lines_of(tmp_path / "starts"))
            cluster.redis.fail_over()
            (tmp_path / "go").touch()
            assert run.wait(60).state == "done"
            assert len(lines_of(tmp_path / "starts")) == 30
            assert cluster.redis.client.hget(run.record.key(), "state") == b"done"

            with httpx2.Client(base_url=address, auth=("me", "word"), trust_env=False, timeout=60) as http:
                wait_until(lambda: http.get("/api/tasks").text.count('"state": "SUCCESS"') == 30)
                wait_until(lambda: "stats" in http.get("/api/workers?refresh=1").json().get(worker.name, {}))
                assert "watch" not in http.get("/broker").text + http.get(f"/worker/{worker.name}").text
        finally:
            flower.terminate()
            flower.communicate()
        unknown = user.inspan("runs", INSPAN_URL=cluster.url.replace("/fleet", "/other"), status=3).stderr
        assert "No Sentinel names a primary 'other'" in unknown and "watch" not in unknown
