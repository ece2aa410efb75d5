"""A directory of files that the worker sets to a tree, and reads a tree back from.

The worker uses the cache as its git directory, with an index of its own. The `.git` inside the directory is the
agent's: it is written anew for each use, and the worker runs no hook and reads no config from it.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from inspan_core.git.git import Git, GitError, joined
from inspan_core.git.git_cache import GitCache
from inspan_core.globs import ignore_lines
from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import Signature, read_regular, remove, signature

NEVER_WORK = ("__pycache__/", ".venv/")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    repositories: list[str]
    """Nested repositories, which no tree can hold."""


class Checkout:
    def __init__(self, cache: GitCache, path: Path, index: Path, settings: RunSettings) -> None:
        self.cache = cache
        self.path = path
        self.index = index
        self.settings = settings
        self.git = Git(path, cache.git.env).using(GIT_WORK_TREE=path, GIT_INDEX_FILE=index)
        self.tree = ""
        self.copies: dict[str, int] = {}
        self.lfs_contents: dict[str, Path] = {}
        self._kept = ignore_lines(settings.keep)
        self._not_work: dict[str, Signature] = {}
        self._agents_index: Signature = None

    def reset(self, tree: str, head: str, branch: str | None) -> None:
        """Hold `tree` and nothing else but the `keep` paths. What differs from `head` shows as staged."""
        self.path.mkdir(parents=True, exist_ok=True)
        remove(self.path / ".git")
        used = self.index.exists()
        self.git("read-tree", "--reset", "-u", tree)
        if used:
            self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in self._kept))
        self.tree = tree
        self._not_work, self.lfs_contents = {}, {}
        wanted = self.settings.copies.get(self.cache.source.key, {})
        tracked = set(self.git.names("ls-files", "-z")) if wanted else set()
        self.copies = {name: mode for name, mode in wanted.items() if name not in tracked}
        self._write_agents_git(head, branch)

    def hide_from_agent(self, paths: Iterable[str]) -> None:
        """Keep the agent's `git status` quiet about files whose content is not what git stores."""
        agents = self.git.using(GIT_INDEX_FILE=self.path / ".git" / "index")
        agents("update-index", "-z", "--skip-worktree", "--stdin", stdin=joined(paths))

    def exclude_present_changes(self) -> None:
        """Take what is there now as none of the agent's work, for as long as the agent leaves it alone."""
        deleted, changed = self._differences()
        self._not_work = {path: signature(self.path / path) for path in [*deleted, *changed]}

    def snapshot(self) -> Snapshot:
        """Store the files as a tree. It changes nothing that the agent can see, so it can run at any time."""
        deleted, changed = (
            [path for path in paths if self._is_work(path)] for paths in self._differences(agents_choice=True)
        )
        repositories = [path.rstrip("/") for path in changed if path.endswith("/")]
        changed = [path for path in changed if not path.endswith("/")]
        if not (deleted or changed):
            return Snapshot(self.tree, repositories)
        git = self._on_a_copy_of_the_index()
        if deleted:
            git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(deleted))
        git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=joined(changed))
        return Snapshot(git("write-tree"), repositories)

    def revert(self, tree: str) -> None:
        """Go back to an earlier snapshot, and leave alone what no snapshot holds."""
        now = self.snapshot().tree
        git = self._on_a_copy_of_the_index()
        git("read-tree", now)
        git.run("update-index", "-q", "--refresh", ok=(0, 1))
        git("read-tree", "-m", "-u", now, tree)

    def new_refs(self) -> list[str]:
        """Return the agent's branches, tags and stash that hold commits of its own, and its other worktrees."""
        git_dir = self.path / ".git"
        files = [Path(folder, name) for folder, _, names in os.walk(git_dir / "refs") for name in names]
        refs = {
            str(file.relative_to(git_dir)): read_regular(file, 64).decode(errors="replace").strip() for file in files
        }
        worktrees = [f"the worktree {path.name}" for path in (git_dir / "worktrees").glob("*")]
        return [name for name, commit in refs.items() if commit.isalnum() and not self.git.has(commit)] + worktrees

    def _on_a_copy_of_the_index(self) -> Git:
        return self.git.using(GIT_INDEX_FILE=shutil.copy2(self.index, self.index.with_suffix(".copy")))

    def _is_work(self, path: str) -> bool:
        if path in self._not_work and self._not_work[path] == signature(self.path / path):
            return False
        if path in self.lfs_contents and (self.path / path).is_file() and not (self.path / path).is_symlink():
            return not filecmp.cmp(self.path / path, self.lfs_contents[path], shallow=False)
        return path not in self.copies

    def _differences(self, *, agents_choice: bool = False) -> tuple[Collection[str], Collection[str]]:
        """Return the paths that are gone, and those that may be new or changed."""
        listing = self.git.names("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
        status = dict(zip(listing[1::2], listing[::2], strict=True))
        deleted = {path for path in status if status[path] == "D"}
        changed = {*status.keys() - deleted, *self.git.names("ls-files", "-z", "--others", *self._ignoring())}
        if agents_choice:
            tracked, untracked = self._ignored_files_that_the_agent_chose()
            return deleted | untracked, (changed | tracked) - untracked
        return deleted, changed

    def _ignored_files_that_the_agent_chose(self) -> tuple[set[str], set[str]]:
        """Return the ignored files that it tracks (`git add -f`), and those that it stopped tracking."""
        index = self.path / ".git" / "index"
        current = signature(index)
        if current == self._agents_index or not current or not stat.S_ISREG(current[0]) or index.parent.is_symlink():
            return set(), set()
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        try:
            its = set(self.git.using(GIT_INDEX_FILE=index).names(*listing))
        except GitError:
            return set(), set()
        ours = set(self.git.names(*listing))
        root = self.path.resolve()
        here = {path for path in its - ours if (root / path).parent.resolve() == (root / path).parent}
        return {path for path in here if not (root / path).is_dir()}, ours - its

    def _ignoring(self) -> list[str]:
        return ["--exclude-standard", *(f"--exclude={pattern}" for pattern in [*NEVER_WORK, *self._kept])]

    def _write_agents_git(self, head: str, branch: str | None) -> None:
        """Write the few files that make a clone: `git clone` would take longer than all the rest of a reset."""
        source = self.cache.source
        is_sha256 = source.object_format == "sha256"
        config = [
            f"[core]\n\trepositoryformatversion = {int(is_sha256)}\n\tbare = false\n\tlogallrefupdates = true",
            "[extensions]\n\tobjectformat = sha256" if is_sha256 else "",
            f"[user]\n\tname = {_quoted(source.author_name)}\n\temail = {_quoted(source.author_email)}",
            "[commit]\n\tgpgsign = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false",
        ]
        files = {
            "config": "\n".join(config),
            "HEAD": f"ref: refs/heads/{branch}" if branch else head,
            f"refs/heads/{branch or 'base'}": head,
            "objects/info/alternates": str(self.cache.path / "objects"),
            "info/exclude": "\n".join([*NEVER_WORK, *self._kept, *(f"/{path}" for path in self.copies)]),
        }
        git_dir = self.path / ".git"
        for name, text in files.items():
            (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
        if (self.cache.path / "shallow").exists():
            shutil.copy(self.cache.path / "shallow", git_dir)
        shutil.copy2(self.index, git_dir / "index")  # with its time, by which git knows whose cached status to doubt
        self._agents_index = signature(git_dir / "index")


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
