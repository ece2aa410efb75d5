"""An Agent Framework chat client for every model that litellm reaches."""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import agent_framework as af
from agent_framework.observability import ChatTelemetryLayer

from inspan_worker.backends import litellm_calls
from inspan_worker.backends.litellm_model import LiteLLMModel
from inspan_worker.backends.microsoft.translate import HOUR_WRITES
from inspan_worker.backends.protocol import AgentError, ToolCall
from inspan_worker.backends.reasoning import Json, to_send_back
from inspan_worker.backends.schemas import response_format
from inspan_worker.backends.tools import parse_arguments

RENAMED = {"allow_multiple_tool_calls": "parallel_tool_calls"}
SEND_BACK = "litellm"
"""The additional property in which a content keeps the reasoning or signature that its provider wants back."""


class RawLiteLLMChatClient(af.BaseChatClient[Any]):
    """One model call, with no tools run, no middleware and no telemetry. Use LiteLLMChatClient."""

    OTEL_PROVIDER_NAME: ClassVar[str] = "litellm"

    def __init__(self, model: str, *, api_key: str | None = None, api_base: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model = model
        self._access = {"api_key": api_key, "api_base": api_base}
        self._models: dict[str, LiteLLMModel] = {}

    def _inner_get_response(
        self, *, messages: Sequence[af.Message], stream: bool, options: Mapping[str, Any], **kwargs: Any
    ) -> Awaitable[af.ChatResponse[Any]] | af.ResponseStream[af.ChatResponseUpdate, af.ChatResponse[Any]]:
        updates = self._build_response_stream(
            self._updates(messages, dict(options), stream), response_format=options.get("response_format")
        )
        return updates if stream else updates.get_final_response()

    async def _updates(
        self, messages: Sequence[af.Message], options: Json, stream: bool
    ) -> AsyncIterator[af.ChatResponseUpdate]:
        model = options.pop("model", None) or self.model
        system = [{"role": "system", "content": text}] if (text := options.pop("instructions", None)) else []
        history = [*system, *(entry for message in messages for entry in _entries(message))]
        asked = self._models.setdefault(model, LiteLLMModel(model))
        try:
            async for piece in asked.complete(history, stream=stream, **self._access | _options(options)):
                if isinstance(piece, str):
                    yield af.ChatResponseUpdate(role="assistant", contents=[af.Content.from_text(piece)], model=model)
                else:
                    yield _last_update(piece, model, with_text=not stream)
        except AgentError as error:
            raise af.exceptions.ChatClientException(str(error), inner_exception=error) from error


class LiteLLMChatClient(
    af.FunctionInvocationLayer[Any], af.ChatMiddlewareLayer[Any], ChatTelemetryLayer[Any], RawLiteLLMChatClient
):
    """Runs the tool loop outermost, so that each model call in it passes the middleware and gets its own span.

    agent = LiteLLMChatClient("anthropic/claude-sonnet-5").as_agent(instructions="Be brief.", tools=[weather])
    """

    def __init__(self, model: str, *, api_key: str | None = None, api_base: str | None = None, **kwargs: Any) -> None:
        super().__init__(model=model, api_key=api_key, api_base=api_base, **kwargs)


def _options(given: Json) -> Json:
    options = {RENAMED.get(name, name): value for name, value in given.items() if name != "conversation_id"}
    tools = af.normalize_tools(options.pop("tools", None))
    mode = af.validate_tool_mode(options.pop("tool_choice", None)) or {}
    if tools:
        options["tools"] = [tool.to_json_schema_spec() if isinstance(tool, af.FunctionTool) else tool for tool in tools]
        required = mode.get("required_function_name")
        options["tool_choice"] = {"type": "function", "function": {"name": required}} if required else mode.get("mode")
    if isinstance(schema := options.get("response_format"), Mapping):
        options["response_format"] = response_format(schema) or schema
    return options


def _entries(message: af.Message) -> Iterator[Json]:
    entry: Json = {"role": message.role}
    for content in message.contents:
        match content.type:
            case "text" if content.text:
                entry.setdefault("content", []).append({"type": "text", "text": content.text})
            case "data" | "uri" if content.has_top_level_media_type("image"):
                entry.setdefault("content", []).append({"type": "image_url", "image_url": {"url": content.uri}})
            case "data" | "uri":
                entry.setdefault("content", []).append({"type": "file", "file": {"file_data": content.uri}})
            case "text_reasoning":
                entry |= _reasoning(content)
            case "function_call":
                call = ToolCall(content.call_id or "", content.name or "", parse_arguments(content.arguments))
                signature = content.additional_properties.get(SEND_BACK, {})
                entry.setdefault("tool_calls", []).append(litellm_calls.call_entry(call, signature))
            case "function_result":
                yield {"role": "tool", "tool_call_id": content.call_id, "content": str(content.result or "")}
    match entry.get("content"):
        case [{"type": "text", "text": text}]:  # not every compatible server takes a list
            entry["content"] = text
    if "content" in entry or "tool_calls" in entry:
        yield entry


def _reasoning(content: af.Content) -> Json:
    """Version 0.1 kept Anthropic's blocks as protected data, where the framework's OpenAI client keeps OpenRouter's."""
    with contextlib.suppress(ValueError):
        match blocks := json.loads(content.protected_data or "[]"):
            case [{"type": "thinking" | "redacted_thinking"}, *_]:
                return {"thinking_blocks": blocks}
            case [_, *_]:
                return {"reasoning_details": blocks}
    return dict(content.additional_properties.get(SEND_BACK, {}))


def _last_update(response: Any, model: str, *, with_text: bool) -> af.ChatResponseUpdate:
    choice, usage = response.choices[0], litellm_calls.usage_of(response, model)
    message = choice.message.model_dump(exclude_none=True)
    contents = [af.Content.from_text(message["content"])] if with_text and message.get("content") else []
    if reasoning := to_send_back(message):
        contents.append(af.Content.from_text_reasoning(additional_properties={SEND_BACK: reasoning}))
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"].get("name", ""), call["function"].get("arguments")
        signature = {SEND_BACK: to_send_back(call)}
        contents.append(
            af.Content.from_function_call(call["id"], name, arguments=arguments, additional_properties=signature)
        )
    counts: Any = af.UsageDetails(
        input_token_count=usage.input_tokens,
        output_token_count=usage.output_tokens,
        total_token_count=usage.input_tokens + usage.output_tokens,
        cache_read_input_token_count=usage.cache_read_tokens,
        cache_creation_input_token_count=usage.cache_write_tokens,
    )
    counts[HOUR_WRITES] = usage.hour_cache_write_tokens
    return af.ChatResponseUpdate(
        role="assistant",
        contents=[*contents, af.Content.from_usage(counts)],
        model=model,
        response_id=response.id,
        finish_reason=choice.finish_reason,
        raw_representation=response,
    )
