"""A job before it runs: a plan as a job file, and a checked job as a table."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from inspan.submit.submission import Submission
from inspan.views.text import columns, few, one_line
from inspan_core.job.plan import Plan
from inspan_core.job.values import ROOT

COMMENT_WIDTH = 110
MOST_LISTED = 4


def job_file(plan: Plan, goal: str, fields: dict[str, Any]) -> str:
    """Return a job as YAML, under a comment on what it is for."""
    remarks = [f"{plan.task_type}: {plan.goal or goal}"]
    if plan.success_criteria:
        remarks += ["Success means:", *(f"- {criterion}" for criterion in plan.success_criteria)]
    comment = [f"# {line}" for remark in remarks for line in textwrap.wrap(" ".join(remark.split()), COMMENT_WIDTH)]
    return "\n".join([*comment, as_yaml(fields)])


def as_yaml(fields: dict[str, Any]) -> str:
    walk_tree(fields)
    writer, text = YAML(), io.StringIO()
    writer.width = 4096
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(fields, text)
    return text.getvalue().rstrip("\n")


def workstream_rows(submission: Submission) -> list[dict[str, Any]]:
    branch_of = {spec.id: branch.name for branch in submission.branches for spec in branch.specs}
    return [
        {
            "id": spec.id,
            "backend": spec.backend,
            "branch": branch_of.get(spec.id),
            "needs": submission.graph.needs[spec.id],
            "dir": spec.dir or ROOT,
            "gates": [gate.from_root for gate in spec.gates],
            "expect": spec.expect,
            "task": spec.task,
        }
        for spec in submission.specs
    ]


def workstream_table(rows: Sequence[dict[str, Any]]) -> str:
    lines = [("WORKSTREAM", "BACKEND", "BRANCH", "NEEDS", "GATE")]
    for row in rows:
        lines.append(
            (row["id"], ", ".join(row["backend"]), row["branch"] or "-", _few(row["needs"]), _few(row["gates"]))
        )
    return columns(lines)


def _few(names: Sequence[str]) -> str:
    return one_line(few(names, MOST_LISTED)) or "-"
