"""The life of one attempt: workspace, setup, agent, review of checks, and its result into the ledger."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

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
from inspan_worker.attempt.competing import compete
from inspan_worker.attempt.fault_finder import FaultFinder
from inspan_worker.attempt.giving_up import no_change
from inspan_worker.attempt.judge import Judge
from inspan_worker.attempt.kind import Assignment, Kind
from inspan_worker.attempt.limits import Limits
from inspan_worker.attempt.need_reports import NeedReports
from inspan_worker.attempt.objections import objection
from inspan_worker.attempt.part_in_job import part_in_job
from inspan_worker.attempt.regating import Regating
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.attempt.workplaces import Workplaces
from inspan_worker.backends.protocol import Usage
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker
from inspan_worker.prompts import paragraphs, some

NO_ANSWER = Outcome.of("again", "no_answer", "it gave no answer, and `expect` is `answer`")

log = logging.getLogger(__name__)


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
        self._result = AttemptResult(host, claim, self._log, self._masker)
        self._places = Workplaces(host, held, claim, self._masker, self._log)

    def run(self) -> Outcome:
        try:
            outcome = self._outcome()
            if self._claim.number == 1 and not self._log.may_have_cost:  # an earlier attempt may have cost anything
                self._log.spend(Usage(cost_usd=0))
            # The workspace is free before the ledger hears, so that a dependant finds it warm.
            return self._result.finish(outcome)
        except UnknownField as unknown:
            decline(self._claim.lease, unknown)
        except (LeaseLost, *Unreachable) as error:
            self._result.rescue(error)
            raise

    def _steps(self, cleanup: ExitStack) -> Outcome:
        spec = self._spec
        profile = self._check_backend()
        if self._claim.contenders:
            return self._judge(cleanup, profile)
        if self._kind.looks_for_culprits and (outcome := self._look_for_culprits()):
            return outcome
        working_copy = self._places.check_out(cleanup) if self._kind.has_checkout else None
        shell = self._places.open_shell(cleanup, profile, working_copy.workspace if working_copy else None)
        gates = self._places.gates_in(shell, working_copy)
        if self._kind.has_setup:
            gates.set_up(spec.folders)
        if self._kind.has_gates and not self._claim.earlier_work:
            gates.require_programs(spec.gates, spec.task)

        if spec.may_land and (missing := self._claim.work_notes.left_behind):
            text = f"{spec.id} goes on without changes that could not travel: {some(missing)}."
            self._log.warn(Reason("changes_left_behind", text))

        self._work(profile, gates, working_copy)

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
        if not self._places.cache or is_its_agents_turn:
            return None
        return Regating(claim, Outline.read(self._run), self._places.cache, self._places.gates_on).outcome()

    def _to_land(self, working_copy: WorkingCopy) -> Outcome:
        if not self._claim.candidate:
            return Outcome("land")
        self._result.save_as_finished()
        return compete(
            self._spec, working_copy, self._places.gates_on, fixes_red_base=self._claim.settings.red_base == "fix"
        )

    def _done(self) -> Outcome:
        return Outcome("compete", size=len(self._result.answer)) if self._claim.candidate else Outcome("done")

    def _judge(self, cleanup: ExitStack, profile: AgentProfile) -> Outcome:
        claim = self._claim
        agent, folder = self._second_agent(cleanup, profile, claim.head, claim.head)
        judge = Judge(agent, folder, self._places.cache, self._log)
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
        faults = FaultFinder(self._host.faults, self._places.cache, self._claim.lease.holder.name, self._log)
        with ExitStack() as cleanup:
            try:
                outcome = self._steps(cleanup)
            except (LeaseLost, Declined, UnknownField, *Unreachable):
                raise
            except Exception as error:  # noqa: BLE001
                outcome = faults.of_error(error, f"{self._run.id}/{self._claim.lease.id}", self._places.workspace)
            # Before the clean-up frees what an agent has filled.
            outcome = faults.excusing(outcome, self._places.shells)
            _close(cleanup)
        if outcome.verdict == "excused" and outcome.work_stands:
            self._result.spare_agent()
        return outcome

    def _check_backend(self) -> AgentProfile:
        profile = AgentProfile.choose(self._claim.backend, self._spec, self._host, self._claim.branch)
        self._claim.name_payer(profile.payer)
        if profile.binary_is_a_guess:
            self._log.warn(NO_BINARY)
        if profile.login.kind == "subscription":
            self._log.mark_subscription()
        self._limits.require_countable(profile)
        return profile

    def _work(self, profile: AgentProfile, gates: AttemptGates, working_copy: WorkingCopy | None) -> None:
        """Have the agents work, and collect what they leave however that ends."""
        claim = self._claim
        is_intact = not working_copy.conflicts if working_copy else not self._spec.own_gates  # which may want its files
        if claim.finished and is_intact:
            self._result.collect(claim.finished, None, working_copy)
            return
        assignment = self._assignment(profile, gates, working_copy)
        kept = working_copy if self._kind.keeps_files else None
        checkpoints, last_words = assignment.checkpoints, None
        try:
            last_words = assignment.agent.run(self._kind.start(assignment), checkpoints.watch)
        finally:
            with self._host.git_bursts.turn() if kept else nullcontext():
                self._result.collect(last_words, checkpoints.latest_conversation(), kept)
            assignment.memory.close(gates.runner.shell.facts_file)

    def _assignment(self, profile: AgentProfile, gates: AttemptGates, working_copy: WorkingCopy | None) -> Assignment:
        claim, spec, host, log = self._claim, self._spec, self._host, self._log
        shell, kept = gates.runner.shell, working_copy if self._kind.keeps_files else None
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
        reports = NeedReports.of(claim.reports(), lambda: shell.guard.scratch)
        briefing = Briefing(
            task=spec.task,
            needs=reports,
            recall=lambda: memory.recall(spec.task, spec.memory_tokens, reports.text),
            part_in_job=lambda: part_in_job(self._run, claim),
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
            checkpoints=Checkpoints(self._store, agent, kept, log, self._masker, host.settings.checkpoint_s),
            gates=gates,
            gates_on=self._places.gates_on,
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
        """Return one with no tools and no past, and the folder that it starts in."""
        shell, rate_limits = self._places.open_shell_apart(cleanup, profile, tree, head), self._claim.rate_limits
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


def _close(cleanup: ExitStack) -> None:
    """What it leaves is removed later, and changes nothing about the work."""
    try:
        cleanup.close()
    except Exception:
        log.exception("Cannot clean up after an attempt")
