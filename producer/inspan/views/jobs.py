"""A job before it runs: a plan as a job file, and a checked job as a table."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from inspan.submit.submission import Submission
from inspan.views.text import columns, counted, few, one_line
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
            "candidates": [{"backend": rival.backend, "model": rival.model or None} for rival in spec.rivals],
            "task": spec.task,
        }
        for spec in submission.specs
    ]


def workstream_table(rows: Sequence[dict[str, Any]]) -> str:
    lines = [("WORKSTREAM", "BACKEND", "BRANCH", "NEEDS", "GATE")]
    for row in rows:
        lines.append((row["id"], _agents(row), row["branch"] or "-", _few(row["needs"]), _few(row["gates"])))
    return columns(lines)


def multiple(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Return a line on what candidates add to a job's cost, if it has any."""
    judges = sum(bool(row["candidates"]) for row in rows)
    agents = sum(len(row["candidates"]) or 1 for row in rows)
    if not judges:
        return []
    times = f"{agents / len(rows):.3g}x as many as without candidates"
    return [f"It starts {agents:,} agents, {times}, and up to {counted(judges, 'judge')}."]


def _agents(row: dict[str, Any]) -> str:
    if not row["candidates"]:
        return ", ".join(row["backend"])
    backends = dict.fromkeys(name for rival in row["candidates"] for name in rival["backend"])
    return f"{len(row['candidates'])}x: {', '.join(backends)}"


def _few(names: Sequence[str]) -> str:
    return one_line(few(names, MOST_LISTED)) or "-"
