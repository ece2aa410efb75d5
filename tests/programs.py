"""The programs that scripts/get-test-tools.sh provides."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"])


def program(*names):
    return next(filter(None, (shutil.which(name, path=PATH) for name in names)), None) or cannot(f"no {names[0]}")


def cannot(reason):
    """A developer's machine may lack something. CI's may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{reason}: see `make tools`")


def output(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
