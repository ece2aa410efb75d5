"""The knowledge builder: a tree of questions on a topic, answered on the fleet and written up in one document."""

import os
from pathlib import Path

from inspan.fleet import Fleet
from inspan.run import Run
from inspan_core.errors import InputError, InspanError
from inspan_core.git.git import Git
from inspan_core.job.expand import slug
from inspan_core.job.job import Job
from inspan_core.job.spec import Mission
from inspan_core.run.results import RunResult

MOST_DEPTH = 10
MOST_QUESTIONS = 400


class KnowledgeOrchestrator:
    """Each answer raises up to `breadth` questions, `depth` levels down. The facts go to the namespace `memory`.

    >>> KnowledgeOrchestrator(agent_cmd="copilot").build("Idempotency keys")
    PosixPath('/home/me/idempotency-keys.md')
    """

    def __init__(
        self,
        agent_cmd: str | None = None,
        *,
        backend: str | tuple[str, ...] = (),
        depth: int = 2,
        breadth: int = 3,
        budget: float | None = None,
        memory: str | None = None,
        fleet: Fleet | None = None,
    ) -> None:
        if not 1 <= depth <= MOST_DEPTH or breadth < 1:
            raise InputError(f"Depth must be from 1 to {MOST_DEPTH}, and breadth at least 1.")
        if sum(breadth**level for level in range(1, depth + 1)) > MOST_QUESTIONS:
            raise InputError(
                f"Depth {depth} and breadth {breadth} make more than {MOST_QUESTIONS} questions. Lower one."
            )
        self.fleet = fleet or Fleet()
        self._depth, self._breadth = depth, breadth
        self._fields = {"budget": budget, "defaults": {"agent_binary": agent_cmd, "backend": backend, "memory": memory}}

    def submit(self, topic: str, path: str | os.PathLike[str] | None = None) -> Run:
        """Start the research. In a repository, the agents can read it.

        Without a path, the document is named for its topic, and overwrites no file.
        """
        if not topic.strip():
            raise InputError("The topic is empty. Say what to research.")
        repo = "." if Git.as_user(".").maybe("rev-parse", "--git-dir") else "none"
        root = {"id": "q", "task": f"What is the big picture of {topic}?", "description": topic, "expect": "answer"}
        job = Job.model_validate({**self._fields, "repo": repo, "workstreams": [root]})
        job._mission = Mission(kind="research", goal=topic, rounds=self._depth, breadth=self._breadth)
        run, name = self.fleet.submit(job), slug(topic.lower())[:60] or "research"
        path = Path(path or (f"{name}-{run.id}.md" if Path(f"{name}.md").exists() else f"{name}.md"))
        run.record.amend(topic=topic, document=str(path.absolute()))
        return run

    def build(self, topic: str, path: str | os.PathLike[str] | None = None) -> Path:
        """Research a topic, and return the document's path."""
        run = self.submit(topic, path)
        result = run.wait()
        if not (written := write(run, result)):
            raise InspanError(f"The research did not start: {result['q'].reason}")
        return written


def write(run: Run, result: RunResult) -> Path | None:
    """Write the document of a research run, as far as it has got."""
    path = Path(run.record.field("document"))
    if result["q"].state != "done" or not path.parent.is_dir():
        return None
    path.write_text(document(result, run.record.field("topic")), encoding="utf-8")
    return path


def document(result: RunResult, topic: str) -> str:
    numbers: dict[str, int] = {}
    parts = []
    for found in sorted(result.workstreams, key=lambda it: [int(number) for number in it.id.split(".")[1:]]):
        output, level = found.output or {}, found.id.count(".")
        heading = f"{found.id[2:]} {output.get('question', found.title)}" if level else topic
        sources = [" ".join(source.split()) for source in output.get("sources", []) if source.strip()]
        cited = ", ".join(f"[{numbers.setdefault(source, len(numbers) + 1)}]" for source in dict.fromkeys(sources))
        body = f"{found.answer}\n\nSources: {cited or 'none given'}" if output else f"Not answered: {found.reason}"
        parts.append(f"{'#' * min(level + 1, 6)} {' '.join(heading.split())}\n\n{body}")
    listed = "\n".join(f"{number}. {source}" for source, number in numbers.items())
    return "\n\n".join([*parts, f"## Sources\n\nAs the agents gave them, unchecked.\n\n{listed}".strip()]) + "\n"
