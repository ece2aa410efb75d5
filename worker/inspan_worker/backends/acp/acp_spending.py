"""What an agent says that it has spent. The protocol leaves that optional, and each agent says it in its own way."""

from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.protocol import Usage

Json = Mapping[str, Any]
COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")


class AcpSpending:
    def __init__(self, *, sums_usage: bool) -> None:
        self.model: str | None = None
        self.counted_usd = 0.0
        """The part of the session's cost that has been reported."""
        self._sums_usage = sums_usage
        self._session_usd: float | None = None
        self._counted_tokens = [0] * len(COUNTS)
        self._has_counted_calls = False

    def hear(self, update: Json) -> Usage | None:
        """Return the usage of one model call, where an update has it."""
        cost = update.get("cost") or {}
        if cost.get("currency") == "USD":
            self._session_usd = float(cost["amount"])
        if counts := (update.get("_meta") or {}).get("usage"):
            self._has_counted_calls = True
            return self._usage(_tokens(counts), None, self.model, is_sum=False)
        return None

    def end_prompt(self, reply: Json) -> Usage | None:
        """Return what a prompt has spent, unless its calls were counted. Without a word, that is of unknown cost."""
        had_counted_calls, self._has_counted_calls = self._has_counted_calls, False
        if had_counted_calls:
            return None
        counts = reply.get("usage") or {}
        tokens = _tokens(counts)
        if self._sums_usage and counts:
            totals = tokens
            tokens = [max(total - counted, 0) for total, counted in zip(totals, self._counted_tokens, strict=True)]
            self._counted_tokens = totals
            if not any(tokens):
                return None
        if self._session_usd is None:
            return self._usage(tokens, None, self.model, is_sum=True)
        # An agent that gives a cost may give the tokens of only its last call, so they are never priced.
        cost_usd, self.counted_usd = self._session_usd - self.counted_usd, self._session_usd
        if cost_usd > 0:
            return self._usage(tokens, cost_usd, self.model, is_sum=True)
        return self._usage(tokens, None, None, is_sum=True)

    @staticmethod
    def _usage(tokens: list[int], cost_usd: float | None, model: str | None, *, is_sum: bool) -> Usage:
        read, written, cache_read, cache_write = tokens
        if cache_read + cache_write > read:  # against the protocol, some leave the cache out of the input
            read += cache_read + cache_write
        return Usage(read, written, cost_usd, model, cache_read, cache_write, is_sum=is_sum)


def _tokens(counts: Json) -> list[int]:
    return [int(counts.get(name) or 0) for name in COUNTS]
