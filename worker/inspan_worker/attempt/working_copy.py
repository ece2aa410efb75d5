"""A workstream's code in a workspace: where it starts, and what it has become."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from inspan_core.git import bundles
from inspan_core.git.commits import CommitMessage, Commits
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import ReasonCode
from inspan_core.run.work import Work
from inspan_worker.attempt.leaks import Leaks
from inspan_worker.attempt.markers import Markers
from inspan_worker.process.masker import Masker
from inspan_worker.workspace.workspace import Workspace

MOST_PATCH_BYTES = 100_000
GITLINK, NO_FILE = "160000", "000000"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origins:
    """What an attempt starts from, all merged."""

    head: str
    tips: Sequence[str]
    """The work of its needs on other branches."""
    earlier_work: Work | None


@dataclass(frozen=True)
class ChangedFile:
    path: str
    mode: str
    blob: str

    @property
    def is_deleted(self) -> bool:
        return self.mode == NO_FILE

    @property
    def is_submodule(self) -> bool:
        return self.mode == GITLINK


class WorkingCopy:
    def __init__(
        self,
        workspace: Workspace,
        origins: Origins,
        message: CommitMessage,
        store: AttemptStore,
        masker: Masker,
        attempt_number: int,
    ) -> None:
        self.workspace = workspace
        self.head = origins.head
        self._message = message
        self._lease = store.lease
        self._attempt_number = attempt_number
        self._git = workspace.cache.git
        self._commits = Commits(workspace.cache)
        self._looking = threading.RLock()

        earlier = origins.earlier_work
        workspace.cache.require(origins.head, *origins.tips)
        self.parents = self._commits.independent([origins.head, *origins.tips])
        merged = self._commits.merge(*self.parents)
        self.start_tree = merged.tree
        self._start = self.parents[0]
        if len(self.parents) > 1:
            self._start = self._commits.make(merged.tree, self.parents, "Merge the work that this builds on\n")
        if earlier and earlier.commit:
            workspace.cache.require(earlier.commit)
            merged = self._commits.merge(earlier.commit, *(set(self.parents) - set(earlier.parents)))

        self.conflicts = merged.conflicts
        self.tree = merged.tree
        """The files, as they were at the last look."""
        self.outside_tree: list[str] = []
        """Changes that no tree can have, each in words."""
        self.markers = Markers(workspace, merged, store, has_earlier_work=earlier is not None)
        self.leaks = Leaks(workspace, masker, store, has_earlier_work=earlier is not None)
        workspace.reset(merged.tree, self._start)

    @property
    def is_empty(self) -> bool:
        return self.tree == self.start_tree

    def look(self) -> str:
        """Read the files, and return their tree."""
        with self._looking:
            contents = self.workspace.contents()
            self.tree, self.outside_tree = contents.tree, contents.outside_tree
            return contents.tree

    def revert(self, tree: str) -> None:
        with self._looking:
            if self.look() != tree:
                self.workspace.revert(tree)

    def changed_files(self) -> list[ChangedFile]:
        if self.is_empty:
            return []
        listing = self._git.names("diff-tree", "-r", "-z", self.start_tree, self.tree)
        changed = []
        for header, path in zip(listing[::2], listing[1::2], strict=True):
            _, mode, _, blob, _ = header.split()
            changed.append(ChangedFile(path, mode, blob))
        return changed

    def patch(self) -> str:
        patch = self._git.run("diff", "--stat", "--patch", self.start_tree, self.tree).stdout
        text = patch[:MOST_PATCH_BYTES].decode(errors="replace")
        return f"{text}\n[Read the rest.]" if len(patch) > MOST_PATCH_BYTES else text

    def work(self, answer: str) -> Work:
        """Make one commit of what was there at the last look."""
        with self._looking:
            if self.is_empty:
                return Work(None, self._start, self.parents)
            self.tree = self.leaks.mask(self.start_tree, self.tree)
            message = self._message.with_summary(answer)
            commit = self._commits.make(self.tree, self.parents, message)
            bundle = bundles.small(self._git, dict.fromkeys([commit, self._start]), self.parents)
            return Work(commit, self._start, self.parents, message, bundle)

    def fail_and_keep(self, code: ReasonCode, why: str) -> Outcome:
        """Fail, and keep the files where they are, since Redis cannot."""
        lease = self._lease
        kept = self.workspace.retire(f"{lease.run}-{lease.id}-{self._attempt_number}")
        return Outcome.of("fail", code, f"{why.rstrip('.')}. Its workspace is kept on {lease.holder.name}, in {kept}")

    def keep_in_cache(self, commit: str) -> None:
        """A branch in the cache keeps `inspan prune` from removing the work."""
        branch = f"unsaved/{self._lease.run}-{commit:.10}"
        self._git("update-ref", f"refs/heads/{branch}", commit)
        log.warning("The work of %s is on %s in %s", self._lease.id, branch, self.workspace.cache.path)
