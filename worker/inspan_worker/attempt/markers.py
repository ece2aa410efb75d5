"""Finding what is left of a conflict, without taking a file's own lines for markers."""

import json
import re
from collections.abc import Sequence

from inspan_core.ledger.attempt_store import AttemptStore
from inspan_worker.files import read_regular
from inspan_worker.merging.merger import Merge
from inspan_worker.workspace.workspace import Workspace

MARKERS = "^(<<<<<<<|[|]{7}|>>>>>>>) "
MARKED = re.compile(MARKERS.encode(), re.MULTILINE)
RULE = "^=======\r?$"  # which also underlines headings
SIDE_NAME = re.compile("~[0-9a-f]{40}")
"""In the name that git gives to one side of a conflict between a file and a folder."""
MOST_TEXT_BYTES = 64 * 1024 * 1024


class Markers:
    def __init__(self, workspace: Workspace, merged: Merge, store: AttemptStore, *, has_earlier_work: bool) -> None:
        self._workspace = workspace
        self._own_rules: dict[str, int] = json.loads(store.load("rules") or "{}") if has_earlier_work else {}
        """For each file that has been in conflict, how many of its `=======` lines are its own."""
        for path in set(merged.conflicts) - set(self._own_rules):
            self._own_rules[path] = self._count(RULE, merged.tree, path) - self._count("^<<<<<<< ", merged.tree, path)
        if merged.conflicts:
            store.save("rules", json.dumps(self._own_rules))

    def left_in(self, tree: str, parents: Sequence[str], changed: Sequence[str]) -> list[str]:
        """Return the files that still show a conflict."""
        paths = dict.fromkeys([*changed, *self._own_rules])
        marked = [path for path in changed if SIDE_NAME.search(path)]
        marked += [path for path in paths if self._has_new_markers(path, tree, parents)]
        marked += [path for path, own in self._own_rules.items() if self._count(RULE, tree, path) > own]
        return list(dict.fromkeys(marked))

    def _has_new_markers(self, path: str, tree: str, parents: Sequence[str]) -> bool:
        if not MARKED.search(read_regular(self._workspace.path / path, MOST_TEXT_BYTES)):  # which needs no git
            return False
        before = max(self._count(MARKERS, parent, path) for parent in parents)
        return self._count(MARKERS, tree, path) > before

    def _count(self, pattern: str, tree: str, path: str) -> int:
        found = self._workspace.cache.git.maybe("grep", "-hcE", pattern, tree, "--", f":(literal){path}")
        return sum(map(int, (found or "").split()))
