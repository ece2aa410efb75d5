"""The Memory of an agent."""

import os
import threading
from contextlib import ExitStack

from inspan.fleet import PATIENCE_S
from inspan.memory import Memory
from inspan_core.ledger.ledger import Ledger


class AgentMemory(Memory):
    """A Memory that borrows the private Redis from its first use until `close`. After that it is like any other."""

    def __init__(self, namespace: str, home: str | os.PathLike[str] | None) -> None:
        super().__init__(namespace, home=home)
        self._lock = threading.Lock()
        self._borrowed = ExitStack()
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self.fleet.local:
                vars(self).pop("store", None)
            self._borrowed.close()

    def _connect(self) -> Ledger:
        with self._lock:
            if self._is_closed or not self.fleet.local:
                return super()._connect()
            self._borrowed.callback(self.fleet.local.borrow())
            ledger = Ledger.connect(self.fleet.local.borrower_url, patience_s=PATIENCE_S)
            self._borrowed.callback(ledger.redis.close)
            return ledger
