"""Where an attempt works: its agent's workspace and shell, a clean checkout, and a place for a second agent."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_worker.attempt.agent_profile import AgentProfile
from inspan_worker.attempt.attempt_gates import AttemptGates
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.commit_message import CommitMessage
from inspan_worker.attempt.start import Origins
from inspan_worker.attempt.start_folder import prepare_folder
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.held_lease import HeldLease
from inspan_worker.merging.merger import Merger
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.pool import Purpose
from inspan_worker.workspace.workspace import Workspace


class Workplaces:
    """What is opened with a `cleanup` stays until that is closed."""

    def __init__(self, host: Host, held: HeldLease, claim: Claim, masker: Masker, log: AttemptLog) -> None:
        self._host = host
        self._held = held
        self._claim = claim
        self._masker = masker
        self._log = log
        blobs = RunBlobs(claim.lease.ledger, claim.lease.run)
        self.cache = GitCache(host.settings.home, claim.branch.source, blobs) if claim.branch else None
        self.workspace: Workspace | None = None
        """The agent's, once it is checked out."""
        self.shells: list[Shell] = []
        """All that have been opened."""

    def check_out(self, cleanup: ExitStack) -> WorkingCopy | None:
        return self.cache.mending(partial(self._working_copy, cleanup)) if self.cache else None

    def open_shell(self, cleanup: ExitStack, profile: AgentProfile, workspace: Workspace | None) -> Shell:
        claim = self._claim
        variables = {
            "AMPLIHACK_AGENT_BINARY": profile.agent_binary,
            "INSPAN_RUN": claim.lease.run,
            "INSPAN_WORKSTREAM": claim.spec.id,
            "INSPAN_ATTEMPT": str(claim.number),
        }
        if candidate := claim.candidate or claim.winner:
            variables["INSPAN_CANDIDATE"] = candidate
        folder = prepare_folder(workspace.path, claim.spec, claim.earlier_work is not None) if workspace else ""
        shell = Shell.open(self._host, claim.settings, workspace, variables, takes_facts=True, folder=folder)
        self.shells.append(cleanup.enter_context(shell))
        return self.shells[-1]

    def open_shell_apart(self, cleanup: ExitStack, profile: AgentProfile, tree: str, head: str) -> Shell:
        """For a second agent: in a workspace of its own, so that nothing which it writes can land."""
        return self.open_shell(cleanup, profile, self._filled(cleanup, "agent", tree, head))

    def gates_in(self, shell: Shell, working_copy: WorkingCopy | None) -> AttemptGates:
        spec, settings, log = self._claim.spec, self._claim.settings, self._log
        setup = "" if spec.skips_setup else settings.setup
        listen = partial(log.write, "output")
        runner = GateRunner(self._held, shell, self._masker, setup, spec.timeout, lambda _: log.flush(), listen)
        return AttemptGates(runner, settings.gate_timeout, working_copy, log)

    @contextmanager
    def gates_on(self, commit: str) -> Iterator[AttemptGates]:
        """As a trial has them: in a clean checkout. That is an empty folder where there is no repository."""
        claim = self._claim
        with ExitStack() as cleanup:
            workspace = self._filled(cleanup, "landing", commit, commit)
            shell = Shell.open(self._host, claim.settings, workspace, {"INSPAN_RUN": claim.lease.run})
            self.shells.append(cleanup.enter_context(shell))
            yield replace(self.gates_in(self.shells[-1], None), clean_commit=commit)

    def _filled(self, cleanup: ExitStack, purpose: Purpose, tree: str, head: str) -> Workspace | None:
        branch, cache = self._claim.branch, self.cache
        if not (branch and cache):
            return None
        cache.require(head)
        workspace = cleanup.enter_context(Workspace.borrowed(cache, purpose, branch, self._claim.settings))
        workspace.reset(tree, head)
        self._masker.add(secrets_in(workspace.copied_settings()))
        return workspace

    def _working_copy(self, cleanup: ExitStack) -> WorkingCopy:
        claim, spec, cache = self._claim, self._claim.spec, self.cache
        assert claim.branch and cache
        is_gated, is_merge = bool(spec.gates), bool(spec.merges)
        origins = Origins(claim.head, claim.tips_elsewhere, claim.earlier_work, claim.work_notes, is_gated, is_merge)
        store = AttemptStore(claim.lease)
        with self._host.git_bursts.turn(), ExitStack() as on_failure:
            workspace = on_failure.enter_context(Workspace.borrowed(cache, "agent", claim.branch, claim.settings))
            signed_off_by = cache.source.author if workspace.clone.signs_off else ""
            message = CommitMessage(spec, claim.lease.run, claim.backend, signed_off_by)
            merger = Merger(self._host, self._held, cache, claim.branch, claim.settings, lambda _: self._log.flush())
            working_copy = WorkingCopy(workspace, origins, merger, message, store, self._masker, claim.number)
            cleanup.push(on_failure.pop_all())
        self.workspace = workspace
        self._masker.add(secrets_in(workspace.copied_settings()))
        return working_copy
