"""The package as others install it."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import Repo

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture
def source(tmp_path):
    source = Repo(
        tmp_path / "source", {name: (ROOT / name).read_text() for name in ("pyproject.toml", "README.md", ".gitignore")}
    )
    for folder in ("core", "worker", "producer"):
        shutil.copytree(ROOT / folder, source.path / folder)
    source.commit({})
    return source


def install(target, folder):
    """Return the files that arrive, but for pip's own record of where they came from."""
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", folder, target], check=True)
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in ("RECORD", "direct_url.json")]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_wheel_and_git_install_the_same_and_its_demo_ends_with_a_command_that_works(user, source, tmp_path):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source.path], check=True)
    [wheel] = tmp_path.glob("*.whl")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    assert install(wheel, packages) == install(f"git+file://{source.path}", tmp_path / "from-git")
    assert {path.name for path in packages.iterdir()}.isdisjoint({"worker", "producer", "core", "tests"})
    # The dependencies are borrowed. A folder that a .pth file names has its own .pth files, our editable one, ignored.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)

    options = {"env": user.env | {"TMPDIR": str(tmp_path)}, "cwd": tmp_path, "capture_output": True, "text": True}
    python = [venv / "bin/python", "-P"]
    assert str(packages) in subprocess.run([*python, "-c", "import inspan_core as it; print(it)"], **options).stdout
    demo = subprocess.run([*python, packages / "bin/inspan", "demo"], **options)
    assert demo.returncode == 0 and "Traceback" not in demo.stderr, demo.stdout + demo.stderr
    assert "is scripted" in demo.stdout and "Skipping the copilot backend" in demo.stdout
    assert "4 workstreams, verified" in demo.stdout and "split: ready (gate red" in demo.stdout
    [command] = [line for line in demo.stdout.splitlines() if " --backend " in line]
    refusal = subprocess.run(shlex.split(command), **options)
    assert (refusal.returncode, "Claude has no login" in refusal.stderr) == (3, True)


def test_an_unfit_python_gets_one_line_with_the_fix(tmp_path):
    refusal = subprocess.run(
        ["sh", ROOT / "scripts/make-venv.sh", "false"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refusal.returncode == 1 and refusal.stderr.count("\n") == 1 and "PYTHON=" in refusal.stderr
    assert not os.listdir(tmp_path)
