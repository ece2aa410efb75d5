"""The document of a research run."""

import json
from pathlib import Path

from inspan.run import Run
from inspan_core.run.results import RunResult, WorkstreamResult

DEEPEST_HEADING = 6


def write_document(run: Run, result: RunResult) -> Path | None:
    """Write it as far as the run has got. Return None for another kind of run, or one with nothing to write yet."""
    research = json.loads(run.record.blobs.job()).get("research")
    if not research or not research["document"]:
        return None
    path = Path(research["document"])
    if result.workstreams[0].state != "done" or not path.parent.is_dir():
        return None
    path.write_text(_document(result, research["topic"]), encoding="utf-8")
    return path


def _document(result: RunResult, topic: str) -> str:
    source_numbers: dict[str, int] = {}
    parts = [_section(question, topic, source_numbers) for question in sorted(result.workstreams, key=_outline_number)]
    listed = "\n".join(f"{number}. {source}" for source, number in source_numbers.items())
    parts.append(f"## Sources\n\nAs the agents gave them, unchecked.\n\n{listed}".strip())
    return "\n\n".join(parts) + "\n"


def _outline_number(question: WorkstreamResult) -> list[int]:
    """The id q.2.1 is question 2.1."""
    return [int(number) for number in question.id.split(".")[1:]]


def _section(question: WorkstreamResult, topic: str, source_numbers: dict[str, int]) -> str:
    """Sources that are new are added to `source_numbers`."""
    output, numbers = question.output or {}, _outline_number(question)
    title = topic
    if numbers:
        title = f"{'.'.join(map(str, numbers))} {output.get('question', question.title)}"
    heading = f"{'#' * min(len(numbers) + 1, DEEPEST_HEADING)} {' '.join(title.split())}"
    if not output:
        return f"{heading}\n\nNot answered: {question.reason}"
    citations = []
    for source in dict.fromkeys(" ".join(source.split()) for source in output.get("sources", [])):
        if source:
            citations.append(f"[{source_numbers.setdefault(source, len(source_numbers) + 1)}]")
    return f"{heading}\n\n{question.answer}\n\nSources: {', '.join(citations) or 'none given'}"
