"""`inspan facts`, `learn`, `ask` and `eval`, as a user types them."""

import contextlib
import json
import os
import pty
import subprocess

import pytest

import runtimes
from harness import INSPAN
from inspan import Memory
from inspan.evaluation.graded_question import GradedQuestion
from inspan_core.facts.fact import Fact
from inspan_core.ledger.ledger import key
from inspan_worker.memory.answering import Answer


@pytest.fixture
def user(user, name, server):
    user.env |= {"INSPAN_URL": server.url, "INSPAN_EMBEDDINGS": "off"}
    return user


@pytest.fixture
def model(scripted_model):
    """A model of the test's own, since these tests count all of its requests."""
    return scripted_model


@pytest.fixture
def keys(model, tmp_path):
    return runtimes.environ(model, tmp_path / "home") | {"EVAL_MODEL": "openai/gpt-4.1"}


def test_facts_are_added_found_exported_imported_and_forgotten(user, repo, name, tmp_path):
    about = ("--entity", "web", "--attribute", "port", "--source", "ops.md")
    user.inspan("facts", "add", "It is on 80.", "--at", "2026-01-01", *about)
    new = user.json("facts", "add", "It is on \x1b[2J81.", *about)
    assert user.json("facts", "search", "web port") == [new] and len(Memory.of_repository(repo)) == 2
    shown = user.inspan("facts", "search", "web", "--history").stdout
    assert f"superseded by {new['id']}" in shown and "on 81." in shown

    (tmp_path / "facts.jsonl").write_text(user.inspan("facts", "export").stdout)
    assert user.json("facts", "import", tmp_path / "facts.jsonl", "-m", name) == {"imported": 2}
    assert user.json("facts", "forget", new["id"]) == {"forgotten": [new["id"]]}
    assert "has no fact" in user.inspan("facts", "forget", new["id"], status=2).stderr
    assert user.inspan("facts", "forget", "--source", "ops.md", "-m", name).stdout == "Forgot 2 facts.\n"


def test_learn_shows_a_bar_on_a_terminal_and_ask_cites_what_it_learned(user, model, keys, name, tmp_path):
    (tmp_path / "long.md").write_text("".join(f"Line {number} of a long text.\n" for number in range(800)))
    model.add("<text>", [{"say": {"facts": [{"text": "The text is long."}]}}])
    screen, terminal = pty.openpty()
    argv = [*INSPAN, "learn", tmp_path / "long.md", "-m", name, "--json"]
    env, shown = user.env | keys | {"TERM": "xterm"}, b""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=terminal, env=env) as learning:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux says that a terminal has closed
            while drawn := os.read(screen, 4096):
                shown += drawn
        learned = json.load(learning.stdout)
    os.close(screen)
    assert (learning.returncode, learned["facts_stored"]) == (0, 1) and "━".encode() in shown and b"0/3" in shown

    model.add("Question:", [{"say": f"Yes [{Fact.of('The text is long.').id}]."}])
    answer = user.json("ask", "Is the text long?", "-m", name, **keys)
    assert (answer["answer"], answer["known"]) == ("Yes [1].", True)
    assert [fact["source"] for fact in answer["facts"]] == [str(tmp_path / "long.md")]


def test_learn_says_what_is_missing(user, tmp_path):
    (tmp_path / "latin.txt").write_bytes("café".encode("latin-1"))
    assert "UTF-8" in user.inspan("learn", tmp_path / "latin.txt", status=2).stderr
    assert "EVAL_MODEL" in user.inspan("learn", "README.md", status=3).stderr


def test_eval_prints_a_matrix_of_each_backends_own_answers(user, model, keys, server):
    model.add("<text>", [{"say": {"facts": []}}])
    model.add("Question:", [{"say": "I don't know."}])
    model.add("Question: Which port", [{"say": "7412."}])
    model.add("Question: Teach a newcomer", [{"say": "Bracken flags start with bk_."}])
    model.add("Question: How must the name", [{"say": "With bk_."}])
    printed = user.inspan("eval", "--backend", "mini,microsoft", **keys | {"MICROSOFT_AGENT_MODEL": "gpt-4o"}).stdout
    rows = {row[0]: row[1:] for row in map(str.split, printed.splitlines())}
    assert list(rows)[1:-1] == ["recall", "sources", "time", "procedure", "contradiction", "update", "teaching"]
    assert (rows["recall"], rows["time"], rows["teaching"]) == (["2/4"] * 2, ["0/3"] * 2, ["1/3"] * 2)
    assert rows["total"] == ["3/22"] * 2 and {request.model for request in model.requests} == {"gpt-4.1", "gpt-4o"}
    student = next(request.prompt for request in model.requests if "Question: How must the name" in request.prompt)
    assert "flags start with bk_" in student and "expires" not in student
    assert not server.client.keys(key("facts", "*", "eval-*"))


def test_eval_tells_a_failed_model_from_a_wrong_answer(user):
    done = user.inspan("eval", "--backend", "mock", "--level", "recall", "--json", status=1)
    assert "does not fit" in json.loads(done.stdout)["mock"]["recall"]["error"]
    assert "Did you mean 'recall'" in user.inspan("eval", "--level", "recal", status=2).stderr


def test_a_grade_counts_neither_citations_nor_an_admission_of_not_knowing():
    question = GradedQuestion(ask="How many?", expect=[r"\b2\b"])
    assert question.accepts(Answer("There are 2 [1]."))
    assert not question.accepts(Answer("There are 3 [2].")) and not question.accepts(Answer("I don't know: 2 or 3."))
