"""Running one of the user's commit hooks in a workspace, as `git commit` would. It runs where gates do."""

import os
import shlex
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.users_clone import OWN_HOOKS_FOLDER
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.files import read_regular, remove, vacate
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.process.folders import folder_problem

MESSAGE_FILE = ".git/COMMIT_EDITMSG"
MOST_MESSAGE_BYTES = 1024 * 1024


@dataclass(frozen=True)
class HookRunner:
    runner: GateRunner
    working_copy: WorkingCopy
    log: AttemptLog

    def pre_commit(self, skipped: Collection[str]) -> GateRun:
        """`skipped` are ids of the pre-commit framework."""
        return self._run("pre-commit", ["env", f"SKIP={','.join(skipped)}"] if skipped else [], [])

    def commit_msg(self, message: str) -> tuple[GateRun, str]:
        """Return the message too, as the hook has left it."""
        vacate(self._root, MESSAGE_FILE).write_text(message, errors="replace")
        run = self._run("commit-msg", [], [MESSAGE_FILE])
        edited = read_regular(self._root / MESSAGE_FILE, MOST_MESSAGE_BYTES).decode(errors="replace").strip()
        return run, f"{edited}\n" if edited else message

    def _run(self, hook: str, prefix: list[str], arguments: list[str]) -> GateRun:
        self.log.announce(f"git hook run {hook}")
        with self._installed():
            folder = self._folder_with(hook)
            command = [*prefix, "git", "-c", f"core.hooksPath={folder}", "hook", "run", hook, "--", *arguments]
            run = self.runner.run(self.working_copy.tree, Gate(shlex.join(command), self._start_folder))
        self.log.write("output", run.output)
        return run

    def _folder_with(self, hook: str) -> str:
        """A tracked hook stays active if the work removes it, or if only the user's copy of it is executable."""
        workspace = self.working_copy.workspace
        path = self._root / workspace.clone.hooks_folder / hook
        if os.access(path, os.X_OK):
            return workspace.clone.hooks_folder
        name = os.path.relpath(os.path.realpath(path), self._root.resolve())
        script = workspace.cache.git.run("cat-file", "blob", f"{self.working_copy.start_tree}:{name}", ok=(0, 128))
        if script.stdout:
            _write(vacate(self._root, f"{OWN_HOOKS_FOLDER}/{hook}"), 0o755, script.stdout)
        return OWN_HOOKS_FOLDER

    @contextmanager
    def _installed(self) -> Iterator[None]:
        """Put in the files that no commit has, and take them away again, since they are no work."""
        clone, written = self.working_copy.workspace.clone, []
        own = {file.path for file in self.working_copy.changed_files()}
        try:
            for name, (mode, content) in clone.hook_files.items():
                if f"{clone.hooks_folder}/{name}" not in own:
                    written.append(vacate(self._root, f"{clone.hooks_folder}/{name}"))
                    _write(written[-1], mode, os.fsencode(content))
            yield
        finally:
            for path in written:
                if path.parent.resolve().is_relative_to(self._root.resolve()):
                    remove(path)

    @property
    def _start_folder(self) -> str:
        """Git runs a hook at the root. Started in the workstream's folder, it has the tools that setup put there."""
        shell = self.runner.shell
        folder = "" if shell.guard.cwd == shell.root else str(shell.guard.cwd.relative_to(shell.root))
        return "" if folder_problem(shell.root, folder) else folder

    @property
    def _root(self) -> Path:
        return self.working_copy.workspace.path


def _write(path: Path, mode: int, content: bytes) -> None:
    if stat.S_ISLNK(mode):
        path.symlink_to(os.fsdecode(content))
    else:
        path.touch(stat.S_IMODE(mode) | stat.S_IWUSR)
        path.write_bytes(content)
