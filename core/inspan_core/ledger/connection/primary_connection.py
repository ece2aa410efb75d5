"""A connection that leaves a server which may no longer be the primary.

After a failover, an old connection can stay open in three ways:

    its server has become a replica       it refuses a write, and the connection is dropped then
    its server is silent                  the connection times out
    its server answers as it did before   only a new connection, or the Sentinels, can tell
"""

import re
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import redis

from inspan_core.ledger.connection.sentinels import Sentinels

NOT_PRIMARY = re.compile("read only replica|instance state changed|Link with MASTER is down|Not enough good replicas")
"""Redis 6.2 wraps a script's error in one of its own, so the code at its start cannot be relied on."""
PIECE_BYTES = 64 * 1024

if TYPE_CHECKING:  # which cannot know the class that this one is mixed with
    Mixin = Any
else:
    Mixin = object


class PrimaryConnection(Mixin):  # type: ignore[misc]
    """Is mixed with one of redis-py's classes of connection: for TCP, TLS or a Unix socket."""

    def __init__(self, *, sentinels: Sentinels | None, life_s: float, **options: Any) -> None:
        super().__init__(**options)
        self._sentinels = sentinels
        self._life_s = life_s
        self._made_at = time.monotonic()

    def drop_if_stale(self) -> None:
        """Call it between commands. The next one connects anew."""
        if not self._sock:
            return
        is_old = time.monotonic() - self._made_at > self._life_s
        if is_old or (self._sentinels and self._sentinels.primary() != (self.host, self.port)):
            self.disconnect()

    def connect_check_health(self, check_health: bool = True, retry_socket_connect: bool = True) -> None:
        """Whoever calls this is repeated already, and to repeat it here too would multiply the wait."""
        super().connect_check_health(check_health, retry_socket_connect=False)

    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        """In pieces, so that the timeout is one of silence, and a large blob can take its time on a slow link."""
        super().send_packed_command(_in_pieces(command), check_health)

    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except redis.ResponseError as error:
            if not NOT_PRIMARY.search(str(error)):
                raise
            self.disconnect()
            raise redis.ConnectionError(f"{self._host_error()} is not a primary that takes writes: {error}") from None

    def _connect(self) -> Any:
        if self._sentinels:
            self.host, self.port = self._sentinels.primary()
        self._made_at = time.monotonic()
        return super()._connect()


class PrimaryPool(redis.ConnectionPool):
    def get_connection(self, *args: Any, **options: Any) -> Any:
        connection: Any = super().get_connection(*args, **options)
        connection.drop_if_stale()
        return connection


def _in_pieces(command: Iterable[bytes]) -> Iterator[memoryview]:
    for part in command:
        for start in range(0, len(part), PIECE_BYTES):
            yield memoryview(part)[start : start + PIECE_BYTES]
