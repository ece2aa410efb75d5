"""Finding a gate's program before a model is paid to work towards it."""

import re
import shlex
import shutil
from pathlib import Path

from inspan_worker.process.guard import Guard

SETUP_FOR = {
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "Cargo.lock": "cargo fetch",
    "go.sum": "go mod download",
    "requirements.txt": "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    "pyproject.toml": "python3 -m venv .venv && .venv/bin/pip install -e . pytest",
    "package.json": "npm install",
}


async def missing_program(guard: Guard, gate: str, task: str) -> str | None:
    """Return the gate's program if it is not there, and is no script that the task is to write."""
    program = _first_program(gate)
    if not program or _is_to_be_written(program, task):
        return None
    shell = shutil.which("bash") or "/bin/sh"
    found = await guard.run([shell, "-c", 'command -v -- "$0" || test -e "$0"', program])
    return program if found.status else None


def setup_advice(workspace: Path) -> str:
    for name, command in SETUP_FOR.items():
        if (workspace / name).exists():
            return f"The repository has {name}, so try this in the job: workspace: {{setup: {command}}}"
    return "Install it on the worker, or in the job's `workspace.setup`."


def _is_to_be_written(program: str, task: str) -> bool:
    is_installed_by_setup = re.search(r"venv/|node_modules/", program)
    return "/" in program and Path(program).name in task and not is_installed_by_setup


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
