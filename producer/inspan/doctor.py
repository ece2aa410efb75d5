"""Checking that this machine and its fleet can do their work, and saying how to mend what cannot."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import redis

from inspan.fleet import Fleet
from inspan.submit.submission import Submission
from inspan_core.errors import InputError, UnfitError
from inspan_core.git.git import Git, require_git
from inspan_core.ledger.ledger import FREE_THE_DISK
from inspan_core.run.worker_info import WorkerInfo
from inspan_core.urls import without_password
from inspan_worker import backends
from inspan_worker.process import bash
from inspan_worker.process.environment import allowed_variables, with_credentials
from inspan_worker.sandbox.sandbox import find_bubblewrap
from inspan_worker.service.health import shortage

OLDEST_REDIS = (6, 2)
# What a shell or a desktop sets for itself, and what inspan reads or sets: nobody would miss these in a gate.
NOT_MISSED = "_ PATH PWD OLDPWD SHLVL LS_COLORS COLORTERM HOSTNAME PS1 TERM_* XDG_* INSPAN_* AMPLIHACK_* *_MODEL"

Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    found: str
    fix: str | None = None


def examine(fleet: Fleet, environ: Mapping[str, str], job: Submission | None = None) -> Iterator[Check]:
    """A check fails only for what would stop or endanger work: without a job, a missing login is a warning."""
    standing: list[WorkerInfo] = []
    try:
        yield from _redis(fleet)
        standing = [worker for worker in fleet.workers() if not worker.run]
    except UnfitError as error:
        yield _of_error("redis", "failed", error)
    except redis.exceptions.NoPermissionError:
        pass  # which the check of rights has named
    except redis.RedisError as error:
        yield Check("redis", "failed", str(error), "See that it runs, and that INSPAN_URL leads to the primary.")
    yield _git()
    yield _bash()
    yield from _home(fleet.settings.home)
    yield _sandbox(fleet.settings.sandbox)
    if short := shortage(fleet.settings):
        yield Check("room", "failed" if fleet.local else "warning", short.problem, short.fix)
    yield from (_backend(name, environ) for name in backends.names())
    yield from _variables(environ, job, runs_here=fleet.local is not None and not standing)
    try:
        yield from _workers(fleet, standing, job)
        if job:
            job.check_limits()
    except InputError as error:
        yield Check("budget", "failed", str(error).removesuffix("."), "Change that in the job, or leave the limit out.")
    if job and standing:
        yield from _caps(fleet, job)


def _redis(fleet: Fleet) -> Iterator[Check]:
    if problem := fleet.disk_problem():
        yield Check("disk", "failed", problem.removesuffix("."), FREE_THE_DISK)
    try:
        fleet.ledger.require_all_rights()
    except UnfitError as error:
        yield _of_error("rights", "failed", error)
    else:
        yield Check("rights", "ok", "it allows all that workers and clients do")
    try:
        info = fleet.ledger.redis.info()
    except redis.ResponseError:
        found = "INFO is refused, so its version, persistence and eviction are not checked"
        yield Check("redis", "warning", found, "Add +info to the user's ACL rules.")
        return
    yield from _redis_settings(fleet, info)


def _redis_settings(fleet: Fleet, info: Mapping[str, Any]) -> Iterator[Check]:
    where = "the private one" if fleet.local else without_password(fleet.url)
    version = f"Valkey {info['valkey_version']}" if "valkey_version" in info else info["redis_version"]
    found = f"{version}, {where}"
    if tuple(map(int, str(info["redis_version"]).split(".")[:2])) < OLDEST_REDIS:
        yield Check("redis", "failed", found, "Upgrade it to 6.2 or newer.")
    elif info.get("cluster_enabled"):
        yield Check("redis", "failed", f"{found}, in cluster mode", "Use a Redis with `cluster-enabled no`.")
    else:
        yield Check("redis", "ok", found)

    if not info.get("aof_enabled"):
        fix = "Set `appendonly yes` in its configuration."
        yield Check("persistence", "warning", "no append-only file, so a crash of Redis loses recent work", fix)
    elif info.get("aof_last_write_status") == "ok":
        yield Check("persistence", "ok", "append-only file")

    if (policy := info.get("maxmemory_policy")) != "noeviction":
        fix = "Set `maxmemory-policy noeviction` in its configuration."
        yield Check("eviction", "failed", f"{policy}, so a full Redis may delete work", fix)
    else:
        yield Check("eviction", "ok", policy)


def _git() -> Check:
    try:
        require_git()
    except UnfitError as error:
        return _of_error("git", "failed", error)
    return Check("git", "ok", Git.as_user("/")("version").removeprefix("git version "))


def _bash() -> Check:
    found = bash.find_bash()
    if not found:
        return Check(
            "bash", "warning", "not installed, so a gate's failure in a pipeline goes unnoticed", "Install it."
        )
    if found.is_old:
        return Check("bash", "warning", f"{found.label}, so a gate that it would misread is refused", bash.CURE)
    return Check("bash", "ok", found.label)


def _home(home: Path) -> Iterator[Check]:
    if " " in str(home):
        fix = "Run `inspan down`. Then move that folder to a path without one, and set INSPAN_HOME to it."
        yield Check("home", "warning", f"{home} has a space in it, which breaks many a Makefile in a workspace", fix)


def _sandbox(setting: str) -> Check:
    fix = "Install bubblewrap and allow user namespaces, or run workers in containers with INSPAN_SANDBOX=off."
    if setting == "off":
        return Check("sandbox", "warning", "off, so agents can touch all that their user can", "Unset INSPAN_SANDBOX.")
    bubblewrap = find_bubblewrap()
    if bubblewrap.path:
        return Check("sandbox", "ok", "bubblewrap")
    if setting == "required":
        return Check(
            "sandbox", "failed", f"INSPAN_SANDBOX is `required`, but {bubblewrap.problem}", bubblewrap.fix or fix
        )
    return Check("sandbox", "warning", bubblewrap.problem, bubblewrap.fix or fix)


def _backend(name: str, environ: Mapping[str, str]) -> Check:
    try:
        login = backends.check(name, environ, agent_binary=environ.get("AMPLIHACK_AGENT_BINARY"))
    except UnfitError as error:
        return _of_error(name, "warning", error)
    return Check(name, "ok", f"can run here, paid by {_masked(login.label)}")


def _masked(text: str) -> str:
    return " ".join(map(without_password, text.split()))


def _variables(environ: Mapping[str, str], job: Submission | None, *, runs_here: bool) -> Iterator[Check]:
    """Only names are shown."""
    passed = job.job.workspace.env if job else ()
    dropped = environ.keys() - allowed_variables(environ).keys() - set(passed)
    dropped = {name for name in dropped if not any(fnmatchcase(name, pattern) for pattern in NOT_MISSED.split())}
    commands = job.commands if job else []
    if used := sorted(dropped.intersection(re.findall(r"\$\{?(\w+)", " ".join(commands)))):
        fix = f"Add them to the job: workspace: {{env: [{', '.join(used)}]}}"
        yield Check("variables", "failed", f"the job's commands use {', '.join(used)}, which they will not get", fix)
    if runs_here and (missing := [name for name in passed if name not in environ]):
        yield Check("variables", "failed", f"workspace.env names {', '.join(missing)}, which is not set", "Export it.")
    if trimmed := sorted(with_credentials(environ).keys() - set(passed)):
        yield Check("variables", "ok", f"only setup gets the credentials in {', '.join(trimmed)}")
    dropped -= backends.login_variables(environ)
    found = f"agents and gates do not get {', '.join(sorted(dropped))}; `workspace.env` passes one on"
    yield Check("variables", "ok", found if dropped else "none is dropped")


def _workers(fleet: Fleet, standing: list[WorkerInfo], job: Submission | None) -> Iterator[Check]:
    for worker in standing:
        for trouble in filter(None, [worker.shortage, *worker.refusals.values()]):
            yield Check("workers", "warning", f"{worker.name}: {trouble}", f"Mend that on {worker.host}.")
    served = sorted({backend for worker in standing for backend in worker.open_backends})
    if fleet.local:
        try:
            here = job.check_here(served) if job else {}
        except UnfitError as error:
            yield _of_error("workers", "failed", error)
            return
        yield Check("workers", "ok", f"a run starts its own for {', '.join(here)}" if here else "a run starts its own")
    elif job and (
        unserved := {spec.backend for spec in [*job.specs, *job.rivals] if not set(spec.backend) & set(served)}
    ):
        for choices in sorted(unserved):
            fix = f"Start one: inspan worker --backend {choices[0]}"
            yield Check("workers", "failed", f"the job needs {' or '.join(choices)}, which no worker serves", fix)
    elif served:
        yield Check("workers", "ok", f"{len(standing)}, for {', '.join(served)}")
    else:
        yield Check("workers", "warning", "none takes work", "Start one: inspan worker")


def _caps(fleet: Fleet, job: Submission) -> Iterator[Check]:
    used = job.backends
    for backend, tally in fleet.backlog().items():
        if backend in used and tally.cap == 0:
            yield Check("workers", "failed", f"{backend} is capped at 0", f"Lift the cap: inspan cap {backend} off")


def _of_error(name: str, status: Status, error: UnfitError) -> Check:
    return Check(name, status, error.problem.removesuffix("."), error.fix)
