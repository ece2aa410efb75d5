"""Work goes back only after a second red that is its own. This decides when that is, and which trials it takes."""

from collections.abc import Iterator

from inspan_core.run.gate import Gate
from inspan_worker.landing.planner.baseline import Baseline
from inspan_worker.landing.planner.collisions import may_collide
from inspan_worker.landing.planner.decision import Cause, Rejection, Wish, wish_for
from inspan_worker.landing.planner.evidence import QueueEvidence
from inspan_worker.landing.planner.queue import Queue, Trial

REDS_OF_A_KNOWN_FLAKE = 3


class Accusation:
    """The case against one work that has been red by itself."""

    def __init__(self, name: str, queue: Queue, baseline: Baseline, evidence: QueueEvidence) -> None:
        self._queue = queue
        self._baseline = baseline
        self._work = queue.works[name]
        self._reds = evidence.accused[name]
        self._last = max(self._reds, key=lambda trial: (not queue.looks_flaky(trial), trial.number))
        self._gate = self._last.failed_gate
        self._singles = [trial for trial in queue.trials if trial.works == (name,)]

        hung_with_it = [trial for trial in evidence.timeouts if name in trial.members and self._last.has_timed_out]
        others = [set(evidence.never_green(trial)) - {name} for trial in hung_with_it]
        self._has_hung = any(not names for names in others)
        """A trial has had its full time, and all other work in it has been green."""
        self._may_yet_have_hung = not self._has_hung and any(not names & evidence.accused.keys() for names in others)

    @property
    def gate_for_head(self) -> Gate | None:
        """The gate that may fail without this work too."""
        is_broken = self._last.failure and self._last.failure.status in ("setup_failed", "cannot_run")
        return self._gate if is_broken or self._gate in self._work.shared else None

    def rejection(self) -> Rejection | None:
        cause = self._cause()
        if not cause:
            return None
        if cause == "unfit" and self._gate:
            return Rejection(self._work.id, cause, self._baseline.reds(self._gate)[-1])
        return Rejection(self._work.id, cause, self._last) if self._is_sure() else None

    def wishes(self) -> Iterator[Wish]:
        if self._gate and self._lacks_baseline():
            yield from self._baseline.wish(self._gate)
        if self._may_yet_have_hung:
            return
        works, going = (self._work.id,), {trial.purpose for trial in self._singles if trial.is_open}
        if self._gate and self._lacks_as_written() and "as_written" not in going:
            yield Wish("as_written", works, (self._gate,), is_careful=True, is_hasty=self._has_hung)
        if not self._is_sure() and "repeat" not in going:
            yield wish_for(self._queue, "repeat", works, self._gate, is_careful=True, is_hasty=self._has_hung)

    def _cause(self) -> Cause | None:
        if not self._gate:
            return "fault"
        if self._baseline.of(self._gate) == "unfit":
            return "unfit"
        if self._lacks_baseline() or self._lacks_as_written():
            return None
        is_own = bool(self._as_written()) and all(trial.state == "red" for trial in self._as_written())
        return "own" if is_own else "together"

    def _lacks_baseline(self) -> bool:
        return self.gate_for_head is not None and self._baseline.of(self._gate) in ("unknown", "doubtful")

    def _as_written(self) -> list[Trial]:
        return [trial for trial in self._singles if trial.is_as_written and not trial.is_open]

    def _lacks_as_written(self) -> bool:
        """The gate of work that has landed since could not pass there, and need not."""
        known = self._as_written()
        is_in_doubt = len(known) == 1 and self._queue.looks_flaky(known[0])
        return self._gate in self._work.gates and (not known or is_in_doubt)

    def _is_sure(self) -> bool:
        reds = {trial.number: trial for trial in self._reds}
        if not self._queue.was_red:  # or it may have been written on a red base
            reds |= {trial.number: trial for trial in self._as_written() if trial.state == "red"}
        counted = [trial for trial in reds.values() if not (trial.was_crowded and may_collide(self._queue))]
        trusted = [trial for trial in counted if not (trial.was_crowded or self._was_cut_short(trial))]
        is_repeat = any(trial.failure and trial.failure.was_red_before for trial in trusted)
        if any(map(self._queue.looks_flaky, counted)) and sum(not self._queue.looks_flaky(red) for red in counted) < 2:
            return bool(trusted) and len(counted) >= REDS_OF_A_KNOWN_FLAKE
        return bool(trusted) and (len(counted) > 1 or is_repeat)

    def _was_cut_short(self, trial: Trial) -> bool:
        return trial.has_timed_out and trial.is_hasty and not self._has_hung
