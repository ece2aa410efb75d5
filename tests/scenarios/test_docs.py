"""The manual's examples and links hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Repo
from inspan import Job
from inspan.cli.app import app
from inspan.submit.submission import Submission
from inspan_core.job.recipes.library import Library

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_each_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_each_job_and_recipe_loads(repo, monkeypatch):
    monkeypatch.chdir(repo)
    for name in ("billing", "checkout"):
        Repo(repo.path.with_name(name), {"README.md": name})
    examples = [
        text
        for page in PAGES
        for text in blocks(page, "yaml")
        if re.search("^(workstreams|goal|research|steps):", text, re.M)
    ]
    assert len(examples) >= 4
    for text in examples:
        repo.write({"example.yaml": text, **dict.fromkeys(re.findall(r"task_file: ([\w./-]+)", text), "Text.")})
        if "\nsteps:" in text:
            Library().add("example.yaml", repo.path)
        else:
            Submission(Job.load("example.yaml"), {})


def test_each_python_example_is_a_whole_program(tmp_path):
    examples = {f"{page.stem}_{n}.py": text for page in PAGES for n, text in enumerate(blocks(page, "python"))}
    assert len(examples) >= 8
    for name, text in examples.items():
        compile(text, name, "exec")
        (tmp_path / name).write_text(text)
    argv = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F", tmp_path]
    checked = subprocess.run(argv, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_manual_names_every_command_and_no_other():
    commands = {command.callback.__name__ for command in app.registered_commands} | {"facts"}
    listed = re.findall(r"^\| (`[a-z].*?) \|", (ROOT / "docs/commands.md").read_text().partition("## Local")[0], re.M)
    assert {name.rstrip("_") for name in commands} == set(re.findall(r"`([a-z]+)", " ".join(listed)))
