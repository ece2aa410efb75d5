"""A workspace: a reused checkout, with its submodules, Git LFS files and copied files."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inspan_core.git.filters import filtered
from inspan_core.git.git import GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.globs import Globs
from inspan_core.run.branch import Branch
from inspan_core.run.outcome import Outcome
from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import read_regular, remove, signature, vacate
from inspan_worker.held_lease import Stop
from inspan_worker.in_use import using
from inspan_worker.workspace.checkout import NEVER_WORK, Checkout
from inspan_worker.workspace.clone_files import CloneFiles
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.pool import Purpose, borrow, note_run
from inspan_worker.workspace.prepared_files import PreparedFiles, files_below
from inspan_worker.workspace.saved_setups import SavedSetups, place_for
from inspan_worker.workspace.siblings import Siblings
from inspan_worker.workspace.submodules import submodules
from inspan_worker.workspace.trees import Trees

LFS_POINTER = re.compile(rb"version https://git-lfs.*\noid sha256:([0-9a-f]{64})\n", re.DOTALL)
SETTING = re.compile(r"""^(?:export )?\s*"?(\w+)"?\s*[=:] *["']?([^\s"']+)""", re.MULTILINE)


@dataclass(frozen=True)
class Contents:
    tree: str
    outside_tree: list[str]
    """Changes that no tree can have, each in words."""


class Workspace:
    def __init__(self, cache: GitCache, folder: Path, purpose: Purpose, branch: Branch, settings: RunSettings) -> None:
        self.cache = cache
        self.folder = folder
        self.path = folder / cache.source.name
        self.purpose = purpose
        self.branch = branch
        self._settings = settings
        self._clone_files = CloneFiles.of(cache, branch)
        self._top = Checkout(cache, self.path, folder / "top.index", settings, self._clone_files, branch.name)
        self.clone = self._clone_files.clone
        self.agents_git = self._top.agents_git
        self.trees = Trees(cache.git, folder / "trees.index")
        lent = cache.folder / folder.relative_to(cache.folder).parts[0]  # siblings may put `folder` deeper
        self.setups = SavedSetups(lent, self.path, settings)
        self._in_use = lent / "in-use"
        self._loan = signature(self._in_use)
        self._inode: int | None = None
        self._generation = 0
        self.quarantine = folder / "checkpoint.objects"
        self._cleanup = ExitStack()
        self._submodules: list[Checkout] = []
        self._unfilled: dict[Path, PreparedFiles] = {}
        """The submodules that inspan has no source for. Setup may fill them."""

    @classmethod
    @contextmanager
    def borrowed(cls, cache: GitCache, purpose: Purpose, branch: Branch, settings: RunSettings) -> Iterator[Self]:
        siblings = Siblings.of(settings, cache.source)

        def has_been_set_up(folder: Path) -> bool:
            return place_for(folder, settings).exists()

        with borrow(cache.folder, purpose, has_been_set_up if settings.setup_inputs else None) as folder:
            if purpose == "agent":
                note_run(folder, cache.run_blobs.run)
            workspace = cls(cache, siblings.room_in(folder), purpose, branch, settings)
            try:
                with workspace._cleanup, siblings.linked(workspace.path, folder):
                    workspace._cleanup.callback(remove, workspace.quarantine)
                    yield workspace
            except (GitError, OSError):
                workspace.require_present()
                raise

    def reset(self, tree: str, head: str) -> None:
        self._remove_locks()
        self._generation = self.cache.generation
        try:
            self.setups.set_aside()
            if not self._top.index.exists():  # so nothing says which of the files are the last user's
                remove(self.path)
            self._top.reset(tree, head)
        except (GitError, OSError, ValueError):  # it is damaged, or the last user left what git cannot undo
            self.setups.forget()
            for path in [self.path, *self.folder.glob("top.*")]:
                remove(path)
            self._top.reset(tree, head)
        self._inode = self.path.stat().st_ino
        self._submodules, self._unfilled = [], {}
        self._fill(self._top, self.branch.start)
        for name, mode in self._top.copies.items():
            path = vacate(self.path, name)
            path.touch(mode)
            path.write_bytes(self.cache.run_blobs.file(self.cache.source.key, name))

    def require_present(self) -> None:
        """Call this after reading the files or gating them. What is left of a deleted workspace says nothing."""
        if self.is_deleted:
            raise Stop(self.deletion)

    @property
    def deletion(self) -> Outcome:
        return Outcome.of("excused", "rebuilt", f"its workspace {self.path} was deleted")

    @property
    def is_deleted(self) -> bool:
        """Also in part: what a deletion has yet to reach must not pass for the agent's work."""
        if self._inode is None:  # it has yet to be filled, or has been retired
            return False
        found = signature(self.path)
        return not (found and found[1] == self._inode and signature(self._in_use) == self._loan)

    @property
    def has_lost_objects(self) -> bool:
        """Whether its cache has been mended or removed under it."""
        return self.cache.generation != self._generation or not all(map(Path.is_dir, self.borrowed_objects()))

    def mend(self) -> None:
        """Make again all that the worker needs to read the files, and leave those alone. Mend the cache first."""
        self._remove_locks()
        remove(self.quarantine)
        for checkout in [self._top, *self._submodules]:
            checkout.make_index_anew()

    @property
    def may_skip_setup(self) -> bool:
        return bool(self._settings.setup_inputs) and not self.setups.is_one_in_place

    def setup_inputs(self) -> list[str]:
        """Return the tracked and copied files that `workspace.setup_inputs` finds."""
        globs = self._settings.setup_inputs
        copies = list(filter(Globs(globs).matches, self._top.copies)) if self._top.copies else []
        return [*self._top.matching(globs), *copies]

    def given_files(self) -> GivenFiles:
        return self._top.given_files()

    def exclude_present_changes(self) -> None:
        """Call this after setup: what inspan and setup put here is not the agent's work."""
        for checkout in [self._top, *self._submodules]:
            if self._settings.setup or checkout.has_attributes or self.cache.ignores_case:
                checkout.exclude_present_changes()
        self._unfilled = {path: PreparedFiles(path, files_below(path)) for path in self._unfilled}

    def contents(self) -> Contents:
        self.require_present()
        CloneFiles.of(self.cache, self.branch)  # git would take a missing file of ignore rules for an empty one
        top = self._top.snapshot()
        outside_tree = [f"{path} is a nested repository" for path in top.repositories]
        changed = []
        for path, prepared in self._unfilled.items():
            if not all(map(prepared.is_unchanged, prepared.names | files_below(path))):
                changed.append(path)
        for submodule in self._submodules:
            if submodule.path.is_dir() and submodule.path.resolve().is_relative_to(self.path.resolve()):
                snapshot = submodule.snapshot()
                if snapshot.repositories or snapshot.tree != submodule.tree:
                    changed.append(submodule.path)
        outside_tree += [f"{path.relative_to(self.path)} is a submodule" for path in changed]
        self.require_present()
        return Contents(top.tree, outside_tree)

    def revert(self, tree: str) -> None:
        self._top.revert(tree)

    def tree_in(self, worktree: Path, commit: str) -> str:
        """Return the files of another worktree of the agent's, which is on that commit."""
        index = self.folder / "worktree.index"
        git = replace(self._top.git, cwd=worktree).using(GIT_WORK_TREE=worktree, GIT_INDEX_FILE=index)
        git("read-tree", commit)
        excluded = [f":(exclude,glob)**/{name}**" for name in NEVER_WORK]
        git.run("add", "--all", "--ignore-errors", "--", ".", *excluded, ok=(0, 1))
        return git("write-tree")

    def show(self, tree: str, head: str) -> None:
        self._top.show(tree, head)

    def staged_besides(self, tree: str) -> list[str]:
        return self._top.staged_besides(tree)

    def users_checkouts(self) -> list[Path]:
        """Return the submitter's own copies of the code, as far as they are on this machine."""
        return [path for path in map(Path, self.branch.source.checkouts) if os.path.exists(path)]

    def borrowed_objects(self) -> list[Path]:
        return [checkout.cache.path / "objects" for checkout in [self._top, *self._submodules]]

    def copied_settings(self) -> dict[str, str]:
        """Return the NAME=value lines of the files of `workspace.copy`, which may be secrets."""
        names = self._top.copies
        texts = (read_regular(self.path / name, 1024 * 1024).decode(errors="replace") for name in names)
        return {name: value for text in texts for name, value in SETTING.findall(text)}

    def filtered(self, paths: list[str]) -> dict[str, str]:
        """Return those of these changed paths that have a clean filter, or had one when the workspace was set up."""
        has_rules = self._top.has_attributes or self.clone.local_attributes
        if not paths or not (has_rules or any(path.endswith(".gitattributes") for path in paths)):
            return {}
        git = self._top.git.configured({"core.attributesFile": str(self._clone_files.all_attributes)})
        return filtered(git, paths, self.clone.filters, "--cached") | filtered(git, paths, self.clone.filters)

    def retire(self, name: str) -> Path:
        """Take the files out of the pool, for a person to look at."""
        kept = self.cache.folder / "kept" / name
        kept.parent.mkdir(exist_ok=True)
        remove(self._top.index)
        self.setups.forget()
        self._inode = None
        return self.path.rename(kept)

    def _remove_locks(self) -> None:
        """Only this workspace's user runs git on its indexes, so these are of a git that was killed."""
        for lock in self.folder.glob("*.lock"):
            if lock != self.path:
                remove(lock)

    def _fill(self, checkout: Checkout, base: str) -> None:
        """Put in what a tree only points to."""
        self._fill_lfs_files(checkout, base)
        for name, commit, source in submodules(checkout, base):
            path = vacate(checkout.path, name)
            path.mkdir()
            if source is None:
                self._unfilled[path] = PreparedFiles(path)
                continue
            cache = self.cache.of_submodule(source)
            self._cleanup.enter_context(using(cache.folder))
            cache.require(commit)
            index = self.folder / f"submodule-{len(self._submodules)}.index"
            remove(index)
            submodule = Checkout(cache, path, index, replace(self._settings, copies={}), self._clone_files, None)
            submodule.reset(cache.git("rev-parse", f"{commit}^{{tree}}"), commit)
            self._submodules.append(submodule)
            self._fill(submodule, commit)

    def _fill_lfs_files(self, checkout: Checkout, base: str) -> None:
        if not checkout.has_attributes:
            return
        for name in checkout.git.names("ls-files", "-z", ":(attr:filter=lfs)"):
            pointer = LFS_POINTER.match(read_regular(checkout.path / name, 1024))
            if pointer and (content := checkout.cache.lfs_object(pointer[1].decode(), base)):
                shutil.copyfile(content, checkout.path / name)
                checkout.lfs_contents[name] = content
        checkout.hide_lfs_contents()
