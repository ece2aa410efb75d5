"""The life of one attempt: workspace, setup, agent, review of checks, and its result into the ledger."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.ledger.outline import Outline
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.versions import Declined, decline
from inspan_core.run import namespaces
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.record import UnknownField
from inspan_worker import failures
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.agent_profile import NO_BINARY, AgentProfile
from inspan_worker.attempt.attempt_facts import AttemptFacts
from inspan_worker.attempt.attempt_gates import AttemptGates
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.attempt.attempt_result import AttemptResult
from inspan_worker.attempt.briefing import Briefing
from inspan_worker.attempt.check_review import CheckReview
from inspan_worker.attempt.check_reviewer import CheckReviewer
from inspan_worker.attempt.checkpoints import Checkpoints
from inspan_worker.attempt.commit_message import CommitMessage
from inspan_worker.attempt.competing import compete
from inspan_worker.attempt.giving_up import no_change
from inspan_worker.attempt.judge import Judge
from inspan_worker.attempt.kind import Assignment, Kind
from inspan_worker.attempt.limits import Limits
from inspan_worker.attempt.objections import objection
from inspan_worker.attempt.regating import Regating
from inspan_worker.attempt.start import Origins
from inspan_worker.attempt.start_folder import prepare_folder
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import Usage
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.held_lease import HeldLease
from inspan_worker.merging.merger import Merger
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.shell import Shell
from inspan_worker.prompts import paragraphs, some
from inspan_worker.workspace.pool import Purpose
from inspan_worker.workspace.workspace import Workspace

NO_ANSWER = Outcome.of("again", "no_answer", "it gave no answer, and `expect` is `answer`")


class Attempt:
    def __init__(self, host: Host, held: HeldLease, claim: Claim, kind: Kind) -> None:
        self._host = host
        self._held = held
        self._claim = claim
        self._spec = claim.spec
        self._kind = kind
        self._run = StoredRun(claim.lease.ledger, claim.lease.run)
        self._store = AttemptStore(claim.lease)
        self._limits = Limits(claim.has_budget, claim.spec.max_tokens)
        self._masker = Masker(host.secrets())
        self._log = AttemptLog(self._store, self._masker)
        self._result = AttemptResult(self._store, self._log, self._masker, claim.tips, may_land=claim.spec.may_land)

    def run(self) -> Outcome:
        try:
            outcome = self._outcome()
            if self._claim.number == 1 and not self._log.may_have_cost:  # an earlier attempt may have cost anything
                self._log.spend(Usage(cost_usd=0))
            # The workspace is free before the ledger hears, so that a dependant finds it warm.
            return self._result.finish(outcome)
        except UnknownField as unknown:
            decline(self._claim.lease, unknown)
        except Unreachable:
            self._result.rescue()
            raise

    @cached_property
    def _cache(self) -> GitCache | None:
        branch = self._claim.branch
        return GitCache(self._host.settings.home, branch.source, self._run.blobs) if branch else None

    def _steps(self, cleanup: ExitStack) -> Outcome:
        spec = self._spec
        profile = self._check_backend()
        if self._claim.contenders:
            return self._judge(cleanup, profile)
        if self._kind.looks_for_culprits and (outcome := self._look_for_culprits()):
            return outcome
        working_copy = self._check_out(cleanup)
        shell = self._open_shell(cleanup, profile, working_copy.workspace if working_copy else None)
        gates = self._gates(shell, working_copy)
        if self._kind.has_setup:
            gates.set_up(spec.folders)
        if self._kind.has_gates and not self._claim.earlier_work:
            gates.require_programs(spec.gates, spec.task)

        if spec.may_land and (missing := self._claim.work_notes.left_behind):
            text = f"{spec.id} goes on without changes that could not travel: {some(missing)}."
            self._log.warn(Reason("changes_left_behind", text))

        self._work(profile, shell, working_copy)

        if spec.expect == "answer" and not self._result.has_answer:
            return NO_ANSWER
        if working_copy and spec.may_land:
            if refusal := self._refusal(gates, working_copy):
                return refusal
            if not working_copy.is_empty:
                return self._check_review(profile, working_copy).objection() or self._to_land(working_copy)
            if self._has_to_change():
                return no_change(self._result.answer, self._store)
        return self._gate(gates) or self._done()

    def _has_to_change(self) -> bool:
        """Work that has landed may already be what a correction asks for."""
        claim = self._claim
        return claim.has_to_mend or (claim.spec.expect == "changes" and not claim.has_landed)

    def _look_for_culprits(self) -> Outcome | None:
        claim = self._claim
        is_its_agents_turn = claim.note or not claim.earlier_work or claim.earlier_work.message
        if not self._cache or is_its_agents_turn:
            return None
        return Regating(claim, Outline.read(self._run), self._cache, self._gates_on).outcome()

    @contextmanager
    def _gates_on(self, commit: str) -> Iterator[AttemptGates]:
        """In a clean checkout, and with the variables of a trial."""
        settings = self._claim.settings
        with ExitStack() as cleanup:
            workspace = self._borrow(cleanup, "landing")
            workspace.reset(commit, commit)
            self._masker.add(secrets_in(workspace.copied_settings()))
            shell = cleanup.enter_context(Shell.open(self._host, settings, workspace, {"INSPAN_RUN": self._run.id}))
            yield replace(self._gates(shell, None), clean_commit=commit)

    def _borrow(self, cleanup: ExitStack, purpose: Purpose) -> Workspace:
        assert self._cache and self._claim.branch
        return cleanup.enter_context(Workspace.borrowed(self._cache, purpose, self._claim.branch, self._claim.settings))

    def _to_land(self, working_copy: WorkingCopy) -> Outcome:
        if not self._claim.candidate:
            return Outcome("land")
        self._result.save_as_finished()
        return compete(self._spec, working_copy, self._gates_on, fixes_red_base=self._claim.settings.red_base == "fix")

    def _done(self) -> Outcome:
        return Outcome("compete", size=len(self._result.answer)) if self._claim.candidate else Outcome("done")

    def _judge(self, cleanup: ExitStack, profile: AgentProfile) -> Outcome:
        claim = self._claim
        agent, folder = self._second_agent(cleanup, profile, claim.head, claim.head)
        judge = Judge(agent, folder, self._cache, self._log)
        return judge.rank(self._spec.task, paragraphs(claim.told, claim.note), claim.contenders)

    def _refusal(self, gates: AttemptGates, working_copy: WorkingCopy) -> Outcome | None:
        """Return why the work cannot be committed. What the hooks make of it is held to the same rules."""
        refusal = objection(working_copy, self._spec.protect)
        if refusal or working_copy.is_empty or not working_copy.workspace.clone.hooks:
            return refusal
        self._result.save_as_finished()
        refusal = gates.run_hooks()
        self._result.commit(working_copy)
        return objection(working_copy, self._spec.protect) or refusal

    def _outcome(self) -> Outcome:
        """Run the steps, and make an outcome of whatever ends them early."""
        worker, home = self._claim.lease.holder.name, self._host.settings.home
        was_full = False
        try:
            with ExitStack() as cleanup:
                try:
                    outcome = self._steps(cleanup)
                finally:  # before the clean-up frees what a gate or an agent has filled
                    was_full = failures.has_no_room(home)
        except (LeaseLost, Declined, UnknownField, *Unreachable):
            raise
        except Exception as error:  # noqa: BLE001
            outcome = failures.outcome_of(error, f"{self._run.id}/{self._claim.lease.id}", worker)
        return failures.blame_full_disk(outcome, worker, was_full=was_full)

    def _check_backend(self) -> AgentProfile:
        profile = AgentProfile.choose(self._claim.backend, self._spec, self._host, self._claim.branch)
        self._claim.name_payer(profile.payer)
        if profile.binary_is_a_guess:
            self._log.warn(NO_BINARY)
        if profile.login.kind == "subscription":
            self._log.mark_subscription()
        self._limits.require_countable(profile)
        return profile

    def _check_out(self, cleanup: ExitStack) -> WorkingCopy | None:
        claim = self._claim
        cache = self._cache
        if not (cache and claim.branch and self._kind.has_checkout):
            return None
        is_gated, is_merge = bool(self._spec.gates), bool(self._spec.merges)
        origins = Origins(claim.head, claim.tips_elsewhere, claim.earlier_work, claim.work_notes, is_gated, is_merge)
        with self._host.git_bursts.turn():
            workspace = self._borrow(cleanup, "agent")
            signed_off_by = cache.source.author if workspace.clone.signs_off else ""
            message = CommitMessage(self._spec, self._run.id, claim.backend, signed_off_by)
            merger = Merger(self._host, self._held, cache, claim.branch, claim.settings, lambda _: self._log.flush())
            working_copy = WorkingCopy(workspace, origins, merger, message, self._store, self._masker, claim.number)
        self._masker.add(secrets_in(workspace.copied_settings()))
        return working_copy

    def _open_shell(self, cleanup: ExitStack, profile: AgentProfile, workspace: Workspace | None) -> Shell:
        variables = {
            "AMPLIHACK_AGENT_BINARY": profile.agent_binary,
            "INSPAN_RUN": self._run.id,
            "INSPAN_WORKSTREAM": self._spec.id,
            "INSPAN_ATTEMPT": str(self._claim.number),
        }
        if candidate := self._claim.candidate or self._claim.winner:
            variables["INSPAN_CANDIDATE"] = candidate
        folder = prepare_folder(workspace.path, self._spec, self._claim.earlier_work is not None) if workspace else ""
        shell = Shell.open(self._host, self._claim.settings, workspace, variables, takes_facts=True, folder=folder)
        return cleanup.enter_context(shell)

    def _gates(self, shell: Shell, working_copy: WorkingCopy | None) -> AttemptGates:
        settings, log = self._claim.settings, self._log
        setup = "" if self._spec.skips_setup else settings.setup
        runner = GateRunner(
            self._held,
            shell,
            self._masker,
            setup,
            self._spec.timeout,
            lambda _: log.flush(),
            partial(log.write, "output"),
        )
        return AttemptGates(runner, settings.gate_timeout, working_copy, log)

    def _work(self, profile: AgentProfile, shell: Shell, working_copy: WorkingCopy | None) -> None:
        """Have the agents work, and collect what they leave however that ends."""
        claim = self._claim
        is_intact = not working_copy.conflicts if working_copy else not self._spec.own_gates  # which may want its files
        if claim.finished and is_intact:
            self._result.collect(claim.finished, None, working_copy)
            return
        assignment = self._assignment(profile, shell, working_copy)
        checkpoints, last_words = assignment.checkpoints, None
        try:
            last_words = assignment.agent.run(self._kind.start(assignment), checkpoints.watch)
        finally:
            with self._host.git_bursts.turn() if working_copy else nullcontext():
                self._result.collect(last_words, checkpoints.latest_conversation(), working_copy)
            assignment.memory.close(shell.facts_file)

    def _assignment(self, profile: AgentProfile, shell: Shell, working_copy: WorkingCopy | None) -> Assignment:
        claim, spec, host, log = self._claim, self._spec, self._host, self._log
        namespace = spec.memory or (
            namespaces.of_repository(claim.branch.source) if claim.branch else namespaces.DEFAULT
        )
        facts = AttemptFacts(claim.lease, claim.backend, namespace, host.settings.embeddings, self._masker)
        reader = profile.reader(host, claim.settings, spec, self._run.id)
        memory = AttemptMemory(facts, claim.backend, reader, self._limits, log, self._masker)
        conversation = self._run.blobs.conversation(claim.lease.id) if claim.has_conversation else None
        agent = Agent(
            host, self._held, spec, profile, shell, self._limits, log, memory.tools(), conversation, claim.rate_limits
        )
        folder = str(shell.root)
        briefing = Briefing(
            task=spec.task,
            needs=claim.needs,
            recall=lambda: memory.recall(spec.task, spec.memory_tokens, claim.needs),
            feedback=claim.feedback,
            merge_news=working_copy.merge_news() if working_copy else "",
            red_base=claim.red_base,
            fixes_red_base=claim.settings.red_base == "fix",
            users_note=claim.note,
            has_conversation=conversation is not None,
            has_earlier_work=claim.earlier_work is not None,
            has_landed=claim.has_landed,
            new_folder="" if folder == claim.work_notes.folder else folder,
            left_behind=claim.work_notes.left_behind,
        )
        return Assignment(
            spec=spec,
            run=self._run,
            settings=claim.settings,
            branch_number=claim.branch_number,
            briefing=briefing,
            agent=agent,
            memory=memory,
            working_copy=working_copy,
            log=log,
            store=self._store,
            checkpoints=Checkpoints(self._store, agent, working_copy, log, self._masker, host.settings.checkpoint_s),
        )

    def _check_review(self, profile: AgentProfile, working_copy: WorkingCopy) -> CheckReview:
        claim = self._claim
        assert claim.branch_number
        reviewer = partial(self._open_reviewer, profile, working_copy)
        return CheckReview(self._spec, claim.note, claim.branch_number, working_copy, reviewer, self._store, self._log)

    @contextmanager
    def _open_reviewer(self, profile: AgentProfile, working_copy: WorkingCopy) -> Iterator[CheckReviewer]:
        self._result.save_as_finished()
        with ExitStack() as cleanup:
            agent, folder = self._second_agent(cleanup, profile, working_copy.start_tree, working_copy.head)
            yield CheckReviewer(agent, folder, self._log)

    def _second_agent(self, cleanup: ExitStack, profile: AgentProfile, tree: str, head: str) -> tuple[Agent, Path]:
        """Return one with no tools and no past, and the folder that it starts in: that of a workspace of its own."""
        workspace = None
        if self._cache:
            self._cache.require(head)
            workspace = self._borrow(cleanup, "agent")
            workspace.reset(tree, head)
        shell, rate_limits = self._open_shell(cleanup, profile, workspace), self._claim.rate_limits
        agent = Agent(
            self._host, self._held, self._spec, profile, shell, self._limits, self._log, [], None, rate_limits
        )
        return agent, shell.guard.cwd

    def _gate(self, gates: AttemptGates) -> Outcome | None:
        """With nothing to land, no trial will run its gates."""
        if not (self._spec.own_gates and self._kind.has_gates):
            return None
        self._result.save_as_finished()
        return gates.check(self._spec.own_gates)
