"""A file that both sides have changed, and what the rules that need no tool make of it."""

from dataclasses import dataclass

from inspan_core.git.commits import BASE, OURS, THEIRS, Stages
from inspan_core.git.git import GITLINK
from inspan_worker.merging import hunks, pins
from inspan_worker.merging.hunks import Hunk
from inspan_worker.merging.joining import join
from inspan_worker.merging.objects import NewFile
from inspan_worker.merging.rules import Rule

REGULAR = ("100644", "100755")
SNIFFED_BYTES = 8000
"""Git takes a file for binary if it has a NUL in so many."""


@dataclass(frozen=True)
class ContestedFile:
    path: str
    rule: Rule
    stages: Stages
    whole: Hunk
    """Its three versions. One that is missing is empty."""
    by_git: bytes
    """What git has made of them, with long markers."""
    is_misplaced: bool

    @property
    def mode(self) -> str | None:
        """None where no rule applies, because the sides disagree on more than the contents."""
        if self.is_misplaced or not self._is_on_both_sides:
            return None
        landed, work = self.stages[OURS].mode, self.stages[THEIRS].mode
        if landed not in REGULAR or work not in REGULAR:
            return None
        if BASE not in self.stages:
            return work if work == landed else None
        return work if landed == self.stages[BASE].mode else landed

    def joined(self) -> NewFile | None:
        """Return it as its text rule merges it, if that can."""
        only_additions = self.rule.how == "additions"
        if self.rule.how not in ("union", "additions") or not self.mode or not hunks.has_hunks(self.by_git):
            return None
        if only_additions and BASE not in self.stages:  # two new files of one name are two answers to one question
            return None
        if hunks.has_long_rule(self._all_versions):
            return None
        content = join(self.path, hunks.split(self.by_git), self.whole, only_additions=only_additions)
        return None if content is None else NewFile(self.mode, content)

    def for_tool(self) -> NewFile:
        assert self.mode
        return NewFile(self.mode, pins.starting_point(self.path, self.whole, hunks.split(self.by_git)))

    def for_agent(self) -> NewFile | None:
        """Return it with labelled markers. None is to leave it as git has."""
        sides = [self.stages[stage] for stage in (THEIRS, OURS) if stage in self.stages]
        if not sides or any(side.mode == GITLINK for side in sides):
            return None
        mode = self.mode or sides[0].mode
        if hunks.has_hunks(self.by_git):
            return NewFile(mode, hunks.relabelled(self.by_git))
        if not self._is_on_both_sides:
            return None
        if self.mode and not self.rule.is_text and not self._is_binary:
            return NewFile(mode, hunks.marked(hunks.as_one_hunk(self.whole)))
        if self._is_binary or mode not in REGULAR:  # git keeps the landed one, and the work's would be in no commit
            return NewFile(mode, self.whole.work)
        return None

    @property
    def _is_on_both_sides(self) -> bool:
        return OURS in self.stages and THEIRS in self.stages

    @property
    def _is_binary(self) -> bool:
        return any(b"\0" in text[:SNIFFED_BYTES] for text in (self.whole.landed, self.whole.base, self.whole.work))

    @property
    def _all_versions(self) -> bytes:
        return self.whole.landed + self.whole.base + self.whole.work
