"""Room on the private Redis's disk that is kept for the day when it is full."""

import contextlib
import os
import shutil
from pathlib import Path

MOST_BYTES = 8 << 20
SHARE_OF_DISK = 1 / 16
FULL_BYTES = 64 << 10


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "reserve"

    @property
    def is_disk_full(self) -> bool:
        return shutil.disk_usage(self._file.parent).free < FULL_BYTES

    def fill(self) -> None:
        """Only where that leaves the disk far from full."""
        if self._file.exists():
            return
        disk = shutil.disk_usage(self._file.parent)
        size = min(MOST_BYTES, int(disk.total * SHARE_OF_DISK))
        if disk.free < 4 * size:
            return
        with contextlib.suppress(OSError), self._file.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.write(bytes(size))

    def release(self) -> None:
        self._file.unlink(missing_ok=True)
