"""The message of a workstream's one commit. It tells of all its turns, not only of the last."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from inspan_core.job.spec import MOST_TITLE_CHARACTERS, Spec
from inspan_core.run.work import WorkNotes

MOST_TURN_CHARACTERS = 4000
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
TRAILER = re.compile(r"^(?:[A-Za-z][\w-]*|BREAKING CHANGE): +\S.*(?:\n[ \t]+\S.*)*", re.MULTILINE)
BY_SOMEONE = re.compile(r"[\w-]+-by: ", re.IGNORECASE)
PATCH_DIVIDER = re.compile(r"^---(?=\s|$)", re.MULTILINE)  # to `git interpret-trailers` a message ends there
CONVENTIONAL = re.compile(r"[a-z][\w./-]*(\(.+\))?!?: \S|\[?[A-Z]+-\d+\b")
TITLE = re.compile(r"\w\S*( \S+)+(?<![.:!?,;*])")
NOT_A_SUBJECT = re.compile(r"(fixup|squash|amend)! |(wip|te?mp)\b|Merge ", re.IGNORECASE)


@dataclass(frozen=True)
class Parts:
    subject: str = ""
    body: str = ""
    trailers: Sequence[str] = ()


def after_turn(notes: WorkNotes, commits: Sequence[str], answer: str) -> WorkNotes:
    """Add what an agent has said: in the messages of its own commits, the oldest first, and in its last message."""
    answer = answer.strip()
    if answer in notes.summaries and not notes.message_was_refused:  # as when only its gate was left
        answer = ""
    said = _of_answer(answer, expects_subject=notes.message_was_refused and not commits)
    written = [_of_commit(message) for message in commits]
    trailers = [trailer for parts in (*written, said) for trailer in parts.trailers]
    subjects = [parts.subject for parts in (*written, said) if parts.subject and not NOT_A_SUBJECT.match(parts.subject)]
    bodies = [parts.body for parts in written if parts.body]

    if notes.message_was_refused and subjects:
        new_body = bodies or ([said.body] if said.subject and said.body else [])
        notes = replace(notes, subject=subjects[0], paragraphs=new_body or notes.paragraphs)
        notes = replace(notes, message_was_refused=False, rewritten=commits[0] if commits else answer)
    else:
        is_repair = notes.summaries and not notes.aside
        subject = notes.subject or ("" if is_repair else next(iter(subjects), ""))
        others = "\n".join(f"- {other}" for other in dict.fromkeys(subjects) if other != subject)
        turn = "\n\n".join(filter(None, [*(bodies or [said.body]), others]))[:MOST_TURN_CHARACTERS]
        notes = replace(notes, subject=subject, paragraphs=_adding(notes.paragraphs, turn))
    trailers = [trailer for trailer in [*notes.trailers, *trailers] if not trailer.lower().startswith("inspan-")]
    return replace(notes, trailers=list(dict.fromkeys(trailers)), summaries=_adding(notes.summaries, answer))


def variants(notes: WorkNotes) -> Iterator[WorkNotes]:
    """Yield what to offer a hook: all of it; that wrapped; and only what the agent has written for the hook."""
    yield notes
    yield replace(notes, paragraphs=[_wrapped(text) for text in notes.paragraphs])
    if notes.rewritten:
        parts = _of_commit(notes.rewritten)
        yield replace(notes, paragraphs=[parts.body] if parts.body else [], trailers=list(parts.trailers))


def _wrapped(text: str) -> str:
    """Agents write a paragraph as one long line, which many hooks refuse."""
    return "\n".join(textwrap.fill(line, MOST_TITLE_CHARACTERS, break_on_hyphens=False) for line in text.split("\n"))


@dataclass(frozen=True)
class CommitMessage:
    """All of it that does not come from the agent."""

    spec: Spec
    run: str
    backend: str
    """Empty where no agent has written it."""
    signed_off_by: str

    def text(self, notes: WorkNotes) -> str:
        spec = self.spec
        subject, paragraphs = spec.title, notes.paragraphs
        if notes.subject and (notes.rewritten or not spec.description):
            subject = notes.subject
        elif notes.subject not in ("", subject):
            paragraphs = [notes.subject, *paragraphs]
        trailers = [f"Refs: #{spec.issue}"] if spec.issue else []
        trailers += notes.trailers
        trailers += [f"Inspan-Run: {self.run}", f"Inspan-Workstream: {spec.id}"]
        if self.backend:
            trailers.append(f"Inspan-Backend: {self.backend}")
        if self.signed_off_by:
            trailers.append(f"Signed-off-by: {self.signed_off_by}")
        body = [PATCH_DIVIDER.sub(" ---", text) for text in paragraphs]
        return CONTROLS.sub("", "\n\n".join([subject, *body, "\n".join(dict.fromkeys(trailers))]) + "\n")


def _of_commit(message: str) -> Parts:
    text, trailers = _split_trailers(message.strip())
    subject, _, body = text.partition("\n")
    return Parts(subject.strip(), body.strip(), trailers)


def _of_answer(answer: str, *, expects_subject: bool) -> Parts:
    """Most last messages are prose. The first line is a subject only where it is shaped like one."""
    text, trailers = _split_trailers(answer)
    first, blank_line, body = text.partition("\n\n")
    is_one_line = first and "\n" not in first
    is_title = blank_line and len(first) <= MOST_TITLE_CHARACTERS and TITLE.fullmatch(first)
    is_conventional = len(first) <= 2 * MOST_TITLE_CHARACTERS and CONVENTIONAL.match(first)
    if is_one_line and (is_title or is_conventional or expects_subject):
        return Parts(first, body.strip(), trailers)
    return Parts("", text, trailers)


def _split_trailers(message: str) -> tuple[str, list[str]]:
    """As in git, trailers such as Signed-off-by may share their paragraph with other lines, such as `Closes #1`."""
    text, _, last = message.replace("\r\n", "\n").rpartition("\n\n")
    trailers = TRAILER.findall(last)
    rest = "\n".join(filter(None, TRAILER.sub("", last).split("\n")))
    if text and trailers and (not rest or any(BY_SOMEONE.match(trailer) for trailer in trailers)):
        return f"{text.rstrip()}\n\n{rest}".rstrip(), trailers
    return message, []


def _adding(texts: Sequence[str], new: str) -> list[str]:
    """A text that the new one repeats is not needed any more."""
    if not new or new in texts:
        return list(texts)
    return [*(text for text in texts if text not in new), new]
