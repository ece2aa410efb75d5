"""An instruction file's Markdown: its front matter, its comments and its `@` imports."""

import contextlib
import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
PLAIN_VALUE = re.compile(r"""^([\w-]+: +| *- +)([^\s"'\[|>].*)""", re.MULTILINE)
COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
IMPORT = re.compile(r"(?<![^\s*(])@((?:\\ |[^\s\\#])+)")


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the fields and the body. What only looks like front matter stays in the body."""
    found = FRONT_MATTER.match(text)
    if not found:
        return {}, text
    from ruamel.yaml import YAML  # most files have none, and need not wait for this
    from ruamel.yaml.error import YAMLError

    # The agent programs also take `paths: **/*.py` and `description: Use it: always`, which are not YAML.
    quoted = PLAIN_VALUE.sub(lambda line: line[1] + json.dumps(line[2].strip(), ensure_ascii=False), found[1])
    for form in (found[1], quoted):
        with contextlib.suppress(YAMLError, ValueError, TypeError, RecursionError):
            fields = YAML(typ="safe", pure=True).load(form)
            if isinstance(fields, dict):
                return fields, text[found.end() :]
    return {}, text


def strings_in(value: object) -> list[str]:
    """Read a field that is a list of strings, or one string."""
    values = value if isinstance(value, list) else [value]
    return [item.strip() for item in values if isinstance(item, str) and item.strip()]


def without_comments(body: str) -> str:
    """Drop the HTML comments that stand as blocks. They are for people: Claude Code drops them too."""
    if "<!--" not in body:
        return body
    lines = body.split("\n")
    for token in reversed(_parser().parse(body)):
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            lines[start:end] = [COMMENT.sub("", "\n".join(lines[start:end]))]
    return "\n".join(lines)


def imports_in(body: str) -> list[str]:
    """Return the paths as they are written. Neither code nor an e-mail address holds one."""
    if not IMPORT.search(body):
        return []
    paths = []
    for block in _parser().parse(body):
        for token in block.children or ():
            if token.type == "text":
                paths += IMPORT.findall(token.content)
    return list(dict.fromkeys(path.replace("\\ ", " ") for path in paths))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Emphasis would split docs/__init__.md, and an escape `my\ notes.md`.
    return MarkdownIt().disable(["emphasis", "escape"])
