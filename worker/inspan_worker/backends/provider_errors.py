"""What a provider really answered, found beneath the errors that litellm and Agent Framework wrap around it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.failures import classify, retry_after
from inspan_worker.backends.protocol import AgentError

WINDOW_IS_FULL = re.compile(
    r"context.?(length|window|limit|size)|(prompt|input) (is )?too long|maximum (prompt|input) length"
    r"|exceeds the maximum number of tokens|input tokens exceed|exceeded model token limit",
    re.IGNORECASE,
)


def failure_of(error: BaseException) -> AgentError:
    """Classify a failed model call. litellm rewrites statuses, so its own counts only where nothing else tells."""
    chain = _chain(error)
    for link in reversed(chain):
        if type(link).__name__.endswith("HTTPStatusError"):  # of httpx, or of the fork that openai uses
            response = vars(link)["response"]
            words = _words(response.text) or f"The provider answered {response.status_code}."
            return _classify(words, response.status_code, retry_after(response.headers))

    if missing := next((link for link in chain if isinstance(link, ImportError)), None):  # to litellm, an outage
        return AgentError(f"This provider needs a package that is not installed: {missing}")

    # No connection, or an error inside a stream that began with 200.
    bodies = [link.body for link in chain if hasattr(link, "body") and link.body]
    words = _words(bodies[-1]) if bodies else str(error)
    failure = _classify(words, _status_in(bodies[-1]) if bodies else None)
    if failure.cause != "agent_error":
        return failure
    return classify(words, 400 if "invalid_request" in words else getattr(error, "status_code", 503))


def _classify(words: str, status: int | None, retry_after_s: float | None = None) -> AgentError:
    if status in (None, 400, 413, 422) and WINDOW_IS_FULL.search(words):
        return AgentError(f"The conversation does not fit the context window: {words}", cause="too_large")
    return classify(words, status, retry_after_s=retry_after_s)


def _chain(error: BaseException) -> list[BaseException]:
    """Return an error and all that led to it, the first cause last."""
    chain = [error]
    while cause := getattr(chain[-1], "original_exception", None) or chain[-1].__cause__ or chain[-1].__context__:
        if cause in chain:
            break
        chain.append(cause)
    return chain


def _words(body: Any) -> str:
    """Return the message of an error's body, with its codes."""
    fields = _fields(body)
    if not fields.get("message"):
        return str(body)[:2000]
    codes = [fields.get(name) for name in ("type", "code", "status")]
    if isinstance(metadata := fields.get("metadata"), Mapping):  # OpenRouter quotes the model's maker there
        codes.append(metadata.get("raw"))
    said = ", ".join(dict.fromkeys(str(code) for code in codes if code))
    return f"{fields['message']} ({said})" if said else str(fields["message"])


def _status_in(body: Any) -> int | None:
    code = str(_fields(body).get("code"))
    return int(code) if re.fullmatch(r"[45]\d\d", code) else None


def _fields(body: Any) -> Mapping[str, Any]:
    if isinstance(body, str):
        try:
            body = json.loads(body)
        except ValueError:
            return {}
    if not isinstance(body, Mapping):
        return {}
    return body["error"] if isinstance(body.get("error"), Mapping) else body
