"""What a thread is told. Whether anything has changed is taken from the ledger, never from the agent's words."""

import re
from collections.abc import Sequence

from inspan.revise.given_feedback import GivenFeedback
from inspan_core.github.markdown import block, code, cut
from inspan_core.ledger.run_view import RunView

MOST_SAID_CHARACTERS = 6000
NUMBER = re.compile(r"^[ \t>*#`-]*\[(\d{1,9})\][*`:.]*[ \t]*", re.MULTILINE)


def why_unanswerable(view: RunView, item: GivenFeedback) -> str | None:
    workstream, branch = view.result[item.workstream], view.work[item.workstream].branch.result
    if workstream.state != "done":
        return f"{workstream.id} is not done"
    if not branch.pushed:
        return f"{branch.branch} is not pushed"
    return None


def answer_text(view: RunView, items: Sequence[GivenFeedback], messages: Sequence[str]) -> str:
    """`items` are of one thread and one workstream, and `messages` its agent's last ones, the oldest first."""
    first = items[0]
    workstream = view.result[first.workstream]
    if view.work[workstream.id].landed == first.earlier_commit:
        lead = f"The agent of {code(workstream.id)} has made no change."
    else:
        proof = "passed its gate" if workstream.verified else "no gate has verified"
        lead = f"The agent of {code(workstream.id)} has made {workstream.commit}, which {proof}."
    said = "\n\n".join(filter(None, (_said_about(item.number, messages) for item in items)))
    if not said and workstream.attempts > first.earlier_attempts:
        said = (workstream.answer or "").strip()
    return f"{lead} It says:\n\n{block(cut(said, MOST_SAID_CHARACTERS))}" if said else lead


def _said_about(number: int, messages: Sequence[str]) -> str:
    r"""
    >>> _said_about(2, ["[1] Renamed.\n\n**[2]** It is needed.", "The gate passes now."])
    'It is needed.'
    """
    for message in reversed(messages):
        _, *parts = NUMBER.split(message)
        paragraphs = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
        if said := paragraphs.get(number, "").strip():
            return said
    return ""
