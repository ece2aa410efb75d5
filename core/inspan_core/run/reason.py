"""Why something happened. Programs decide by the code; the text is for people, and may be reworded at any time."""

from dataclasses import dataclass
from typing import Literal

ReasonCode = Literal[
    # What a workstream waits for.
    "needs",
    "runs_last",
    "no_slot",
    "no_worker",
    "needs_newer_worker",
    "worker_short_of_room",
    "capped",
    "redis_full",
    "rate_limited",
    "outage",
    "login_refused",
    "merge_queue",
    "repair",
    "question",
    "stopping",
    # Why an attempt was ended and another follows, at no charge.
    "question_answered",
    "question_lapsed",
    "new_note",
    "worker_lost",
    "worker_stopped",
    "worker_slept",
    "lease_lost",
    "host_exhausted",
    "rebuilt",
    "failover",
    "conflict",
    "gate_red_together",
    "gate_changed",
    # What was wrong with the work.
    "gate_red",
    "gate_timed_out",
    "gate_red_on_base",
    "no_change",
    "no_answer",
    "protected_path",
    "secret",
    "conflict_markers",
    "cannot_travel",
    "work_aside",
    "undoes_commits",
    "hook_refused",
    "checks_not_approved",
    "not_approved",
    "recipe_failed",
    "goal_not_achieved",
    # What was wrong with the agent.
    "blocked",
    "agent_error",
    "model_refused",
    "too_large",
    "cut_short",
    "timed_out",
    "idle",
    "runaway",
    "kills_workers",
    "over_cap",
    # Limits on spending.
    "budget_spent",
    "tokens_spent",
    "budget_cannot_hold",
    # What was wrong with the job or the machine.
    "setup_failed",
    "gate_cannot_run",
    "bad_input",
    "unfit",
    "disk_full",
    "machine_error",
    "work_not_saved",
    "landing_failed",
    "bug",
    # Why it never finished.
    "cancelled",
    "need_not_done",
    # Why it was dropped.
    "dropped",
    "removed",
    "need_dropped",
    # Warnings, and what work survives.
    "flaky",
    "gates_collide",
    "no_agent_binary",
    "late",
    "hook_cannot_run",
    "changes_left_behind",
    "fact_not_stored",
    "conversation_not_stored",
    "redis_unreachable",
    # A run of inspan 0.1 stored only the text.
    "unknown",
]


@dataclass(frozen=True)
class Reason:
    code: ReasonCode
    text: str
