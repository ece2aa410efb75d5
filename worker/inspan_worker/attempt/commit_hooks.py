"""Running the user's commit hooks on work, as `git commit` would. They run where gates do, in the sandbox."""

import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from inspan_core.git.commits import Commits
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.files import read_regular, remove, vacate
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.process.folders import folder_problem

MOST_ROUNDS = 3
"""A formatter fails when it has changed files, and a second one may change them again."""
MESSAGE_FILE = ".git/COMMIT_EDITMSG"
MOST_MESSAGE_BYTES = 1024 * 1024
MISSING_PROGRAM = re.compile(
    r"^.*(command not found|: not found$|Executable `.*` not found|` not found\.|cannot (run|exec)|bad interpreter"
    r"|env: .*No such file|No module named|Cannot find module|could not determine executable|npx canceled).*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class CommitHooks:
    runner: GateRunner
    working_copy: WorkingCopy
    log: AttemptLog

    def objection(self) -> Outcome | None:
        """The working copy takes in what the hooks change, in the files and in the message."""
        active = self.working_copy.workspace.clone.hooks
        if "pre-commit" in active and (refusal := self._pre_commit()):
            return refusal
        return self._commit_msg() if "commit-msg" in active else None

    def _pre_commit(self) -> Outcome | None:
        working_copy = self.working_copy
        for _ in range(MOST_ROUNDS):
            working_copy.show_staged()
            run = self._run("pre-commit")
            has_changed = working_copy.take_in(all_tracked=not run.is_green)
            if run.is_green or not has_changed:
                break
        if run.is_green:
            return None
        if self._lacks_a_program(run) or self._refuses_the_base():
            self._go_on_without("pre-commit")
            return None
        return _refusal("pre-commit", "it", run, prompt("hook-refused", output=run.output))

    def _refuses_the_base(self) -> bool:
        """Try with nothing staged, and with the last commit staged again. A hook that works may refuse either."""
        working_copy, workspace = self.working_copy, self.working_copy.workspace
        commits = Commits(workspace.cache)
        parent = commits.git.maybe("rev-parse", "--verify", f"{working_copy.start}^")
        before_last = parent or commits.make(commits.git("mktree"), [], "Start\n")
        try:
            for head in (working_copy.start, before_last):
                workspace.revert(working_copy.start_tree)
                workspace.show(working_copy.start_tree, head)
                if self._run("pre-commit").is_green:
                    return False
            return True
        finally:
            workspace.revert(working_copy.tree)
            working_copy.show_staged()

    def _commit_msg(self) -> Outcome | None:
        working_copy = self.working_copy
        working_copy.show_staged()
        for message in working_copy.ways_to_put_message():
            vacate(self._root, MESSAGE_FILE).write_text(message, errors="replace")
            run = self._run("commit-msg", MESSAGE_FILE)
            if run.is_green:
                edited = read_regular(self._root / MESSAGE_FILE, MOST_MESSAGE_BYTES).decode(errors="replace")
                working_copy.settle_message(edited.strip() + "\n" if edited.strip() else message)
                return None
        if self._lacks_a_program(run):
            self._go_on_without("commit-msg")
            return None
        working_copy.refuse_message()
        return _refusal("commit-msg", "its message", run, prompt("message-refused", message=message, output=run.output))

    def _lacks_a_program(self, run: GateRun) -> bool:
        """It is the work's fault where the work has touched what is missing."""
        complaints = "\n".join(found[0] for found in MISSING_PROGRAM.finditer(run.output))
        if not complaints and run.status != "cannot_run":
            return False
        touched = (PurePosixPath(file.path).stem for file in self.working_copy.changed_files())
        return not any(re.search(rf"\b{re.escape(name)}\b", complaints or run.output) for name in touched)

    def _go_on_without(self, hook: str) -> None:
        text = (
            f"The {hook} hook cannot pass here even without the agents' changes, so work goes on without it. "
            "`inspan logs` has its output. Install what it needs in `workspace.setup`, or set `hooks: false`."
        )
        self.log.warn(Reason("hook_cannot_run", text))

    def _run(self, hook: str, *arguments: str) -> GateRun:
        folder = self.working_copy.workspace.clone.hooks_folder
        command = ["git", "-c", f"core.hooksPath={folder}", "hook", "run", "--ignore-missing", hook, "--", *arguments]
        self.log.announce(f"git hook run {hook}")
        with self._installed():
            run = self.runner.run(self.working_copy.tree, Gate(shlex.join(command), self._folder))
        self.log.write("output", run.output)
        return run

    @contextmanager
    def _installed(self) -> Iterator[None]:
        """Put in the files that no commit has, and take them away again, since they are no work."""
        clone, written = self.working_copy.workspace.clone, []
        own = {file.path for file in self.working_copy.changed_files()}
        try:
            for name, (mode, content) in clone.hook_files.items():
                if f"{clone.hooks_folder}/{name}" in own:
                    continue
                path = vacate(self._root, f"{clone.hooks_folder}/{name}")
                written.append(path)
                if stat.S_ISLNK(mode):
                    path.symlink_to(content)
                else:
                    path.touch(stat.S_IMODE(mode) | stat.S_IWUSR)
                    path.write_bytes(os.fsencode(content))
            yield
        finally:
            for path in written:
                if path.parent.resolve().is_relative_to(self._root.resolve()):
                    remove(path)

    @property
    def _folder(self) -> str:
        """Git runs a hook at the root. Started in the workstream's folder, it has the tools that setup put there."""
        shell = self.runner.shell
        folder = os.path.relpath(shell.guard.cwd, shell.root).removesuffix(".")
        return "" if folder_problem(shell.root, folder) else folder

    @property
    def _root(self) -> Path:
        return self.working_copy.workspace.path


def _refusal(hook: str, what: str, run: GateRun, feedback: str) -> Outcome:
    last_line = run.output.strip().rpartition("\n")[2][:300]
    text = f"the {hook} hook refuses {what}"
    return Outcome.of("again", "hook_refused", f"{text}: {last_line}" if last_line else text, feedback)
