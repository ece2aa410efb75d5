"""Reading the blobs that a run names."""

from dataclasses import dataclass
from typing import IO

from inspan_core.errors import UnfitError
from inspan_core.ledger.blob_store import BlobStore
from inspan_core.ledger.ledger import Ledger, key


def clone_field(name: str) -> str:
    """Where a UsersClone is among a run's files. No source has this key."""
    return f"clone/{name}"


@dataclass(frozen=True)
class RunBlobs:
    ledger: Ledger
    run: str

    def bundle(self, commit: str) -> IO[bytes] | None:
        return self._open(commit, "bundles") or self._open(commit, "trials", "bundles")

    def conversation(self, workstream: str) -> bytes | None:
        file = self._open("conversation", "ws", workstream)
        if file is None:
            return None
        with file:
            return file.read()

    def file(self, source_key: str, path: str) -> bytes:
        """Return a file of `workspace.copy`."""
        return self._require(path, f"{source_key}/{path}", "files")

    def users_clone(self, name: str) -> bytes:
        return self._require("the refs and git settings", clone_field(name), "files")

    def job(self) -> bytes:
        """Return the job as it was submitted, in JSON."""
        return self._require("the job", "job")

    def _require(self, what: str, field: str, *within: str) -> bytes:
        file = self._open(field, *within)
        if file is None:
            raise UnfitError(f"Redis no longer has {what} of the run {self.run}.", "Start the job anew with --again.")
        with file:
            return file.read()

    def _open(self, field: str, *within: str) -> IO[bytes] | None:
        """A field may come to name another blob between the two reads, which frees the first."""
        tried = ""
        while (name := self.ledger.field(key("run", self.run, *within), field)) not in ("", tried):
            if file := BlobStore.of_run(self.ledger, self.run).open(name):
                return file
            tried = name
        return None
