"""An agent that gives up, and one that ends its turn with nothing done."""

import re
import textwrap

from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.briefing import prompt

BLOCKED = re.compile(r"^(?:#+ +)?(?:[*_`]*BLOCKED:[*_`]*|[*_]+BLOCKED[*_]+:|(?<=# )BLOCKED$)((?s:.*))", re.MULTILINE)
"""Models dress the word in Markdown. Indented or in a list, it is as likely a name in their code."""
MOST_QUOTED_CHARACTERS = 1000


def why_blocked(answer: str) -> str | None:
    """Return the words with which an agent gives up, if it does."""
    found = BLOCKED.search(answer.strip())
    if not found:
        return None
    return _quoted(found[1]) or _quoted(answer)


def blocked(why: str) -> Outcome:
    return Outcome.of("fail", "blocked", f"its agent gave up: {why}")


def no_change(answer: str, store: AttemptStore) -> Outcome:
    """A first turn often ends with a plan or a question, so the agent is asked once more."""
    text = "it made no change, and `expect` is `changes`"
    if answer.strip():
        text += f". It said: {_quoted(answer)}"
    was_asked = store.load("asked_for_a_change")
    store.save("asked_for_a_change", "" if was_asked else "yes")
    if was_asked:
        return Outcome.of("fail", "no_change", text)
    return Outcome.of("again", "no_change", text, prompt("no-change"))


def _quoted(words: str) -> str:
    """Cut between words, since half of a secret would not be masked."""
    return textwrap.shorten(words[: 2 * MOST_QUOTED_CHARACTERS], MOST_QUOTED_CHARACTERS, break_on_hyphens=False)
