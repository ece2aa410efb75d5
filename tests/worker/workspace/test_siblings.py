"""What `workspace.read` names is where the user's checkout has it."""

import sys
from pathlib import Path

import pytest

from harness import Cluster, Repo, agent
from inspan_core.errors import UnfitError
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_worker.workspace.siblings import Siblings, named_paths

SOURCE = Source("app-1", "/code/apps/app", is_url=False)
SANDBOXES = ["off", "required"] if sys.platform == "linux" else ["off"]


@pytest.fixture(scope="module", params=SANDBOXES)
def workers(request, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("siblings"), INSPAN_SANDBOX=request.param)
    cluster.start_worker("mock")
    yield cluster
    cluster.close()


def project(folder, text):
    for name in ("apps/common", "libs/far", "apps/private"):
        (folder / name).mkdir(parents=True)
        (folder / name / "lib").write_text(f"{text}\n")
    return Repo(folder / "apps/app", {"service/README.md": "", ".gitignore": "*.log\n"})


@pytest.mark.parametrize(
    ("read", "ways"),
    [
        (["../common/", "../common/src"], {"../common": "/code/apps/common"}),
        (["/code/libs/far"], {"../../libs/far": "/code/libs/far"}),
        (["../../apps/common"], {"../../apps/common": "/code/apps/common"}),
        (["/opt/data", "/code/apps/app/data", "../app/data"], {}),
    ],
)
def test_each_path_near_the_checkout_gets_one_link(read, ways):
    assert Siblings.of(RunSettings(read=read), SOURCE).targets == {way: Path(path) for way, path in ways.items()}


def test_no_link_lies_outside_the_workspaces_own_folder(tmp_path):
    siblings = Siblings.of(RunSettings(read=["../a", "../../../../b"]), SOURCE)
    links = siblings.links(siblings.room_in(tmp_path) / "app")
    assert len(links) == 2 and all(tmp_path in link.parent.parents for link in links)


def test_a_url_has_no_sibling():
    with pytest.raises(UnfitError, match=r"\.\./common, but a URL has no checkout"):
        named_paths(["../common"], Path("/"), Source("app-1", "ssh://localhost/app", is_url=True))


def test_setup_agent_and_gates_of_each_repository_reach_its_own_siblings(workers, tmp_path):
    runs = {}
    for name in ("one", "two"):
        repo = project(tmp_path / name, name)
        read = "cat ../../common/lib ../../../libs/far/lib"
        workspace = {"read": ["../common", str(tmp_path / name / "libs/far")], "setup": f"{read} > setup.log"}
        work = agent(f"cat setup.log > seen; {read} >> seen", id="a")
        runs[name] = (
            repo,
            workers.submit(repo, work, dir="service", verify=f"{read} | cmp - setup.log", workspace=workspace),
        )
    for name, (repo, run) in runs.items():
        result = run.wait()["a"]
        assert result.verified and repo.show(result.commit, "service/seen").split() == [name] * 4


def test_a_later_run_finds_no_sibling_that_it_does_not_name(workers, tmp_path):
    repo = project(tmp_path, "text")
    workers.run(repo, agent("touch a"), workspace={"read": "../private"})
    gate = "test -e ../common/lib; test ! -e ../private"
    assert (
        workers.run(repo, agent(f"set -e; {gate}; touch a"), verify=gate, workspace={"read": "../common"}).state
        == "done"
    )


def test_naming_the_folder_above_shows_all_that_is_in_it(workers, tmp_path):
    repo = project(tmp_path, "text")
    gate = "test -e ../common/lib; test -e ../private/lib; test -e ../app/new"
    assert workers.run(repo, agent("touch new"), verify=gate, workspace={"read": ".."}).state == "done"


def test_a_worker_that_lacks_the_folder_names_it_before_any_agent_runs(workers, repo):
    result = workers.run(repo, agent("touch a", id="a"), workspace={"read": "../common"})["a"]
    assert f"../common, that is {repo.path.with_name('common')}, which the worker does not have" in result.reason
    assert result.answer is None


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs on Linux only")
def test_in_the_sandbox_a_sibling_is_read_only_and_opens_no_way_to_other_workspaces(user, tmp_path):
    for name in ("common", "out"):
        (tmp_path / name).mkdir()
    tries = "touch ../common/no ../out/made 2>/dev/null; ls ../inspan/ ../inspan/repos/*/ > seen"
    job = user.job(
        agent("touch first", id="first"),
        agent(tries, needs="first"),
        verify="true",
        workspace={"read": "..", "write": "../out"},
    )
    result = user.json("run", job, INSPAN_SANDBOX="required")["workstreams"][1]
    assert (tmp_path / "out/made").exists() and not (tmp_path / "common/no").exists()
    assert not {"redis", "landing-1"} & set(user.repo.show(result["commit"], "seen").split())
