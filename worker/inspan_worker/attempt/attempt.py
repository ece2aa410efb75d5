"""The life of one attempt: workspace, setup, agent, gate, and its result into the ledger."""

import logging
from collections.abc import Coroutine
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from inspan_core.errors import InspanError, UnfitError
from inspan_core.git.git import GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.job.recipes.recipe import PLAIN
from inspan_core.ledger.batch import Verdicts
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.outcome import Outcome
from inspan_worker import backends
from inspan_worker.attempt import briefing, limits
from inspan_worker.attempt.agent import Agent, agent_binary, step_guard
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.attempt.checkpoints import Checkpoints
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import Done
from inspan_worker.gates.clean_checkout import CleanCheckout
from inspan_worker.gates.programs import require_program
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.kinds import missions
from inspan_worker.kinds.recipe.recipe_player import RecipePlayer
from inspan_worker.kinds.recipe.step_runner import StepRunner
from inspan_worker.process.masker import Masker
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace

DISK_FULL = "No space left on device"

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, hold: HeldLease, claim: Claim) -> None:
        self.hold, self.claim, self.spec = hold, claim, claim.spec
        self.journal = AttemptLog(claim, Masker(hold.host.secrets()))
        self.progress = Checkpoints(claim, self.journal, hold.host.settings.checkpoint_s)

    def run(self) -> Outcome:
        # The workspace is free before the ledger hears, so that a dependant finds it warm.
        return self.progress.finish(self._outcome())

    def _steps(self, cleanup: ExitStack) -> Outcome:
        binary = self._check_backend()
        draft = self.progress.draft = None if self.spec.action else self._check_out(cleanup)
        site = self._open_site(cleanup, draft, binary)
        if not (self.spec.action or self.spec.mission):
            self._set_up(site, draft)
        done = self._work(site, draft)
        if self.spec.expect == "answer" and not done.answer.strip() and done.structured is None:
            return Outcome("again", "it gave no answer, and `expect` is `answer`")
        if draft and self.spec.expect != "answer":
            if objection := draft.objection():
                return objection
            if not draft.is_empty:
                return self._gate(site, self.spec.verify or self.spec.job_verify, draft) or Outcome("land")
            if self.spec.expect == "changes":
                return Outcome("fail", "it made no change, and `expect` is `changes`")
        return self._gate(site, self.spec.verify) or Outcome("done")

    def _outcome(self) -> Outcome:
        try:
            with ExitStack() as cleanup:
                outcome = self._steps(cleanup)
        except Stop as stop:
            outcome = stop.outcome
        except (GitError, OSError) as error:  # a hiccup of the machine may pass
            outcome = Outcome("again", str(error))
        except InspanError as error:
            outcome = Outcome("unfit" if isinstance(error, UnfitError) else "fail", str(error))
        except (LeaseLost, *Unreachable):
            raise
        except Exception as error:
            log.exception("%s/%s met a bug", self.claim.lease.run, self.spec.id)
            outcome = Outcome("fail", f"a bug in inspan: {error!r}. The log of {self.claim.lease.holder.name} has more")
        if DISK_FULL in (outcome.reason or "") and outcome.verdict != "ask":
            where = f"the disk of {self.claim.lease.holder.name} is full; `inspan prune` there frees some"
            return Outcome("unfit", f"{where}. {outcome.reason}")
        return outcome

    def _check_backend(self) -> str:
        """Return the agent binary."""
        claim, environ = self.claim, self.hold.host.environ
        binary = agent_binary(claim, environ, self.journal)
        login = backends.check(claim.backend, environ, agent_binary=binary, model=self.spec.model or None)
        if login.kind == "subscription":
            self.journal.note_subscription()
        if (claim.budgeted or self.spec.max_tokens) and not limits.counts_live(claim.backend, binary):
            raise Stop(limits.uncountable(binary))
        needs_price = claim.budgeted and not self.spec.max_tokens
        if needs_price and (what := limits.without_price(claim.backend, self.spec.model, environ)):
            raise Stop(limits.no_price(what))
        return binary

    def _check_out(self, cleanup: ExitStack) -> WorkingCopy | None:
        claim = self.claim
        if not claim.lane:
            return None
        cache = GitCache(self.hold.host.settings.home, claim.lane.source, claim.lease.record)
        with self.hold.host.git_burst():
            return WorkingCopy(
                claim, cleanup.enter_context(Workspace.borrowed(cache, "agent", claim.lane, claim.terms))
            )

    def _open_site(self, cleanup: ExitStack, draft: WorkingCopy | None, binary: str) -> Shell:
        site = cleanup.enter_context(Shell.open(self.hold, self.claim.terms, draft.workspace if draft else None))
        self.journal.masker = site.masker
        site.binary_was_chosen = bool(self.spec.agent_binary or self.hold.host.environ.get("AMPLIHACK_AGENT_BINARY"))
        site.guard.env |= {
            "AMPLIHACK_AGENT_BINARY": binary,
            "INSPAN_WORKSTREAM": self.spec.id,
            "INSPAN_ATTEMPT": str(self.claim.number),
            "INSPAN_FACTS": str(site.scratch / "facts"),
        }
        return site

    def _set_up(self, site: Shell, draft: WorkingCopy | None) -> None:
        self.journal.announce(self.claim.terms.setup)
        if red := site.set_up(self.spec.timeout, self.journal.flush):
            self.journal.write("output", red.output)
            if not draft or draft.is_empty:  # else earlier work may have broken it, and the agent can mend that
                raise UnfitError(f"setup failed: {red.summary}")
        if draft:
            draft.workspace.accept_furnishings()
        for gate in self.spec.gates if not self.claim.earlier else []:
            self.hold.wait(require_program(site.guard, gate, self.spec.task))

    def _work(self, site: Shell, draft: WorkingCopy | None) -> Done:
        claim, progress = self.claim, self.progress
        conflicts = draft.conflicts if draft else []
        if claim.finished and draft and not conflicts:
            progress.collect(finished := Done(claim.finished[0], structured=claim.finished[1]))
            return finished
        knowledge = AttemptMemory(self.hold, claim, self.journal)
        agent = progress.agent = Agent(self.hold, claim, site, self.journal, knowledge.tools())
        done = None
        try:
            done = agent.run(self._part(site, agent, knowledge, briefing.news(claim, conflicts)), progress.watch)
        finally:
            with self.hold.host.git_burst() if draft else nullcontext():
                progress.collect(done)
            knowledge.collect(Path(site.guard.env["INSPAN_FACTS"]))
        return done

    def _part(self, site: Shell, agent: Agent, knowledge: AttemptMemory, news: str) -> Coroutine[Any, Any, Done]:
        """Return what this kind of workstream has its agents do."""
        claim, spec = self.claim, self.spec
        if spec.action:
            return knowledge.act()
        background = briefing.background(claim, knowledge.notes())
        if spec.mission:
            return missions.play(claim, agent, knowledge, briefing.paragraphs(background, news))
        if spec.recipe not in PLAIN:
            steps = StepRunner(
                claim,
                agent,
                step_guard(site, self.hold.host.environ),
                self.journal,
                self.progress.draft,
                background,
                news,
            )
            return RecipePlayer(steps, self.progress).play()
        return agent.turn(briefing.opening(claim, background, news), "", schema=spec.output_schema)

    def _gate(self, site: Shell, gate: str, draft: WorkingCopy | None = None) -> Outcome | None:
        """The gate here is for quick feedback. Only the one at landing makes work `verified`."""
        if not gate:
            return None
        self.progress.save_finished()
        self.journal.announce(gate)
        red = site.run(gate, self.spec.timeout, self.journal.flush)
        self.journal.write("output", site.last_output)
        if not red:
            return None
        feedback = briefing.prompt("red", command=red.command, output=red.output)
        if draft and gate in self.spec.shared_gates and self._is_red_on_base(gate, draft):
            return Outcome("hold", f"gate red on base: {red.summary}", feedback)
        return Outcome("again", f"gate red: {red.summary}", feedback)

    def _is_red_on_base(self, gate: str, draft: WorkingCopy) -> bool:
        claim, workspace = self.claim, draft.workspace
        verdicts = Verdicts(claim.lease.record, str(claim.lane_id))
        judge = CleanCheckout(
            self.hold, workspace.cache, workspace.lane, claim.terms, verdicts, lambda _: self.journal.flush()
        )
        return judge.is_red(claim.head, gate, self.spec.timeout)
