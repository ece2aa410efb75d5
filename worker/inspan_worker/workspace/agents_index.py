"""What an agent has said through git's index, and a look at its files would miss."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from inspan_core.git.git import Git, GitError

PLAIN, EXECUTABLE = "100644", "100755"


@dataclass(frozen=True)
class AgentsIndex:
    staged: set[str] = field(default_factory=set)
    """Files to read again: ignored ones after `git add -f`, and others after `git add --renormalize`."""
    untracked: set[str] = field(default_factory=set)
    """Ignored files that it has stopped tracking."""
    executable: dict[str, bool] = field(default_factory=dict)
    """After `git update-index --chmod`."""


def read_agents_index(git: Git, index: Path, tree: str) -> AgentsIndex:
    """`git` is the worker's, in a checkout that was set to `tree`."""
    agents, ignored = git.using(GIT_INDEX_FILE=index), ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    try:
        listing = agents.names("diff-index", "-z", "--cached", tree)
    except GitError:
        return AgentsIndex()
    rows = {path: header.lstrip(":").split() for header, path in zip(listing[::2], listing[1::2], strict=True)}
    removed = {path for path, (*_, status) in rows.items() if status == "D"}
    staged = {path for path in rows.keys() - removed if _is_file_in(git.cwd.resolve(), path)}
    modes = {path: rows[path][:2] for path in staged}
    return AgentsIndex(
        staged=staged,
        untracked=removed.intersection(git.names(*ignored)) if removed else set(),
        executable={path: new == EXECUTABLE for path, (old, new) in modes.items() if {old, new} == {PLAIN, EXECUTABLE}},
    )


def _is_file_in(root: Path, name: str) -> bool:
    path = root / name
    return path.parent.resolve() == root / PurePosixPath(name).parent and (path.is_symlink() or path.is_file())
