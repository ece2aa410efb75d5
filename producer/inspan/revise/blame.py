"""Which workstream wrote the lines at some places."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from inspan.revise.file_lines import FileLines
from inspan_core.git.git import Git

BLAME = ("blame", "--porcelain", "--no-ignore-revs-file", "--no-textconv")
BLAMED_LINE = re.compile(r"^([0-9a-f]{40,64}) \d+ \d+", re.MULTILINE)
LOG = ("log", "--no-show-signature", "--no-follow", "--no-patch")
TRAILERS = "--format=%H %(trailers:key=Inspan-Run,key=Inspan-Workstream,separator=%x20)"
OF_WORKSTREAM = re.compile(r"^(\w+) Inspan-Run: (\S+) Inspan-Workstream: (\S+)$", re.MULTILINE)


@dataclass(frozen=True)
class Blame:
    git: Git
    run: str
    start: str
    """Where the run's branch began."""
    workstreams: Collection[str]
    """Those that can be given more to do on that branch."""

    def paths(self, commit: str) -> set[str]:
        return {path for path, _, _ in self.git.entries(commit)}

    def workstream_of(self, commit: str, places: Sequence[FileLines]) -> str | None:
        """Return the one that wrote most of these lines, as `commit` has them. Of two such, the first."""
        by_commit = self._workstreams_by_commit(commit) if places else {}
        written = [by_commit.get(source) for place in places for source in self._sources(commit, place)]
        counts = Counter(filter(None, written))
        return max(counts, key=counts.__getitem__, default=None)

    def _workstreams_by_commit(self, commit: str) -> dict[str, str]:
        log = self.git.maybe(*LOG, TRAILERS, f"{self.start}..{commit}", "--") or ""
        return {
            source: workstream
            for source, run, workstream in OF_WORKSTREAM.findall(log)
            if run == self.run and workstream in self.workstreams
        }

    def _sources(self, commit: str, place: FileLines) -> list[str]:
        """Return the commit of each line; none where git does not know the place."""
        if place.last_line is None or place.removed_text is not None:
            return self._last_change(commit, place)
        lines = f"-L{place.first_line},{place.last_line}"
        return BLAMED_LINE.findall(self.git.maybe(*BLAME, lines, commit, "--", place.path) or "")

    def _last_change(self, commit: str, place: FileLines) -> list[str]:
        removing = [f"-S{place.removed_text}"] if place.removed_text else []
        options = ["-1", "--no-merges", "--format=%H", *removing, f"{self.start}..{commit}"]
        return (self.git.maybe(*LOG, *options, "--", f":(top,literal){place.path}") or "").split()
