"""What a search finds: by words, and with the `semantic` extra by meaning."""

import json
import sys
from pathlib import Path

import pytest

from inspan import InputError, Memory
from inspan_core.facts import vectors

FACTS = [
    "Call getUserName before rendering.",
    "The max_retry_count is five.",
    "parseHTTPResponse is slow.",
    "Le café est fermé à Zürich.",
    "東京都の倉庫は月曜日に閉まります",
    "คลังสินค้าปิดวันจันทร์",
    "Склад закрыт.",
    "Deploys are running nightly.",
    "See src/billing/invoice.py for totals.",
]
CAR = "The automobile would not start this morning."


@pytest.fixture
def semantic(name, embeddings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("INSPAN_EMBEDDINGS", embeddings)
        return Memory(name)


def best(memory, query):
    return [fact.text for fact in memory.search(query, 1)]


def test_identifiers_accents_and_text_without_spaces_are_found(memory):
    for text in FACTS:
        memory.add(text)
    queries = [
        ("user name", "get_user_name", "GETUSERNAME"),
        ("maxRetryCount", "retry"),
        ("http response",),
        ("cafe", "ZURICH", "ferme\u0301"),
        ("倉庫", "東京の倉庫はいつ"),
        ("วันจันทร์",),
        ("СКЛАД",),
        ("when does the deploy run?",),
        ("invoice.py",),
    ]
    wanted = {query: [text] for text, group in zip(FACTS, queries, strict=True) for query in group}
    assert {query: best(memory, query) for query in wanted} == wanted


@pytest.mark.parametrize("query", ['text:"a AND (', "*", "", " ", "\0\ud800", "portugal", "x" * 100_000])
def test_a_query_is_only_words(memory, query):
    memory.add("The port is open.")
    assert memory.search(query) == []


def test_a_date_in_the_query_finds_what_was_said_then_and_a_mere_number_does_not(memory):
    for month in (4, 5, 6):
        memory.add(f"We shipped build {'abcdef'[month - 1] * 3}.", at=f"2023-0{month}-08")
    for query in ("What shipped in May?", "shipped on 8th May 2023", "shipped 2023-05-08"):
        assert best(memory, query) == ["We shipped build eee."]
    assert memory.search("you may fix issue 8") == []


def test_a_hit_brings_the_next_part_of_its_text_but_not_of_another(memory):
    memory.add("Which font do the invoices use?", "chat", "2026-01-01")
    memory.add("Garamond, always.", "chat", "2026-01-01")
    memory.add("Lunch is at noon.", "other", "2026-01-01")
    assert [fact.text[:5] for fact in memory.search("invoice font")] == ["Which", "Garam"]


def test_embeddings_find_a_paraphrase_and_nothing_unrelated(semantic, memory):
    for text in (CAR, *FACTS[:3]):
        semantic.add(text)
    assert best(semantic, "car trouble") == [CAR] and memory.search("car trouble") == []
    assert semantic.search("recipe for lemon cake") == []
    semantic.forget(*semantic.search("car trouble", 1))
    assert semantic.search("car trouble") == []


def test_readers_and_writers_with_and_without_embeddings_share_a_namespace(semantic, memory):
    semantic.add("The staging database is called heron.")
    memory.add(CAR)
    memory.add("The staging database is called heron.", source="a duplicate with no vector")
    for reader in (semantic, memory):
        assert best(reader, "automobile") == [CAR] and "heron" in best(reader, "staging database")[0]
    assert "heron" in best(semantic, "name of the test DB")[0]
    assert semantic.search("car trouble") == []
    semantic.add(CAR)
    assert best(semantic, "car trouble") == [CAR]


def test_a_paraphrase_is_found_among_more_facts_than_the_shortlist_holds(semantic, monkeypatch):
    monkeypatch.setattr(vectors, "SHORTLIST", 1)
    semantic.import_from(json.dumps({"text": f"Invoice {n} was paid."}) for n in range(250))
    assert semantic.search("invoice")
    semantic.add(CAR)
    assert best(semantic, "car trouble") == [CAR]


def test_the_model_comes_from_the_hub_by_name_and_its_absence_is_a_warning(semantic, user, server, name):
    semantic.add(CAR)
    env = {"INSPAN_URL": server.url, "INSPAN_EMBEDDINGS": "", "HF_HUB_OFFLINE": "1"}
    search = ("facts", "search", "-m", name)
    assert CAR in user.inspan(*search, "car trouble", **env, HF_HUB_CACHE=str(Path(sys.prefix, "hub"))).stdout
    without = user.inspan(*search, "automobile", **env)
    assert CAR in without.stdout and "by their words alone" in without.stderr


def test_a_folder_without_the_model_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_EMBEDDINGS", str(tmp_path))
    with pytest.raises(InputError, match="must hold onnx"):
        Memory(name).add("Anything.")
