"""An Agent Framework agent whose turns run on the fleet."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from pathlib import Path
from typing import Any

from inspan.agent_framework.sdk import af
from inspan.fleet import Fleet
from inspan.run import Run
from inspan_core.errors import InputError
from inspan_core.job.job import Job
from inspan_core.job.workstream import Workstream
from inspan_worker import prompts
from inspan_worker.backends.protocol import AgentError

Stream = af.ResponseStream[af.AgentResponseUpdate, af.AgentResponse[Any]]
STATE = "inspan"


class FleetAgent(af.BaseAgent):
    """Each turn is a run of one workstream, and `workstream` gives its fields: `backend`, `verify`, `budget`...

        coder = FleetAgent(name="coder", backend="claude", repo=".", verify="make test")
        workflow = WorkflowBuilder(start_executor=planner).add_edge(planner, coder).build()

    A session's `state["inspan"]` holds its messages and, with a `repo`, the branch on which its turns build.
    """

    def __init__(
        self, fleet: Fleet | None = None, *, name: str | None = None, description: str | None = None, **workstream: Any
    ) -> None:
        super().__init__(name=name, description=description)
        self.fleet = fleet or Fleet()
        self.workstream = Workstream(**{"id": "turn", "repo": "none", "expect": "any", **workstream})

    def run(
        self,
        messages: af.AgentRunInputs | None = None,
        *,
        stream: bool = False,
        session: af.AgentSession | None = None,
        function_invocation_kwargs: object = None,
        client_kwargs: object = None,
    ) -> Awaitable[af.AgentResponse[Any]] | Stream:
        """While it streams, what the agent says on its way is reasoning. Only its answer is text."""
        state = (session.state if session else {}).setdefault(STATE, {"messages": []})
        updates: Stream = af.ResponseStream(
            self._turn(af.normalize_messages(messages), state), finalizer=af.AgentResponse.from_updates
        )
        return updates if stream else updates.get_final_response()

    async def _turn(self, messages: list[af.Message], state: dict[str, Any]) -> AsyncIterator[af.AgentResponseUpdate]:
        history = [*state["messages"], *messages]
        fields = {"task": _task(history), "branch": state.get("branch") or self.workstream.branch}
        job = Job(workstreams=(self.workstream.model_copy(update=fields),))
        submitting = asyncio.create_task(self.fleet.submit_async(job))
        try:
            run = await asyncio.shield(submitting)
            async for event in run.events_async():
                if event.kind == "text":
                    yield self._update(af.Content.from_text_reasoning(text=event.text), run.id)
        except BaseException:  # nobody waits for the run any more, so it must not go on spending
            await asyncio.shield(_cancel(submitting))
            raise
        (result,) = (await run.wait_async()).workstreams
        if result.state != "done":
            raise AgentError(f"The run {run.id} is {result.state}: {result.reason}. See `inspan logs {run.id}`.")
        answer = result.answer or ""
        state["messages"] = [*history, af.Message("assistant", [answer], author_name=self.name)]
        state["branch"] = result.branch
        facts = {name: getattr(result, name) for name in ("branch", "commit", "verified", "cost_usd", "output")}
        yield self._update(af.Content.from_text(answer), run.id, additional_properties=facts, finish_reason="stop")

    def _update(self, content: af.Content, run: str, **fields: Any) -> af.AgentResponseUpdate:
        return af.AgentResponseUpdate(
            contents=[content], role="assistant", author_name=self.name, response_id=run, **fields
        )


async def _cancel(submitting: "asyncio.Task[Run]") -> None:
    """A submit runs in a thread, and cannot be stopped halfway."""
    await asyncio.wait([submitting])
    if not submitting.exception():
        await submitting.result().cancel_async()


def _task(history: Sequence[af.Message]) -> str:
    if not (said := [message for message in history if message.text]):
        raise InputError("A FleetAgent needs a message with text in it.")
    if len(said) == 1:
        return said[0].text
    transcript = "\n\n".join(f"[{message.author_name or message.role}]\n{message.text}" for message in said)
    return prompts.fill(Path(__file__).parent, "history", transcript=transcript)
