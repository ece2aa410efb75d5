"""From a job to a run: checking all that can be checked, pinning what can move, and queueing it."""

import hashlib
import json
import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from inspan.submit.branches import plan_lanes
from inspan.submit.copies import find_copies
from inspan.submit.repository import Repository
from inspan.submit.upload import send_base
from inspan_core.errors import InputError, UnfitError
from inspan_core.job.expand import expand, place_of
from inspan_core.job.graph import connect
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.rows import rows
from inspan_core.job.values import parse
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_worker import backends

LETTERS, DIGITS = "abcdefghjkmnpqrstuvwxyz", "23456789"
NESTING = {"AMPLIHACK_SESSION_DEPTH": "0", "AMPLIHACK_MAX_DEPTH": "3", "AMPLIHACK_MAX_SESSIONS": "10"}


class Submission:
    """A job that has passed every check. Making one needs no Redis, and raises InputError for a wrong job."""

    def __init__(self, job: Job, environ: Mapping[str, str] = os.environ) -> None:
        self.job = job
        self.environ = environ
        self._nesting = _nesting(environ)
        self.library = Library()
        self.specs = expand(job, backends.names(), environ, self.library)
        if job._mission:
            self.specs = [spec.model_copy(update={"mission": job._mission}) for spec in self.specs]
        self.graph = connect(job, self.specs)
        self._check_options()
        self.lanes = plan_lanes(job, self.specs)
        self.repositories = {lane.repository.source.key: lane.repository for lane in self.lanes}
        self.pushes = job.push or bool(job.pr)
        self._copies = {key: find_copies(job, repository) for key, repository in self.repositories.items()}
        self.notices = [*job._notices, *self.library.notices, *self._check_repositories()]
        self.fingerprint = self._fingerprint()

    def check_here(self, served: Collection[str]) -> dict[str, str]:
        """Check that this machine can run what no standing worker serves, and return the login of each such backend.

        A backend that cannot run is dropped from a failover list that has another.
        """
        logins: dict[str, str] = {}

        @cache
        def problem(backend: str, binary: str, model: str) -> str | None:
            try:
                if backend not in served:
                    logins[backend] = backends.check(
                        backend, self.environ, agent_binary=binary, model=model or None
                    ).label
            except UnfitError as error:
                self.notices.append(f"Leaving out the {backend} backend. {error}")
                return str(error)
            return None

        for index, spec in enumerate(self.specs):
            problems = {name: problem(name, spec.agent_binary or "claude", spec.model) for name in spec.backend}
            fit = tuple(name for name in spec.backend if not problems[name])
            if not fit:
                raise UnfitError("\n".join(map(str, problems.values())))
            if fit != spec.backend:
                self.specs[index] = spec.model_copy(update={"backend": fit})
        if logins and (missing := [name for name in self.job.workspace.env if name not in self.environ]):
            raise UnfitError(f"workspace.env names {', '.join(missing)}, which is not set. Export it.")
        return logins

    def wishes(self) -> dict[str, Any]:
        """Return the fields of a run that a later submit of the same job may change."""
        pr = "draft" if self.job.pr == "draft" else "ready" if self.job.pr else ""
        return {"push": int(self.pushes), "pr": pr} | ({"budget": self.job.budget} if self.job.budget else {})

    def queue(self, ledger: Ledger, fields: Mapping[str, Any]) -> StoredRun:
        sources = [self._send(ledger, lane.repository, lane.start) for lane in self.lanes]
        workstreams = self.rows()
        fields = {
            "backends": " ".join(dict.fromkeys(backend for spec in self.specs for backend in spec.backend)),
            "fails_over": 1 if any(spec.backend[1:] for spec in self.specs) else None,
            "recipes": self.library.pack(),
            "ask_first": 1 if self.job._ask_first else None,
            **self.wishes(),
            **fields,
        }
        files = {f"{key}/{name}": it.read_bytes() for key, found in self._copies.items() for name, it in found.items()}
        while True:
            record = StoredRun(ledger, "".join(map(secrets.choice, [LETTERS, DIGITS, *[LETTERS + DIGITS] * 2])))
            lanes = [lane.in_run(record.id, source) for source, lane in zip(sources, self.lanes, strict=True)]
            terms = self._terms(record.id).to_json()
            if record.create(self.fingerprint, {"terms": terms, **fields}, lanes, workstreams, files):
                return record

    def rows(self) -> list[dict[str, Any]]:
        lane_of = {spec.id: number for number, lane in enumerate(self.lanes, 1) for spec in lane.specs}
        return rows(self.specs, self.graph, lane_of)

    def _fingerprint(self) -> str:
        """Budget and publishing are left out: changing them continues the same work."""
        specs = [spec.model_dump_json(exclude_defaults=True) for spec in self.specs]
        bases = [(lane.repository.source.key, lane.base) for lane in self.lanes]
        described = json.dumps([specs, bases, self.job.workspace.model_dump(), self.library.pack()])
        return hashlib.sha256(described.encode()).hexdigest()

    def _check_options(self) -> None:
        for spec in {spec.entry: spec for spec in self.specs}.values():
            try:
                for backend in spec.backend:
                    backends.check_options(backend, spec.agent, ["max_turns"] if spec.max_turns else [])
            except InputError as error:
                self.job.refuse(place_of(self.job, spec.entry, "agent"), str(error))

    def _check_repositories(self) -> Iterator[str]:
        for repository in self.repositories.values():
            where = repository.source.location
            if self.pushes and not repository.source.origin:
                problem = f"{where} has no remote named origin to push to. Add one with `git remote add`."
                self.job.refuse(("pr" if self.job.pr else "push",), problem)
            if repository.has_uncommitted_changes(besides=Path(self.job._file).resolve()):
                yield f"Uncommitted changes in {where} are not included: agents start from the last commit."
        for lane in self.lanes:
            if lane.branch in lane.repository.checked_out:
                yield f"{lane.branch} is checked out. Unless you leave it, its work will arrive on a branch beside it."

    def _send(self, ledger: Ledger, repository: Repository, commit: str) -> Source:
        send_base(ledger, repository, commit)
        submodules = {}
        for path, (pinned, inner) in repository.submodules(commit).items():
            notice = f"The submodule {path} stays empty: run `git submodule update --init`."
            if inner:
                submodules[path] = self._send(ledger, inner, pinned)
            elif notice not in self.notices:
                self.notices.append(notice)
        return replace(repository.source, submodules=submodules)

    def _terms(self, run: str) -> RunSettings:
        nesting = self._nesting | {"AMPLIHACK_TREE_ID": self.environ.get("AMPLIHACK_TREE_ID") or run}
        settings = self.job.workspace.model_dump(mode="json", exclude={"copy_"})
        modes = {
            key: {name: it.stat().st_mode & 0o777 for name, it in found.items()} for key, found in self._copies.items()
        }
        return RunSettings(**settings, copies=modes, nesting=nesting)


def _nesting(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that limit nested agents, as the job's own agents see them."""
    counts = {name: parse(NonNegativeInt, environ.get(name) or default, name) for name, default in NESTING.items()}
    depth, most = counts["AMPLIHACK_SESSION_DEPTH"] + 1, counts["AMPLIHACK_MAX_DEPTH"]
    if depth > most:
        raise InputError(f"The job's agents would be {depth} deep, and AMPLIHACK_MAX_DEPTH is {most}.")
    return {name: str(count) for name, count in counts.items()} | {"AMPLIHACK_SESSION_DEPTH": str(depth)}
