"""The knowledge builder: a tree of questions on a topic, answered on the fleet and written up in one document."""

import os
from pathlib import Path

from inspan.fleet import Fleet
from inspan.run import Run
from inspan.views.research_document import write_document
from inspan_core.errors import InputError, InspanError
from inspan_core.git.git import Git
from inspan_core.job.expand import FIRST_QUESTION, research_problem
from inspan_core.job.job import Job


class KnowledgeOrchestrator:
    """Each answer raises up to `breadth` questions, `depth` levels down. The facts go to the namespace `memory`.

    >>> KnowledgeOrchestrator().build("Idempotency keys")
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
        if problem := research_problem(depth, breadth):
            raise InputError(problem)
        self.fleet = fleet or Fleet()
        self._shape = {"depth": depth, "breadth": breadth}
        self._fields = {"budget": budget, "defaults": {"agent_binary": agent_cmd, "backend": backend, "memory": memory}}

    def submit(self, topic: str, path: str | os.PathLike[str] | None = None) -> Run:
        """Start the research. In a repository, the agents can read it.

        Without a path, the document is named for its topic, and overwrites no file.
        """
        if not topic.strip():
            raise InputError("The topic is empty. Say what to research.")
        repo = "." if Git.as_user(".").maybe("rev-parse", "--git-dir") else "none"
        research = {"topic": topic, "document": path, **self._shape}
        return self.fleet.submit(Job.model_validate({**self._fields, "repo": repo, "research": research}))

    def build(self, topic: str, path: str | os.PathLike[str] | None = None) -> Path:
        """Research a topic, and return the document's path."""
        run = self.submit(topic, path)
        result = run.wait()
        written = write_document(run, result)
        if not written:
            raise InspanError(f"The research did not start: {result[FIRST_QUESTION].reason}")
        return written
