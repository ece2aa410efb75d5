"""What Redis has of a user's repository, and for how long. See lua/repositories.lua."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, Self

from inspan_core.ledger.blob_store import BlobStore, UploadLost
from inspan_core.ledger.lease import new_token
from inspan_core.ledger.ledger import Ledger, key

REPOSITORIES = key("repos")


@dataclass(frozen=True)
class RepositoryBlob:
    name: str
    is_commit: bool = False
    """Whether it is the bundle of the commit that it is named for."""
    depth: int = 0
    """How many small bundles in a row end with it."""


class RepositoryStore:
    """One client's sending of one repository."""

    def __init__(self, ledger: Ledger, source_key: str) -> None:
        self._ledger = ledger
        self._source_key = source_key
        self._sender = new_token()
        self.whole: dict[str, RepositoryBlob] = {}
        """The blobs that are there with all that they need, the oldest first."""
        self.lost_commits: list[str] = []
        """Those whose bundles Redis once had, the oldest first."""
        self.look_again()

    @classmethod
    @contextmanager
    def sending(cls, ledger: Ledger, source_key: str) -> Iterator[Self]:
        """Nothing of the repository expires meanwhile. What is to stay longer has to be held for a run."""
        store = cls(ledger, source_key)
        try:
            yield store
        finally:
            store._call("end_sending")

    def look_again(self) -> None:
        self.whole, self.lost_commits = {}, []
        for entry in sorted(self._call("begin_sending"), key=lambda entry: entry["sent"]):
            blob = RepositoryBlob(entry["name"], entry["is_commit"], entry["depth"])
            if entry["is_whole"]:
                self.whole[blob.name] = blob
            elif blob.is_commit and not entry["is_there"]:
                self.lost_commits.append(blob.name)

    def keep(self, blob: RepositoryBlob, content: IO[bytes], needs: Sequence[str] = ()) -> None:
        upload = new_token()
        BlobStore.of_repository(self._ledger, self._source_key).put(upload, content)
        if not self._call("keep_repository_blob", upload=upload, needs=" ".join(needs), **vars(blob)):
            raise UploadLost
        self.whole[blob.name] = blob

    def hold(self, run: str, names: Iterable[str]) -> None:
        """Keep these blobs, and all that they need, for as long as the run is there."""
        if not self._call("hold_repository_blobs", run=run, names=" ".join(names)):
            raise UploadLost

    def _call(self, operation: str, **arguments: Any) -> Any:
        return self._ledger.call(operation, source=self._source_key, sender=self._sender, **arguments)


def stored_repositories(ledger: Ledger) -> list[str]:
    return [source_key.decode() for source_key in ledger.redis.smembers(REPOSITORIES)]


def expire_unneeded(ledger: Ledger, source_keys: Iterable[str], idle_s: float) -> None:
    """Delete the blobs of these repositories that no run has needed for so long."""
    for source_key in source_keys:
        ledger.call("expire_repository_blobs", source=source_key, idle_ms=round(idle_s * 1000))
