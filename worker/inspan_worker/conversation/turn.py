"""One turn: from a prompt to an answer, through retries, the turn limit and the repair of structured output."""

import asyncio
import json
import random
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import replace

from inspan_core.job.agent_options import AgentOptions
from inspan_worker.backends.failures import LONGEST_WAIT_S
from inspan_worker.backends.protocol import (
    AgentError,
    Done,
    Event,
    Question,
    Retry,
    Setup,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from inspan_worker.backends.tools import call_back
from inspan_worker.conversation.instructions import prompt
from inspan_worker.conversation.meter import Meter, is_nothing
from inspan_worker.conversation.runtime import Runtime
from inspan_worker.conversation.structured import Mismatch, UnfitAnswer, extract
from inspan_worker.conversation.supervisor import ASK_USER


class Turn:
    def __init__(self, runtime: Runtime, setup: Setup, emit: Callable[[Event], Awaitable[None]]) -> None:
        self.runtime = runtime
        self.setup = setup
        self.emit = emit
        self.meter = Meter()
        self.failures = 0
        self.rounds = 0
        self.used_tools = False

    async def play(self, task: str) -> Done:
        """Emit every event of the turn but the last, which is returned."""
        done = await self._outlast_failures(task)
        has_given_up = self.setup.gives_up and self.setup.gives_up(done.answer)
        if self.setup.output_schema is not None and done.finish_reason != "max_turns" and not has_given_up:
            done = await self._structure(done)
        return replace(done, usage=self.meter.total)

    async def _structure(self, done: Done) -> Done:
        try:
            return self._validated(done)
        except Mismatch as mismatch:
            repair = prompt("repair", problem=mismatch, answer=done.answer)
        try:
            return self._validated(await self._outlast_failures(repair))
        except Mismatch as mismatch:
            raise UnfitAnswer(f"The answer does not fit the output schema, even after a repair. {mismatch}") from None

    def _validated(self, done: Done) -> Done:
        text = done.answer if done.structured is None else json.dumps(done.structured)
        data = extract(text, dict(self.setup.output_schema or {}))
        try:
            structured = self.setup.parse_output(json.dumps(data))
        except ValueError as error:
            raise Mismatch(str(error)) from None
        return replace(done, answer=text, structured=structured)

    async def _outlast_failures(self, message: str) -> Done:
        """A retry goes on with the same history, which holds each tool's result, so that no tool runs twice."""
        while True:
            try:
                return await self._exchange(message)
            except AgentError as error:
                wait_s = retry_wait_s(error, self.failures, self.setup.options)
                if wait_s is None or "retry" not in self.runtime.features:
                    raise
                await self.emit(Retry.of(error, wait_s))
            await asyncio.sleep(wait_s)
            self.failures += 1
            message = prompt("retry")

    async def _exchange(self, message: str) -> Done:
        running: dict[str, ToolCall] = {}
        said, counted, answered = "", False, False
        events = self.runtime.backend.send(message)
        try:
            async for event in events:
                if isinstance(event, Done):
                    return await self._finish(event)
                if isinstance(event, ToolResult) and event.id not in running:
                    continue  # on resuming, a runtime closes the calls that an earlier turn left open
                await (self._count(event) if isinstance(event, Usage) else self.emit(event))
                match event:
                    case Text():
                        said += event.text
                    case Usage():
                        counted = True
                    case ToolCall():
                        running[event.id] = event
                        self.used_tools = True
                        if event.name == ASK_USER:
                            await self.emit(Question(str(event.arguments.get("question", ""))))
                    case ToolResult():
                        call, answered = running.pop(event.id), True
                        if self.setup.hooks.after_tool:
                            await call_back(self.setup.hooks.after_tool, call, event)
                # A round is one model call and its tools. Some runtimes start a tool before the call has ended.
                if counted and answered and not running:
                    self.rounds += 1
                    if self.setup.max_turns and self.rounds >= self.setup.max_turns:
                        self.runtime.supervisor.halted = True
                        return Done(said, "max_turns")
                    said, counted, answered, self.failures = "", False, False, 0
        finally:
            if isinstance(events, AsyncGenerator):
                await events.aclose()
        raise AgentError("The agent's runtime ended the turn without a result.")

    async def _count(self, usage: Usage) -> None:
        priced = await self.meter.price(usage)
        if not (priced.is_sum and is_nothing(priced)):
            await self.emit(priced)

    async def _finish(self, done: Done) -> Done:
        if correction := self.meter.correct(done.usage.cost_usd):
            await self.emit(correction)
        silent = not done.answer.strip() and done.structured is None and done.finish_reason == "stop"
        if silent and not self.used_tools and "tools" in self.runtime.features:
            raise AgentError("The model ended its turn without a word or a tool call.")
        return done


def retry_wait_s(error: AgentError, failures: int, options: AgentOptions) -> float | None:
    """Return how long to wait before another try, or None to give up. A long rate limit is the caller's to plan."""
    if error.kind not in ("transient", "rate_limit") or failures >= options.retries:
        return None
    if error.retry_after_s is not None:
        return error.retry_after_s if error.retry_after_s <= LONGEST_WAIT_S else None
    return min(options.retry_delay_s * 2.0**failures, LONGEST_WAIT_S) * random.uniform(0.75, 1)
