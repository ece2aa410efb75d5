"""Making room in a history that a provider has refused as too large. It takes no model call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from inspan_worker.backends.protocol import AgentError
from inspan_worker.backends.tools import clip

SHORT_OUTPUT_CHARS = 400
Message = TypeVar("Message")


@dataclass(frozen=True)
class MessageForm(Generic[Message]):
    """How to read and change one backend's messages. One with the role `tool` holds the output of one call."""

    role: Callable[[Message], str]
    output: Callable[[Message], str]
    with_output: Callable[[Message, str], Message]


def make_room(history: list[Message], form: MessageForm[Message], failure: AgentError) -> bool:
    """Make the history smaller if that may cure the failure, and say whether it did. What the user said stays."""
    return failure.cause == "too_large" and (
        _shorten_older_outputs(history, form) or _drop_older_replies(history, form)
    )


def _shorten_older_outputs(history: list[Message], form: MessageForm[Message]) -> bool:
    long = [
        index
        for index, message in enumerate(history)
        if form.role(message) == "tool" and len(form.output(message)) > 2 * SHORT_OUTPUT_CHARS
    ]
    for index in long[: (len(long) + 1) // 2]:
        history[index] = form.with_output(history[index], clip(form.output(history[index]), SHORT_OUTPUT_CHARS))
    return bool(long)


def _drop_older_replies(history: list[Message], form: MessageForm[Message]) -> bool:
    """A reply goes together with the results of its calls."""
    replies = [index for index, message in enumerate(history) if form.role(message) == "assistant"]
    if len(replies) < 2:
        return False
    kept_from = replies[len(replies) // 2]
    history[:kept_from] = [message for message in history[:kept_from] if form.role(message) == "user"]
    return True
