"""Who may run which tool, and how an agent asks its user. With no hooks, nothing ever waits for a person."""

from collections.abc import Sequence

from inspan_worker.backends.protocol import AgentTool, Hooks, ToolCall
from inspan_worker.backends.tools import call_back
from inspan_worker.conversation.instructions import prompt

ASK_USER = "ask_user"
QUESTION = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}


class Supervisor:
    def __init__(self, hooks: Hooks, own_tools: Sequence[AgentTool]) -> None:
        self.hooks = hooks
        self.tools = [AgentTool(ASK_USER, prompt("ask_user"), QUESTION, self._ask)] if hooks.on_question else []
        self.halted = False
        """The turn is over, though its runtime may not have been stopped yet."""
        self._needs_approval = {tool.name: tool.requires_approval for tool in (*own_tools, *self.tools)}

    async def permit(self, call: ToolCall) -> str | None:
        """Return why a call must not run, or None."""
        try:
            reason = await self._objection(call)
        except Exception as error:  # noqa: BLE001 - a runtime would take a broken hook for consent
            reason = f"the check failed with {type(error).__name__}: {error}"
        return f"Refused: {reason}" if reason else None

    async def _objection(self, call: ToolCall) -> str | None:
        if self.halted:
            return "the turn limit is reached."
        if self.hooks.before_tool and (reason := await call_back(self.hooks.before_tool, call)):
            return str(reason)
        needs_approval = self._needs_approval.get(call.name)
        if needs_approval is False:
            return None
        if self.hooks.on_permission:
            return None if await call_back(self.hooks.on_permission, call) is True else "the user did not allow this."
        return "this tool needs approval, and nobody is there to give it." if needs_approval else None

    async def _ask(self, question: str, **_: object) -> object:
        assert self.hooks.on_question
        return await call_back(self.hooks.on_question, question)
