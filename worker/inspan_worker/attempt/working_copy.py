"""A workstream's code in a workspace: where it starts, what it has become, and whether that may land."""

import fnmatch
import logging
import threading
from collections.abc import Sequence

from inspan_core.git import bundles, commits
from inspan_core.ledger.claim import Claim, Work
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.briefing import printable, prompt
from inspan_worker.attempt.leaks import Leaks
from inspan_worker.attempt.markers import Markers
from inspan_worker.process.masker import Masker
from inspan_worker.workspace.workspace import Workspace

MOST_PATCH_BYTES = 100_000
GITLINK, DELETED = "160000", "000000"

log = logging.getLogger(__name__)


class WorkingCopy:
    """Starts from the branch's head, with the work of needs on other branches and of earlier attempts merged in."""

    def __init__(self, claim: Claim, workspace: Workspace) -> None:
        self._claim = claim
        self.workspace = workspace
        self._git = workspace.cache.git
        self._commits = commits.Commits(workspace.cache)
        earlier, tips = claim.earlier, claim.tips(elsewhere=True)
        workspace.cache.require(claim.head, *tips, *([earlier.commit] if earlier and earlier.commit else []))

        self._parents = self._commits.independent([claim.head, *tips])
        merged = self._commits.merge(*self._parents)
        self._start_tree = merged.tree
        self._start = self._parents[0]
        if self._parents[1:]:
            self._start = self._commits.make(merged.tree, self._parents, "Merge the work that this builds on\n")
        if earlier and earlier.commit:
            merged = self._commits.merge(earlier.commit, *(set(self._parents) - set(earlier.parents)))
        self.conflicts = merged.conflicts
        self._tree = merged.tree
        self._markers = Markers(claim, workspace, merged)
        self._leaks = Leaks(claim, workspace)
        self._stranded: list[str] = []
        self._looking = threading.RLock()
        workspace.reset(merged.tree, self._start)

    @property
    def is_empty(self) -> bool:
        return self._tree == self._start_tree

    def look(self) -> str:
        """Read the files, and return their tree."""
        with self._looking:
            contents = self.workspace.contents()
            self._tree, self._stranded = contents.tree, contents.stranded
            return contents.tree

    def revert(self, tree: str) -> None:
        with self._looking:
            if self.look() != tree:
                self.workspace.revert(tree)

    def patch(self) -> str:
        patch = self._git.run("diff", "--stat", "--patch", self._start_tree, self._tree).stdout
        return patch[:MOST_PATCH_BYTES].decode(errors="replace") + "\n[Read the rest.]" * bool(patch[MOST_PATCH_BYTES:])

    def work(self, answer: str, masker: Masker) -> Work:
        with self._looking:
            if self.is_empty:
                return Work(None, self._start, self._parents)
            self._tree = self._leaks.mask(self._start_tree, self._tree, masker)
            message = commits.message(self._claim.spec, answer, self._claim.lease.run, self._claim.backend)
            commit = self._commits.make(self._tree, self._parents, message)
            bundle = bundles.small(self._git, dict.fromkeys([commit, self._start]), self._parents)
            return Work(commit, self._start, self._parents, message, bundle)

    def objection(self) -> Outcome | None:
        """Return why this work cannot land, whatever its gate says."""
        listing = [] if self.is_empty else self._git.names("diff-tree", "-r", "-z", self._start_tree, self._tree)
        modes, blobs = {}, {}
        for header, path in zip(listing[::2], listing[1::2], strict=True):
            _, modes[path], _, blobs[path], _ = header.split()
        stranded = self._stranded + [f"{path} is a submodule" for path in modes if modes[path] == GITLINK]
        if present := [path for path in modes if modes[path] != DELETED]:
            stranded += [f"{path} is a Git LFS file" for path in self.workspace.lfs_files(present)]
        if stranded:
            return self.strand(f"a change cannot travel in a bundle: {_some(list(dict.fromkeys(stranded)))}")
        if self.is_empty and (refs := self.workspace.refs_aside()):
            return self.strand(f"it left its work on {_some(refs)}, and not in the working directory")
        if leaks := self._leaks.among(blobs):
            return Outcome("again", f"it holds a secret, in {_some(leaks)}", prompt("secret", paths=_some(leaks)))
        if protected := [path for path in modes if _matches(path, self._claim.spec.protect)]:
            paths = _some(protected)
            return Outcome("again", f"it changes protected paths: {paths}", prompt("protected", paths=paths))
        if not self.is_empty and (marked := self._markers.left_in(self._tree, self._parents, present)):
            paths = _some(marked)
            return Outcome("again", f"it leaves conflict markers in {paths}", prompt("conflicts", paths=paths))
        return None

    def strand(self, why: str) -> Outcome:
        """Fail, and keep the files where they are, since Redis cannot."""
        claim = self._claim
        kept = self.workspace.retire(f"{claim.lease.run}-{claim.spec.id}-{claim.number}")
        return Outcome("fail", f"{why.rstrip('.')}. Its workspace is kept on {claim.lease.holder.name}, in {kept}")

    def keep_in_cache(self, commit: str) -> None:
        """Where Redis is gone, a branch in the cache keeps `inspan prune` from removing the work."""
        branch = f"unsaved/{self._claim.lease.run}-{commit:.10}"
        self._git("update-ref", f"refs/heads/{branch}", commit)
        log.warning("The work of %s is on %s in %s", self._claim.spec.id, branch, self.workspace.cache.path)


def _matches(path: str, patterns: Sequence[str]) -> bool:
    forms = (form for pattern in patterns for form in (pattern, pattern.removeprefix("**/")))
    return any(
        path == form or fnmatch.fnmatchcase(path, form) or fnmatch.fnmatchcase(path, f"{form}/*") for form in forms
    )


def _some(names: Sequence[str]) -> str:
    return printable(", ".join(names[:20])) + (f" and {len(names) - 20} more" if names[20:] else "")
