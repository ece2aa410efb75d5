"""A diff as an agent that judges it is shown it."""

import re
import secrets
from collections.abc import Collection
from pathlib import Path

from inspan_core.git.git import Git
from inspan_worker.attempt.briefing import prompt
from inspan_worker.files import vacate
from inspan_worker.prompts import paragraphs

MOST_MESSAGE_BYTES = 90_000  # some programs take it as an argument, which holds 128 KB
LEAST_DIFF_BYTES = 10_000
WHOLE_DIFF = "inspan-review.diff"


def diff_between(git: Git, before: str, after: str, checks: Collection[str] = ()) -> bytes:
    """The checks come first, so that no amount of other changes can push them out of sight."""
    options = ["--find-renames", "--no-ext-diff", "--no-textconv", "--unified=10"]
    patch = git.run("-c", "core.quotePath=false", "diff", *options, before, after).stdout
    paths = set(checks)

    def is_other(section: bytes) -> bool:
        header = section.partition(b"\n")[0].decode(errors="surrogateescape")
        return paths.isdisjoint(header.removeprefix("diff --git a/").split(" b/"))

    return b"".join(sorted(re.split(rb"(?m)^(?=diff --git )", patch), key=is_other))


def with_diff(question: str, diff: bytes, folder: Path) -> str:
    """Return a message with as much of the diff as fits. If that is not all, all is put in the agent's `folder`.

    The work cannot know the mark, and so cannot seem to speak from outside the diff.
    """
    text, rest = shown_within(diff, room_beside(question), folder, WHOLE_DIFF)
    return paragraphs(question, prompt("checks-diff", mark=secrets.token_hex(8), diff=text), rest)


def room_beside(question: str) -> int:
    return max(MOST_MESSAGE_BYTES - len(question.encode()), LEAST_DIFF_BYTES)


def shown_within(diff: bytes, room: int, folder: Path, file_name: str) -> tuple[str, str]:
    """Return as much as fits, and a sentence on where the rest is, if there is any."""
    text = diff.decode(errors="replace").replace("\0", "\ufffd").encode()
    if len(text) <= room:
        return text.decode(), ""
    vacate(folder, file_name).write_bytes(text)
    return text[:room].decode(errors="ignore"), prompt("checks-diff-cut", file=file_name)
