"""What GitHub has answered, and how long that says to wait."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, Self

SECONDARY_WAIT_S = 60.0
STATUS_LINE = re.compile(r"HTTP/\S* +([0-9]{3})\b")
SECONDS = re.compile(r"[0-9]{1,12}")


@dataclass(frozen=True)
class GitHubReply:
    status: int
    headers: Mapping[str, str]
    """By their names in lower case."""
    text: str

    @classmethod
    def parse(cls, output: str) -> Self | None:
        """Read the output of `gh api --include`. There is none where gh has not reached GitHub."""
        if not (status := STATUS_LINE.match(output)):
            return None
        head, *body = re.split(r"\r?\n\r?\n", output, maxsplit=1)
        headers = {}
        for line in head.splitlines()[1:]:
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        return cls(int(status[1]), headers, "".join(body))

    @cached_property
    def data(self) -> Any:
        """The body as JSON; None if it is not that."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None

    @property
    def problem(self) -> str:
        """GitHub's words for what is wrong. GraphQL reports its errors with status 200."""
        data = self.data if isinstance(self.data, dict) else {}
        errors = data.get("errors") or []
        messages = list(map(_message, errors if isinstance(errors, list) else [errors]))
        if self.status >= 300:
            messages.insert(0, f"{data.get('message') or 'an error'} (HTTP {self.status})")
        return "; ".join(messages)

    @property
    def next_page(self) -> str | None:
        link = re.search(r'<([^>]+)>;\s*rel="next"', self.headers.get("link", ""))
        return link[1] if link else None

    def limit_wait_s(self, earlier_refusals: int, now: float) -> float | None:
        """Return how long GitHub's docs say to wait, or None if this is no refusal for a rate limit."""
        if self.status not in (200, 403, 429) or not self.problem:
            return None
        if SECONDS.fullmatch(retry_after := self.headers.get("retry-after", "")):
            return float(retry_after)
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and SECONDS.fullmatch(reset):
            with contextlib.suppress(KeyError, ValueError, OverflowError):  # the reset is by GitHub's clock
                now = parsedate_to_datetime(self.headers["date"]).timestamp()
            return max(int(reset) - now, 0) + 1
        if self.status == 429 or re.search("rate limit|submitted too quickly", self.problem, re.I):
            return SECONDARY_WAIT_S * 2.0**earlier_refusals
        return None


def _message(error: Any) -> str:
    if isinstance(error, dict):
        return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")
    return str(error)
