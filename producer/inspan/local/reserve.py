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

    @property
    def fits(self) -> bool:
        """Whether the disk would be far from full with it."""
        return shutil.disk_usage(self._file.parent).free >= 4 * self._size()

    def fill(self) -> None:
        if self._file.exists() or not self.fits:
            return
        with contextlib.suppress(OSError), self._file.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, self._size())
            else:
                file.write(bytes(self._size()))

    def release(self) -> None:
        self._file.unlink(missing_ok=True)

    def _size(self) -> int:
        return min(MOST_BYTES, int(shutil.disk_usage(self._file.parent).total * SHARE_OF_DISK))
