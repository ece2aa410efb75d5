"""A workstream that needs many others, and the status of a run with long answers."""

import re

import pytest

from harness import agent, log_of
from inspan_core.run.need import NeedReport
from inspan_worker.attempt.need_reports import MOST_CHARACTERS, NeedReports


def test_reports_that_fit_are_whole_and_need_no_files():
    reports = NeedReports.of([NeedReport(f"w{n}", "Done.", "- A fact.") for n in range(500)], scratch=None)
    assert (reports.text.count("Done.\n\n- A fact."), reports.folder) == (500, None)


@pytest.mark.parametrize(("count", "name"), [(1, "w"), (500, "w"), (500, "w" * 120)])
def test_reports_that_do_not_fit_are_cut_and_each_is_whole_in_a_file(tmp_path, count, name):
    long = "x" * MOST_CHARACTERS
    reports = NeedReports.of((NeedReport(f"{name}{n}", long, f"- {n}") for n in range(count)), lambda: tmp_path)
    assert MOST_CHARACTERS * 0.95 < len(reports.text) <= MOST_CHARACTERS
    for n in range(count):
        assert (reports.folder / f"{name}{n}.md").read_text() == f"## {name}{n}\n\n{long}\n\n- {n}\n"


def test_short_reports_leave_their_room_to_a_long_one(tmp_path):
    short = [NeedReport(f"w{n}", "Done.", "") for n in range(50)]
    text = NeedReports.of([*short, NeedReport("long", "x" * 100_000, "")], lambda: tmp_path).text
    assert text.count("Done.") == 50 and text.count("x") > 58_000


def test_ids_that_are_too_long_for_a_file_still_get_one_each(tmp_path):
    reports = NeedReports.of([NeedReport("語" * 127 + end, "x" * 40_000, "") for end in "ab"], lambda: tmp_path)
    assert len(list(reports.folder.iterdir())) == 2


def test_an_agent_reads_what_was_left_out_and_status_moves_no_answers(cluster, user, tmp_path):
    answer = "語" * 70_000 + " The end."
    needs = agent(say=answer, id="part", each=list(range(25)))
    echo = {"id": "told", "task": "Sum up.", "backend": "mock", "needs": "part"}
    reader = agent('tail -c 9 "$INSPAN_NESTING/needs/part-24.md"', id="reader", needs="part")
    cluster.start_worker("mock")
    result = cluster.run("none", needs, echo, reader)
    told = result["told"].answer
    assert len(told) < MOST_CHARACTERS + 2000 and re.search(r"\(25 in all\).* in the folder /\S+/shared/needs\.", told)
    assert log_of(cluster.fleet.run(result.run), "output", "reader")[0].strip() == "The end."

    def sent_bytes():
        return cluster.redis.client.info("stats")["total_net_output_bytes"]

    before = sent_bytes()
    table = user.inspan("status", result.run, INSPAN_URL=cluster.url).stdout
    assert sent_bytes() - before < len(answer) and table.count("語語語") >= 25
    assert user.json("status", result.run, INSPAN_URL=cluster.url)["workstreams"][0]["answer"] == answer


def test_a_brief_status_keeps_a_short_output_and_cuts_a_long_one(fleet):
    outputs = {"short": {"a": 1}, "long": {"a": "é" * 5000}}
    workstreams = [agent(say=output, id=name, output_schema={"type": "object"}) for name, output in outputs.items()]
    run = fleet.submit("none", *workstreams)
    assert run.wait()["long"].output == outputs["long"]
    brief = run.status(brief=True)
    assert brief["short"].output == {"a": 1}
    assert brief["long"].output.startswith('{"a": "') and len(brief["long"].output) < 500
