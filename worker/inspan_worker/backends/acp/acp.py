"""The `acp` backend: any agent that speaks the Agent Client Protocol."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from inspan_core.errors import InputError
from inspan_worker import prompts
from inspan_worker.backends.acp import permissions
from inspan_worker.backends.acp.acp_session import AcpSession
from inspan_worker.backends.acp.acp_spending import AcpSpending
from inspan_worker.backends.acp.acp_stream import AcpStream
from inspan_worker.backends.acp.agent_process import AgentProcess
from inspan_worker.backends.acp.launch import AcpLaunch
from inspan_worker.backends.acp.saved_session import SavedSession
from inspan_worker.backends.acp.session_config import SessionConfig
from inspan_worker.backends.acp.tool_server import ToolServer
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, ToolCall, ToolResult
from inspan_worker.backends.relay import Relay
from inspan_worker.backends.tools import run_tool

Json = Mapping[str, Any]
MOST_REFUSED_PROMPTS = 20

prompt_text = partial(prompts.fill, Path(__file__).parent / "prompts")


class Acp:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.launch = AcpLaunch.of(setup)
        self.agent = self.launch.agent
        self.saved = SavedSession.model_validate_json(saved) if saved else SavedSession()
        self.tools = ToolServer(setup.tools, self._run_tool)
        self.spending = AcpSpending(sums_usage=self.agent.sums_usage)
        self.relay = Relay()
        self.stream = self._new_stream()
        self.session: AcpSession | None = None
        self.config: SessionConfig | None = None
        self.untold: list[str] = []
        """What the agent is to hear in front of the next message. The protocol has no system prompt."""
        self.refusals: list[str] = []
        self.earlier_rounds = 0

    def send(self, prompt: str) -> AsyncIterator[Event]:
        self.relay, self.earlier_rounds = Relay(), 0
        return self.relay.during(self._turn(prompt))

    async def models(self) -> list[str]:
        await self._started()
        if not (self.config and self.config.models):
            raise InputError(f"{self.launch.name} does not list its models over the Agent Client Protocol.")
        return self.config.models

    async def export(self) -> bytes | None:
        if not self.saved.record:
            return None
        if self.config and self.agent.sessions:
            sessions = self.agent.sessions(self.setup.environ)
            await asyncio.to_thread(self.saved.read_transcript, self.setup.guard, sessions)
        return self.saved.to_bytes()

    async def close(self) -> None:
        await self.tools.close()
        if self.session:
            await self.session.close()

    async def _turn(self, prompt: str) -> Done:
        """The protocol's refusal carries no reason, and most agents end their turn on one. So they are told after."""
        session = await self._started()
        for _ in range(MOST_REFUSED_PROMPTS):
            done = await self._prompt(session, prompt)
            if not self.refusals or done.answer.strip():
                return done
            self.earlier_rounds += self.stream.rounds
            prompt = prompt_text("refused", reasons="\n".join(self.refusals))
        raise AgentError(f"{self.launch.name} keeps asking for what it may not do. {self.refusals[-1]}")

    async def _prompt(self, session: AcpSession, prompt: str) -> Done:
        self.stream, self.refusals = self._new_stream(), []
        self.saved.record.append(("User", prompt))
        self.saved.instructions = _digest(self.setup.instructions)
        message = prompts.paragraphs(*self.untold, prompt)
        if message.lstrip().startswith("/"):  # which an agent would take for one of its commands
            message = prompt_text("no-command", message=message)
        self.untold = []
        reply: Json = {}
        try:
            reply = await session.prompt(message)
            stop_reason = str(reply.get("stopReason"))
            return self.stream.done("end_turn" if self.refusals and stop_reason == "cancelled" else stop_reason)
        except AgentError:
            if not (self.agent.keeps_failed_prompt or self.stream.rounds):
                self.untold = [message]
            raise
        finally:
            self._count(reply)

    async def _started(self) -> AcpSession:
        if self.session and self.config:
            return self.session
        await self.close()  # what a start that failed has left
        session = self.session = AcpSession(
            await AgentProcess.start(self.setup.guard, self.launch), self._hear, self._decide
        )
        config = SessionConfig(self.launch.name, await self._load_or_open(session, await session.initialize()))
        if self.setup.model and not self.launch.model:
            await session.change(*config.choose_model(self.setup.model))
        for option, value in self.launch.config.items():
            await session.change(*config.choose(option, value))
        self.spending.model = self.setup.model or self.launch.model or config.model
        self.config = config
        return session

    async def _load_or_open(self, session: AcpSession, capabilities: Json) -> Json:
        setup, saved, cwd = self.setup, self.saved, str(self.setup.guard.cwd)
        takes_http = bool((capabilities.get("mcpCapabilities") or {}).get("http"))
        place = {"cwd": cwd, "mcpServers": [await self.tools.start(takes_http=takes_http)] if setup.tools else []}
        # A session from the agent's own store may go on working in the folder in which it began.
        is_loadable = saved.program == self.launch.name and (saved.transcript or saved.cwd == cwd)
        opened = None
        if is_loadable and capabilities.get("loadSession"):
            if saved.transcript and self.agent.sessions:
                await saved.write_transcript(setup.guard, self.agent.sessions(setup.environ))
            opened = await session.load(saved.id, place)
        if opened is None:
            opened = await session.open(place)
            self.saved = SavedSession(program=self.launch.name, id=session.id, cwd=cwd, record=saved.record)
            self.untold = [setup.instructions, prompt_text("record", record=saved.told()) if saved.record else ""]
        elif saved.instructions != _digest(setup.instructions):
            self.untold = [setup.instructions]
        self.spending.counted_usd = self.saved.cost_usd
        return opened

    def _hear(self, notification: Json) -> None:
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):  # a malformed update is skipped
            if usage := self.spending.hear(notification["update"]):
                self.relay.put(usage)
            self._emit(self.stream.read(notification["update"]))
        hooks = self.setup.hooks
        if (call := self.stream.unasked) and (hooks.on_permission or hooks.before_tool):
            text = f"{self.launch.name} ran {call.name} without asking, so on_permission and before_tool cannot hold."
            self.relay.put(AgentError(f"{text} Set it to ask, or use another backend."))
        if self.setup.max_turns and self.earlier_rounds + self.stream.rounds >= self.setup.max_turns:
            self._count({})
            self.relay.put(Done("", "max_turns"))

    async def _decide(self, request: Json) -> Json:
        call = self.stream.ask(request["toolCall"])
        self._emit(self.stream.announce(call))
        await self.relay.caught_up()
        refusal = None if call.is_served else await permissions.refusal_of(self.setup, call.as_event())
        if refusal:
            self.refusals.append(refusal)
        return permissions.outcome(request["options"], is_allowed=not refusal)

    async def _run_tool(self, call: ToolCall) -> ToolResult:
        self._emit([call])
        await self.relay.caught_up()
        result = await run_tool(self.setup, self.setup.tools, call)
        self._emit([result])
        return result

    def _count(self, reply: Json) -> None:
        if usage := self.spending.end_prompt(reply):
            self.relay.put(usage)
        self.saved.cost_usd = self.spending.counted_usd

    def _emit(self, events: Iterable[Event]) -> None:
        for event in events:
            self.saved.note(event)
            self.relay.put(event)

    def _new_stream(self) -> AcpStream:
        return AcpStream([tool.name for tool in self.setup.tools], has_notices=self.agent.has_notices)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
