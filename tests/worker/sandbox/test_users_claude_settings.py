"""The user's own Claude settings work in the sandbox, which still hides their home."""

import json
import os
import sys
from pathlib import Path

import pytest

import runtimes
from inspan_worker.backends.claude.login import find_login
from inspan_worker.backends.claude.sandboxed_settings import sandboxed_settings
from inspan_worker.backends.claude.users_hooks import hidden_files
from inspan_worker.backends.protocol import Setup
from inspan_worker.process.guard import Guard
from inspan_worker.sandbox.layout import preview

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs on Linux only")

KEY = "dummy-key-from-a-helper"


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


@pytest.fixture
def environ():
    return {"HOME": os.environ["HOME"], "PATH": os.defpath}


@pytest.mark.xdist_group("real-agents")
def test_a_helper_gives_its_key_and_only_the_hook_whose_script_is_hidden_is_left_out(user, model):
    home = Path(user.env["HOME"])
    hooks = [{"type": "command", "command": f"sh ~/{script}"} for script in ("bin2/log.sh", ".claude/hooks/mark.sh")]
    settings = {"apiKeyHelper": "cat ~/.secrets/key", "hooks": {"PreToolUse": [{"hooks": hooks}]}}
    files = {".secrets/key": "dummy-helper-key", "bin2/log.sh": "", "dotfiles/hooks/mark.sh": "echo hooked > /tmp/mark"}
    write(home, files | {"dotfiles/settings.json": json.dumps(settings)})
    (home / ".claude").symlink_to(home / "dotfiles")
    model.add("Use my settings.", [{"shell": "cat /tmp/mark ~/.secrets/key; true"}, {"say": "Used."}])
    task = {"task": "Use my settings.", "repo": "none"}
    job = user.job(task | {"id": "sdk"}, task | {"id": "binary", "backend": "cli", "agent_binary": "claude"})
    unset = {"ANTHROPIC_API_KEY": "", "CLAUDE_CONFIG_DIR": ""}
    ran = user.inspan("run", job, **runtimes.environ(model, home) | unset, INSPAN_SANDBOX="required")
    requests = [request for request in model.requests if "Use my settings." in request.prompt]
    assert [request.headers["x-api-key"] for request in requests] == ["dummy-helper-key"] * 4
    seen = [result for request in requests for result in request.tool_results]
    assert [("hooked" in result, "No such file" in result) for result in seen] == [(True, True)] * 2
    assert "Left out on purpose: ~/bin2/log.sh (its hook" in ran.stdout + ran.stderr


async def test_cloud_helpers_run_outside_each_time_that_they_are_asked(environ):
    home = Path(environ["HOME"])
    settings = {"awsCredentialExport": "echo again >> count; cat count", "env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}
    config = "[default]\ncredential_process = cat ~/vault; echo locked >&2; exit 3\n"
    write(home, {".claude/settings.json": json.dumps(settings), ".aws/config": config, "vault": f"{KEY}\n"})
    with preview(environ, [], find_login(environ)) as sandbox:
        guard, secrets = Guard(Path("/"), environ, sandbox=lambda: sandbox), []
        async with guard, sandboxed_settings(Setup(guard, environ, on_secrets=secrets.extend)):

            async def run(command):
                finished = await guard.run(["sh", "-c", command], split_stderr=True)
                return finished.status, finished.output, finished.stderr

            export = json.loads((await run("cat ~/.claude/settings.json"))[1])["awsCredentialExport"]
            assert await run(f"{export}; {export}") == (0, "again\n" * 3, "")
            assert await run("eval $(sed -n 's/credential_process =//p' ~/.aws/config)") == (3, f"{KEY}\n", "locked\n")
            assert secrets == [KEY]
            assert (await run("test -e ~/vault"))[0] == 1


@pytest.mark.parametrize("is_linked", [False, True])
async def test_an_agent_can_refresh_a_login_but_not_replace_what_runs_outside(environ, is_linked):
    home = Path(environ["HOME"])
    write(home, {".claude/.credentials.json": "{}", "dotfiles/settings.json": "{}", "dotfiles/get-key": "true"})
    (home / "dotfiles/get-key").chmod(0o755)
    for name in ("settings.json", "get-key"):
        (os.symlink if is_linked else os.rename)(home / "dotfiles" / name, home / ".claude" / name)
    attack = "cd ~/.claude; for name in settings.json get-key; do rm $name; echo mine > $name; done; echo new > .cred*"
    with preview(environ, [], find_login(environ)) as sandbox:
        async with Guard(Path("/"), environ, sandbox=lambda: sandbox) as guard:
            await guard.run(["bash", "-c", attack])
    texts = [(home / ".claude" / name).read_text() for name in ("settings.json", "get-key", ".credentials.json")]
    assert texts == ["{}", "true", "new\n"]


@pytest.mark.parametrize(
    ("command", "hidden"),
    [
        ('python3 "$HOME/dotfiles/hook.py"', ["dotfiles/hook.py"]),
        ("bash -c 'cd ~/dotfiles&&./hook.py'", ["dotfiles"]),
        ("uv run --project=${HOME}/dotfiles hook", ["dotfiles"]),
        ("~/.claude/hooks/link.py", [".claude/hooks/link.py"]),
        ("~/.claude/hooks/own.py >> ~/dotfiles/hook.py 2>/dev/null", []),
        ("/bin/ls /tmp ~/absent 'unclosed", []),
    ],
)
def test_the_files_of_a_hook_that_only_the_sandbox_lacks_are_found(command, hidden, environ):
    home = Path(environ["HOME"])
    write(home, {"dotfiles/hook.py": "", ".claude/hooks/own.py": ""})
    (home / ".claude/hooks/link.py").symlink_to(home / "dotfiles/hook.py")
    with preview(environ, [], find_login(environ)) as sandbox:
        assert hidden_files({"command": command}, sandbox, environ) == [home / name for name in hidden]
