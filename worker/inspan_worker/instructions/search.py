"""Finding instruction files."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from inspan_core.git.git import Git

FILES = (
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".github/copilot-instructions.md",
    "CLAUDE.local.md",
)
RULE_FOLDERS = {".claude/rules": ".md", ".github/instructions": ".instructions.md"}
"""Each with the ending of its files."""
SEARCH_TIMEOUT_S = 5


def files_of(folder: Path, may_enter: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield the instruction files that belong to one folder."""
    for name in FILES:
        if os.path.lexists(folder / name):
            yield folder / name
    for name, ending in RULE_FOLDERS.items():
        yield from files_below(folder / name, ending, may_enter)


def files_below(top: Path, ending: str = "", may_enter: Callable[[Path], bool] = Path.is_dir) -> Iterator[Path]:
    """Yield files in a fixed order. Links are followed, since rules and skills are often shared that way."""
    seen = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or not may_enter(Path(folder)):
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(ending))


def folders_with_files(root: Path) -> set[Path] | None:
    """Return the repository's folders that have instruction files, relative to it; None if that takes too long."""
    if not os.path.exists(root / ".git"):
        return set()
    # An empty git directory: the workspace's own has a config that an agent can write, and config can name programs.
    with tempfile.TemporaryDirectory(prefix="inspan-") as empty:
        Path(empty, "objects").mkdir()
        Path(empty, "refs").mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/none\n")
        return folders_with_untracked_files(replace(Git.isolated(Path(empty)).using(GIT_WORK_TREE=root), cwd=root))


def folders_with_untracked_files(git: Git) -> set[Path] | None:
    """A folder that git ignores is not searched, since an installed package's AGENTS.md is not the repository's."""
    not_ignored = [f"--exclude=!**/{name}" for name in FILES]
    patterns = [f":(glob)**/{name}" for name in FILES] + [f":(glob)**/{name}/**" for name in RULE_FOLDERS]
    argv = ["git", "ls-files", "-z", "--others", "--exclude-standard", *not_ignored, "--", *patterns]
    try:
        listing = subprocess.check_output(
            argv, cwd=git.cwd, env=git.env, stderr=subprocess.DEVNULL, timeout=SEARCH_TIMEOUT_S, start_new_session=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return {_folder_of(name) for name in os.fsdecode(listing).split("\0")[:-1]}


def untracked(checkout: Path, paths: Iterable[Path]) -> list[Path]:
    """Return those that the user put into their checkout, whether or not git ignores them."""
    by_name = {str(path.relative_to(checkout)): path for path in paths if path.is_relative_to(checkout)}
    if not by_name:
        return []
    listing = Git.as_user(checkout).maybe("--literal-pathspecs", "ls-files", "-z", "--others", "--", *by_name) or ""
    names = set(listing.split("\0"))
    return [path for name, path in by_name.items() if name in names]


def _folder_of(name: str) -> Path:
    """Return the folder that a file belongs to: for `a/.claude/CLAUDE.md` that is `a`."""
    for rules in RULE_FOLDERS:
        if f"/{rules}/" in f"/{name}":
            return Path(f"./{name}".partition(f"/{rules}/")[0])
    longest = max((file for file in FILES if Path(name).match(file)), key=len, default=Path(name).name)
    return Path(name.removesuffix(longest))
