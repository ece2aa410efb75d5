"""Tests that live in the code under test: Rust's `#[cfg(test)]` and its like, and examples in documentation."""

from collections import Counter
from collections.abc import Iterator, Sequence

from inspan_worker.checks import additions, languages
from inspan_worker.checks.blocks import Block, code_of, parse

RUST_DOCTESTS_THAT_RUN = ("", "rust", "should_panic", "compile_fail")


def changes_embedded_tests(old: str, new: str, language: str) -> bool:
    if not (languages.MAY_HOLD_TESTS.search(old) or languages.MAY_HOLD_TESTS.search(new)):
        return False
    before, after = (list(_tests_in(parse(text, language))) for text in (old, new))
    if before and not additions.only_adds_tests(before, after, language):
        return True
    return additions.reaches_other_tests(before, after, shares_process=True)


def loses_examples(old: str, new: str, language: str | None, *, runs_doctests: bool) -> bool:
    """Rust and Elixir run the examples in documentation unasked."""
    if language not in ("rust", "elixir") and not runs_doctests:
        return False
    return bool(_examples(old, language) - _examples(new, language))


def _tests_in(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        if languages.EMBEDDED_TEST.search(f"{code_of(block.marks)}\n{block.head}"):
            yield block
        else:
            yield from _tests_in(block.children)


def _examples(text: str, language: str | None) -> Counter[str]:
    if language == "rust":
        fenced = languages.RUST_DOCTEST.finditer(text)
        examples = [example[0] for example in fenced if example["kind"].strip() in RUST_DOCTESTS_THAT_RUN]
    else:
        examples = languages.DOCTEST.findall(text)
    return Counter(" ".join(example.split()) for example in examples)
