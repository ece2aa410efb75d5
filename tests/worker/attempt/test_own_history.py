"""What models ordinarily do: stash, branch, reset, ask in plain text, and give up. No work is lost by it."""

import pytest

from harness import Repo, agent, executable, log_of, states
from inspan_worker.attempt.giving_up import why_blocked

COMMIT = "git add -A; git commit -qm"
ASIDE = {
    "a stash": ("echo fix > README.md; git stash -q", "git stash pop -q"),
    "a stash of new files": ("echo fix > README.md; touch new; git stash -qu", "git stash pop -q"),
    "two stashes": (
        "echo fix > README.md; git stash -q; touch new; git stash -qu",
        "git stash pop -q; git stash pop -q",
    ),
    "a side branch": (
        f"git checkout -qb side; echo fix > README.md; {COMMIT} fix; git checkout -q -; git gc -q",
        f"{COMMIT} rest; git cherry-pick side",
    ),
    "a worktree": (
        "git worktree add -q build/tree; echo fix > build/tree/README.md",
        "git restore --source=worktree-tree README.md",
    ),
    "a detached HEAD": (
        f"git checkout -q origin/main; echo fix > README.md; {COMMIT} fix; git checkout -q out",
        "git restore --source=$(git rev-parse --branches='detached-*') README.md",
    ),
    "the branch that it left": (
        f"echo fix > README.md; {COMMIT} fix; git checkout -q --detach $INSPAN_BASE",
        "git restore --source=out-aside README.md",
    ),
}


@pytest.fixture
def scripted(tmp_path):
    """An agent that runs one script in each attempt, and notes what it is told."""

    def make(*scripts, name="a", **fields):
        cases = "\n".join(f"{number}) {script};;" for number, script in enumerate(scripts, 1))
        body = f'printf %s "$2" > {tmp_path}/{name}-$INSPAN_ATTEMPT\ncase $INSPAN_ATTEMPT in\n{cases}\nesac'
        binary = executable(tmp_path / f"agent-{name}", body)
        return {"id": name, "task": "Do the work.", "backend": "cli", "agent_binary": str(binary), **fields}

    return make


@pytest.mark.parametrize("besides", ["touch other", "true"], ids=["with other changes", "alone"])
@pytest.mark.parametrize("kind", ASIDE)
def test_changes_left_aside_go_back_to_the_agent(fleet, repo, scripted, tmp_path, kind, besides):
    leave, bring_in = ASIDE[kind]
    result = fleet.run(repo, scripted(f"{leave}; {besides}", bring_in), branch="out")["a"]
    assert (result.state, result.attempts) == ("done", 2), result.reason
    assert repo.show("out", "README.md") == "fix"
    assert ("new" in repo.files("out"), "other" in repo.files("out")) == ("new" in leave, "other" in besides)
    assert "you left changes elsewhere" in (tmp_path / "a-2").read_text()


def test_changes_that_stay_aside_can_be_fetched_and_reach_another_worker(cluster, repo, scripted):
    first = cluster.start_worker("cli")
    run = cluster.submit(repo, scripted("echo fix > README.md; git stash -q", "true", "git stash pop", attempts=2))
    result = run.wait(60)["a"]
    assert (result.reason_code, "stash@{0}" in result.reason) == ("work_aside", True)
    assert b"+fix" in run.diff("a")
    run.fetch("a", "kept")
    assert repo.show("kept-aside-1", "README.md") == "fix"

    first.terminate()
    first.wait(30)
    cluster.start_worker("cli")
    run.retry("a")
    assert repo.show(run.wait(60)["a"].commit, "README.md") == "fix"


@pytest.mark.parametrize(
    "work",
    [
        "echo fix > README.md; git stash -q; git stash apply -q; touch more",
        f"git checkout -qb feature; echo fix > README.md; {COMMIT} fix",
        f"echo fix > README.md; {COMMIT} fix; git branch backup; touch more; {COMMIT} more --amend",
        f"echo fix > README.md; {COMMIT} 'Add files' --amend",
        f"echo fix > README.md; {COMMIT} 'Add files' --amend; git stash -q; git stash pop",
        "echo fix > README.md; git branch older HEAD~1; git reset -q --soft HEAD~1",
        "echo fix > README.md; git worktree add -q build/base HEAD~1",
    ],
)
def test_a_stash_or_branch_whose_changes_are_in_the_work_costs_nothing(fleet, repo, work):
    repo.commit({"README.md": "The user's.\n", "users": "x"})
    result = fleet.run(repo, agent(work, id="a"))["a"]
    assert (result.state, result.attempts) == ("done", 1), result.incidents
    assert "users" in repo.files(result.commit)


def test_a_branch_that_setup_has_made_is_not_the_agents(fleet, repo):
    setup = "git branch -f tools $(git commit-tree -m tools $(git mktree < /dev/null))"
    assert fleet.run(repo, agent("touch a", id="a", attempts=1), workspace={"setup": setup}).state == "done"


@pytest.mark.parametrize("link", ["echo {0} >> .git/objects/info/alternates", "ln -s {0}/pack .git/objects/pack"])
def test_no_commit_is_taken_from_another_repository(fleet, repo, tmp_path, link):
    other = Repo(tmp_path / "other", {"private": "x"})
    other.git("gc", "-q")
    work = f"{link.format(other.path / '.git/objects')}; echo {other.git('rev-parse', 'HEAD')} > .git/refs/heads/side"
    run = fleet.submit(repo, agent(f"{work}; touch a", id="a", attempts=1))
    assert run.wait(60)["a"].state == "done"
    assert b"private" not in run.diff("a")


def test_a_secret_in_a_stash_is_masked_too(cluster, repo):
    cluster.start_worker("mock", NPM_TOKEN="npm_0123456789abcdefghij")
    work = agent("echo $NPM_TOKEN > README.md; git stash -q", id="a", attempts=1)
    run = cluster.submit(repo, work, workspace={"env": ["NPM_TOKEN"]})
    run.wait(60)
    assert b"+***" in run.diff("a")


@pytest.mark.parametrize("undo", ["git reset -q --hard HEAD~1", "git checkout -qf HEAD~1"])
def test_an_agent_that_undoes_a_commit_which_is_not_its_own_is_stopped(fleet, repo, scripted, tmp_path, undo):
    repo.commit({"security-fix": "x"})
    work = scripted(f"echo bad > a; {COMMIT} 'Add a'", f"{undo}; echo good > a", "true")
    result = fleet.run(repo, work | {"verify": "grep good a"})["a"]
    assert repo.files(result.commit) >= {"security-fix", "a"}
    assert "any commits of yours were folded" in (tmp_path / "a-2").read_text()
    assert "put back, in security-fix" in (tmp_path / "a-3").read_text()


def test_the_commit_and_a_dependant_tell_of_the_work_and_not_only_of_its_repair(fleet, repo, scripted, tmp_path):
    work = scripted(f"touch api; {COMMIT} 'feat: paging'; echo 'Added fetch_page.'", "touch fixed; echo 'Fixed it.'")
    result = fleet.run(repo, work | {"verify": "test -f fixed"}, scripted("touch b", name="b", needs=["a"]))
    message = repo.git("log", "-1", "--format=%B", result["a"].commit)
    assert message.startswith("feat: paging\n\nAdded fetch_page.\n\nFixed it.\n\nInspan-Run:")
    assert "Added fetch_page.\n\nFixed it." in (tmp_path / "b-1").read_text()


def test_an_agent_that_gives_up_lands_nothing_and_keeps_its_work(fleet, repo):
    gives_up = agent("echo TODO > retry", id="a", say="I looked.\n**BLOCKED:** the client\nis missing.")
    schema = {"output_schema": {"type": "object"}, "expect": "answer"}
    run = fleet.submit(repo, gives_up, agent(id="data", say="BLOCKED: no data.", **schema), verify="true")
    result = run.wait(60)
    assert [(it.state, it.reason_code, it.attempts) for it in result.workstreams] == [("failed", "blocked", 1)] * 2
    assert result["a"].reason == "its agent gave up: the client is missing."
    assert b"+TODO" in run.diff("a")
    assert len(log_of(run, "text", "data")) == 1


@pytest.mark.parametrize(
    "answer",
    ["I was BLOCKED: briefly.", "UNBLOCKED: all", "Blocked: 0", "States:\n  BLOCKED: 2,", "`BLOCKED`: a state"],
)
def test_only_a_line_that_starts_with_the_word_gives_up(answer):
    assert why_blocked(answer) is None


@pytest.mark.parametrize("answer", ["BLOCKED: no key", "So.\n**BLOCKED**: no key", "## BLOCKED\n\nno key"])
def test_the_word_may_be_dressed_in_markdown(answer):
    assert why_blocked(answer) == "no key"


def test_a_side_branch_brings_its_message(fleet, repo, scripted):
    leave = f"git checkout -qb side; touch a; {COMMIT} 'feat: add a'; git checkout -q -; echo Done."
    commit = fleet.run(repo, scripted(leave, "git merge -q --no-ff --no-edit side > /dev/null"))["a"].commit
    assert repo.git("log", "-1", "--format=%B", commit).startswith("feat: add a\n\nDone.\n\nInspan-Run:")


@pytest.mark.xdist_group("real-agents")
def test_a_worktree_in_the_sandboxs_own_tmp_is_found(sdks, repo):
    work = agent("git worktree add -q /tmp/tree; echo fix > /tmp/tree/new; touch a", id="a", attempts=1)
    run = sdks.submit(repo, work)
    assert run.wait(60)["a"].reason_code == "work_aside"
    assert b"+fix" in run.diff("a")


def test_a_turn_that_changes_nothing_goes_back_once(fleet, repo, scripted):
    asks = scripted("echo 'Per user or per address?'", "touch limit")
    result = fleet.run(repo, asks, agent(id="idle", say="It is there already.", attempts=5))
    assert states(result) == {"a": "done", "idle": "failed"}
    assert (result["idle"].attempts, result["idle"].reason_code) == (2, "no_change")
    assert result["idle"].reason.endswith("It said: It is there already.")
