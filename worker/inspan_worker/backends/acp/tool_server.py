"""inspan's tools as an MCP server on loopback, which the sandbox shares. Only who has its token is served."""

import asyncio
import contextlib
import hmac
import http.client
import io
import json
import secrets
import sys
import uuid
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from inspan_worker.backends.protocol import AgentTool, ToolCall, ToolResult
from inspan_worker.backends.tools import parse_arguments

Json = dict[str, Any]
SERVER_NAME = "inspan"
MCP_VERSION = "2025-03-26"
MOST_REQUEST_BYTES = 64 * 2**20
PIPE = ["-I", "-S", str(Path(__file__).with_name("tool_pipe.py"))]


class ToolServer:
    """MCP's own server needs a web framework and a second of imports, for what are three methods here."""

    def __init__(self, tools: Sequence[AgentTool], run: Callable[[ToolCall], Awaitable[ToolResult]]) -> None:
        self._tools = tools
        self._run = run
        self._authorization = f"Bearer {secrets.token_urlsafe()}"
        self._server: asyncio.Server | None = None
        self._requests: set[asyncio.Task[None]] = set()

    async def start(self, *, takes_http: bool) -> Json:
        """Return the server as a session names it. The protocol asks stdio of every agent, but Copilot ignores it."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/mcp"
        if takes_http:
            headers = [{"name": "Authorization", "value": self._authorization}]
            return {"type": "http", "name": SERVER_NAME, "url": url, "headers": headers}
        env = [{"name": "INSPAN_TOOLS_AUTHORIZATION", "value": self._authorization}]
        return {"name": SERVER_NAME, "command": sys.executable, "args": [*PIPE, url], "env": env}

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = asyncio.create_task(self._serve(reader, writer))
        self._requests.add(request)
        request.add_done_callback(self._requests.discard)
        request.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(EOFError, ConnectionError, asyncio.LimitOverrunError):
            try:
                status, body = await self._respond(reader)
            except (ValueError, LookupError, TypeError, AttributeError, http.client.HTTPException):
                status, body = HTTPStatus.BAD_REQUEST, b""
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            )
            writer.write(head.encode() + body)
            await writer.drain()

    async def _respond(self, reader: asyncio.StreamReader) -> tuple[HTTPStatus, bytes]:
        request_line, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        headers = http.client.parse_headers(io.BytesIO(rest))
        if not hmac.compare_digest(headers.get("authorization", ""), self._authorization):
            return HTTPStatus.FORBIDDEN, b""
        if not request_line.startswith(b"POST "):
            return HTTPStatus.METHOD_NOT_ALLOWED, b""
        size = int(headers["content-length"])
        if size > MOST_REQUEST_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b""
        message = json.loads(await reader.readexactly(size))
        if "id" not in message:
            return HTTPStatus.ACCEPTED, b""
        reply = await self._reply(message["method"], message.get("params") or {})
        return HTTPStatus.OK, json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode()

    async def _reply(self, method: str, parameters: Json) -> Json:
        match method:
            case "initialize":
                server = {"name": SERVER_NAME, "version": "1"}
                return {"result": {"protocolVersion": MCP_VERSION, "capabilities": {"tools": {}}, "serverInfo": server}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": [_listed(tool) for tool in self._tools]}}
            case "tools/call":
                arguments = parse_arguments(parameters.get("arguments"))
                result = await self._run(ToolCall(uuid.uuid4().hex, parameters["name"], arguments))
                return {"result": {"content": [{"type": "text", "text": result.output}], "isError": result.failed}}
        return {"error": {"code": -32601, "message": "Method not found"}}


def _listed(tool: AgentTool) -> Json:
    return {"name": tool.name, "description": tool.description, "inputSchema": dict(tool.parameters)}
