"""litellm's table of models, read as a file: importing litellm takes seconds."""

import importlib.util
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from inspan_worker.backends.protocol import Usage

KEPT = re.compile(r"litellm_provider|(input|output)_cost_per_token.*|cache_\w+_input_token_cost.*")
LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
HOUR_WRITE_FACTOR = 2
"""Anthropic's, for a model whose entry lacks that price."""


def facts(model: str) -> dict[str, Any]:
    """Return what is known of a model."""
    return next(_entries(model), {})


def has_price(model: str) -> bool:
    return bool(_rates(model))


def cost_usd(usage: Usage) -> float | None:
    """Return the price of one model call, or None where the model or its tokens are unknown."""
    rates = _rates(usage.model or "") or _rates(usage.priced_like or "")
    if not rates or not (usage.input_tokens or usage.output_tokens):
        return None
    tiers = [(int(found[2]) * 1000, found[1]) for found in map(LONG_CONTEXT.fullmatch, rates) if found]
    _, tier = max([(0, ""), *(tier for tier in tiers if usage.input_tokens > tier[0] and not usage.is_sum)])

    def rate(name: str, otherwise: float) -> float:
        return float(rates.get(name + tier, rates.get(name, otherwise)))

    plain = rate("input_cost_per_token", 0)
    fresh_tokens = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    return (
        fresh_tokens * plain
        + usage.cache_read_tokens * rate("cache_read_input_token_cost", plain)
        + (usage.cache_write_tokens - usage.hour_cache_write_tokens) * rate("cache_creation_input_token_cost", plain)
        + usage.hour_cache_write_tokens * rate("cache_creation_input_token_cost_above_1hr", plain * HOUR_WRITE_FACTOR)
        + usage.output_tokens * rate("output_cost_per_token", plain)
    )


def _rates(model: str) -> dict[str, Any]:
    """The table lists some of a reseller's models without a price. Those have their maker's."""
    return next((entry for entry in _entries(model) if "input_cost_per_token" in entry), {})


def _entries(model: str) -> Iterator[dict[str, Any]]:
    """`openai/gpt-5` is also found as `gpt-5`, and `claude-x-4.5` as `claude-x-4-5`."""
    bare = model.partition("/")[2] or model
    return (_table()[name] for name in (model, bare, bare.replace(".", "-")) if name in _table())


@cache
def _table() -> dict[str, dict[str, Any]]:
    package = importlib.util.find_spec("litellm")
    assert package and package.origin
    models = json.loads(Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())
    kept = set(filter(KEPT.fullmatch, {key for model in models.values() for key in model}))
    resolved = {name: models.get(model.get("alias_of"), {}) | model for name, model in models.items()}
    return {name: {key: model[key] for key in model.keys() & kept} for name, model in resolved.items()}
