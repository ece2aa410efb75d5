"""What whoever plans a round is told: how to split the work, and how setup and gates are run."""

from inspan_core.job.job import Job
from inspan_core.job.suggestions import Suggestion, suggestions
from inspan_worker.attempt.kind import Assignment
from inspan_worker.kinds.consulting import prompt
from inspan_worker.prompts import paragraphs, printable


def planning_advice(assignment: Assignment, job: Job) -> str:
    return paragraphs(prompt("advice"), prompt("commands"), _suggested(assignment, job), _given(job))


def _suggested(assignment: Assignment, job: Job) -> str:
    if not assignment.working_copy or (job.workspace.setup and job.verify):
        return ""
    found = suggestions(assignment.working_copy.workspace.path / assignment.spec.dir)
    return prompt("suggested", lines="\n".join(map(_line, found))) if found else ""


def _line(suggestion: Suggestion) -> str:
    commands = {"setup": suggestion.setup, "verify": suggestion.verify}
    named = [f"{field} `{command}`" for field, command in commands.items() if command]
    return f"- {suggestion.tool}, by {printable(suggestion.file)}: {', and '.join(named)}"


def _given(job: Job) -> str:
    lines = []
    if job.workspace.setup:
        lines.append(f"- `setup` is `{job.workspace.setup}`")
    if job.verify:
        lines.append(f"- `verify` is `{job.verify}`")
    if job.defaults.verify:
        lines.append(f"- each workstream also has to pass `{job.defaults.verify}`")
    if "red_base" in job.model_fields_set:
        lines.append(f"- `red_base` is `{job.red_base}`")
    if job.defaults.protect:
        lines.append(f"- no workstream may change {', '.join(job.defaults.protect)}")
    return prompt("given", lines="\n".join(lines)) if lines else ""
