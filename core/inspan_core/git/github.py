"""Pushing a branch and opening its pull request."""

import subprocess
from importlib.resources import files
from string import Template

from inspan_core.errors import InspanError
from inspan_core.git.git import Git, GitError
from inspan_core.ledger.stored_run import RunView
from inspan_core.run.branch import Branch
from inspan_core.run.results import BranchResult, WorkstreamResult

MOST_TABLE_CHARACTERS = 60_000  # GitHub refuses a body of more than 65,536
# The user's config could have a push take their tags along, or push submodules in place of the branch.
PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--")


def publish(git: Git, remote: str, reading: RunView, lane: Branch, branch: BranchResult) -> None:
    """Push, never by force, and note in `branch` how it went."""
    name = branch.delivered_as or lane.branch
    branch.error = None
    try:
        if not branch.pushed:
            git(*PUSH, remote, f"{branch.head}:refs/heads/{name}")
            branch.pushed = True
        if reading.pr and not branch.pull_request:
            branch.pull_request = _open_pull_request(git, reading, lane, name)
    except GitError as error:
        branch.error = f"{name} was not pushed. {error}"
    except InspanError as error:
        branch.error = f"{name} was pushed, but has no pull request. {error}"


def _open_pull_request(git: Git, reading: RunView, lane: Branch, name: str) -> str:
    results = [result for result in reading.result.workstreams if reading.lane_of(result.id) == lane]
    landed = [result for result in results if result.commit]
    title = landed[0].title if len(landed) == 1 else f"{name}: {len(landed)} workstreams"
    body = Template(files(__package__).joinpath("pull_request.md").read_text()).substitute(
        run=reading.result.run,
        landed=len(landed),
        total=len(results),
        rows="".join(map(_row, results))[:MOST_TABLE_CHARACTERS].rpartition("\n")[0],
    )
    argv = ["gh", "pr", "create", f"--head={name}", f"--title={title}", "--body-file=-"]
    argv += [f"--repo={lane.source.origin}"] if "://" in lane.source.origin or "@" in lane.source.origin else []
    argv += [f"--base={lane.base_branch}"] if lane.base_branch not in ("", name) else []
    argv += ["--draft"] if reading.pr == "draft" else []
    try:
        gh = subprocess.run(argv, cwd=git.cwd, env=git.env, input=body, capture_output=True, text=True)
    except FileNotFoundError:
        raise InspanError("Install the GitHub CLI, gh, and run `inspan wait` again.") from None
    if gh.returncode and "already exists" not in gh.stderr:
        raise InspanError(f"gh said: {gh.stderr.strip()}")
    return (gh.stdout if gh.returncode == 0 else gh.stderr).strip().rpartition("\n")[2]


def _row(result: WorkstreamResult) -> str:
    gates = ", ".join(map(_code, result.gates)) or "none"
    state = "verified" if result.verified else "unverified" if result.commit else result.state
    cost = "unknown" if result.cost_usd is None else f"${result.cost_usd:.2f}"
    return f"| {_code(result.id)} | {_code(result.title)} | {state} | {gates} | {cost} |\n"


def _code(text: str) -> str:
    """In a code span, text can be neither markup nor a mention."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split())[:80] + "`"
