"""The `codex` backend: openai-codex."""

import asyncio
import contextlib
import glob
from collections.abc import AsyncIterator
from pathlib import Path

from codex_cli_bin import bundled_codex_path

from inspan_core.errors import InputError
from inspan_worker.backends.codex import history, settings
from inspan_worker.backends.codex.app_server import AppServer, Json
from inspan_worker.backends.codex.info import choose_model
from inspan_worker.backends.codex.login import find_login
from inspan_worker.backends.codex.thread_stream import ThreadStream
from inspan_worker.backends.codex.thread_usage import ThreadUsage
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, ToolCall
from inspan_worker.backends.relay import Relay
from inspan_worker.backends.schemas import enforceable, is_strict
from inspan_worker.backends.tools import run_tool
from inspan_worker.backends.tools.workspace_tools import all_tools, tool_call
from inspan_worker.backends.transcripts import read_transcript


class Codex:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.saved = saved
        self.tools = all_tools(setup) if settings.takes_workspace_tools(setup) else setup.tools
        self.server: AppServer | None = None
        self.thread_id = ""
        self.transcript: Path | None = None
        self.relay = Relay()
        self.stream = ThreadStream("")
        self.usage = ThreadUsage("", "")
        self.config_warnings = ""

    def send(self, prompt: str) -> AsyncIterator[Event]:
        self.relay = Relay()
        return self.relay.during(self._turn(prompt))

    async def models(self) -> list[str]:
        listing = await (await self._started()).request("model/list", {})
        return [model["id"] for model in listing["data"]]

    async def export(self) -> bytes | None:
        if not self.transcript:
            return self.saved
        data = await asyncio.to_thread(read_transcript, self.transcript.parent, glob.escape(self.transcript.name))
        return await asyncio.to_thread(history.from_transcript, data) or self.saved

    async def close(self) -> None:
        if self.server:
            await self.server.close()

    async def _turn(self, prompt: str) -> Done:
        server = await self._started()
        if not self.thread_id:
            await self._open_thread(server)
        self.stream = ThreadStream(self.thread_id)
        turn: Json = {"threadId": self.thread_id, "input": [{"type": "text", "text": prompt}]}
        if is_strict(schema := enforceable(self.setup.output_schema)):
            turn["outputSchema"] = schema
        await server.request("turn/start", turn)
        await server.while_alive(asyncio.create_task(self.stream.ended.wait()))
        await self._stop_subagents(server)
        return self.stream.done()

    async def _started(self) -> AppServer:
        if not self.server:
            login = find_login(self.setup.environ)
            arguments = settings.as_arguments(settings.for_app_server(self.setup, login))
            program = str(bundled_codex_path())
            launcher = await self.setup.guard.launcher([program, *arguments], env=login.env, abrupt=True)
            self.server = AppServer(launcher, self._hear, self._answer)
            await self.server.initialize()
        return self.server

    async def _open_thread(self, server: AppServer) -> None:
        setup = self.setup
        replaces = setup.options.instructions_mode == "replace"
        # No `cwd`: the program's own is right, and one that is named goes into the user's config.toml as trusted.
        thread = {
            "model": choose_model(setup.environ, setup.model),
            "baseInstructions" if replaces else "developerInstructions": setup.instructions,
            "dynamicTools": [
                {"type": "function", "name": it.name, "description": it.description, "inputSchema": dict(it.parameters)}
                for it in self.tools
            ],
            "sandbox": "danger-full-access",  # its own has no network, and cannot start inside ours
            "approvalPolicy": "untrusted",  # which asks before each command and patch
            "approvalsReviewer": "user",
            "experimentalRawEvents": True,
            "config": settings.dotted(setup.options.provider_options),
        }
        started = await server.request("thread/start", thread)
        self._check_provider_options()
        self.thread_id = started["thread"]["id"]
        self.usage = ThreadUsage(self.thread_id, started["model"])
        if self.saved:
            items = history.items_of(self.saved)
            await server.request("thread/inject_items", {"threadId": self.thread_id, "items": items})
        self.transcript = setup.guard.outside(Path(started["thread"]["path"]))

    def _check_provider_options(self) -> None:
        """Only Codex knows its settings, and it ignores one that it does not know."""
        for name in settings.dotted(self.setup.options.provider_options):
            if f"`{name}` is ignored" in self.config_warnings:
                raise InputError(f"{name!r} is not a provider option of this backend. Give keys of config.toml.")

    async def _stop_subagents(self, server: AppServer) -> None:
        """They would go on spending, with nobody to count it."""
        for thread_id, turn_id in list(self.stream.running_turns.items()):
            with contextlib.suppress(AgentError):  # it has just ended
                await server.request("turn/interrupt", {"threadId": thread_id, "turnId": turn_id})

    def _hear(self, method: str, params: Json) -> None:
        if method == "configWarning":
            self.config_warnings += params["summary"]
        try:
            for event in (*self.usage.read(method, params), *self.stream.read(method, params)):
                self.relay.put(event)
        except AgentError as error:
            self.relay.put(error)

    async def _answer(self, method: str, params: Json) -> Json:
        if not self.stream.ended.is_set():
            await self.relay.caught_up()
        match method:
            case "item/tool/call":
                call = tool_call(params["callId"], params["tool"], params["arguments"])
                result = await run_tool(self.setup, self.tools, call)
                return {"success": not result.failed, "contentItems": [{"type": "inputText", "text": result.output}]}
            case "item/commandExecution/requestApproval":
                command = {"command": params.get("command")}
                return await self._decide(params, ToolCall(params["itemId"], "exec_command", command, "shell"))
            case "item/fileChange/requestApproval":
                return await self._decide(params, ToolCall(params["itemId"], "apply_patch", {}, "edit"))
        return {}

    async def _decide(self, params: Json, otherwise: ToolCall) -> Json:
        """A model's `apply_patch` cannot be taken away, so the filter on built-in tools is also held here."""
        call = self.stream.calls[params["threadId"]].open.get(otherwise.id, otherwise)
        kinds = self.setup.options.builtin_tools
        is_filtered = kinds is not None and otherwise.kind not in kinds
        return {"decision": "decline" if is_filtered or await self.setup.permit(call) else "accept"}
