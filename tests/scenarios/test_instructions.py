"""Whose instructions reach an agent, through real workers."""

import json
from pathlib import Path

import pytest

from harness import Repo, executable

ECHO = 'printf %s "$2"'


def echoing(tmp_path):
    binary = executable(tmp_path / "bin/echoing", ECHO)
    return {"id": "a", "task": "Answer.", "expect": "answer", "agent_binary": str(binary)}


def test_a_local_run_has_the_users_own_instructions(user, repo, tmp_path):
    repo.commit({"CLAUDE.md": "Ours.", ".gitignore": "*.local.md\n"})
    repo.write({"CLAUDE.local.md": "Local."})
    Repo(tmp_path / "config").write({"CLAUDE.md": "Mine. @more.md", "more.md": "More.", "rules/a.md": "A rule."})
    result = user.json("run", user.job(echoing(tmp_path)), CLAUDE_CONFIG_DIR=str(tmp_path / "config"))
    answer = result["workstreams"][0]["answer"]
    assert [answer.count(text) for text in ("Mine.", "More.", "A rule.", "Ours.", "Local.")] == [1] * 5


def test_a_shared_fleet_has_neither_the_users_nor_the_workers_and_says_so(cluster, repo, tmp_path):
    Repo(Path.home()).write({".claude/CLAUDE.md": "Mine."})
    repo.commit({"CLAUDE.md": "Ours. @~/.claude/CLAUDE.md"})
    repo.write({"CLAUDE.local.md": "Local."})
    workers_home = cluster.start_worker("cli").home.parent
    Repo(workers_home).write({".claude/CLAUDE.md": "The worker's."})
    run = cluster.submit(repo, echoing(tmp_path))
    answer = run.wait()["a"].answer
    assert [text for text in ("Ours.", "Mine.", "Local.", "The worker's.") if text in answer] == ["Ours."]
    assert any("shared fleet: ~/.claude/CLAUDE.md, CLAUDE.local.md" in notice for notice in run.notices)


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize("backend", ["claude", "cli"])
def test_deny_rules_and_skills_hold_in_the_sandbox(sdks, model, repo, backend):
    key = f"Use a skill as {backend}."
    repo.commit(
        {
            ".claude/settings.json": json.dumps({"permissions": {"deny": ["Edit(/fixed)"]}}),
            ".claude/skills/greet/SKILL.md": "---\ndescription: Greets.\n---\nGreet as hello.txt says.",
            ".claude/skills/greet/hello.txt": "Ahoy.",
        }
    )
    write = {"tool": "Write", "arguments": {"file_path": "fixed", "content": "x"}}
    look = {"shell": 'cat "$INSPAN_NESTING"/*/plugin/skills/greet/hello.txt > seen'}
    model.add(key, [{"tool": "Skill", "arguments": {"skill": "greet"}}, write, look, {"say": "Done."}])
    result = sdks.run(repo, {"id": "a", "task": key, "backend": backend, "agent_binary": "claude"})["a"]
    assert repo.files(result.branch) - repo.files("main") == {"seen"}
    assert repo.show(result.branch, "seen") == "Ahoy."
    assert "as hello.txt says" in [request.text for request in model.requests if key in request.prompt][-1]


@pytest.mark.xdist_group("real-agents")
@pytest.mark.parametrize(("backend", "name"), [("claude", "claude-sonnet-5"), ("mini", "anthropic/claude-sonnet-5")])
def test_siblings_share_their_tools_and_system_prompt_up_to_a_cache_point(sdks, model, repo, backend, name):
    repo.commit({"AGENTS.md": "Indent with seven spaces.", "api/a": "a"})
    siblings = [
        {"id": "a", "task": f"Go first as {backend}.", "verify": "test -e made-a"},
        {"id": "b", "task": f"Go second as {backend}.", "verify": "test -e made-b", "dir": "api", "protect": ["api/a"]},
    ]
    for sibling in siblings:
        model.add(sibling["task"], [{"shell": f"touch made-{sibling['id']}"}, {"say": "Done."}])
    sdks.run(repo, *({**sibling, "backend": backend, "model": name} for sibling in siblings))
    first, second = (next(sent for sent in model.requests if sibling["task"] in sent.prompt) for sibling in siblings)
    assert first.body["tools"] == second.body["tools"]
    assert first.body["system"][-1] == second.body["system"][-1]
    assert "seven spaces" in first.body["system"][-1]["text"] and "cache_control" in first.body["system"][-1]
    assert all(text in second.prompt for text in ("test -e made-b", "You start in api", "rejected: api/a"))
