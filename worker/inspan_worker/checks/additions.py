"""Whether a change to tests only adds tests.

Every statement has to stay where it was, and each new one has to be of a kind that cannot affect the others. What is
not recognised counts as a change: that costs a review, where the opposite mistake would cost a false green.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from inspan_worker.checks import imports, languages
from inspan_worker.checks.blocks import STRING, Block, code_of

NAME = re.compile(r"\w+")
NAME_BUT_NO_ATTRIBUTE = re.compile(r"(?<![\w.])\w+")
CALLEE = re.compile(r"\w+!?(?=\(| \"\")")
OPENS_ARGUMENTS = re.compile(r"(?<!^var )(?<!^const )[(\[,]$")
ALTERNATIVE = re.compile(r"\W*(else|elif|elsif|except|catch|rescue|finally|ensure)")
GAINED_ROWS = re.compile(r"(, ?(\([^()]*\)|\[[^\[\]]*\]|[\w\"'.-]+))+")

BlockKind = Literal["test", "table", "expression", "other"]
"""Nothing may be added to an expression: a further argument can be a tolerance."""


@dataclass(frozen=True)
class Neighbours:
    """The statements that stood side by side before the change."""

    blocks: Sequence[Block]
    kind: BlockKind
    is_file: bool = False

    @cached_property
    def names(self) -> set[str]:
        """In a class, a new method also takes the place of what `self.` finds."""
        pattern = NAME_BUT_NO_ATTRIBUTE if self.is_file else NAME
        return set(pattern.findall(code_of(self.blocks)))

    @cached_property
    def callees(self) -> set[str]:
        return {callee[0] for block in self.blocks if (callee := CALLEE.match(block.head))}


def only_adds_tests(old: Sequence[Block], new: Sequence[Block], language: str) -> bool:
    is_script = any(map(_is_assertion, old)) and not any(map(_holds_tests, old))
    if language == "bash" and _hides_last_status(old, new):
        return False
    kind: BlockKind = "test" if is_script and language != "bash" else "other"
    return _only_grows(Neighbours(old, kind, is_file=True), new)


def reaches_other_tests(old: Sequence[Block], new: Sequence[Block], *, shares_process: bool) -> bool:
    """Return whether it gains what can switch off the tests around it, or those of other files."""
    return bool(Counter(_far_reaching(new, shares_process)) - Counter(_far_reaching(old, shares_process)))


def is_idle(blocks: Sequence[Block]) -> bool:
    """Return whether it has nothing but a docstring."""
    return all(block.head == STRING for block in blocks)


def holds_checks(blocks: Sequence[Block]) -> bool:
    """Tell a test from a script that only starts tests."""
    return any(_is_test(block) or _is_assertion(block) or holds_checks(block.children) for block in blocks)


def only_adds_snapshots(old: str, new: str) -> bool:
    before, after = ([entry.strip() for entry in languages.SNAPSHOT_START.split(text)] for text in (old, new))
    names = [entry.partition("\n")[0].partition("] = ")[0] for entry in after]
    return set(before) <= set(after) and len(names) == len(set(names))


def _far_reaching(blocks: Sequence[Block], shares_process: bool) -> Iterator[str]:
    for block in blocks:
        may_exit = not shares_process or languages.MAIN_GUARD.search(block.lines[0].text)
        if languages.GLOBAL_CHANGE.search(block.head) and shares_process:
            yield block.lines[0].text
        for line in block.all_lines():
            if languages.TAKEOVER.search(line.code) or (languages.EXIT.search(line.code) and not may_exit):
                yield line.text


def _hides_last_status(old: Sequence[Block], new: Sequence[Block]) -> bool:
    """Without `set -e`, a shell script fails only if its last command does."""
    if not old or not new or old[-1] == new[-1] or re.search(r"^(set|#!\S+) -\w*e|errexit", code_of(old), re.MULTILINE):
        return False
    return not (_is_test(old[-1]) or "||" in old[-1].head or _defined_name(old[-1]))


def _only_grows(scope: Neighbours, new: Sequence[Block]) -> bool:
    old_imports, old_statements = _apart(scope.blocks)
    new_imports, new_statements = _apart(new)
    if old_imports != new_imports and not imports.only_grow(old_imports, new_imports, scope.names):
        return False
    kept = 0
    for block in new_statements:
        is_last = kept == len(old_statements)
        if not is_last and _is_kept(old_statements[kept], block, scope):
            kept += 1
        elif not _is_harmless(block, scope, is_last=is_last):
            return False
    return kept == len(old_statements)


def _apart(blocks: Sequence[Block]) -> tuple[list[Block], list[Block]]:
    found: list[Block] = []
    others: list[Block] = []
    for block in blocks:
        (found if imports.is_import(block) else others).append(block)
    return found, others


def _is_kept(old: Block, new: Block, around: Neighbours) -> bool:
    if old == new:
        return True
    if old.outline != new.outline and not _gains_rows_in_one_line(old, new):
        return False
    marks = [mark for mark in new.marks if mark in old.marks or not _is_row_mark(mark)]
    if len(marks) != len(old.marks) or not all(map(_is_kept, old.marks, marks, [around] * len(marks))):
        return False
    return _only_grows(Neighbours(old.children, _kind_within(old, around)), new.children)


def _kind_within(block: Block, around: Neighbours) -> BlockKind:
    if block.continues and not ALTERNATIVE.match(block.head):
        is_body = around.kind == "table" and "=>" in block.head  # what follows the rows of `it.each`
        return "test" if is_body else around.kind
    if _is_table(block) or (around.kind == "table" and block.head == "[" and not _has_like_rows(around)):
        return "table"
    if _is_test(block):
        return "other" if any(map(_holds_tests, block.children)) else "test"
    return "expression" if _is_assertion(block) or OPENS_ARGUMENTS.search(block.head) else "other"


def _has_like_rows(scope: Neighbours) -> bool:
    """Tell a row that is a list from the list of rows, which follows the names of the columns."""
    return scope.blocks[0].head.startswith("[")


def _is_table(block: Block) -> bool:
    return bool(languages.TABLE.search(block.head)) and not languages.SKIP.search(block.head)


def _is_row_mark(mark: Block) -> bool:
    return bool(languages.ROW_MARK.search(mark.head)) and not languages.SKIP.search(mark.head)


def _gains_rows_in_one_line(old: Block, new: Block) -> bool:
    if not _is_table(old) or old.outline[1:] != new.outline[1:]:
        return False
    rows, bracket, rest = old.outline[0].rpartition("]")
    longer = new.outline[0]
    if not (bracket and longer.startswith(rows) and longer.endswith(bracket + rest)):
        return False
    return bool(GAINED_ROWS.fullmatch(longer[len(rows) : -len(bracket + rest)]))


def _is_harmless(block: Block, scope: Neighbours, *, is_last: bool) -> bool:
    """Judge a new statement among old ones."""
    code = code_of([block])
    if scope.kind == "expression" or block.continues or not _is_closed(block):
        return False
    name = _defined_name(block)
    if name is not None:
        is_hook = languages.HOOK.search(f"{code_of(block.marks)}\n{block.head}")
        return not is_hook and name not in scope.names
    if _is_test(block) or languages.GROUP.search(block.head):
        return True
    if languages.MAIN_GUARD.search(block.lines[0].text):
        return is_last
    if languages.EXIT.search(code) or languages.ENVIRONMENT.search(block.head):
        return False
    if scope.kind == "test" and is_last:  # all that was there has run by then
        return not re.search(r"(?i)skip|xfail|pending", block.head)
    if scope.kind == "table" and languages.ROW.search(block.head):
        return True
    return _is_plain_statement(block, scope)


def _is_plain_statement(block: Block, scope: Neighbours) -> bool:
    if block.marks or languages.HOOK.search(block.head) or languages.SKIP.search(block.head):
        return False
    if languages.CONTROL.search(block.head) and not _is_assertion(block):
        rebound = set(re.findall(r"\b(?:for|as) (\w+)", block.head)) & scope.names
        inner = [_is_harmless(child, scope, is_last=False) for child in block.children]
        return bool(inner) and all(inner) and not rebound
    if _is_assertion(block) or languages.PRINTING.search(block.head):
        return ":=" not in block.head
    if variable := languages.VARIABLE.match(block.head):
        return not _bound_names(variable["names"]) & scope.names
    callee = CALLEE.match(block.head)
    return callee is not None and callee[0] in scope.callees and not block.head.startswith(("let", "subject"))


def _bound_names(declaration: str) -> set[str]:
    names = NAME.findall(declaration)
    if "," in declaration:
        return set(names) - {"const", "let", "var", "val", "mut", "_"}
    return set(names[-1:])


def _is_closed(block: Block) -> bool:
    """What is left open takes in the statements below it, however they are indented."""
    code = code_of([block])
    if re.search(r"\bdo( \|.*\|)?$", block.head) and len(block.lines) == 1:
        return False
    return all(code.count(opening) == code.count(closing) for opening, closing in ("()", "[]", "{}"))


def _defined_name(block: Block) -> str | None:
    for pattern in languages.DEFINITIONS:
        if found := pattern.match(block.head):
            return found["name"]
    return None


def _is_test(block: Block) -> bool:
    return bool(languages.TEST.search(block.head) or languages.TEST_MARK.search(code_of(block.marks)))


def _holds_tests(block: Block) -> bool:
    return _is_test(block) or any(map(_holds_tests, block.children))


def _is_assertion(block: Block) -> bool:
    return bool(languages.ASSERTION.search(block.head))
