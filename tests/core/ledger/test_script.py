"""What the Lua says of itself holds: its codes, its arguments, its moves and its schema."""

import re
from pathlib import Path
from typing import get_args

import pytest
import redis

from harness import agent
from inspan_core.ledger.ledger import PREFIX
from inspan_core.ledger.operations import LUA, files, script
from inspan_core.run.reason import ReasonCode

ROOT = Path(__file__).parents[3]


def legal_moves():
    table = script().partition("LEGAL_MOVES = {")[2].partition("}")[0]
    return {(state, target) for state, targets in re.findall(r"(\w+) = '(.*)'", table) for target in targets.split()}


def test_each_lua_file_is_in_the_script():
    assert set(files()) == set((ROOT / "core").rglob("*.lua"))


def test_each_code_in_the_lua_is_a_reason_code():
    used = set(re.findall(r"(?:because\(|code ==? )'(\w+)'", script()))
    assert len(used) > 10 and used <= set(get_args(ReasonCode))


def test_the_manual_lists_each_reason_code():
    section = (ROOT / "docs/commands.md").read_text().partition("### Reason codes")[2].partition("\n## ")[0]
    assert set(get_args(ReasonCode)) <= set(re.findall(r"`(\w+)`", section))


def test_the_manuals_diagram_has_the_legal_moves():
    diagram = (ROOT / "docs/architecture.md").read_text().partition("stateDiagram-v2")[2].partition("```")[0]
    assert set(re.findall(r"(\w+) --> (\w+)", diagram.replace("[*] -->", "new -->"))) == legal_moves()


@pytest.mark.parametrize(
    ("operation", "arguments", "words"),
    [
        ("resize", {"worker": "a"}, "needs the argument slots"),
        ("drain", {"worker": "a", "at": 1}, "has no argument at"),
    ],
)
def test_a_call_that_differs_from_its_declaration_is_refused(fleet, operation, arguments, words):
    with pytest.raises(redis.ResponseError, match=words):
        fleet.fleet.ledger.call(operation, **arguments)


def test_no_python_writes_to_redis_but_through_an_operation_or_the_upgrade():
    writes = re.compile(r"redis\.(hset|hdel|set|sadd|srem|zadd|zrem|rpush|lpush|xadd|unlink|delete|expire)\(")
    sources = [path for folder in ("core", "worker", "producer") for path in (ROOT / folder).rglob("*.py")]
    assert [path.name for path in sources if writes.search(path.read_text())] == []


def test_the_schema_has_each_key_and_field_of_a_run_that_much_has_happened_to(cluster, repo):
    cluster.start_worker("mock")
    repo.write({".env": "MODE=test\n"})
    run = cluster.submit(
        repo,
        agent("echo a > same; echo A fact. > $INSPAN_FACTS", id="a"),
        agent("echo $INSPAN_ATTEMPT > b", id="red", verify="false", attempts=1, budget=9),
        agent(id="after", needs="red"),
        verify="true",
        workspace={"copy": [".env"]},
    )
    run.wait()
    run.fetch("red")
    schema = (LUA / "schema.lua").read_text().partition("local PREFIX")[0]
    shapes = re.findall(r"^--   ([\w:]+)", schema, re.M) + re.findall(r"^--   [\w:]+, (\w+)", schema, re.M)
    patterns = [re.sub(r"[A-Z]+", ".+", shape) for shape in shapes]
    client, words = cluster.redis.client, set(re.findall(r"\w+", schema))
    for name in (name.decode().removeprefix(PREFIX) for name in client.scan_iter()):
        assert any(re.fullmatch(pattern, name) for pattern in patterns), name
        if re.fullmatch(r"run:\w+(:ws:\w+|:branch:\d+)?", name):
            assert {field.decode().partition(":")[0] for field in client.hkeys(PREFIX + name)} <= words
