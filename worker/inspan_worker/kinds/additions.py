"""The workstreams that an agent adds to its run. The run gains them as that agent's workstream becomes done."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from inspan_core.job.entry import Surroundings
from inspan_core.job.expand import expand
from inspan_core.job.graph import connect
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.rows import rows
from inspan_core.job.spec import Spec
from inspan_core.job.workstream import Defaults
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.run.round_end import RoundEnd
from inspan_worker import backends
from inspan_worker.attempt.kind import Assignment

RESOLVED_AT_SUBMIT = ("repo", "backend", "agent_binary", "recipe", "timeout")
"""These defaults depend on the submitter's machine. The adding workstream has them as they were found there."""


@dataclass(frozen=True)
class Additions:
    job: Job
    """The run's, as it was submitted."""
    defaults: Defaults
    library: Library
    branch_number: int | None
    store: AttemptStore

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        """This blocks."""
        job = Job.from_stored(assignment.run.blobs.job())
        resolved = {name: getattr(assignment.spec, name) for name in RESOLVED_AT_SUBMIT}
        library = Library.from_stored(assignment.run.field("recipes"))
        return cls(job, job.defaults.model_copy(update=resolved), library, assignment.branch_number, assignment.store)

    def specs(self, workstreams: Sequence[Mapping[str, Any]], verify: str = "") -> list[Spec]:
        """Expand workstreams as if the job had listed them. `verify` is their job's gate."""
        fields = {"workstreams": workstreams, "verify": verify, "dir": self.job.dir, "defaults": self.defaults}
        job = Job.model_validate(fields)
        known = [*self.defaults.backend, *(name for rival in self.defaults.candidates for name in rival.backend)]
        return expand(job, Surroundings(known, backends.default_for, self.library))

    def rows(self, specs: Sequence[Spec], done: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Put them on the adding workstream's branch. Raise InputError if their needs are wrong.

        Besides each other, they may need the run's workstreams that are `done`.
        """
        graph = connect(Job(), [*(Spec(id=name) for name in done), *specs])
        return rows(specs, graph, {spec.id: self.branch_number for spec in specs})

    async def propose(
        self,
        specs: Sequence[Spec],
        done: Sequence[str] = (),
        round_end: RoundEnd | None = None,
        run_fields: Mapping[str, str] | None = None,
    ) -> None:
        await asyncio.to_thread(self.store.propose, self.rows(specs, done), run_fields or {}, round_end)
