"""The setup and the gate that a folder's files suggest. Planners and the advice in errors both get them from here."""

import re
from dataclasses import dataclass
from pathlib import Path

MOST_READ_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Clue:
    """A command, and what has to be in a folder for it to fit."""

    command: str
    file: str
    """A name, or a glob."""
    holding: str = ""
    """A regular expression that the file's text matches."""

    def file_in(self, folder: Path) -> str | None:
        for path in sorted(folder.glob(self.file)):
            if not self.holding or re.search(self.holding, _text_of(path), re.MULTILINE):
                return path.name
        return None


@dataclass(frozen=True)
class BuildTool:
    name: str
    language: str
    setups: list[Clue]
    """The first that fits is taken. With none, a folder does not use this tool."""
    gates: list[Clue]


@dataclass(frozen=True)
class Suggestion:
    tool: str
    file: str
    """The one that shows that the tool is used."""
    setup: str
    verify: str
    """Either may be empty."""


def _python_gates() -> list[Clue]:
    pytest, unittest = "python -m pytest", "python -m unittest discover"
    naming_it = ("pyproject.toml", "requirements*.txt", "setup.cfg", "setup.py", "tox.ini")
    return [
        Clue(pytest, "pytest.ini"),
        Clue(pytest, "conftest.py"),
        *(Clue(pytest, name, r"\bpytest\b") for name in naming_it),
        Clue(f"{unittest} -s tests", "tests/test*.py", r"\bunittest\b"),
        Clue(unittest, "test*.py", r"\bunittest\b"),
        Clue(pytest, "tests/test*.py"),
        Clue(pytest, "test*.py"),
    ]


def _node_gates(command: str) -> list[Clue]:
    """`npm init` writes a test script that only fails."""
    return [Clue(command, "package.json", r'"test"\s*:\s*"(?!echo \\"Error: no test)')]


PIP = "python3 -m venv .venv && .venv/bin/pip install"
TOOLS = [
    BuildTool("uv", "Python", [Clue("uv sync --frozen", "uv.lock")], _python_gates()),
    BuildTool(
        "poetry",
        "Python",
        [
            Clue("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "poetry.lock"),
            Clue("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "pyproject.toml", r"^\[tool\.poetry\b"),
        ],
        _python_gates(),
    ),
    BuildTool("pdm", "Python", [Clue("pdm sync", "pdm.lock")], _python_gates()),
    BuildTool(
        "pipenv", "Python", [Clue("PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", "Pipfile.lock")], _python_gates()
    ),
    BuildTool(
        "pip",
        "Python",
        [
            Clue(f"{PIP} -r requirements.txt pytest", "requirements.txt"),
            Clue(f"{PIP} -e . pytest", "pyproject.toml"),
            Clue(f"{PIP} -e . pytest", "setup.py"),
        ],
        _python_gates(),
    ),
    BuildTool("pnpm", "Node", [Clue("pnpm install --frozen-lockfile", "pnpm-lock.yaml")], _node_gates("pnpm test")),
    BuildTool(
        "yarn",
        "Node",
        [
            Clue("yarn install --immutable", "yarn.lock", "^__metadata:"),
            Clue("yarn install --frozen-lockfile", "yarn.lock"),
        ],
        _node_gates("yarn test"),
    ),
    BuildTool("bun", "Node", [Clue("bun install --frozen-lockfile", "bun.lock")], _node_gates("bun run test")),
    BuildTool(
        "npm",
        "Node",
        [Clue("npm ci", "package-lock.json"), Clue("npm install", "package.json")],
        _node_gates("npm test"),
    ),
    BuildTool("bundler", "Ruby", [Clue("bundle install", "Gemfile.lock")], [Clue("bundle exec rspec", ".rspec")]),
    BuildTool(
        "composer", "PHP", [Clue("composer install", "composer.lock")], [Clue("vendor/bin/phpunit", "phpunit.xml*")]
    ),
    BuildTool("cargo", "Rust", [Clue("cargo fetch", "Cargo.toml")], [Clue("cargo test", "Cargo.toml")]),
    BuildTool("Go", "Go", [Clue("go mod download", "go.mod")], [Clue("go test ./...", "go.mod")]),
    # These fetch what they need as they build.
    BuildTool("Maven", "Java", [Clue("", "pom.xml")], [Clue("./mvnw -B test", "mvnw"), Clue("mvn -B test", "pom.xml")]),
    BuildTool(
        "Gradle",
        "Java",
        [Clue("", "build.gradle*"), Clue("", "settings.gradle*")],
        [Clue("./gradlew --no-daemon test", "gradlew"), Clue("gradle --no-daemon test", "*.gradle*")],
    ),
    BuildTool(
        "make",
        "any",
        [Clue("", "*[Mm]akefile")],
        [
            Clue(f"make {target}", "*[Mm]akefile", rf"^([\w.-]+ +)*{target}( +[\w.-]+)* *:(?!:?=)")
            for target in ("test", "check")
        ],
    ),
]
"""Of the tools for one language, the first that a folder uses is taken. Each for Python installs into `.venv`."""


def suggestions(folder: Path) -> list[Suggestion]:
    """Return one for each language that has anything to suggest."""
    found: dict[str, Suggestion] = {}
    for tool in TOOLS:
        if tool.language in found:
            continue
        file, setup = _first(tool.setups, folder)
        if file:
            found[tool.language] = Suggestion(tool.name, file, setup, _first(tool.gates, folder)[1])
    return [suggestion for suggestion in found.values() if suggestion.setup or suggestion.verify]


def _first(clues: list[Clue], folder: Path) -> tuple[str, str]:
    """Return the file and the command of the first that fits."""
    for clue in clues:
        if file := clue.file_in(folder):
            return file, clue.command
    return "", ""


def _text_of(path: Path) -> str:
    """A link may lead to anything on the worker, such as a pipe."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(MOST_READ_BYTES).decode(errors="replace")
