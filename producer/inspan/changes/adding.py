"""One more workstream for a run."""

import fnmatch
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.inheriting import given, inherited, sibling_on
from inspan.changes.syncing import send_base
from inspan_core.errors import InputError
from inspan_core.job.entry import EACH, ID, kind_of
from inspan_core.job.job import MAX_WORKSTREAMS
from inspan_core.job.spec import Spec
from inspan_core.job.values import Text, parse, slug

WORDS_IN_ID = 4
MOST_ID_CHARACTERS = 40


def add(
    change: Change,
    task: str,
    name: str | None = None,
    needs: Sequence[str] = (),
    branch_number: int | None = None,
    expect: Literal["any"] | None = None,
) -> str:
    """Return its id. It has the job's defaults and goes to the job's branch, but for what is given here."""
    task = parse(Text, task, "TASK")
    if not task.strip():
        raise InputError("The task is empty. Say what to do.")
    if len(change.outline.workstreams) >= MAX_WORKSTREAMS:
        raise InputError(f"A run has at most {MAX_WORKSTREAMS:,} workstreams. Start another.")
    name = _checked_id(change, name) if name is not None else _id_for(change, task)
    found = list(dict.fromkeys(need for pattern in needs for need in _needs(change, name, pattern)))
    branch = branch_number or _branch_for(change, name, found)
    sibling = sibling_on(change, branch)
    fields = _fields(change, sibling, expect)
    if branch and not change.outline.on_branch(branch):
        fields["branch"] = change.branches[branch].branch.name
    spec = Spec.model_construct(id=name, task=task, needs=tuple(found), **fields)
    shared = tuple(gate.to_stored() for gate in spec.gates if gate in sibling.gates)
    change.gain(spec.model_copy(update={"shared_gates": shared}), branch, found)
    return name


def _checked_id(change: Change, name: str) -> str:
    if not ID.fullmatch(name):
        raise InputError(f"{name!r} is not a valid id. Try {slug(name) or 'ws-1'!r}.")
    if change.has(name):
        run = change.record.id
        raise InputError(
            f"The run {run} has a workstream {name}. Choose another id, or: inspan retry {run} {name} --note TEXT"
        )
    return name


def _id_for(change: Change, task: str) -> str:
    words = slug(" ".join(task.lower().split()[:WORDS_IN_ID]))[:MOST_ID_CHARACTERS].strip("-.")
    return change.unused_id(words if ID.fullmatch(words) else "added")


def _needs(change: Change, name: str, pattern: str) -> list[str]:
    if pattern == name:
        raise InputError(f"The dependencies would form a cycle: {name} needs {name}.")
    workstreams = change.outline.workstreams
    matching = [workstreams[found] for found in fnmatch.filter(workstreams, pattern) if found != pattern]
    if usable := [need.id for need in matching if not need.chore and not need.is_dropped]:
        return usable
    need = change.workstream(pattern)
    if need.is_dropped:
        raise InputError(f"{need.id} has been dropped. `inspan retry {change.record.id} {need.id}` brings it back.")
    return [need.id]


def _branch_for(change: Change, name: str, needs: Sequence[str]) -> int | None:
    """In a job with a branch for each workstream, it goes to that of its first need, or else gets its own."""
    job = change.job
    jobs_branch = (job.defaults.branch or job.branch or f"inspan/{change.record.id}").replace(EACH, name)
    of_job = [number for number, branch in change.branches.items() if branch.branch.name == jobs_branch]
    of_needs = [number for need in needs if (number := change.outline.workstreams[need].branch)]
    if choices := [number for number in of_needs if number in of_job] + of_job + of_needs:
        return choices[0]
    if len(change.branches) > 1:
        return _new_branch(change, change.branches[1], jobs_branch).number
    return next(iter(change.branches), None)


def _new_branch(change: Change, beside: ChangedBranch, name: str) -> ChangedBranch:
    """It has the base that another has."""
    base = beside.branch.base or beside.branch.start
    branch = change.gain_branch(replace(beside.branch, name=name, start=base, superseded=[]))
    send_base(change, branch, base)
    return branch


def _fields(change: Change, sibling: Spec, expect: str | None) -> dict[str, Any]:
    defaults = change.job.defaults
    fields = inherited(change, sibling) | given(defaults, ("context", "output_schema"))
    recipe = sibling.recipe if defaults.recipe else ""
    expect = expect or defaults.expect or (sibling.expect if recipe and sibling.may_land else "changes")
    if not sibling.has_repo:
        expect = "answer"
    if EACH not in defaults.verify:
        fields["verify"] = defaults.verify
    return fields | {"recipe": recipe, "expect": expect, "kind": kind_of(None, recipe, expect)}
