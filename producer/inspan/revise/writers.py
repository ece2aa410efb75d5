"""Who is listened to: the people with write access."""

import time
from collections.abc import Callable

from inspan.revise.live_pull_request import LivePullRequest
from inspan.revise.review_thread import ReviewComment, ReviewThread
from inspan_core.github.access import may_write

KNOWN_WRITER_S = 10
KNOWN_OTHER_S = 600
"""Their comments stay open, and a watch would ask about each of them at every look."""


class Writers:
    def __init__(self, say: Callable[[str], None] = lambda _: None) -> None:
        self._say = say
        self._known: dict[tuple[str, str], tuple[bool, float]] = {}
        """By repository and login: the answer, and until when it is believed."""

    def wrote(self, pull: LivePullRequest, comment: ReviewComment) -> bool:
        if not comment.is_by_person:
            self._say(f"Not listening to {comment.author}, which is no person's account.")
            return False
        who = pull.repository, comment.author
        is_writer, until = self._known.get(who, (False, -1.0))
        if time.monotonic() > until:
            is_writer = self._ask(pull, comment.author)
            self._known[who] = is_writer, time.monotonic() + (KNOWN_WRITER_S if is_writer else KNOWN_OTHER_S)
        return is_writer

    def answered_in(self, pull: LivePullRequest, thread: ReviewThread) -> set[str]:
        """Return the comments that inspan has answered. Anyone can type its marker, so it counts only from these."""
        answers = [comment for comment in thread.comments if comment.answers]
        trusted = [answer for answer in answers if answer.is_by_user or self.wrote(pull, answer)]
        return {comment for answer in trusted for comment in answer.answers}

    def _ask(self, pull: LivePullRequest, login: str) -> bool:
        answer = may_write(pull.gh, pull.repository, login)
        if answer is None:
            self._say(f"Not listening to {login}: GitHub does not show your login who may write to {pull.repository}.")
        elif not answer:
            self._say(f"Not listening to {login}, who has no write access to {pull.repository}.")
        return bool(answer)
