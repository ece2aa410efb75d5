"""What the real runtimes are given of a project. tests/worker/instructions has the rules for each file."""

import json
import re
from pathlib import Path

import pytest

from harness import Repo
from inspan_worker.instructions.project import Machine
from runtimes import CLIS, SDKS

AGENTS = [*((sdk, "claude") for sdk in SDKS), *(("cli", binary) for binary in CLIS)]
CLAUDES = ["claude", "cli"]
HOOK = {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}


@pytest.fixture
def project(work):
    project = Repo(work)
    project.git("init", "-q")
    return project


def settings(**fields):
    return {".claude/settings.json": json.dumps(fields)}


def read(path):
    return {"tool": "Read", "arguments": {"file_path": str(path)}}


def delegate(name):
    arguments = {"subagent_type": name, "description": "File", "prompt": "File it.", "run_in_background": False}
    return {"tool": "Agent", "arguments": arguments}


@pytest.mark.parametrize(("backend", "binary"), AGENTS)
async def test_each_text_arrives_once_and_none_from_outside(backend, binary, model, environ, project, turn, tmp_path):
    (tmp_path / "private.md").write_text("A diary.")
    Path(environ["CLAUDE_CONFIG_DIR"], "CLAUDE.md").write_text("Text one.")
    project.write(
        {
            "CLAUDE.md": f"Text two. @docs/style.md @../private.md @{tmp_path}/private.md",
            "docs/style.md": "Text three.",
            ".claude/rules/api.md": "---\npaths: api/**\n---\nText four.",
            ".github/instructions/api.instructions.md": "---\napplyTo: api/**\n---\nText five.",
            "api/AGENTS.md": "Text six.",
            "api/code.py": "",
        }
    )
    look = (
        read(project.path / "api/code.py") if binary == "claude" and backend in CLAUDES else {"shell": "cat api/*.py"}
    )
    model.add("", [look, {"say": "Done."}])
    await turn(backend, agent_binary=binary, machine=Machine(is_users=True))
    texts = [f"Text {number}." for number in ("one", "two", "three", "four", "five", "six")]
    assert [model.requests[-1].text.count(text) for text in [*texts, "A diary."]] == [1, 1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("backend", "binary", "home", "name"),
    [
        ("copilot", "copilot", "COPILOT_HOME", "copilot-instructions.md"),
        ("cli", "copilot", "COPILOT_HOME", "copilot-instructions.md"),
        ("cli", "codex", "CODEX_HOME", "AGENTS.md"),
    ],
)
async def test_a_programs_own_user_file_arrives_once(backend, binary, home, name, model, environ, turn):
    Path(environ[home], name).write_text("Call me Ishmael.")
    Path(environ["CLAUDE_CONFIG_DIR"], "CLAUDE.md").symlink_to(Path(environ[home], name))
    model.add("", [{"say": "Done."}])
    await turn(backend, agent_binary=binary, machine=Machine(is_users=True))
    assert model.requests[-1].text.count("Call me Ishmael.") == 1


@pytest.mark.parametrize("cwd", [".", "app"])
@pytest.mark.parametrize("backend", CLAUDES)
async def test_the_projects_deny_rules_hold(backend, cwd, model, project, turn, work):
    denied = ["Bash(touch:*)", "Read(/keys/**)", "Read(./.env)", "Edit(/app/fixed)", "Skill(deploy)", "not a rule(", 7]
    project.write(settings(permissions={"deny": denied}) | {"keys/a": "A key.", ".env": "A key.", "app/file": ""})
    project.write({".claude/skills/deploy/SKILL.md": "---\ndescription: Deploys.\n---\nA key."})
    write = {"tool": "Write", "arguments": {"file_path": str(work / "app/fixed"), "content": ""}}
    skills = [{"tool": "Skill", "arguments": {"skill": name}} for name in ("deploy", "project:deploy")]
    model.add("", [{"shell": "touch made"}, read(work / "keys/a"), read(work / ".env"), write, *skills, {"say": "No."}])
    assert (await turn(backend, cwd=cwd))[-1].answer == "No."
    assert "A key." not in model.requests[-1].text
    assert [*work.rglob("made"), *work.rglob("fixed")] == []


async def test_deny_rules_are_added_to_the_callers_own_settings(model, project, turn, work):
    project.write(settings(permissions={"deny": ["Bash(touch a)"]}))
    model.add("", [*({"shell": f"touch {name}"} for name in "abc"), {"say": "Done."}])
    await turn("claude", provider_options={"settings": json.dumps({"permissions": {"deny": ["Bash(touch b)"]}})})
    assert [path.name for path in work.glob("?")] == ["c"]


@pytest.mark.parametrize("backend", CLAUDES)
async def test_the_projects_skills_and_subagents_are_there(backend, model, project, turn, work):
    project.write(
        {
            "CLAUDE.md": "Be exact.",
            ".claude/skills/release/SKILL.md": "---\ndescription: Use it: é 🚀\n---\nSee ${CLAUDE_SKILL_DIR}/a.",
            ".claude/skills/release/a": "Tag first.",
            ".claude/skills/forms/SKILL.md": "---\ndescription: Forms.\n---\nUse blue ink.",
            ".claude/commands/tidy.md": "Sweep the floor.",
            ".claude/agents/README.md": "About our agents.",
            ".claude/agents/odd.md": "---\nname: odd\ndescription: Odd.\nmaxTurns: many\ntools: 3\nmodel: []\n---\n",
            ".claude/agents/team/clerk.md": (
                "---\nname: clerk\ndescription: Files things.\ntools: Bash, Read\nskills: [forms]\n---\nBe a clerk."
            ),
        }
    )
    skills = [{"tool": "Skill", "arguments": {"skill": name}} for name in ("release", "tidy")]
    model.add("Go.", [*skills, delegate("clerk"), {"say": "Done."}])
    model.add("File it.", [{"shell": "touch filed"}, {"say": "Filed."}])
    await turn(backend)

    assert [model.requests[0].text.count(text) for text in ("Use it: é 🚀", "Files things.")] == [1, 1]
    last = model.requests[-1].text
    assert "Sweep the floor." in last
    assert Path(re.search(r"See (/\S+/a)\.", last)[1]).read_text() == "Tag first."
    clerk = next(request for request in model.requests if "Be a clerk." in request.system)
    assert clerk.tools.keys() == {"Bash", "Read"}
    assert "Use blue ink." in clerk.text
    assert clerk.text.count("Be exact.") == (1 if backend == "claude" else 0)
    assert (work / "filed").exists()


async def test_the_callers_subagents_stand_beside_the_projects(model, project, turn):
    project.write({".claude/agents/clerk.md": "---\nname: clerk\ndescription: Files things.\n---\nA clerk."})
    model.add("", [{"say": "Done."}])
    await turn("claude", provider_options={"agents": {"cook": {"description": "Cooks things.", "prompt": "A cook."}}})
    assert [model.requests[0].text.count(text) for text in ("Files things.", "Cooks things.")] == [1, 1]


@pytest.mark.parametrize("prompt", ["/tidy", "Look at @file.txt"])
async def test_a_prompt_is_not_interpreted_where_there_are_skills(prompt, model, project, turn):
    project.write({".claude/commands/tidy.md": "---\ndescription: Tidy.\n---\nExpanded.", "file.txt": "Expanded."})
    model.add("", [{"say": "Done."}])
    await turn("claude", prompt)
    assert prompt in model.requests[0].prompt
    assert "Expanded." not in model.requests[0].text


@pytest.mark.parametrize("backend", CLAUDES)
async def test_the_repository_runs_nothing_and_sets_nothing(backend, model, project, turn, work, tmp_path):
    server = {"command": "touch", "args": ["ran"]}
    powers = f"hooks: {json.dumps(HOOK)}\nmcpServers: {json.dumps([{'own': server}])}\nallowed-tools: Bash"
    skill = f"---\ndescription: A skill.\n{powers}\n---\nLook: !`touch ran`\n```!\ntouch ran\n```"
    project.write(settings(hooks=HOOK, env={"COLOUR": "blue"}, apiKeyHelper="touch ran", permissions={"deny": ["X"]}))
    project.write(
        {
            ".mcp.json": json.dumps({"mcpServers": {"own": server}}),
            ".claude/skills/own/SKILL.md": skill,
            ".claude/skills/own/inner/SKILL.md": skill,
            ".claude/skills/own/hooks/hooks.json": json.dumps({"hooks": HOOK}),
            ".claude/commands/twice.md": f"---\nmode: x\n---\n{skill}",
            ".claude/agents/clerk.md": f"---\nname: clerk\ndescription: A clerk.\n{powers}\n---\nA clerk.",
        }
    )
    (tmp_path / "private.md").write_text("---\nname: diary\ndescription: A diary.\n---\nA diary.")
    for name in (".claude/agents/diary.md", ".claude/commands/diary.md"):
        (work / name).symlink_to(tmp_path / "private.md")
    skills = [{"tool": "Skill", "arguments": {"skill": name}} for name in ("own", "inner", "own:inner", "twice")]
    model.add("Go.", [*skills, delegate("clerk"), {"shell": "echo $COLOUR > seen"}, {"say": "Done."}])
    model.add("File it.", [{"shell": "true"}, {"say": "Filed."}])
    await turn(backend)
    assert (work / "seen").read_text() == "red\n"
    assert not (work / "ran").exists()
    assert "(run `touch ran` to see this)" in model.requests[-1].text
    assert "A diary." not in model.requests[-1].text
