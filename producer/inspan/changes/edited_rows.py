"""The workstreams of a run as its edited job has them, and which of their stored fields that changes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.chores import restate
from inspan.changes.inheriting import LIMITS, given
from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.submission import Submission
from inspan_core.job.entry import EACH, place_of
from inspan_core.job.graph import Graph
from inspan_core.job.rows import rows
from inspan_core.job.spec import Spec
from inspan_core.ledger.outline import OutlinedWorkstream

COMPARED = ("spec", "needs", "dependants")
"""Where these are the same, so is all else but its place in the job's order, which is not worth a write."""
OF_THE_JOB = (
    *COMPARED,
    "title",
    "gates",
    "branch",
    "backends",
    "choice",
    "score",
    "priority",
    "attempts",
    "max_tokens",
)


class EditedRows:
    def __init__(
        self, change: Change, submission: Submission, matched: Sequence[tuple[PlannedBranch, ChangedBranch | None]]
    ) -> None:
        self._change = change
        self._job = submission.job
        self._workstreams = workstreams = change.outline.workstreams
        self._listed = {spec.id for spec in submission.specs}
        self._branch_of = _branch_numbers(change, matched)
        others = [it for it in workstreams.values() if it.id not in self._listed]
        self._branch_of |= {other.id: other.branch for other in others}
        self._chores = [self._under_the_job(other, submission) for other in others if other.chore]
        unlisted = [self._under_the_job(other, submission) for other in others if not other.chore]
        self.specs = [*submission.specs, *unlisted]

        self._graph = submission.graph
        if unlisted:
            known = {spec.id for spec in self.specs}
            needs = {spec.id: [need for need in workstreams[spec.id].needs if need in known] for spec in unlisted}
            self._graph = Graph.of(submission.graph.needs | needs)
        self._rows = rows(self.specs, self._graph, self._branch_of)
        self.with_new_spec = {row["id"] for row in self._rows if self._differs(row, ["spec"])}
        self._by_branch = defaultdict(list)
        for spec in self.specs:
            self._by_branch[self._branch_of.get(spec.id)].append(spec)

    def specs_on(self, branch: int) -> list[Spec]:
        """Return those that are in the job, or have landed, and have not been dropped."""
        known = ((spec, self._workstreams.get(spec.id)) for spec in self._by_branch[branch])
        return [spec for spec, it in known if spec.id in self._listed or (it and not it.is_dropped)]

    def has_new_gates(self, workstream: OutlinedWorkstream) -> bool:
        is_new = workstream.id in self.with_new_spec
        return is_new and set(self._change.spec(workstream.id).gates) != set(workstream.spec.gates)

    def with_base_gates(self, branch: int) -> list[dict[str, Any]]:
        return [row for row in self._rows if "base_gates" in row and row["fields"]["branch"] == branch]

    def lacking_needs(self, dropped: Collection[str]) -> dict[str, str]:
        """Return what cannot begin without the `dropped` ones, each with the need that it lacks."""
        lacking: dict[str, str] = {}
        causes = list(dropped)
        for cause in causes:
            for name in self._graph.dependants[cause]:
                known = self._workstreams.get(name)
                if name not in lacking and not (known and (known.has_landed or known.state == "done")):
                    lacking[name] = cause
                    causes.append(name)
        return lacking

    def write(self) -> None:
        change, amendment = self._change, self._change.amendment
        for spec, row in zip(self.specs, self._rows, strict=True):
            workstream = self._workstreams.get(spec.id)
            change.specs[spec.id] = spec
            if not workstream:
                amendment.new_rows.append({"id": spec.id, "fields": row["fields"]})
                continue
            if spec.id in self._listed and "added" in workstream.row:
                self._take_over(spec, workstream)
            if self._differs(row, COMPARED) or workstream.branch != self._branch_of.get(spec.id):
                self._require_no_move(spec, workstream)
                amendment.change_row(spec.id, {name: row["fields"].get(name, False) for name in OF_THE_JOB})
                if spec.budget != workstream.spec.budget:  # or it would undo `retry --budget`
                    amendment.change_row(spec.id, {"budget": row["fields"].get("budget", False)})
        for spec in self._chores:
            self._write_chore(spec)

    def _differs(self, row: dict[str, Any], names: Sequence[str]) -> bool:
        known = self._workstreams.get(row["id"])
        return known is not None and any(row["fields"].get(name) != known.row.get(name) for name in names)

    def _under_the_job(self, workstream: OutlinedWorkstream, submission: Submission) -> Spec:
        """One that an agent or a command has added, or that has landed and left the job, still follows the job."""
        job, spec = self._job, workstream.spec
        update: dict[str, Any] = {}
        if spec.may_land and EACH not in job.verify + job.dir and (job.verify or not job.goal):
            folder = next((listed.job_dir for listed in submission.specs if listed.job_verify), spec.dir)
            update |= {"job_verify": job.verify, "job_dir": folder if job.verify else ""}
        if spec.may_land and not workstream.chore and self._follows_default_gate(spec):
            update["verify"] = job.defaults.verify
        if workstream.state != "done" and not workstream.chore and spec.kind != "review":
            update |= given(job.defaults, LIMITS)
        if not set(spec.backend) & set(submission.backends):
            first = submission.specs[0]
            update |= {name: getattr(first, name) for name in ("backend", "model", "agent_binary", "agent")}
        return spec.model_copy(update=update)

    def _follows_default_gate(self, spec: Spec) -> bool:
        """The change still has the job as it was."""
        return spec.verify == self._change.job.defaults.verify and EACH not in self._job.defaults.verify

    def _take_over(self, spec: Spec, workstream: OutlinedWorkstream) -> None:
        if workstream.chore:
            self._job.refuse(
                place_of(self._job, spec.entry, "id"), f"the run has used the id {spec.id!r}. Choose another."
            )
        self._change.amendment.change_row(spec.id, {"added": False})

    def _require_no_move(self, spec: Spec, workstream: OutlinedWorkstream) -> None:
        """Its work is built on what its branch holds."""
        if workstream.branch == self._branch_of.get(spec.id):
            return
        if workstream.has_work or workstream.has_landed or workstream.state == "running":
            problem = f"{spec.id} has begun on another branch, so it cannot move. Give it a new id, or use --again."
            self._job.refuse(place_of(self._job, spec.entry, "branch"), problem)
        self._change.amendment.expect("ws", spec.id, "starts", workstream.row.get("starts"))

    def _write_chore(self, spec: Spec) -> None:
        workstream = self._workstreams[spec.id]
        if workstream.state == "done" or spec == workstream.spec:
            return
        restate(self._change, spec)
        self.with_new_spec.add(spec.id)


def _branch_numbers(
    change: Change, matched: Sequence[tuple[PlannedBranch, ChangedBranch | None]]
) -> dict[str, int | None]:
    """A branch that the run gains has the next number."""
    numbers: dict[str, int | None] = {}
    last = len(change.branches)
    for planned, branch in matched:
        last += not branch
        numbers |= dict.fromkeys((spec.id for spec in planned.specs), branch.number if branch else last)
    return numbers
