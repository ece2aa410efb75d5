"""A job that has passed every check, and its way into the ledger."""

import hashlib
import json
import os
import secrets
import socket
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from inspan.here import place_of_submit
from inspan.submit.copies import find_copies
from inspan.submit.folders import check_folders
from inspan.submit.limits import limits_of, why_uncountable
from inspan.submit.nesting import nesting_limits
from inspan.submit.planned_branch import plan_branches
from inspan.submit.setup_inputs import check_setup_inputs
from inspan.submit.upload import Upload
from inspan.submit.users_clone import filter_notice, look_at_clone
from inspan_core.errors import InputError, UnfitError
from inspan_core.job.entry import Surroundings, place_of
from inspan_core.job.expand import expand
from inspan_core.job.graph import connect
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.rows import rows
from inspan_core.job.spec import Spec
from inspan_core.job.values import slug
from inspan_core.job.workstream import Defaults
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.run_blobs import clone_field
from inspan_core.ledger.stored_run import StoredRun, Wishes
from inspan_core.run.reason import Reason
from inspan_core.run.run_settings import RunSettings
from inspan_worker import backends
from inspan_worker.attempt.limits import Limits
from inspan_worker.process.bash import require_bash_for

LETTERS, DIGITS = "abcdefghjkmnpqrstuvwxyz", "23456789"
DERIVED_FIELDS = {"kind", "skips_setup"}
LANDING_FIELDS = {"gate_slots", "gate_timeout", "red_base", "merge"}


class Submission:
    """Making one needs no Redis, and raises InputError for a wrong job."""

    def __init__(self, job: Job, environ: Mapping[str, str] = os.environ) -> None:
        self.job = job
        self._environ = environ
        self.library = Library()
        self.specs = expand(job, _surroundings(environ, self.library))
        self._nesting = nesting_limits(environ, has_limits=any(limits_of(job, spec).are_set for spec in self.specs))
        self.graph = connect(job, self.specs)
        self._check_options()
        self.branches = plan_branches(job, self.specs)
        self.repositories = {branch.repository.source.key: branch.repository for branch in self.branches}
        self.pushes = job.push or bool(job.pr)
        self._copies = {key: find_copies(job, repository) for key, repository in self.repositories.items()}
        self._clones = [look_at_clone(job, branch) for branch in self.branches]
        self.notices = [*(job.file.notices if job.file else ()), *self.library.notices, *self._check_repositories()]
        self.notices += check_folders(job, self.branches)
        self.notices += check_setup_inputs(job.workspace, self.branches)
        self.fingerprint = self._fingerprint()

    @property
    def backends(self) -> list[str]:
        return self._backends_of(self.specs)

    @property
    def rivals(self) -> list[Spec]:
        """The candidates of one workstream of each entry."""
        return [rival for spec in {spec.entry: spec for spec in self.specs}.values() for rival in spec.rivals]

    @property
    def names(self) -> list[str]:
        """Those under which its last run is found: its file in each of its repositories, and then its fingerprint."""
        if not self.job.file:
            return [self.fingerprint]
        file = [socket.gethostname(), str(self.job.file.path.resolve())]
        places = [json.dumps([*file, source_key]) for source_key in self.repositories or [""]]
        return [*(hashlib.sha256(place.encode()).hexdigest() for place in places), self.fingerprint]

    @property
    def commands(self) -> list[str]:
        """Its setup and its gates."""
        return [
            self.job.workspace.setup,
            self.job.verify,
            *(gate.command for spec in self.specs for gate in spec.gates),
        ]

    @property
    def checkouts(self) -> list[Path]:
        """The roots of its repositories that are on this machine."""
        sources = [repository.source for repository in self.repositories.values()]
        return [Path(source.location) for source in sources if not source.is_url]

    def check_here(self, served: Collection[str]) -> dict[str, str]:
        """Check that this machine can run what no standing worker serves, and return the login of each such backend.

        A backend that cannot run is dropped from a failover list that has another.
        """
        logins: dict[str, str] = {}

        @cache
        def problem_with(backend: str, binary: str, model: str) -> UnfitError | None:
            if backend in served:
                return None
            try:
                logins[backend] = backends.check(backend, self._environ, agent_binary=binary, model=model or None).label
            except UnfitError as error:
                self.notices.append(f"Leaving out the {backend} backend. {error}")
                return error
            return None

        for index, spec in enumerate(self.specs):
            problems = {name: problem_with(name, spec.agent_binary, spec.model) for name in spec.backend}
            fit = tuple(name for name in spec.backend if not problems[name])
            if not fit:
                raise _together([problem for problem in problems.values() if problem])
            if fit != spec.backend:
                self.specs[index] = spec.model_copy(update={"backend": fit})
        for rival in self.rivals:
            problems_of_rival = [problem_with(name, rival.agent_binary, rival.model) for name in rival.backend]
            if all(problems_of_rival):
                raise _together(list(filter(None, problems_of_rival)))
        missing = [name for name in self.job.workspace.env if name not in self._environ]
        if logins and missing:
            raise UnfitError(f"workspace.env names {', '.join(missing)}, which is not set.", "Export it.")
        if logins:
            require_bash_for(self.commands)
        self.check_limits(served)
        return logins

    def check_limits(self, served: Collection[str] = ()) -> None:
        """Refuse a budget or `max_tokens` that cannot hold with this machine's models and agent binary.

        A backend on which it cannot is dropped from a failover list that has another. Those `served` judge themselves.
        """

        @cache
        def problem_with(limits: Limits, backend: str, binary: str, model: str) -> Reason | None:
            return None if backend in served else why_uncountable(limits, backend, binary, model, self._environ)

        for index, spec in enumerate(self.specs):
            limits = limits_of(self.job, spec)
            problems = {name: problem_with(limits, name, spec.agent_binary, spec.model) for name in spec.backend}
            unfit = {name: problem.text for name, problem in problems.items() if problem}
            if len(unfit) == len(problems):
                place = place_of(self.job, spec.entry, "budget" if limits.has_budget else "max_tokens")
                self.job.refuse(place, f"for {spec.id}, {unfit[spec.backend[0]]}.")
            for name, text in unfit.items():
                if (notice := f"Leaving out the {name} backend: {text}.") not in self.notices:
                    self.notices.append(notice)
            if unfit:
                fit = tuple(name for name in spec.backend if name not in unfit)
                self.specs[index] = spec.model_copy(update={"backend": fit})
        for rival in self.rivals:
            limits = limits_of(self.job, rival)
            reasons = [problem_with(limits, name, rival.agent_binary, rival.model) for name in rival.backend]
            if reasons[0] and all(reasons):
                place = place_of(self.job, rival.entry, "candidates")
                self.job.refuse(place, f"for a candidate of {rival.id}, {reasons[0].text}.")

    def is_to_be_signed(self) -> bool:
        return any(repository.git.signs_commits() for repository in self.repositories.values())

    def wishes(self, publisher: Literal["client", "worker"], slots: int | None) -> Wishes:
        pr: Literal["", "ready", "draft"] = ""
        if self.job.pr:
            pr = "draft" if self.job.pr == "draft" else "ready"
        return Wishes(self.pushes, pr, publisher, slots, self.job.budget)

    def run_fields(self, specs: Sequence[Spec]) -> dict[str, Any]:
        """Return what the ledger keeps of the job in a run that has these workstreams."""
        return {
            "backends": " ".join(self._backends_of(specs)),
            "fails_over": 1 if any(len(spec.backend) > 1 for spec in [*specs, *self.rivals]) else None,
            "recipes": self.library.to_stored(),
            "job_file": str(self.job.file.path.resolve()) if self.job.file else None,
        }

    def queue(self, ledger: Ledger, wishes: Wishes, last_runs: Mapping[str, str] | None = None) -> StoredRun:
        """Raise Overtaken if the job's `last_runs` are no longer those."""
        fields = wishes.to_fields() | self.run_fields(self.specs) | place_of_submit()
        if self.job.ask_first:
            fields["ask_first"] = 1
        return self._create(ledger, self.names, fields, self.rows(), last_runs)

    def queue_base_check(self, ledger: Ledger, backends: Sequence[str]) -> StoredRun | None:
        """Queue a run that only gates the bases, unless there is no gate. `backends` say which workers it wants."""
        gated = [row for row in self.rows(is_check=True) if "base_gates" in row]
        if not gated:
            return None
        fields = {"backends": " ".join(backends), "only_base": len({row["fields"]["branch"] for row in gated})}
        return self._create(ledger, [], fields, gated)

    def settings(self, run: str) -> RunSettings:
        nesting = self._nesting | {"AMPLIHACK_TREE_ID": self._environ.get("AMPLIHACK_TREE_ID") or run}
        modes = {}
        for source_key, paths in self._copies.items():
            modes[source_key] = {name: path.stat().st_mode & 0o777 for name, path in paths.items()}
        fields = self.job.workspace.model_dump(mode="json", exclude={"copy_"})
        fields |= self.job.model_dump(mode="json", include=LANDING_FIELDS)
        return RunSettings(**fields, copies=modes, nesting=nesting)

    def copied_files(self) -> dict[str, bytes]:
        """Return those of `workspace.copy`, each by "SOURCE/PATH"."""
        copies = self._copies.items()
        return {
            f"{source_key}/{name}": path.read_bytes() for source_key, paths in copies for name, path in paths.items()
        }

    def rows(self, *, is_check: bool = False) -> list[dict[str, Any]]:
        branch_of = {spec.id: number for number, branch in enumerate(self.branches, 1) for spec in branch.specs}
        return rows(self.specs, self.graph, branch_of, is_check=is_check)

    def _create(
        self,
        ledger: Ledger,
        names: Sequence[str],
        fields: dict[str, Any],
        workstreams: list[dict[str, Any]],
        last_runs: Mapping[str, str] | None = None,
    ) -> StoredRun:
        with Upload.open(ledger) as upload:
            sent = list(map(upload.send_branch, self.branches, self._clones))
            self.notices += dict.fromkeys(notice for branch in sent for notice in branch.notices)
            files = self.copied_files() | {clone_field(branch.clone.name): branch.clone.content for branch in sent}
            while True:  # until its id is one that no other run has
                run = StoredRun(ledger, _new_run_id())
                branches = [
                    planned.in_run(run.id, branch.source, branch.clone.name)
                    for planned, branch in zip(self.branches, sent, strict=True)
                ]
                fields["settings"] = self.settings(run.id).to_json()
                job = _with_document_named(self.job, run.id).to_stored()
                upload.hold_for(run.id)
                if run.create(names, job, fields, branches, workstreams, files, last_runs):
                    return run

    def _backends_of(self, specs: Sequence[Spec]) -> list[str]:
        """Those that a planner will add have the job's `defaults`."""
        later = [name for rival in self.job.defaults.candidates for name in rival.backend] if self.job.goal else []
        return list(dict.fromkeys([*(name for spec in specs for name in spec.all_backends), *later]))

    def _fingerprint(self) -> str:
        """It finds the last run of a job that has no file, or whose file has moved."""
        specs = [spec.model_dump_json(exclude_defaults=True, exclude=DERIVED_FIELDS) for spec in self.specs]
        bases = [(branch.repository.source.key, branch.base) for branch in self.branches]
        workspace = self.job.workspace.model_dump(exclude={"setup_inputs"})
        described = [specs, bases, workspace, self.library.to_stored()]
        if commit_options := self.job.model_dump(include={"hooks", "signoff"}, exclude_defaults=True):
            described.append(commit_options)
        if not self.job.workstreams:  # what its agents will add depends on all the rest
            described.append(self.job.model_dump_json(exclude={"budget", "push", "pr", *LANDING_FIELDS}))
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def _check_options(self) -> None:
        one_of_each_entry = {spec.entry: spec for spec in self.specs}
        for spec in one_of_each_entry.values():
            try:
                for backend in spec.all_backends:
                    backends.check_options(backend, spec.agent, ["max_turns"] if spec.max_turns else [])
            except InputError as error:
                self.job.refuse(place_of(self.job, spec.entry, "agent"), str(error))

    def _check_repositories(self) -> Iterator[str]:
        job_file = self.job.file.path.resolve() if self.job.file else None
        for repository in self.repositories.values():
            where = repository.source.location
            if self.pushes and not repository.source.origin:
                problem = f"{where} has no remote named origin to push to. Add one with `git remote add`."
                self.job.refuse(("pr" if self.job.pr else "push",), problem)
            if repository.has_uncommitted_changes(besides=job_file):
                yield f"Uncommitted changes in {where} are not included: agents start from the last commit."
        filter_notices = map(filter_notice, self.branches, self._clones)
        yield from filter(None, dict.fromkeys(filter_notices))
        for branch in self.branches:
            if branch.name in branch.repository.checked_out:
                yield f"{branch.name} is checked out. Unless you leave it, its work will arrive on a branch beside it."


def _surroundings(environ: Mapping[str, str], library: Library) -> Surroundings:
    max_runtime = environ.get("AMPLIHACK_MAX_RUNTIME") or None
    try:
        timeout_s = Defaults.model_validate({"timeout": max_runtime}).timeout
    except ValidationError:
        raise InputError(f"AMPLIHACK_MAX_RUNTIME is {max_runtime!r}. Set it to a number of seconds.") from None
    agent_binary = environ.get("AMPLIHACK_AGENT_BINARY", "").strip()
    return Surroundings(backends.names(), backends.default_for, library, agent_binary, timeout_s)


def _together(problems: list[UnfitError]) -> UnfitError:
    return problems[0] if len(problems) == 1 else UnfitError("\n".join(map(str, problems)))


def _new_run_id() -> str:
    return "".join(secrets.choice(choices) for choices in (LETTERS, DIGITS, LETTERS + DIGITS, LETTERS + DIGITS))


def _with_document_named(job: Job, run: str) -> Job:
    """Whoever waits for a research run writes its document, from any directory. The default overwrites no file."""
    if not job.research:
        return job
    document = Path(job.research.document)
    if not job.research.document:
        name = slug(job.research.topic.lower())[:60] or "research"
        document = Path(f"{name}.md")
        if document.exists():
            document = Path(f"{name}-{run}.md")
    research = job.research.model_copy(update={"document": str(document.absolute())})
    return job.model_copy(update={"research": research})
