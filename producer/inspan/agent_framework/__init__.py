"""inspan inside Microsoft Agent Framework: the fleet as an agent, and litellm as a chat client."""

from typing import TYPE_CHECKING, Any

from inspan.agent_framework.fleet_agent import FleetAgent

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
