"""Bringing a run in line with its job, which has been edited."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.differences import Differences, is_same_work
from inspan.changes.dropping import bring_back, call_off_drop, drop_dependants, need_dropped
from inspan.changes.edited_rows import EditedRows
from inspan.changes.matching import StartsAnew, match_branches, require_unmerged
from inspan.changes.syncing import send_again
from inspan.changes.wording import text
from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.submission import Submission
from inspan_core.job.recipes.library import Library
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.ledger.stored_run import Wishes
from inspan_core.run.reason import Reason
from inspan_worker.prompts import some

REMOVED = Reason("removed", "it was removed from the job")


class Edit:
    def __init__(self, change: Change, submission: Submission, wishes: Wishes) -> None:
        self._change = change
        self._submission = submission
        self._wishes = wishes
        self._job = submission.job
        self._amendment = change.amendment
        self._workstreams = change.outline.workstreams
        self._listed = {spec.id: spec for spec in submission.specs}
        self._differences = Differences()
        self._old_settings = change.outline.view.settings
        settings = replace(submission.settings(change.record.id), nesting=self._old_settings.nesting)
        if self._job.goal and not settings.setup:  # which its planner may have chosen
            settings = replace(settings, setup=self._old_settings.setup)
        self._settings = settings

    def plan(self) -> None:
        """Raise StartsAnew if the run is of no use to the job."""
        change = self._change
        matched = match_branches(change, self._submission)
        rows = EditedRows(change, self._submission, matched)
        self._compare(rows)
        if not self._differences.kept:
            raise StartsAnew("no workstream is as it was")
        require_unmerged(change, matched)
        if self._job.research and not _is_same_research(self._job.research, change.job.research):
            raise StartsAnew("its questions have another depth or breadth")

        self._change_run(rows)
        moved = {branch.number for planned, branch in matched if branch and self._change_branch(planned, branch)}
        for planned, branch in matched:
            if not branch:
                self._gain_branch(planned)
        rows.write()
        self._remove()
        self._reopen(rows)
        for branch in change.branches.values():
            self._gate_again(branch, rows, has_moved=branch.number in moved)
        self._check_answers_again(rows)
        self._amendment.retry()
        change.notices.insert(0, self._differences.sentence(change.record.id))

    @cached_property
    def _old_recipes(self) -> Library:
        return Library.from_stored(self._change.outline.recipes)

    def _compare(self, rows: EditedRows) -> None:
        differences = self._differences
        for name, spec in self._listed.items():
            workstream = self._workstreams.get(name)
            if not workstream:
                differences.new.append(name)
            elif spec.kind != "recipe" and name not in rows.with_new_spec:
                differences.kept.append(name)
            else:
                recipes = self._old_recipes if spec.kind == "recipe" else None
                is_kept = is_same_work(workstream.spec, spec, recipes, self._submission.library)
                (differences.kept if is_kept else differences.changed).append(name)

    def _change_run(self, rows: EditedRows) -> None:
        change, amendment = self._change, self._amendment
        change.job = self._job
        amendment.fields |= self._wishes.to_fields() | self._submission.run_fields(rows.specs)
        amendment.fields |= {"settings": self._settings.to_json(), "ask_first": None}
        if self._settings.env != self._old_settings.env:  # its worker makes way for one with those variables
            amendment.fields["local_worker"] = False
        amendment.names = self._submission.names
        if not self._job.research:  # whose stored job has the place of its document
            amendment.store_job(self._job.to_stored())
        amendment.store_files(self._submission.copied_files())

    def _change_branch(self, planned: PlannedBranch, branch: ChangedBranch) -> bool:
        """Return whether its base has moved."""
        change, old = self._change, branch.branch
        name = planned.name_in(change.record.id)
        branch.branch = replace(old, name=name, base_branch=planned.base_branch)
        if name != old.name:
            branch.follow_user(is_pushed=False)
            self._differences.consequences.append(f"{old.name} is now called {name}")
        send_again(change, branch, replace(planned, start=planned.base))
        what = planned.base_branch or "the base"
        has_moved = planned.base != (old.base or old.start) and branch.move_base(planned.base, what)
        if has_moved:
            self._differences.consequences.append(f"{what} has moved, so their work is gated with it")
        return has_moved

    def _gain_branch(self, planned: PlannedBranch) -> None:
        branch = self._change.gain_branch(planned.in_run(self._change.record.id, planned.repository.source, ""))
        send_again(self._change, branch, planned)

    def _remove(self) -> None:
        if not self._job.workstreams:  # an agent has added all the others
            return
        change, staying = self._change, []
        for name, workstream in self._workstreams.items():
            if name in self._listed or "added" in workstream.row or workstream.is_dropped:
                continue
            if workstream.has_landed:
                staying.append(name)
                continue
            self._differences.removed.append(name)
            drop_dependants(change, workstream, spared=self._listed)
            self._amendment.expect("ws", name, "commit", None)
            self._amendment.drop(name, REMOVED)
        if staying:
            command = f"inspan drop {change.record.id} {staying[0]}"
            change.notices.append(
                f"No longer in the job, but landed, so it stays: {some(staying)}. To take it out: {command}"
            )

    def _reopen(self, rows: EditedRows) -> None:
        """What the user has dropped stays so until its task changes, and so does what needs it."""
        change, changed = self._change, set(self._differences.changed)
        dropped = {name for name in self._listed if name not in changed and self._has_code(name, "dropped")}
        if dropped:
            command = f"inspan retry {change.record.id} {min(dropped)}"
            change.notices.append(f"Still dropped: {some(sorted(dropped))}. To bring it back: {command}")
        lacking = rows.lacking_needs(dropped)
        for name in self._listed:
            workstream = self._workstreams.get(name)
            if name in lacking:
                if workstream and name in changed:  # so that its agent hears of that if it comes back
                    self._redo(workstream)
                if name in changed or not (workstream and workstream.is_dropped):
                    self._amendment.drop(name, need_dropped(lacking[name]))
            elif workstream and name not in dropped:
                if workstream.is_dropped:
                    bring_back(change, workstream)
                if name in changed:
                    self._redo(workstream)

    def _has_code(self, name: str, code: str) -> bool:
        return name in self._workstreams and self._workstreams[name].reason_code == code

    def _redo(self, workstream: OutlinedWorkstream) -> None:
        call_off_drop(self._change, workstream)
        self._amendment.expect("ws", workstream.id, "starts", workstream.row.get("starts"))
        note = text("changed-task", task=self._listed[workstream.id].task) if workstream.has_started else None
        self._amendment.redo(workstream.id, note, is_new_task=True)

    @property
    def _is_new_setup(self) -> bool:
        return self._settings.setup != self._old_settings.setup

    def _is_gated_anew(self, workstream: OutlinedWorkstream, rows: EditedRows) -> bool:
        return self._is_new_setup or rows.has_new_gates(workstream)

    def _say_gated_anew(self) -> None:
        what = "setup" if self._is_new_setup else "the gate"
        self._differences.consequences.append(f"{what} changed, so they are gated again")

    def _gate_again(self, branch: ChangedBranch, rows: EditedRows, *, has_moved: bool) -> None:
        is_all_new = has_moved or self._settings != self._old_settings
        for workstream in self._change.outline.on_branch(branch.number):
            is_gated_anew = self._is_gated_anew(workstream, rows)
            branch.has_new_gates |= is_gated_anew and not workstream.is_dropped
            if is_gated_anew and workstream.has_landed and not self._has_only_fewer_gates(workstream):
                branch.in_doubt.add(workstream.id)
            is_unpaid = "unpaid" in workstream.row and not workstream.has_started
            if workstream.has_work and workstream.state != "done" and (is_gated_anew or is_all_new or is_unpaid):
                self._amendment.requeue(workstream.id)
        if branch.has_new_gates:
            self._say_gated_anew()
            gates = {gate.to_stored() for spec in rows.specs_on(branch.number) for gate in spec.gates}
            branch.is_outdated, branch.gates = True, list(gates)
        if not branch.view or (branch.is_outdated and not branch.head and not branch.merges):
            self._amendment.base_gates += rows.with_base_gates(branch.number)

    def _has_only_fewer_gates(self, workstream: OutlinedWorkstream) -> bool:
        gates = self._change.spec(workstream.id).gates
        return bool(gates) and not self._is_new_setup and set(gates) <= set(workstream.spec.gates)

    def _check_answers_again(self, rows: EditedRows) -> None:
        """With nothing to land, a workstream is gated by its own attempt."""
        changed = set(self._differences.changed)
        for name, workstream in self._workstreams.items():
            if workstream.has_landed or workstream.chore or workstream.is_dropped or name in changed:
                continue
            if not self._is_gated_anew(workstream, rows):
                continue
            spec = self._change.spec(name)
            if spec.may_land and workstream.has_work and workstream.state != "running":
                continue
            if spec.own_gates or (workstream.spec.own_gates and workstream.state != "done"):
                self._say_gated_anew()
                self._amendment.recheck(name)


def _is_same_research(one: Any, other: Any) -> bool:
    return other is not None and (one.depth, one.breadth) == (other.depth, other.breadth)
