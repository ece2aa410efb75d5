"""One session with an agent's process: starting it, loading or opening the session, and its requests."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from inspan_worker.backends.acp import errors
from inspan_worker.backends.acp.agent_process import AgentProcess
from inspan_worker.backends.protocol import AgentError

Json = Mapping[str, Any]
START_TIMEOUT_S = 120


class AcpSession:
    """Messages stay dictionaries: the SDK's models leave out what agents send beyond today's schema, such as usage."""

    def __init__(
        self, process: AgentProcess, hear: Callable[[Json], None], decide: Callable[[Json], Awaitable[Json]]
    ) -> None:
        self.id = ""
        self._process = process
        self._hear = hear
        self._decide = decide
        self._is_prompted = False
        self._has_replayed = False
        self._connection = Connection(self._handle, process)

    async def initialize(self) -> Json:
        """Return the agent's capabilities. It is offered no files and no terminal, so it uses its own, as guarded."""
        reply = await self._prepare("initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}})
        if (version := reply.get("protocolVersion")) != PROTOCOL_VERSION:
            raise self._process.error(f"speaks version {version} of the protocol, and inspan {PROTOCOL_VERSION}")
        return reply.get("agentCapabilities") or {}

    async def open(self, place: Json) -> Json:
        reply = await self._prepare("session/new", place)
        if not isinstance(reply.get("sessionId"), str):
            raise self._process.error("opened no session")
        self.id = reply["sessionId"]
        return reply

    async def load(self, session_id: str, place: Json) -> Json | None:
        """Return None unless the agent has the session, which it shows by replaying it."""
        try:
            reply = await self._prepare("session/load", {**place, "sessionId": session_id})
        except AgentError:
            return None
        self.id = session_id
        return reply if self._has_replayed else None

    async def change(self, method: str, parameters: Json) -> None:
        await self._prepare(method, {**parameters, "sessionId": self.id})

    async def prompt(self, message: str) -> Json:
        self._is_prompted = True
        try:
            parameters = {"sessionId": self.id, "prompt": [{"type": "text", "text": message}]}
            return await self._request("session/prompt", parameters)
        except asyncio.CancelledError:
            self._process.send_now({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.id}})
            raise
        finally:
            self._is_prompted = False

    async def close(self) -> None:
        await self._connection.close()
        await self._process.wait()

    async def _prepare(self, method: str, parameters: Json) -> Json:
        try:
            async with asyncio.timeout(START_TIMEOUT_S):
                return await self._request(method, parameters)
        except TimeoutError:
            raise self._process.error(f"did not answer the protocol's `{method}` in {START_TIMEOUT_S} s") from None

    async def _request(self, method: str, parameters: Json) -> Json:
        try:
            reply = await self._connection.send_request(method, parameters)
        except RequestError as error:
            raise errors.of_request(error) from None
        except ConnectionError:
            raise await self._process.gone() from None
        return reply if isinstance(reply, dict) else {}

    async def _handle(self, method: str, parameters: Any, is_notification: bool) -> Json | None:
        """An update is heard without a wait, and so before the reply that follows it."""
        if method == "session/request_permission":
            return await self._decide(parameters)
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._is_prompted:
            self._hear(parameters)
        elif method == "session/update":
            self._has_replayed |= parameters["update"].get("sessionUpdate") == "user_message_chunk"
        return None
