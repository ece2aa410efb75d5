"""A real Celery worker, whose one task answers wake-ups."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

from celery.apps.worker import Worker
from celery.exceptions import SecurityWarning
from celery.worker import state
from celery.worker.control import control_command, inspect_command

from inspan_core.ledger.workers import TASK
from inspan_core.run.worker_info import WorkerInfo
from inspan_worker.service.celery.app import make_app
from inspan_worker.service.celery.pool import Pool


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Any) -> None:
        """Celery's signal handlers would wait hours for attempts to end. `serve` installs its own."""

    def setup_logging(self, colorize: bool | None = None) -> bool:
        return True


class CeleryWorker:
    """Any thread may call its methods while it runs. Flower can change its slots and its queues too."""

    def __init__(self, url: str, lease_s: float, info: WorkerInfo, on_no_thread: Callable[[], None]) -> None:
        self._pid = info.pid
        self._app = make_app(url, lease_s)
        warnings.simplefilter("ignore", SecurityWarning)  # about pickle, which this app refuses
        self._worker = _Worker(
            app=self._app,
            hostname=info.name,
            queues=info.queues,
            concurrency=info.slots,
            pool_cls=Pool,
            without_mingle=True,
            without_gossip=True,
            quiet=True,
        )
        self._worker.pool.on_no_thread = on_no_thread

    def run(
        self, answer: Callable[[str], None], attempts: Callable[[], list[str]], shut_down: Callable[[], None]
    ) -> None:
        """Call `answer` with the queue of each wake-up, until `stop`.

        The other two are for a worker's page in Flower. Celery's own would list wake-ups, and wait for attempts to end.
        """

        def wake_up(task: Any) -> None:
            answer(task.request.delivery_info["routing_key"])

        def active(*_: object, **__: object) -> list[dict[str, Any]]:
            return [{"id": name, "name": TASK, "acknowledged": True, "worker_pid": self._pid} for name in attempts()]

        def shutdown(*_: object, **__: object) -> None:
            shut_down()

        self._app.task(wake_up, name=TASK, bind=True, send_events=False)
        inspect_command(name="active")(active)
        control_command(name="shutdown")(shutdown)
        self._worker.start()

    def stop(self) -> None:
        state.should_stop = 0  # which is the exit status
        self._worker.pool.wake()

    @property
    def slots(self) -> int:
        return int(self._worker.pool.limit)

    def resize(self, slots: int) -> None:
        self._worker.pool.limit = slots
        self._worker.pool.wake()

    def listens_to(self, queue: str) -> bool:
        consumer = self._worker.consumer.task_consumer
        return consumer is not None and consumer.consuming_from(queue)

    def change_queues(self, before: Collection[str], after: Collection[str]) -> None:
        consumer = self._worker.consumer
        for queue in set(before) - set(after):
            consumer.call_soon(consumer.cancel_task_queue, queue)
        for queue in set(after) - set(before):
            consumer.call_soon(consumer.add_task_queue, queue)
