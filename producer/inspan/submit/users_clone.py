"""Looking at what the user's own git would do, so that a workspace can do the same."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspan.submit.hooks import with_hooks
from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.refs import with_refs
from inspan_core.git.filters import filtered
from inspan_core.git.git import Git
from inspan_core.job.job import Job
from inspan_core.run.users_clone import UsersClone

LINE_END_SETTINGS = ("core.autocrlf", "core.eol")
ATTRIBUTES = ":(glob)**/.gitattributes"
CLEAN_FILTER = re.compile(r"filter\.(.+)\.(?:clean|process)")


def look_at_clone(job: Job, branch: PlannedBranch) -> UsersClone:
    git, is_url = branch.repository.git, branch.repository.source.is_url
    config = _config(git, ["--global"] if is_url else [])
    clone = UsersClone(
        config={name: config[name] for name in LINE_END_SETTINGS if name in config},
        ignore=_text(_personal_file(git, config.get("core.excludesfile"), "ignore")),
        attributes=_text(_personal_file(git, config.get("core.attributesfile"), "attributes")),
        signs_off=job.signoff,
    )
    commands = [job.workspace.setup, *(gate.command for spec in branch.specs for gate in spec.gates)]
    clone = with_refs(clone, branch, commands)
    if is_url:
        return clone
    exclude, attributes, hooks = _git_paths(git, ["info/exclude", "info/attributes", "hooks"])
    clone = replace(
        clone,
        ignore=f"{clone.ignore}\n{_text(exclude)}",
        local_attributes=_text(attributes),
        filters=sorted({found[1] for name in config if (found := CLEAN_FILTER.fullmatch(name)) and config[name]}),
    )
    return with_hooks(clone, branch, hooks) if job.hooks else clone


def filter_notice(branch: PlannedBranch, clone: UsersClone) -> str:
    """Say before any agent is paid which files it cannot change."""
    git = branch.repository.git
    if clone.filters is None or not (clone.attributes or clone.local_attributes or git.maybe("ls-files", ATTRIBUTES)):
        return ""
    with_a_filter = (git.maybe("ls-files", "-z", "--", ":(exclude,attr:!filter)") or "").split("\0")[:-1]
    paths = filtered(git, with_a_filter, clone.filters)
    if not paths:
        return ""
    first, *others = paths
    more = f" and {len(others)} more" if others else ""
    return f"Workers lack the git filter {', '.join(sorted({*paths.values()}))}: work that changes {first}{more} fails."


def _config(git: Git, scope: Sequence[str]) -> dict[str, str]:
    entries = (git.maybe("config", *scope, "--includes", "-z", "--list") or "").split("\0")[:-1]
    return {name: value if newline else "true" for name, newline, value in (it.partition("\n") for it in entries)}


def _personal_file(git: Git, configured: str | None, name: str) -> Path:
    if configured is not None:
        return git.cwd / os.path.expanduser(configured)
    return Path(git.env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", name)


def _git_paths(git: Git, names: Sequence[str]) -> list[Path]:
    """Git knows where these are in a worktree, and with `core.hooksPath`."""
    listing = git("rev-parse", *(word for name in names for word in ("--git-path", name)))
    return [Path(os.path.normpath(git.cwd / path)) for path in listing.split("\n")]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "surrogateescape") if os.path.isfile(path) else ""
