"""inspan inside Microsoft Agent Framework: the fleet as an agent, and litellm as a chat client."""

from typing import TYPE_CHECKING, Any

from inspan_worker import backends

backends.require("microsoft")

from inspan.agent_framework.fleet_agent import FleetAgent  # noqa: E402 - a missing SDK gets its install line first

if TYPE_CHECKING:
    from inspan_worker.backends.microsoft.litellm_chat_client import LiteLLMChatClient

__all__ = ["FleetAgent", "LiteLLMChatClient"]


def __getattr__(name: str) -> Any:
    if name != "LiteLLMChatClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from inspan_worker.backends.microsoft.litellm_chat_client import (
        LiteLLMChatClient,  # litellm takes seconds to import
    )

    return LiteLLMChatClient
