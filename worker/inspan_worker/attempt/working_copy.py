"""A workstream's code in a workspace: where it starts, and what it has become."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.git.quarantine import quarantine
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason, ReasonCode
from inspan_core.run.work import Work
from inspan_worker.attempt.commit_message import CommitMessage, after_turn, variants
from inspan_worker.attempt.leaks import Leaks
from inspan_worker.attempt.markers import Markers
from inspan_worker.attempt.merge_news import merge_news
from inspan_worker.attempt.own_history import OwnHistory
from inspan_worker.attempt.start import Origins, Start
from inspan_worker.attempt.start_copy import StartCopy
from inspan_worker.files import remove
from inspan_worker.merging.merger import Merger
from inspan_worker.process.masker import Masker
from inspan_worker.prompts import some
from inspan_worker.workspace.trees import ChangedFile
from inspan_worker.workspace.workspace import Workspace

T = TypeVar("T")
MOST_PATCH_BYTES = 100_000


class WorkingCopy:
    def __init__(
        self,
        workspace: Workspace,
        origins: Origins,
        merger: Merger,
        message: CommitMessage,
        store: AttemptStore,
        masker: Masker,
        attempt_number: int,
    ) -> None:
        self.workspace = workspace
        self.head = origins.head
        self._is_merge = origins.is_merge
        self._message = message
        self._masker = masker
        self._lease = store.lease
        self._attempt_number = attempt_number
        self._git = workspace.cache.git
        self._commits = Commits(workspace.cache)
        self._looking = threading.RLock()

        earlier = self._earlier_work = origins.earlier_work
        start = self._start = Start.of(origins, merger)
        merged = start.merge
        self.parents, self.start, self.start_tree = start.parents, start.commit, start.tree
        self.conflicts = merged.conflicts
        self.tree = merged.tree
        """The files, as they were at the last look."""
        self.outside_tree: list[str] = []
        """Changes that no tree can have, each in words."""
        self.markers = Markers(workspace, merged, store, has_earlier_work=earlier is not None)
        self.leaks = Leaks(workspace, masker, store, has_earlier_work=earlier is not None)
        self.undone: list[str] = []
        """The paths in which it had undone commits that are not its own."""
        self.commit: str | None = None
        """The last that was made of the work."""
        by_rule = sorted({*origins.notes.merged_by_rule, *merged.by_rule})
        self.notes = self._earlier_notes = replace(origins.notes, merged_by_rule=by_rule)
        self.kept_in: Path | None = None
        self._settled_message = ""
        workspace.reset(merged.tree, self.start)
        workspace.agents_git.show_unmerged(merged.stages)
        self._history = OwnHistory(workspace, self.start, masker)
        self._history.restore(origins.notes.aside)
        self._start_copy = StartCopy(workspace, start, self._history.restored)

    def mending(self, action: Callable[[], T]) -> T:
        """Do something that is safe to repeat, whatever is damaged around the files."""
        return self.workspace.cache.mending(action, self._mend)

    def begin(self, locate: Callable[[Path], Path]) -> None:
        """Call this after setup: what inspan and setup put here is not the agent's work.

        `locate` turns a path of the agent's into one of the worker's.
        """
        self.workspace.exclude_present_changes()
        self._history.begin(locate)

    @property
    def is_empty(self) -> bool:
        return self.tree == self.start_tree and not self._is_merge

    def merge_news(self) -> str:
        return merge_news(self._git, self._start, self._earlier_work)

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
        return self.workspace.trees.changes(self.start_tree, self.tree)

    def patch(self) -> str:
        patch = self._git.run("diff", "--stat", "--patch", self.start_tree, self.tree).stdout
        text = patch[:MOST_PATCH_BYTES].decode(errors="replace")
        return f"{text}\n[Read the rest.]" if len(patch) > MOST_PATCH_BYTES else text

    def gather(self, answer: str = "") -> None:
        """Make what was there at the last look fit to be stored, with all that the agent has said and put aside."""
        with self._looking:
            history, looked_at = self._history, self.tree
            tree = history.with_undone_commits(looked_at)
            self.undone = [file.path for file in self.workspace.trees.changes(looked_at, tree)]
            self.tree = self._fit_to_store(tree, self.start_tree)
            notes, aside = self._earlier_notes, history.aside(self.tree, self.parents, self._fit_to_store)
            if not self.is_empty or aside:
                notes = after_turn(notes, [self._masker.mask(message) for message in history.messages()], answer)
            self.notes = replace(notes, aside=aside, folder=str(self.workspace.path), left_behind=self.outside_tree)

    def work(self) -> Work:
        """Make one commit of what has been gathered."""
        with self._looking:
            notes = self.notes
            if self.is_empty and not notes.aside:
                return Work(None, self.start, self.parents, notes=notes)
            message = self._settled_message or self._message.text(notes)
            self.commit = self._commits.make(self.tree, self.parents, message)
            heads = dict.fromkeys([self.commit, self.start, *notes.aside.values()])
            bundle = bundles.small(self._git, heads, self.parents)
            return Work(self.commit, self.start, self.parents, message, bundle, notes, self.tree)

    def checkpoint(self, saved_tree: str | None) -> tuple[str, Work | None]:
        """Return the tree of the files, and their work unless that is `saved_tree`. The cache gets none of it."""
        with self._looking, quarantine(self.workspace.quarantine):
            passing = copy.copy(self)  # what it comes to know of objects goes with them
            passing._history = self._history.copy()
            tree = passing.look()
            if tree == saved_tree:
                return tree, None  # its objects stay, so that the next look need not compress them again
            try:
                passing.gather()
                return tree, passing.work()
            finally:
                remove(self.workspace.quarantine)

    def show_staged(self) -> None:
        """Have git in the workspace show the work as a hook expects it. The agent's own history is gone after that."""
        self.workspace.show(self.tree, self.start)

    def show_committed(self) -> None:
        """Have git in the workspace show the work as a gate would find it in a clone."""
        self.workspace.show(self.tree, self.commit or self.start)

    def take_in(self, *, all_tracked: bool) -> bool:
        """Take in what a hook has changed in the work's files or has staged, and return whether there was any.

        A hook that fails after it has rewritten other files, such as a lock file, wants `all_tracked` ones taken in.
        """
        trees, before = self.workspace.trees, self.tree
        wanted = {*(file.path for file in self.changed_files()), *self.workspace.staged_besides(before)}
        after = self.look()
        if all_tracked:
            wanted.update(file.path for file in trees.changes(after, before) if not file.is_deleted)
        taken = trees.restoring(after, {file.path for file in trees.changes(before, after)} - wanted, before)
        if taken != after:
            self.workspace.revert(taken)
        self.tree = before if taken == before else self._fit_to_store(taken, self.start_tree)
        return self.tree != before

    def ways_to_put_message(self) -> list[str]:
        return list(dict.fromkeys(self._message.text(notes) for notes in variants(self.notes)))

    def settle_message(self, message: str) -> None:
        self._settled_message = self._masker.mask(message)

    def refuse_message(self) -> None:
        self.notes = replace(self.notes, message_was_refused=True)

    def fail_and_keep(self, code: ReasonCode, why: str) -> Outcome:
        return Outcome.of("fail", code, f"{why.rstrip('.')}. {self.keep_workspace()}")

    def leave_behind(self) -> Reason:
        """Keep the changes that no tree can have, where an attempt ends before its agent is done."""
        text = f"{self._lease.id} stopped with changes that cannot travel: {some(self.outside_tree)}."
        return Reason("changes_left_behind", f"{text} {self.keep_workspace()}")

    def keep_workspace(self) -> str:
        """Keep the files where they are, since Redis cannot, and say where."""
        lease = self._lease
        self.kept_in = self.kept_in or self.workspace.retire(f"{lease.run}-{lease.id}-{self._attempt_number}")
        return f"Its workspace is kept on {lease.holder.name}, in {self.kept_in}"

    def _mend(self) -> bool:
        with self._looking:
            self.workspace.require_present()
            was_damaged = self.workspace.cache.mend()
            self._start_copy.restore()
            self._history.forget_imports()
            self.workspace.mend()
            return was_damaged

    def _fit_to_store(self, tree: str, made_from: str) -> str:
        """Return a tree without secrets, and without the changes that a clean filter should have had."""
        trees = self.workspace.trees
        filtered = self._filtered(tree)
        if filtered:
            touched = {file.path for file in trees.changes(made_from, tree)}
            self.outside_tree += [_needs_filter(path, name) for path, name in filtered.items() if path in touched]
        return self.leaks.mask(self.start_tree, trees.restoring(tree, filtered, self.start_tree))

    def _filtered(self, tree: str) -> dict[str, str]:
        """Return the changed paths that have a filter, and those that a filtered file was moved from."""
        changed = self.workspace.trees.changes(self.start_tree, tree)
        filtered = self.workspace.filtered([file.path for file in changed])
        deleted = {file.path for file in changed if file.is_deleted} & filtered.keys()
        if deleted:
            blobs = {file.blob for file in changed}
            deleted -= {file.path for file in self.workspace.trees.changes(tree, self.start_tree) if file.blob in blobs}
        return {path: name for path, name in filtered.items() if path not in deleted}


def _needs_filter(path: str, name: str) -> str:
    return f"{path} is a Git LFS file" if name == "lfs" else f"{path} needs the git filter {name}"
