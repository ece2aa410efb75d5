"""`workspace.setup_inputs`: when setup is skipped, a gate finds what it would after setup in a fresh clone."""

import os
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest

from harness import Cluster, Repo, agent, clean_env, wait_for
from inspan import Job
from inspan.submit.setup_inputs import notices
from inspan.submit.submission import Submission
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.amendment import Amendment
from inspan_core.ledger.lease import Lease, Leaseholder
from inspan_core.run.gate import Gate
from inspan_core.run.run_settings import RunSettings
from inspan_core.settings import Settings
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace
from waiting import wait_until

FILES = {"lock": "1\n", "a/lock": "1\n", "src/code": "1\n", ".gitignore": "deps/\n"}
INSTALL = "echo installing; mkdir -p deps/lib; cat lock > deps/lib/one; echo made > generated"
IS_FRESH = 'test "$(find deps -type f)" = deps/lib/one && cmp lock deps/lib/one && grep -x made generated'


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run that no worker serves. It gives workspaces their repository."""
    folder = tmp_path_factory.mktemp("stored")
    cluster = Cluster(folder)
    yield cluster.submit(Repo(folder / "project", FILES), agent()).record
    cluster.close()


class Machine:
    """Uses its workspaces as an attempt or a clean checkout does."""

    def __init__(self, folder, stored):
        self.host = Host(Settings(folder / "inspan"), clean_env(folder / "home"), [], is_sandboxed=False)
        self.branch = stored.read().branches[0].branch
        self.cache = GitCache(folder / "inspan", self.branch.source, stored.blobs)
        self.cache.require(self.branch.start)
        self.held = HeldLease(Lease(Leaseholder(stored.ledger, "w", 30), stored.id, "branch", "1"), self.host.loop)
        self.settings = RunSettings(setup=INSTALL, setup_inputs=["**/lock"])
        self.heard = ""

    def configure(self, **settings):
        self.settings = replace(self.settings, **settings)

    def tree_with(self, files):
        git = self.cache.git.using(GIT_INDEX_FILE=self.cache.folder / "test.index")
        git("read-tree", self.branch.start)
        for name, text in files.items():
            blob = git("hash-object", "-w", "--stdin", stdin=(text or "").encode())
            git("update-index", "--index-info", stdin=f"{0 if text is None else 100644} {blob}\t{name}\n".encode())
        return git("write-tree")

    @contextmanager
    def opened(self, files=None, listen=None):
        with Workspace.borrowed(self.cache, "landing", self.branch, self.settings) as workspace:
            workspace.reset(self.tree_with(files) if files else self.branch.start, self.branch.start)
            with Shell.open(self.host, self.settings, workspace, {"INSPAN_RUN": os.urandom(4).hex()}) as shell:
                masker = Masker(["sk-0123456789"])
                yield GateRunner(self.held, shell, masker, self.settings.setup, 60, lambda _: None, listen)

    def installs(self, gate=IS_FRESH, *, files=None, folders=("",)):
        """Return whether setup ran. The gate has to be green."""
        heard = []
        with self.opened(files, heard.append) as runner:
            assert runner.set_up("", folders) is None
            run = runner.run("", Gate(gate))
        assert run.is_green, run.output
        self.heard = "".join(heard)
        return "installing" in self.heard


@pytest.fixture
def machine(tmp_path, stored):
    machine = Machine(tmp_path, stored)
    yield machine
    loop = machine.host.loop
    loop.call_soon_threadsafe(loop.stop)
    wait_until(lambda: not loop.is_running())
    loop.close()


@pytest.mark.parametrize("keep", [[], ["deps"]])
def test_setup_is_skipped_and_what_was_added_to_its_files_is_gone(machine, keep):
    machine.configure(keep=keep)
    assert machine.installs("mkdir deps/left-pad; touch deps/left-pad/index deps/lib/two")
    assert not machine.installs(files={"src/code": "2\n"})
    assert not machine.installs()


@pytest.mark.parametrize(
    "damage",
    [
        "rm -r deps",
        "rm deps/lib/one",
        "cp -p deps/lib/one old; echo 2 > deps/lib/one; touch -r old deps/lib/one; touch deps/left-pad",
        "echo mode > generated",
        "mv deps elsewhere; ln -s elsewhere deps",
    ],
)
def test_setup_runs_afresh_after_its_files_were_changed_even_if_they_are_kept(machine, damage):
    machine.configure(keep=["deps"])
    machine.installs(damage)
    assert machine.installs()


@pytest.mark.parametrize("files", [{"lock": "2\n"}, {"b/lock": "1\n"}, {"a/lock": None}, {"generated": "tracked"}])
def test_setup_runs_again_on_other_inputs_or_where_a_tracked_file_is_in_the_way(machine, files):
    machine.installs()
    assert machine.installs(files=files)


@pytest.mark.parametrize(
    ("more", "files"), [("cat src/code", {"src/code": "2\n"}), ("(cd src; echo 1 > code)", {"src/code": "2\n"})]
)
def test_a_file_that_setup_names_or_rewrites_is_an_input(machine, more, files):
    machine.configure(setup=f"{INSTALL}; {more}")
    assert [machine.installs(), machine.installs(), machine.installs(files=files)] == [True, False, True]


def test_setup_runs_again_in_another_environment(machine):
    machine.installs()
    machine.host.environ["NPM_CONFIG_REGISTRY"] = "http://127.0.0.1:1"
    assert machine.installs()


def test_setup_runs_again_with_another_copied_file(machine, stored):
    key = machine.branch.source.key
    machine.configure(copies={key: {"deps/.env": 0o600}})
    ran = []
    for content in (b"A=1", b"A=1", b"A=2"):
        amendment = Amendment(stored)
        amendment.store_files({f"{key}/deps/.env": content})
        amendment.commit()
        ran.append(machine.installs("test -e deps/.env -a -e deps/lib/one"))
    assert ran == [True, False, True]


def test_setup_runs_again_after_another_job(machine):
    machine.installs()
    machine.configure(setup="", setup_inputs=[])
    machine.installs("test ! -e deps")
    machine.configure(setup=INSTALL, setup_inputs=["**/lock"])
    assert machine.installs()


def test_a_use_without_setup_finds_a_fresh_clone_and_costs_no_setup(machine):
    machine.installs()
    machine.installs("test ! -e deps && mkdir deps && touch deps/other", folders=[])
    assert not machine.installs()


def test_setup_runs_again_after_it_failed(machine, tmp_path):
    machine.configure(setup=f"{INSTALL}; mkdir {tmp_path}/tried && exit 1; true")
    with machine.opened() as runner:
        assert runner.set_up("", [""]).status == "setup_failed"
    assert machine.installs()


def test_setup_runs_again_in_a_workspace_that_was_retired_or_discarded(machine):
    machine.installs()
    with machine.opened() as runner:
        folder = runner.shell.workspace.folder
        runner.shell.workspace.retire("kept")
    assert machine.installs()
    (folder / "in-use").touch()
    assert machine.installs()


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ("echo 2 > src/code", "changes src/code"),
        ("git config merge.ours.driver true", "changes .git/config"),
        ("git tag made", "changes .git/refs/tags/made"),
        ("sleep 600 &", "leaves a process running"),
    ],
)
def test_setup_is_not_skipped_if_a_reset_undoes_it(machine, more, why):
    machine.configure(setup=f"{INSTALL}; {more}")
    machine.installs()
    assert machine.installs() and why in machine.heard


def test_setup_is_not_skipped_where_no_file_matches(machine):
    machine.configure(setup_inputs=["lokc"])
    machine.installs()
    assert machine.installs()


def test_installing_hooks_and_linking_from_a_store_do_not_make_setup_run_again(machine, tmp_path):
    (tmp_path / "store").write_text("1\n")
    machine.configure(setup=f"{INSTALL}; git config core.hooksPath .husky/_; ln -f {tmp_path}/store deps/lib/one")
    machine.installs()
    os.link(tmp_path / "store", tmp_path / "in-another-workspace")
    assert not machine.installs()


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs on Linux only")
@pytest.mark.parametrize(("more", "runs_again"), [("true", False), ("echo 1 > ~/tool", True)])
def test_in_the_sandbox_setup_runs_again_if_it_wrote_to_the_home_directory(machine, more, runs_again):
    machine.host.is_sandboxed = True
    machine.configure(setup=f"{INSTALL}; {more}")
    machine.installs()
    assert machine.installs() == runs_again


def test_each_folder_has_its_own_setup(machine):
    in_a = {"gate": f"test ! -e deps && cd a && {IS_FRESH}", "folders": ["a"]}
    ran = [machine.installs(), machine.installs(**in_a), machine.installs(), machine.installs(**in_a)]
    assert ran == [True, True, False, False]


def test_nothing_is_taken_from_behind_a_link(machine, tmp_path):
    machine.installs(f"mv a {tmp_path}/a; ln -s {tmp_path}/a a", folders=["a"])
    assert machine.installs("true", folders=["a"]) and (tmp_path / "a/deps/lib/one").exists()


def test_kept_paths_outlast_new_inputs_and_a_gates_cache_is_not_setups(machine):
    machine.configure(keep=["deps", "cache"], setup=f"{INSTALL}; echo >> deps/runs")
    machine.installs("echo 1 > cache")
    machine.installs("test $(wc -l < deps/runs) = 2 && echo 2 >> cache", files={"lock": "2\n"})
    assert not machine.installs("grep 2 cache", files={"lock": "2\n"})


def test_a_free_workspace_that_has_been_set_up_is_preferred(machine):
    with machine.opened():
        machine.installs()
    assert not machine.installs()


def test_a_gate_is_heard_while_it_runs(machine, tmp_path):
    heard = []

    def listen(text):
        heard.append(text)
        (tmp_path / "heard").touch()

    with machine.opened(listen=listen) as runner:
        runner.run("", Gate(rf"printf 'key sk-01\033[1m'; {wait_for(tmp_path / 'heard')}; printf '23456789 end'"))
    assert (heard[0], "".join(heard)) == ("key ", "key *** end")


def test_a_chain_of_workstreams_is_set_up_once_for_its_agents(fleet, repo):
    repo.commit(FILES)
    first = agent("cp deps/stamp first; touch deps/left-pad", id="first")
    second = agent("cp deps/stamp second; test ! -e deps/left-pad || touch polluted", id="second", needs="first")
    workspace = {"setup": "mkdir deps; echo $$ > deps/stamp; touch generated", "setup_inputs": "lock"}
    result = fleet.run(repo, first, second, workspace=workspace, verify="test -e deps/stamp -a -e generated")["second"]
    assert result.verified and repo.files(result.branch) - repo.files("main") == {"first", "second"}
    assert repo.show(result.branch, "first") == repo.show(result.branch, "second")


def test_submit_tells_of_a_glob_that_matches_nothing(repo):
    repo.commit({"web/yarn.lock": ""})
    job = Job(repo=repo, workstreams=[agent()], workspace={"setup": "yarn", "setup_inputs": "yarn.lock"})
    assert "no committed file matches yarn.lock. Did you mean 'web/yarn.lock'?" in Submission(job).notices[-1]


def test_submit_tells_of_a_lock_file_that_is_left_out():
    [notice] = notices(["web/package.json"], {"web/package.json", "web/yarn.lock", "yarn.lock"})
    assert "leaves out web/yarn.lock." in notice
