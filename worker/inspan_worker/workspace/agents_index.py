"""What an agent has said through git's index, and a look at its files would miss."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from inspan_core.git.git import Git, GitError

PLAIN, EXECUTABLE = "100644", "100755"
IGNORED = ("ls-files", "-z", "--cached", "--ignored")


@dataclass(frozen=True)
class AgentsIndex:
    staged: set[str] = field(default_factory=set)
    """Files to read again: ignored ones after `git add -f`, and others after `git add --renormalize`."""
    untracked: set[str] = field(default_factory=set)
    """Ignored files that it has stopped tracking."""
    executable: dict[str, bool] = field(default_factory=dict)
    """After `git update-index --chmod`."""


def read_agents_index(git: Git, index: Path, tree: str, never_work: Sequence[str]) -> AgentsIndex:
    """`git` is the worker's, in a checkout that was set to `tree`. `never_work` are lines of an ignore file."""
    agents = git.using(GIT_INDEX_FILE=index)
    try:
        listing = agents.names("diff-index", "-z", "--cached", tree)
    except GitError:
        return AgentsIndex()
    rows = {path: header.lstrip(":").split() for header, path in zip(listing[::2], listing[1::2], strict=True)}
    rows = {path: row for path, row in rows.items() if row[-1] != "U"}  # of an unmerged file it has said nothing
    removed = {path for path, (*_, status) in rows.items() if status == "D"}
    added = {path for path, (*_, status) in rows.items() if status == "A"}
    forced = added.intersection(agents.names(*IGNORED, *(f"--exclude={line}" for line in never_work))) if added else ()
    staged = {path for path in rows.keys() - {*removed, *forced} if _is_file_in(git.cwd.resolve(), path)}
    modes = {path: rows[path][:2] for path in staged}
    return AgentsIndex(
        staged=staged,
        untracked=removed.intersection(git.names(*IGNORED, "--exclude-standard")) if removed else set(),
        executable={path: new == EXECUTABLE for path, (old, new) in modes.items() if {old, new} == {PLAIN, EXECUTABLE}},
    )


def _is_file_in(root: Path, name: str) -> bool:
    path = root / name
    return path.parent.resolve() == root / PurePosixPath(name).parent and (path.is_symlink() or path.is_file())
