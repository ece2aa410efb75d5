"""What an agent has done with git itself: its commits, its stashes and side branches, and a HEAD that it moved back."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from inspan_core.git.commits import Commits, Merged
from inspan_core.git.git import Git
from inspan_worker.workspace.agents_git import HEADS
from inspan_worker.workspace.workspace import Workspace

STASH = "stash@{"
MOST_MESSAGES = 50


@dataclass(frozen=True)
class Aside:
    """Changes that are in no file of the working directory."""

    name: str
    commit: str
    before: str
    """The tree or commit that they were made on."""
    after: str


class OwnHistory:
    """It starts no process for an agent that has left git alone."""

    def __init__(self, workspace: Workspace, start: str) -> None:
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

    def restore(self, aside: Mapping[str, str]) -> None:
        """Give back the stashes and side branches of an earlier attempt."""
        stashes, titles = [], []
        for name, kept in aside.items():
            if name.startswith(STASH):
                titles.append(self._git("log", "-1", "--format=%s", kept))
                index = self._commits.make(f"{kept}^^{{tree}}", [f"{kept}^"], "index\n")
                stashes.append(self._commits.make(f"{kept}^{{tree}}", [f"{kept}^", index], titles[-1]))
                self._restored[stashes[-1]] = kept
            else:
                self._agents_git.put_branch(name, kept)
                self._restored[kept] = kept
        if stashes:
            self._agents_git.put_stashes(stashes, titles)

    def exclude_present_commits(self) -> None:
        """Call this after setup, which may fetch."""
        self._given.update(set(self._agents_git.refs().values()) - set(self._restored))

    def messages(self) -> list[str]:
        """Return those of its own commits on HEAD, the oldest first."""
        head = self._head()
        if head in self._given:
            return []
        listing = self._git("log", "-z", "--reverse", "--format=%B", "--stdin", stdin=self._only_in(head))
        users = self._git("log", "-z", "-1", "--format=%B", self._start).split("\0")  # which --amend would offer
        return [message for message in listing.split("\0") if message and message not in users][:MOST_MESSAGES]

    def with_undone_commits(self, tree: str) -> Merged | None:
        """Where HEAD has gone back behind the start, return the files with what that took from them."""
        head = self._head()
        if head == self._start or self._agents_git.has_only_committed() or self._git.contains(head, self._start):
            return None
        fork = self._git.maybe("merge-base", head, self._start)
        if not fork:  # a history of its own says nothing about the user's
            return None
        merged = self._commits.merge(self._commits.make(tree, [fork], "Work\n"), self._start)
        return merged if merged.tree != tree else None

    def aside(self, tree: str, parents: list[str], fit_to_store: Callable[[str], str]) -> dict[str, str]:
        """Return the stashes and side branches whose changes `tree` lacks, each as a commit to keep."""
        kept = {}
        for aside in self._candidates():
            before = self._commits.make(fit_to_store(f"{aside.before}^{{tree}}"), parents, f"Before {aside.name}\n")
            after = self._commits.make(fit_to_store(aside.after), [before], f"Changes left in {aside.name}\n")
            together = self._commits.merge(self._commits.make(tree, [before], "Work\n"), after)
            if together.conflicts or together.tree != tree:
                kept[aside.name] = self._restored.get(aside.commit, after)
        return kept

    def _candidates(self) -> Iterator[Aside]:
        for number, commit in enumerate(filter(self._import, self._agents_git.stashes())):
            yield Aside(f"{STASH}{number}}}", commit, f"{commit}^", self._with_untracked_files(commit))
        head = self._head()
        for name, commit in self._side_branches().items():
            if commit == head or commit in self._given or not self._import(commit):
                continue
            if commit in self._restored:
                yield Aside(name, commit, f"{commit}^", f"{commit}^{{tree}}")
            elif self._git("rev-list", "-1", "--stdin", stdin=self._only_in(commit) + f"^{head}\n".encode()):
                fork = self._git.maybe("merge-base", head, commit) or self._start
                yield Aside(name, commit, fork, f"{commit}^{{tree}}")

    def _side_branches(self) -> dict[str, str]:
        """Name each as it will be given back, when the workspace's own branches have their names again."""
        taken = {HEADS + self._workspace.branch.name, *self._workspace.clone.refs}
        branches = {f"worktree-{name}": commit for name, commit in self._agents_git.worktrees().items() if commit}
        for ref, commit in self._agents_git.refs().items():
            if ref.startswith(HEADS):
                branches[ref.removeprefix(HEADS) + ("-aside" if ref in taken else "")] = commit
        return branches

    def _with_untracked_files(self, stash: str) -> str:
        """`git stash -u` keeps them in a third parent."""
        if not self._git.has(f"{stash}^3"):
            return f"{stash}^{{tree}}"
        return self._workspace.trees.with_files(stash, self._workspace.trees.entries(f"{stash}^3"))

    def _head(self) -> str:
        head = self._agents_git.refs().get("HEAD", self._start)
        return head if self._import(head) else self._start

    def _only_in(self, commit: str) -> bytes:
        fetched = [it for ref, it in self._agents_git.refs().items() if ref.startswith("refs/remotes/")]
        others = {*self._given, *fetched}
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
