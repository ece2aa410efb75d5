"""The rules for text, with no git."""

import pytest

from inspan_worker.merging.hunks import Hunk, as_one_hunk, marked
from inspan_worker.merging.joining import join
from inspan_worker.merging.reverting import lines_taken_out


def added(path, landed, work, before="", after=""):
    whole = Hunk(*(f"{before}{block}{after}".encode() for block in (landed, "", work)))
    pieces = [before.encode(), Hunk(landed.encode(), b"", work.encode()), after.encode()]
    joined = join(path, pieces, whole, only_additions=True)
    return joined and joined.decode()


@pytest.mark.parametrize(
    ("path", "landed", "work"),
    [
        ("CHANGELOG.md", "- Fix: one thing.\n", "- Fix: another.\n"),
        ("a.py", "import os\n", "import sys\n"),
        ("a.py", "from a import b\n", "from a import c\n"),
        ("a.py", "@cache\ndef a():\n    x = 1\n    return x\n", "@cache\ndef b():\n    x = 1\n    return x\n"),
        ("a.js", "function a() {\n  return 1\n}\n", "function b() {\n  return 1\n}\n"),
        ("a.js", "it('reads', () => {\n})\n", "it('writes', () => {\n})\n"),
        ("a.go", "func (a *A) Run() {\n}\n", "func (b *B) Run() {\n}\n"),
        ("a.rs", "#[test]\nfn a() {\n}\n", "#[test]\nfn b() {\n}\n"),
        ("a.toml", "[a]\nport = 1\n", "[b]\nport = 2\n"),
        ("a.toml", '[[bin]]\nname = "a"\n', '[[bin]]\nname = "b"\n'),
        ("a.yaml", "- name: a\n  run: x\n", "- name: b\n  run: y\n"),
        ("requirements.txt", "rich>=1\n", "redis>=1\n"),
    ],
)
def test_two_additions_are_both_kept_whole(path, landed, work):
    assert added(path, landed, work) == landed + work


@pytest.mark.parametrize(
    ("path", "landed", "work"),
    [
        ("CHANGELOG.md", "- One.\n- Two.\n", "- Two.\n- Three.\n"),
        ("CHANGELOG.md", "## Fixed\n- One.\n", "### fixed\n- Two.\n"),
        ("a.py", "def a():\n    return 1\n", "async def a(x):\n    return 2\n"),
        ("a.py", "def a():\n    send(user, mail, now)\n", "def b():\n    send(user, mail, now)\n"),
        ("a.py", "LIMIT = 1\n", "LIMIT: int = 2\n"),
        ("a.py", "RED = 4\n", "BLUE = 4\n"),
        ("a.py", "from a import parse\n", "from b import load, parse\n"),
        ("a.proto", "string name = 4;\n", "int32 age = 4;\n"),
        ("a.js", "export const a = 1\n", "function a() {}\n"),
        ("a.js", "it('reads', () => {\n})\n", 'it("reads", async () => {\n})\n'),
        ("a.go", "func (a *A) Run() {\n}\n", "func (x A) Run(n int) {\n}\n"),
        ("A.java", "public int size() {\n}\n", "long size(int a) throws E {\n}\n"),
        ("a.json", '"port": 1,\n', '"port": 2,\n'),
        ("a.yaml", "port: 1\n", "port: 2\n"),
        ("a.ini", "[a]\nx = 1\n", "[a]\ny = 2\n"),
        ("Makefile", "docs: a\n\tx\n", "docs:\n\ty\n"),
        ("go.mod", "\texample.com/a v1.0.0\n", "\texample.com/a v1.1.0\n"),
        ("requirements.txt", "rich>=1\n", "rich\n"),
    ],
)
def test_additions_that_do_the_same_thing_are_for_an_agent(path, landed, work):
    assert added(path, landed, work) is None


@pytest.mark.parametrize(
    ("path", "before", "opens_a_part", "goes_on"),
    [
        ("a.py", "def a():\n    x()\n", "\n\ndef b():\n    y()\n", "    z()\n"),
        ("a.toml", "[a]\n", "[b]\nx = 1\n", "y = 2\n"),
        ("CHANGES.md", "## Unreleased\n", "## 2.0\n", "- New.\n"),
    ],
)
def test_an_addition_stays_in_the_part_that_it_was_written_for(path, before, opens_a_part, goes_on):
    assert added(path, opens_a_part, goes_on, before) == before + goes_on + opens_a_part


@pytest.mark.parametrize(
    ("path", "before", "landed", "work", "after"),
    [
        ("a.json", "{\n", '"a": 1\n', '"b": 2\n', "}\n"),
        ("a.py", "try:\n    a()\n", "finally:\n    b()\n", "except E:\n    c()\nfinally :\n    d()\n", ""),
        ("a.xml", "<?xml version='1.0'?>\n", "<a/>\n", "<b/>\n", ""),
        ("a.py", 'A = [\n    "x",\n', '    "a"\n', '    "b"\n', "]\n"),
    ],
)
def test_additions_that_break_the_file_together_are_for_an_agent(path, before, landed, work, after):
    assert added(path, landed, work, before, after) is None


def test_a_file_that_did_not_parse_before_is_still_merged():
    assert added("a.json", '"a": 1,\n', '"b": 2,\n', "// note\n{\n", "}\n") == '// note\n{\n"a": 1,\n"b": 2,\n}\n'


def test_three_versions_are_marked_only_where_they_differ():
    text = marked(as_one_hunk(Hunk(b"a\nL\nb\nz", b"a\nb\nz", b"a\nb\nW\nz")))
    assert text == b"a\n<<<<<<< landed\nL\nb\n||||||| base\nb\n=======\nb\nW\n>>>>>>> this work\nz"


def test_a_revert_takes_its_own_lines_from_among_those_of_others():
    assert lines_taken_out(Hunk(b"a\nb\nc\nd\n", b"b\nc\n", b"")) == b"a\nd\n"


@pytest.mark.parametrize(
    "hunk",
    [Hunk(b"a\nb!\n", b"b\n", b""), Hunk(b"b\na\nb\n", b"b\n", b""), Hunk(b"a\nb\n", b"b\n", b"old\n")],
    ids=["changed since", "there twice", "it replaced a line"],
)
def test_a_revert_that_is_in_doubt_stays_a_conflict(hunk):
    assert lines_taken_out(hunk) == hunk
