"""Agent Framework itself. Where it is missing, the error has the line that installs it."""

from inspan_worker import backends

backends.require(backends.AGENT_FRAMEWORK_BACKEND)

import agent_framework as af  # noqa: E402

__all__ = ["af"]
