"""Text from users and agents in GitHub's Markdown. In code, it can be neither markup nor a mention."""

import re
import textwrap

CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
WIDTH = 100


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - len("...")].rstrip() + "..."


def on_one_line(text: str) -> str:
    return " ".join(CONTROLS.sub("", text.replace("\r", " ")).split())


def code(text: str, most: int = 200) -> str:
    return "`" + (cut(on_one_line(text), most).replace("`", "'") or " ") + "`"


def cell(text: str) -> str:
    """Return code for a table, whose rows are split before code is looked for."""
    return code(text, 80).replace("|", "\\|")


def block(text: str) -> str:
    """Its lines are wrapped, as GitHub does not. They are indented, which does not show, so none can be a marker."""
    text = CONTROLS.sub("", text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    lines = [textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in text.splitlines()]
    return textwrap.indent("\n".join([f"{fence}text", *lines, fence]), " ")
