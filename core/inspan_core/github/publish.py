"""Pushing a branch and opening its pull request."""

import subprocess
from importlib.resources import files
from string import Template

from inspan_core.errors import InspanError
from inspan_core.git.git import Git, GitError
from inspan_core.ledger.run_view import BranchView, RunView
from inspan_core.run.results import WorkstreamResult

# GitHub refuses a body of more than 65,536 characters.
MOST_TABLE_CHARACTERS = 50_000
MOST_CHECKS_CHARACTERS = 12_000
MOST_CHECKS_NAMED = 50
MOST_PATH_CHARACTERS = 200
# The user's config could have a push take their tags along, or push submodules in place of the branch.
PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--")


def publish(git: Git, remote: str, run: RunView, branch: BranchView) -> None:
    """Push, never by force, and write into the branch's result how it went."""
    result = branch.result
    name = result.delivered_as or result.branch
    result.error = None
    try:
        if not result.pushed:
            git(*PUSH, remote, f"{result.head}:refs/heads/{name}")
            result.pushed = True
        if run.pr and not result.pull_request:
            result.pull_request = _open_pull_request(git, run, branch, name)
    except GitError as error:
        result.error = f"{name} was not pushed. {error}"
    except InspanError as error:
        result.error = f"{name} was pushed, but has no pull request. {error}"


def _open_pull_request(git: Git, run: RunView, branch: BranchView, name: str) -> str:
    its_ids = {workstream for workstream, work in run.work.items() if work.branch is branch}
    results = [result for result in run.result.workstreams if result.id in its_ids]
    landed = [result for result in results if result.commit]
    title = landed[0].title if len(landed) == 1 else f"{name}: {len(landed)} workstreams"
    body = _template("pull_request.md").substitute(
        run=run.result.run,
        landed=len(landed),
        total=len(results),
        rows="".join(map(_row, results))[:MOST_TABLE_CHARACTERS].rpartition("\n")[0],
    )
    if checks := "".join(_changed_checks(result) for result in landed if result.changed_checks):
        shown = checks[:MOST_CHECKS_CHARACTERS].rpartition("\n")[0]
        body += _template("changed_checks.md").substitute(checks=shown if shown == checks[:-1] else f"{shown}\n- ...")
    origin, base_branch = branch.branch.source.origin, branch.branch.base_branch
    argv = ["gh", "pr", "create", f"--head={name}", f"--title={title}", "--body-file=-"]
    if "://" in origin or "@" in origin:
        argv.append(f"--repo={origin}")
    if base_branch not in ("", name):
        argv.append(f"--base={base_branch}")
    if run.pr == "draft":
        argv.append("--draft")
    try:
        gh = subprocess.run(argv, cwd=git.cwd, env=git.env, input=body, capture_output=True, text=True)
    except FileNotFoundError:
        raise InspanError("Install the GitHub CLI, gh, and run `inspan wait` again.") from None
    if gh.returncode and "already exists" not in gh.stderr:
        raise InspanError(f"gh said: {gh.stderr.strip()}")
    ends_with_url = gh.stderr if gh.returncode else gh.stdout
    return ends_with_url.strip().rpartition("\n")[2]


def _template(name: str) -> Template:
    return Template(files(__package__).joinpath(name).read_text())


def _changed_checks(result: WorkstreamResult) -> str:
    paths = [_code(path, MOST_PATH_CHARACTERS) for path in result.changed_checks[:MOST_CHECKS_NAMED]]
    if len(result.changed_checks) > MOST_CHECKS_NAMED:
        paths.append(f"and {len(result.changed_checks) - MOST_CHECKS_NAMED} more")
    return f"- {_code(result.id)}: {', '.join(paths)}\n"


def _row(result: WorkstreamResult) -> str:
    gates = ", ".join(map(_code, result.gates)) or "none"
    state: str = result.state
    if result.commit:
        state = "verified" if result.verified else "unverified"
    cost = "unknown" if result.cost_usd is None else f"${result.cost_usd:.2f}"
    return f"| {_code(result.id)} | {_code(result.title)} | {state} | {gates} | {cost} |\n"


def _code(text: str, most: int = 80) -> str:
    """In a code span, text can be neither markup nor a mention."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split())[:most] + "`"
