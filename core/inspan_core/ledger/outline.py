"""A run as a change is planned on it: its workstreams as they were given, and where their work is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from inspan_core.job.spec import Spec
from inspan_core.ledger.run_view import RunView, commits_of
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.results import State

DROP_CODES = ("dropped", "removed", "need_dropped", "replaced", "not_needed")


class OutlinedWorkstream:
    def __init__(self, row: Mapping[str, Any]) -> None:
        self.row = row
        self.id: str = row["id"]
        self.state: State = row["state"]
        self.reason_code: str = row.get("stop_code") or row.get("reason_code", "")
        self.is_dropped = self.reason_code in DROP_CODES
        """Or about to be, when its attempt has saved its work."""
        self.branch = int(row["branch"]) if "branch" in row else None
        self.chore: str = row.get("chore", "")
        self.has_landed = "commit" in row
        self.has_work = "work" in row
        """That has not landed."""
        self.has_started = "starts" in row or "rivals" in row
        self.is_undecided = "rivals" in row and not {"winner", "work", "commit"} & row.keys()
        """Only its candidates have work."""

    @cached_property
    def spec(self) -> Spec:
        return Spec.from_stored(self.row["spec"])

    @property
    def needs(self) -> list[str]:
        return self._list("needs")

    @property
    def dependants(self) -> list[str]:
        return self._list("dependants")

    @property
    def subjects(self) -> list[str]:
        return self._list("subjects")

    @property
    def commits(self) -> list[str]:
        """Those on the branch that no drop has taken out, the oldest first."""
        return commits_of(self.row)[len(self._list("reverted")) :]

    def _list(self, field: str) -> list[str]:
        return str(self.row.get(field, "")).split()


@dataclass(frozen=True)
class Outline:
    view: RunView
    """Without its workstreams."""
    workstreams: dict[str, OutlinedWorkstream]
    revision: int
    recipes: str
    backends: list[str]

    @classmethod
    def read(cls, record: StoredRun) -> Self:
        reply = record.ledger.call("outline", run=record.id)
        view, run = record.view_of(reply and reply["view"]), dict(reply["run"])
        workstreams = {row["id"]: OutlinedWorkstream(row) for row in reply["rows"]}
        return cls(view, workstreams, int(run.get("revision", 0)), run.get("recipes", ""), run["backends"].split())

    def on_branch(self, number: int) -> list[OutlinedWorkstream]:
        return self._by_branch.get(number, [])

    def all_dependants(self, name: str) -> list[OutlinedWorkstream]:
        """Return those that need a workstream, those that need them, and so on."""
        found: dict[str, OutlinedWorkstream] = {}
        left = list(self.workstreams[name].dependants)
        while left:
            dependant = self.workstreams[left.pop()]
            if dependant.id not in found:
                found[dependant.id] = dependant
                left += dependant.dependants
        return [workstream for workstream in self.workstreams.values() if workstream.id in found] if found else []

    @cached_property
    def _by_branch(self) -> dict[int | None, list[OutlinedWorkstream]]:
        found: dict[int | None, list[OutlinedWorkstream]] = {}
        for workstream in self.workstreams.values():
            found.setdefault(workstream.branch, []).append(workstream)
        return found
