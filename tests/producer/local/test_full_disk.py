"""The private Redis on a small filesystem of the test's own, which fills up."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import agent, wait_for
from hosts import AS_ROOT, Namespaces
from inspan_core.ledger.ledger import Ledger
from programs import output, program
from waiting import wait_until


class SmallDisk(Namespaces):
    """Only the user's commands have it mounted, as INSPAN_HOME. `home` is the way in from outside."""

    def __init__(self, user, mount_point):
        super().__init__(program("unshare"), *([] if AS_ROOT else ["--map-root-user"]), "--net", "--mount", "--uts")
        output(*self.enter, "mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", mount_point)
        self.home = Path(f"/proc/{self.holder.pid}/root{mount_point}")
        user.prefix = [*self.enter, "env", f"--chdir={user.repo.path}"]
        user.env["INSPAN_HOME"] = mount_point

    def fill(self, name):
        """Return when Redis refuses writes. Its file may have room left in its last page."""
        with contextlib.suppress(OSError), (self.home / name).open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        ledger = Ledger.connect(f"unix://{self.home}/redis/redis.sock")
        ledger.redis.pipeline(transaction=False).set("padding", bytes(20_000)).execute(raise_on_error=False)
        wait_until(ledger.disk_problem)
        ledger.redis.close()

    def free_mb(self):
        return shutil.disk_usage(self.home).free / 2**20


@pytest.fixture
def disk(user):
    with tempfile.TemporaryDirectory(dir="/tmp") as mount_point:  # short, so that Redis has its socket there
        disk = SmallDisk(user, mount_point)
        try:
            yield disk
        finally:
            (disk.home / "filler").unlink(missing_ok=True)
            user.inspan("down")
            disk.holder.communicate()


def test_commands_name_the_full_disk_and_prune_frees_what_a_waiting_attempt_holds(user, disk, tmp_path):
    work = agent(f"touch a; mkdir build; touch {tmp_path}/began; {wait_for(tmp_path / 'go')}", id="a")
    user.inspan("run", user.job(work, branch="out"), "--detach")
    wait_until((tmp_path / "began").exists)
    [build] = disk.home.glob("repos/*/agent-1/**/build")
    disk.fill(build / "large")
    (tmp_path / "go").touch()

    status = user.inspan("status")
    assert "is full" in status.stderr and "the disk of Redis" in status.stdout
    checks = user.json("doctor", status=3)["checks"]
    assert "is full" in next(check["found"] for check in checks if check["name"] == "disk")
    assert "cannot write to its disk" in user.inspan("cancel", status=3).stderr

    assert "is full" in user.inspan("prune").stderr
    assert user.json("wait")["state"] == "done" and "a" in user.repo.files("out")
    user.inspan("prune")
    assert disk.free_mb() > 20


def test_prune_shrinks_the_files_of_redis_and_down_stops_only_what_is_on_the_disk(user, disk):
    user.repo.write({"large.log": os.urandom(4 << 20).hex()})
    user.inspan("run", user.job(agent("touch a"), workspace={"copy": ["large.log"]}))
    user.inspan("prune")
    disk.fill("filler")
    assert len(user.json("prune", "--older-than=0")["runs"]) == 1
    assert disk.free_mb() > 4

    (disk.home / "redis/reserve").unlink(missing_ok=True)
    disk.fill("filler")
    assert "reserve is used up" in user.inspan("down", status=3).stderr
    assert not (disk.home / "redis/stopped").exists()

    (disk.home / "filler").unlink()
    user.inspan("runs")
    disk.fill("filler")
    down = user.inspan("down")
    assert "is full" in down.stderr and "Stopped" in down.stdout
