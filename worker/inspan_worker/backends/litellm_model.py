"""A model that litellm reaches, asked in the way that its provider accepts."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from inspan_worker.backends import litellm_calls
from inspan_worker.backends.protocol import AgentError
from inspan_worker.backends.reasoning import SIGNED_FIELDS, Json

NEEDS_RESPONSES = re.compile(
    r"v1/responses|not supported\b.{0,80}\bv1/chat/completions|chatCompletion operation does not work", re.IGNORECASE
)
STALE_REASONING = re.compile(r"invalid .?signature.? in .?thinking|invalid_encrypted_content", re.IGNORECASE)


class LiteLLMModel:
    """Learns from two refusals, which cost nothing, and asks again.

    The name of a deployment, or of a model behind a gateway, does not tell that it needs the Responses API. And a
    signature holds only for the login and the history that it was made for, which a failover or making room changes.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._needs_responses = False
        self._stale: set[str] = set()

    async def complete(self, messages: Sequence[Json], **options: Any) -> AsyncIterator[Any]:
        """Yield the reply's text as it comes, and last litellm's whole response."""
        while True:
            sent = [self._without_stale_reasoning(message) for message in messages]
            try:
                async for piece in litellm_calls.complete(self.name, sent, responses=self._needs_responses, **options):
                    yield piece
                return
            except AgentError as refusal:
                if not self._learn(refusal, sent):
                    raise

    def _learn(self, refusal: AgentError, sent: Sequence[Json]) -> bool:
        """Say whether the next request will differ."""
        if refusal.kind != "fatal":
            return False
        if NEEDS_RESPONSES.search(str(refusal)) and not self._needs_responses:
            self._needs_responses = True
            return True
        if STALE_REASONING.search(str(refusal)):
            signed = {json.dumps(message[name]) for message in sent for name in SIGNED_FIELDS if name in message}
            self._stale |= signed
            return bool(signed)
        return False

    def _without_stale_reasoning(self, message: Json) -> Json:
        if any(json.dumps(message[name]) in self._stale for name in SIGNED_FIELDS if name in message):
            return {name: value for name, value in message.items() if name not in (*SIGNED_FIELDS, "reasoning_content")}
        return message
