"""A value with no date does not supersede the one that holds."""

import io

import pytest

from inspan import Memory
from inspan_core.facts import tense

PORT = {"entity": "ledger", "attribute": "port"}
DATED = {"text": "The ledger listens on 7100.", "date": "2026-08-03", **PORT}
OLD = {"text": "The ledger ran on 7000.", "entity": "Ledger", "attribute": "port"}
TWO_CHUNKS = "\n\n".join(f"This is part{n}. " + "More words follow here. " * 25 for n in range(20))


@pytest.fixture
def learn(make_agent, scripted_model):
    """Learn a text of two chunks, in which the model finds these facts."""
    agent = make_agent()

    def learn(first, second):
        scripted_model.add("is part0.", [{"say": {"facts": first}}])
        scripted_model.add("is part19.", [{"say": {"facts": second}}])
        return agent.learn_from_content(TWO_CHUNKS)

    return learn


def holding(memory):
    return memory.history("ledger", "port")[-1].text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([DATED, OLD], []),
        ([OLD, DATED], []),
        ([DATED], [OLD]),
        ([OLD], [DATED]),
        ([OLD], [DATED, DATED | {"date": None}]),
    ],
)
def test_the_dated_value_of_a_text_holds_wherever_it_stands(learn, memory, first, second):
    for _ in range(2):
        assert learn(first, second)["facts_stored"] == 2
        history = [(fact.text, fact.former) for fact in memory.history("ledger", "port")]
        assert history == [(OLD["text"], True), (DATED["text"], False)]


@pytest.mark.parametrize("says_so", [{"is_current": True}, {"text": "The ledger is now on 7200."}])
def test_a_value_that_is_said_to_hold_supersedes_a_dated_one_of_its_text(learn, memory, says_so):
    current = {"text": "The ledger is on 7200.", **PORT, **says_so}
    learn([current], [DATED])
    assert holding(memory) == current["text"]


@pytest.mark.parametrize(
    "says_so",
    [{"is_current": False}, {"is_current": False, "date": "2999"}, {"text": "The ledger used to be on 7000."}],
)
def test_a_former_value_supersedes_none_of_another_text_and_outdates_no_passage(learn, memory, says_so):
    memory.add(DATED["text"], at=DATED["date"], **PORT)
    learn([OLD | says_so], [])
    assert holding(memory) == DATED["text"]
    assert [fact.kind for fact in memory if fact.superseded_by] == ["fact"]


def test_a_former_value_does_not_revive_its_duplicate(learn, memory):
    memory.add(OLD["text"], at="2026-01-01", **PORT)
    learn([DATED, OLD], [])
    assert [fact.at.month for fact in memory.history("ledger", "port")] == [1, 8]


def test_a_stated_formerly_is_former_unless_it_has_a_date_and_stays_so_in_an_export(memory, name):
    memory.add(DATED["text"], at=DATED["date"], **PORT)
    assert "a former value" in str(memory.add("The ledger formerly used 7000.", **PORT))
    assert not memory.add("The ledger formerly used 6000.", at="2020-01-01", **PORT).former
    exported, copy = io.StringIO(), Memory(f"{name}-copy")
    memory.export_to(exported)
    copy.import_from(exported.getvalue().splitlines())
    assert holding(memory) == holding(copy) == DATED["text"]


def test_only_plain_words_say_whether_a_value_holds():
    statements = {
        "Formerly, Anvil owned billing.": False,
        "Tarn was previously called Osier.": False,
        "The former limit was 1,000.": False,
        "Cedar currently owns billing.": True,
        "Tarn, formerly Osier, listens on 80.": None,
        "The service formerly known as Osier listens on 80.": None,
        "Tarn listens on the previously unused port 80.": None,
        "Tarn previously used 70 and moved to 80.": None,
        "Tarn formerly used 70, which is now closed.": None,
        "The key used to sign releases lives in the vault.": None,
    }
    assert {statement: tense.is_current(statement) for statement in statements} == statements
