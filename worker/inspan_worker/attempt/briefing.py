"""What an agent is told. The words are in prompts/."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from inspan_core.job.spec import Spec
from inspan_core.ledger.claim import Claim, Need
from inspan_worker import prompts

NEEDS_CHARACTERS = 60_000

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


def instructions(spec: Spec, *, takes_tools: bool, read_only: bool) -> str:
    if read_only:
        return prompt("read-only")
    return paragraphs(
        prompt("instructions"),
        prompt("expect-answer" if spec.expect == "answer" or not spec.has_repo else "expect-changes"),
        prompt("gates", gates=" and ".join(f"`{gate}`" for gate in spec.gates)) if spec.gates else "",
        prompt("protect", paths=", ".join(spec.protect)) if spec.protect else "",
        prompt("facts-tool" if takes_tools else "facts-file"),
    )


def opening(claim: Claim, background: str, news: str) -> str:
    """Return the first message of an attempt. A conversation that is resumed has heard the task already."""
    go_on = prompt("continue") if (claim.has_conversation or claim.earlier) and not claim.feedback else ""
    return paragraphs("" if claim.has_conversation else paragraphs(claim.spec.task, background), go_on, news)


def background(claim: Claim, notes: str) -> str:
    return paragraphs(_needs(claim.needs), notes)


def news(claim: Claim, conflicts: Sequence[str]) -> str:
    """Return why the work has come back, and what the user has said."""
    return paragraphs(
        claim.feedback,
        prompt("conflicts", paths=printable(", ".join(conflicts))) if conflicts else "",
        note(claim),
    )


def note(claim: Claim) -> str:
    return prompt("note", note=claim.note) if claim.note else ""


def _needs(needs: Sequence[Need]) -> str:
    if not needs:
        return ""
    share = NEEDS_CHARACTERS // len(needs)
    reports = [
        paragraphs(
            f"## {need.id}", _cut(need.answer, share), _cut("\n".join(f"- {fact}" for fact in need.facts), share)
        )
        for need in needs
    ]
    return prompt("needs", reports=paragraphs(*reports))


def printable(paths: str) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(paths).decode(errors="backslashreplace")


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut short]"


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
