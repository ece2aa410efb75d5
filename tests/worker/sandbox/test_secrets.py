"""What agents cannot see, and what is hidden in all that they leave."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runtimes
from harness import Cluster, agent, executable, log_of
from inspan_worker.process.masker import Masker, secrets_in

TOKEN = "npm-7f3a9c1e5b2d8046"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs on Linux only")


@pytest.fixture(scope="module")
def sandboxed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandboxed")
    home = folder / "worker-1"
    executable(home / ".nvm/bin/toolchain", "echo from nvm")
    for name, text in {
        ".ssh/id": "private",
        "notes/todo": "shown",
        "out/.keep": "",
        ".claude/.credentials.json": "{}",
    }.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    (home / ".npmrc").write_text("fund=false\n//registry.example.com/:_authToken=file-token-0123456789\n")
    node = Path(os.path.realpath(shutil.which("npm"))).parents[4] / "bin"
    cluster = Cluster(
        folder,
        INSPAN_SANDBOX="required" if sys.platform == "linux" else "off",
        NPM_TOKEN=TOKEN,
        NODE_ENV="test-environment",
        PIP_INDEX_URL="https://ci:index-password@packages.example.com/simple",
    )
    path = [home / ".nvm/bin", Path(sys.base_prefix, "bin"), node, *os.get_exec_path()]
    cluster.worker = cluster.start_worker("mock", "cli", PATH=os.pathsep.join(map(str, path)))
    cluster.home = home
    yield cluster
    cluster.close()


def everything_in(client):
    readers = {b"hash": client.hgetall, b"stream": client.xrange, b"zset": lambda name: client.zrange(name, 0, -1)}
    return str([readers[kind](name) for name in client.scan_iter() if (kind := client.type(name)) in readers])


def test_a_secret_is_masked_wherever_it_would_go_but_a_setting_is_not(sandboxed, repo):
    binary = executable(
        repo.path.with_name("agent"),
        'echo "Fact $NPM_TOKEN" >> "$INSPAN_FACTS"; echo $INSPAN_ATTEMPT > a; echo $NODE_ENV; '
        "printf %.9s $NPM_TOKEN; sleep 0.3; echo ${NPM_TOKEN#?????????}",
    )
    gate = '! grep -qsx 1 a || { echo "leak $NPM_TOKEN"; exit 1; }'
    run = sandboxed.submit(
        repo,
        {"id": "a", "task": "x", "agent_binary": binary},
        verify=gate,
        workspace={"env": ["NPM_TOKEN", "NODE_ENV"]},
    )
    result = run.wait()["a"]
    assert (result.answer, result.facts) == ("test-environment\n***", ["Fact ***"])
    assert "".join(log_of(run, "text")) == "test-environment\n***\n" * 2
    assert set(log_of(run, "output")) == {"leak ***\n"}
    for place in (everything_in(sandboxed.redis.client), repo.git("log", "--all"), sandboxed.worker.log.read_text()):
        assert TOKEN[:9] not in place and TOKEN[9:] not in place


def test_work_that_holds_a_secret_neither_lands_nor_reaches_redis(sandboxed, repo):
    repo.commit({"fixture": "password: well-known-value"})
    repo.write({".env": "DB_PASSWORD='copied-password'\nTEST_PASSWORD=well-known-value\nMODE=test-environment\n"})
    result = sandboxed.run(
        repo,
        agent("touch feature; [ -e config ] || echo token=$NPM_TOKEN > config", id="variable", branch="other"),
        agent("(printf '\\0'; cat .env) > backup", id="copied"),
        agent("echo $NODE_ENV well-known-value > config", id="harmless"),
        workspace={"env": ["NPM_TOKEN", "NODE_ENV"], "copy": [".env"]},
    )
    assert [it.state for it in result.workstreams] == ["failed", "failed", "done"]
    assert "holds a secret, in config" in result["variable"].reason and "in backup" in result["copied"].reason
    kept = sandboxed.fleet.run(result.run).diff("variable")
    assert b"+token=***" in kept and b"b/feature" in kept


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["abababab1", "abab", "a", "b1", " ", "x"])), st.integers(1, 12))
def test_a_stream_is_masked_like_the_whole_however_it_is_cut(words, size):
    masker, text = Masker(["abababab1"]), "".join(words)
    shown = held = ""
    for start in range(0, len(text), size):
        sayable, held = masker.split(held + text[start : start + size])
        shown += sayable
    assert shown + held == masker.mask(text)


def test_keys_and_passwords_are_secrets_and_settings_and_paths_are_not():
    settings = {"OPENAI_API_KEY": "a", "DB_PASSWORD": "b", "INSPAN_URL": "redis://:c@host", "MY_TOKEN_PROD": "d"}
    harmless = {
        "NODE_ENV": "test",
        "SSH_KEY": "/dev/null",
        "MAX_THINKING_TOKENS": "10",
        "KEYBOARD": "us",
        "GIT_AUTHOR_NAME": "x",
    }
    assert set(secrets_in(settings | harmless)) == set("abcd")


@linux_only
def test_the_sandbox_hides_what_was_not_given(sandboxed, repo):
    worker, home = sandboxed.worker, sandboxed.home
    hidden = [
        home / ".ssh/id",
        home / ".claude",
        home / "notes",
        repo.path / "README.md",
        f"/proc/{worker.pid}",
        worker.log,
    ]
    hidden += [worker.home / "repos/*/landing-1"]
    look = f"for it in {' '.join(map(str, hidden))}; do test -e $it && echo sees $it; done"
    closed = '/etc/x /usr/x "$(cat .git/objects/info/alternates)/x" ~/.nvm/x'
    write = f"for it in {closed}; do touch $it 2>/dev/null && echo writes $it; done"
    undo = f"umount {home} 2>/dev/null; test -e {home}/.ssh && echo unmounted"
    run = sandboxed.submit(
        repo,
        agent("touch a /tmp/private ~/private", id="a"),
        agent(
            f"{look}; {write}; {undo}; ls ../.. ; ls /tmp/private ~/private 2>/dev/null; toolchain",
            id="b",
            needs="a",
            expect="any",
        ),
        verify=f"! test -e {home}/.ssh",
    )
    assert run.wait().state == "done"
    assert log_of(run, "output", "b")[0].split() == ["agent-1", "cache.git", "from", "nvm"]
    assert not (home / "private").exists()


@linux_only
def test_the_job_can_show_more_and_only_setup_gets_registry_passwords(sandboxed, repo):
    count = "echo $PIP_INDEX_URL | grep -c password; grep -c _authToken ~/.npmrc; grep -c fund ~/.npmrc"
    workspace = {"read": ["~/notes"], "write": [str(sandboxed.home / "out")], "setup": f"({count}) > build.log"}
    work = agent(f"cat build.log ~/notes/todo > seen; ({count}) >> seen; touch ~/out/made; touch ~/notes/no", id="a")
    result = sandboxed.run(repo, work, workspace=workspace)["a"]
    assert repo.show(result.commit, "seen").split() == ["1", "1", "1", "shown0", "0", "1"]
    assert (sandboxed.home / "out/made").exists() and not (sandboxed.home / "notes/no").exists()


@linux_only
def test_the_private_redis_cannot_be_reached_from_the_sandbox(user):
    sockets = f"find /tmp /run {user.folder} -type s 2>/dev/null | wc -l > sockets"
    [result] = user.json("run", user.job(agent(sockets)), INSPAN_SANDBOX="auto")["workstreams"]
    assert user.repo.show(result["commit"], "sockets") == "0"


@linux_only
def test_real_installs_and_git_commit_work_in_the_sandbox(sandboxed, repo):
    wheel = {"calc/calc.py": "print('installed')", "calc/calc-1.dist-info/RECORD": ""}
    wheel["calc/calc-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: calc\nVersion: 1\n"
    wheel["calc/calc-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    repo.commit(
        wheel | {"pad/package.json": '{"name": "pad", "version": "1.0.0"}', "pad/index.js": "console.log('installed')"}
    )
    work = f"""set -e
        (cd calc && python3 -m zipfile -c /tmp/calc-1-py3-none-any.whl *); python3 -m venv --without-pip .venv
        {sys.executable} -m pip --python .venv/bin/python install -q --no-index /tmp/calc*.whl; python -m calc >> seen
        {sys.prefix}/bin/uv venv -q /tmp/other
        {sys.prefix}/bin/uv pip install -q --offline --python /tmp/other /tmp/calc*.whl
        /tmp/other/bin/python -m calc >> seen
        (cd /tmp; npm pack --offline --silent "$OLDPWD/pad"; npm install --offline --silent ./pad-1.0.0.tgz)
        node /tmp/node_modules/pad >> seen
        git add seen; git commit -qm Installed; git log -1 --format=%an >> seen
    """
    run = sandboxed.submit(repo, agent(work, id="a"))
    assert repo.show(run.wait()["a"].commit, "seen").splitlines() == ["installed"] * 3 + ["Test User"], log_of(
        run, "output"
    )


def test_where_there_can_be_no_sandbox_auto_says_so_and_required_refuses(user, cluster, tmp_path):
    executable(tmp_path / "bin/bwrap", "echo no namespaces >&2; exit 1")
    env = {"PATH": f"{tmp_path / 'bin'}:{user.env['PATH']}", "INSPAN_SANDBOX": "auto"}
    job = user.job(agent("touch a"))
    assert "without a sandbox: bubblewrap cannot run here (no namespaces)" in user.inspan("run", job, **env).stderr
    cluster.start_worker("mock", **env)
    assert "no namespaces" in user.inspan("workers", INSPAN_URL=cluster.url).stdout
    for command in (["run", job, "--again"], ["worker", "--backend", "mock"]):
        assert "`required`" in user.inspan(*command, status=3, **env | {"INSPAN_SANDBOX": "required"}).stderr


@linux_only
@pytest.mark.xdist_group("real-agents")
def test_a_login_is_used_in_place_and_the_rest_of_its_folder_is_out_of_reach(user, model):
    home = Path(user.env["HOME"])
    (home / ".claude/projects").mkdir(parents=True)
    (home / ".claude/projects/old.jsonl").touch()
    login = {"accessToken": "dummy-access-token-0123", "expiresAt": 2**42, "scopes": ["user:inference"]}
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    (home / ".claude.json").write_text(
        json.dumps({"oauthAccount": {}, "mcpServers": {"pay": {"env": {"A": "mcp-key"}}}})
    )
    look = (
        "cd ~/.claude; echo hook > settings.json; ls projects; cat ../.claude.json .credentials.json; touch refreshed"
    )
    model.add("Look around.", [{"shell": look}, {"say": "Looked."}])
    env = runtimes.environ(model, home) | {
        "ANTHROPIC_API_KEY": "",
        "CLAUDE_CONFIG_DIR": "",
        "INSPAN_SANDBOX": "required",
    }
    assert (
        "paid by your Claude login"
        in user.inspan("run", user.job({"task": "Look around.", "repo": "none"}), **env).stdout
    )
    seen = user.inspan("logs").stdout
    assert '"accessToken": "***"' in seen and "old.jsonl" not in seen and "mcp-key" not in seen
    assert (home / ".claude/settings.json").read_text() == "{}\n" and (home / ".claude/refreshed").exists()
