"""What an agent finds when its work is put on a newer head."""

import pytest

from harness import agent, executable, wait_for, wait_for_state


def repair(fleet, repo, tmp_path, *, landed, first, second, **job):
    """Run `first` before other work has landed, and `second` in each attempt after that."""
    script = f"""printf %s "$2" > {tmp_path}/prompt-$INSPAN_ATTEMPT
        if [ $INSPAN_ATTEMPT = 1 ]; then {first}; {wait_for(tmp_path / "go")}; else {second}; fi"""
    other = agent(wait_for(tmp_path / "prompt-1"), landed, id="a", say="Rename the client\n\nIt is called new now.")
    mine = {"id": "b", "task": "x", "agent_binary": executable(tmp_path / "agent", script), "attempts": 2}
    run = fleet.submit(repo, other, mine, **job)
    wait_for_state(run, "a", "done")
    (tmp_path / "go").touch()
    return run.wait()["b"]


@pytest.mark.parametrize(
    "resolve",
    [
        "echo mine > README.md",
        "git checkout --theirs README.md",
        "git checkout --theirs README.md && git add README.md",
        "git show :3:README.md > README.md && git commit -qam 'Keep mine'",
    ],
)
def test_an_agent_gets_only_what_no_rule_mends_and_git_shows_it_unmerged(fleet, repo, tmp_path, resolve):
    repo.commit({"list": "start\n", "old": "old\n"})
    executable(repo.path / ".git/hooks/pre-commit", 'test -z "$(git ls-files --unmerged)"')
    result = repair(
        fleet,
        repo,
        tmp_path,
        landed="echo theirs > README.md; echo a >> list; rm old",
        first="echo mine > README.md; echo b >> list; echo b >> old",
        second=f"git status --short > {tmp_path}/status; {resolve}",
        verify="true",
    )
    assert (tmp_path / "status").read_text() == "UU README.md\nM  list\nDU old\n"
    assert [repo.show(result.commit, name) for name in ("README.md", "list", "old")] == [
        "mine",
        "start\na\nb",
        "old\nb",
    ]
    told = (tmp_path / "prompt-2").read_text()
    assert "merge conflict: README.md, old." in told and "merged by rule: list." in told


def test_work_that_is_red_only_with_what_landed_is_told_what_that_was(fleet, repo, tmp_path):
    repo.commit({"client": "old\n"})
    result = repair(
        fleet,
        repo,
        tmp_path,
        landed="echo new > client; seq 100000 > big; echo pinned > go.sum",
        first="echo old > caller",
        second="echo new > caller",
        verify="test $(sort -u c* | wc -l) = 1",
    )
    told = (tmp_path / "prompt-2").read_text()
    assert result.verified and "Rename the client\n  It is called new now." in told
    assert told.index("-old\n+new") < told.index("b/big") and "pinned" not in told and len(told) < 15_000


def test_the_marker_of_the_base_never_lands(fleet, repo, tmp_path):
    edits = {"landed": "echo theirs > README.md", "first": "echo mine > README.md"}
    result = repair(fleet, repo, tmp_path, **edits, second="sed -i.log '/^[<=>]/d' README.md")
    assert result.reason == "it leaves conflict markers in README.md"
