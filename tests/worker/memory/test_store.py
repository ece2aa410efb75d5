"""Storing, merging, superseding and forgetting, on a real Redis."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from inspan import InputError, Memory, UnfitError
from inspan_core.facts import fact_store
from inspan_core.ledger.ledger import key
from inspan_core.run import namespaces
from inspan_core.run.source import Source


def texts(facts):
    return [fact.text for fact in facts]


def test_a_fact_comes_back_whole_to_another_reader(memory, name):
    text = 'Run `make "gen"` first;\n\tthen $HOME/é 🎉 \\ \0'
    fact = memory.add(text, source="notes.md", at=datetime(2026, 5, 1), confidence=0.7, entities=["make"])
    assert Memory(name).search("make") == [fact]
    assert (fact.text, fact.source, fact.at) == (text, "notes.md", datetime(2026, 5, 1, tzinfo=UTC))
    assert (fact.confidence, fact.entities) == (0.7, ("make",))
    assert memory.add(text, source="again").text == text


def test_duplicates_merge_and_keep_both_origins(memory):
    first = memory.add("The cache is Redis.", source="b.md", at="2026-03-01", confidence=0.5, entities=["cache"])
    assert memory.search("cache") == [first]
    merged = memory.add("the  cache is redis", source="a.md", at="2026-01-01", confidence=0.9, entities=["Redis"])
    assert memory.search("cache") == [merged] and len(memory) == 1
    assert (merged.id, merged.source, merged.confidence) == (first.id, "b.md", 0.9)
    assert merged.entities == ("cache", "Redis")
    assert [(it.source, it.at.month) for it in merged.earlier] == [("a.md", 1)]


def test_flags_that_differ_in_case_are_not_duplicates(memory):
    assert memory.add("Pass -v to it.").id != memory.add("Pass -V to it.").id


def test_the_newest_value_supersedes_whatever_the_order_of_arrival(memory):
    def owner(team, at, entity):
        return memory.add(f"{team} owns billing.", at=at, entity=entity, attribute="owner")

    new, old = owner("Anvil", date(2026, 6, 1), "Billing"), owner("Lantern", date(2026, 1, 1), "billing")
    port = memory.add("It listens on 80.", at="2025-01-01", entity="billing", attribute="port")
    assert memory.search("Lantern") == [new]
    assert {fact.id for fact in memory.search("billing")} == {new.id, port.id}
    assert [(it.id, it.superseded_by) for it in memory.history("billing", "Owner")] == [(old.id, new.id), (new.id, "")]
    assert texts(memory.search("Lantern", history=True)) == [old.text]

    back = owner("Lantern", date(2026, 9, 1), "billing")
    assert memory.search("Anvil") == [back] and [it.at.month for it in back.earlier] == [1]
    memory.forget(back)
    assert memory.search("owns") == [new]


def test_a_forgotten_fact_leaves_redis_and_every_reader(memory, name, server):
    kept, secret = (
        memory.add("The door is blue.", "s", "2026-01-01"),
        memory.add("The door code is 4711.", "s", "2026-01-01"),
    )
    memory.add(secret.text, source="elsewhere")
    reader = Memory(name)
    assert len(reader.search("door")) == 2
    assert memory.forget(secret.id, "no-such-id") == [secret.id]
    for it in (reader, memory, Memory(name)):
        assert it.search("door code 4711", history=True) == list(it) == [kept] and it.get(secret.id) is None
    assert "door code" not in str(server.client.xrange(key("facts", "log", name)))
    assert texts([memory.add(secret.text)]) == texts(reader.search("4711"))


def test_a_reader_drops_what_redis_has_lost(memory):
    memory.add("Before the loss.")
    assert memory.search("loss")
    memory.store.clear()
    memory.add("After the loss.")
    assert texts(memory.search("loss")) == ["After the loss."]


def test_namespaces_do_not_leak(memory, name):
    memory.add("Only here.")
    assert [Memory(other).search("only") for other in (name[:-1], f"{name}:ids", f"{name}*")] == [[], [], []]


@pytest.mark.parametrize(
    "origin", ["git@example.com:acme/app.git", "https://example.com/acme/app/", "ssh://git@example.com/acme/app.git"]
)
def test_clones_of_one_origin_share_a_namespace(origin):
    assert namespaces.of_repository(Source("key", "/anywhere", False, origin=origin)) == "example.com/acme/app"


def test_each_acknowledged_fact_is_found_by_the_next_search_under_concurrent_writers(memory, name):
    script = "import sys, inspan; m = inspan.Memory(sys.argv[1])\nfor n in range(25):\n"
    script += "    m.add('Shared by all.'); print(m.add(f'marker {sys.argv[2]}x{n}').text, flush=True)"

    def follow(writer):
        with subprocess.Popen([sys.executable, "-c", script, name, writer], stdout=subprocess.PIPE, text=True) as it:
            return [texts(memory.search(line, 1)) == [line.strip()] for line in it.stdout]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(follow, "abc")) == [[True] * 25] * 3
    assert len(memory) == len(list(memory)) == 76


def test_a_log_of_many_pages_is_read_to_its_end(memory):
    count = fact_store.READ_BATCH + 1
    assert memory.import_from(json.dumps({"text": f"entry n{n}"}) for n in range(count)) == count
    assert texts(memory.search(f"n{count - 1}")) == [f"entry n{count - 1}"]


def test_an_export_imports_to_the_same_facts_and_again_changes_nothing(memory, name, tmp_path):
    memory.add("Port 80.\u2028Ünï", source="a", at="2026-01-01", entity="web", attribute="port", confidence=0.5)
    memory.add("Port 81.", at="2026-02-01T10:00+02:00", entity="web", attribute="port")
    memory.add("Port 81.", source="b")
    assert memory.export_to(tmp_path / "facts.jsonl") == 2
    copy = Memory(f"{name}-copy")
    for _ in range(2):
        copy.import_from(tmp_path / "facts.jsonl")
        assert list(copy) == list(memory)


def test_the_stored_format_of_this_version_and_of_a_later_one_is_read(memory, name, server):
    record = {"id": "00000000000000aa", "text": "Kept.", "at": "2026-05-01T00:00:00+00:00", "mood": "new"}
    log = key("facts", "log", name)
    server.client.hset(key("facts", "ids", name), record["id"], server.client.xadd(log, {"fact": json.dumps(record)}))
    server.client.xadd(log, {"a later kind": "of entry"})
    assert texts(memory.search("kept")) == ["Kept."]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"text": "a",}', "not JSON"),
        ('["a"]', "one object"),
        ('{"txt": "a"}', "Did you mean 'text'"),
        ('{"text": " "}', "empty"),
        ('{"text": "\\ud800"}', "text is wrong"),
        ('{"text": "a", "at": "01/02/2026"}', "2026-05-01"),
        ('{"text": "a", "at": 2026}', "2026-05-01"),
        ('{"text": "a", "confidence": 80}', "confidence"),
        ('{"text": "a", "attribute": "port"}', "entity"),
        pytest.param(json.dumps({"text": "a", "earlier": [{"at": "2026-01-01"}] * 101}), "at most 100", id="origins"),
    ],
)
def test_a_wrong_line_is_named_and_nothing_is_imported(memory, line, problem):
    with pytest.raises(InputError, match=f"line 3: .*{problem}"):
        memory.import_from(io.StringIO(f'{{"text": "fine"}}\n\n{line}\n'))
    assert len(memory) == 0


def test_input_past_a_limit_is_refused(memory):
    with pytest.raises(InputError, match="32,000"):
        memory.add("x" * 32_001)
    for wrong in ("", "a\nb", "@run/ws", "x" * 201):
        with pytest.raises(InputError, match="cannot name a memory"):
            Memory(wrong)


def test_a_full_redis_refuses_facts_but_still_searches_and_forgets(name, cluster):
    memory = Memory(name, cluster.url)
    fact = memory.add("Kept.")
    cluster.redis.client.config_set("maxmemory", 1)
    with pytest.raises(UnfitError, match="Redis is full"):
        memory.add("Refused.")
    assert memory.search("kept") == [fact] and memory.forget(fact) == [fact.id]
