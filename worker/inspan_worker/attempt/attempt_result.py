"""What an attempt leaves behind, and its way into the ledger."""

from collections.abc import Callable
from dataclasses import replace

from inspan_core.errors import InspanError
from inspan_core.exhaustion import exhausted_in
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint, LastWords
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.lease import LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.outcome import Outcome
from inspan_core.run.work import Work
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.saving import Saving
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.failures import out_of
from inspan_worker.held_lease import Stop
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker

MOST_ANSWER_CHARACTERS = 256_000


class AttemptResult:
    """All that goes through here to the ledger is masked."""

    def __init__(self, host: Host, claim: Claim, log: AttemptLog, masker: Masker) -> None:
        self._host = host
        self._claim = claim
        self._store = AttemptStore(claim.lease)
        self._log = log
        self._masker = masker
        self._last_words = LastWords()
        self._has_finished = False
        self._checkpoint = Checkpoint()
        self._collected_from: WorkingCopy | None = None

    @property
    def answer(self) -> str:
        return self._last_words.answer

    @property
    def has_answer(self) -> bool:
        return bool(self._last_words.answer.strip()) or self._last_words.output is not None

    def collect(
        self, last_words: LastWords | None, conversation: bytes | None, working_copy: WorkingCopy | None
    ) -> None:
        """Take what the agent has left, however its turn ended."""
        self._has_finished = last_words is not None
        if last_words:
            answer = self._masker.mask(last_words.answer)[:MOST_ANSWER_CHARACTERS]
            self._last_words = LastWords(answer, self._masker.mask_data(last_words.output))
        self._checkpoint, self._collected_from = Checkpoint(None, conversation), working_copy
        if not working_copy:
            return

        def take_files() -> Work:
            working_copy.look()
            working_copy.gather(self.answer if self._last_words.output is None else "")
            return working_copy.work()

        self._save(working_copy, take_files)
        if self._claim.spec.may_land and not last_words and working_copy.outside_tree:
            self._log.warn(working_copy.leave_behind())

    def commit(self, working_copy: WorkingCopy) -> None:
        """Take the work as it is now. Hooks change it after the agent is done."""
        self._save(working_copy, working_copy.work)

    def _save(self, working_copy: WorkingCopy, take: Callable[[], Work]) -> None:
        # Without the files, the conversation would tell the next attempt of some that it lacks.
        before, self._checkpoint = self._checkpoint, Checkpoint()
        try:
            self._checkpoint = replace(before, work=Saving(self._host, self._log, working_copy).persist(take))
        except (LeaseLost, *Unreachable) as error:
            if self._is_nowhere_else(error):
                working_copy.keep_workspace()
            raise
        except (InspanError, OSError, MemoryError) as error:
            text = f"its work could not be saved: {error}"
            if resource := exhausted_in(error):
                text = f"{text.rstrip('.')}. {working_copy.keep_workspace()}"
                raise Stop(out_of(resource, self._claim.lease.holder.name, text)) from None
            raise Stop(working_copy.fail_and_keep("work_not_saved", text)) from None

    def spare_agent(self) -> None:
        """If the agent has finished and its work is saved, the next attempt is to do without it."""
        has_files = self._checkpoint.work or not self._collected_from
        if self._has_finished and has_files:
            self.save_as_finished()

    def save_as_finished(self) -> None:
        """Call this before a gate, so that losing the worker now costs no model call."""
        self._store.checkpoint(self._checkpoint, finished=self._last_words)

    def finish(self, outcome: Outcome) -> Outcome:
        mask = self._masker.mask
        if outcome.reason:
            outcome = replace(outcome, reason=replace(outcome.reason, text=mask(outcome.reason.text)))
        if outcome.feedback:
            outcome = replace(outcome, feedback=mask(outcome.feedback))
        news, has_spent = self._log.close(), self._log.has_spent
        lease, tips, work = self._claim.lease, self._claim.tips, self._checkpoint.work
        self._store.finish(outcome, news, self._checkpoint, self._last_words, tips=tips, has_spent=has_spent)
        if self._collected_from and work:
            self._host.recent_work.remember(lease.run, lease.id, self._collected_from.workspace.cache.git, work)
        return outcome

    def rescue(self, error: Exception) -> None:
        """Where Redis is gone, or has forgotten the attempt, keep the work on this machine."""
        lease, work, working_copy = self._claim.lease, self._checkpoint.work, self._collected_from
        if not (working_copy and self._is_nowhere_else(error)):
            return
        if work:
            self._host.recent_work.keep(lease.run, lease.id, working_copy.workspace.cache.git, work)
        if working_copy.kept_in:
            self._host.recent_work.tell(f"The workspace of {lease.run}/{lease.id} is kept in {working_copy.kept_in}")

    def _is_nowhere_else(self, error: Exception) -> bool:
        """A lease that is merely lost has gone to a worker which does the work again."""
        try:
            return not isinstance(error, LeaseLost) or self._store.is_forgotten(self._claim.number)
        except Unreachable:
            return True
