"""What an agent has done with git itself: its commits, its stashes and side branches, and a HEAD that it moved back."""

import copy
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan_core.git.commits import Commits
from inspan_core.git.git import Git
from inspan_worker.process.masker import Masker
from inspan_worker.workspace.agents_git import HEADS
from inspan_worker.workspace.workspace import Workspace

STASH = "stash@{"
STASH_TITLE = "WIP in a stash"
MOST_MESSAGES = 50

FitToStore = Callable[[str, str], str]
"""From a tree, and the one that it was made from, to what may be stored of it."""


@dataclass(frozen=True)
class Aside:
    """Changes that are in no file of the working directory."""

    name: str
    commit: str
    """The one that was given back to the agent, if any."""
    before: str
    after: str
    message: str


class OwnHistory:
    """It starts no process for an agent that has left git alone."""

    def __init__(self, workspace: Workspace, start: str, masker: Masker) -> None:
        self._masker = masker
        self._locate: Callable[[Path], Path] = Path
        self._workspace = workspace
        self._agents_git = workspace.agents_git
        self._commits = Commits(workspace.cache)
        self._git = self._commits.git
        self._start = start
        self._given = {start, *(commit for ref, commit in workspace.clone.refs.items() if "refs/tags/" not in ref)}
        """Commits that are not the agent's, with their history."""
        self._restored: dict[str, str] = {}
        """For each ref that was put back, by its commit: the commit that it is kept as."""
        self._imported: set[str] = set()

    def copy(self) -> Self:
        """Return one that has its own record of what has been copied into the cache."""
        other = copy.copy(self)
        other._imported = set(self._imported)
        return other

    def restore(self, aside: Mapping[str, str]) -> None:
        """Give back the stashes and side branches of an earlier attempt."""
        stashes = []
        for name, kept in aside.items():
            if name.startswith(STASH):
                index = self._commits.make(f"{kept}^^{{tree}}", [f"{kept}^"], "index\n")
                stashes.append(self._commits.make(f"{kept}^{{tree}}", [f"{kept}^", index], STASH_TITLE))
                self._restored[stashes[-1]] = kept
            else:
                self._agents_git.put_branch(name, kept)
                self._restored[kept] = kept
        if stashes:
            self._agents_git.put_stashes(stashes, STASH_TITLE)

    @property
    def restored(self) -> list[str]:
        return list(self._restored)

    def forget_imports(self) -> None:
        """Call this when the cache has been damaged."""
        self._imported.clear()

    def begin(self, locate: Callable[[Path], Path]) -> None:
        """Call this after setup, which may fetch. `locate` turns a path of the agent's into one of the worker's."""
        self._given.update(set(self._agents_git.refs().values()) - set(self._restored))
        self._locate = locate

    def messages(self) -> list[str]:
        """Return those of its own commits on HEAD, the oldest first."""
        return self._messages(self._head())

    def with_undone_commits(self, tree: str) -> str:
        """Where HEAD has gone back behind the start, return the files with what that took from them."""
        head = self._head()
        has_only_committed = all(move.why.startswith("commit") for move in self._agents_git.moves())
        if head == self._start or has_only_committed or self._git.contains(head, self._start):
            return tree
        fork = self._git.maybe("merge-base", head, self._start)
        if not fork:  # a history of its own says nothing about the user's
            return tree
        merged = self._commits.merge(self._commits.make(tree, [fork], "Work\n"), self._start)
        # After a soft reset the files are still made from the start's, and edits to its lines only seem to conflict.
        from_start, from_fork = (self._lines_between(commit, tree) for commit in (self._start, fork))
        sound = [path for path in merged.conflicts if from_start.get(path, 0) <= from_fork.get(path, 0)]
        return self._workspace.trees.restoring(merged.tree, sound, tree)

    def aside(self, tree: str, parents: list[str], fit_to_store: FitToStore) -> dict[str, str]:
        """Return the stashes, side branches and worktrees whose changes `tree` lacks, each as a commit to keep."""
        kept = {}
        for aside in self._candidates():
            before = self._commits.make(fit_to_store(aside.before, aside.before), parents, "WIP: what it was made on\n")
            after = self._commits.make(fit_to_store(aside.after, aside.before), [before], aside.message)
            together = self._commits.merge(self._commits.make(tree, [before], "Work\n"), after)
            if together.conflicts or together.tree != tree:
                kept[aside.name] = self._restored.get(aside.commit, after)
        return kept

    def _candidates(self) -> Iterator[Aside]:
        for number, commit in enumerate(filter(self._import, self._agents_git.stashes())):
            after = self._with_untracked_files(commit)
            yield Aside(f"{STASH}{number}}}", commit, f"{commit}^^{{tree}}", after, f"{STASH_TITLE}\n")
        head, seen = self._head(), set()
        for worktree in self._agents_git.worktrees(self._locate):
            if self._import(worktree.commit):
                seen.add(worktree.commit)
                files = self._workspace.tree_in(worktree.folder, worktree.commit) if worktree.folder else ""
                yield self._since_fork(f"worktree-{worktree.name}", worktree.commit, files)
        for name, commit in self._side_branches().items():
            if commit in seen or commit == head or commit in self._given or not self._import(commit):
                continue
            if commit in self._restored:
                yield Aside(name, commit, f"{commit}^^{{tree}}", f"{commit}^{{tree}}", "WIP\n")
            elif self._git("rev-list", "-1", "--stdin", stdin=self._only_in(commit, head, *seen)):
                yield self._since_fork(name, commit)
            seen.add(commit)

    def _since_fork(self, name: str, commit: str, files: str = "") -> Aside:
        """It has the message of the first commit, for the agent that picks it."""
        messages = self._messages(commit)
        has_own = self._git("rev-list", "-1", "--stdin", stdin=self._only_in(commit))
        fork = (self._git.maybe("merge-base", self._head(), commit) or self._start) if has_own else commit
        message = self._masker.mask(messages[0]) if messages else f"WIP in {name}\n"
        return Aside(name, "", f"{fork}^{{tree}}", files or f"{commit}^{{tree}}", message)

    def _side_branches(self) -> dict[str, str]:
        """Name each as it will be given back, when the workspace's own branches have their names again."""
        taken = {HEADS + self._workspace.branch.name, *self._workspace.clone.refs}
        branches = {}
        for ref, commit in self._agents_git.refs().items():
            if ref.startswith(HEADS):
                branches[ref.removeprefix(HEADS) + ("-aside" if ref in taken else "")] = commit
        for move in reversed(self._agents_git.moves()):
            if move.why.startswith(f"checkout: moving from {move.left} "):  # so no branch was on it
                branches[f"detached-{move.left:.8}"] = move.left
        return branches

    def _messages(self, commit: str) -> list[str]:
        if commit in self._given:
            return []
        listing = self._git("log", "-z", "--reverse", "--format=%B", "--stdin", stdin=self._only_in(commit))
        users = self._git("log", "-z", "-1", "--format=%B", self._start).split("\0")  # which --amend would offer
        return [message for message in listing.split("\0") if message and message not in users][:MOST_MESSAGES]

    def _lines_between(self, commit: str, tree: str) -> dict[str, int]:
        rows = (row.split("\t", 2) for row in self._git.names("diff-tree", "-r", "-z", "--numstat", commit, tree))
        return {path: sum(int(count) if count.isdigit() else 1 for count in counts) for *counts, path in rows}

    def _with_untracked_files(self, stash: str) -> str:
        """`git stash -u` keeps them in a third parent."""
        if not self._git.has(f"{stash}^3"):
            return f"{stash}^{{tree}}"
        return self._workspace.trees.with_files(stash, self._workspace.trees.entries(f"{stash}^3"))

    def _head(self) -> str:
        head = self._agents_git.refs().get("HEAD", self._start)
        return head if self._import(head) else self._start

    def _only_in(self, commit: str, *besides: str) -> bytes:
        fetched = [it for ref, it in self._agents_git.refs().items() if ref.startswith("refs/remotes/")]
        others = {*self._given, *fetched, *besides}
        return "".join([f"{commit}\n", *(f"^{other}\n" for other in others if self._import(other))]).encode()

    def _import(self, commit: str) -> bool:
        """Copy a commit of the agent's into the cache. Return False if it is not whole."""
        if commit == self._start or commit in self._imported or commit in self._workspace.clone.refs.values():
            return True
        if not _copy(self._agents_git.with_its_objects(), self._git, commit, self._start):
            return False
        self._imported.add(commit)
        return True


def _copy(source: Git, cache: Git, commit: str, start: str) -> bool:
    """Unpacking checks each object against its name, so an agent cannot put a false one into the cache."""
    with tempfile.TemporaryFile() as pack:
        revisions = f"{commit}\n^{start}\n".encode()
        if source.run("pack-objects", "--revs", "--stdout", "-q", stdin=revisions, stdout=pack, ok=(0, 128)).returncode:
            return False
        pack.seek(0)
        return cache.maybe("unpack-objects", "-q", "--strict", stdin=pack) is not None
