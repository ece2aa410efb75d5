"""What models really send to read, edit and search. test_workspace_tools.py calls them through the guard."""

import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from inspan_worker.backends.tools.clipping import MOST_OUTPUT_CHARS
from inspan_worker.backends.tools.file_tools import findings
from inspan_worker.backends.tools.file_tools.edit import edit
from inspan_worker.backends.tools.file_tools.read import read
from inspan_worker.backends.tools.file_tools.refusal import Refusal
from inspan_worker.backends.tools.file_tools.search import search

TREE = ["a.py", "app/[id].tsx", "my notes.md", "src/b.py", "src/deep/c.py", "src/deep/d.ts", "tests/test_a.py"]
PYTHON = [name for name in TREE if name.endswith(".py")]
CODE = "LIMIT = 42\ndef total(items):\n    return sum(items)  # --all\nsubtotal = rows[0] | Straße\n"


@pytest.fixture(autouse=True)
def in_work(work, monkeypatch):
    monkeypatch.chdir(work)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def refusal(tool, *arguments, **keywords):
    with pytest.raises(Refusal) as raised:
        tool(*arguments, **keywords)
    return str(raised.value)


@pytest.mark.parametrize(
    ("glob", "path", "found"),
    [
        ("*.py", ".", PYTHON),
        ("**/*.py", ".", PYTHON),
        ("**.py", "", PYTHON),
        ("tests/*.py", ".", ["tests/test_a.py"]),
        ("./src/*", ".", ["src/b.py"]),
        ("/src/*.py", ".", ["src/b.py"]),
        ("src/**/*.py", ".", ["src/b.py", "src/deep/c.py"]),
        ("src/**/*.py", "src", ["src/b.py", "src/deep/c.py"]),
        ("deep/*.py", "src", ["src/deep/c.py"]),
        ("src/deep/", ".", ["src/deep/c.py", "src/deep/d.ts"]),
        ("src/deep/**", ".", ["src/deep/c.py", "src/deep/d.ts"]),
        ("*.{ts,tsx}", ".", ["app/[id].tsx", "src/deep/d.ts"]),
        ("{app,src/{deep,none}}/*.{ts, tsx}", ".", ["app/[id].tsx", "src/deep/d.ts"]),
        ("*.md, *.ts", ".", ["my notes.md", "src/deep/d.ts"]),
        ("!*.py", ".", ["app/[id].tsx", "my notes.md", "src/deep/d.ts"]),
        ("*.py !src/**", ".", ["a.py", "tests/test_a.py"]),
        ("[^ab].py", ".", ["src/deep/c.py"]),
        ("app/[id].tsx", ".", ["app/[id].tsx"]),
        (r"app/\[id\].*", ".", ["app/[id].tsx"]),
        ("my notes.md", ".", ["my notes.md"]),
        ("$PWD/src/*.py", ".", ["src/b.py"]),
        ("", "src/*.py", ["src/b.py"]),
    ],
)
def test_a_glob_picks_the_files_that_it_would_in_a_shell_or_ripgrep(glob, path, found, work):
    write(dict.fromkeys(TREE, ""))
    assert sorted(search(path=path, glob=glob.replace("$PWD", str(work))).splitlines()) == found


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        (r"LIMIT = \d+", [1]),
        (r"[[:upper:]]+[[:space:]]=", [1]),
        ("(?i)limit", [1]),
        ("^(?i)limit", [1]),
        (r"\btotal\b", [2]),
        (r"\<total\>", [2]),
        ("(?<=sub)total(?!s)", [4]),
        (r"(?<name>LIMIT)\h", [1]),
        (r"Stra\x{df}\w$", [4]),
        (r"\Qrows[0]\E", [4]),
        ("--all", [3]),
        ("LIMIT|return", [1, 3]),
        (r"LIMIT\|return", [1, 3]),
        (r"total\(\|LIMIT", [1, 2]),
        (r"\] \| S", [4]),
        ("total(", [2]),
        ("sum(items)", [3]),
        ("rows[0]", [4]),
        (r"42$", [1]),
        (r"\):\n\s+return", [2, 3]),
        (r"def [\s\S]*?return", [2, 3]),
        (r"42\s+def", []),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_pattern_finds_what_its_writer_means(pattern, lines, line_end):
    write({"a.py": CODE.replace("\n", line_end)})
    assert [int(number) for number in re.findall(r"^a\.py:(\d+):", search(pattern), re.MULTILINE)] == lines


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"pattern": r"\p{Lu}"}, "cannot run that pattern"),
        ({"pattern": r"(?<=a+)b"}, "cannot run that pattern"),
        ({"pattern": "x", "glob": "*.@(py|md)"}, "cannot read the glob"),
        ({"pattern": "x", "glob": "*.rs"}, "No file in . fits the glob *.rs"),
        ({"pattern": "x", "path": "test/unit"}, "No such file or folder. Did you mean tests?"),
    ],
)
def test_a_search_that_cannot_be_made_does_not_say_no_match(arguments, told):
    write({"tests/a.py": CODE})
    assert told in refusal(search, **arguments)


def test_a_pattern_that_is_read_in_another_way_says_so():
    write({"a.py": CODE})
    assert search("total(").startswith("[Searched for as plain text.")


@pytest.mark.parametrize("has_git", [True, False])
def test_dependencies_are_searched_only_when_they_are_named(has_git):
    write({".gitignore": "node_modules\n", ".github/ci.yml": "x", "node_modules/m/i.js": "x y", "inner/a": "x"})
    for folder in [".", "inner"] * has_git:
        subprocess.run(["git", "init", "-q", folder], check=True)
    assert search("^x") == ".github/ci.yml:1:x\ninner/a:1:x"
    assert search("y").startswith("No match in 3 files.\n[Ignored files")
    assert search("y", path="node_modules") == search("y", glob="node_modules/**") == "node_modules/m/i.js:1:x y"


def test_a_search_shows_context_and_the_match_in_a_huge_line(work):
    write({"a": "one\n" + "x" * 50_000 + "needle" + "x" * 50_000 + "\nthree\nfour\n"})
    before, match, after = search("needle", path=str(work), context=1).splitlines()
    assert (before, after) == (f"{work}/a-1-one", f"{work}/a-3-three")
    assert re.fullmatch(r".*:2:\[49,900 characters before\] x{100}needlex{294} \[49,706 more characters\]", match)


def test_a_search_counts_the_matches_that_it_has_no_room_for():
    write({"a": "match\n" * 5000, "b": "match\n"})
    result = search("match")
    assert len(result) < MOST_OUTPUT_CHARS
    assert "[5,001 lines match." in result and result.endswith("a (5,000 lines)\nb (1 line)")


def test_a_file_that_would_take_for_ever_is_named_and_the_rest_is_searched(monkeypatch):
    monkeypatch.setattr(findings, "MOST_FILE_S", 0.05)
    write({"a": "x" * 60, "b": "xy"})
    os.mkfifo("pipe")
    assert search("(x+)+y") == "b:1:xy\n[Not searched:]\na takes too long with this pattern."


def test_a_binary_file_is_named_as_such_by_every_tool():
    write({"logo.png": b"\x89PNG\0\0text"})
    assert refusal(read, "logo.png") == "logo.png is a binary file of 10 bytes."
    assert refusal(edit, "logo.png", old="text", new="x") == "logo.png is a binary file of 10 bytes."
    assert "[Binary, and not searched:]\nlogo.png" in search("text")


def test_the_pages_of_a_long_file_leave_no_line_out():
    write({"a": ("x" * 199 + "\f\n") * 400})
    first_line, numbers = 1, []
    while first_line:
        page = read("a", first_line)
        assert len(page) < MOST_OUTPUT_CHARS
        numbers += map(int, re.findall(r"^(\d+)\t", page, re.MULTILINE))
        more = re.search(r"more from line (\d+), of 400", page)
        first_line = more and int(more[1])
    assert numbers == list(range(1, 401))
    assert refusal(read, "a", 401) == "a has only 400 lines."


def test_a_huge_line_is_cut_with_its_count():
    write({"a": "x" * 10_000 + "\nend"})
    assert read("a") == f"1\t{'x' * 2000} [8,000 more characters]\n2\tend"
    assert "x" * 10_000 in read("a", lines=1)


def test_a_pipe_is_not_waited_for():
    os.mkfifo("pipe")
    assert refusal(read, "pipe") == "pipe is not a regular file."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-32"])
def test_a_file_is_read_found_and_edited_in_its_own_encoding(encoding):
    write({"a": "café\r\nend".encode(encoding)})
    assert read("a").startswith("1\tcafé\n2\tend")
    assert search("^café$") == "a:1:café"
    edit("a", old="café", new="thé\nlait")
    assert Path("a").read_bytes() == "thé\r\nlait\r\nend".encode(encoding)


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        (b"a a\na", {"old": "a", "new": r"\1", "replace_all": True}, rb"\1 \1" + b"\n" + rb"\1"),
        (b"a\r\nb\nc\n", {"old": "a\nb", "new": "x"}, b"x\nc\n"),
        (b"a\r\nb\r\n", {"old": "\nb", "new": ""}, b"a\r\n"),
        (b"a\r\n", {"old": "\r\n", "new": "\n"}, b"a\n"),
        (b"\xff\xc3\xa9 a", {"old": "é a", "new": "ü"}, b"\xff\xc3\xbc"),
        (b"old\r\n", {"new": "new\n", "overwrite": True}, b"new\r\n"),
        (b"", {"old": "", "new": "first\n"}, b"first\n"),
    ],
)
def test_an_edit_changes_only_what_it_names(before, arguments, after):
    write({"a": before})
    edit("a", **arguments)
    assert Path("a").read_bytes() == after


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"old": "", "new": "x"}, "a exists, with 3 lines"),
        ({"new": "x"}, "set `overwrite`"),
        ({"new": "", "overwrite": True}, "give all of its new text"),
        ({"old": "one", "new": "one"}, "are the same"),
        ({"old": "one", "new": "x"}, "occurs 2 times in a, at lines 1, 3"),
        ({"old": "éé", "new": "x"}, "occurs 2 times in a, at lines 2, 2"),
        ({"old": "ééé", "new": "→"}, "has no '→'"),
        ({"old": "quite another thing", "new": "x"}, "Nothing in it is like `old`"),
    ],
)
def test_a_refused_edit_leaves_the_file_as_it_was(arguments, told):
    content = "one\nééé\none\n".encode("latin-1")
    write({"a": content})
    assert told in refusal(edit, "a", **arguments)
    assert Path("a").read_bytes() == content


def test_an_edit_that_the_disk_has_no_room_for_leaves_the_file_as_it_was():
    write({"a": "one\ntwo\n"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            edit("a", old="one", new="x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("a").read_text() == "one\ntwo\n"


def test_an_edit_shows_its_result_and_keeps_links_and_permissions():
    write({"a": "".join(f"line {number}\n" for number in range(1, 10))})
    os.chmod("a", 0o755)
    os.symlink("a", "link")
    shown = edit("link", old="line 5", new="five").splitlines()
    assert (shown[1], shown[4], shown[-1]) == ("2\tline 2", "5\tfive", "8\tline 8")
    assert os.path.islink("link") and os.access("a", os.X_OK)


@pytest.mark.parametrize(
    ("old", "hint"),
    [
        ("def total(items):\n\treturn sum(items)", "Only white space differs."),
        ("502\tdef total(items):\n503\t    return sum(items)", "Leave out the line numbers"),
        ("def total(things):\n    return sum(things)", ""),
        ("retrun sum(items)", ""),
    ],
)
def test_a_failed_edit_offers_the_nearest_match(old, hint):
    filler = "".join(f"def f{number}(value):\n    return value\n" for number in range(250))
    write({"a.py": filler + CODE + filler})
    told = refusal(edit, "a.py", old=old, new="changed")
    assert hint in told and "502\tdef total(items):\n503\t    return sum(items)  # --all" in told
