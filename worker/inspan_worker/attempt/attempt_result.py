"""What an attempt leaves behind, and its way into the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from inspan_core.errors import InspanError
from inspan_core.git.git_cache import MOST_MENDS, may_come_of_damage
from inspan_core.ledger.attempt_store import AttemptStore, Checkpoint, LastWords
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import ReasonCode
from inspan_core.run.work import Work
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.failures import is_disk_full
from inspan_worker.held_lease import Stop
from inspan_worker.process.masker import Masker

MOST_ANSWER_CHARACTERS = 256_000


class AttemptResult:
    """All that goes through here to the ledger is masked."""

    def __init__(
        self, store: AttemptStore, log: AttemptLog, masker: Masker, tips: Sequence[str], *, may_land: bool
    ) -> None:
        self._store = store
        self._log = log
        self._masker = masker
        self._tips = tips
        self._may_land = may_land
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
        if self._may_land and not last_words and working_copy.outside_tree:
            self._log.warn(working_copy.leave_behind())

    def commit(self, working_copy: WorkingCopy) -> None:
        """Take the work as it is now. Hooks change it after the agent is done."""
        self._save(working_copy, working_copy.work)

    def _save(self, working_copy: WorkingCopy, take: Callable[[], Work]) -> None:
        # Without the files, the conversation would tell the next attempt of some that it lacks.
        before, self._checkpoint = self._checkpoint, Checkpoint()
        try:
            self._checkpoint = replace(before, work=_persist(working_copy, take))
        except (InspanError, OSError) as error:
            code: ReasonCode = "disk_full" if is_disk_full(error) else "work_not_saved"
            raise Stop(working_copy.fail_and_keep(code, f"its work could not be saved: {error}")) from None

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
        self._store.finish(outcome, news, self._checkpoint, self._last_words, tips=self._tips, has_spent=has_spent)
        return outcome

    def rescue(self) -> None:
        """Where Redis is gone, keep the work on this machine."""
        work = self._checkpoint.work
        if self._collected_from and work and work.commit:
            self._collected_from.keep_in_cache(work.commit)


def _persist(working_copy: WorkingCopy, take: Callable[[], Work]) -> Work:
    """The agent has been paid for these files, so what stands in the way of saving them is mended."""
    for tries in range(MOST_MENDS):
        try:
            if tries and not working_copy.mend() and tries > 1:
                break
            return take()
        except (InspanError, OSError) as error:
            if not may_come_of_damage(error):
                raise
    return take()
