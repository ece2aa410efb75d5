"""What a pull request has met that no workstream has been given yet, and whose lines each thing is about."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from inspan.changes.local_copy import LocalCopy
from inspan.revise import wording
from inspan.revise.blame import Blame
from inspan.revise.failed_check import read_failed_checks, with_details
from inspan.revise.file_lines import places_in
from inspan.revise.given_feedback import FeedbackKind
from inspan.revise.live_pull_request import LivePullRequest
from inspan.revise.review_thread import read_threads
from inspan.revise.writers import Writers

MOST_CHECKS = 10
"""In one round. More have the same few causes, and are likely to pass after it."""
COMMIT = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True, kw_only=True)
class Feedback:
    kind: FeedbackKind
    subject: str
    causes: list[str]
    title: str
    text: str
    workstream: str | None
    """The one that wrote the lines."""


@dataclass(frozen=True)
class FeedbackReader:
    pull: LivePullRequest
    blame: Blame
    copy: LocalCopy
    given: Collection[tuple[str, str]]
    """The subjects and causes that need no more work."""
    say: Callable[[str], None]

    def threads(self, writers: Writers) -> Iterator[Feedback]:
        for thread in read_threads(self.pull):
            shown = [comment for comment in thread.comments if comment.is_shown]
            new = [comment for comment in shown if not comment.answers and (thread.id, comment.id) not in self.given]
            if thread.is_resolved or not new:
                continue
            answered = writers.answered_in(self.pull, thread)
            causes = [comment.id for comment in new if comment.id not in answered and writers.wrote(self.pull, comment)]
            if not causes:
                continue
            heard = [comment for comment in shown if writers.wrote(self.pull, comment)]
            is_known = self._fetch(thread.commit)
            yield Feedback(
                kind="thread",
                subject=thread.id,
                causes=causes,
                title=f"the thread on {thread.place}",
                text=wording.of_thread(thread, heard, causes),
                workstream=self.blame.workstream_of(thread.commit, [thread.place]) if is_known else None,
            )

    def checks(self, landed_head: str) -> Iterator[Feedback]:
        head = self.pull.head
        is_known = self._fetch(head)
        if is_known and head != landed_head and self.copy.git.contains(landed_head, head):
            self.say(f"The checks of {self.pull.url} are left alone: it does not show {landed_head:.8} yet.")
            return
        failed = [check for check in read_failed_checks(self.pull, self.say) if (check.name, head) not in self.given]
        if len(failed) > MOST_CHECKS:
            self.say(f"{len(failed) - MOST_CHECKS} more failed checks wait for the next round.")
        paths = self.blame.paths(head) if failed and is_known else set()
        for check in failed[:MOST_CHECKS]:
            check = with_details(self.pull, check, self.say)
            annotated = [place for place, _ in check.annotations if place.path in paths]
            named = places_in(f"{check.summary}\n{check.log}", paths)
            yield Feedback(
                kind="check",
                subject=check.name,
                causes=[head],
                title=f"the check {check.name}",
                text=wording.of_check(check, head),
                workstream=self.blame.workstream_of(head, annotated) or self.blame.workstream_of(head, named),
            )

    def _fetch(self, commit: str) -> bool:
        return bool(COMMIT.fullmatch(commit)) and self.copy.fetch(commit)
