"""Login and BackendInfo: what is decided by their fields, and never by a label or a name."""

import json
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import pytest

from inspan_worker import backends
from inspan_worker.backends import registry
from inspan_worker.backends.claude import login as claude_login
from inspan_worker.backends.codex import login as codex_login
from inspan_worker.backends.copilot import login as copilot_login
from inspan_worker.backends.protocol import Hooks
from inspan_worker.login import Login
from inspan_worker.sandbox.layout import Layout
from inspan_worker.sandbox.sandbox import Mount, Sandbox
from runtimes import AGENTS


@pytest.fixture
def bare(tmp_path):
    (tmp_path / "home").mkdir()
    return {"HOME": str(tmp_path / "home"), "PATH": str(AGENTS)}


@pytest.fixture
def mounts(bare, tmp_path):
    """Return what a login adds to a sandbox in which the home directory is hidden."""

    def of(login):
        layout = Layout(bare, tmp_path / "private", read=[], write=[])
        return layout.for_login(Sandbox("bwrap", (Mount(Path(bare["HOME"]), "hidden"),)), login).mounts

    return of


@pytest.fixture
def plugin(monkeypatch):
    def install(backend_type):
        monkeypatch.setattr(json, "AcmeBackend", backend_type, raising=False)
        entry_points = EntryPoints([EntryPoint("acme", "json:AcmeBackend", "inspan.backends")])
        monkeypatch.setattr(registry, "_plugins", lambda: entry_points)

    return install


@pytest.mark.parametrize(
    ("module", "binary", "file"),
    [
        (claude_login, "claude", ".claude/.credentials.json"),
        (copilot_login, "copilot", ".copilot/config.json"),
        (codex_login, "codex", ".codex/auth.json"),
    ],
)
def test_a_reworded_login_is_still_a_subscription_with_the_same_mounts(module, binary, file, bare, mounts, monkeypatch):
    token_file = Path(bare["HOME"], file)
    token_file.parent.mkdir()
    token_file.write_text('{"loggedInUsers": [{}]}')
    before = backends.check("cli", bare, agent_binary=binary)
    monkeypatch.setattr(module, "LOGGED_IN", "an account")
    after = backends.check("cli", bare, agent_binary=binary)
    assert after == replace(before, label="an account")
    assert after.kind == "subscription"
    assert set(mounts(after)) == set(mounts(before))
    assert Mount(token_file.parent, "write") in mounts(after)


def test_a_key_that_is_worded_like_a_login_gets_no_writable_folder(bare, mounts):
    folder = Path(bare["HOME"], ".claude")
    folder.mkdir()
    login = backends.check("claude", bare | {"ANTHROPIC_API_KEY": "dummy"})
    assert Mount(folder, "write") not in mounts(replace(login, label="your Claude login"))


@pytest.mark.parametrize(
    ("kind", "label", "is_api_equivalent"), [("subscription", "a key", True), ("key", "your Claude login", False)]
)
def test_a_cost_is_api_equivalent_by_the_logins_kind(kind, label, is_api_equivalent, user, tmp_path):
    package = tmp_path / "plugins"
    (package / "acme-1.dist-info").mkdir(parents=True)
    (package / "acme-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (package / "acme-1.dist-info/entry_points.txt").write_text("[inspan.backends]\nacme = acme:Acme\n")
    (package / "acme.py").write_text(f"""
from inspan_worker.backends import BackendInfo
from inspan_worker.backends.mock.mock import Mock
from inspan_worker.login import Login

class Acme(Mock):
    info = BackendInfo(login=lambda *_: Login({kind!r}, {label!r}))
""")
    job = user.job({"task": "Say hello.", "repo": "none", "backend": "acme"})
    result = json.loads(user.inspan("run", job, "--json", PYTHONPATH=str(package)).stdout)
    assert result["workstreams"][0]["api_equivalent"] is is_api_equivalent


@pytest.mark.parametrize("backend", ["claude", "copilot"])
async def test_refusing_every_call_ourselves_is_not_the_runtime_denying_its_tools(backend, model, turn):
    model.add("", [{"shell": "touch made"}, {"say": "I may not."}])
    events = await turn(backend, hooks=Hooks(on_permission=lambda call: False))
    assert events[-1].answer == "I may not."


def test_every_runtimes_token_files_are_secret_whatever_the_login(bare):
    files = backends.secret_files(bare | {"CODEX_HOME": "/elsewhere"})
    usual = ".claude/.credentials.json .claude.json .codex/auth.json .copilot/config.json .config/gh/hosts.yml"
    usual += " .gemini/oauth_creds.json .gemini/gemini-credentials.json .qwen/oauth_creds.json"
    usual += " .local/share/opencode/auth.json .config/goose/secrets.yaml"
    assert set(files) == {Path("/elsewhere/auth.json"), *(Path(bare["HOME"], name) for name in usual.split())}


def test_a_plugins_secret_files_join_them(bare, plugin):
    class Acme:
        info = backends.BackendInfo(login=lambda *_: Login("key", "a file", secret_files=(Path("/acme/token"),)))

    plugin(Acme)
    assert Path("/acme/token") in backends.secret_files(bare, ["acme"])


def test_a_plugin_without_an_info_is_described_by_its_members(bare, plugin):
    class Acme:
        features = ("tools",)
        prompt_template = "Be brief. $instructions"

        @staticmethod
        def login(environ, agent_binary, model):
            return "ACME_KEY"

    plugin(Acme)
    assert backends.check("acme", bare) == Login("own", "ACME_KEY")
    assert backends.features("acme") == {"tools"}
    assert backends.info("acme").template() == Acme.prompt_template


@pytest.mark.parametrize(
    ("binary", "backend"),
    [("", "claude"), ("claude", "claude"), ("copilot", "copilot"), ("codex", "cli"), ("/opt/claude", "cli")],
)
def test_the_default_backend_follows_the_agent_binary(binary, backend):
    assert backends.default_for(binary) == backend


@pytest.mark.parametrize(
    ("backend", "binary", "understands"),
    [("claude", "codex", True), ("cli", "my-claude", True), ("cli", "codex", False), ("mini", "claude", False)],
)
def test_claudes_aliases_are_models_only_where_claude_runs(backend, binary, understands):
    assert backends.understands_model(backend, binary, "sonnet") is understands
