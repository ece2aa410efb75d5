import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import clean_env
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.lease import Lease, Leaseholder
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.branch import Branch
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_core.settings import Settings
from inspan_worker.held_lease import HeldLease
from inspan_worker.merging.merger import Merger
from inspan_worker.process.host import Host
from waiting import wait_until


@dataclass
class Sides:
    """Makes commits in a repository, and merges them in a worker's cache."""

    repo: object
    host: Host
    held: HeldLease
    cache: GitCache
    start: str = ""

    def commit(self, parent, change):
        """A change is a shell command, or files with their contents."""
        self.repo.git("checkout", "-qf", "--detach", parent)
        if isinstance(change, str):
            subprocess.run(["sh", "-ec", change], cwd=self.repo, env=self.host.environ, check=True)
        else:
            for name, content in change.items():
                (self.repo.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.repo.path / name).write_bytes(os.fsencode(content))
        return self.repo.commit({})

    def make(self, base, landed, work):
        self.start = self.commit("main", base)
        commits = self.commit(self.start, landed), self.commit(self.start, work)
        self.cache.require(*commits)
        return commits

    def merger(self, **settings):
        branch = Branch(self.cache.source, "out", self.start)
        return Merger(self.host, self.held, self.cache, branch, RunSettings(**settings), lambda command: None)

    def merge(self, base, landed, work, *, is_gated=True, **settings):
        commits = self.make(base, landed, work)
        return self.merger(**settings).merge(*commits, is_gated=is_gated)

    def text(self, merge, path):
        return os.fsdecode(self.cache.git.run("cat-file", "blob", f"{merge.tree}:{path}").stdout)


@pytest.fixture
def sides(cluster, repo, tmp_path):
    env = clean_env(tmp_path / "home") | {"npm_config_update_notifier": "false", "UV_OFFLINE": "1"}
    env["PATH"] = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), env["PATH"]])
    host = Host(Settings(tmp_path / "worker"), env | {"API_TOKEN": "tok-8f3a91c07d2e"}, [], is_sandboxed=False)
    ledger = Ledger.connect(cluster.url)
    held = HeldLease(Lease(Leaseholder(ledger, "worker", 30), tmp_path.name, "branch", "1"), host.loop)
    source = Source("project-0", str(repo.path), is_url=True)
    yield Sides(repo, host, held, GitCache(host.settings.home, source, RunBlobs(ledger, "run")))
    host.loop.call_soon_threadsafe(host.loop.stop)
    wait_until(lambda: not host.loop.is_running())
    host.loop.close()
    ledger.redis.close()
