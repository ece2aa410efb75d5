"""The `claude` backend: claude-agent-sdk."""

import asyncio
import contextlib
import dataclasses
import json
import logging
import uuid
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import Any

import claude_agent_sdk as sdk

from inspan_core.errors import InputError
from inspan_worker.backends.claude import claude_stream
from inspan_worker.backends.claude.info import MODEL_VARIABLE
from inspan_worker.backends.claude.login import claude_home, find_login, find_program
from inspan_worker.backends.claude.project_parts import ProjectParts
from inspan_worker.backends.claude.sandboxed_settings import sandboxed_settings
from inspan_worker.backends.claude.spending import Total
from inspan_worker.backends.failures import A_WEEK_S, check_provider_options
from inspan_worker.backends.protocol import AgentError, AgentTool, Event, Setup, ToolCall, Usage
from inspan_worker.backends.schemas import enforceable
from inspan_worker.backends.tools import INTERRUPTED, run_tool
from inspan_worker.backends.transcripts import read_transcript

# The SDK logs an error for each runtime that the guard ends, and raises those that matter.
logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)

ENV = {
    **claude_stream.ENV,
    # Conversation retries. One retry is left to Claude, which refreshes an expired token with it.
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "CLAUDE_CODE_EAGER_FLUSH": "1",
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "ENABLE_TOOL_SEARCH": "false",
}
RESERVED = {"cli_path", "cwd", "env", "can_use_tool", "mcp_servers", "resume", "session_id", "session_store", "user"}
BLOCKS = {sdk.ToolUseBlock: "tool_use", sdk.ToolResultBlock: "tool_result"}


class Claude:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        known = {field.name for field in dataclasses.fields(sdk.ClaudeAgentOptions)}
        check_provider_options(setup, known - RESERVED)
        self.setup = dataclasses.replace(setup, permit=self._permit)
        self.callers_permit = setup.permit
        self.saved = saved
        self.session_id = str(uuid.uuid4())
        self.stream = claude_stream.ClaudeStream()
        self.stderr: deque[str] = deque(maxlen=20)
        self.client: sdk.ClaudeSDKClient | None = None
        self.cleanup = contextlib.AsyncExitStack()

    async def send(self, prompt: str) -> AsyncIterator[Event]:
        try:
            client = await self._connected()
            await client.query(_message(prompt))
            async for message in client.receive_response():
                events = list(self.stream.read(_as_printed(message)))
                if self.stream.spending.wants_total:
                    total = await _total(client)
                    # What was spent comes first, since a tool's call or result is where a spent budget stops the turn.
                    events += self.stream.spending.interim(total)
                    events.sort(key=lambda event: not isinstance(event, Usage))
                for event in events:
                    yield event
        except sdk.ClaudeSDKError as error:
            raise self._stopped(error) from error
        yield self.stream.done()

    async def models(self) -> list[str]:
        info = await (await self._connected()).get_server_info()
        return [model["value"] for model in (info or {})["models"]]

    async def export(self) -> bytes | None:
        # The SDK's own session store resumes with a copy of the login that cannot be refreshed.
        root = self.setup.guard.outside(claude_home(self.setup.environ) / "projects")
        transcript = await asyncio.to_thread(read_transcript, root, f"*/{self.session_id}.jsonl")
        return transcript if b'"type":"user"' in transcript else self.saved

    async def close(self) -> None:
        async with self.cleanup:
            if self.client:
                await self.client.disconnect()

    async def _connected(self) -> sdk.ClaudeSDKClient:
        if not self.client:
            await self.cleanup.enter_async_context(sandboxed_settings(self.setup))
            parts = await asyncio.to_thread(ProjectParts.write, self.setup)
            self.stream = claude_stream.ClaudeStream(has_deny_rules=bool(parts.denied), can_ask_total=True)
            self.client = sdk.ClaudeSDKClient(await self._options(parts))
            try:
                await self.client.connect()
            except Exception as error:  # a handshake that is refused, or takes over a minute, raises a bare Exception
                raise self._stopped(error) from error
        return self.client

    def _stopped(self, error: Exception) -> AgentError:
        return AgentError("\n".join([f"Claude stopped: {error}", *self.stderr]))

    async def _options(self, parts: ProjectParts) -> sdk.ClaudeAgentOptions:
        setup, options = self.setup, self.setup.options
        login = await asyncio.to_thread(find_login, setup.environ)
        files = setup.guard.scratch / self.session_id
        files.mkdir()
        (files / "instructions").write_text(setup.instructions)
        chosen = sdk.ClaudeAgentOptions(
            cli_path=await setup.guard.launcher(
                [find_program(setup.environ)],
                env=ENV | claude_stream.hiding(login.env, setup.guard),
                abrupt=True,
            ),
            cwd=setup.guard.cwd,
            model=setup.model or setup.environ.get(MODEL_VARIABLE),
            max_turns=setup.max_turns,
            session_id=self.session_id,
            # The user's settings may hold the login. The repository's could send it elsewhere.
            setting_sources=["user"],
            strict_mcp_config=True,
            disallowed_tools=claude_stream.INTERACTIVE_TOOLS,
            permission_mode="default",
            can_use_tool=_allow,
            # Claude lists skills and subagents only beside a prompt that it may interpret: see `_message`.
            verbatim_prompts=not (parts.has_skills or parts.has_subagents),
            include_partial_messages=True,
            forward_subagent_text=True,  # without this, nothing is heard of the subagents of subagents
            wait_for_background_agents=True,
            max_buffer_size=64 * 2**20,
            stderr=self.stderr.append,
        )
        if options.instructions_mode == "replace":
            chosen.system_prompt = {"type": "file", "path": str(files / "instructions")}
        else:
            chosen.system_prompt = {"type": "preset", "preset": "claude_code"}
            chosen.extra_args["append-system-prompt-file"] = str(files / "instructions")
        chosen.extra_args["system-prompt-snapshot"] = "off"
        chosen.extra_args |= parts.flags
        if setup.project_instructions:
            (files / "for-subagents").write_text(setup.project_instructions)
            chosen.extra_args["append-subagent-system-prompt-file"] = str(files / "for-subagents")
        if options.builtin_tools is not None:
            chosen.tools = [name for kind in options.builtin_tools for name in claude_stream.TOOLS[kind]]
        if setup.tools:
            chosen.mcp_servers = {"inspan": sdk.create_sdk_mcp_server("inspan", tools=[*map(self._tool, setup.tools)])}
        if schema := enforceable(setup.output_schema):
            chosen.output_format = {"type": "json_schema", "schema": schema}
        if self.saved:
            (files / "saved.jsonl").write_bytes(_without_open_calls(_without_cost(self.saved)))
            chosen.resume, chosen.fork_session = str(files / "saved.jsonl"), True
        return self._with_provider_options(chosen, parts)

    def _with_provider_options(self, chosen: sdk.ClaudeAgentOptions, parts: ProjectParts) -> sdk.ClaudeAgentOptions:
        given = dict(self.setup.options.provider_options)
        given["agents"] = {
            name: sdk.AgentDefinition(**agent) if isinstance(agent, dict) else agent
            for name, agent in given.get("agents", {}).items()
        }
        given["extra_args"] = chosen.extra_args | given.get("extra_args", {})
        if parts.needs_settings:
            callers = given["extra_args"].pop("settings", None) or given.get("settings") or "{}"
            given["settings"] = str(parts.write_settings(self._settings_in(str(callers))))
        # A hook sees every call; `can_use_tool` sees only those that Claude's own rules do not allow.
        ours = sdk.HookMatcher(hooks=[self._before_tool], timeout=A_WEEK_S, on_failure="block")
        hooks = given.get("hooks", {})
        given["hooks"] = {**hooks, "PreToolUse": [ours, *hooks.get("PreToolUse", ())]}
        return dataclasses.replace(chosen, **given)

    def _settings_in(self, json_or_path: str) -> Mapping[str, Any]:
        try:
            if json_or_path.lstrip().startswith("{"):
                return dict(json.loads(json_or_path))
            return dict(json.loads((self.setup.guard.cwd / json_or_path).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"The provider option `settings` is no JSON object or file of one: {error}") from None

    async def _permit(self, call: ToolCall) -> str | None:
        refusal = await self.callers_permit(call)
        if refusal:
            self.stream.note_refusal()
        return refusal

    async def _before_tool(self, call: Any, call_id: str | None, _: sdk.HookContext) -> sdk.HookJSONOutput:
        name = call["tool_name"]
        if name.startswith(claude_stream.OWN_TOOLS) or name == claude_stream.STRUCTURED:
            return {}
        if not (refusal := await self.setup.permit(claude_stream.tool_call(call_id or "", name, call["tool_input"]))):
            return {}
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": refusal,
            }
        }

    def _tool(self, tool: AgentTool) -> sdk.SdkMcpTool[Any]:
        async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await run_tool(self.setup, [tool], ToolCall("", tool.name, arguments))
            return {"content": [{"type": "text", "text": result.output}], "is_error": result.failed}

        return sdk.SdkMcpTool(
            tool.name, tool.description, {"type": "object", "properties": {}, **tool.parameters}, handle
        )


async def _total(client: sdk.ClaudeSDKClient) -> Total | None:
    """`get_usage` has exact figures, but under a subscription it calls an endpoint with a tight rate limit."""
    assert client._query
    try:
        answer = await client._query._send_control_request({"subtype": "get_session_cost"})
    except Exception:  # noqa: BLE001 - the SDK raises a bare one, and the stream will tell if Claude has stopped
        return None
    return Total.of_text(answer.get("text", ""))


async def _message(prompt: str) -> AsyncIterator[dict[str, Any]]:
    """A prompt that Claude could take for a command or a mention is marked, and so delivered as it is."""
    is_plain = prompt[0].isalnum() and "@" not in prompt
    message = {"role": "user", "content": prompt}
    yield {"type": "user", "message": message, "parent_tool_use_id": None, "client_composed": not is_plain}


def _without_cost(transcript: bytes) -> bytes:
    """Claude would start its totals from those of the earlier process, which have been counted."""
    lines = transcript.splitlines(keepends=True)
    return b"".join(line for line in lines if json.loads(line).get("type") != "cost-state")


def _without_open_calls(transcript: bytes) -> bytes:
    """Give each unanswered tool call a result. Claude would drop it on resuming, and its turn be paid for again."""
    entries = [entry for entry in map(json.loads, transcript.splitlines()) if "message" in entry and "uuid" in entry]
    blocks = [block for entry in entries for block in entry["message"]["content"] if isinstance(block, dict)]
    answered = {block.get("tool_use_id") for block in blocks}
    results = [
        {"type": "tool_result", "tool_use_id": block["id"], "content": INTERRUPTED, "is_error": True}
        for block in blocks
        if block["type"] == "tool_use" and block["id"] not in answered
    ]
    if not results:
        return transcript
    same = {name: entries[-1].get(name) for name in ("sessionId", "timestamp", "cwd", "version", "isSidechain")}
    own = {"type": "user", "uuid": str(uuid.uuid4()), "parentUuid": entries[-1]["uuid"]}
    return transcript + json.dumps(same | own | {"message": {"role": "user", "content": results}}).encode() + b"\n"


async def _allow(*_: object) -> sdk.PermissionResultAllow:
    """With no callback, Claude denies its own tools and still reports success."""
    return sdk.PermissionResultAllow()


def _as_printed(message: sdk.Message) -> dict[str, Any]:
    """Return a message as the CLI printed it, so that one reader serves both."""
    match message:
        case sdk.StreamEvent():
            return {"type": "stream_event", **vars(message)}
        case sdk.AssistantMessage() | sdk.UserMessage():
            blocks = [
                {"type": BLOCKS[type(block)], **vars(block)} for block in message.content if type(block) in BLOCKS
            ]
            body = {**vars(message), "id": getattr(message, "message_id", None), "content": blocks}
            return {"type": "assistant", "message": body, "parent_tool_use_id": message.parent_tool_use_id}
        case sdk.RateLimitEvent():
            return {"type": "rate_limit_event", "rate_limit_info": message.rate_limit_info.raw}
        case sdk.ResultMessage():
            return {"type": "result", **vars(message), "modelUsage": message.model_usage}
        case sdk.SystemMessage():
            return message.data
    return {}
