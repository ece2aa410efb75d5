import asyncio
import os
import signal
import subprocess
import sys

import pytest

from inspan_worker.process.guard import Guard
from waiting import is_alive, pid_in, wait_until

ENV = {"PATH": os.defpath}
DAEMON = """(env -i setsid sh -c 'trap "" TERM; echo $$ > pid; while :; do sleep 1; done' &)"""


@pytest.fixture
async def guard(tmp_path):
    async with Guard(tmp_path, {**ENV, "COLOUR": "red"}) as guard:
        yield guard


async def test_a_command_sees_only_the_guards_environment_and_directory(guard, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKER_SECRET", "hidden")
    finished = await guard.run(["sh", "-c", 'pwd; echo "$COLOUR $SIZE [$WORKER_SECRET]"; exit 7'], env={"SIZE": "big"})
    assert (finished.status, finished.output) == (7, f"{tmp_path}\nred big []\n")


async def test_stdin_is_closed_unless_given(guard):
    assert (await guard.run(["cat"])).output == ""
    assert (await guard.run(["wc", "-c"], stdin=b"x" * 2_000_000)).output.strip() == "2000000"


async def test_a_missing_program_is_named(guard):
    finished = await guard.run(["no-such-program"], split_stderr=True)
    assert (finished.status, finished.output) == (127, "")
    assert "no-such-program" in finished.stderr


async def test_only_the_end_of_a_flood_is_kept(guard):
    finished = await guard.run(["sh", "-c", "yes | head -c 50000000; echo end"])
    assert finished.output.endswith("y\nend\n")
    assert len(finished.output) + finished.dropped_bytes == 50_000_004
    assert len(finished.output) < 1_000_000


async def test_a_daemon_outlives_its_command_but_not_the_guard(tmp_path):
    async with Guard(tmp_path, ENV) as guard:
        assert (await guard.run(["sh", "-c", DAEMON])).status == 0
        daemon = pid_in(tmp_path / "pid")
        assert is_alive(daemon)
    assert not is_alive(daemon)


async def test_a_timeout_ends_the_commands_whole_tree(guard, tmp_path):
    finished = await guard.run(["sh", "-c", f"{DAEMON}; echo started; sleep 600"], timeout_s=2)
    assert (finished.status, finished.output) == (None, "started\n")
    await asyncio.to_thread(wait_until, lambda: not is_alive(pid_in(tmp_path / "pid")))


async def test_a_launcher_passes_on_only_what_its_caller_added(guard, monkeypatch):
    monkeypatch.setenv("WORKER_SECRET", "hidden")
    launcher = await guard.launcher(["sh", "-c", 'echo "$0 $COLOUR $ADDED [$WORKER_SECRET]"'])
    env = {**os.environ, "ADDED": "by-sdk"}
    assert await asyncio.to_thread(subprocess.check_output, [launcher, "a b"], env=env) == b"a b red by-sdk []\n"


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_processes_end_when_their_owner_dies_or_freezes(tmp_path, fault):
    program = f"""
import asyncio, pathlib
from inspan_worker.process.guard import Guard
asyncio.run(Guard(pathlib.Path.cwd(), {ENV!r}, patience_s=2).run(["sh", "-c", {DAEMON + "; sleep 600"!r}]))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as owner:
        try:
            daemon = pid_in(tmp_path / "pid")
            owner.send_signal(fault)
            wait_until(lambda: not is_alive(daemon))
        finally:
            owner.kill()
