"""Making and merging commits in the cache, with no working directory."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

from inspan_core.git.git import Git, GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.run.source import Source

NO_PATH = "(a renamed directory)"
"""Stands for a conflict that git reports without a file."""
CONTENT_CONFLICTS = ("CONFLICT (contents)", "CONFLICT (binary)")


@dataclass(frozen=True)
class Version:
    """A file, as one side of a merge has it."""

    mode: str
    blob: str


Stages = dict[int, Version]
"""The versions of a file in conflict, by git's numbers: BASE, OURS and THEIRS. Any may be missing."""
BASE, OURS, THEIRS = 1, 2, 3


@dataclass(frozen=True)
class Merged:
    tree: str
    conflicts: dict[str, Stages]
    """The paths in conflict. The tree has markers in them."""
    changed_by_both: list[str]
    """The files whose contents had to be merged, with a conflict or without."""
    misplaced: set[str]
    """The paths with a conflict that is not about contents, such as that one side has deleted or moved them."""


class Commits:
    def __init__(self, cache: GitCache) -> None:
        self._cache = cache
        self.git = cache.git.using(**identity(cache.source))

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

    def merge(self, ours: str, theirs: str, config: Mapping[str, str] | None = None) -> Merged:
        """Merge as git does by itself, in one process. It reads no attributes from the commits."""
        git = self.git.configured(config or {}).using(GIT_ATTR_NOSYSTEM="1")
        options = ["--write-tree", "-z", "--messages", "--allow-unrelated-histories"]
        finished = git.run("merge-tree", *options, ours, theirs, ok=(0, 1))
        if not finished.stdout:  # status 1 stands for a conflict, and for some errors too
            raise GitError(f"git merge-tree failed: {finished.stderr.decode(errors='replace').strip()}")
        return _read_merge(os.fsdecode(finished.stdout), is_clean=not finished.returncode)


def identity(source: Source) -> dict[str, str]:
    """Return the variables that make a commit the user's."""
    name, email = source.author_name, source.author_email
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": name,
        "GIT_COMMITTER_EMAIL": email,
    }


def _read_merge(output: str, *, is_clean: bool) -> Merged:
    fields = iter(output.split("\0"))
    tree = next(fields)
    conflicts: dict[str, Stages] = {}
    for entry in takewhile(bool, fields):
        header, _, path = entry.partition("\t")
        mode, blob, stage = header.split()
        conflicts.setdefault(path, {})[int(stage)] = Version(mode, blob)

    changed_by_both, misplaced = [], set()
    for count in takewhile(str.isdigit, fields):  # advice on submodules may follow the messages
        *paths, kind, _ = islice(fields, int(count) + 2)
        if kind == "Auto-merging":
            changed_by_both.append(paths[0])
        elif kind.startswith("CONFLICT") and kind not in CONTENT_CONFLICTS:
            misplaced.update(paths)
            if not is_clean and conflicts.keys().isdisjoint(paths):
                conflicts[NO_PATH] = {}
    if not (is_clean or conflicts):
        conflicts[NO_PATH] = {}
    return Merged(tree, conflicts, changed_by_both, misplaced)


@lru_cache(1024)
def _tree_of(git_dir: Path, commit: str) -> str:
    return Git.isolated(git_dir)("rev-parse", f"{commit}^{{tree}}")
