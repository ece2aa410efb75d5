"""The `microsoft` backend: Microsoft Agent Framework."""

import asyncio
import json
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import agent_framework as af

from inspan_worker.backends.microsoft.chat_connection import ChatConnection, connect
from inspan_worker.backends.microsoft.translate import (
    contents_of,
    estimated_tokens,
    failures_classified,
    final_answer,
    tool_result,
    usage_of,
)
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, Text, ToolResult
from inspan_worker.backends.relay import Relay
from inspan_worker.backends.room import MessageForm, make_room
from inspan_worker.backends.tools import INTERRUPTED, run_tool
from inspan_worker.backends.tools.workspace_tools import all_tools, tool_call

AGENT_OPTIONS = ("middleware", "context_providers", "compaction_strategy", "tokenizer", "name")
Next = Callable[[], Awaitable[None]]
FORM = MessageForm[af.Message](
    role=lambda message: message.role,
    output=lambda message: tool_result(message.contents[0]).output,
    with_output=lambda message, output: _result_message(tool_result(message.contents[0]).id, output),
)


class Microsoft:
    """The history is kept here, call by call. A session would lose a tool's result when the next model call fails."""

    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.tools = all_tools(setup)
        self.history = _loaded(saved)
        self.waiting: dict[str, int] = {}
        """Where in the history the result of each running call belongs."""
        self.relay = Relay()
        self.connection: ChatConnection | None = None
        self.agent: af.Agent[Any] | None = None
        self.session = af.AgentSession()

    def send(self, prompt: str) -> AsyncIterator[Event]:
        self.relay = Relay()
        return self.relay.during(self._turn(prompt))

    async def models(self) -> list[str]:
        with failures_classified():
            return await (await self._connected()).models()

    async def export(self) -> bytes | None:
        return json.dumps([message.to_dict() for message in self.history]).encode() if self.history else None

    async def close(self) -> None:
        if self.connection:
            await self.connection.close()

    async def _turn(self, prompt: str) -> Done:
        self.agent = self.agent or self._agent(await self._connected())
        self.history.append(af.Message("user", [prompt]))
        while True:
            try:
                return await self._run(self.agent)
            except AgentError as failure:
                if not make_room(self.history, FORM, failure):
                    raise

    async def _run(self, agent: af.Agent[Any]) -> Done:
        self.waiting = {}
        with failures_classified():
            async with agent.run(list(self.history), stream=True, session=self.session) as stream:
                async for update in stream:
                    if update.text:
                        self.relay.put(Text(update.text))
                    for content in update.contents:
                        if content.type == "function_result":
                            self._record(tool_result(content))
                    await self.relay.caught_up()
                return final_answer(await stream.get_final_response())

    async def _connected(self) -> ChatConnection:
        self.connection = self.connection or await asyncio.to_thread(connect, self.setup, with_tools=bool(self.tools))
        return self.connection

    def _agent(self, connection: ChatConnection) -> af.Agent[Any]:
        given = dict(self.setup.options.provider_options)
        own = {name: given.pop(name) for name in AGENT_OPTIONS if name in given}
        own["middleware"] = [
            *own.get("middleware", ()),
            af.chat_middleware(lambda context, call_next: self._around_model(context, call_next)),
            af.function_middleware(lambda context, call_next: self._instead_of_tool(context)),
        ]
        own["context_providers"] = [
            af.InMemoryHistoryProvider(store_inputs=False, store_outputs=False),
            *own.get("context_providers", ()),
        ]
        # By default the loop gives up on tools after 40 calls, or after three failures, and reports success.
        limits = {"max_iterations": sys.maxsize, "max_consecutive_errors_per_request": sys.maxsize}
        getattr(connection.client, "function_invocation_configuration", {}).update(
            limits, include_detailed_errors=True, allow_concurrent_invocation=False
        )
        tools = [
            af.FunctionTool(
                name=tool.name, description=tool.description, func=tool.function, input_model=tool.parameters
            )
            for tool in self.tools
        ]
        options: Any = connection.options | given
        return af.Agent(connection.client, self.setup.instructions, tools=tools, default_options=options, **own)

    async def _around_model(self, context: af.ChatContext, call_next: Next) -> None:
        context.stream_result_hooks.append(self._replied)
        await call_next()

    async def _replied(self, response: af.ChatResponse[Any]) -> None:
        assert self.connection
        if self.connection.gives_finish_reason and not response.finish_reason:
            raise AgentError("The model's stream ended before its reply did.", "transient")
        calls = [content for content in contents_of(response) if content.type == "function_call"]
        if not response.usage_details:  # a budget must still hold
            response.usage_details = af.UsageDetails(
                input_token_count=estimated_tokens([af.Message("system", [self.setup.instructions]), *self.history]),
                output_token_count=estimated_tokens(response.messages),
            )
        self.history += response.messages
        self.relay.put(usage_of(response, self.connection.model))
        self.waiting = {}
        for call in calls:
            call.call_id = call.call_id or uuid.uuid4().hex  # else the framework makes one up later, unknown here
            ours = tool_call(call.call_id, call.name or "", call.arguments)
            call.arguments = json.dumps(ours.arguments)  # some providers refuse a history that holds broken JSON
            self.waiting[ours.id] = len(self.history)
            self.history.append(_result_message(ours.id, INTERRUPTED))
            self.relay.put(ours)

    async def _instead_of_tool(self, context: af.FunctionInvocationContext) -> None:
        await self.relay.caught_up()
        call = tool_call(context.metadata["call_id"], context.function.name, dict(context.arguments))
        result = await run_tool(self.setup, self.tools, call)
        context.result = result.output
        self._record(result)

    def _record(self, result: ToolResult) -> None:
        """Fill in a call's result: ours at once, and the framework's own for a call that it refused."""
        if result.id in self.waiting:
            self.history[self.waiting.pop(result.id)] = _result_message(result.id, result.output)
            self.relay.put(result)


def _result_message(call_id: str, output: str) -> af.Message:
    return af.Message("tool", [af.Content.from_function_result(call_id, result=output)])


def _loaded(saved: bytes | None) -> list[af.Message]:
    history = []
    for message in map(af.Message.from_dict, json.loads(saved or "[]")):
        if message.role == "tool":  # version 0.1 kept all results of a reply in one message
            history += [af.Message("tool", [result]) for result in message.contents]
        else:
            history.append(message)
    return history
