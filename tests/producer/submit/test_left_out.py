"""What a run says, at its start, that its agents do not get."""

import json

import pytest

from harness import Repo
from inspan.submit.left_out import left_out_notices
from inspan_core.job.spec import Spec

DENY = {"permissions": {"deny": ["Bash(rm *)"]}}
SERVERS = json.dumps({"mcpServers": {"tracker": {"command": "tracker"}}})


@pytest.fixture
def home(tmp_path):
    return Repo(tmp_path / "home")


@pytest.fixture
def notices(repo, home):
    def of(*backends, binary="", is_local=True):
        specs = [Spec(id=name, task="Work.", backend=(name,), agent_binary=binary) for name in backends]
        return list(left_out_notices([repo.path], specs, {"HOME": str(home.path)}, is_local=is_local))

    return of


def test_nothing_is_said_of_what_agents_get(notices, repo, home):
    repo.commit({"CLAUDE.md": "@a.md @missing.md", "a.md": "A.", ".claude/skills/a/SKILL.md": "A."})
    repo.commit({".claude/settings.json": json.dumps(DENY | {"hooks": {}}), ".mcp.json": "not JSON"})
    home.write({".claude/CLAUDE.md": "Mine.", "notes.md": "Notes."})
    repo.write({"CLAUDE.local.md": "@~/notes.md"})
    assert notices("claude", "cli") == []


def test_hooks_variables_and_servers_are_named_once(notices, repo, home):
    settings = {"hooks": {"Stop": [{}]}, "env": {"A": "b"}}
    repo.commit({".claude/settings.json": json.dumps(settings), ".mcp.json": SERVERS})
    home.write({".claude.json": SERVERS})
    assert notices("claude", "cli", "mini") == [
        "Left out on purpose: .claude/settings.json (hooks, variables), .mcp.json (MCP servers), "
        "~/.claude.json (MCP servers)."
    ]


def test_what_only_some_agents_get_is_named_for_the_others(notices, repo):
    repo.commit({".claude/settings.json": json.dumps(DENY), ".claude/agents/a.md": "A."})
    assert notices("claude", "mini", "cli", binary="/opt/codex") == [
        "Left out on mini, cli with codex: .claude/settings.json (deny rules), .claude/agents (subagents)."
    ]


def test_skills_that_git_ignores_are_named(notices, repo):
    repo.commit({".gitignore": ".claude\n", ".claude/skills/a/SKILL.md": "A."})
    assert notices("claude") == ["Left out on purpose: .claude/skills (untracked skills)."]


def test_an_import_that_is_not_committed_is_named(notices, repo):
    repo.commit({"CLAUDE.md": "@build/notes.md", "build/notes.md": "Notes."})
    assert notices("claude") == ["Left out on purpose: build/notes.md (an untracked import)."]


def test_the_users_own_files_do_not_travel(notices, repo, home):
    home.write({".claude/CLAUDE.md": "Mine.", ".copilot/copilot-instructions.md": ""})
    repo.write({"CLAUDE.local.md": "Local."})
    assert notices("copilot", is_local=False) == [
        "Left out, as your own files do not travel to a shared fleet: ~/.claude/CLAUDE.md, CLAUDE.local.md."
    ]


def test_an_import_from_outside_and_a_long_file_are_named(notices, repo, home):
    home.write({"notes.md": "Notes."})
    repo.commit({"CLAUDE.md": "@~/notes.md @long.md", "long.md": "x" * 200_000})
    assert notices("mini") == [
        "Left out, as these imports and links lead out of the repository: ~/notes.md.",
        "Too long for the prompt, so agents are told to read them: long.md.",
    ]


def test_a_long_list_is_counted(notices, home):
    home.write({f".claude/rules/{number}.md": "A rule." for number in range(10)})
    assert notices("mini", is_local=False)[0].endswith("~/.claude/rules/5.md, and 4 more.")
