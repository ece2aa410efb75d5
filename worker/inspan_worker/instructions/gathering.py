"""Reading every instruction file that applies to an agent, with what each imports."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspan_core.git.git import Git
from inspan_worker.instructions import search
from inspan_worker.instructions.instruction_file import EVERYWHERE, InstructionFile, Scope
from inspan_worker.instructions.markdown import imports_in, split_front_matter, strings_in, without_comments
from inspan_worker.instructions.project import Project, read_text

MOST_FILE_BYTES = 100_000
MOST_BYTES_READ = 1_000_000
MOST_FILES_READ = 300
MOST_FOLDERS = 300
ALL_FILES = {"**", "**/*"}
CODING_AGENTS = {"coding-agent", "cloud-agent"}
"""A file of Copilot's that excludes these is for its code review alone."""
PUNCTUATION = ".,;:!?)*"


class Gathering:
    """The files come from the general to the particular: the user's own, the root's, and those of deeper folders."""

    def __init__(self, project: Project, users_files: Iterable[Path], home: Path, known: Iterable[Path] = ()) -> None:
        """`known` are files whose text the agent has already."""
        self._known_texts = {read_text(path, MOST_FILE_BYTES).strip() for path in known}
        self._project = project
        self._home = home
        self._seen: set[tuple[str, Scope]] = set()
        self._bytes_read = 0
        self.files: list[InstructionFile] = []
        self.outside: list[InstructionFile] = []
        """The repository's imports and links that lead out of it."""

        in_repository = search.folders_with_files(project.root)
        in_checkout = _folders_of_checkout(project)
        others = in_checkout.union(in_repository or ()).difference(project.folders)
        self.is_complete = in_repository is not None and len(others) <= MOST_FOLDERS
        """False if there may be files in further folders."""
        nearest = sorted(others, key=lambda folder: (project.is_beside(folder), len(folder.parts), folder))

        for path in users_files:
            self._add(InstructionFile(path, is_users=True))
        for folder in [*project.folders, *nearest[:MOST_FOLDERS]]:
            scope = Scope(folder) if folder in others else EVERYWHERE
            for path in search.files_of(project.root / folder, self._may_enter):
                self._add(InstructionFile(path, scope), folder)
            if project.checkout and folder in in_checkout:
                for path in search.untracked(project.checkout, search.files_of(project.checkout / folder, Path.is_dir)):
                    self._add(InstructionFile(path, scope, is_users=True), folder)

    def _add(self, file: InstructionFile, folder: Path = Path()) -> None:
        """`folder` is the one that it belongs to."""
        if not self._is_new(file):
            return
        if not self._is_worth_reading(file):
            self.files.append(file)
            return
        content = read_text(file.path, MOST_FILE_BYTES)
        self._bytes_read += len(content)
        if file.depth and "\0" in content:  # a picture, or the like
            return
        fields, body = split_front_matter(content.replace("\0", ""))
        if CODING_AGENTS.intersection(strings_in(fields.get("excludeAgent"))):
            return
        if globs := _globs_in(fields):
            self._seen.discard((os.path.realpath(file.path), file.scope))
            file = replace(file, scope=Scope(folder if folder.parts else None, globs))
            if not self._is_new(file):
                return
        text = without_comments(body).strip()
        if text and content.strip() not in self._known_texts:
            self.files.append(replace(file, text=text, goes_on=os.path.getsize(file.path) > MOST_FILE_BYTES))
        for written in imports_in(text):
            self._add(self._imported(file, written), folder)

    def _is_worth_reading(self, file: InstructionFile) -> bool:
        """A folder beside the agent's is most likely not its business, so its files are only named."""
        if file.scope.folder and self._project.is_beside(file.scope.folder):
            return False
        return len(self.files) < MOST_FILES_READ and self._bytes_read < MOST_BYTES_READ

    def _is_new(self, file: InstructionFile) -> bool:
        """Say whether this is a file that may be read, and has not been for the same work."""
        if not os.path.isfile(file.path):
            return False
        if not (file.is_users or self._project.holds(file.path)):
            self.outside.append(file)
            return False
        real = os.path.realpath(file.path)
        if (real, EVERYWHERE) in self._seen or (real, file.scope) in self._seen:
            return False
        self._seen.add((real, file.scope))
        return True

    def _may_enter(self, folder: Path) -> bool:
        if self._project.holds(folder):
            return True
        self.outside.append(InstructionFile(folder))
        return False

    def _imported(self, importer: InstructionFile, written: str) -> InstructionFile:
        beside = Path(os.path.realpath(importer.path)).parent
        if written.startswith("~/"):
            beside, written = self._home, written.removeprefix("~/")
        path = Path(os.path.normpath(beside / written))
        if not os.path.lexists(path):  # it may end a sentence
            path = Path(os.path.normpath(beside / written.rstrip(PUNCTUATION)))
        is_users, checkout = importer.is_users, self._project.checkout
        # The user's file may import one of the repository, which does not become the user's by that.
        if is_users and checkout and path.is_relative_to(checkout) and not search.untracked(checkout, [path]):
            path = self._project.root / path.relative_to(checkout)
        if path.is_relative_to(self._project.root):
            is_users = False
        return InstructionFile(path, importer.scope, is_users, importer.depth + 1, importer.path)


def _folders_of_checkout(project: Project) -> set[Path]:
    """Return the folders in which the user may have instruction files of their own."""
    if not project.checkout:
        return set()
    return {*project.folders, *(search.folders_with_untracked_files(Git.as_user(project.checkout)) or ())}


def _globs_in(fields: Mapping[str, Any]) -> tuple[str, ...]:
    """Claude Code's rules name their files in `paths`, and Copilot's in `applyTo`."""
    globs = strings_in(fields.get("paths")) + strings_in(fields.get("applyTo"))
    return () if ALL_FILES.intersection(globs) else tuple(globs)
