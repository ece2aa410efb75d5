"""Repositories as they really are, and workspaces that are used again."""

import hashlib
import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from harness import Repo, agent, log_of, states, wait_for
from inspan import InputError
from inspan.submit import repository_sender
from inspan_core.git.git_cache import lfs_path
from large import large_repo

LOCAL_SUBMODULES = ("-c", "protocol.file.allow=always")


def test_every_kind_of_file_travels(fleet, repo):
    repo.commit({"folder/inner": "x", "file": "x", "gone": "x", "kept.log": "x"})
    work = r"""
        ln -s /etc/hostname link; printf '\000\377\001' > binary; chmod +x README.md
        for name in -dash 'sp ace' 'é日本' '*' ':(top)' 'new
line'; do echo x > "./$name"; done
        rm -r folder gone file; ln -s elsewhere folder; mkdir file; echo x > file/inner
        mkdir build __pycache__; touch build/out __pycache__/x.pyc chosen.log other.log; git add -f chosen.log
    """
    commit = fleet.run(repo, agent(work, id="a"))["a"].commit
    odd = {"-dash", "sp ace", "é日本", "*", ":(top)", "new\nline"}
    assert repo.files(commit) == odd | {
        ".gitignore",
        "README.md",
        "link",
        "binary",
        "folder",
        "file/inner",
        "chosen.log",
    }
    modes = repo.git("ls-tree", "--format=%(objectmode)", commit, "README.md", "folder", "link").split()
    assert (modes, repo.show(commit, "link")) == (["100755", "120000", "120000"], "/etc/hostname")
    assert repo.git("cat-file", "-s", f"{commit}:binary") == "3"


def test_a_file_that_the_agent_stops_tracking_is_removed(fleet, repo):
    repo.commit({"local.cfg": "x"})
    commit = fleet.run(repo, agent("echo local.cfg >> .gitignore; git rm -q --cached local.cfg", id="a"))["a"].commit
    assert "local.cfg" not in repo.files(commit)


def test_a_reused_workspace_holds_nothing_of_its_last_user_and_runs_none_of_its_hooks(cluster, repo, tmp_path):
    worker = cluster.start_worker("mock", slots=1)
    trap = f"touch {tmp_path}/sprung"
    mess = f"""
        echo stashed > README.md; git stash -q; git branch leftover; mkdir -p build/locked; chmod 500 build/locked build
        echo '* filter=trap' > .gitattributes; git config filter.trap.clean '{trap}'; git config core.fsmonitor '{trap}'
        echo changed > README.md; git init -q build2; echo build2 >> .gitignore
    """
    look = "ls -A; cat README.md; git stash list; git branch --list; git status --porcelain; git log --format=%s"
    run = cluster.submit(
        repo, agent(mess, branch="messy", priority=1, attempts=1), agent(look, id="b", branch="tidy", expect="any")
    )
    assert run.wait()["b"].state == "done"
    assert log_of(run, "output", "b")[0].split("\n")[:7] == [
        ".git",
        ".gitignore",
        "README.md",
        "A project.",
        "  main",
        "* tidy",
        "Add files",
    ]
    assert not (tmp_path / "sprung").exists()
    assert len(list(worker.home.glob("repos/*/agent-*/"))) == 1


def test_two_agents_interleave_git_stash(fleet, repo, tmp_path):
    def stasher(me, after, before):
        steps = f"echo {me} > {me}; git stash -qu; touch {tmp_path}/{me}-pushed; {wait_for(tmp_path / before)}"
        return agent(f"{after}; {steps}; git stash pop -q; touch {tmp_path}/{me}-popped", id=me, branch=me)

    fleet.run(repo, stasher("a", "true", "b-pushed"), stasher("b", wait_for(tmp_path / "a-pushed"), "a-popped"))
    assert [repo.files(name) - repo.files("main") for name in "ab"] == [{"a"}, {"b"}]


def test_forty_attempts_start_at_once_on_a_cold_cache(fleet, repo, tmp_path):
    (tmp_path / "up").mkdir()
    everyone = (
        f"touch {tmp_path}/up/$INSPAN_WORKSTREAM; while [ $(ls {tmp_path}/up | wc -l) -lt 40 ]; do sleep 0.3; done"
    )
    result = fleet.run(repo, agent(f"{everyone}; touch $INSPAN_WORKSTREAM", id="w{each}", each=list(range(40))))
    assert [(it.state, it.attempts) for it in result.workstreams] == [("done", 1)] * 40
    assert len(repo.files(f"inspan/{result.run}")) == 42


def test_a_worker_needs_no_access_to_the_users_directory(cluster, repo, tmp_path):
    repo.commit({"unpushed": "only here"})
    run = cluster.submit(
        repo, agent("cp unpushed seen; git log --oneline | wc -l > commits", id="a"), verify="test -e seen"
    )
    repo.path.rename(tmp_path / "hidden")
    cluster.start_worker("mock")
    assert [event.state for event in run.events()][-1] == "done"
    (tmp_path / "hidden").rename(repo.path)
    commit = run.wait()["a"].commit
    assert (repo.show(commit, "seen"), repo.show(commit, "commits").strip()) == ("only here", "2")


def test_a_later_base_travels_as_a_difference(cluster, repo):
    (repo.path / "large").write_bytes(os.urandom(5_000_000))
    repo.commit({})
    cluster.submit(repo, agent("true", expect="any")).cancel()
    later = repo.commit({"small": "x"})
    run = cluster.submit(repo, agent("wc -c < large > size", id="a"))
    [blob] = cluster.redis.client.keys(f"*:blob:{later}")
    assert sum(map(len, cluster.redis.client.lrange(blob, 0, -1))) < 2000
    cluster.start_worker("mock")
    assert repo.show(run.wait()["a"].commit, "size").strip() == "5000000"


def test_a_repository_past_the_limit_is_refused_with_the_alternative(cluster, repo, monkeypatch):
    monkeypatch.setattr(repository_sender, "MAX_BASE_BYTES", 10)
    with pytest.raises(InputError, match="Give `repo` as a URL"):
        cluster.submit(repo, agent("touch a"))


def test_a_shallow_clone_works_and_stays_whole(fleet, repo, tmp_path):
    repo.commit({"second": "x"})
    shallow = repo.clone(tmp_path / "shallow", "--depth=1")
    result = fleet.run(
        shallow, agent("git log --oneline | wc -l > commits", id="a"), agent("touch b"), verify="git fsck"
    )
    assert result.state == "done" and int(shallow.show(result["a"].commit, "commits")) <= 2
    shallow.git("fsck", "--strict")


def test_a_partial_clone_fetches_what_it_lacks_in_one_go(fleet, repo, tmp_path):
    for number in range(4):
        repo.commit({"version": str(number)})
    repo.git("config", "uploadpack.allowFilter", "true")
    partial = repo.clone(tmp_path / "partial", "--filter=blob:none")
    packs = partial.path / ".git/objects/pack"
    before = len(list(packs.glob("*.promisor")))
    run = fleet.submit(partial, agent("git show HEAD~3:version > first", id="a"))
    assert len(list(packs.glob("*.promisor"))) == before + 1
    assert partial.show(run.wait()["a"].commit, "first") == "0"


def test_a_partial_clone_is_measured_with_what_it_lacks(fleet, repo, tmp_path, monkeypatch):
    repo.commit({"data": random.Random(1).randbytes(20_000).hex()})
    repo.commit({"data": "small"})
    repo.git("config", "uploadpack.allowFilter", "true")
    monkeypatch.setattr("inspan.submit.repository_sender.MAX_BASE_BYTES", 10_000)
    with pytest.raises(InputError, match="the limit is"):
        fleet.submit(repo.clone(tmp_path / "partial", "--filter=blob:none"), agent())


def test_a_linked_worktree_starts_from_its_own_head(fleet, repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "side", tmp_path / "linked")
    Repo(tmp_path / "linked").commit({"side": "x"})
    result = fleet.run(tmp_path / "linked", agent("touch a", id="a"))
    assert repo.files(result["a"].branch) >= {"side", "a"}


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_repository_with_no_commit_gets_its_first(fleet, tmp_path, object_format):
    empty = Repo(tmp_path / "empty", {}, init=[f"--object-format={object_format}"])
    result = fleet.run(empty, agent("touch a; git status", id="a"), agent("touch b"), verify="git log")
    assert result.state == "done" and empty.files(result["a"].branch) == {"a", "b"}
    assert empty.branches() == {result["a"].branch}


def test_a_url_is_fetched_by_the_worker_and_delivered_to_the_cache(fleet, repo, tmp_path):
    repo.git("tag", "-a", "-m", "One", "v1")
    repo.commit({"later": "x"})
    [branch] = fleet.run(f"file://{repo.path}", agent("touch a"), base="v1", branch="work").branches
    assert repo.branches() == {"main"}
    repo.git("fetch", "-q", branch.delivered_in, "work:work")
    assert repo.files("work") == {".gitignore", "README.md", "a"}


@pytest.fixture
def with_submodule(repo, tmp_path):
    library = Repo(tmp_path / "library", {"lib.txt": "from the submodule"})
    repo.git(*LOCAL_SUBMODULES, "submodule", "add", "-q", "../library", "vendor/lib")
    repo.commit({})
    return library


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_submodule_can_be_read_by_agents_and_gates(fleet, repo, with_submodule, scheme):
    if not scheme:
        shutil.rmtree(with_submodule)
    reader = agent("cp vendor/lib/lib.txt seen; git status --porcelain > status", id="a")
    run = fleet.submit(f"{scheme}{repo.path}", reader, agent("touch b", needs="a"), verify="test -s vendor/lib/lib.txt")
    assert run.wait().state == "done"
    assert b"+from the submodule" in run.diff("a") and b"vendor" not in run.diff()


@pytest.mark.usefixtures("with_submodule")
def test_a_change_that_cannot_travel_fails_by_name_and_keeps_its_workspace(fleet, repo):
    result = fleet.run(
        repo,
        agent("echo edited > vendor/lib/lib.txt", id="edit"),
        agent("cd vendor/lib; echo edited > lib.txt; git commit -qam edit", id="commit"),
        agent("git init -q tools/new; echo edited > tools/new/file", id="nested"),
    )
    assert set(states(result).values()) == {"failed"}
    for name, problem, file in [
        ("edit", "vendor/lib is a submodule", "vendor/lib/lib.txt"),
        ("commit", "vendor/lib is a submodule", "vendor/lib/lib.txt"),
        ("nested", "tools/new is a nested repository", "tools/new/file"),
    ]:
        assert problem in result[name].reason
        assert Path(result[name].reason.rpartition(" in ")[2], file).read_text() == "edited\n"


def test_lfs_files_can_be_read_but_not_changed(fleet, repo):
    content = b"weights"
    oid = hashlib.sha256(content).hexdigest()
    stored = repo.path / ".git" / lfs_path(oid)
    stored.parent.mkdir(parents=True)
    stored.write_bytes(content)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
    repo.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "model.bin": pointer})
    result = fleet.run(
        repo,
        agent('status=$(git status --porcelain); echo "$(cat model.bin)[$status]" > seen; touch model.bin', id="read"),
        agent("echo other > model.bin", id="change"),
        agent("echo new > new.bin", id="add"),
        verify="grep -q weights model.bin",
    )
    assert repo.show(result["read"].commit, "seen") == "weights[]"
    assert repo.show(result["read"].commit, "model.bin") == pointer.strip()
    assert "model.bin is a Git LFS file" in result["change"].reason
    assert "new.bin is a Git LFS file" in result["add"].reason


def test_a_job_runs_on_the_history_of_five_thousand_real_files(fleet, tmp_path):
    repo = large_repo(tmp_path / "large")
    edits = {"celery": "celery/app/base.py", "attr": "attr/_make.py"}
    workstreams = [agent(f"git log -1 --format='# %s' -- {path} >> {path}", id=name) for name, path in edits.items()]
    result = fleet.run(repo, *workstreams, verify=f"{sys.executable} -m py_compile {' '.join(edits.values())}")
    assert all(it.verified for it in result.workstreams) and len(repo.files("main")) >= 5000
    assert repo.git("diff", "--name-only", "main", f"inspan/{result.run}").split() == sorted(edits.values())
    assert repo.show(f"inspan/{result.run}", edits["celery"]).endswith("# Add celery")


def test_line_ends_that_were_never_normalised_are_not_the_agents_work(fleet, repo):
    repo.commit({"old.txt": "one\r\n"})
    repo.write({".gitattributes": "* text eol=lf\n"})
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Add attributes")
    commit = fleet.run(repo, agent("touch a", id="a"))["a"].commit
    assert repo.git("diff", "--name-only", "main", commit) == "a"
