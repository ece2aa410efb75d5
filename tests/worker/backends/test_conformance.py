import re
from pathlib import Path

import pytest

import runtimes
from inspan.testing.conformance import FEATURES, Subject, check

CLAUDE_MODEL = "anthropic/claude-sonnet-4-6"
SUBJECTS = {
    "claude": Subject("claude", None, {"effort": "low"}, '"effort": "low"', runtimes.environ),
    "copilot": Subject(
        "copilot", "gpt-5.2", {"reasoning_effort": "high"}, '"reasoning_effort": "high"', runtimes.environ
    ),
    "microsoft": Subject("microsoft", environ=runtimes.environ),
    "microsoft on litellm": Subject("microsoft", CLAUDE_MODEL, environ=runtimes.environ),
    "mini": Subject("mini", environ=runtimes.environ),
    "codex": Subject(
        "codex",
        None,
        {"model_reasoning_effort": "high"},
        '"effort": "high"',
        runtimes.environ,
        lacks=["a refused model or size is the workstream's"],
    ),
}


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("feature", FEATURES)
async def test_the_real_sdk_has_the_feature_unless_it_is_said_to_lack_it(feature, subject):
    await check(feature, SUBJECTS[subject])


def test_the_table_in_the_docs_claims_exactly_what_the_suite_checks():
    page = (Path(__file__).parents[3] / "docs/backends.md").read_text()
    section = page.partition("## Features")[2].partition("\n## ")[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|"))
    assert set(header[1:]) == {subject.sdk for subject in SUBJECTS.values()}
    assert [row[0] for row in rows] == list(FEATURES)
    for feature, *cells in rows:
        for sdk, cell in zip(header[1:], cells, strict=True):
            if any(feature in subject.lacks for subject in SUBJECTS.values() if subject.sdk == sdk):
                footnote = re.fullmatch(r"✗ \((\d+)\)", cell)
                assert footnote and f"\n{footnote[1]}. " in section, f"{sdk} lacks {feature!r}: say why in a footnote"
            else:
                assert cell == "✓", f"{sdk} has {feature!r}"
    assert "No live provider was used" in section
