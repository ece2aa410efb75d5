"""The `copilot` backend: github-copilot-sdk."""

import asyncio
import contextlib
import inspect
import json
import logging
import sys
import uuid
import weakref
from collections.abc import AsyncIterator, Mapping
from typing import Any

import copilot as sdk
import httpx2
from copilot.session_events import SessionEventType

from inspan_worker.backends.copilot import copilot_stream
from inspan_worker.backends.copilot.info import MODEL_VARIABLE
from inspan_worker.backends.copilot.login import find_login, find_program
from inspan_worker.backends.failures import A_WEEK_S, check_provider_options, classify
from inspan_worker.backends.protocol import AgentError, AgentTool, Done, Event, Setup
from inspan_worker.backends.relay import Relay
from inspan_worker.backends.schemas import enforceable, is_strict
from inspan_worker.backends.tools import run_tool
from inspan_worker.backends.transcripts import read_transcript

# The SDK logs a traceback for each error that it also raises.
logging.getLogger("copilot").addHandler(logging.NullHandler())

RESERVED = {"self", "session_id", "working_directory", "tools", "hooks", "on_event", "on_permission_request"}
PROVIDER_FIELDS = (
    "type",
    "base_url",
    "api_key",
    "api_key_command",
    "bearer_token",
    "wire_api",
    "transport",
    "model_id",
    "wire_model",
)


class Copilot:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        check_provider_options(setup, inspect.signature(sdk.CopilotClient.resume_session).parameters.keys() - RESERVED)
        self.setup = setup
        self.saved = saved
        self.session_id = str(_session_in(saved) if saved else uuid.uuid4())
        self.state = setup.guard.scratch / uuid.uuid4().hex
        self.relay = Relay()
        self.stream = copilot_stream.CopilotStream()
        self.client: sdk.CopilotClient | None = None
        self.session: sdk.CopilotSession | None = None
        self.asking: weakref.WeakSet[asyncio.Task[object]] = weakref.WeakSet()
        self.aborting: asyncio.Task[object] | None = None

    def send(self, prompt: str) -> AsyncIterator[Event]:
        self.relay, self.stream = Relay(), copilot_stream.CopilotStream()
        return self.relay.during(self._turn(prompt))

    async def models(self) -> list[str]:
        if provider := _provider(self.setup.environ):  # the runtime lists only GitHub's models
            return await _models_of(provider)
        try:
            return [model.id for model in await (await self._started()).list_models()]
        except Exception as error:  # the SDK's errors have no base class
            raise classify(str(error)) from error

    async def export(self) -> bytes | None:
        transcript = await asyncio.to_thread(
            read_transcript, self.state, f"session-state/{self.session_id}/events.jsonl"
        )
        return transcript if b'"user.message"' in transcript else self.saved

    async def close(self) -> None:
        for hook in self.asking:  # the SDK cancels its tools, but not its hooks
            hook.cancel()
        if self.client:
            with contextlib.suppress(ExceptionGroup):  # the guard may have ended the runtime first
                await self.client.stop()

    async def _turn(self, prompt: str) -> Done:
        schema = enforceable(self.setup.output_schema)
        try:
            self.session = self.session or await self._open()
            await self.session.send_and_wait(
                prompt, timeout=A_WEEK_S, response_schema=schema if is_strict(schema) else None
            )
        except Exception as error:
            raise self.stream.error or classify(str(error)) from error
        finally:
            if aborting := self.aborting:
                self.aborting = None
                await asyncio.gather(aborting, return_exceptions=True)
        return self.stream.done()

    async def _started(self) -> sdk.CopilotClient:
        if not self.client:
            environ = self.setup.environ
            launcher = await self.setup.guard.launcher(
                [find_program(environ)], env={**copilot_stream.ENV, **find_login(environ).env}, abrupt=True
            )
            self.client = sdk.CopilotClient(
                connection=sdk.RuntimeConnection.for_stdio(path=str(launcher)),
                env={},
                working_directory=str(self.setup.guard.cwd),
                use_logged_in_user=not _provider(environ),
            )
            await self.client.start()
        return self.client

    async def _open(self) -> sdk.CopilotSession:
        setup, options = self.setup, self.setup.options
        client = await self._started()
        chosen: dict[str, Any] = {
            "model": setup.model or setup.environ.get(MODEL_VARIABLE),
            "provider": _provider(setup.environ),
            "working_directory": str(setup.guard.cwd),
            "config_directory": str(self.state),
            "system_message": {"mode": options.instructions_mode, "content": setup.instructions},
            "skip_custom_instructions": True,
            "tools": [*map(self._tool, setup.tools)],
            "streaming": True,
            "on_event": self._hear,
            # With no handler, Copilot denies its own tools and reports success.
            "on_permission_request": sdk.PermissionHandler.approve_all,
        }
        if options.instructions_mode == "append":  # the workspace's path goes last, so that siblings share a prefix
            chosen["system_message"] = {
                "mode": "customize",
                "sections": {"environment_context": {"action": "remove"}},
                "content": f"{setup.instructions}\n\nYour working directory is {setup.guard.cwd}, on {sys.platform}.",
            }
        if setup.max_turns or setup.hooks.on_permission or setup.hooks.before_tool:
            chosen["hooks"] = {"on_pre_tool_use": self._before_tool}  # unlike the handler, this sees every call
        if options.builtin_tools is not None:
            names = [name for kind in options.builtin_tools for name in copilot_stream.TOOLS[kind]]
            chosen["available_tools"] = sdk.ToolSet().add_builtin(names).add_custom("*")
        chosen |= options.provider_options
        if not self.saved:
            return await client.create_session(session_id=self.session_id, **chosen)
        transcript = self.state / "session-state" / self.session_id / "events.jsonl"
        transcript.parent.mkdir(parents=True)
        transcript.write_bytes(self.saved)
        return await client.resume_session(self.session_id, **chosen)

    def _hear(self, event: sdk.SessionEvent) -> None:
        if event.type is SessionEventType.UNKNOWN:  # most events, and the largest
            return
        for ours in self.stream.read(event.to_dict()):
            self.relay.put(ours)
        # Conversation retries what is worth it. Copilot's own retries cannot be switched off, and take up to a minute.
        failure = self.stream.last_failure
        if failure and self.session and not self.stream.error and not self.stream.may_mend_failure:
            self.stream.error = failure
            self.aborting = asyncio.create_task(self.session.abort())

    async def _before_tool(self, call: Mapping[str, Any], _: object) -> dict[str, str] | None:
        if any(tool.name == call["toolName"] for tool in self.setup.tools):
            return None
        if task := asyncio.current_task():
            self.asking.add(task)
        await self.relay.caught_up()
        refusal = await self.setup.permit(copilot_stream.tool_call("", call["toolName"], call["toolArgs"]))
        if not refusal:
            return None
        self.stream.note_refusal()
        return {"permissionDecision": "deny", "permissionDecisionReason": refusal}

    def _tool(self, tool: AgentTool) -> sdk.Tool:
        async def handle(invocation: sdk.ToolInvocation) -> sdk.ToolResult:
            await self.relay.caught_up()
            call = copilot_stream.tool_call(invocation.tool_call_id, tool.name, invocation.arguments)
            result = await run_tool(self.setup, [tool], call)
            if result.failed:
                return sdk.ToolResult(result.output, "failure", error=result.output)
            return sdk.ToolResult(result.output)

        return sdk.Tool(
            tool.name,
            tool.description,
            handle,
            dict(tool.parameters),
            overrides_built_in_tool=True,
            skip_permission=True,
            defer="never",
        )


def _session_in(transcript: bytes) -> uuid.UUID:
    return uuid.UUID(json.loads(transcript.partition(b"\n")[0])["data"]["sessionId"])


async def _models_of(provider: Mapping[str, Any]) -> list[str]:
    key = provider.get("bearer_token") or provider.get("api_key", "")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    url = provider["base_url"].rstrip("/")
    if provider.get("type") == "anthropic":
        headers, url = {"x-api-key": key, "anthropic-version": "2023-06-01"}, f"{url.removesuffix('/v1')}/v1"
    try:
        async with httpx2.AsyncClient(headers=headers | provider.get("headers", {}), timeout=30) as http:
            response = await http.get(f"{url}/models")
        if response.is_error:
            raise classify(response.text, response.status_code)
        return [model["id"] for model in response.json()["data"]]
    except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:
        raise AgentError(f"The provider at COPILOT_PROVIDER_BASE_URL listed no models: {error!r}") from error


def _provider(environ: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the provider that the copilot CLI would take from its variables. The SDK reads none of them."""
    given = {
        name.removeprefix("COPILOT_PROVIDER_").lower(): value
        for name, value in environ.items()
        if name.startswith("COPILOT_PROVIDER_") and value
    }
    if "base_url" not in given:
        return None
    provider: dict[str, Any] = {name: given[name] for name in PROVIDER_FIELDS if name in given}
    provider |= {name: int(given[name]) for name in ("max_prompt_tokens", "max_output_tokens") if name in given}
    if version := given.get("azure_api_version"):
        provider["azure"] = {"api_version": version}
    if headers := given.get("headers"):
        pairs = (line.partition(":") for line in headers.replace("\\n", "\n").splitlines())
        provider["headers"] = {name.strip(): value.strip() for name, _, value in pairs if name.strip()}
    return provider
