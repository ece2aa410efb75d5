"""`inspan demo`: a small job through the installed SDKs, with a scripted model in place of a real one."""

import itertools
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from inspan.local.local_redis import server_binary
from inspan.local.local_worker import stop_all
from inspan.models import sort_by_fitness
from inspan.testing import Script, ScriptedModel
from inspan.views.text import program, say
from inspan_core.git.git import Git, require_git
from inspan_worker import backends
from inspan_worker.files import remove

STEP_S = 0.4


def run_demo() -> int:
    """Return the exit status of the run."""
    require_git()
    server_binary()
    demo = YAML(typ="safe").load(Path(__file__).with_name("demo.yaml"))
    folder = Path(tempfile.mkdtemp(prefix="inspan-demo-")).resolve()
    scripts = {entry["task"]: Script(steps=entry.pop("script"), delay_s=STEP_S) for entry in demo["workstreams"]}
    say("The model in this demo is scripted: it uses no key and no network, and its costs are made up.")
    say("The rest is real: the agent SDKs, Celery, Redis, git and the tests that gate the work.\n")

    with ScriptedModel(scripts) as model:
        env = _environment(model, folder / "home")
        usable, problems = sort_by_fitness(backends.sdks(), env)
        for name, problem in problems.items():
            say(f"Skipping the {name} backend. {problem}\n")
        job = _write(folder, demo, usable)
        try:
            status = subprocess.run([sys.executable, "-P", "-m", "inspan", "run", job], env=env).returncode
        finally:
            stop_all(folder / "home" / "inspan")
            remove(folder / "home")

    ready, problems = sort_by_fitness(backends.sdks(), os.environ)
    backend = (ready or usable)[0]
    say("\nTo run the same job on a real model, at your own cost:")
    say(f"  {program()} run {shlex.quote(str(job))} --backend {backend}")
    if not ready:
        say(f"First: {problems[backend]}")
    return status


def _environment(model: ScriptedModel, home: Path) -> dict[str, str]:
    """None of the user's keys, logins or settings is in it."""
    home.mkdir()
    env = {name: os.environ[name] for name in ("PATH", "LANG", "TERM", "COLORTERM", "NO_COLOR") if name in os.environ}
    env |= backends.runtime_locations(os.environ)  # they may be in the user's home
    own = {
        "HOME": str(home),
        "INSPAN_HOME": str(home / "inspan"),
        "AMPLIHACK_AGENT_BINARY": backends.DEFAULT_AGENT_BINARY,
    }
    return env | own | model.environ()


def _write(folder: Path, demo: Mapping[str, Any], usable: list[str]) -> Path:
    """Make the repository, and return the job file."""
    repo = folder / "tally"
    for name, text in demo["files"].items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git = Git(repo, Git.isolated(repo / ".git").env).using(GIT_WORK_TREE=repo)
    git("init", "--initial-branch=main")
    git("add", ".")
    git("-c", "user.name=inspan", "-c", "user.email=inspan@localhost", "commit", "--message=Start the project")

    workstreams = [entry | {"backend": name} for entry, name in zip(demo["workstreams"], itertools.cycle(usable))]
    gate = f"{shlex.quote(os.path.realpath(sys.executable))} -m unittest"
    writer = YAML()
    writer.width = 120
    writer.dump({"repo": str(repo), "verify": gate, "workstreams": workstreams}, folder / "job.yaml")
    return folder / "job.yaml"
