"""Secrets in work. None may reach Redis, and no work be lost: so files are saved masked, and cannot land so."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from inspan_core.ledger.attempt_store import AttemptStore
from inspan_worker.process.masker import Masker
from inspan_worker.workspace.workspace import Workspace

PATHS_AT_ONCE = 500


class Leaks:
    def __init__(self, workspace: Workspace, masker: Masker, store: AttemptStore, *, has_earlier_work: bool) -> None:
        self._masker = masker
        self._store = store
        self._trees = workspace.trees
        self._git = workspace.cache.git.using(GIT_LITERAL_PATHSPECS="1")
        self._masked: dict[str, str] = json.loads(store.load("masked") or "{}") if has_earlier_work else {}
        """For each file that had a secret, the blob that was saved in its place."""

    def mask(self, start: str, tree: str) -> str:
        """Return `tree` without the secrets that it has gained since `start`. A value that `start` had is none."""
        git, known = self._git, self._masker.secrets
        if not known:
            return tree
        changed = {file.path: file for file in self._trees.changes(start, tree) if not file.is_deleted}
        if not self._among(list(changed), tree, known):
            return tree
        new_secrets = [secret for secret in known if not self._files_with([secret], start)]
        paths = self._among(list(changed), tree, new_secrets)
        if not paths:
            return tree

        for path in paths:
            masked = Masker(new_secrets).mask_bytes(git.run("cat-file", "blob", changed[path].blob).stdout)
            self._masked[path] = git("hash-object", "-w", "--stdin", stdin=masked)
        self._store.save("masked", json.dumps(self._masked))
        return self._trees.with_files(tree, [replace(changed[path], blob=self._masked[path]) for path in paths])

    def is_masked(self, path: str, blob: str) -> bool:
        """Whether a file is still as it was saved in place of a secret."""
        return self._masked.get(path) == blob

    def _among(self, paths: Sequence[str], tree: str, secrets: Sequence[str]) -> list[str]:
        found = []
        for start in range(0, len(paths), PATHS_AT_ONCE):
            found += self._files_with(secrets, tree, paths[start : start + PATHS_AT_ONCE])
        return found

    def _files_with(self, secrets: Iterable[str], tree: str, paths: Sequence[str] = ()) -> list[str]:
        # On stdin, because every process on the machine can read arguments.
        patterns = os.fsencode("\n".join(secret for secret in secrets if "\n" not in secret))
        if not patterns:
            return []
        found = self._git.names("grep", "-zlFf", "-", tree, "--", *paths, stdin=patterns)
        return [name.removeprefix(f"{tree}:") for name in found]
