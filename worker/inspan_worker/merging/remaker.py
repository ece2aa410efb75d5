"""Making a file again with its tool: in the sandbox, in a workspace that no agent has touched."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass

from inspan_core.errors import UnfitError
from inspan_core.git.git_cache import GitCache
from inspan_core.run.branch import Branch
from inspan_core.run.gate_run import GateRun
from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import signature
from inspan_worker.gates.gate_runner import run_gate
from inspan_worker.held_lease import HeldLease
from inspan_worker.merging.hunks import LANDED, Hunk
from inspan_worker.merging.objects import read_blobs
from inspan_worker.merging.rules import Rule, is_lock_file
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace

TIMEOUT_S = 600
KEPT_CHARACTERS = 1500
MOST_REMEMBERED = 32

_results: dict[tuple[str, ...], bytes | str] = {}
"""Each file, or why it was not made. Work is stacked again and again, and a tool is slow and may change its mind."""


class NotRemade(Exception):
    """Its text says why, for the agent."""


@dataclass(frozen=True)
class Remaker:
    host: Host
    held: HeldLease
    cache: GitCache
    branch: Branch
    settings: RunSettings
    watch: Callable[[str], None]

    def remake(self, path: str, rule: Rule, whole: Hunk, tree: str, head: str) -> bytes:
        """Run the rule's command on `tree`, in the file's folder, and return the file. `whole` has its versions."""
        key = (self.held.lease.run, tree, path, rule.command)
        result = _results.get(key)
        if result is None:
            try:
                result = self._in_workspace(path, rule, whole, tree, head)
            except UnfitError as error:
                result = f"`{rule.label}` could not be started: {error}"
            except NotRemade as why:
                result = str(why)
            if len(_results) >= MOST_REMEMBERED:
                _results.clear()
            _results[key] = result
        if isinstance(result, str):
            raise NotRemade(result)
        return result

    def _in_workspace(self, path: str, rule: Rule, whole: Hunk, tree: str, head: str) -> bytes:
        with Workspace.borrowed(self.cache, "merging", self.branch, self.settings) as workspace:
            workspace.reset(tree, head)
            if workspace.filtered([path]):
                raise NotRemade("it has a git filter, which no worker can run")
            masker = Masker([*self.host.secrets(), *secrets_in(workspace.copied_settings())])
            before = signature(workspace.path / path)
            run = self._run(workspace, posixpath.dirname(path), rule)
            if not run.is_green:
                ending = "timed out" if run.status == "timed_out" else "failed"
                raise NotRemade(f"`{rule.label}` {ending}:\n{masker.mask(run.output)[-KEPT_CHARACTERS:].strip()}")
            is_written = signature(workspace.path / path) != before
            name = f"{workspace.contents().tree}:{path}"  # through git, which converts line ends and follows no link
            is_file = (workspace.path / path).is_file() and not (workspace.path / path).is_symlink()

        content = read_blobs(self.cache.git, [name]).get(name)
        # A lock file's tool leaves a file alone if it has found it right. Any other has only one side's changes.
        if content is None or not is_file or LANDED in content or not (is_written or is_lock_file(path)):
            raise NotRemade(f"`{rule.label}` did not write it")
        for secret in map(str.encode, masker.secrets):
            if secret in content and secret not in whole.landed + whole.work:
                raise NotRemade(f"`{rule.label}` wrote a secret into it")
        return content

    def _run(self, workspace: Workspace, folder: str, rule: Rule) -> GateRun:
        with Shell.open(self.host, self.settings, workspace, {"INSPAN_RUN": self.held.lease.run}) as shell:
            running = run_gate(shell.setup_guard(folder), rule.command, TIMEOUT_S)
            return self.held.wait(running, lambda: self.watch(rule.label))
