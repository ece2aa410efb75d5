import pytest

from inspan.revise.blame import Blame
from inspan.revise.file_lines import FileLines, places_in
from inspan.revise.job_log import excerpt_of
from inspan_core.git.git import Git

PATHS = ["a.py", "src/a.py", "pkg/x_test.go", "web/app.ts", "one/util.js", "two/util.js"]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("src/a.py:3:1: E501", ["src/a.py:3"]),
        ('  File "/home/runner/work/app/app/src/a.py", line 7, in f', ["src/a.py:7"]),
        ("    x_test.go:12: got 1", ["pkg/x_test.go:12"]),
        ("web/app.ts(4,9): error TS2322", ["web/app.ts:4"]),
        ("at f (D:\\a\\app\\web\\app.ts:5:1)", ["web/app.ts:5"]),
        ("./a.py:2 and again a.py:2, at 12:30", ["a.py:2"]),
        ("util.js:1, vendor/a.py:1, a.py:0", []),
    ],
)
def test_a_log_names_lines_as_tools_print_them(text, places):
    assert list(map(str, places_in(text, PATHS))) == places


def test_a_long_log_keeps_its_failure_and_loses_its_clean_up():
    lines = ["setting up"] * 5000 + ["E   \x1b[31massert 1 == 2"] + ["passed"] * 5000
    lines += ["##[error]Process completed with exit code 1.", *["Post job cleanup."] * 1000]
    excerpt = excerpt_of("".join(f"2026-01-02T03:04:05.6789012Z {line}\r\n" for line in lines))
    assert "\nE   assert 1 == 2\n" in excerpt
    assert excerpt.endswith("passed\nProcess completed with exit code 1.")
    assert len(excerpt) <= 8000


def test_lines_belong_to_who_wrote_most_of_them_at_that_commit(repo):
    def land(workstream, text, run="r1"):
        return repo.commit({"-f *.py": text}, f"Work\n\nInspan-Run: {run}\nInspan-Workstream: {workstream}")

    start = repo.commit({"-f *.py": "old\ngone\n"})
    first = land("a", "old\na\n")
    land("b", "old\nb\nb\na\n")
    head = land("a", "old\nb\nb\na\nelse\n", run="another")
    repo.git("config", "blame.ignoreRevsFile", "missing")
    blame = Blame(Git.as_user(repo), "r1", start, {"a", "b"})

    def of(commit, *place):
        return blame.workstream_of(commit, [FileLines("-f *.py", *place)])

    assert [of(head, line, line) for line in range(1, 7)] == [None, "b", "b", "a", None, None]
    assert (of(head, 1, 4), of(first, 2, 2)) == ("b", "a")
    assert of(head, 2, 2, "gone") == "a"
    assert of(first) == "a"
