"""A copy of what an attempt starts from, as far as Redis could not bring that back to a damaged cache.

Merges and given-back stashes are made on this machine, and the first checkpoint replaces the earlier work.
"""

import shutil
from collections.abc import Sequence
from typing import IO

from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_worker.attempt.start import Start
from inspan_worker.workspace.workspace import Workspace


class StartCopy:
    def __init__(self, workspace: Workspace, start: Start, given_back: Sequence[str]) -> None:
        self._git = workspace.cache.git
        self._path = workspace.folder / "start.bundle"
        self._commit = ""
        if start.parents == [start.commit] and start.merge.tree == start.tree and not given_back:
            return
        self._commit = Commits(workspace.cache).make(start.merge.tree, [start.commit], "Start\n")
        with (
            bundles.write(self._git, [self._commit, *given_back], start.parents) as bundle,
            self._path.open("wb") as copy,
        ):
            shutil.copyfileobj(bundle, copy)

    def restore(self) -> None:
        """Call this when the cache has the start's parents again."""
        if self._commit:
            bundles.restore(self._git, self._commit, self._find, set())

    def _find(self, commit: str) -> IO[bytes] | None:
        return self._path.open("rb") if commit == self._commit else None
