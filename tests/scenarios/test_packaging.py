"""The package as others install it."""

import os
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


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_runs_the_demo_from_outside_the_checkout(user, tmp_path, form):
    source = Repo(
        tmp_path / "source", {name: (ROOT / name).read_text() for name in ("pyproject.toml", "README.md", ".gitignore")}
    )
    for folder in ("core", "worker", "producer"):
        shutil.copytree(ROOT / folder, source.path / folder)
    source.commit({})
    target = f"git+file://{source.path}"
    if form == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source.path], check=True)
        [target] = tmp_path.glob("*.whl")

    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    subprocess.run([*PIP, "install", *OFFLINE, "--target", packages, target], check=True)
    # The dependencies are borrowed. A folder that a .pth file names has its own .pth files, our editable one, ignored.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)

    env = user.env | {"TMPDIR": str(tmp_path)}
    python = [venv / "bin/python", "-P"]
    assert str(packages) in subprocess.check_output([*python, "-c", "import inspan_core as it; print(it)"], text=True)
    demo = subprocess.run(
        [*python, packages / "bin/inspan", "demo"], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert demo.returncode == 0 and "4 commits, verified" in demo.stdout, demo.stdout + demo.stderr
    assert {path.name for path in packages.iterdir()}.isdisjoint({"worker", "producer", "core", "tests"})


def test_an_unfit_python_gets_one_line_with_the_fix(tmp_path):
    refusal = subprocess.run(
        ["sh", ROOT / "scripts/make-venv.sh", "false"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refusal.returncode == 1 and refusal.stderr.count("\n") == 1 and "PYTHON=" in refusal.stderr
    assert not os.listdir(tmp_path)
