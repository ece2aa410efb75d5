"""Blobs: content that is too large for a field, stored under a name that the content decides. See lua/blobs.lua."""

import hashlib
import io
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO, Any, Self

from inspan_core.errors import UnfitError
from inspan_core.ledger.lease import Lease, new_token
from inspan_core.ledger.ledger import Ledger, key

CHUNK_BYTES = 4 * 1024 * 1024
MOST_ATTACHED_BYTES = 256 * 1024
"""Up to this much comes with the operation that names it, which saves a round trip."""


@dataclass(frozen=True)
class Blob:
    name: str
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(hashlib.sha256(content).hexdigest(), content)


@dataclass(frozen=True)
class BlobStore:
    """The blobs of one run, which go with it; or of one repository, which outlast its runs."""

    ledger: Ledger
    owner: str
    lease: Lease | None = None
    """Under a lease, a full Redis still takes them."""

    @classmethod
    def of_run(cls, ledger: Ledger, run: str) -> Self:
        return cls(ledger, f"run:{run}")

    @classmethod
    def of_lease(cls, lease: Lease) -> Self:
        return cls(lease.ledger, f"run:{lease.run}", lease)

    @classmethod
    def of_repository(cls, ledger: Ledger, source_key: str) -> Self:
        """Its blobs are named by git: a bundle for its commit, and a Git LFS file for its hash."""
        return cls(ledger, f"repo:{source_key}")

    def open(self, name: str) -> IO[bytes] | None:
        """Return None if there is no such blob, or it goes while it is being read."""
        file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 - the caller closes it
        index, chunks = 0, 1
        while index < chunks:
            pipeline = self.ledger.redis.pipeline(transaction=False)
            chunks, chunk = pipeline.llen(self._key(name)).lindex(self._key(name), index).execute()
            if chunk is None:
                file.close()
                return None
            file.write(chunk)
            index += 1
        file.seek(0)
        return file

    def read(self, name: str) -> bytes | None:
        file = self.open(name)
        if file is None:
            return None
        with file:
            return file.read()

    def put(self, name: str, file: IO[bytes]) -> None:
        """Write a blob's content, whole or not at all. It expires unless an operation goes on to name it."""
        call = self.lease.write if self.lease else self.ledger.call
        upload, index, chunk = new_token(), 0, file.read(CHUNK_BYTES)
        while True:
            following = file.read(CHUNK_BYTES)
            reply = call(
                "put_chunk", chunk, owner=self.owner, name=name, upload=upload, index=index, is_last=not following
            )
            if reply == "stored":
                return
            if reply == "full":
                raise RedisFull("Redis is full.", "Run `inspan prune`, or raise its maxmemory.")
            if reply == "lost":
                raise UploadLost
            index, chunk = index + 1, following

    def commit(self, call: Callable[..., Any], operation: str, blobs: Iterable[Blob], **arguments: Any) -> Any:
        """Write a run's blobs, and then `call` the operation whose arguments name them."""
        attached: dict[str, bytes] = {}
        uploaded: dict[str, bytes] = {}
        room = MOST_ATTACHED_BYTES
        for blob in blobs:
            if len(blob.content) <= room:
                attached[blob.name] = blob.content
                room -= len(blob.content)
            else:
                uploaded[blob.name] = blob.content
        names = {"run": self.owner.removeprefix("run:"), "attached": list(attached), "uploaded": list(uploaded)}
        while True:
            try:
                for name, content in uploaded.items():
                    self.put(name, io.BytesIO(content))
            except UploadLost:
                continue
            reply = call(operation, *attached.values(), blobs=names, **arguments)
            if reply != {"blob_is_gone": True}:
                return reply

    def _key(self, name: str) -> str:
        return key(self.owner, "blob", name)


class RedisFull(UnfitError):
    """It has no room for a blob."""


class UploadLost(UnfitError):
    def __init__(self) -> None:
        super().__init__("Redis lost a part of the repository while it was being sent.", "Submit the job again.")
