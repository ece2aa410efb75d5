"""What a gateway such as OpenRouter says that a model call has cost."""

from typing import Any


def gateway_cost_usd(usage: Any) -> float | None:
    """Read the `usage` of a chat completion. With the user's own key behind the gateway, `cost` is only its fee."""
    cost = getattr(usage, "cost", None)
    if isinstance(cost, dict):  # Perplexity
        cost = cost.get("total_cost")
    if not isinstance(cost, int | float):
        return None
    if not getattr(usage, "is_byok", False):
        return float(cost)
    upstream = (getattr(usage, "cost_details", None) or {}).get("upstream_inference_cost")
    return None if upstream is None else float(cost + upstream)
