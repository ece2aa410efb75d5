"""The one place that imports litellm, and the calls that are made through it."""

import asyncio
import json
import os
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import cache
from typing import Any

from inspan_worker.backends.gateway_cost import gateway_cost_usd
from inspan_worker.backends.protocol import AgentError, ToolCall, Usage
from inspan_worker.backends.provider_errors import failure_of
from inspan_worker.backends.reasoning import Json, joined_details
from inspan_worker.backends.route import Route

# Read once, by the import below. Without them it downloads its tables, and loads the nearest .env into this process.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
import openai
from litellm.responses.bridge_check import responses_api_bridge_check

litellm.suppress_debug_info = True

CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
STATELESS = {"store": False, "include": ["reasoning.encrypted_content"]}
"""On the Responses API, reasoning then travels with the history and depends on nothing that the provider keeps."""


async def complete(
    model: str, messages: Sequence[Json], *, stream: bool = True, responses: bool = False, **options: Any
) -> AsyncIterator[Any]:
    """Make one model call. Yield its text as it comes, if it streams, and last litellm's whole response."""
    defaults: Json = {"num_retries": 0, "max_retries": 0}
    if "claude" in model:  # the one maker that caches only on request
        defaults["cache_control_injection_points"] = CACHE_POINTS
    if stream:
        defaults |= {"stream": True, "stream_options": {"include_usage": True}}
    options = defaults | {name: value for name, value in options.items() if value is not None}
    provider, _, name = model.partition("/")
    if provider in ("openai", "azure") and (responses or _takes_responses(provider, name, options)):
        model = f"{provider}/responses/{name.removeprefix('responses/')}"
        options.pop("api_version", None)  # Azure's dated versions for chat lack this API; litellm takes its v1
        stateless = {option: value for option, value in STATELESS.items() if option not in options}
        options["extra_body"] = stateless | options.get("extra_body", {})
    try:
        call = litellm.acompletion(model=model, messages=list(messages), **options)
        response, _ = await asyncio.gather(call, asyncio.to_thread(_load_tokenizer, model))
        if stream:
            chunks = []
            try:
                async for chunk in response:
                    chunks.append(chunk)
                    if chunk.choices and (text := chunk.choices[0].delta.content):
                        yield text
            finally:
                await response.aclose()
            response = _assembled(chunks, response.chunks)
    except openai.OpenAIError as error:  # the base of litellm's errors
        raise failure_of(error) from error
    except ValueError as error:  # it stumbles over an error's code that is a word, as OpenRouter's can be
        if not hasattr(error.__context__, "status_code"):
            raise
        raise failure_of(error) from error
    if not response:
        raise AgentError(f"{model} sent an empty stream.", "transient")
    yield response


def usage_of(response: Any, model: str) -> Usage:
    usage = response.usage
    details = usage.prompt_tokens_details
    writes = getattr(details, "cache_creation_token_details", None)
    return Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cost_usd=gateway_cost_usd(usage),
        model=model,
        cache_read_tokens=getattr(details, "cached_tokens", 0) or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", 0) or 0,
        hour_cache_write_tokens=getattr(writes, "ephemeral_1h_input_tokens", 0) or 0,
    )


def enforces_schema(route: Route, *, with_tools: bool) -> bool:
    """Most providers enforce a schema by forcing the answer at once, which would keep an agent from its tools."""
    return bool(litellm.utils.supports_response_schema(route.model)) and (
        not with_tools or route.provider in ("openai", "azure")
    )


def models(route: Route) -> list[str]:
    """Ask the provider for its models. This blocks."""
    names = litellm.utils.get_valid_models(
        check_provider_endpoint=True, custom_llm_provider=route.provider, api_key=route.api_key, api_base=route.api_base
    )
    if not names:  # litellm only logs why
        raise AgentError(f"The provider {route.provider} listed no models. Check its key and its endpoint.")
    return [f"{route.provider}/{name.removeprefix(f'{route.provider}/')}" for name in names]


def function(name: str, description: str, parameters: Mapping[str, Any]) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": dict(parameters)}}


def call_entry(call: ToolCall, signature: Json) -> Json:
    """Return a tool call as a history holds it."""
    called = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": called, **signature}


def _takes_responses(provider: str, name: str, options: Json) -> bool:
    """Say whether litellm itself knows that this call needs the Responses API."""
    known = {option: options.get(option) for option in ("tools", "reasoning_effort", "api_base")}
    return responses_api_bridge_check(name, provider, **known)[0].get("mode") == "responses"


def _assembled(chunks: list[Any], received: list[Any]) -> Any:
    """Join a stream, with what litellm would lose. `received` are the chunks before it puts its own price on them."""
    deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
    pieces_of_calls = [piece for delta in deltas for piece in delta.tool_calls or ()]
    _tell_calls_apart(pieces_of_calls)
    response: Any = litellm.stream_chunk_builder(chunks)
    if not response:
        return None

    message = response.choices[0].message
    message.reasoning_details = joined_details(
        piece for delta in deltas for piece in getattr(delta, "reasoning_details", None) or ()
    )
    calls = {call.id: call for call in message.tool_calls or ()}
    for piece in pieces_of_calls:
        if piece.id in calls and (signature := getattr(piece, "extra_content", None)):
            calls[piece.id].extra_content = signature
    costs = [gateway_cost_usd(getattr(chunk, "usage", None)) for chunk in reversed(received)]
    its_own_price = getattr(response.usage, "cost", None) or None  # it has 0 for some models that it does not know
    response.usage.cost = next((cost for cost in costs if cost is not None), its_own_price)
    return response


def _tell_calls_apart(pieces: list[Any]) -> None:
    """litellm drops a call that has no id, and joins calls that have no index, as Gemini's may not."""
    ids: list[str] = []
    latest: dict[int, str] = {}
    for piece in pieces:
        starts_a_call = piece.id and piece.function and piece.function.name
        if starts_a_call or piece.index not in latest:
            latest[piece.index] = piece.id or uuid.uuid4().hex
        piece.id = latest[piece.index]
        if piece.id not in ids:
            ids.append(piece.id)
        piece.index = ids.index(piece.id)


@cache
def _load_tokenizer(model: str) -> None:
    """Use the wait for the first reply. After it, litellm would do this on the event loop, for most of a second."""
    litellm.utils.token_counter(model=model, text=".")
