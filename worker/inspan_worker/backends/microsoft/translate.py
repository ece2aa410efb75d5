"""Agent Framework's responses and errors as ours."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import agent_framework as af
import openai

from inspan_worker.backends.failures import FINISH_REASONS, classify
from inspan_worker.backends.gateway_cost import gateway_cost_usd
from inspan_worker.backends.protocol import AgentError, Done, ToolResult, Usage
from inspan_worker.backends.provider_errors import failure_of

Response = af.ChatResponse[Any] | af.AgentResponse[Any]
CHARS_PER_TOKEN = 4
HOUR_WRITES = "hour_cache_write_token_count"
"""Ours, among the framework's counts."""


def contents_of(response: Response) -> list[af.Content]:
    return [content for message in response.messages for content in message.contents]


def tool_result(content: af.Content) -> ToolResult:
    return ToolResult(content.call_id or "", str(content.result), bool(content.exception))


def usage_of(response: Response, model: str | None) -> Usage:
    counts: Mapping[str, Any] = response.usage_details or {}
    return Usage(
        input_tokens=counts.get("input_token_count") or 0,
        output_tokens=counts.get("output_token_count") or 0,
        cost_usd=_stated_cost_usd(response),
        model=model or getattr(response, "model", None),
        cache_read_tokens=counts.get("cache_read_input_token_count") or 0,
        cache_write_tokens=counts.get("cache_creation_input_token_count") or 0,
        hour_cache_write_tokens=counts.get(HOUR_WRITES) or 0,
    )


def estimated_tokens(messages: Sequence[af.Message]) -> int:
    contents = (content for message in messages for content in message.contents)
    return sum(len(str(part.text or part.arguments or part.result or "")) for part in contents) // CHARS_PER_TOKEN


def _stated_cost_usd(response: Response) -> float | None:
    """The framework counts only tokens, but keeps the raw chunks of one model call."""
    chunks = response.raw_representation if isinstance(response.raw_representation, list) else []
    usages = [chunk.usage for chunk in chunks if getattr(chunk, "usage", None)]
    return gateway_cost_usd(usages[-1]) if usages else None


def final_answer(response: af.AgentResponse[Any]) -> Done:
    if response.user_input_requests:
        raise AgentError("The agent stopped to wait for an approval, which nobody can give, so its work is not done.")
    answer = response.messages[-1].text if response.messages else ""
    return Done(answer, FINISH_REASONS.get(response.finish_reason or "", "stop"))


@contextlib.contextmanager
def failures_classified() -> Iterator[None]:
    try:
        yield
    except (af.exceptions.AgentFrameworkException, openai.OpenAIError) as wrapped:
        error = wrapped if isinstance(wrapped, openai.OpenAIError) else wrapped.__cause__ or wrapped
        if isinstance(error, AgentError):
            raise error from None
        if isinstance(error, openai.APIError):
            raise failure_of(error) from error
        raise classify(f"{type(error).__name__}: {error}") from error
