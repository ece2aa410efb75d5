"""The setup and the gate that a repository's files suggest."""

import os

import pytest

from inspan_core.job.suggestions import suggestions

SCRIPT = '{"scripts": {"test": "jest"}}'
PYTEST = "python -m pytest"
PIP = "python3 -m venv .venv && .venv/bin/pip install"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": ""}, []),
        ({"uv.lock": "", "pyproject.toml": 'dev = ["pytest"]'}, [("uv sync --frozen", PYTEST)]),
        (
            {"uv.lock": "", "tests/test_a.py": "import unittest"},
            [("uv sync --frozen", "python -m unittest discover -s tests")],
        ),
        ({"pyproject.toml": "[tool.poetry]"}, [("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "")]),
        ({"requirements.txt": "", "test_a.py": ""}, [(f"{PIP} -r requirements.txt pytest", PYTEST)]),
        ({"package.json": SCRIPT, "package-lock.json": ""}, [("npm ci", "npm test")]),
        (
            {"package.json": r'{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}'},
            [("npm install", "")],
        ),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, [("pnpm install --frozen-lockfile", "pnpm test")]),
        ({"package.json": SCRIPT, "yarn.lock": "# v1"}, [("yarn install --frozen-lockfile", "yarn test")]),
        ({"package.json": SCRIPT, "yarn.lock": "\n__metadata:"}, [("yarn install --immutable", "yarn test")]),
        ({"Cargo.toml": ""}, [("cargo fetch", "cargo test")]),
        ({"pom.xml": ""}, [("", "mvn -B test")]),
        ({"pom.xml": "", "mvnw": ""}, [("", "./mvnw -B test")]),
        ({"build.gradle.kts": "", "gradlew": ""}, [("", "./gradlew --no-daemon test")]),
        ({"go.mod": "", "Makefile": "lint check: all\n"}, [("go mod download", "go test ./..."), ("", "make check")]),
        ({"Makefile": "test := 1\nunit-test:\n.PHONY: test\n"}, []),
    ],
)
def test_each_language_gets_the_commands_of_its_own_tool(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [(found.setup, found.verify) for found in suggestions(tmp_path)] == expected


def test_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "Makefile")
    assert suggestions(tmp_path) == []
