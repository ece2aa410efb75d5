"""Who is listened to: the people with write access. An `author_association` such as MEMBER does not prove that."""

import time
from collections.abc import Callable
from urllib.parse import quote

from inspan.revise.live_pull_request import LivePullRequest
from inspan.revise.review_thread import ReviewComment, ReviewThread
from inspan_core.github.gh import GitHubError, GitHubLimitError

MAY_WRITE = ("admin", "maintain", "write")
KNOWN_WRITER_S = 10
KNOWN_OTHER_S = 600
"""Their comments stay open, and a watch would ask about each of them at every look."""


class Writers:
    def __init__(self, say: Callable[[str], None] = lambda _: None) -> None:
        self._say = say
        self._known: dict[str, tuple[bool, float]] = {}
        """By the path that was asked: the answer, and until when it is believed."""

    def wrote(self, pull: LivePullRequest, comment: ReviewComment) -> bool:
        if not comment.is_by_person:
            self._say(f"Not listening to {comment.author}, which is no person's account.")
            return False
        path = f"{pull.repository_path}/collaborators/{quote(comment.author, safe='')}/permission"
        may_write, until = self._known.get(path, (False, -1.0))
        if time.monotonic() > until:
            may_write = self._ask(pull, path, comment.author)
            self._known[path] = may_write, time.monotonic() + (KNOWN_WRITER_S if may_write else KNOWN_OTHER_S)
        return may_write

    def answered_in(self, pull: LivePullRequest, thread: ReviewThread) -> set[str]:
        """Return the comments that inspan has answered. Anyone can type its marker, so it counts only from these."""
        answers = [comment for comment in thread.comments if comment.answers]
        trusted = [answer for answer in answers if answer.is_by_user or self.wrote(pull, answer)]
        return {comment for answer in trusted for comment in answer.answers}

    def _ask(self, pull: LivePullRequest, path: str, login: str) -> bool:
        try:
            if pull.gh.rest("GET", path)["permission"] in MAY_WRITE:
                return True
        except GitHubError as error:
            if isinstance(error, GitHubLimitError) or error.status not in (403, 404):
                raise
            if error.status == 403:
                self._say(f"Not listening to {login}, whose access your login may not see. {error}")
                return False
        self._say(f"Not listening to {login}, who has no write access to {pull.owner}/{pull.name}.")
        return False
