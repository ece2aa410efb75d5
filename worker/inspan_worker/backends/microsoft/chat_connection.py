"""Which chat client the `microsoft` backend uses: the worker's own, OpenAI's, Azure's, or litellm for the rest."""

import asyncio
import pkgutil
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import agent_framework as af
import openai
from agent_framework_openai import OpenAIChatCompletionClient

from inspan_core.errors import InputError, UnfitError
from inspan_worker.backends.importing import IMPORTING
from inspan_worker.backends.microsoft.info import MODEL_VARIABLE
from inspan_worker.backends.protocol import Setup
from inspan_worker.backends.route import Route, find_route
from inspan_worker.backends.schemas import response_format

AZURE_API_VERSION = "2024-10-21"
PLAIN_CHAT_MODELS = re.compile(r"(gpt-4(o|\.1)?|gpt-5(\.[12])?)(-mini|-nano)?(-[\d-]+)?")
"""These need no Responses API and nothing sent back, so they are spared litellm's import: 1.6 s and 200 MB."""


async def _no_list() -> list[str]:
    raise InputError("The chat client in INSPAN_CHAT_CLIENT cannot list its models.")


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class ChatConnection:
    client: af.SupportsChatGetResponse[Any]
    model: str | None
    options: dict[str, Any] = field(default_factory=dict)
    models: Callable[[], Awaitable[list[str]]] = _no_list
    close: Callable[[], Awaitable[None]] = _nothing
    gives_finish_reason: bool = False
    """Whether a reply without one was cut off. The framework takes the end of any stream for the end of the reply."""


class Layered(af.FunctionInvocationLayer[Any], af.ChatMiddlewareLayer[Any], af.BaseChatClient[Any]):
    """Adds the tool loop to a raw client, whose agent would else answer without running a tool."""

    def __init__(self, raw: Any) -> None:
        super().__init__()
        self.raw = raw

    def _inner_get_response(self, *, messages: Any, stream: bool, options: Any, **_: Any) -> Any:
        return self.raw.get_response(messages, stream=stream, options=options)


def connect(setup: Setup, *, with_tools: bool) -> ChatConnection:
    """This blocks, on imports and certificates."""
    if target := setup.environ.get("INSPAN_CHAT_CLIENT"):
        own = users_own(target, "get_response")
        layered = isinstance(own, af.FunctionInvocationLayer) and isinstance(own, af.ChatMiddlewareLayer)
        return ChatConnection(
            own if layered else Layered(own), setup.model, {"model": setup.model} if setup.model else {}
        )
    route = find_route(setup.environ, setup.model, MODEL_VARIABLE)
    native = {"response_format": format} if (format := response_format(setup.output_schema)) else {}
    api = _openai_api(route)
    if not api:
        return _through_litellm(route, native, with_tools=with_tools)

    async def models() -> list[str]:
        return [f"{route.provider}/{model.id}" async for model in api.models.list()]

    client = OpenAIChatCompletionClient(route.name, async_client=api)
    return ChatConnection(client, route.model, native, models, api.close, gives_finish_reason=True)


def _openai_api(route: Route) -> openai.AsyncOpenAI | None:
    if not PLAIN_CHAT_MODELS.fullmatch(route.name):
        return None
    if route.provider == "openai":
        return openai.AsyncOpenAI(api_key=route.api_key, base_url=route.api_base, max_retries=0)
    if route.provider == "azure" and route.api_key and route.api_base:
        version = route.api_version or AZURE_API_VERSION
        return openai.AsyncAzureOpenAI(
            api_key=route.api_key, azure_endpoint=route.api_base, api_version=version, max_retries=0
        )
    return None


def _through_litellm(route: Route, native: dict[str, Any], *, with_tools: bool) -> ChatConnection:
    with IMPORTING:
        from inspan_worker.backends import litellm_calls
        from inspan_worker.backends.microsoft.litellm_chat_client import LiteLLMChatClient

    options = native if native and litellm_calls.enforces_schema(route, with_tools=with_tools) else {}
    if route.api_version:
        options = options | {"api_version": route.api_version}
    return ChatConnection(
        LiteLLMChatClient(route.model, api_key=route.api_key, api_base=route.api_base),
        route.model,
        options,
        lambda: asyncio.to_thread(litellm_calls.models, route),
    )


def users_own(target: str, method: str) -> Any:
    """Return the object that `module:name` is, or that it makes when called with no arguments."""
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UnfitError(
            f"{target!r} cannot be imported: {error}.", "Write module:name, and install that module."
        ) from error
    made = found() if isinstance(found, type) or (callable(found) and not hasattr(found, method)) else found
    if not hasattr(made, method):
        raise UnfitError(f"{target!r} gives a {type(made).__name__}, which has no method {method!r}.")
    return made
