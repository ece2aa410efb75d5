"""What inspan assumes about redis-py: its URLs, its pool, and that it repeats a command whose reply is lost."""

import io
import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import Cluster, agent
from inspan_core.ledger import blob_store
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import Leaseholder
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.news import News
from inspan_core.ledger.repository_store import RepositoryBlob, RepositoryStore
from inspan_core.run.outcome import Outcome
from waiting import wait_until


@pytest.fixture
def lossy(cluster):
    """A ledger whose connection breaks before the reply to the first command that holds each of `ledger.doomed`."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            sent = b""
            with socket.create_connection(("127.0.0.1", cluster.redis.port)) as server:
                while data := (source := select.select([self.request, server], [], [])[0][0]).recv(65536):
                    if source is self.request:
                        sent += data
                        server.sendall(data)
                    elif lost := {word for word in doomed if word in sent}:
                        doomed.difference_update(lost)
                        return
                    else:
                        sent = b""
                        self.request.sendall(data)

    doomed = set()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        ledger = Ledger.connect(f"redis://127.0.0.1:{proxy.server_address[1]}", patience_s=10)
        ledger.require_right_to_write()  # or the lost reply would be the one that asks for this
        ledger.doomed = doomed
        yield ledger
        ledger.redis.close()
        proxy.shutdown()
    assert not doomed


def test_a_lost_reply_starts_no_second_workstream_and_counts_no_cost_twice(cluster, lossy):
    run = cluster.submit("none", agent(id="a"), agent(id="b"))
    lossy.doomed |= {b"claim", b"report"}
    store = AttemptStore(Claim.take(Leaseholder(lossy, "worker", 60), "mock").lease)
    store.report(News(cost_usd=1, tokens=1))
    store.finish(Outcome("done"), News())
    result = run.status()
    assert (result["a"].state, result["a"].cost_usd, result["b"].state) == ("done", 1, "ready")
    assert not cluster.redis.client.exists(key("tokens"))


def test_a_lost_reply_leaves_an_upload_whole(lossy, monkeypatch):
    monkeypatch.setattr(blob_store, "CHUNK_BYTES", 3)
    lossy.doomed |= {b"two", b"six", b"keep_repository_blob"}
    with RepositoryStore.sending(lossy, "repo") as store:
        store.keep(RepositoryBlob("base"), io.BytesIO(b"onetwosix"))
    with blob_store.BlobStore.of_repository(lossy, "repo").open("base") as stored:
        assert stored.read() == b"onetwosix"


def test_a_url_with_its_login_and_other_options_in_the_query_works_for_worker_and_client(tmp_path):
    with closing(Cluster(tmp_path, "--requirepass", "p@ss/word")) as cluster:
        cluster.url += "?username=default&password=p%40ss%2Fword&db=2&protocol=3&decode_responses=True"
        cluster.start_worker("mock")
        run = cluster.submit("none", agent())
        assert run.wait(60).state == "done" and list(run.events())


def test_hundreds_of_threads_can_wait_on_redis_at_once(cluster):
    client = Ledger.connect(cluster.url).redis
    with ThreadPoolExecutor(150) as threads:
        waits = [threads.submit(client.blpop, "go", 20) for _ in range(150)]
        wait_until(lambda: cluster.redis.client.info()["blocked_clients"] == 150 or any(it.done() for it in waits))
        cluster.redis.client.rpush("go", *range(150))
    assert all(it.result() for it in waits)
