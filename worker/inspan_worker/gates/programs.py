"""Finding a gate's program before a model is paid to work towards it."""

import re
import shlex
import shutil
from pathlib import Path

from inspan_core.errors import UnfitError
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


async def require_program(guard: Guard, gate: str, task: str) -> None:
    """Refuse a gate whose program is missing, before a model is paid to work towards it."""
    program = _first_program(gate)
    if not program or (
        "/" in program and Path(program).name in task and not re.search(r"venv/|node_modules/", program)
    ):
        return  # a script that the task is to write
    if (
        await guard.run([shutil.which("bash") or "/bin/sh", "-c", 'command -v -- "$0" || test -e "$0"', program])
    ).status:
        raise UnfitError(f"the gate `{gate}` cannot run: {program} was not found. {setup_advice(guard.cwd)}")


def setup_advice(workspace: Path) -> str:
    for name, command in SETUP_FOR.items():
        if (workspace / name).exists():
            return f"The repository has {name}, so try this in the job: workspace: {{setup: {command}}}"
    return "Install it on the worker, or in the job's `workspace.setup`."


def _first_program(command: str) -> str | None:
    """Return the first program of a shell command, where that is plain to see."""
    lexer = shlex.shlex(command.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    moved = words[:1] == ["cd"] and words[2:3] == ["&&"]
    for word in words[3:] if moved else words:
        if word.startswith("PATH=") or (not re.match(r"\w+=", word) and not re.fullmatch(r"[\w./+-]+", word)):
            return None
        if "=" not in word:
            return None if (moved and "/" in word) or "()" in words else word
    return None
