"""Real parts for the tests: git repositories, redis-server, workers, and a user who types commands."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import redis

import leaks
from inspan import Fleet, Job
from inspan.local.local_redis import server_binary
from inspan_core.ledger.ledger import key
from waiting import wait_until

INSPAN = [sys.executable, "-P", "-m", "inspan"]
WARNINGS_FILE = "warnings.log"
OTHER_SERVER = os.environ.get("TEST_SERVER")
"""The program that `make valkey` puts in the place of redis-server and fakeredis."""


def clean_env(home):
    """An environment with none of this shell's keys, logins or git config."""
    Path(home).mkdir(parents=True, exist_ok=True)
    programs = [Path(shutil.which("git")).parent, Path(server_binary()).parent, *os.defpath.split(os.pathsep)]
    path = os.pathsep.join(map(str, dict.fromkeys(programs)))
    # Most tests pace their agents through files and process ids, which a sandbox would hide.
    return {"HOME": str(home), "LANG": "C.UTF-8", "PATH": path, "INSPAN_SANDBOX": "off", "INSPAN_EMBEDDINGS": "off"}


def strict_env(folder):
    """The variables that make warnings errors in a Python process, and report those that cannot be raised."""
    return {"PYTHONPATH": str(Path(__file__).with_name("strict")), "INSPAN_TEST_WARNINGS": str(folder / WARNINGS_FILE)}


def require_no_warnings(folder):
    """Fail, once, for what the processes with `strict_env(folder)` have reported."""
    report = folder / WARNINGS_FILE
    if report.exists():
        text = report.read_text()
        report.unlink()
        raise AssertionError(text)


def keys_of_work(backends):
    """The Redis keys that exist only while there is work to do."""
    return [key("leases"), key("branches", "due"), key("gating"), *(key("ready", backend) for backend in backends)]


def agent(*commands, say="Done.", **fields):
    """The fields of a mock workstream whose agent runs these shell commands in each attempt."""
    steps = [*({"shell": command} for command in commands), {"say": say}]
    return {"task": "Do the work.", "backend": "mock", "agent": {"script": {"steps": steps, "loop": True}}, **fields}


def wait_for(path):
    """A shell command that returns when a file exists."""
    return f"while [ ! -e {path} ]; do sleep 0.02; done"


def executable(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Repo:
    def __init__(self, path, files=None, *, init=()):
        self.path = Path(path)
        if files is not None:
            self.path.mkdir(parents=True)
            self.git("init", "-q", "-b", "main", *init)
            self.git("config", "user.name", "Test User")
            self.git("config", "user.email", "user@example.com")
        if files:
            self.commit(files)

    def __fspath__(self):
        return str(self.path)

    def git(self, *args):
        done = subprocess.run(["git", *map(str, args)], cwd=self.path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def commit(self, files, message="Add files"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", "-q", *options, f"file://{self.path}", path)
        return Repo(path)

    def show(self, revision, name):
        return self.git("show", f"{revision}:{name}")

    def files(self, revision):
        return set(self.git("ls-tree", "-rz", "--name-only", revision).split("\0")[:-1])

    def branches(self):
        return set(self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split())

    def subjects(self, revisions):
        return self.git("log", "--reverse", "--format=%s", revisions).splitlines()


def free_port():
    """Below those that the system gives out, one of which could go to another socket before a server binds it."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(20_000)))
            return probe.getsockname()[1]


class RedisServer:
    def __init__(self, folder, *options):
        folder.mkdir(parents=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.argv = [OTHER_SERVER or server_binary()]
        self.argv += ["--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(folder), *options]
        self.argv += ["--appendonly", "yes", "--save", ""]
        self.client = redis.Redis.from_url(self.url, protocol=2)
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.argv, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    close = kill

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Cluster:
    """A Redis and its standing workers, each with a home of its own, as on separate machines."""

    def __init__(self, folder, *redis_options, server=RedisServer, **env):
        self.folder = folder
        self.redis = server(folder / "redis", *redis_options)
        self.url = self.redis.url
        self.env = env
        self.workers = []

    @property
    def fleet(self):
        return Fleet(self.url, home=self.folder / "client")

    def start_worker(self, *backends, slots=8, prefix=(), **env):
        home = self.folder / f"worker-{len(self.workers) + 1}"
        settings = {"INSPAN_URL": self.url, "INSPAN_HOME": str(home / "inspan")}
        env = clean_env(home) | strict_env(self.folder) | settings | self.env | env
        argv = [*prefix, *INSPAN, "worker", f"--slots={slots}", *(f"--backend={name}" for name in backends)]
        with (home / "log").open("w") as log:
            worker = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        leaks.watch(worker)
        worker.home, worker.log = home / "inspan", home / "log"
        self.workers.append(worker)
        wait_until(lambda: " serves " in worker.log.read_text() or worker.poll() is not None)
        assert worker.poll() is None, worker.log.read_text()
        worker.name = re.search(r"(\S+) serves ", worker.log.read_text())[1]
        wait_until(lambda: worker.name in [it.name for it in self.fleet.workers()])
        return worker

    def submit(self, repo, *workstreams, **fields):
        return self.fleet.submit(Job(repo=repo, workstreams=workstreams, **fields))

    def run(self, repo, *workstreams, **fields):
        return self.submit(repo, *workstreams, **fields).wait(150)

    def require_idle(self, timeout_s=20):
        served = {backend for worker in self.fleet.workers() for backend in worker.logins}
        wait_until(lambda: not self.redis.client.exists(*keys_of_work(served)), timeout_s)
        require_no_warnings(self.folder)

    def close(self):
        for worker in self.workers:
            worker.send_signal(signal.SIGCONT)
            worker.terminate()
        try:
            for worker in self.workers:
                worker.wait(30)
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()
            leaks.standing_workers.difference_update(self.workers)
            self.redis.close()
        for worker in self.workers:
            assert "met a bug" not in worker.log.read_text(), worker.log.read_text()
        require_no_warnings(self.folder)


class User:
    """Types commands in a repository."""

    def __init__(self, folder, repo):
        self.folder = folder
        self.repo = repo
        self.prefix = []
        self.env = clean_env(folder / "home") | strict_env(folder) | {"INSPAN_HOME": str(folder / "inspan")}

    def job(self, *workstreams, **fields):
        path = self.folder / "job.json"
        path.write_text(json.dumps({**fields, "workstreams": workstreams}))
        return path

    def start(self, *args, **env):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*self.prefix, *INSPAN, *map(str, args)]
        return subprocess.Popen(argv, cwd=self.repo, env=self.env | env, text=True, **pipes)

    def inspan(self, *args, status=0, **env):
        process = self.start(*args, **env)
        stdout, stderr = process.communicate()
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, **options):
        return json.loads(self.inspan(*args, "--json", **options).stdout)


def states(result):
    return {workstream.id: workstream.state for workstream in result.workstreams}


def wait_for_state(run, workstream, state):
    return wait_until(lambda: (found := run.status()[workstream]).state == state and found)


def log_of(run, kind, workstream=None):
    return [it.text for it in run.events(follow=False) if it.kind == kind and workstream in (None, it.workstream)]


def warnings_of(run, code):
    return [it.text for it in run.events(follow=False) if (it.kind, it.reason_code) == ("warning", code)]
