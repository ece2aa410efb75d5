"""Turns, answers, prompts and conversations."""

import asyncio
import json
import sys
from pathlib import Path
from subprocess import PIPE

from pydantic import BaseModel

from inspan.agent import Done, Heartbeat, Text, ToolCall, ToolResult, Usage
from inspan.testing.conformance.bench import Bench, Check
from inspan.testing.scripted_model import HOMES
from inspan_core.job.script import Script, Step

RESUME = """
import json, sys
from inspan.agent import create_agent
with create_agent("resumed", session=sys.stdin.buffer.read(), **json.loads(sys.argv[1])) as agent:
    print(agent.run_sync("And then?").response)
"""


class City(BaseModel, extra="forbid"):
    name: str
    people: int


async def run(bench: Bench) -> None:
    """run"""
    agent = bench.agent([{"shell": "echo made > a.txt; echo seen"}, {"say": "Made it."}])
    result = await agent.run("/make @a.txt `now` $HOME", verify="grep made a.txt")
    assert (result.response, result.goal_achieved, result.turns) == ("Made it.", True, 2)
    assert "/make @a.txt `now` $HOME" in bench.last.prompt
    assert "seen" in bench.last.tool_results[0]


async def stream(bench: Bench) -> None:
    """stream"""
    agent = bench.agent(Script(steps=[Step(shell="echo one"), Step(say="abcdef")], chunk_size=2, chunk_delay_s=0.02))
    events = [event async for event in agent.stream("Go.")]
    call, result = (event for event in events if isinstance(event, ToolCall | ToolResult))
    assert isinstance(call, ToolCall) and (call.kind, call.arguments["command"]) == ("shell", "echo one")
    assert isinstance(result, ToolResult) and result.id == call.id and "one" in result.output
    pieces = [event.text for event in events if isinstance(event, Text)]
    assert "".join(pieces) == "abcdef" and len(pieces) > 1
    assert isinstance(events[-1], Done)


async def structured(bench: Bench) -> None:
    """structured output"""
    agent = bench.agent([{"shell": "touch looked"}, {"say": {"name": "Paris", "people": 2}}])
    assert await agent.run_structured("Name a city.", City) == City(name="Paris", people=2)
    assert (bench.cwd / "looked").exists()
    agent = bench.agent([{"say": "Here:\n```json\n[1, 2]\n```"}])
    assert await agent.run_structured("Count.", {"type": "array", "items": {"type": "integer"}}) == [1, 2]


async def repair(bench: Bench) -> None:
    """repair of structured output"""
    numbers = {"type": "array", "items": {"type": "integer"}}
    assert await bench.agent([{"say": '["one"]'}, {"say": "[1]"}]).run_structured("Count.", numbers) == [1]
    assert "is not of type 'integer'" in bench.last.text
    ignoring = bench.agent([{"say": "I would rather not."}]).run_structured("Name a city.", City)
    assert "does not fit the output schema" in str(await bench.failure(ignoring))


async def form_goal(bench: Bench) -> None:
    """form_goal"""
    plan = {"description": "Ship.", "success_criteria": ["Tests pass."], "plan": ["Fix.", "Test."]}
    bench.model.add("Intent: release", [{"say": plan}])
    agent = bench.agent([{"say": "Shipped."}])
    goal = agent.form_goal("release")
    assert goal.model_dump() == {**plan, "status": "pending"}
    await agent.run(goal)
    assert goal.status == "achieved" and "- Tests pass." in bench.last.prompt


async def list_models(bench: Bench) -> None:
    """list_models"""
    models = await bench.agent().list_models()
    assert models and all(isinstance(model, str) for model in models)


async def conversation(bench: Bench) -> None:
    """conversations, and reset_session"""
    agent = bench.agent([{"say": "First."}, {"say": "Second."}])
    assert [(await agent.run(task)).response for task in ("Remember heron.", "Go on.")] == ["First.", "Second."]
    assert "heron" in bench.last.text
    agent.reset_session()
    assert (await agent.run("Anew.")).response == "First." and "heron" not in bench.last.text


async def resume(bench: Bench) -> None:
    """export, and resume in another process"""
    agent = bench.agent([{"shell": "echo egret"}, {"say": "First."}, {"shell": "pwd > here"}, {"say": "Second."}])
    await agent.run("Remember heron.")
    elsewhere = bench.folder("elsewhere")
    options = json.dumps({"sdk": bench.subject.sdk, "model": bench.subject.model, "cwd": str(elsewhere)})
    environ = bench.environ | dict.fromkeys(["HOME", *HOMES], str(bench.folder("another-home")))
    other = await asyncio.create_subprocess_exec(
        sys.executable, "-c", RESUME, options, env=environ, stdin=PIPE, stdout=PIPE
    )
    assert (await other.communicate(agent.export_session()))[0] == b"Second.\n"
    assert "heron" in bench.last.text and "egret" in bench.last.tool_results[0]
    assert (elsewhere / "here").read_text() == f"{elsewhere}\n"


async def system_prompt(bench: Bench) -> None:
    """system prompt: append, replace, template"""
    await bench.agent([{"say": "Aye."}], instructions="Talk like a pirate.").run("Go.")
    appended = bench.last.system
    await bench.agent(instructions="Talk like a pirate.", instructions_mode="replace").run("Go.")
    assert "Talk like a pirate." in appended and "Talk like a pirate." in bench.last.system
    own_words = appended[: appended.index("Talk like a pirate.")].strip()
    assert own_words[-200:] not in bench.last.system
    await bench.agent(instructions="Be brief.", prompt_template="<$instructions in $cwd>").run("Go.")
    assert f"<Be brief. in {bench.cwd}>" in bench.last.system


async def repository_instructions(bench: Bench) -> None:
    """the repository's instructions"""
    (bench.cwd / ".github").mkdir()
    (bench.cwd / ".claude/rules").mkdir(parents=True)
    (bench.cwd / "AGENTS.md").write_text("Indent by seven. @.github/more.md @../private")
    (bench.cwd / ".github/more.md").write_text("Count in cents.")
    (bench.cwd / ".claude/rules/tests.md").write_text("---\npaths: tests/**\n---\nSkip no test.")
    (bench.cwd / "CLAUDE.md").symlink_to("AGENTS.md")
    (bench.cwd / ".github/copilot-instructions.md").write_text("Name things in Latin.")
    (bench.directory / "private").write_text("A diary.")
    (bench.cwd / ".claude/CLAUDE.md").symlink_to(bench.directory / "private")
    await bench.agent([{"shell": "cat /dev/null"}, {"say": "Yes."}]).run("Go.")
    texts = ("Indent by seven.", "in Latin.", "in cents.", "Skip no test.", "A diary.")
    assert [bench.last.text.count(text) for text in texts] == [1, 1, 1, 1, 0]


async def max_turns(bench: Bench) -> None:
    """max_turns"""
    agent = bench.agent(Script(steps=[Step(shell="echo x >> rounds")], loop=True))
    for rounds in (2, 4):
        result = await agent.run("Go.", max_turns=2)
        assert (result.finish_reason, result.goal_achieved) == ("max_turns", False)
        assert (bench.cwd / "rounds").read_text() == "x\n" * rounds


async def provider_options(bench: Bench) -> None:
    """provider options"""
    await bench.agent([{"say": "Yes."}], provider_options=bench.subject.provider_options).run("Go.")
    assert bench.subject.shown_as in json.dumps(bench.last.body)


async def isolation(bench: Bench) -> None:
    """directory and environment per agent"""
    path = "P=${PATH#*/codex-path:}"  # Codex puts the folder of its own `rg` first
    show = path + """ sh -c 'echo "$PWD $COLOUR $AMPLIHACK_AGENT_BINARY ${P%%:*} [$WORKER_SECRET]"' > seen"""
    bench.model.add("", [{"shell": show}, {"say": "Done."}])
    for profile in (".profile", ".bashrc"):
        Path(bench.environ["HOME"], profile).write_text("export WORKER_SECRET=from-a-profile PATH=/elsewhere:$PATH\n")
    places = {colour: bench.folder(colour) for colour in ("red", "blue")}
    agents = [
        bench.agent(cwd=place, agent_binary=f"{colour}-agent", env={"COLOUR": colour, "PATH": f"{place}:/bin:/usr/bin"})
        for colour, place in places.items()
    ]
    await asyncio.gather(*(agent.run("Go.") for agent in agents))
    for colour, place in places.items():
        seen = (place / "seen").read_text()
        assert seen == f"{place} {colour} {colour}-agent {place} []\n", seen
        assert [path.name for path in place.iterdir()] == ["seen"]


async def heartbeat(bench: Bench) -> None:
    """heartbeats"""
    agent = bench.agent(
        [{"shell": "touch begun; until [ -e heard ]; do sleep 0.02; done"}, {"say": "Done."}], heartbeat_s=0.05
    )
    async for event in agent.stream("Go."):
        if isinstance(event, Heartbeat) and (bench.cwd / "begun").exists():
            (bench.cwd / "heard").touch()
    assert isinstance(event, Done) and (bench.cwd / "heard").exists()


async def usage(bench: Bench) -> None:
    """usage and cost"""
    agent = bench.agent([{"shell": "true"}, {"say": "One."}, {"say": "Two."}])
    *events, done = [event async for event in agent.stream("Go.")]
    calls = [event for event in events if isinstance(event, Usage) and event.input_tokens]
    assert [(call.input_tokens, call.output_tokens) for call in calls] == [(1000, 100)] * 2
    assert all(call.cost_usd for call in calls)
    assert isinstance(done, Done) and (done.usage.input_tokens, done.usage.output_tokens) == (2000, 200)
    second = (await agent.run("Again.")).usage.cost_usd
    assert second and abs((done.usage.cost_usd or 0) - 2 * second) < 1e-9


async def finish_reason(bench: Bench) -> None:
    """finish reason"""
    assert (await bench.agent([{"say": "Whole."}]).run("Go.")).finish_reason == "stop"
    result = await bench.agent([{"say": "Half a sen", "finish_reason": "length"}]).run("Go.")
    assert (result.finish_reason, result.goal_achieved) == ("length", False)


CHECKS: list[Check] = [
    *(run, stream, structured, repair, form_goal, list_models, conversation, resume, system_prompt),
    *(repository_instructions, max_turns, provider_options, isolation, heartbeat, usage, finish_reason),
]
