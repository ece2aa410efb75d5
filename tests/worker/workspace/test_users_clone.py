"""Neither a gate nor an agent can tell a workspace from a clone that the user has made."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Repo, agent, log_of, states, wait_for, warnings_of
from inspan_core.ledger.ledger import key
from programs import program
from waiting import wait_until

LINT_CHANGED = 'for name in $(git diff --name-only origin/main -- "*.sh"); do bash -n "$name"; done'


def seen_by(fleet, repo, command, **fields):
    """Return what a command prints for an agent, after checking that it prints the same for the gate that verifies."""
    gate = f'test "$({command})" = "$(cat seen)"'
    result = fleet.run(repo, agent(f"({command}) > seen", id="a", attempts=1), verify=gate, **fields)["a"]
    assert result.verified, result.reason
    return result


@pytest.mark.parametrize("has_origin", [True, False])
def test_a_gate_on_what_differs_from_origin_main_finds_the_work(fleet, repo, has_origin, request):
    if has_origin:
        request.getfixturevalue("origin")
    result = fleet.run(
        repo,
        agent("echo 'if then (' > tool.sh", id="broken", attempts=1),
        agent("echo true > sound.sh", id="sound", verify="git diff --check main...HEAD"),
        verify=LINT_CHANGED,
    )
    assert states(result) == {"broken": "failed", "sound": "done"}


def test_branches_stand_where_the_users_do_and_private_ones_stay_at_home(fleet, repo, origin):
    repo.commit({"Makefile": "BASE ?= release\nCHANGED = origin/$(BASE)\n"})
    for name in ("release", "unnamed", "private", "staging"):
        repo.git("checkout", "-qb", name, "main")
        repo.commit({name: "x"})
    repo.git("push", "-q", "origin", "release", "unnamed", "release:main")
    repo.git("remote", "set-head", "origin", "main")
    repo.git("checkout", "-qb", "feature", "main")
    base = repo.commit({"feature": "x"})
    command = "git rev-parse main origin/main origin/HEAD origin/release ${NOT_SET:-staging} feature $INSPAN_BASE"
    result = seen_by(fleet, repo, f"{command}; git branch -a --list '*priv*' '*unna*'")
    expected = repo.git("rev-parse", "main", "origin/main", "origin/HEAD", "origin/release", "staging", "feature", base)
    assert repo.show(result.commit, "seen") == expected


def test_the_base_is_the_jobs_also_on_a_branch_that_was_there_before(fleet, repo):
    repo.git("checkout", "-qb", "night")
    repo.commit({"earlier": "x"})
    repo.git("checkout", "-q", "main")
    base = repo.commit({"later": "x"})
    result = seen_by(fleet, repo, "git rev-parse $INSPAN_BASE^{commit}", branch="night")
    assert repo.show(result.commit, "seen") == base


@pytest.mark.parametrize("by_url", [False, True])
def test_setuptools_scm_finds_the_version_in_the_tags(fleet, repo, by_url):
    repo.commit({"pyproject.toml": "[project]\nname = 'it'\ndynamic = ['version']\n[tool.setuptools_scm]\n"})
    repo.git("tag", "-am", "Release", "v2.3.0")
    repo.commit({"more": "x"})
    repo.git("tag", "light", "HEAD~2")
    gate = f"{sys.executable} -m setuptools_scm | grep -Ex '2[.]3[.]1[.]dev2[+]g[0-9a-f]+' && git rev-parse light"
    result = fleet.run(f"file://{repo.path}" if by_url else repo, agent("touch a", id="a", attempts=1), verify=gate)
    assert result["a"].verified, result["a"].reason


def test_origin_can_be_named_but_not_pushed_to(fleet, repo, origin):
    run = fleet.submit(repo, agent("git remote get-url origin; git push -q origin HEAD:stolen; touch a", id="a"))
    assert run.wait(60)["a"].state == "done"
    assert log_of(run, "output")[0].startswith(str(origin.path))
    assert origin.branches() == {"main"}


def test_a_gate_in_the_agents_workspace_sees_its_work_as_a_commit(fleet, repo):
    gate = 'tr a-z A-Z < api > api.gen; git diff-index --quiet HEAD || git diff --exit-code; test -z "$(git status -s)"'
    result = fleet.run(repo, agent("echo v2 > api; echo V2 > api.gen", id="a"), verify=gate)["a"]
    assert (result.verified, result.attempts) == (True, 1)


def test_an_agent_that_removes_its_git_folder_still_lands(fleet, repo):
    assert fleet.run(repo, agent("rm -rf .git; touch a", id="a"), verify="git log -1 -- a | grep .")["a"].verified


def test_a_change_of_attributes_reaches_the_files_that_did_not_change(cluster, repo):
    cluster.start_worker("mock", slots=1)
    repo.commit({"check.sh": "true\n"})
    result = cluster.run(
        repo,
        agent("touch first", id="first"),
        agent("echo '* text eol=crlf' > .gitattributes", id="eol", needs=["first"], attempts=1),
        verify="bash check.sh",
    )
    assert states(result) == {"first": "done", "eol": "failed"}


def test_a_rename_of_case_lands_where_the_old_name_still_finds_the_file(cluster, repo, tmp_path):
    """On a disk that heeds case, links make it act as one that does not."""
    worker = cluster.start_worker("mock")
    repo.commit({"Button": "x"})
    cluster.run(repo, agent(expect="any"))
    [cache] = worker.home.glob("repos/*/cache.git")
    if not (cache / "head").exists():
        (cache / "head").symlink_to("HEAD")
    rename = "mv Button moving; mv moving button; [ -e Button ] || ln button Button"
    assert repo.files(cluster.run(repo, agent(rename, id="a"))["a"].commit) == {".gitignore", "README.md", "button"}


@pytest.mark.parametrize("place", ["default", "configured", "XDG_CONFIG_HOME"])
def test_personal_ignore_rules_apply_on_a_worker_elsewhere(fleet, repo, place, tmp_path, monkeypatch):
    rules = {"default": Path.home() / ".config/git/ignore", "configured": Path.home() / "my ignore"}.get(place)
    if place == "configured":
        repo.git("config", "--global", "core.excludesFile", "~/my ignore")
    elif not rules:
        monkeypatch.setenv(place, str(tmp_path / "config"))
        rules = tmp_path / "config/git/ignore"
    rules.parent.mkdir(parents=True, exist_ok=True)
    rules.write_bytes(b"\xef\xbb\xbf.env\r\n*.local")
    repo.write({".git/info/exclude": "notes/\n!wanted.local\n"})
    work = "mkdir notes; touch .env a.local wanted.local notes/a work; git add -A; git commit -qm 'Add work'"
    commit = fleet.run(repo, agent(work, id="a"))["a"].commit
    assert repo.files(commit) == {".gitignore", "README.md", "wanted.local", "work"}


def test_line_ends_are_converted_as_the_users_git_would(fleet, repo):
    repo.git("config", "core.autocrlf", "input")
    commit = fleet.run(repo, agent(r"printf 'a\r\n' > a", id="a"))["a"].commit
    assert repo.git("cat-file", "-s", f"{commit}:a") == "2"


def stored_bundles(cluster, run, repo):
    """Return all that the run's bundles hold, as text."""
    for commit in cluster.redis.client.hkeys(key("run", run.id, "bundles")):
        with run.record.blobs.bundle(commit.decode()) as bundle:
            (repo.path.parent / "work.bundle").write_bytes(bundle.read())
        repo.git("bundle", "unbundle", repo.path.parent / "work.bundle")
    return subprocess.check_output(["git", "cat-file", "--batch", "--batch-all-objects"], cwd=repo)


@pytest.mark.parametrize("state", ["unlocked", "locked"])
def test_a_git_crypt_file_never_leaves_the_worker_in_plain_text(fleet, repo, origin, state, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program('git-crypt')).parent}{os.pathsep}{os.environ['PATH']}")
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "vault/** filter=git-crypt diff=git-crypt\n", "vault/prod": "marmalade\n"})
    if state == "locked":
        repo.git("crypt", "lock")
    secret = "echo tanger''ine"
    run = fleet.submit(
        repo,
        agent(f"{secret} > vault/staging; touch other", id="add"),
        agent(f"rm .gitattributes; {secret} > vault/prod", id="unmark"),
        agent(f"{secret} > vault/prod; git stash -q", id="stash"),
        agent("git mv vault open", id="move"),
        agent("touch vault/prod beside", id="beside"),
        push=True,
    )
    assert any("git-crypt" in notice and "vault/prod" in notice for notice in run.notices)
    result = run.wait(60)
    assert states(result) == dict.fromkeys(["add", "unmark", "stash", "move"], "failed") | {"beside": "done"}
    assert "vault/staging needs the git filter git-crypt" in result["add"].reason
    assert Path(result["add"].reason.rpartition(" in ")[2], "vault/staging").read_text() == "tangerine\n"
    assert b"other" in run.diff("add")
    assert b"tangerine" not in stored_bundles(fleet, run, repo)


def test_a_filter_stops_work_only_where_the_users_git_would_run_it(fleet, repo):
    repo.commit({".gitattributes": "*.ipynb filter=strip\n"})
    repo.write({".git/info/attributes": "*.cfg filter=scrub\n"})
    repo.git("config", "filter.scrub.clean", "sed s/password//")
    result = fleet.run(repo, agent("touch a.ipynb", id="unset"), agent("touch a.cfg", id="set"))
    assert states(result) == {"unset": "done", "set": "failed"}
    assert "a.cfg needs the git filter scrub" in result["set"].reason


def test_a_retry_says_which_changes_it_goes_on_without(fleet, repo):
    repo.commit({".gitattributes": "*.key filter=transcrypt\n"})
    run = fleet.submit(repo, agent("touch app; [ $INSPAN_ATTEMPT != 1 ] || touch a.key", id="a"))
    assert run.wait(60)["a"].reason_code == "cannot_travel"
    run.retry("a")
    assert run.wait(60)["a"].state == "done"
    [warning] = warnings_of(run, "changes_left_behind")
    assert "a goes on without" in warning and "a.key" in warning


def test_what_setup_made_is_no_work_after_a_stash_has_written_it_again(fleet, repo):
    setup = "echo here > README.md; echo password > local.cfg"
    result = fleet.run(repo, agent("git stash -qu; git stash pop -q; touch a", id="a"), workspace={"setup": setup})
    assert repo.git("diff", "--name-only", "main", result["a"].commit) == "a"


def test_what_an_agent_says_only_to_git_counts(fleet, repo):
    repo.commit({"dos.txt": "a\r\n", "run.sh": "true\n"})
    work = """
        echo '* text=auto' > .gitattributes; git add --renormalize .; git update-index --chmod=+x run.sh
        echo .env.test >> .git/info/exclude; touch .env.test
    """
    commit = fleet.run(repo, agent(work, id="a"))["a"].commit
    assert repo.git("diff", "--name-only", "main", commit).split() == [".gitattributes", "dos.txt", "run.sh"]


def test_setup_may_fill_a_submodule_that_the_user_has_not(fleet, repo):
    repo.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n'})
    repo.git("update-index", "--add", "--cacheinfo", "160000", repo.git("rev-parse", "HEAD"), "lib")
    repo.git("commit", "-qm", "Add a submodule")
    workstreams = agent("cp lib/code a", id="reads"), agent("echo other > lib/code", id="writes")
    result = fleet.run(repo, *workstreams, workspace={"setup": "echo code > lib/code"})
    assert states(result) == {"reads": "done", "writes": "failed"}


def test_what_cannot_travel_is_kept_and_named_when_an_attempt_is_cut_off(fleet, repo, tmp_path):
    repo.commit({".gitattributes": "*.key filter=transcrypt\n"})
    run = fleet.submit(repo, agent(f"echo x > a.key; touch {tmp_path}/written; {wait_for(tmp_path / 'never')}"))
    wait_until((tmp_path / "written").exists)
    run.cancel()
    run.wait(60)
    [warning] = warnings_of(run, "changes_left_behind")
    assert "a.key needs the git filter transcrypt" in warning
    assert (Repo(warning.rpartition(" in ")[2]).path / "a.key").exists()
