"""What one Claude process has spent: call by call while its stream shows them all, and else by its own totals.

The stream has no output tokens for a subagent's calls, and nothing of those that compact or that serve a tool.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from inspan_worker.backends import prices
from inspan_worker.backends.protocol import Usage

COUNT = r"([\d.]+[kmb]?)"
MODEL_LINE = re.compile(rf"{COUNT} input, {COUNT} output, {COUNT} cache read, {COUNT} cache write")
COST_LINE = re.compile(r"cost:\s+\$([\d.]+)(.*)")
UNITS = {"k": 10**3, "m": 10**6, "b": 10**9}


@dataclass(frozen=True)
class Tokens:
    fresh: int = 0
    output: int = 0
    read: int = 0
    written: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(getattr(self, kind) + count for kind, count in vars(other).items()))

    def beyond(self, other: "Tokens") -> "Tokens":
        return Tokens(*(max(0, getattr(self, kind) - count) for kind, count in vars(other).items()))

    def usage(self, model: str | None) -> Usage:
        return Usage(self.fresh + self.read + self.written, self.output, None, model, self.read, self.written)


@dataclass(frozen=True)
class Total:
    """Claude's own count since its process began."""

    tokens: Tokens
    cost_usd: float | None
    """None where Claude does not know a model. It then names a price all the same."""

    @classmethod
    def of_result(cls, result: Mapping[str, Any]) -> Self:
        models = result.get("modelUsage") or {}
        fields = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        tokens = Tokens(*(sum(spent.get(field) or 0 for spent in models.values()) for field in fields))
        is_priced = all(_is_known(model, spent.get("costBasis")) for model, spent in models.items())
        return cls(tokens, result.get("total_cost_usd") if is_priced else None)

    @classmethod
    def of_text(cls, text: str) -> Self | None:
        """Read what `/cost` shows. Its figures are rounded, and the result has the exact ones."""
        cost = COST_LINE.search(text)
        if not cost:
            return None
        tokens = sum((Tokens(*map(_count, counts)) for counts in MODEL_LINE.findall(text)), Tokens())
        return cls(tokens, None if "unknown" in cost[2] else float(cost[1]))


class ClaudeSpending:
    def __init__(self, *, can_ask: bool) -> None:
        """`can_ask` says that whoever reads the stream asks Claude for its total whenever `wants_total`."""
        self.wants_total = False
        self._can_ask = can_ask
        self._goes_by_totals = False
        self._tokens = Tokens()
        self._stated_usd = 0.0
        self._model: str | None = None
        self._guessed: set[str] = set()
        """The models that were priced like another."""

    def call(self, message: Mapping[str, Any]) -> Iterator[Usage]:
        """Count a model call that has ended."""
        usage, model = message["usage"], message["model"]
        self._model = model
        if self._goes_by_totals:  # a total may have held it already
            self.wants_total = True
            return
        fields = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        tokens = Tokens(*(usage.get(field) or 0 for field in fields))
        self._tokens += tokens
        for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        yield replace(tokens.usage(model), hour_cache_write_tokens=for_an_hour, priced_like=self._stand_in(model))
        if usage.get("speed") == "fast":  # which has prices of its own
            self.note_unseen_calls()

    def compaction(self, metadata: Mapping[str, Any]) -> Iterator[Usage]:
        """Where Claude cannot be asked, take the history for read from the cache, and the summary for the output."""
        self.note_unseen_calls()
        if self._model and not self._can_ask:
            usage = {
                "cache_read_input_tokens": metadata.get("pre_tokens"),
                "output_tokens": metadata.get("post_tokens"),
            }
            yield from self.call({"model": self._model, "usage": usage})

    def note_unseen_calls(self) -> None:
        if self._can_ask:
            self._goes_by_totals = self.wants_total = True

    def note_tool_result(self) -> None:
        """A tool that calls a model has done so by now."""
        self.wants_total = self.wants_total or self._goes_by_totals

    def interim(self, total: Total | None) -> Iterator[Usage]:
        """Take the total that was wanted, or None if Claude gave none."""
        self.wants_total = False
        if total and self._goes_by_totals:
            yield self._since_counted(total)
        elif self._goes_by_totals or (total and total.cost_usd is None):
            yield Usage(model=self._model)  # of unknown cost

    def final(self, total: Total) -> Iterator[Usage]:
        """Take the total with which a turn ends, also one that has failed."""
        self.wants_total = self._goes_by_totals = False
        if total.tokens != Tokens():
            yield self._since_counted(total)

    def _since_counted(self, total: Total) -> Usage:
        more = total.tokens.beyond(self._tokens)
        self._tokens += more
        usage = replace(more.usage(self._model), is_sum=True)
        if total.cost_usd is not None:
            stated_usd, self._stated_usd = total.cost_usd - self._stated_usd, total.cost_usd
            return replace(usage, stated_usd=stated_usd)
        if more == Tokens() and not self._guessed:
            return replace(usage, cost_usd=0)
        return usage  # at the table's price, or else of unknown cost

    def _stand_in(self, model: str) -> str | None:
        """Claude's default model is often newer than litellm's table. Its total says whether Claude knows it."""
        family = re.search(r"claude-[a-z]+", model)
        if not family or prices.has_price(model):
            return None
        if model not in self._guessed:
            self._guessed.add(model)
            self.wants_total = self._can_ask
        return f"{family[0]}-latest"


def _is_known(model: str, cost_basis: str | None) -> bool:
    """An older claude binary gives no basis."""
    return cost_basis != "unknown" if cost_basis else "claude" in model


def _count(rounded: str) -> int:
    return round(float(rounded.rstrip("kmb")) * UNITS.get(rounded[-1], 1))
