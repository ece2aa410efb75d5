"""The JSON of a reader's facts, by slot. A search reads only a few, so they lie in a file that has no name."""

import os
import tempfile
import weakref
from array import array


class FactFile:
    def __init__(self) -> None:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        self._descriptor = file.fileno()
        self._starts = array("q", [0])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def append(self, record: bytes) -> None:
        os.pwrite(self._descriptor, record, self._starts[-1])
        self._starts.append(self._starts[-1] + len(record))

    def __getitem__(self, slot: int) -> bytes:
        return os.pread(self._descriptor, self._starts[slot + 1] - self._starts[slot], self._starts[slot])

    def erase(self, slot: int) -> None:
        os.pwrite(self._descriptor, bytes(len(self[slot])), self._starts[slot])
