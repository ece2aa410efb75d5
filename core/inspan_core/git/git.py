"""Running the `git` program."""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, Self

from inspan_core.errors import UnfitError
from inspan_core.exhaustion import MachineError, named_in
from inspan_core.git.quarantine import with_quarantine

GITLINK = "160000"
"""The mode of a submodule."""
OLDEST_GIT = (2, 38)  # `merge-tree --write-tree`
# A hook or an alias that starts inspan sets these, and they would point every command at its repository.
LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")


class GitError(MachineError):
    def __init__(self, message: str, stderr: str = "", *, was_killed: bool = False) -> None:
        super().__init__(message)
        self.exhausted = "memory" if was_killed else named_in(stderr)  # the system kills for want of memory
        self.stderr = stderr
        """Git's own words, in English."""


@dataclass(frozen=True)
class Git:
    """Git in one directory and one environment. Calling it returns the output as text.

    >>> Git.as_user(".")("rev-parse", "HEAD")
    """

    cwd: Path
    env: Mapping[str, str]

    @classmethod
    def as_user(cls, cwd: str | Path) -> Self:
        """With the user's config and credentials; it never prompts, and never refreshes their index."""
        env = {name: value for name, value in os.environ.items() if name not in LOCATORS}
        return cls(Path(cwd), env | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en"})

    @classmethod
    def isolated(cls, git_dir: Path) -> Self:
        """With no config but that of `git_dir`, so that it acts the same on every machine."""
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": str(git_dir)}
        return cls(git_dir, env | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull})

    def using(self, **env: str | Path) -> Self:
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def configured(self, config: Mapping[str, str]) -> Self:
        """With these settings, which outrank every config file."""
        env = {"GIT_CONFIG_COUNT": str(len(config))}
        for number, (name, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**env)

    def __call__(self, *args: str, stdin: bytes | IO[bytes] = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin).stdout).removesuffix("\n")

    def maybe(self, *args: str, stdin: bytes | IO[bytes] = b"") -> str | None:
        """Return None where the command fails. A failure that is the machine's is no answer, and is raised."""
        try:
            return self(*args, stdin=stdin)
        except GitError as error:
            if error.exhausted:
                raise
            return None

    def names(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Return the output of a command that was given -z, split at its NULs."""
        return os.fsdecode(self.run(*args, stdin=stdin, ok=(0, 1)).stdout).split("\0")[:-1]

    def entries(self, tree: str) -> Iterator[tuple[str, str, str]]:
        """Yield the path, mode and object of each file and submodule in a tree."""
        for line in self.names("ls-tree", "-r", "-z", "--full-tree", tree):
            header, _, path = line.partition("\t")
            mode, _, name = header.split()
            yield path, mode, name

    def has(self, commit: str) -> bool:
        return self.maybe("cat-file", "-e", commit) is not None

    def has_whole(self, *commits: str) -> bool:
        """Whether every object of their history is there. It takes as long as that history is."""
        revisions = "".join(f"{commit}\n" for commit in commits).encode()
        return self.maybe("rev-list", "--objects", "--quiet", "--stdin", stdin=revisions) is not None

    def lacks(self, objects: Iterable[str]) -> set[str]:
        listing = self("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in objects).encode())
        return {line.removesuffix(" missing") for line in listing.split("\n") if line.endswith(" missing")}

    def contains(self, descendant: str, commit: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", commit, descendant) is not None

    def worktrees(self) -> list[str]:
        """Return the paths of the worktrees, the main one first; none outside a repository."""
        fields = (self.maybe("worktree", "list", "--porcelain", "-z") or "").split("\0")
        return [field.removeprefix("worktree ") for field in fields if field.startswith("worktree ")]

    def signs_commits(self) -> bool:
        return self.maybe("config", "--type=bool", "commit.gpgsign") == "true"

    def run(
        self, *args: str, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None, ok: Iterable[int] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        piped, source = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
        try:
            finished = subprocess.run(
                ["git", *args],
                cwd=self.cwd,
                env=with_quarantine(self.env),
                input=piped,
                stdin=source,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # or Ctrl-C on a worker would kill the snapshot that saves its work
            )
        except OSError as error:
            raise GitError(f"git could not start in {self.cwd}: {error}", error.strerror or "") from None
        if finished.returncode not in ok:
            stderr = finished.stderr.decode(errors="replace").strip()
            raise GitError(
                f"git {args[0]} failed: {stderr[-2000:]}", stderr, was_killed=finished.returncode == -signal.SIGKILL
            )
        return finished


def joined(names: Iterable[str]) -> bytes:
    """Return names as the input of a command that was given -z."""
    return os.fsencode("".join(f"{name}\0" for name in names))


@cache
def require_git() -> None:
    version = Git.as_user("/").maybe("version") or "no git"
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise UnfitError(f"inspan needs git {oldest} or newer, and found {version}.", "Install it.")


def repository_around(folder: Path) -> Path | None:
    """Find its root without starting git."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def is_in_repository(folder: Path) -> bool:
    return repository_around(folder) is not None
