"""What a gate prints is plain and masked, keeps its first failure, and can be followed."""

import re
import tracemalloc

import pytest

from harness import agent, log_of
from inspan_worker.attempt.hook_output import failed_parts
from inspan_worker.process.excerpt import LEFT_OUT, MOST_CHARACTERS
from inspan_worker.process.masker import Masker
from inspan_worker.process.transcript import Transcript

SECRET = "sk-0123456789"
PASSING = "a test passes\n" * 2000
FAILURES = {
    "pytest": "____ test_b ____\n\n>   assert 1 == 2\nE   assert 1 == 2\n\ntest_a.py:4: AssertionError\n",
    "unittest": "=" * 70 + "\nFAIL: test_b (test_a.T.test_b)\n",
    "jest": "  ● s › adds\n\n    assert.equal(received, expected)\n",  # noqa: RUF001
    "mocha": "  1 passing (5ms)\n  1 failing\n\n  1) s\n       adds:\n",
    "vitest": "⎯⎯⎯⎯⎯⎯⎯ Failed Tests 1 ⎯⎯⎯⎯⎯⎯⎯\n\n FAIL  a.test.js > s > adds\n",
    "node": "# Subtest: adds\nnot ok 1 - adds\n",
    "go test": "=== RUN   TestA\n    a_test.go:3: got 1\n--- FAIL: TestA (0.00s)\n",
    "go build": "# g\n./a.go:3:9: undefined: x\n",
    "cargo test": "---- tests::it_works stdout ----\n\nthread 'tests::it_works' panicked at src/lib.rs:12:9:\n",
    "rustc": "error: expected one of `;` or `}`\n --> src/lib.rs:2:5\n",
    "tsc": "a.ts(1,5): error TS2322: Type 'string' is not assignable to type 'number'.\n",
    "tsc --pretty": "a.ts:1:5 - error TS2322: Type 'string' is not assignable to type 'number'.\n",
    "gcc": "a.c: In function 'main':\na.c:1:19: error: 'x' undeclared (first use in this function)\n",
    "pre-commit": "ruff.....Failed\n- hook id: ruff\n- exit code: 1\n",
}


def transcript_of(text, chunk_bytes=65536):
    transcript, data = Transcript(Masker([SECRET])), text.encode()
    for start in range(0, len(data), chunk_bytes):
        transcript.add(data[start : start + chunk_bytes])
    return transcript


def length_told(text):
    """The characters that are there, and those that are said to be left out."""
    counts = [int(re.sub(r"\D", "", note)) for note in LEFT_OUT.findall(text)]
    return len(LEFT_OUT.sub("", text)) - len(counts) + sum(counts)


@pytest.mark.parametrize("chunk_bytes", [1, 1000])
@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        ("\x1b[1;31mFAILED\x1b(B\x1b[m é\r\n", "FAILED é\n"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07 \x00\x1b[?25lon", "link on"),
        ("10%\r50%\r100%\r\nnext\x1b[2K\x1b[1Glast\r", "100%\nlast"),
        (f"{SECRET[:5]}\x1b[31m{SECRET[5:]}\x1b[0m sk-0", "*** sk-0"),
        ("\x1b]never ended\nerror\n", "never ended\nerror\n"),
    ],
)
def test_output_is_plain_and_masked_wherever_its_chunks_end(printed, kept, chunk_bytes):
    assert transcript_of(printed, chunk_bytes).finish() == kept


@pytest.mark.parametrize("tool", FAILURES)
def test_the_first_report_of_a_failure_is_kept_with_the_end(tool):
    noise, later = "ERROR: logged by a test that passes\n", FAILURES[tool].replace("\n", "\n.\n", 1)
    text = transcript_of(noise + PASSING + FAILURES[tool] + PASSING + later + PASSING + "The end.\n", 37).finish()
    assert FAILURES[tool] in text and text.endswith("The end.\n")


def test_a_failure_that_no_known_tool_reports_is_kept_too():
    printed = PASSING + "make[1]: *** [Makefile:2: a] Error 1\n" + PASSING + FAILURES["gcc"]
    assert "Makefile:2" in transcript_of(printed).finish()


@pytest.mark.parametrize("before", [0, 50, 2000])
@pytest.mark.parametrize("after", [0, 200, 450, 478, 479, 480, 560, 570, 2000])
def test_the_count_of_what_is_left_out_is_true(before, after):
    printed = "a test passes\n" * before + FAILURES["gcc"] + "a test passes\n" * after
    text = transcript_of(printed).finish()
    assert length_told(text) == len(printed)
    assert len(text) <= MOST_CHARACTERS and FAILURES["gcc"] in text


@pytest.mark.parametrize("filler", ["a test passes\n", "x", "50%\r", "\r", "\x1b]x"])
def test_megabytes_after_a_failure_take_no_memory(filler):
    transcript, chunk = transcript_of(FAILURES["gcc"]), (filler * (65536 // len(filler))).encode()
    transcript.add(chunk)
    tracemalloc.start()
    for _ in range(32):
        transcript.add(chunk)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000 and FAILURES["gcc"] in transcript.finish()


def test_news_is_told_once_and_holds_back_progress_and_the_start_of_a_secret():
    transcript, news = transcript_of(""), []
    for chunk in ["..", f". {SECRET[:6]}", f"{SECRET[6:]}\n0%", "\r50%", "\r100%\n"]:
        transcript.add(chunk.encode())
        news.append(transcript.take_news())
    assert news == ["..", ". ", "***\n0%", "", "\n100%\n"]


def test_news_is_bounded_and_counts_the_rest():
    news = transcript_of(PASSING).take_news()
    assert len(news) <= MOST_CHARACTERS and length_told(news) == len(PASSING)


def test_a_hook_is_not_blamed_for_what_follows_a_gap():
    printed = FAILURES["pre-commit"] + PASSING + "lint.....Failed\n- hook id: lint\n" + PASSING + "x: not found\n"
    assert "not found" not in failed_parts(transcript_of(printed).finish())["ruff"]


def test_a_red_gate_is_logged_with_a_failure_from_megabytes_before_its_end(fleet, repo):
    gate = r"test ! -e a || { printf '\033[31m--- FAIL: \033[0mTestA\n'; seq 400000; false; }"
    run = fleet.submit(repo, agent("touch a", id="a", verify=gate, attempts=1))
    assert run.wait()["a"].reason.endswith("400000")
    assert any(text.startswith("--- FAIL: TestA\n1\n") for text in log_of(run, "output"))


def test_a_failed_step_of_a_recipe_is_told_in_plain_text(fleet, repo, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "name: r\nsteps:\n  - id: s\n    command: echo FAIL >&2; seq 99999 >&2; printf 'a\\033[31mb' >&2; false\n"
    )
    work = {"id": "w", "task": "x", "backend": "mock", "recipe": str(tmp_path / "r.yaml")}
    run = fleet.submit(repo, work)
    assert run.wait()["w"].reason.endswith("exited with 1: ab")
    assert log_of(run, "output")[0].startswith("FAIL\n1\n")
