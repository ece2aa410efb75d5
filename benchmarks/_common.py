"""What the benchmarks share. Their agents are scripted, so the figures measure inspan and not a model."""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import runtimes
from harness import INSPAN, Cluster, Repo, User, agent, clean_env, executable
from inspan_worker.sandbox.sandbox import find_bubblewrap
from large import large_repo
from waiting import wait_until

__all__ = ["INSPAN", "Repo", "User", "agent", "clean_env", "executable", "large_repo", "runtimes", "wait_until"]

SANDBOX = {"INSPAN_SANDBOX": "auto"}
"""As users have it by default."""


@contextlib.contextmanager
def cluster(folder, **env):
    with contextlib.closing(Cluster(Path(tempfile.mkdtemp(dir=folder)), **SANDBOX | env)) as started:
        yield started


def timed(function, *args, **kwargs):
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


def interleaved(rounds, *measures):
    """Return the median of each measure, taken in turns so that a busy moment hits them alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def report(what, figures, met):
    print(f"{'ok  ' if met else 'MISS'}  {what}: {figures}", flush=True)


def main(*benchmarks):
    """Run those that the command line names, or all."""
    print(f"{os.cpu_count()} cores, sandbox {'on' if find_bubblewrap().path else 'off'}", flush=True)
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory(prefix="inspan-bench-") as folder:
                os.environ.update(HOME=folder, INSPAN_EMBEDDINGS="off")
                benchmark(Path(folder).resolve())
