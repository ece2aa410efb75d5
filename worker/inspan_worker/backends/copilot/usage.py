"""What Copilot says that a model call has used."""

from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.protocol import Usage

HOUR_S = 3600


def own_name(model: str) -> str:
    """Return the name under which the price table has a model of Copilot's."""
    return f"github_copilot/{model}"


def usage_of(data: Mapping[str, Any]) -> Usage:
    kinds = ("input", "output", "cacheRead", "cacheWrite")
    tokens_in, tokens_out, read, written = (int(data.get(f"{kind}Tokens") or 0) for kind in kinds)
    model = data.get("model")
    for_an_hour = written if (data.get("cacheTtlSeconds") or 0) >= HOUR_S else 0
    priced_like = own_name(model) if model else None
    return Usage(tokens_in, tokens_out, None, model, read, written, priced_like, hour_cache_write_tokens=for_an_hour)
