"""Whether a job goes on with its last run, or starts anew."""

from collections.abc import Mapping
from pathlib import Path

from inspan.changes.edit import Edit
from inspan.changes.making import make_change
from inspan.changes.matching import StartsAnew
from inspan.submit.submission import Submission
from inspan_core.errors import InspanError
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import Overtaken, StoredRun, Wishes, last_runs


def run_or_go_on(ledger: Ledger, submission: Submission, wishes: Wishes, home: Path) -> tuple[StoredRun, list[str]]:
    """Return the job's run, and what is to be said of it."""
    while True:
        last = last_runs(ledger, submission.names)
        notices = []
        for record in _records(ledger, last):
            try:
                made = make_change(record, home, lambda change: Edit(change, submission, wishes).plan())
            except StartsAnew as why:
                notices.append(_why_anew(record, str(why)))
            except InspanError:
                if record.state() != "pruned":  # meanwhile, so that the job starts anew
                    raise
            else:
                return record, made.notices
        try:
            return submission.queue(ledger, wishes, last), notices
        except Overtaken:
            continue


def _records(ledger: Ledger, last: Mapping[str, str]) -> list[StoredRun]:
    records = (StoredRun(ledger, run) for run in dict.fromkeys(last.values()) if run)
    return [record for record in records if record.state() != "pruned"]


def _why_anew(record: StoredRun, why: str) -> str:
    notice = f"This is a new run, and not {record.id} again: {why}."
    if record.state() == "running":
        notice += f" That one is still going; `inspan cancel {record.id}` stops it."
    return notice
