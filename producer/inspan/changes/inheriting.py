"""What a workstream that is not in the job's file takes from the job, and from a sibling."""

from typing import Any

from inspan.changes.change import Change
from inspan_core.job.entry import EACH
from inspan_core.job.spec import Spec
from inspan_core.job.values import ROOT, folder_inside
from inspan_core.job.workstream import Defaults

PLACE = ("repo", "base", "branch", "job_verify", "job_dir", "skips_setup", "timeout")
"""The sibling has these as they were found at submit."""
AGENT = ("backend", "model", "agent_binary", "agent")
LIMITS = ("budget", "max_tokens", "max_turns", "attempts", "idle_timeout", "ask_timeout", "timeout_policy", "priority")
OTHERS = ("protect", "memory", "memory_tokens")


def sibling_on(change: Change, branch: int | None) -> Spec:
    """Return the newest that may land there, since a later round of a goal may have another gate.

    A branch that has none takes one of its repository.
    """
    workstreams = list(change.outline.workstreams.values())
    siblings = [workstream for workstream in workstreams if workstream.branch == branch]
    if branch and not siblings:
        source = change.branches[branch].branch.source.key
        siblings = [it for it in workstreams if it.branch and change.branches[it.branch].branch.source.key == source]
        siblings = siblings or workstreams
    for workstream in reversed(siblings):
        if not workstream.chore and change.spec(workstream.id).may_land:
            return change.spec(workstream.id)
    return change.spec(siblings[0].id)


def inherited(change: Change, sibling: Spec) -> dict[str, Any]:
    job, defaults = change.job, change.job.defaults
    fields = {name: getattr(sibling, name) for name in (*PLACE, *AGENT)}
    if not sibling.may_land and sibling.has_repo:  # a planner has no gate
        fields |= {"job_verify": job.verify, "job_dir": job.dir if job.verify else ""}
    folder = defaults.dir or job.dir
    if sibling.has_repo and EACH not in folder and folder_inside(folder) != ROOT:
        fields["dir"] = folder_inside(folder)
    if usable := tuple(backend for backend in defaults.backend if backend in change.backends):
        fields |= {"backend": usable, "model": defaults.model, "agent": defaults.agent}
    return fields | given(defaults, (*LIMITS, *OTHERS))


def given(defaults: Defaults, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(defaults, name) for name in names if name in defaults.model_fields_set}
