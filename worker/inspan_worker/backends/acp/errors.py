"""A provider's refusal, as agents pass it on: in an error of the protocol, or as if it were the answer."""

import json
import re

from acp import RequestError

from inspan_worker.backends.failures import STATUS, classify
from inspan_worker.backends.protocol import AgentError
from inspan_worker.backends.tools import clip

STATUS_BY_CODE = {-32000: 401, -32003: 402, -32004: 503}
"""The protocol's codes for a missing login, a quota that is used up and an overloaded provider."""
LEADING_STATUS = re.compile(r"([45]\d\d)\b")
OPENING = re.compile(r"\s*\[?(?:API Error|Error|Ran into this error): ")
LONGEST_ERROR = 2000


def of_request(error: RequestError) -> AgentError:
    said = str(error).removeprefix("Internal error").removeprefix(": ")
    words = f"{said} {_details(error.data)}".strip() or str(error)
    # Gemini's code is the HTTP status, but it is also 500 for whatever has none.
    is_status = error.code != 500 and error.code in range(400, 600)
    status = error.code if is_status else STATUS_BY_CODE.get(error.code)
    return classify(clip(words, LONGEST_ERROR), status or _status(words))


def of_notice(notice: str) -> AgentError:
    words = OPENING.sub("", notice, count=1).strip()
    return classify(clip(words, LONGEST_ERROR), _status(words))


def in_answer(answer: str) -> AgentError | None:
    """An answer may well be about an error. It is one if it is short, opens as one, and names an HTTP status."""
    opening = OPENING.match(answer)
    if opening and len(answer) <= LONGEST_ERROR and _status(answer[opening.end() :]):
        return of_notice(answer)
    return None


def _status(words: str) -> int | None:
    found = LEADING_STATUS.match(words) or STATUS.search(words)
    return int(found[1]) if found else None


def _details(data: object) -> str:
    if isinstance(data, dict):
        data = data.get("details") or data.get("message") or data
    if not data:
        return ""
    return data if isinstance(data, str) else json.dumps(data)
