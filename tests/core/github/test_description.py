"""The title and text of a pull request."""

import re
from dataclasses import fields, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inspan_core.errors import InspanError
from inspan_core.github.description import Description
from inspan_core.github.own_part import MOST_BODY_CHARACTERS, TitleAndBody, rewritten
from inspan_core.run.results import WorkstreamResult

NEW = TitleAndBody()
PIECES = ["@someone", "`", "```", "~~~", "\n", "\r", "\u2028", "|", "\\", " ", "\t", "<!-- end of inspan r1 -->", "<b>"]


def result(name, **given):
    usual = {"id": name, "title": f"Add {name}.", "state": "done", "commit": "c", "verified": True}
    usual |= {"gates": [], "changed_checks": [], "incidents": [], "incident_codes": []}
    return WorkstreamResult(**{field.name: None for field in fields(WorkstreamResult)} | usual | given)


def test_the_title_names_what_has_landed_in_whole_subjects():
    results = [result("a"), result("b", state="dropped"), result("c", commit=None), result("d", title="Tell @org/all")]
    assert Description("r1", results, {"a": "Parse dates"}).title() == "Parse dates; Tell `@org/all`"
    assert Description("r1", results, goal="Make it fast.").title() == "Make it fast"
    many = Description("r1", [result(f"the module number {n}") for n in range(10)])
    assert many.title().endswith("; Add the module number 3; and 6 more changes")


def test_the_body_has_each_thing_that_a_reviewer_should_know():
    flaky = result("a", incidents=["lost", "red, then green"], incident_codes=["worker_lost", "flaky"])
    results = [flaky, result("b", state="dropped", changed_checks=["gone"]), result("c", state="failed")]
    body = Description("r1", results, summaries={"b": "Undone."}, base_moved="main has moved on").body(10_000)
    assert "landed 2 of 3" in body and "> `main has moved on`" in body and "- `a`: `red, then green`" in body
    assert "| dropped |" in body and "| verified; a further change has not landed (failed) |" in body
    assert not re.search("lost|gone|Undone|is cut", body)


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_foreign_text_is_only_ever_code(text):
    foreign = result("a", title=text, gates=[text], changed_checks=[text], incidents=[text], incident_codes=["flaky"])
    description = Description("r1", [foreign], summaries={"a": text}, base_moved=text, stacked_on=text)
    first = rewritten(NEW, description, "head")
    tokens = MarkdownIt().enable("table").parse(first.body)
    outside_code = [part.content for token in tokens for part in token.children or [] if part.type != "code_inline"]
    assert not re.search("@someone|<b>", "".join(outside_code))
    assert sum(token.type == "html_block" for token in tokens) == 2
    plain = Description("r1", [result("a")])
    assert rewritten(first, plain, "head") == rewritten(NEW, plain, "head")


@pytest.mark.parametrize("count", [1, 40, 5000])
def test_a_long_text_is_cut_and_says_so_with_some_of_each_section(count):
    long = {"changed_checks": ["p" * 300] * 99, "incidents": ["x" * 999], "incident_codes": ["flaky"]}
    results = [result(f"w{n}", **long) for n in range(count)]
    description = Description("r1", results, summaries={it.id: "word\n" * 3000 for it in results})
    body = rewritten(TitleAndBody("Mine", "m" * 20_000), description, "head").body
    assert len(body) <= MOST_BODY_CHARACTERS and "is cut" in body
    assert re.findall("^### (.*)", body, re.M) == ["Changed checks", "Flakes", "Workstreams", "Summaries"]


def test_what_people_and_other_runs_have_written_stays():
    one, two = Description("r1", [result("a")]), Description("r1", [result("a"), result("b")])
    first = rewritten(NEW, one, "h1")
    saved = replace(first, body=first.body.replace("\n", "\r\n"))
    assert rewritten(saved, one, "h1") == saved and rewritten(saved, two, "h2").title == "Add a; Add b"
    renamed = rewritten(replace(first, title="Mine"), two, "h2")
    assert (renamed.title, rewritten(renamed, one, "h3").title) == ("Mine", "Mine")
    other = rewritten(first, Description("r2", [result("z")]), "h2")
    assert other.title == first.title and other.body.startswith(first.body) and "`z`" in other.body
    no_end = rewritten(replace(first, body=first.body.replace("<!-- end of inspan r1 -->", "A note.")), one, "h1")
    assert "A note." in rewritten(no_end, two, "h2").body
    with pytest.raises(InspanError, match="no room"):
        rewritten(TitleAndBody("Mine", "m" * MOST_BODY_CHARACTERS), one, "h1")
