"""Instruction files as a part of a prompt."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from inspan_worker import prompts
from inspan_worker.instructions.fitting import fit
from inspan_worker.instructions.gathering import Gathering
from inspan_worker.instructions.instruction_file import EVERYWHERE, InstructionFile
from inspan_worker.instructions.project import Project

MOST_LIST_BYTES = 10_000

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


def instructions_text(project: Project, gathering: Gathering) -> str:
    """Give each text once. Every other file that applies is named."""
    files = fit(gathering.files)
    firsts: dict[str, InstructionFile] = {}
    for file in sorted(files, key=lambda file: file.scope != EVERYWHERE):
        if file.text:
            firsts.setdefault(file.text, file)

    paragraphs, lines = [], []
    for file in files:
        first = firsts.get(file.text or "")
        if first is file:
            paragraphs.append(_paragraph(project, file))
        elif not first:
            lines.append(f"- {name_of(project, file)}: for {file.scope}")
        elif first.scope not in (EVERYWHERE, file.scope):
            lines.append(f"- {name_of(project, file)}: for {file.scope}; it says the same as {name_of(project, first)}")
    listed = list(_start_of(lines))
    if listed:
        paragraphs.append(prompt("further", files="\n".join(listed)))
    if len(listed) < len(lines) or not gathering.is_complete:
        paragraphs.append(prompt("unlisted"))
    if paragraphs:  # in the same words from any folder, so that siblings share a cached prompt
        paragraphs.insert(0, prompt("root"))
    # A file's name need not be UTF-8.
    return prompts.paragraphs(*paragraphs).encode(errors="replace").decode()


def name_of(project: Project, file: InstructionFile) -> str:
    for folder in (project.root, project.checkout):
        if folder and file.path.is_relative_to(folder):
            return str(file.path.relative_to(folder))
    return str(file.path)


def _paragraph(project: Project, file: InstructionFile) -> str:
    scope = "" if file.scope == EVERYWHERE else f", only for {file.scope}"
    text = prompt("user" if file.is_users else "repository", name=name_of(project, file), scope=scope, text=file.text)
    return f"{text}\n{prompt('goes-on')}" if file.goes_on else text


def _start_of(lines: Sequence[str]) -> Iterator[str]:
    room = MOST_LIST_BYTES
    for line in lines:
        room -= len(line.encode(errors="replace")) + 1
        if room < 0:
            return
        yield line
