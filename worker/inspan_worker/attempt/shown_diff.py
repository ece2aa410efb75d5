"""A diff in a message to an agent that can only read. What does not fit is left in a file for it."""

from pathlib import Path

from inspan_core.git.git import Git
from inspan_worker.attempt.briefing import prompt
from inspan_worker.files import vacate

MOST_MESSAGE_BYTES = 90_000  # some programs take it as an argument, which holds 128 KB
LEAST_DIFF_BYTES = 10_000


def patch_between(git: Git, before: str, after: str) -> bytes:
    options = ["--find-renames", "--no-ext-diff", "--no-textconv", "--unified=10"]
    return git.run("-c", "core.quotePath=false", "diff", *options, before, after).stdout


def room_beside(question: str) -> int:
    return max(MOST_MESSAGE_BYTES - len(question.encode()), LEAST_DIFF_BYTES)


def shown_within(diff: bytes, room: int, folder: Path, file_name: str) -> tuple[str, str]:
    """Return as much as fits, and a sentence on where the rest is, if there is any."""
    text = diff.decode(errors="replace").replace("\0", "\ufffd").encode()
    if len(text) <= room:
        return text.decode(), ""
    vacate(folder, file_name).write_bytes(text)
    return text[:room].decode(errors="ignore"), prompt("checks-diff-cut", file=file_name)
