"""The checks that every test gets do catch what they are for."""

import subprocess
import sys
import warnings

import psutil
import pytest

import leaks
from harness import agent, require_no_warnings, strict_env, wait_for_state
from waiting import wait_until

ORPHAN = "(cd / && setsid env -i sleep 7654 > /dev/null 2>&1 &)"


def running(*command):
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if process.info["cmdline"] == list(command)]


@pytest.mark.skipif(not leaks.CAN_MARK, reason="only Linux hands the mark down")
@pytest.mark.parametrize("shared", ["fleet", pytest.param("sdks", marks=pytest.mark.xdist_group("real-agents"))])
def test_a_process_of_a_shared_fleet_is_seen_wherever_it_goes(shared, request, tmp_path):
    run = request.getfixturevalue(shared).submit("none", agent(ORPHAN, "sleep 600", id="a"))
    try:
        wait_for_state(run, "a", "running")
        wait_until(lambda: set(running("sleep", "7654")) & set(leaks.left_behind(tmp_path)))
    finally:
        run.cancel()
    assert wait_until(lambda: leaks.left_behind(tmp_path) == [])


@pytest.mark.skipif(not leaks.CAN_MARK, reason="only Linux hands the mark down")
def test_an_orphan_that_a_worker_leaves_fails_the_test_once(cluster, tmp_path):
    # The worker begins as a shell, which lets a process go once the harness has had its turn to mark it.
    leaking = f'until [ "$(ulimit -x)" != unlimited ]; do sleep 0.02; done; {ORPHAN}; exec "$@"'
    cluster.start_worker("mock", prefix=["bash", "-c", leaking, "bash"])
    with pytest.raises(pytest.fail.Exception, match="'sleep', '7654'"):
        leaks.require_none(tmp_path / "elsewhere", timeout_s=0)
    leaks.require_none(tmp_path / "elsewhere")


def test_a_fleet_that_has_work_is_not_idle(fleet):
    run = fleet.submit("none", agent("sleep 600", id="a"))
    wait_for_state(run, "a", "running")
    try:
        with pytest.raises(AssertionError, match="still false"):
            fleet.require_idle(timeout_s=0)
    finally:
        run.cancel()


def run_as(module, code, folder):
    program = f"import threading, warnings; __name__ = {module!r}\n{code}"
    return subprocess.run([sys.executable, "-c", program], env=strict_env(folder), capture_output=True).returncode


@pytest.mark.parametrize(("module", "status"), [("inspan_worker.anything", 1), ("celery", 0)])
def test_only_our_own_warning_is_an_error_in_a_subprocess(module, status, tmp_path):
    assert run_as(module, "warnings.warn('old', DeprecationWarning)", tmp_path) == status


@pytest.mark.parametrize(
    ("code", "reported"),
    [
        ("open('/dev/null')", "unclosed file"),
        ("async def forgotten(): pass\nforgotten()", "never awaited"),
        ("threading.Thread(target=lambda: 1 / 0).start()", "ZeroDivisionError"),
    ],
)
def test_what_a_subprocess_cannot_raise_is_reported(code, reported, tmp_path):
    run_as("inspan.anything", code, tmp_path)
    with pytest.raises(AssertionError, match=reported):
        require_no_warnings(tmp_path)


def test_a_warning_is_an_error_in_pytest():
    with pytest.raises(DeprecationWarning):
        warnings.warn("old", DeprecationWarning, stacklevel=1)
