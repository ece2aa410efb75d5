"""The ways in which a turn can end short of an answer, the same for every backend."""

import contextlib
import re
import time
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from inspan_core.errors import InputError, suggest
from inspan_worker.backends.protocol import AgentError, Cause, Failure, Setup, Whose

FINISH_REASONS = {"length": "length", "max_tokens": "length", "content_filter": "refusal", "refusal": "refusal"}
A_WEEK_S = 7 * 24 * 3600
"""For an SDK that insists on a time limit. The real one is the caller's."""
LONGEST_WAIT_S = 60
"""A rate limit that lasts longer ends the turn, so that the caller can do something else meanwhile."""
STATUS = re.compile(r"\b(?:status|error|http|code)\W{1,3}([45]\d\d)\b", re.IGNORECASE)
RETRY_IN = re.compile(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s)(?:econds?)?\b", re.IGNORECASE)


@dataclass(frozen=True)
class ProviderRefusal:
    cause: Cause
    kind: Failure
    """Whether waiting cures it: only a rate limit and a transient error are tried again."""
    whose: Whose
    statuses: Container[int]
    words: str = ""
    """They decide before any status does, since providers use 400, 403 and 429 for several things."""
    hints: str = ""
    """They decide only where a runtime gives no status."""
    advice: str = "{said}"


REFUSALS = (
    ProviderRefusal(
        "no_money",
        "auth",
        "login",
        [402],
        r"credit.balance|insufficient.(quota|credits|balance|funds)|billing.(error|hard.limit|limit|not.active)"
        r"|specified (workspace )?API usage limits|spend(ing)?.(limit|cap)(?! unavailable)|usage_limit_exceeded"
        r"|no quota|\bquota_exceeded|quota exceeded\.|monthly (quota|budget)|budget has been exceeded"
        r"|key limit exceeded"
        # Gemini has OpenAI's sentence for a plain rate limit.
        r"|^(?!.*(gemini|RESOURCE_EXHAUSTED)).*exceeded your current quota",
        advice="The login is out of money: {said}. Add credit, raise its limit, or use another login.",
    ),
    ProviderRefusal(
        "too_large",
        "fatal",
        "workstream",
        [413],
        r"request.too.large|exceeds the maximum allowed number of bytes|(prompt|input) is too long"
        r"|context.length.exceeded|maximum context length",
        advice="The request is too large ever to pass: {said}. Split the task, or use another model.",
    ),
    ProviderRefusal(
        "model_refused",
        "fatal",
        "workstream",
        [404],
        r"model.not.(found|supported|available)|access to (the |this )?model|issue with the selected model"
        r"|(unknown|invalid|unsupported) model|not a valid model|model identifier is invalid|limit: 0, model"
        r"|model\b.{0,80}\b(does not exist|is not (found|supported|available|enabled|allowed))\b(?!.{0,20}\bparam)"
        r"|use (the specified|this) model|must be verified to (use|stream)|DeploymentNotFound"
        r"|not allowed to access model|model_access_denied|not authorized to perform: bedrock:|requires moderation",
        advice="The model was refused: {said}. `inspan models` lists those that this login has.",
    ),
    ProviderRefusal(
        "login_refused",
        "auth",
        "login",
        [401, 403],
        r"API.key.(not valid|invalid|expired)|incorrect API key|organization has been disabled",
        hints=r"not (logged in|authenticated)|authenticat\w+.(failed|error|info)|unauthorized|/login",
        advice="The login was refused: {said}. Log in again, or set a valid key.",
    ),
    ProviderRefusal(
        "rate_limited", "rate_limit", "model", [429], hints=r"rate.?limit|usage limit|too many requests|hit your"
    ),
    ProviderRefusal("outage", "transient", "model", [529], hints=r"overloaded|high demand"),
    ProviderRefusal(
        "outage",
        "transient",
        "login",
        [408, 409, *range(500, 600)],
        hints=r"connect(ion)?.?(error|refused|reset|closed|lost|failed|aborted)|(unable|failed) to connect|ECONN"
        r"|disconnected|socket (hang|closed|connection)|\bstream\b(?![-.])|timed? ?out|server error"
        r"|error sending request|error decoding response body|unexpected EOF",
    ),
)
"""Whose problem each refusal is, and whether waiting cures it. The first that fits counts."""


def classify(message: str, status: int | None = None, *, retry_after_s: float | None = None) -> AgentError:
    """Return the error for a provider's words, with their code if it gave one, and its HTTP status."""
    if not status and (found := STATUS.search(message)):
        status = int(found[1])
    refusal = _refusal(message, status)
    if not refusal:
        return AgentError(message)
    if retry_after_s is None and (found := RETRY_IN.search(message)):
        retry_after_s = float(found[1]) / (1000 if found[2] == "ms" else 1)
    text = refusal.advice.format(said=message if refusal.advice == "{said}" else message.rstrip("."))
    return AgentError(text, refusal.kind, retry_after_s=retry_after_s, cause=refusal.cause, whose=refusal.whose)


def _refusal(message: str, status: int | None) -> ProviderRefusal | None:
    def says(pattern: str) -> bool:
        return bool(pattern and re.search(pattern, message, re.IGNORECASE | re.DOTALL))

    is_outage = status is not None and status >= 500
    by_words = [] if is_outage else [refusal for refusal in REFUSALS if says(refusal.words)]
    by_status = [refusal for refusal in REFUSALS if (status in refusal.statuses if status else says(refusal.hints))]
    return next(iter(by_words + by_status), None)


def denied_everything(runtime: str) -> AgentError:
    """A runtime that may use no tool still answers, and reports success."""
    return AgentError(f"{runtime} was denied every tool that it asked for, so it did no work. Check its permissions.")


def retry_after(headers: Mapping[str, str] | None) -> float | None:
    """OpenAI and Azure give milliseconds beside the standard header, which may be seconds or a date."""
    headers = headers or {}
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def check_provider_options(setup: Setup, known: Collection[str]) -> None:
    for name in setup.options.provider_options:
        if name not in known:
            raise InputError(f"{name!r} is not a provider option of this backend. {suggest(name, sorted(known))}")
