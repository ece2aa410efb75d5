"""Gates that cannot run, found before a model is paid to work towards them."""

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from inspan_core.job.suggestions import suggestions
from inspan_core.run.gate_run import GateRun
from inspan_core.run.reason import Reason
from inspan_worker.gates import outcomes
from inspan_worker.process.folders import is_unwritten
from inspan_worker.process.guard import Guard

MISSING = re.compile(r"([\w./+-]+)\W*: (?:(?:command )?not found|No such file|Permission denied)")


async def missing_program(guard: Guard, gate: str, task: str) -> str | None:
    """Return the gate's program if it is not there, and is no script that the task is to write."""
    program = _first_program(gate)
    if not program or _is_to_be_written(program, task):
        return None
    if "/" not in program and shutil.which(program, path=guard.env["PATH"]):  # which spares most attempts a process
        return None
    shell = shutil.which("bash") or "/bin/sh"
    found = await guard.run([shell, "-c", 'command -v -- "$0" || test -e "$0"', program])
    return program if found.status else None


def why_unfit(run: GateRun, root: Path, tasks: Iterable[str]) -> Reason | None:
    """Say why no work could pass a gate that has failed on the base. Some may, if a task is to bring what it lacks."""
    if run.status == "setup_failed":
        return outcomes.setup_failed(run).reason
    if run.status != "cannot_run" or is_unwritten(root, run.dir):
        return None
    missing = MISSING.findall(run.output)
    for task in tasks:
        if any(_is_to_be_written(name, task) or _is_to_be_added(name, task, run) for name in missing):
            return None
    return Reason("gate_cannot_run", f"the gate cannot run: {run.summary.rstrip('.')}. {setup_advice(root / run.dir)}")


def setup_advice(workspace: Path) -> str:
    for found in suggestions(workspace):
        if found.setup:
            return f"The repository has {found.file}, so try this in the job: workspace: {{setup: {found.setup}}}"
    return "Install it on the worker, or in the job's `workspace.setup`."


def _is_to_be_written(program: str, task: str) -> bool:
    is_installed_by_setup = re.search(r"venv/|node_modules/", program)
    is_script = "/" in program or "." in program
    return is_script and Path(program).name in task and not is_installed_by_setup


def _is_to_be_added(program: str, task: str, run: GateRun) -> bool:
    """A task may add a tool to the dependencies, which setup then installs."""
    return bool(
        run.setup and re.search(rf"\b(add|install)\b.*\b{re.escape(Path(program).name)}\b", task, re.IGNORECASE)
    )


def _first_program(command: str) -> str | None:
    """Return the first program of a shell command, where that is plain to see."""
    lexer = shlex.shlex(command.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    if "()" in words:  # it defines a function
        return None
    changes_folder = words[:1] == ["cd"] and words[2:3] == ["&&"]
    if changes_folder:
        del words[:3]
    for word in words:
        if word.startswith("PATH="):
            return None
        if re.match(r"\w+=", word):
            continue
        is_plain = re.fullmatch(r"[\w./+-]+", word)
        is_relative_to_that_folder = changes_folder and "/" in word
        return word if is_plain and not is_relative_to_that_folder else None
    return None
