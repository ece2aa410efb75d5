"""Secrets in a draft. None may reach Redis, and no work be lost: so files are saved masked, and cannot land so."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence

from inspan_core.git.git import Git
from inspan_core.ledger.claim import Claim
from inspan_worker.process.masker import Masker
from inspan_worker.workspace.workspace import Workspace

PATHS_AT_ONCE = 500


class Leaks:
    def __init__(self, claim: Claim, workspace: Workspace) -> None:
        self._claim = claim
        self._git = workspace.cache.git.using(GIT_INDEX_FILE=workspace.slot / "masked.index", GIT_LITERAL_PATHSPECS="1")
        self._masked: dict[str, str] = json.loads(claim.recall("masked") or "{}") if claim.earlier else {}
        """For each file that held a secret, the blob that was saved in its place."""

    def mask(self, start: str, tree: str, masker: Masker) -> str:
        """Return `tree` without the secrets that it has gained since `start`."""
        git = self._git
        paths, secrets = _added_secrets(git, start, tree, masker.secrets)
        if not paths:
            return tree
        git("read-tree", tree)
        for path in paths:
            mode, blob, _ = git("ls-files", "--stage", "--", path).split(maxsplit=2)
            masked = Masker(secrets).mask_bytes(git.run("cat-file", "blob", blob).stdout)
            self._masked[path] = git("hash-object", "-w", "--stdin", stdin=masked)
            git("update-index", "--cacheinfo", mode, self._masked[path], path)
        self._claim.annotate(masked=json.dumps(self._masked))
        return git("write-tree")

    def among(self, blobs: Mapping[str, str]) -> list[str]:
        """Return those of these paths whose blob is still the masked one."""
        return [path for path, masked in self._masked.items() if blobs.get(path) == masked]


def _added_secrets(git: Git, before: str, after: str, secrets: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the changed files that hold a secret, and the secrets. A value that the repository had is none."""
    changed = git.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", before, after) if secrets else []

    def holding(values: Iterable[str], tree: str, paths: Sequence[str] = ()) -> list[str]:
        # On stdin, because every process on the machine can read arguments.
        patterns = os.fsencode("\n".join(value for value in values if "\n" not in value))
        found = git.names("grep", "-zlFf", "-", tree, "--", *paths, stdin=patterns) if patterns else []
        return [name.removeprefix(f"{tree}:") for name in found]

    def changed_holding(values: Sequence[str]) -> list[str]:
        batches = (changed[start : start + PATHS_AT_ONCE] for start in range(0, len(changed), PATHS_AT_ONCE))
        return [path for paths in batches for path in holding(values, after, paths)]

    new = [it for it in secrets if not holding([it], before)] if changed_holding(secrets) else []
    return changed_holding(new), new
