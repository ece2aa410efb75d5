"""What a turn has cost."""

import asyncio
from dataclasses import replace

from inspan_worker.backends import prices
from inspan_worker.backends.protocol import Usage


class Meter:
    def __init__(self) -> None:
        self._counted: list[Usage] = []
        self._corrected = 0

    async def price(self, usage: Usage) -> Usage:
        """Count what was spent, and return it with its cost."""
        if usage.stated_usd is not None:
            return self._settle(usage, usage.stated_usd)
        if usage.cost_usd is None and usage.model:
            usage = replace(usage, cost_usd=await asyncio.to_thread(prices.cost_usd, usage))
        self._counted.append(usage)
        return usage

    def correct(self, sdk_cost_usd: float | None) -> Usage | None:
        """Take the SDK's word for the cost of the calls since its last word, and return the difference."""
        if sdk_cost_usd is None:
            return None
        correction = self._settle(Usage(), sdk_cost_usd)
        return None if is_nothing(correction) else correction

    def _settle(self, usage: Usage, stated_usd: float) -> Usage:
        calls = self._counted[self._corrected :]
        usage = replace(usage, cost_usd=stated_usd - sum(call.cost_usd or 0 for call in calls))
        self._counted[self._corrected :] = [*(replace(call, cost_usd=call.cost_usd or 0) for call in calls), usage]
        self._corrected = len(self._counted)
        return usage

    @property
    def total(self) -> Usage:
        costs = [call.cost_usd for call in self._counted if call.cost_usd is not None]
        return Usage(
            input_tokens=sum(call.input_tokens for call in self._counted),
            output_tokens=sum(call.output_tokens for call in self._counted),
            cost_usd=sum(costs) if costs and len(costs) == len(self._counted) else None,
            model=next((call.model for call in self._counted if call.model), None),
            cache_read_tokens=sum(call.cache_read_tokens for call in self._counted),
            cache_write_tokens=sum(call.cache_write_tokens for call in self._counted),
            is_sum=True,
            hour_cache_write_tokens=sum(call.hour_cache_write_tokens for call in self._counted),
        )


def is_nothing(usage: Usage) -> bool:
    """Whether a total has only confirmed what was counted."""
    has_tokens = usage.input_tokens or usage.output_tokens
    return not has_tokens and usage.cost_usd is not None and abs(usage.cost_usd) < 1e-9
