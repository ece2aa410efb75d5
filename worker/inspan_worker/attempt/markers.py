"""Finding what is left of a conflict in a draft, without taking a file's own lines for markers."""

import json
import re
from collections.abc import Sequence

from inspan_core.git.commits import Merged
from inspan_core.ledger.claim import Claim
from inspan_worker.files import read_regular
from inspan_worker.workspace.workspace import Workspace

MARKERS = "^(<<<<<<<|>>>>>>>) "
MARKED = re.compile(MARKERS.encode(), re.MULTILINE)
RULE = "^=======\r?$"  # which also underlines headings
ASIDE = re.compile("~[0-9a-f]{40}")
MOST_TEXT_BYTES = 64 * 1024 * 1024


class Markers:
    def __init__(self, claim: Claim, workspace: Workspace, merged: Merged) -> None:
        self._workspace = workspace
        self._rules: dict[str, int] = json.loads(claim.recall("rules") or "{}") if claim.earlier else {}
        """For each file that has been in conflict, how many of its `=======` lines are its own."""
        for path in set(merged.conflicts) - set(self._rules):
            self._rules[path] = self._count(RULE, merged.tree, path) - self._count("^<<<<<<< ", merged.tree, path)
        if merged.conflicts:
            claim.annotate(rules=json.dumps(self._rules))

    def left_in(self, tree: str, parents: Sequence[str], changed: Sequence[str]) -> list[str]:
        """Return the files that still show a conflict: by markers, or by the name that git gave to one side."""
        marked = [path for path in changed if ASIDE.search(path)]
        for path in dict.fromkeys([*changed, *self._rules]):
            if MARKED.search(read_regular(self._workspace.path / path, MOST_TEXT_BYTES)):
                now, *before = (self._count(MARKERS, it, path) for it in [tree, *parents])
                marked += [path] if now > max(before) else []
        marked += [path for path, most in self._rules.items() if self._count(RULE, tree, path) > most]
        return list(dict.fromkeys(marked))

    def _count(self, pattern: str, tree: str, path: str) -> int:
        found = self._workspace.cache.git.maybe("grep", "-hcE", pattern, tree, "--", f":(literal){path}")
        return sum(map(int, (found or "").split()))
