"""What the fuzzer has found in inspan's parsers, and inputs of the same kinds."""

import importlib
import io
import subprocess
import sys
from pathlib import Path

import pytest

from inspan import InputError, Job
from inspan.submit.submission import Submission
from inspan_core.git import bundles
from inspan_core.git.git import GitError
from inspan_core.github.reply import GitHubReply
from inspan_core.globs import Globs
from inspan_core.job.recipes import conditions
from inspan_core.job.recipes.library import Library
from inspan_worker.checks import runners
from inspan_worker.checks.build_file import BuildFile
from inspan_worker.checks.settings import settings_that_count
from inspan_worker.checks.shell_commands import simple_commands
from inspan_worker.merging import pins
from inspan_worker.merging.hunks import Hunk
from inspan_worker.merging.parsing import parses
from inspan_worker.process.nesting import shim

NOT_YAML = ["%YAML 1.0\n---\n- task: x", '- task: "\\U00110000"', '- task: "\\UFFFFFFFF"']
NO_NUMBERS = ["!!int x", "!!bool x", "!!float ''", "0x_", ".nan", "9" * 5000, "0x" + "9" * 5000]
NO_SCHEMAS = ["$schema: [1]", "$schema: 'a://['", "pattern: 'a{99999999999999999999}'", f"pattern: '{'(' * 2000}'"]


def short(value):
    return f"{value!r:.30}"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        *(("job.yaml", text, "not valid YAML") for text in NOT_YAML),
        *(("job.yaml", f"- {{task: x, context: {{a: {typed}}}}}", "Put it in quotes") for typed in NO_NUMBERS),
        *(("job.yaml", f"- {{task: x, output_schema: {{{typed}}}}}", "not a JSON Schema") for typed in NO_SCHEMAS),
        *(("job.json", f'["NaN",\n{typed}]', "2: this number is too large") for typed in ("NaN", "1e999", "9" * 5000)),
        ("job.yaml", '- {task: x, context: {a: "\\ud800"}}', "JSON cannot carry"),
        ("job.yaml", "- {task: x, agent: {retry_delay_s: inf}}", "finite"),
        ("job.yaml", "- task_file: ~nobody-at-all/task.md", "Cannot read"),
        ("job.yaml", f"- {{task: x, budget: {'1' * 100_000}x}}", "not an amount"),
    ],
    ids=short,
)
def test_a_job_file_is_refused_in_words(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        Submission(Job.load(tmp_path / name))


def test_a_recipe_that_no_worker_could_read_back_is_refused(tmp_path):
    (tmp_path / "r.yaml").write_text('{name: r, context: {a: "\\ud800"}, steps: [{id: a, command: b}]}')
    with pytest.raises(InputError, match="JSON cannot carry"):
        Library().add("r.yaml", tmp_path)


@pytest.mark.parametrize("condition", ["-" * 900 + "1", "-" * 9000 + "1", "a" + ".a" * 900, "f'{1:9}'"], ids=short)
def test_a_condition_that_cannot_be_followed_fails_its_step(condition):
    with pytest.raises(InputError, match="cannot be evaluated"):
        conditions.is_true(condition, {})


def test_a_long_list_is_looked_for_among_many_texts():
    context = {"numbers": list(range(50_000)), "texts": ["a"] * 50_000 + ["[1]"]}
    assert conditions.is_true("numbers not in texts and [1] in texts and [1] in [[1]]", context)


@pytest.mark.parametrize(
    ("glob", "path"),
    [("app/[post-id].tsx", "app/[post-id].tsx"), ("app/[post-id]/*.tsx", "app/[post-id]/a/b.tsx"), ("a\\", "a\\")],
)
def test_what_is_no_pattern_in_a_glob_stands_for_itself(glob, path):
    assert Globs([glob]).matches(path) and not Globs([glob]).matches("app/p.tsx")


@pytest.mark.parametrize("header", [b"", b"# v3 git bundle\n", b"-\n\n", b"---all\n\n", b"-\xff\n\n"])
def test_a_damaged_bundle_is_an_error_and_no_endless_loop(header):
    with pytest.raises(GitError, match="cut short or garbled"):
        bundles.restore(None, "a" * 40, lambda _: io.BytesIO(header), set())


def test_a_nested_call_names_the_prompt_file_that_it_lacks(tmp_path):
    argv = [sys.executable, shim.__file__, "codex", "/bin/true", "-p", "x", "--system-prompt-file", "absent"]
    ended = subprocess.run(argv, cwd=tmp_path, env={"INSPAN_NESTING": str(tmp_path)}, capture_output=True, text=True)
    assert ended.returncode == 1 and ended.stderr.startswith("inspan did not start true: --system-prompt-file names")


@pytest.mark.parametrize("text", NOT_YAML)
def test_a_merged_file_that_yaml_chokes_on_does_not_parse(text):
    assert not parses("a.yaml", text.encode())


def test_a_version_of_any_length_is_sorted():
    line = b"a v" + b"1" * 5000 + b"\n"
    assert pins.starting_point("go.sum", Hunk(b"b v1\n", b"", line), []) == line + b"b v1\n"


def test_a_configuration_that_configparser_chokes_on_counts_as_a_whole():
    text = "[testenv]\nkey\n  more"
    tox = next(it for it in runners.CONFIGURATIONS if it.has_commands and it.covers("tox.ini"))
    assert settings_that_count(tox, "tox.ini", text) == [text]


def test_variables_that_multiply_hide_no_later_command():
    [long, last] = simple_commands("A=aaaa;" + "A=$A$A$A$A;" * 11 + "echo $A; ./check.sh")
    assert len(long.words[1]) <= 100_000 and last.words == ["./check.sh"]
    [recipe] = BuildFile(f"A = {'$(A)' * 20}\nall:\n\t$(A)\n\t./check.sh", is_justfile=False).commands(["all"])
    assert len(recipe) < 1_000_000 and recipe.endswith("./check.sh")


@pytest.mark.parametrize("output", ["HTTP/", "HTTP/ ;"])
def test_output_with_no_status_is_no_reply(output):
    assert GitHubReply.parse(output) is None


@pytest.mark.parametrize(
    ("rest", "wait_s"),
    [
        ("Retry-After: ²\n\n{}", 60),
        ('\n{"errors": 4}', 60),
        ("X-Ratelimit-Remaining: 0\nX-Ratelimit-Reset: 0²\n\n", 60),
        ("X-Ratelimit-Remaining: 0\nX-Ratelimit-Reset: 9\nDate: soon\n\n", 10),
        (f"X-Ratelimit-Remaining: 0\nX-Ratelimit-Reset: 9\nDate: 4 Jan 2027 {'1' * 40}:0:00 GMT\n\n", 10),
    ],
    ids=short,
)
def test_a_header_that_cannot_be_read_is_passed_over(rest, wait_s):
    assert GitHubReply.parse(f"HTTP/2.0 429 No\n{rest}").limit_wait_s(0, now=0) == wait_s


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(__file__).parents[1].glob("fuzz/targets/*.py")))
def test_each_fuzz_target_holds_for_its_seeds(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fuzz")
    monkeypatch.chdir(tmp_path)
    target = importlib.import_module(f"targets.{name}")
    assert target.SEEDS
    for seed in target.SEEDS:
        target.check(seed.encode())
