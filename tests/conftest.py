import os
import signal

import pytest

import leaks
import runtimes
from github_server import GitHub
from harness import Cluster, Repo, User, clean_env, require_no_warnings
from inspan.testing import ScriptedModel


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path_factory, monkeypatch):
    """No test sees the logins, git config or inspan settings of whoever runs it."""
    for name in [name for name in os.environ if name.startswith(("INSPAN_", "AMPLIHACK_", "GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", clean_env(tmp_path_factory.mktemp("home"))["HOME"])


@pytest.fixture(autouse=True)
def no_process_is_left(tmp_path):
    yield
    leaks.require_none(tmp_path)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project", {"README.md": "A project.\n", ".gitignore": "build/\n*.log\n"})


@pytest.fixture
def origin(repo, tmp_path):
    origin = repo.clone(tmp_path / "origin.git", "--bare")
    repo.git("remote", "add", "origin", origin.path)
    repo.git("fetch", "-q", "origin")
    return origin


@pytest.fixture
def github(repo, tmp_path, monkeypatch):
    """A GitHub that is the origin of `repo`, for this process and for `user`."""
    github = GitHub(tmp_path / "github", repo)
    for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    for name, value in github.with_path(os.environ["PATH"]).items():
        monkeypatch.setenv(name, value)
    yield github
    github.close()


@pytest.fixture
def user(tmp_path, repo, request):
    """A user in local mode."""
    user = User(tmp_path, repo)
    if "github" in request.fixturenames:
        user.env |= request.getfixturevalue("github").with_path(user.env["PATH"])
    yield user
    if (tmp_path / "inspan" / "redis").exists():
        user.inspan("down", INSPAN_URL="")
    require_no_warnings(tmp_path)


@pytest.fixture
def cluster(tmp_path):
    """A Redis of the test's own, with no worker yet."""
    cluster = Cluster(tmp_path / "cluster")
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("shared"), WORKER_SECRET="not-for-agents", NODE_ENV="test")
    cluster.start_worker("mock", "cli", slots=40)
    yield cluster
    cluster.close()


@pytest.fixture
def fleet(shared_cluster):
    """A standing worker for the `mock` and `cli` backends, shared between tests. Each must leave it idle."""
    yield shared_cluster
    shared_cluster.require_idle()


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="session")
def sdk_cluster(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("sdks")
    cluster = Cluster(
        folder, **runtimes.environ(model, folder / "home"), WORKER_SECRET="not-for-agents", INSPAN_SANDBOX="required"
    )
    cluster.start_worker()
    yield cluster
    cluster.close()


@pytest.fixture
def sdks(sdk_cluster):
    """A sandboxed worker for every backend, whose SDKs and CLIs talk to the scripted model. It must be left idle."""
    yield sdk_cluster
    sdk_cluster.require_idle()
