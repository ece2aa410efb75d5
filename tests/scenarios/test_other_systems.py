"""What macOS and Ubuntu do otherwise. Scripts stand in for their programs."""

import shutil
import sys

import platformdirs
import pytest

from harness import agent, executable
from inspan_core.errors import UnfitError
from inspan_core.settings import Settings
from inspan_worker.process import bash
from inspan_worker.sandbox import apparmor
from waiting import wait_until

OLD = bash.Bash("/bin/bash", (3, 2))
UID_MAP_ERROR = "bwrap: setting up uid map: Permission denied"


def old_bash(folder):
    return executable(folder / "bash", 'echo "GNU bash, version 3.2.57(1)-release (arm64-apple-darwin24)"')


@pytest.fixture
def library_folder(tmp_path, monkeypatch):
    folder = tmp_path / "Library/Application Support/inspan"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platformdirs, "user_data_dir", lambda name: str(folder))
    monkeypatch.setattr(sys, "platform", "darwin")
    return folder


def test_the_default_home_on_macos_has_no_space(library_folder, tmp_path):
    assert Settings.from_env({}).home == tmp_path / ".local/share/inspan"


def test_a_home_that_exists_on_macos_stays(library_folder):
    library_folder.mkdir(parents=True)
    assert Settings.from_env({}).home == library_folder


def test_doctor_warns_of_a_space_in_the_home(user, fleet, tmp_path):
    assert "has a space in it" in user.inspan("doctor", INSPAN_URL=fleet.url, INSPAN_HOME=str(tmp_path / "a b")).stdout


def test_a_newer_bash_is_preferred_and_an_old_one_is_better_than_none(tmp_path):
    old = old_bash(tmp_path / "old")
    new = executable(tmp_path / "new/bash", 'echo "GNU bash, Version 5.2.37(1)-release"')
    assert bash.best_bash([str(old.parent), str(new.parent)]) == bash.Bash(str(new), (5, 2))
    assert bash.best_bash([str(tmp_path), str(old.parent)]) == bash.Bash(str(old), (3, 2))


def test_a_gate_runs_under_the_newer_bash_behind_an_old_one_on_path(user, tmp_path):
    path = f"{old_bash(tmp_path / 'bin').parent}:{user.env['PATH']}"
    job = user.job(
        {
            "task": "x",
            "agent_binary": shutil.which("true"),
            "expect": "any",
            "attempts": 1,
            "verify": "[[ a = b ]]; true",
        }
    )
    assert user.json("run", job, status=1, PATH=path)["workstreams"][0]["reason_code"] == "gate_red"


@pytest.mark.parametrize(
    "gate", ["[[ -e a ]]; make", "make\n(( 1 > 2 ))\nmake", "(cd a; make); make", "cat <<END\na\nEND", "a | b; c"]
)
def test_bash_3_is_refused_with_the_cure_for_a_gate_that_it_would_misread(gate):
    with pytest.raises(UnfitError, match=r"(?s)bash 3\.2.*brew install bash"):
        OLD.require_for(gate)


@pytest.mark.parametrize("gate", ["make test", "[[ -e a ]] && make | tee log", "make lint\nmake -j$(nproc) || make"])
def test_bash_3_runs_a_gate_that_means_the_same(gate):
    assert not OLD.misreads(gate)


def test_a_local_run_keeps_the_machine_awake_for_as_long_as_its_worker_lives(user, tmp_path):
    asked = tmp_path / "asked"
    executable(tmp_path / "bin/caffeinate", f'echo "$1 $2 $(ps -ww -o args= -p $3)" > {asked}')
    user.inspan("run", user.job(agent("touch a")), PATH=f"{tmp_path / 'bin'}:{user.env['PATH']}")
    said = wait_until(asked.read_text)
    assert said.startswith("-i -w ") and "inspan worker --for-run" in said


@pytest.mark.parametrize(("switch", "is_named"), [("1\n", True), ("0\n", False), (None, True)])
def test_apparmor_is_blamed_unless_the_kernel_says_otherwise(tmp_path, switch, is_named):
    if switch:
        (tmp_path / "switch").write_text(switch)
    assert apparmor.is_the_cause(UID_MAP_ERROR, tmp_path / "switch") == is_named


@pytest.mark.skipif(not apparmor.is_the_cause(UID_MAP_ERROR), reason="this kernel says that AppArmor sets no limit")
def test_doctor_and_a_refusal_name_apparmor_with_its_fix(user, tmp_path):
    executable(tmp_path / "bin/bwrap", f"echo {UID_MAP_ERROR} >&2; exit 1")
    path = f"{tmp_path / 'bin'}:{user.env['PATH']}"
    checks = user.json("doctor", PATH=path, INSPAN_SANDBOX="auto")["checks"]
    [check] = [check for check in checks if check["name"] == "sandbox"]
    assert "AppArmor" in check["found"] and "sudo apparmor_parser -r" in check["fix"]
    refusal = user.inspan("run", user.job(agent()), status=3, PATH=path, INSPAN_SANDBOX="required").stderr
    assert "AppArmor" in refusal and "sudo apparmor_parser -r" in refusal
