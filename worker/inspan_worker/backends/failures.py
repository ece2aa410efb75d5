"""The ways in which a turn can end short of an answer, the same for every backend."""

import re
from collections.abc import Collection, Mapping

from inspan_core.errors import InputError, suggest
from inspan_worker.backends.protocol import AgentError, Setup

FINISH_REASONS = {"length": "length", "max_tokens": "length", "content_filter": "refusal", "refusal": "refusal"}
A_WEEK_S = 7 * 24 * 3600
"""For an SDK that insists on a time limit. The real one is the caller's."""
LONGEST_WAIT_S = 60
"""A rate limit that lasts longer ends the turn, so that the caller can do something else meanwhile."""
STATUS = re.compile(r"\b(?:status|error|http|code)\W{1,3}([45]\d\d)\b", re.IGNORECASE)
SIGNS = {
    401: re.compile(r"not (logged in|authenticated)|authenticat\w+ (failed|error|info)|unauthorized|/login", re.I),
    429: re.compile(r"rate.?limit|usage limit|too many requests|hit your limit", re.I),
    503: re.compile(
        r"connection|disconnected|socket|\bstream\b(?!-)|timed? ?out|overloaded|high demand|server error", re.I
    ),
}


def classify(message: str, status: int | None = None, *, retry_after_s: float | None = None) -> AgentError:
    """Return the error for an HTTP status; or, where a runtime gives only words, for the status that they suggest."""
    if not status and (found := STATUS.search(message)):
        status = int(found[1])
    status = status or next((status for status, sign in SIGNS.items() if sign.search(message)), 400)
    if status in (401, 403):
        return AgentError(f"The login was refused: {message.rstrip('.')}. Log in again, or set a valid key.", "auth")
    if status == 429:
        return AgentError(message, "rate_limit", retry_after_s=retry_after_s)
    if status in (408, 409) or status >= 500:
        return AgentError(message, "transient", retry_after_s=retry_after_s)
    return AgentError(message)


def denied_everything(runtime: str) -> AgentError:
    """A runtime that may use no tool still answers, and reports success."""
    return AgentError(f"{runtime} was denied every tool that it asked for, so it did no work. Check its permissions.")


def retry_after(headers: Mapping[str, str] | None) -> float | None:
    try:
        return float((headers or {})["retry-after"])
    except (KeyError, ValueError):
        return None


def check_provider_options(setup: Setup, known: Collection[str]) -> None:
    for name in setup.options.provider_options:
        if name not in known:
            raise InputError(f"{name!r} is not a provider option of this backend. {suggest(name, sorted(known))}")
