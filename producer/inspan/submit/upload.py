"""Sending the bases of a run's local repositories to Redis, so that a worker needs no access to the user's disk."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Self

from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.repository import Repository
from inspan.submit.repository_sender import RepositorySender
from inspan_core.git.git import Git
from inspan_core.ledger.blob_store import Blob
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.repository_store import RepositoryStore
from inspan_core.run.source import Source
from inspan_core.run.users_clone import UsersClone


@dataclass(frozen=True)
class SentBranch:
    source: Source
    """With its submodules."""
    clone: Blob
    """Its UsersClone, for the run to keep."""
    notices: list[str]


class Upload:
    def __init__(self, ledger: Ledger, cleanup: ExitStack) -> None:
        self._ledger = ledger
        self._cleanup = cleanup
        self._senders: dict[str, RepositorySender] = {}

    @classmethod
    @contextmanager
    def open(cls, ledger: Ledger) -> Iterator[Self]:
        """What it sends may expire once it closes, unless it is held for a run that is there by then."""
        with ExitStack() as cleanup:
            yield cls(ledger, cleanup)

    def send_branch(self, branch: PlannedBranch, clone: UsersClone) -> SentBranch:
        notices: list[str] = []
        source = branch.repository.source
        if not source.is_url:
            source = self._send_with_submodules(branch.repository, branch.start, notices)
            sender = self._senders[source.history_key]
            for commit in [branch.base, *clone.branch_tips]:
                sender.send_commit(commit)
            if clone.tags_bundle:
                sender.send_tags(clone.tags_bundle, clone.tags, list(dict.fromkeys([branch.start, branch.base])))
        return SentBranch(source, Blob.of(clone.to_json().encode()), notices)

    def send_commit(self, source: Source, git: Git, commit: str) -> None:
        if not source.is_url:
            self._sender(source, git).send_commit(commit)

    def send_lost(self, source: Source) -> None:
        """Send again the commits that Redis has lost of a repository, if that is on this machine."""
        if not source.is_url:
            self._sender(source, Git.as_user(source.location))
            for submodule in source.submodules.values():
                self.send_lost(submodule)

    def hold_for(self, run: str) -> None:
        for sender in self._senders.values():
            sender.hold_for(run)

    def _send_with_submodules(self, repository: Repository, commit: str, notices: list[str]) -> Source:
        self._sender(repository.source, repository.git).send_base(commit)
        submodules = {}
        for path, (pinned, inner) in repository.submodules(commit).items():
            if inner:
                submodules[path] = self._send_with_submodules(inner, pinned, notices)
            else:
                notices.append(f"The submodule {path} stays empty: run `git submodule update --init`.")
        return replace(repository.source, submodules=submodules)

    def _sender(self, source: Source, git: Git) -> RepositorySender:
        if source.history_key not in self._senders:
            store = self._cleanup.enter_context(RepositoryStore.sending(self._ledger, source.history_key))
            self._senders[source.history_key] = RepositorySender(store, git, source.location)
            self._senders[source.history_key].send_lost()
        return self._senders[source.history_key]
