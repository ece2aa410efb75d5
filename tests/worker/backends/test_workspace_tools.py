import re

import pytest

from inspan_worker.backends.protocol import ToolResult
from inspan_worker.backends.tools import clip


@pytest.fixture
def use(turn):
    async def call(tool, **arguments):
        events = await turn("mock", script=[{"tool": tool, "arguments": arguments}])
        return next(event for event in events if isinstance(event, ToolResult))

    return call


async def test_a_file_is_written_edited_read_and_found(use, work):
    await use("edit", path="src/a.py", new="one\ntwo\nthree\n")
    await use("edit", path="src/a.py", old="two", new="2 · $x")
    assert (work / "src/a.py").read_text() == "one\n2 · $x\nthree\n"
    assert (await use("read", path="src/a.py", first_line=2.0, lines=1)).output == "2\t2 · $x\n[more from line 3, of 3]"
    assert (await use("read", path=".")).output == "src/"
    assert (await use("search", pattern="^th", glob="*.py")).output == "src/a.py:3:three"
    assert (await use("search", pattern="--absent")).output.startswith("No match in 1 file.")


async def test_an_edit_keeps_line_ends_and_bytes_that_are_not_text(use, work):
    (work / "a").write_bytes(b"\xff\r\none\r\ntwo\r\n")
    await use("edit", path="a", old="one\ntwo", new="1\n2")
    assert (work / "a").read_bytes() == b"\xff\r\n1\r\n2\r\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("edit", {"path": "a", "old": "x", "new": "y"}, "occurs 2 times"),
        ("edit", {"path": "a", "old": "", "new": "y"}, "a exists"),
        ("edit", {"path": "a/b", "new": "y"}, "a: File exists"),
        ("read", {"path": "absent"}, "absent: No such file"),
        ("read", {"file": "a"}, "Wrong arguments"),
        ("shell", {"command": "echo oops; exit 4"}, "oops\n\n[exit status 4]"),
        ("shell", {"command": "sleep 600", "timeout_s": 1}, "stopped after 1 s"),
        ("shel", {}, "Did you mean 'shell'?"),
    ],
)
async def test_a_failed_call_tells_the_model_why(tool, arguments, told, use, work):
    (work / "a").write_text("x x")
    result = await use(tool, **arguments)
    assert result.failed and told in result.output and (work / "a").read_text() == "x x"


def length_by_its_own_count(output):
    start, count, end = re.split(r"\n\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n", output)
    return len(start) + int(count.replace(",", "")) + len(end)


@pytest.mark.parametrize(("status", "ending"), [(0, ""), (3, "\n[exit status 3]")])
@pytest.mark.parametrize("lines", [15_001, 400_000])
async def test_long_output_keeps_its_start_and_its_end_with_a_true_count(lines, status, ending, use):
    output = (await use("shell", command=f"echo FIRST; yes é | head -n {lines}; echo LAST; exit {status}")).output
    whole = "FIRST\n" + "é\n" * lines + f"LAST\n{ending}"
    assert output.startswith(whole[:1000]) and output.endswith(whole[-1000:])
    assert length_by_its_own_count(output) == len(whole)
    assert length_by_its_own_count(clip(output, 400)) == len(whole)


async def test_binary_output_is_named_as_such(use, work):
    (work / "a").write_bytes(bytes(range(256)) * 100)
    output = (await use("shell", command="cat a")).output
    assert output.startswith("[binary output of 25,600 bytes]") and len(output) < 500
