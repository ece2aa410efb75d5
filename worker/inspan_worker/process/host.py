"""What all work on one worker shares."""

import asyncio
import concurrent.futures
import os
import threading
import time
from collections.abc import Coroutine, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from inspan_core.settings import Settings
from inspan_worker.machine.caps import Caps
from inspan_worker.machine.host_faults import HostFaults
from inspan_worker.process.bursts import Bursts
from inspan_worker.process.credentials import secret_options
from inspan_worker.process.masker import REGISTRY_LOGIN_FILES, secrets_in, secrets_in_files
from inspan_worker.process.toolchain import toolchain_variables
from inspan_worker.workspace.recent_work import RecentWork

T = TypeVar("T")
LOGINS_FRESH_S = 10


class Host:
    """What all work on one worker shares."""

    def __init__(
        self, settings: Settings, environ: Mapping[str, str], secret_files: Iterable[Path], *, is_sandboxed: bool
    ) -> None:
        """`secret_files` are those of the agent runtimes' logins."""
        self.settings = settings
        self.environ = dict(environ)
        self.is_sandboxed = is_sandboxed
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(64))
        threading.Thread(target=self.loop.run_forever, name="agents", daemon=True).start()
        self.git_bursts = Bursts(max(1, (os.cpu_count() or 1) // 2))
        self.faults = HostFaults(settings.home)
        self.caps = Caps(settings)
        self.recent_work = RecentWork()
        self._secrets = frozenset(secrets_in(environ))
        for value in toolchain_variables(environ).values():
            self._secrets |= set(secret_options(value))
        home = Path(environ.get("HOME", "/"))
        self._secret_files = [*secret_files, *(home / name for name in REGISTRY_LOGIN_FILES)]
        self._read_logins_at = -float(LOGINS_FRESH_S)

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine to its end, whatever happens to the lease."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def keep_home(self) -> None:
        """Work in the home, which is made again if it has been deleted.

        Celery imports from the current directory, and litellm reads a .env there.
        """
        self.settings.home.mkdir(parents=True, exist_ok=True)
        os.chdir(self.settings.home)

    def secrets(self) -> frozenset[str]:
        if time.monotonic() - self._read_logins_at >= LOGINS_FRESH_S:
            self._secrets |= set(secrets_in_files(self._secret_files))
            self._read_logins_at = time.monotonic()
        return self._secrets
