"""From a batch of the ledger to the planner's queue."""

from collections.abc import Collection

from inspan_core.ledger.batch import Batch, QueuedWork, StoredTrial
from inspan_core.run.gate import Gate
from inspan_worker.landing.planner.queue import Queue, Trial, WaitingWork


def read_queue(batch: Batch, left_out: Collection[str]) -> Queue:
    """The planner hears nothing of the work that is `left_out`, nor of the trials that hold some."""
    works = {work.spec.id: _work(work) for work in batch.queued if work.spec.id not in left_out}
    parents = {work.spec.id: work.parents for work in batch.queued}
    known = [trial for trial in batch.trials if works.keys() >= set(trial.works)]
    return Queue(
        works=works,
        trials=[_trial(trial, batch.head, parents[trial.works[0]] if trial.works else []) for trial in known],
        slots=batch.slots,
        trial_s=batch.trial_s,
        has_agents=batch.has_agents,
        waits_for_other_branch=batch.waits_for_other_branch,
        landed_gates=batch.landed_gates,
        contested_gates=batch.contested_gates,
        head_gates=batch.head_gates,
        base_gates={Gate.from_stored(wanted.gate): wanted.is_shared for wanted in batch.base_gates},
        fixes_red_base=batch.settings.red_base == "fix",
        began_green=batch.began_green,
        green_age_s=batch.green_age_s,
        rejected_signs=batch.rejected_signs,
        crowded_greens=batch.crowded_greens,
        crowded_reds=batch.crowded_reds,
        takes_turns=batch.takes_turns,
        flaky_signs=batch.flaky_signs,
    )


def _work(work: QueuedWork) -> WaitingWork:
    spec = work.spec
    gates = sorted(spec.gates, key=spec.shares)
    return WaitingWork(
        spec.id, tuple(gates), frozenset(filter(spec.shares, gates)), bool(spec.job_verify), work.has_to_mend
    )


def _trial(stored: StoredTrial, head: str, parents_of_first: list[str]) -> Trial:
    plan, is_single = stored.plan, len(stored.plan.steps) == 1
    below = [plan.head, *(step.commit for step in plan.steps)]
    return Trial(
        number=stored.number,
        purpose=plan.purpose,
        works=stored.works,
        gates=tuple(plan.gates),
        state=stored.state,
        age_s=stored.age_s,
        is_current=below[len(plan.steps) - len(stored.works)] == head,
        is_single=is_single,
        is_as_written=is_single and plan.head in parents_of_first,
        is_hasty=plan.is_hasty,
        was_crowded=stored.was_crowded,
        failure=stored.failure,
    )
