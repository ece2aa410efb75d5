"""Blobs are written in chunks, kept by the operation that names them, and freed with their last name."""

import io
import os

import pytest

from harness import agent
from inspan import UnfitError
from inspan_core.ledger.amendment import Amendment
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint
from inspan_core.ledger.blob_store import CHUNK_BYTES, Blob, BlobStore
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import Leaseholder, LeaseLost
from inspan_core.ledger.news import News
from inspan_core.ledger.repository_store import RepositoryBlob, RepositoryStore
from inspan_core.run.outcome import Outcome

LARGE = os.urandom(3 * CHUNK_BYTES + 1)


@pytest.fixture
def attempts(cluster):
    run = cluster.submit("none", agent(id="a"), agent(id="b"))
    holder = Leaseholder(run.record.ledger, "worker", 600)
    return run.record, *(AttemptStore(Claim.take(holder, "mock").lease) for _ in "ab")


def stored(record):
    """The run's blobs, but for its job."""
    names = {name.decode().rpartition(":")[2] for name in record.ledger.redis.keys(record.key("blob", "*"))}
    return names - {record.field("job")}


@pytest.mark.parametrize("content", [b"small", LARGE], ids=["small", "large"])
def test_the_same_content_is_stored_once_and_goes_with_its_last_name(attempts, content):
    record, a, b = attempts
    for store in (a, b):
        store.checkpoint(Checkpoint(conversation=content))
    assert stored(record) == {Blob.of(content).name}
    a.checkpoint(Checkpoint(conversation=b"later"))
    assert (record.blobs.conversation("a"), record.blobs.conversation("b")) == (b"later", content)
    b.checkpoint(Checkpoint(conversation=b"later"))
    assert stored(record) == {Blob.of(b"later").name}


def test_no_call_carries_more_than_a_chunk(attempts):
    record, a, _ = attempts
    a.checkpoint(Checkpoint(conversation=LARGE))
    chunks = record.ledger.redis.lrange(record.key("blob", Blob.of(LARGE).name), 0, -1)
    assert [len(chunk) for chunk in chunks] == [CHUNK_BYTES] * 3 + [1]


def test_content_that_is_freed_between_its_upload_and_its_name_is_sent_again(attempts):
    record, a, b = attempts
    a.checkpoint(Checkpoint(conversation=LARGE))
    replies = []

    def call(*arguments, **named):
        if not replies:
            a.checkpoint(Checkpoint(conversation=b"later"))
        replies.append(b.lease.write(*arguments, **named))
        return replies[-1]

    blob = Blob.of(LARGE)
    BlobStore.of_lease(b.lease).commit(call, "checkpoint", [blob], conversation=blob.name)
    assert len(replies) == 2 and record.blobs.conversation("b") == LARGE


def test_a_lost_lease_stores_nothing(attempts):
    record, a, _ = attempts
    a.finish(Outcome("done"), News())
    with pytest.raises(LeaseLost):
        a.checkpoint(Checkpoint(conversation=LARGE))
    assert not stored(record)


def test_a_full_redis_takes_running_work_and_no_new_repository(attempts):
    record, a, _ = attempts
    record.ledger.redis.config_set("maxmemory", 1)
    a.checkpoint(Checkpoint(conversation=LARGE))
    assert record.blobs.conversation("a") == LARGE
    with pytest.raises(UnfitError, match="Redis is full"), RepositoryStore.sending(record.ledger, "repo") as store:
        store.keep(RepositoryBlob("base"), io.BytesIO(b"bundle"))


def test_two_copied_files_can_swap_their_contents(attempts):
    record, _, _ = attempts
    for files in ({"repo/a": LARGE, "repo/b": LARGE[1:]}, {"repo/a": LARGE[1:], "repo/b": LARGE}):
        amendment = Amendment(record)
        amendment.store_files(files)
        amendment.commit()
    assert (record.blobs.file("repo", "a"), record.blobs.file("repo", "b")) == (LARGE[1:], LARGE)
    assert len(stored(record)) == 2
