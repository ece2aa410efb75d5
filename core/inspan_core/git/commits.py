"""Making and merging commits in the cache, with no working directory."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from inspan_core.git.git import Git, GitError
from inspan_core.git.git_cache import GitCache


@dataclass(frozen=True)
class Merged:
    tree: str
    conflicts: list[str]
    """The paths in conflict. The tree has markers in them."""


class Commits:
    def __init__(self, cache: GitCache) -> None:
        self._cache = cache
        name, email = cache.source.author_name, cache.source.author_email
        self.git = cache.git.using(
            GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email
        )

    def make(self, tree: str, parents: Sequence[str], message: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        commit = self.git("commit-tree", tree, *options, stdin=message.encode(errors="replace"))
        self._cache.remember(commit)
        return commit

    def tree_of(self, commit: str) -> str:
        return _tree_of(self._cache.path, commit)

    def independent(self, commits: Sequence[str]) -> list[str]:
        """Drop each commit that another holds."""
        commits = list(dict.fromkeys(commits))
        kept = self.git("merge-base", "--independent", *commits).split() if len(commits) > 1 else commits
        return [commit for commit in commits if commit in kept]

    def merge(self, first: str, *others: str) -> Merged:
        if not others:
            return Merged(self.tree_of(first), [])
        options = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"]
        finished = self.git.run("merge-tree", *options, first, others[0], ok=(0, 1))
        if not finished.stdout:  # status 1 stands for a conflict, and for some errors too
            raise GitError(f"git merge-tree failed: {finished.stderr.decode(errors='replace').strip()}")
        tree, *conflicts = os.fsdecode(finished.stdout).split("\0")[:-1]
        if finished.returncode and not conflicts:
            conflicts = ["(a renamed directory)"]  # git reports some conflicts without a path
        if len(others) == 1:
            return Merged(tree, conflicts)
        rest = self.merge(self.make(tree, [first, others[0]], "Merge"), *others[1:])
        return Merged(rest.tree, list(dict.fromkeys(conflicts + rest.conflicts)))


@lru_cache(1024)
def _tree_of(git_dir: Path, commit: str) -> str:
    return Git.isolated(git_dir)("rev-parse", f"{commit}^{{tree}}")
