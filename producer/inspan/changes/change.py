"""One change to a run. It is planned on the run's outline, and then made in one step."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.local_copy import LocalCopy
from inspan.delivery.signing import SIGNING_NOTICE
from inspan.submit.copies import copies_now
from inspan.submit.upload import Upload
from inspan_core.job.graph import Graph
from inspan_core.job.job import Job
from inspan_core.job.rows import row_of
from inspan_core.job.spec import Spec
from inspan_core.ledger.amendment import Amendment
from inspan_core.ledger.outline import Outline, OutlinedWorkstream
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.branch import Branch


class Change:
    def __init__(self, record: StoredRun, home: Path) -> None:
        self.record = record
        self.home = home
        self.outline = Outline.read(record)
        self.amendment = Amendment(record, self.outline.revision)
        self.notices: list[str] = []
        """What it does, in sentences."""
        self.specs: dict[str, Spec] = {}
        """Those that it has changed or added."""
        self._new_on_branch: dict[str, int | None] = {}
        self._copies: dict[str, LocalCopy] = {}
        self._twins = record.signed()
        self.branches: dict[int, ChangedBranch] = {}
        for view in self.outline.view.branches:
            copy = self.copy_of(view.branch)
            self.branches[view.number] = ChangedBranch(
                view.number, view.branch, view, copy, self.amendment, self._twins
            )

    @cached_property
    def job(self) -> Job:
        """The run's, without its workstreams."""
        stored = json.loads(self.record.blobs.job())
        return Job.from_stored(json.dumps(stored | {"workstreams": []}))

    @cached_property
    def memos(self) -> dict[str, str]:
        return self.record.memos()

    def remember(self, name: str, value: str) -> None:
        self.amendment.memos[name] = value

    def workstream(self, name: str) -> OutlinedWorkstream:
        """`name` may be a prefix."""
        return self.outline.workstreams[self.record.resolve(name)]

    def spec(self, name: str) -> Spec:
        return self.specs.get(name) or self.outline.workstreams[name].spec

    def specs_on(self, branch: int) -> list[Spec]:
        """Return those of a branch's workstreams, with the new ones, and without chores and what has been dropped."""
        names = [it.id for it in self.outline.on_branch(branch) if not it.chore and not it.is_dropped]
        for row in self.amendment.new_rows:
            if row["fields"].get("branch") == branch and "chore" not in row["fields"]:
                names.append(row["id"])
        return [self.spec(name) for name in names]

    def copy_of(self, branch: Branch) -> LocalCopy:
        if branch.source.key not in self._copies:
            self._copies[branch.source.key] = LocalCopy(branch, self.record.blobs, self.home)
        return self._copies[branch.source.key]

    def gain_branch(self, branch: Branch) -> ChangedBranch:
        number = len(self.branches) + 1
        self.branches[number] = ChangedBranch(number, branch, None, self.copy_of(branch), self.amendment, self._twins)
        return self.branches[number]

    def unused_id(self, wanted: str) -> str:
        name, number = wanted, 1
        while self.has(name):
            number += 1
            name = f"{wanted}-{number}"
        return name

    def has(self, name: str) -> bool:
        return name in self.outline.workstreams or name in self.specs

    def gain(self, spec: Spec, branch: int | None, needs: Sequence[str] = (), **fields: Any) -> None:
        """Give the run a workstream that is not from the job's file."""
        position = len(self.outline.workstreams) + len(self._new_on_branch)
        row = row_of(spec, Graph({spec.id: list(needs)}, {spec.id: []}, {spec.id: 1}), branch, position)
        row["fields"] |= {"added": 1, **fields}
        self.amendment.new_rows.append(row)
        for need in needs:
            self.amendment.add_dependant(need, spec.id, self.outline.workstreams[need].dependants)
        self.specs[spec.id], self._new_on_branch[spec.id] = spec, branch
        if lacking := [backend for backend in spec.backend if backend not in self.backends]:
            self.amendment.fields["backends"] = " ".join([*self.backends, *lacking])

    @property
    def backends(self) -> list[str]:
        return str(self.amendment.fields.get("backends", "")).split() or self.outline.backends

    def go_on_from_here(self, *, detach: bool) -> None:
        """Take the files of `workspace.copy` as they are now, and settle who pushes. No worker can sign."""
        view = self.outline.view
        self.amendment.store_files(copies_now(view))
        with Upload.open(self.record.ledger) as upload:
            for branch in view.branches:
                upload.send_lost(branch.branch.source)
        clones = (copy.clone for copy in self._copies.values())
        if detach and view.push and any(clone.git.signs_commits() for clone in clones if clone):
            self.notices.append(SIGNING_NOTICE)
            detach = False
        self.amendment.fields["publisher"] = "worker" if detach else "client"

    def follow_user(self) -> None:
        for branch in self.branches.values():
            if branch.follow_user(is_pushed=self.outline.view.push):
                self.notices.append(f"It builds on your own commits on {branch.branch.name}.")
