"""Answering each review thread once, when the work on it has been pushed."""

import contextlib
import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from redis.exceptions import LockError, RedisError
from redis.lock import Lock

from inspan.delivery.destination import Destination
from inspan.revise.answer import answer_text, why_unanswerable
from inspan.revise.given_feedback import GivenFeedback, awaiting_answer
from inspan.revise.live_pull_request import LivePullRequest
from inspan.revise.review_thread import read_threads, reply
from inspan.revise.writers import Writers
from inspan_core.errors import InspanError
from inspan_core.ledger.amendment import Amendment
from inspan_core.ledger.run_view import BranchView
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.results import RunResult

log = logging.getLogger(__name__)

TURN_S = 12
"""How long a client that was killed keeps others from answering. GitHub ends any call that it made within 10 s."""


def answer_threads(record: StoredRun, home: Path, delivered: RunResult) -> None:
    """Write into the branches of a delivery how it went."""
    awaiting = {item.pull_request for item in awaiting_answer(record.memos())}
    if not awaiting:
        return
    for branch, result in zip(record.read([]).branches, delivered.branches, strict=False):
        if result.pull_request not in awaiting:
            continue
        try:
            with _turn(record) as turn:
                remarks = list(_answer(record, home, branch, turn))
        except (InspanError, LockError) as error:
            result.error = result.error or f"Not every review thread has its answer yet. {error}"
        else:
            result.note = " ".join(filter(None, [result.note, *remarks])) or None


def _answer(record: StoredRun, home: Path, branch: BranchView, turn: Lock) -> Iterator[str]:
    url, ready = str(branch.result.pull_request), defaultdict(list)
    # The memos first: a view from before a change would show its workstream as done.
    awaiting = [item for item in awaiting_answer(record.memos()) if item.pull_request == url]
    view = record.read(sorted({item.workstream for item in awaiting}))
    for item in awaiting:
        if view.result[item.workstream].state == "dropped":
            continue
        if why := why_unanswerable(view, item):
            yield f"No answer yet to {item.title}: {why}."
        else:
            ready[item.subject, item.workstream].append(item)
    if not ready:
        return
    pull = LivePullRequest.read(Destination.of(branch.branch, record.blobs, home).git, url)
    if pull.state != "open":  # what was pushed may have come too late for it
        yield f"Its review threads are not answered, since the pull request is {pull.state}."
        return
    threads, writers = {thread.id: thread for thread in read_threads(pull)}, Writers()
    for (thread_id, workstream), items in ready.items():
        thread = threads.get(thread_id)
        # A client may have been killed between its answer and its memo.
        answered = writers.answered_in(pull, thread) if thread else set()
        unanswered = [item for item in items if not answered.issuperset(item.causes)]
        if thread and unanswered:
            notes = record.work_notes(workstream)
            messages = [*notes.landed_summaries, *notes.summaries, view.result[workstream].answer or ""]
            turn.reacquire()  # which fails if this client has slept, and another has had a turn
            causes = [cause for item in unanswered for cause in item.causes]
            reply(pull, thread.id, answer_text(view, unanswered, messages), causes)
            yield f"Answered {items[0].title}."
        _settle(record, items)


def _settle(record: StoredRun, items: Sequence[GivenFeedback]) -> None:
    Amendment(record, memos={item.settled_memo: "1" for item in items}).commit()


@contextlib.contextmanager
def _turn(record: StoredRun) -> Iterator[Lock]:
    """GitHub cannot post a reply only if there is none, so one client at a time looks and posts."""
    lock = record.ledger.redis.lock(record.key("answering"), timeout=TURN_S, thread_local=False)
    if not lock.acquire(blocking_timeout=1):
        log.warning("Waiting for another command, which is answering review threads.")
        lock.acquire()
    is_over = threading.Event()

    def renew() -> None:
        while not is_over.wait(1):
            with contextlib.suppress(RedisError, LockError):
                lock.reacquire()

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield lock
    finally:
        is_over.set()
        renewing.join()
        with contextlib.suppress(LockError):
            lock.release()
