"""Codex's errors as ours."""

import time
from collections.abc import Mapping
from typing import Any

from inspan_worker.backends.failures import classify
from inspan_worker.backends.protocol import AgentError, Retry

STATUSES = {
    "badRequest": 400,
    "unauthorized": 401,
    "apiKeySpendLimitExceeded": 402,
    "organizationSpendLimitExceeded": 402,
    "projectSpendLimitExceeded": 402,
    "modelNotFound": 404,
    "contextWindowExceeded": 413,
    "flexUnavailable": 429,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
    "policyCapacityUnavailable": 529,
    "serverOverloaded": 529,
}
"""For the refusals that Codex knows, it gives a name in place of the status."""


def error_of(error: Mapping[str, Any], rate_limits: Mapping[str, Any]) -> AgentError:
    """`rate_limits` is the provider's last word on a subscription's limits."""
    name = error.get("codexErrorInfo")
    status = STATUSES.get(name) if isinstance(name, str) else None
    if isinstance(name, Mapping):
        status = next((fields.get("httpStatusCode") for fields in name.values()), None)
    message = error["message"]
    if details := error.get("additionalDetails"):
        message = details if message.startswith("Reconnecting") else f"{message}: {details}"
    return classify(message, status, retry_after_s=_reset_in_s(rate_limits) if name == "usageLimitExceeded" else None)


def _reset_in_s(rate_limits: Mapping[str, Any]) -> float | None:
    windows = filter(None, [rate_limits.get("primary"), rate_limits.get("secondary")])
    resets = [window["resetsAt"] for window in windows if window["usedPercent"] >= 100 and window.get("resetsAt")]
    return max(0.0, float(max(resets)) - time.time()) if resets else None


class OwnRetries:
    """The retries that Codex makes by itself."""

    def __init__(self) -> None:
        self._was_refused = False

    def after(self, error: AgentError) -> Retry:
        """Raise a login's second refusal in a row. The first retry may come with a refreshed token."""
        refused_before, self._was_refused = self._was_refused, error.kind == "auth"
        if self._was_refused and refused_before:
            raise error
        return Retry.of(error)
