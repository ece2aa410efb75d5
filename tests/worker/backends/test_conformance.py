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
    "codex": Subject("codex", None, {"model_reasoning_effort": "high"}, '"effort": "high"', runtimes.environ),
}


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("feature", FEATURES)
async def test_the_real_sdk_has_the_feature(feature, subject):
    await check(feature, SUBJECTS[subject])


def test_the_table_in_the_docs_claims_exactly_what_the_suite_checks():
    page = (Path(__file__).parents[3] / "docs/backends.md").read_text()
    section = page.partition("## Features")[2].partition("\n## ")[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|"))
    assert set(header[1:]) == {subject.sdk for subject in SUBJECTS.values()}
    assert rows == [[feature, *"✓" * len(header[1:])] for feature in FEATURES]
    assert "No live provider was used" in section
