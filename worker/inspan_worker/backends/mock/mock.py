"""The `mock` backend: a scripted model in this process, with real tools."""

import asyncio
from collections.abc import AsyncIterator

from inspan_core.job.script import Script, Step
from inspan_worker.backends.failures import classify
from inspan_worker.backends.mock.refusals import ANTHROPIC
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, Text, ToolCall, ToolResult, Usage
from inspan_worker.backends.tools import run_tool
from inspan_worker.backends.tools.workspace_tools import all_tools, tool_call

STATUSES = {"cut": 503, "context": 400}


class Mock:
    """Plays `options.script` up to and including its next `say`. With no script, it echoes the prompt."""

    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.played = int(saved or 0)

    async def send(self, prompt: str) -> AsyncIterator[Event]:
        script = self.setup.options.script or Script(steps=[Step(say=prompt)])
        while True:
            step = script.step(self.played)
            await asyncio.sleep(script.wait_s(step))
            self.played += 1
            if step.error:
                raise _error(step)
            usage = Usage(_tokens(prompt), _tokens(step.model_dump_json(exclude_defaults=True)), step.cost_usd)
            if step.say is not None:
                for chunk in script.chunks(step.text):
                    yield Text(chunk)
                    await asyncio.sleep(script.chunk_delay_s)
                yield usage
                yield Done(step.text, step.finish_reason)
                return
            arguments = step.arguments if step.tool else {"command": step.shell}
            call = tool_call(f"call_{self.played}", step.tool or "shell", arguments)
            yield usage
            yield call
            yield await self._run(call, step.result)

    async def models(self) -> list[str]:
        return ["mock-model"]

    async def export(self) -> bytes:
        return b"%d" % self.played

    async def close(self) -> None:
        pass

    async def _run(self, call: ToolCall, simulated: str | None) -> ToolResult:
        if simulated is None:
            return await run_tool(self.setup, all_tools(self.setup), call)
        refusal = await self.setup.permit(call)
        return ToolResult(call.id, refusal or simulated, failed=bool(refusal))


def _error(step: Step) -> AgentError:
    if step.error in ANTHROPIC:
        return classify(ANTHROPIC[step.error].message, ANTHROPIC[step.error].status)
    status = step.error if isinstance(step.error, int) else STATUSES[str(step.error)]
    return classify(f"{step.message} ({step.error})", status, retry_after_s=step.retry_after_s)


def _tokens(text: str) -> int:
    return len(text) // 4 + 1
