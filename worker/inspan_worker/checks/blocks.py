"""Source code as nested statements. Pygments finds the strings and comments, and indentation gives the nesting."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from inspan_worker.checks.languages import CONTINUATION, DIRECTIVE, MARK

STRING = '""'
MOST_DEPTH = 60


@dataclass(frozen=True)
class CodeLine:
    text: str
    """Without comments, and with single spaces outside strings."""
    code: str
    """The same with `""` for each string."""
    indent: int = field(compare=False)


@dataclass(frozen=True)
class Block:
    lines: tuple[CodeLine, ...]
    """The line that opens it, and those that close it."""
    children: tuple["Block", ...] = ()
    marks: tuple["Block", ...] = ()
    """Its decorators, attributes or annotations."""
    continues: bool = False
    """Whether it is a further part of its parent, as `else` is."""

    @property
    def head(self) -> str:
        return self.lines[0].code

    @property
    def outline(self) -> list[str]:
        """The last item of a list gains a comma when another follows."""
        return [line.text.removesuffix(",") for line in self.lines]

    def all_lines(self) -> Iterator[CodeLine]:
        yield from lines_of(self.marks)
        yield self.lines[0]
        yield from lines_of(self.children)
        yield from self.lines[1:]


def lines_of(blocks: Iterable[Block]) -> Iterator[CodeLine]:
    for block in blocks:
        yield from block.all_lines()


def code_of(blocks: Iterable[Block]) -> str:
    return "\n".join(line.code for line in lines_of(blocks))


def parse(text: str, language: str) -> tuple[Block, ...]:
    return _nest(list(_lines(_pieces(text, language))), MOST_DEPTH)


def _pieces(text: str, language: str) -> Iterator[tuple[str, bool]]:
    """Yield all but comments, each piece with whether it is part of a string."""
    from pygments.lexers import get_lexer_by_name  # most work changes no test, and need not wait for this
    from pygments.token import Comment, String

    for kind, value in get_lexer_by_name(language).get_tokens(text):
        is_doc_comment = kind in String.Doc and value.startswith("/")
        is_code = kind in Comment.Preproc or kind in Comment.PreprocFile or kind in Comment.Hashbang
        if is_doc_comment or (kind in Comment and not is_code):
            if DIRECTIVE.search(value):
                yield " ".join(value.split()), False
            yield "\n" if "\n" in value else " ", False
        else:
            ends_heredoc = kind in String.Delimiter and value.endswith("\n")
            yield value, kind in String and kind not in String.Symbol and not ends_heredoc


def _lines(pieces: Iterable[tuple[str, bool]]) -> Iterator[CodeLine]:
    """A string of several lines belongs to the line on which it starts."""
    line: list[tuple[str, bool]] = []
    for value, is_string in pieces:
        first, *others = [value] if is_string else value.split("\n")
        if line and line[-1][1] == is_string:
            first = line.pop()[0] + first
        if first:
            line.append((first, is_string))
        for other in others:
            yield from _line(line)
            line = [(other, False)]
    yield from _line(line)


def _line(runs: Sequence[tuple[str, bool]]) -> Iterator[CodeLine]:
    text = code = ""
    for value, is_string in runs:
        spaced = re.sub(r"\s+", " ", value)
        text += value if is_string else spaced
        code += STRING if is_string else spaced
    if text.strip():
        written = "".join(value for value, _ in runs).expandtabs()
        yield CodeLine(text.strip(), code.strip(), len(written) - len(written.lstrip()))


def _nest(lines: Sequence[CodeLine], depth: int) -> tuple[Block, ...]:
    blocks: list[Block] = []
    start = 0
    while start < len(lines):
        line, end = lines[start], start + 1
        while depth and end < len(lines) and lines[end].indent > line.indent:
            end += 1
        block = Block((line,), _nest(lines[start + 1 : end], depth - 1))
        if blocks and _goes_on(blocks[-1], line):
            block = _continued(blocks.pop(), block)
        blocks.append(block)
        start = end
    return _with_marks(blocks)


def _goes_on(previous: Block, line: CodeLine) -> bool:
    if line.code == "{":  # the body of what stands above it, or else an item of a list
        return len(previous.lines) == 1 and not previous.lines[0].code.endswith((",", ";", "}"))
    return bool(CONTINUATION.search(line.code))


def _continued(block: Block, rest: Block) -> Block:
    if not rest.children:
        return replace(block, lines=block.lines + rest.lines)
    return replace(block, children=(*block.children, replace(rest, continues=True)))


def _with_marks(blocks: Sequence[Block]) -> tuple[Block, ...]:
    marked: list[Block] = []
    marks: list[Block] = []
    for block in blocks:
        is_mark = MARK.search(block.head) and not block.head.endswith(("{", "}", ";"))
        if is_mark:
            marks.append(block)
        else:
            marked.append(replace(block, marks=tuple(marks)))
            marks = []
    return (*marked, *marks)
