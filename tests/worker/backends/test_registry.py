import json
import subprocess
import sys
from pathlib import Path

import pytest

from inspan_core.errors import InputError, UnfitError
from inspan_core.job.agent_options import AgentOptions
from inspan_worker import backends
from inspan_worker.backends.copilot import login as copilot_login
from runtimes import AGENTS, SDKS

OAUTH = json.dumps({"oauthAccount": {"emailAddress": "a@example.com"}})
BEDROCK = json.dumps({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}})


@pytest.fixture
def bare(tmp_path):
    return {"HOME": str(tmp_path), "PATH": str(AGENTS)}


def test_checking_every_backend_imports_no_sdk(environ):
    program = """
import os, sys
from inspan_worker import backends
for name in backends.names():
    backends.check(name, os.environ, agent_binary="codex")
print(sorted({"claude_agent_sdk", "copilot", "agent_framework", "litellm", "openai", "mcp"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=environ, text=True) == "[]\n"


def test_an_unknown_backend_leads_to_the_known_ones():
    with pytest.raises(InputError, match="Choose from: claude, copilot, microsoft, mini, codex, cli, mock"):
        backends.load("vercel")


def test_a_missing_sdk_comes_with_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", None)
    with pytest.raises(UnfitError, match=r"pip install 'inspan\[claude\]'"):
        backends.load("claude")


@pytest.mark.parametrize(
    ("backend", "binary", "variables", "files", "payer"),
    [
        ("claude", "", {"ANTHROPIC_API_KEY": "k"}, {".claude.json": OAUTH}, "ANTHROPIC_API_KEY"),
        ("claude", "", {}, {".claude.json": OAUTH}, "your Claude login"),
        ("claude", "", {}, {".claude/.credentials.json": "{}"}, "your Claude login"),
        ("claude", "", {}, {".claude/settings.json": BEDROCK}, "your Amazon Bedrock account"),
        ("claude", "", {"CLAUDE_CODE_USE_VERTEX": "1"}, {}, "your Google Vertex AI account"),
        ("copilot", "", {"GH_TOKEN": "t"}, {}, "GH_TOKEN"),
        ("copilot", "", {}, {".config/gh/hosts.yml": "github.com:\n  user: a"}, "your gh login"),
        ("copilot", "", {}, {".copilot/config.json": '// note\n{"loggedInUsers": [{}]}'}, "your Copilot login"),
        ("cli", "codex", {}, {".codex/auth.json": "{}"}, "your Codex login"),
        ("cli", "/bin/sh", {}, {}, "sh's own login"),
        ("mini", "", {"ANTHROPIC_API_KEY": "k"}, {}, "ANTHROPIC_API_KEY"),
        ("mini", "", {"MINI_MODEL": "openrouter/a/b", "OPENROUTER_API_KEY": "k"}, {}, "OPENROUTER_API_KEY"),
        ("mini", "", {"MINI_MODEL": "bedrock/some-model"}, {}, "your bedrock login"),
        ("mini", "", {"MINI_MODEL": "local", "OPENAI_BASE_URL": "u"}, {}, "the provider at OPENAI_BASE_URL"),
        ("microsoft", "", {"OPENAI_API_KEY": "k"}, {}, "OPENAI_API_KEY"),
    ],
)
def test_a_check_says_which_login_pays(backend, binary, variables, files, payer, bare, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert backends.check(backend, bare | variables, agent_binary=binary).label == payer


@pytest.mark.parametrize(
    ("backend", "binary", "variables", "fix"),
    [
        ("claude", "", {}, "set ANTHROPIC_API_KEY"),
        ("copilot", "", {}, "gh auth login"),
        ("copilot", "", {"PATH": ""}, "download-runtime"),
        ("copilot", "", {"COPILOT_CLI_PATH": "/nowhere"}, "not an executable"),
        ("copilot", "", {"COPILOT_PROVIDER_BASE_URL": "u"}, "Set COPILOT_MODEL"),
        ("microsoft", "", {}, "MICROSOFT_AGENT_MODEL"),
        ("mini", "", {"MINI_MODEL": "claude-sonnet-5", "OPENAI_API_KEY": "k"}, "Set ANTHROPIC_API_KEY"),
        ("cli", "codex", {}, "codex login"),
        ("cli", "aider", {}, "'aider' is not an executable on PATH"),
    ],
)
def test_a_check_names_what_is_missing_with_its_fix(backend, binary, variables, fix, bare):
    with pytest.raises(UnfitError, match=fix):
        backends.check(backend, bare | variables, agent_binary=binary)


@pytest.mark.parametrize("backend", SDKS)
async def test_no_shell_sees_another_backends_key(backend, model, environ, turn, work):
    environ |= {"AWS_SECRET_ACCESS_KEY": "k", "GH_TOKEN": "k", "CLAUDE_CODE_SSE_PORT": "1"}
    model.add("", [{"shell": "env > seen"}, {"say": "Done."}])
    await turn(backend)
    seen = {line.partition("=")[0] for line in Path(work, "seen").read_text().splitlines()}
    assert "COLOUR" in seen
    assert not seen & {"AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "CLAUDE_CODE_SSE_PORT", "OPENAI_API_KEY"}


@pytest.mark.parametrize(
    ("backend", "options", "also"),
    [
        ("claude", {"script": [{"say": "x"}]}, []),
        ("mock", {"provider_options": {"a": 1}}, []),
        ("cli", {"builtin_tools": []}, []),
        ("cli", {"mcp_servers": {"a": {"command": "a"}}}, []),
        ("cli", {"instructions_mode": "replace"}, []),
        ("cli", {"retries": 9}, []),
        ("cli", {}, ["max_turns"]),
    ],
)
def test_an_option_that_a_backend_cannot_honour_is_refused(backend, options, also):
    with pytest.raises(InputError, match=f"The {backend} backend cannot honour {[*options, *also][0]}"):
        backends.check_options(backend, AgentOptions(**options), also)


async def test_a_github_token_goes_to_copilot_under_the_name_that_its_shell_does_not_see(bare, model, turn, work):
    env = copilot_login.find_login(bare | {"GH_TOKEN": "github-dummy"}).env
    model.add("", [{"shell": "env > seen"}])
    await turn("copilot", env=env)
    assert "github-dummy" in env.values() and "github-dummy" not in (work / "seen").read_text()
