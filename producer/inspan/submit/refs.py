"""Which of the user's branches and tags a workspace gets."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.repository import Repository
from inspan_core.run.users_clone import TAGS, UsersClone

LOCAL, REMOTE, ORIGIN = "refs/heads/", "refs/remotes/", "refs/remotes/origin/"
USUAL_BRANCHES = ("main", "master", "trunk", "develop")
BRANCH_NAME = re.compile("refs/(?:heads|remotes/[^/]+)/(.+)")


def with_refs(clone: UsersClone, branch: PlannedBranch, commands: Sequence[str]) -> UsersClone:
    """`commands` are the job's setup and gates, which may name a branch."""
    repository = branch.repository
    if repository.source.is_url:
        return replace(clone, refs=_as_cloned(branch), origin_head=repository.default_branch)

    origin_head = (repository.git.maybe("symbolic-ref", "--quiet", f"{ORIGIN}HEAD") or "").removeprefix(ORIGIN)
    main_lines = [name for name in (origin_head, *USUAL_BRANCHES, branch.base_branch) if repository.tip(name)]
    refs = _tags(branch) | _named(repository, commands)
    for name in main_lines:
        tip = repository.tip(name) or ""
        refs |= {LOCAL + name: tip, ORIGIN + name: repository.refs.get(ORIGIN + name, tip)}
    clone = replace(clone, refs=refs, origin_head=next(iter(main_lines), ""))
    if not clone.tags:
        return clone
    return replace(clone, tags_bundle="tags-" + hashlib.sha256(" ".join(clone.tags).encode()).hexdigest())


def _as_cloned(branch: PlannedBranch) -> dict[str, str]:
    repository, refs = branch.repository, {}
    for ref, target in repository.refs.items():
        if ref.startswith(LOCAL):
            refs[ORIGIN + ref.removeprefix(LOCAL)] = target
        elif ref.startswith(TAGS) and not ref.endswith("^{}"):
            refs[ref] = target
    for name in (repository.default_branch, branch.base_branch):
        if tip := repository.tip(name):
            refs[LOCAL + name] = tip
    return refs


def _tags(branch: PlannedBranch) -> dict[str, str]:
    reached = [f"--merged={commit}" for commit in {branch.base, branch.start}]
    listing = branch.repository.git("for-each-ref", "--format=%(refname) %(objectname)", *reached, TAGS)
    return dict(line.split(" ") for line in listing.split("\n") if line)


def _named(repository: Repository, commands: Sequence[str]) -> dict[str, str]:
    """Return the branches that a command names, and the remote ones that a tracked file does, as a Makefile may.

    The others stay at home: they may be large, or private.
    """
    names = {ref: it[1] for ref in repository.refs if (it := BRANCH_NAME.fullmatch(ref)) and it[1] != "HEAD"}
    text = "\n".join(set(commands))
    named = {name for name in names.values() if name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)}
    named.update(USUAL_BRANCHES)
    if remote := {name for ref, name in names.items() if ref.startswith(REMOTE)} - named:
        options = ["-ohwIF", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"]
        found = repository.git.maybe("grep", *options, "-f", "-", stdin=os.fsencode("\n".join(remote)))
        named.update((found or "").split("\n"))
    return {ref: repository.refs[ref] for ref, name in names.items() if name in named}
