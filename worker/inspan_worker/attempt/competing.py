"""Whether a candidate's work may compete. Its gates run as in a trial, but nothing lands."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from inspan_core.job.spec import Spec
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_gates import AttemptGates
from inspan_worker.attempt.working_copy import WorkingCopy

GatesOn = Callable[[str], AbstractContextManager[AttemptGates]]
"""Checks a commit out."""

RED_AS_THE_BASE = Reason("gate_red_on_base", "its gate is red, as it is on the base")


def compete(spec: Spec, working_copy: WorkingCopy, gates_on: GatesOn, *, fixes_red_base: bool) -> Outcome:
    """A red base is no fault of its own, so its agent is paid once, and the merge queue holds the winner."""
    assert working_copy.commit
    reason = None
    for gate in sorted(spec.gates, key=spec.shares):
        red = _red(gates_on, working_copy.commit, gate)
        if not red:
            continue
        if fixes_red_base or not spec.shares(gate) or not _red(gates_on, working_copy.start, gate):
            return red
        reason = RED_AS_THE_BASE
    return Outcome("compete", reason, size=_changed_lines(working_copy), may_land=True)


def _red(gates_on: GatesOn, commit: str, gate: Gate) -> Outcome | None:
    with gates_on(commit) as gates:
        return gates.set_up_and_check(gate)


def _changed_lines(working_copy: WorkingCopy) -> int:
    """A binary file counts as one."""
    git = working_copy.workspace.cache.git
    files = git("diff-tree", "-r", "--numstat", "--find-renames", working_copy.start_tree, working_copy.tree)
    counts = [count for line in files.splitlines() for count in line.split("\t")[:2]]
    return sum(int(count) for count in counts if count.isdigit()) + counts.count("-") // 2
