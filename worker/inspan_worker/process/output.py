"""Reading a command's output in bounded memory, without waiting for the background processes that share its pipe."""

import asyncio
import os
from collections.abc import Callable

KEPT_BYTES = 256 * 1024
PIPE_BYTES = 1024 * 1024  # the most that an unprivileged process can make a pipe hold

Listener = Callable[[bytes], None]


class Output:
    """A pipe that keeps the end of what comes through it, and shows all of it to a listener."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._listener = listener
        self._tail = bytearray()
        self.dropped_bytes = 0
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._reader, self._read)

    def finish(self) -> str:
        """Return the text so far. Later output is still read, or a background process would block on its next write."""
        self._read()
        self._listener = None
        return self._tail.decode(errors="replace")

    def add(self, text: bytes) -> None:
        """Put this after all that has come through so far."""
        self._read()
        self._take(text)

    def close(self) -> None:
        if self._reader >= 0:
            self._loop.remove_reader(self._reader)
            os.close(self._reader)
            self._reader = -1

    def _read(self) -> None:
        if self._reader < 0:
            return
        try:
            chunk = os.read(self._reader, PIPE_BYTES)
        except BlockingIOError:
            return
        if chunk:
            self._take(chunk)
        else:
            self.close()

    def _take(self, chunk: bytes) -> None:
        self._tail += chunk
        excess = max(0, len(self._tail) - KEPT_BYTES)
        del self._tail[:excess]
        self.dropped_bytes += excess
        if self._listener:
            self._listener(chunk)
