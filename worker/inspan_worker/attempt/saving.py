"""Reading an agent's files into a commit. It has been paid for them, so a fault of the machine is not the end."""

import time
from collections.abc import Callable

from inspan_core.errors import InspanError
from inspan_core.exhaustion import exhausted_in
from inspan_core.run.work import Work
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.process.host import Host

LEASES_OF_PATIENCE = 2
"""After that, the work is better off on another worker, from its last checkpoint."""
RETRY_S = 0.5


class Saving:
    def __init__(self, host: Host, log: AttemptLog, working_copy: WorkingCopy) -> None:
        self._faults = host.faults
        self._log = log
        self._working_copy = working_copy
        self._gives_up_at = time.monotonic() + LEASES_OF_PATIENCE * host.settings.lease_s

    def persist(self, take: Callable[[], Work]) -> Work:
        """Wait for what has run out, and mend what is damaged."""
        while True:
            try:
                return self._working_copy.mending(take)
            except (InspanError, OSError, MemoryError) as error:
                if not self._has_waited_for_room(error):
                    raise

    def _has_waited_for_room(self, error: Exception) -> bool:
        resource = exhausted_in(error)
        if not resource or time.monotonic() > self._gives_up_at:
            return False
        self._faults.note(resource)
        self._log.doing(f"waits to save its work: its machine has run out of {resource}")
        self._log.flush()
        time.sleep(RETRY_S)
        return True
