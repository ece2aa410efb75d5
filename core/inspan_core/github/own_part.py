"""A run's own part of a pull request, between two markers. The rest belongs to people, and to other runs."""

import hashlib
import re
from dataclasses import dataclass

from inspan_core.errors import InspanError
from inspan_core.github.description import Description

MOST_BODY_CHARACTERS = 65_536
MARKERS_CHARACTERS = 300


@dataclass(frozen=True)
class TitleAndBody:
    title: str = ""
    body: str = ""


def rewritten(old: TitleAndBody, description: Description, head: str) -> TitleAndBody:
    """Return `old` itself where the run has nothing new to say. `old` is empty for a new pull request."""
    part = _find(old.body, description.run)
    if part:
        before, after = old.body[: part.start()], old.body[part.end() :]
    else:
        before, after = (f"{old.body}\n\n" if old.body else ""), ""

    # The marker has digests of what was written: GitHub and gh change line ends and escapes on the way back.
    is_title_ours = not old.title or (part is not None and part["title"] == _digest(old.title))
    title = description.title() if is_title_ours else old.title
    whole = _digest(description.title() + description.body(MOST_BODY_CHARACTERS))
    if part and (part["head"], part["text"]) == (head, whole):
        return old

    text = description.body(MOST_BODY_CHARACTERS - MARKERS_CHARACTERS - len(before) - len(after))
    marks = f"head={head} title={_digest(title) if is_title_ours else 'edited'} text={whole}"
    run = description.run
    body = f"{before}<!-- inspan {run} {marks} -->\n{text}\n\n<!-- end of inspan {run} -->{after}"
    if len(body) > MOST_BODY_CHARACTERS:
        raise InspanError("Its text leaves no room for this run. Shorten it, and run `inspan wait` again.")
    return TitleAndBody(title, body)


def head_described(body: str, run: str) -> str | None:
    part = _find(body, run)
    return part["head"] if part else None


def _find(body: str, run: str) -> re.Match[str] | None:
    """A start whose end has been deleted marks nothing: what follows it may be a person's."""
    start = rf"^<!-- inspan {run} head=(?P<head>\w+) title=(?P<title>\w+) text=(?P<text>\w+) -->"
    between = rf"(?:(?!^<!-- inspan {run} ).)*?"
    return re.search(rf"{start}{between}^<!-- end of inspan {run} -->", body, re.MULTILINE | re.DOTALL)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
