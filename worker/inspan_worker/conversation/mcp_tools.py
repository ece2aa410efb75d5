"""MCP servers as plain tools. Connected here, they work on every backend, under the guard and under the same hooks."""

import asyncio
import contextlib
import json
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from string import Template
from typing import Any, TextIO

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from inspan_core.job.agent_options import McpServer
from inspan_worker.backends.protocol import AgentError, AgentTool
from inspan_worker.backends.tools import ToolError, clip
from inspan_worker.process.guard import Guard

START_TIMEOUT_S = 120
MOST_MESSAGE_BYTES = 64 * 2**20
"""By default the client refuses a result, or a list of tools, of over 1 MB."""


@contextlib.asynccontextmanager
async def mcp_tools(servers: Mapping[str, McpServer], guard: Guard) -> AsyncIterator[list[AgentTool]]:
    """Give each server's tools, named SERVER__TOOL."""
    loop = asyncio.get_running_loop()
    listings: dict[str, asyncio.Future[list[AgentTool]]] = {name: loop.create_future() for name in servers}
    # A client must be opened and closed by one task, and a conversation's turns each have their own.
    connections = [
        asyncio.create_task(_stay_connected(name, server, guard, listings[name])) for name, server in servers.items()
    ]
    try:
        yield [tool for tools in await asyncio.gather(*listings.values()) for tool in tools]
    finally:
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _stay_connected(
    name: str, server: McpServer, guard: Guard, listing: "asyncio.Future[list[AgentTool]]"
) -> None:
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        try:
            async with asyncio.timeout(START_TIMEOUT_S) as starting, _client(server, guard, stderr) as client:
                pages = [await client.list_tools()]
                while cursor := pages[-1].next_cursor:
                    pages.append(await client.list_tools(cursor=cursor))
                starting.reschedule(None)
                listing.set_result([_tool(name, client, tool) for page in pages for tool in page.tools])
                await asyncio.Future()
        except Exception as error:  # noqa: BLE001 - raised again by whoever waits for the listing
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            stderr.seek(0)
            said = clip(stderr.read(100_000).strip(), 2000) or str(cause) or type(cause).__name__
            if not listing.done():
                listing.set_exception(AgentError(f"The MCP server {name!r} did not start: {said}"))


@contextlib.asynccontextmanager
async def _client(server: McpServer, guard: Guard, stderr: TextIO) -> AsyncIterator[mcp.Client]:
    def filled(values: Mapping[str, str]) -> dict[str, str]:
        if unset := {name for value in values.values() for name in Template(value).get_identifiers()} - set(guard.env):
            raise ValueError(
                f"${min(unset)} is not set. Pass it on with `env` or `workspace.env`, or write $$ for a $."
            )
        return {name: Template(value).safe_substitute(guard.env) for name, value in values.items()}

    async with contextlib.AsyncExitStack() as stack:
        if server.command:
            launcher = await guard.launcher([server.command, *server.args], env=filled(server.env))
            transport: Any = stdio_client(mcp.StdioServerParameters(command=str(launcher)), stderr)
        else:
            http = httpx2.AsyncClient(headers=filled(server.headers), timeout=httpx2.Timeout(30, read=None))
            transport = streamable_http_client(
                str(server.url),
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=MOST_MESSAGE_BYTES,
            )
        yield await stack.enter_async_context(mcp.Client(transport))


def _tool(server: str, client: mcp.Client, tool: mcp.types.Tool) -> AgentTool:
    async def call(**arguments: Any) -> str:
        result = await client.call_tool(tool.name, arguments)
        text = "\n".join(map(_text, result.content))
        if result.is_error:
            raise ToolError(text)
        if not text and result.structured_content is not None:
            return json.dumps(result.structured_content)
        return text or "(no output)"

    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}__{tool.name}")[:64]
    return AgentTool(name, tool.description or tool.name, tool.input_schema, call)


def _text(part: mcp.types.ContentBlock) -> str:
    content = part.resource if isinstance(part, mcp.types.EmbeddedResource) else part
    return getattr(content, "text", f"[{part.type} left out]")
