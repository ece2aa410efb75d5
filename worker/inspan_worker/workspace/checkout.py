"""A directory of files that the worker sets to a tree, and reads a tree back from.

The worker uses the cache as its git directory, with an index of its own. The `.git` inside is the agent's.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inspan_core.git.git import Git, joined
from inspan_core.git.git_cache import GitCache
from inspan_core.globs import ignore_lines
from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import remove
from inspan_worker.workspace.agents_git import AgentsGit
from inspan_worker.workspace.agents_index import AgentsIndex, read_agents_index
from inspan_worker.workspace.clone_files import CloneFiles
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.prepared_files import PreparedFiles

NEVER_WORK = ("__pycache__/", ".venv/")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    repositories: list[str]
    """Nested repositories, which no tree can hold."""


class Checkout:
    def __init__(
        self,
        cache: GitCache,
        path: Path,
        index: Path,
        settings: RunSettings,
        clone_files: CloneFiles,
        branch: str | None,
    ) -> None:
        self.cache = cache
        self.path = path
        self.index = index
        self.settings = settings
        self.agents_git = AgentsGit(cache, path, clone_files, branch)
        config = clone_files.config | {"core.ignoreCase": "false"}  # or a rename of case would be no change
        self.git = Git(path, cache.git.env).using(GIT_WORK_TREE=path, GIT_INDEX_FILE=index).configured(config)
        self.tree = ""
        self.has_attributes = False
        """With them, even a fresh checkout can differ from its tree, as in line ends."""
        self.copies: dict[str, int] = {}
        self.lfs_contents: dict[str, Path] = {}
        self._clone = clone_files.clone
        self._kept = ignore_lines(settings.keep)
        self._prepared = PreparedFiles(path)

    def reset(self, tree: str, head: str) -> None:
        """Hold `tree` as a fresh clone would, and nothing else but `keep` paths. What differs from `head` is staged."""
        self.path.mkdir(parents=True, exist_ok=True)
        remove(self.agents_git.path)
        is_used = self.index.exists()
        if is_used:  # first, since git would obey a .gitattributes that the last user left
            self._clean()
        if self.git.run("read-tree", "--reset", "-u", tree).stderr:  # it could not remove a submodule's folder
            self._clean()
        self._check_out_again_if_attributes_differ(is_used=is_used)
        self.tree = tree
        self._prepared, self.lfs_contents = PreparedFiles(self.path), {}
        wanted = self.settings.copies.get(self.cache.source.key, {})
        tracked = set(self.git.names("ls-files", "-z")) if wanted else set()
        self.copies = {name: mode for name, mode in wanted.items() if name not in tracked}
        self.agents_git.write(head, self.index, self._excluded())

    def make_index_anew(self) -> None:
        """The files stay as they are."""
        remove(self.index)
        self.git("read-tree", self.tree)
        self.git.run("update-index", "-q", "--refresh", ok=(0, 1))

    def show(self, tree: str, head: str) -> None:
        """Have the agent's git show the files, which hold `tree`, as staged on `head`."""
        git = self._on_a_copy_of_the_index()
        git("read-tree", "--reset", tree)
        git.run("update-index", "-q", "--refresh", ok=(0, 1))
        if not self.agents_git.is_whole:
            remove(self.agents_git.path)
            self.agents_git.write(head, self.index, self._excluded())
        self.agents_git.point(head, self._index_copy)
        self.hide_lfs_contents()

    def hide_lfs_contents(self) -> None:
        """Keep the agent's `git status` quiet about files whose content is not what git stores."""
        if present := [name for name in self.lfs_contents if os.path.lexists(self.path / name)]:
            agents = self.git.using(GIT_INDEX_FILE=self.agents_git.index)
            agents("update-index", "-z", "--skip-worktree", "--stdin", stdin=joined(present))

    def exclude_present_changes(self) -> None:
        """Take what is there now as none of the agent's work, for as long as the agent leaves it alone."""
        deleted, changed = self._differences()
        self._prepared = PreparedFiles(self.path, [*deleted, *changed])

    def snapshot(self) -> Snapshot:
        """Store the files as a tree. It changes nothing that the agent can see, so it can run at any time."""
        its = self._agents_index()
        gone, touched = self._differences()
        deleted = list(filter(self._is_work, {*gone, *its.untracked}))
        changed = list(filter(self._is_work, {*touched, *its.staged} - {*gone, *its.untracked}))
        repositories = [path.rstrip("/") for path in changed if path.endswith("/")]
        changed = [path for path in changed if not path.endswith("/")]
        if not (deleted or changed):
            return Snapshot(self.tree, repositories)
        git = self._on_a_copy_of_the_index()
        as_staged = its.staged.intersection(changed) - touched  # whose status on disk is as it was
        if deleted or as_staged:
            git("update-index", "-z", "--force-remove", "--stdin", stdin=joined([*deleted, *as_staged]))
        git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=joined(changed))
        for path in its.executable.keys() & as_staged:
            git("update-index", f"--chmod={'+' if its.executable[path] else '-'}x", "--", path)
        return Snapshot(git("write-tree"), repositories)

    def revert(self, tree: str) -> None:
        """Go to an earlier snapshot, and leave alone what no snapshot holds."""
        now = self.snapshot().tree
        git = self._on_a_copy_of_the_index()
        git("read-tree", now)
        git.run("update-index", "-q", "--refresh", ok=(0, 1))
        git("read-tree", "-m", "-u", now, tree)

    def staged_besides(self, tree: str) -> list[str]:
        """Return the paths in which the agent's index differs from a tree."""
        if not self.agents_git.has_changed_index:
            return []
        agents = self.git.using(GIT_INDEX_FILE=self.agents_git.index)
        return agents.names("diff-index", "-z", "--cached", "--name-only", tree)

    def given_files(self) -> GivenFiles:
        tracked, submodules = set(), {}
        for entry in self.git.names("ls-files", "-z", "--stage"):
            details, _, name = entry.partition("\t")
            if details.startswith("160000 "):
                submodules[name] = details.split()[1]
            else:
                tracked.add(name)
        return GivenFiles(self.path, tracked, self.copies.keys(), submodules)

    def matching(self, globs: Iterable[str]) -> list[str]:
        """Return the tracked files that match."""
        patterns = (f"--exclude={pattern}" for pattern in ignore_lines(globs))
        return self.git.names("ls-files", "-z", "--cached", "--ignored", *patterns)

    @property
    def _index_copy(self) -> Path:
        return self.index.with_suffix(".copy")

    def _on_a_copy_of_the_index(self) -> Git:
        return self.git.using(GIT_INDEX_FILE=shutil.copy2(self.index, self._index_copy))

    def _clean(self) -> None:
        self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in self._kept))

    def _check_out_again_if_attributes_differ(self, *, is_used: bool) -> None:
        """Attributes decide the bytes of each file, but git rewrites only the files whose blobs have changed."""
        rules = [self._clone.attributes, *(f"{name}={value}" for name, value in self._clone.config.items())]
        if b".gitattributes\0" in self.index.read_bytes():
            rules.append(self.git("ls-files", "--stage", ":(glob)**/.gitattributes"))
        self.has_attributes = any(rules)
        record, now = self.index.with_suffix(".attributes"), os.fsencode("\n".join(rules))
        if record.exists() and record.read_bytes() == now:
            return
        if is_used:
            for name in self.git.names("ls-files", "-z"):
                remove(self.path / name)
            self.git("checkout-index", "--all", "--force", "--index")
        record.write_bytes(now)

    def _is_work(self, path: str) -> bool:
        if self._prepared.is_unchanged(path):
            return False
        if path in self.lfs_contents and (self.path / path).is_file() and not (self.path / path).is_symlink():
            return not filecmp.cmp(self.path / path, self.lfs_contents[path], shallow=False)
        return path not in self.copies

    def _differences(self) -> tuple[set[str], set[str]]:
        """Return the paths that are gone, and those that may be new or changed."""
        listing = self.git.names("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
        status = dict(zip(listing[1::2], listing[::2], strict=True))
        excluded = [f"--exclude={pattern}" for pattern in [*NEVER_WORK, *self._kept]]
        if own_rules := self.agents_git.changed_ignore_rules():
            self.index.with_suffix(".exclude").write_bytes(own_rules)
            excluded.append(f"--exclude-from={self.index.with_suffix('.exclude')}")
        new = self.git.names("ls-files", "-z", "--others", "--exclude-standard", *excluded)
        deleted = {path for path in status if status[path] == "D"} | self._renamed_by_case(new)
        return deleted, {*status.keys() - deleted, *new}

    def _renamed_by_case(self, new: Iterable[str]) -> set[str]:
        """Return the old names of these files. A disk that ignores case still finds a file by its old name."""
        folded = {path.casefold() for path in new}
        if not (folded and self.cache.ignores_case):
            return set()
        return {path for path in self.git.names("ls-files", "-z") if path.casefold() in folded}

    def _agents_index(self) -> AgentsIndex:
        if not self.agents_git.has_changed_index:
            return AgentsIndex()
        return read_agents_index(self.git, self.agents_git.index, self.tree, [*NEVER_WORK, *self._kept])

    def _excluded(self) -> list[str]:
        return [*NEVER_WORK, *self._kept, *(f"/{path}" for path in self.copies)]
