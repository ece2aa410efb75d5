"""An agent that can only read answers one question of a topic, stores its facts, and asks the next questions."""

import asyncio

from pydantic import BaseModel, Field

from inspan_core.job.expand import as_reader
from inspan_core.job.spec import Spec
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.attempt.briefing import cut
from inspan_worker.attempt.kind import Assignment, Kind, Turns
from inspan_worker.backends.protocol import Done
from inspan_worker.kinds.additions import Additions
from inspan_worker.kinds.consulting import consult, prompt
from inspan_worker.prompts import paragraphs

MOST_PARENT_CHARACTERS = 20_000


class Finding(BaseModel):
    answer: str = Field(min_length=1)
    sources: list[str] = []
    facts: list[str] = []
    questions: list[str] = []

    def distinct_questions(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, self.questions))))


def start(assignment: Assignment) -> Turns:
    return _answer(assignment.spec, assignment.agent, assignment.memory, Additions.of(assignment), _context(assignment))


def _context(assignment: Assignment) -> str:
    """Return what follows the question. This blocks."""
    briefing = assignment.briefing
    return paragraphs(_parents_answer(assignment), briefing.background(), briefing.news())


def _parents_answer(assignment: Assignment) -> str:
    """The question q.2.1 was raised by the answer to q.2."""
    if assignment.spec.round == 0:
        return ""
    [parent] = assignment.run.read([assignment.spec.id.rpartition(".")[0]]).result.workstreams
    return prompt("research-parent", answer=cut(parent.answer or "", MOST_PARENT_CHARACTERS))


async def _answer(spec: Spec, agent: Agent, memory: AttemptMemory, additions: Additions, context: str) -> Done:
    research = additions.job.research
    assert research
    breadth = research.breadth if spec.round < research.depth else 0

    def check(finding: Finding) -> None:
        if spec.round == 0 and not finding.distinct_questions():
            raise ValueError("There are no `questions` to go on with.")

    further = prompt("further", breadth=breadth) if breadth else ""
    where = prompt("research-web" if agent.profile.info.reads_web(agent.profile.environ) else "research-no-web")
    request = prompt("research", topic=research.topic, question=spec.task, where=where, further=further)
    finding = await consult(agent, paragraphs(request.strip(), context), Finding, check)
    await asyncio.to_thread(memory.store, finding.facts, ", ".join(finding.sources[:3])[:500])

    questions = enumerate(finding.distinct_questions()[:breadth], 1)
    workstreams = [{"id": f"{spec.id}.{number}", "task": task, "expect": "answer"} for number, task in questions]
    if workstreams:
        deeper = [as_reader(question, "research", round=spec.round + 1) for question in additions.specs(workstreams)]
        await additions.propose(deeper)
    return Done(finding.answer, structured={"question": spec.task, "sources": finding.sources})


RESEARCH = Kind(has_checkout=True, has_setup=False, has_gates=False, start=start)
