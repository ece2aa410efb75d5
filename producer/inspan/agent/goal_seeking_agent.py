"""The agent that `create_agent` returns."""

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from pydantic import BaseModel

from inspan.agent import portal
from inspan.agent.agent_result import AgentResult
from inspan.agent.agent_session import AgentSession
from inspan.agent.goal import Goal
from inspan.agent.goal_outline import GoalOutline
from inspan.agent.learning import Learning
from inspan.memory import Memory
from inspan_core.errors import InputError
from inspan_worker import prompts
from inspan_worker.backends.protocol import AgentError, Event
from inspan_worker.conversation.structured import fields_for
from inspan_worker.memory import known_facts
from inspan_worker.memory.learning_agent import LearningAgent

ABANDON_S = 2
When = date | str | None
Model = TypeVar("Model", bound=BaseModel)
_prompt = partial(prompts.fill, Path(__file__).parent)


class GoalSeekingAgent:
    """One conversation with an agent. Turns that are asked for together run one after the other.

    Cancelling a call, or leaving a `stream` early, ends every process of the agent. The conversation is kept.
    The methods that use its memory leave the conversation as it is.
    """

    def __init__(self, name: str, session: AgentSession, learning: Learning | None) -> None:
        self.name = name
        self.sdk = session.sdk
        self._session = session
        self._learning = learning
        self._finalizer = weakref.finalize(self, _abandon, session, learning, os.getpid())

    @property
    def memory(self) -> Memory:
        return self._require_learning().memory

    @property
    def learning_agent(self) -> LearningAgent:
        return self._require_learning().agent

    async def run(self, task: str | Goal, max_turns: int | None = None, *, verify: str | None = None) -> AgentResult:
        """Work on a task. `verify` is a shell command that decides `goal_achieved` afterwards."""
        return await portal.run(self._run(task, max_turns, verify, asyncio.get_running_loop()))

    def run_sync(self, task: str | Goal, max_turns: int | None = None, *, verify: str | None = None) -> AgentResult:
        return portal.run_sync(self._run(task, max_turns, verify, loop=None))

    async def stream(self, task: str | Goal, max_turns: int | None = None) -> AsyncGenerator[Event, None]:
        """Work on a task, and yield what happens. The last event is Done."""
        loop = asyncio.get_running_loop()
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        def hear(event: Event) -> None:
            loop.call_soon_threadsafe(events.put_nowait, event)

        turn = asyncio.create_task(portal.run(self._session.turn(_text(task), hear, loop, **_limit(max_turns))))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            turn.result()
        finally:
            turn.cancel()
            await asyncio.gather(turn, return_exceptions=True)

    @overload
    async def run_structured(self, task: str, schema: type[Model], max_turns: int | None = None) -> Model: ...
    @overload
    async def run_structured(self, task: str, schema: Mapping[str, Any], max_turns: int | None = None) -> Any: ...
    async def run_structured(
        self, task: str, schema: type[BaseModel] | Mapping[str, Any], max_turns: int | None = None
    ) -> Any:
        """Work on a task, and return the answer as an instance of a pydantic model, or as data that fits a schema."""
        changes = {**fields_for(schema), **_limit(max_turns)}
        done = await portal.run(self._session.turn(task, lambda _: None, asyncio.get_running_loop(), **changes))
        if done.finish_reason == "max_turns":
            raise AgentError("The agent reached max_turns before it answered. Raise that limit.")
        return done.structured

    def form_goal(self, intent: str) -> Goal:
        """Have the model turn an intent into a goal. It uses no tool, and the conversation does not hear of it."""
        done = portal.run_sync(self._session.ask_aside(_prompt("form_goal", intent=intent), **fields_for(GoalOutline)))
        return Goal(**dict(done.structured))

    async def list_models(self) -> list[str]:
        return await portal.run(self._session.models())

    def export_session(self) -> bytes | None:
        """Return the conversation, for `create_agent(session=...)` in any process. It is None before the first turn."""
        return portal.run_sync(self._session.export())

    def reset_session(self) -> None:
        portal.run_sync(self._session.reset())

    def learn_from_content(self, content: str, source: str | None = None, at: When = None) -> dict[str, Any]:
        """Store a text and the facts in it. `at` is when it was written: by default, now."""
        return asdict(portal.run_sync(self.learning_agent.learn(content, source, at)))

    async def learn_from_content_async(
        self, content: str, source: str | None = None, at: When = None
    ) -> dict[str, Any]:
        learner = await asyncio.to_thread(lambda: self.learning_agent)
        return asdict(await portal.run(learner.learn(content, source, at)))

    def answer_question(self, question: str, answer_mode: str = "single-shot") -> str:
        """Answer from memory, and list the facts that the answer cites; or begin with "I don't know"."""
        return str(portal.run_sync(self.learning_agent.answer(question, answer_mode)))

    async def answer_question_async(self, question: str, answer_mode: str = "single-shot") -> str:
        learner = await asyncio.to_thread(lambda: self.learning_agent)
        return str(await portal.run(learner.answer(question, answer_mode)))

    def get_memory_stats(self) -> dict[str, Any]:
        return known_facts.summary(self.memory.store)

    def close(self) -> None:
        """End every process of the agent, and a private Redis that only agents have used."""
        if self._finalizer.alive:
            portal.run_sync(self._session.close())
            if self._learning:
                self._learning.close()
            self._finalizer.detach()  # last, so that a close that is cut short is finished by it

    async def aclose(self) -> None:
        await asyncio.shield(self._aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _aclose(self) -> None:
        if self._finalizer.alive:
            await portal.run(self._session.close())
            if self._learning:
                await asyncio.to_thread(self._learning.close)
            self._finalizer.detach()

    async def _run(
        self, task: str | Goal, max_turns: int | None, verify: str | None, loop: asyncio.AbstractEventLoop | None
    ) -> AgentResult:
        events: list[Event] = []
        await self._session.turn(_text(task), events.append, loop, **_limit(max_turns))
        gate = await self._session.verify(verify) if verify else None
        result = AgentResult.of(events, gate, name=self.name, sdk=self.sdk)
        if isinstance(task, Goal):
            task.status = "achieved" if result.goal_achieved else "failed"
        return result

    def _require_learning(self) -> Learning:
        if not self._learning:
            raise InputError("This agent has no memory. Create it without enable_memory=False.")
        return self._learning


def _abandon(session: AgentSession, learning: Learning | None, creator_pid: int) -> None:
    """Close an agent that nobody closed, when it is collected or the program ends."""

    def close() -> None:
        if os.getpid() == creator_pid:  # a fork must not end its parent's processes
            portal.clean_up(session.close(), ABANDON_S)
        if learning:
            learning.close()

    if threading.main_thread().is_alive():
        # The collector may have interrupted any thread, even one that holds a lock which closing needs.
        threading.Thread(target=close, name="inspan-closing", daemon=False).start()
    else:
        close()  # the program is ending, and Python starts no more threads


def _limit(max_turns: int | None) -> dict[str, int]:
    return {} if max_turns is None else {"max_turns": max_turns}


def _text(task: str | Goal) -> str:
    if not isinstance(task, Goal):
        return task
    criteria = _bullets(task.success_criteria)
    return _prompt("goal", description=task.description, criteria=criteria, plan=_bullets(task.plan))


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
