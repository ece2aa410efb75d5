"""The one place that imports litellm, and the calls that are made through it."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import cache
from typing import Any

from inspan_worker.backends.failures import classify, retry_after
from inspan_worker.backends.protocol import AgentError, Usage
from inspan_worker.backends.route import Route

# Read once, by the import below. Without them it downloads its tables, and loads the nearest .env into this process.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
import openai

litellm.suppress_debug_info = True

Json = dict[str, Any]
CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]


class ContextFull(AgentError):
    """The messages do not fit the model's context window."""


async def complete(model: str, messages: Sequence[Json], *, stream: bool = True, **options: Any) -> AsyncIterator[Any]:
    """Make one model call. Yield its text as it comes, if it streams, and last litellm's whole response."""
    defaults: Json = {"num_retries": 0, "max_retries": 0}
    if "claude" in model:  # the one maker that caches only on request
        defaults["cache_control_injection_points"] = CACHE_POINTS
    if stream:
        defaults |= {"stream": True, "stream_options": {"include_usage": True}}
    options = defaults | {name: value for name, value in options.items() if value is not None}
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
            response = litellm.stream_chunk_builder(chunks)
    except litellm.exceptions.ContextWindowExceededError as error:
        raise ContextFull(f"The conversation does not fit the context window of {model}: {error}") from error
    except openai.OpenAIError as error:  # the base of litellm's errors
        headers = getattr(error, "litellm_response_headers", None)
        raise classify(str(error), getattr(error, "status_code", None), retry_after_s=retry_after(headers)) from error
    if not response:
        raise AgentError(f"{model} sent an empty stream.", "transient")
    yield response


def usage_of(response: Any, model: str) -> Usage:
    usage = response.usage
    read = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
    written = getattr(usage, "cache_creation_input_tokens", 0) or 0
    return Usage(usage.prompt_tokens, usage.completion_tokens, getattr(usage, "cost", None), model, read, written)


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


@cache
def _load_tokenizer(model: str) -> None:
    """Use the wait for the first reply. After it, litellm would do this on the event loop, for most of a second."""
    litellm.utils.token_counter(model=model, text=".")
