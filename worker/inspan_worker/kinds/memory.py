"""A workstream with an `action` learns a text or answers from the facts. It has no agent."""

from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.kind import Assignment, Kind
from inspan_worker.backends.protocol import AgentError, Done
from inspan_worker.held_lease import Stop


async def act(assignment: Assignment) -> Done:
    spec, memory = assignment.spec, assignment.memory

    def show(done: int, chunks: int) -> None:
        assignment.log.doing(f"has read {done} of {chunks} chunks")

    try:
        if spec.action == "ask":
            return Done(str(await memory.learner.answer(spec.task)))
        return Done(str(await memory.learner.learn(spec.task, spec.description, progress=show)))
    except AgentError as error:
        if reason := memory.limit_reached:
            raise Stop(Outcome.of("fail", reason.code, str(error))) from None
        raise


MEMORY = Kind(has_checkout=False, has_setup=False, has_gates=False, start=act)
