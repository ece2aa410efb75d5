"""Feedback in words for an agent. Whatever comes from GitHub is quoted, and cut to a length."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from inspan.revise.failed_check import FailedCheck
from inspan.revise.review_thread import ReviewComment, ReviewThread
from inspan_worker.process.excerpt import end_of, left_out
from inspan_worker.process.plain_text import without_escapes
from inspan_worker.prompts import fill, paragraphs

PROMPTS = Path(__file__).with_name("prompts")
MOST_NEW_CHARACTERS = 66_000
"""Of a thread's new comments together. GitHub takes 65,536 in one."""
MOST_EARLIER_CHARACTERS = 8000
MOST_HUNK_CHARACTERS = 2000
MOST_SUMMARY_CHARACTERS = 4000
MOST_ANNOTATION_CHARACTERS = 500


def of_thread(thread: ReviewThread, heard: Sequence[ReviewComment], new: Collection[str]) -> str:
    """`heard` are the comments that an agent may read, and `new` the ids of those that it is to answer."""
    earlier = paragraphs(*(_said(comment, "wrote earlier") for comment in heard if comment.id not in new))
    latest = paragraphs(*(_said(comment, "writes") for comment in heard if comment.id in new))
    unheard = "Comments by people without write access are left out." if len(heard) < len(thread.comments) else ""
    comments = paragraphs(unheard, end_of(earlier, MOST_EARLIER_CHARACTERS), _start_of(latest, MOST_NEW_CHARACTERS))
    hunk = _quoted(end_of(thread.hunk, MOST_HUNK_CHARACTERS))
    return fill(PROMPTS, "thread", place=thread.place, commit=thread.commit[:10], hunk=hunk, comments=comments)


def of_check(check: FailedCheck, commit: str) -> str:
    annotations = [f"{place}: {_start_of(text, MOST_ANNOTATION_CHARACTERS)}" for place, text in check.annotations]
    parts = [_start_of(check.summary, MOST_SUMMARY_CHARACTERS), "\n".join(annotations), check.log]
    evidence = _quoted(paragraphs(*parts)) or "GitHub has no more about it."
    return fill(PROMPTS, "check", name=check.name, commit=commit[:10], evidence=evidence)


def note(items: Mapping[int, str]) -> str:
    numbered = paragraphs(*(f"[{number}] {text}" for number, text in items.items()))
    return fill(PROMPTS, "note", items=numbered, number=min(items))


def task(pull_request_number: int, items: Mapping[int, str]) -> str:
    return fill(PROMPTS, "task", number=pull_request_number, note=note(items))


def _said(comment: ReviewComment, verb: str) -> str:
    return f"{'An agent' if comment.answers else comment.author} {verb}:\n{_quoted(comment.text)}"


def _quoted(text: str) -> str:
    return textwrap.indent(without_escapes(text).strip("\n"), "> ", lambda _: True)


def _start_of(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n{left_out(len(text) - most)}"
