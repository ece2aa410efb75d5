"""What a pull request says of its branch."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from string import Template

from inspan_core.github.markdown import block, cell, code, cut, on_one_line
from inspan_core.run.results import WorkstreamResult

MOST_TITLE_CHARACTERS = 100
MOST_NAMED = 20
MOST_SUMMARY_CHARACTERS = 4000
FEWEST_SUMMARY_CHARACTERS = 300
AROUND_A_SUMMARY = 250
MENTION = re.compile(r"(?<![\w`])@\w[\w/-]*")


@dataclass(frozen=True)
class Description:
    run: str
    workstreams: Sequence[WorkstreamResult]
    subjects: Mapping[str, str] = field(default_factory=dict)
    """Of each workstream's first commit."""
    summaries: Mapping[str, str] = field(default_factory=dict)
    goal: str = ""
    base_moved: str | None = None
    stacked_on: str = ""
    also_holds: Sequence[str] = ()
    """The branches of needs whose work shows in it, since it is not stacked on them."""

    @property
    def landed(self) -> list[WorkstreamResult]:
        return [result for result in self.workstreams if result.commit and not _is_dropped(result)]

    def title(self) -> str:
        subjects = [self.subjects.get(result.id) or result.title for result in self.landed or self.workstreams]
        title = _in_one_title([self.goal] if self.goal else subjects) or f"Add the work of run {self.run}"
        return MENTION.sub(r"`\g<0>`", title)

    def body(self, most: int) -> str:
        """Return at most so many characters. Each section leaves room for those after it."""
        ending = _text("pull_request_cut.md", run=self.run)
        landed, parts = self.landed, self._opening()
        sections = [
            ("pull_request_checks.md", [result for result in landed if result.changed_checks], _changed_checks, 0.25),
            ("pull_request_flakes.md", [result for result in landed if "flaky" in result.incident_codes], _flakes, 0.2),
            ("pull_request_table.md", self.workstreams, _row, 0.6),
        ]
        room = most - sum(len(part) + 2 for part in [*parts, ending])
        is_cut = False
        for name, results, show, share in sections:
            section, is_whole = _section(name, results, show, int(room * share))
            parts.append(section)
            room -= len(section) + 2
            is_cut |= not is_whole

        summarised = [result for result in landed if self.summaries.get(result.id, "").strip()]
        each = room // max(len(summarised), 1) - AROUND_A_SUMMARY
        each = min(max(each, FEWEST_SUMMARY_CHARACTERS), MOST_SUMMARY_CHARACTERS)
        section, is_whole = _section("pull_request_summaries.md", summarised, partial(self._summary, most=each), room)
        parts.append(section)
        if is_cut or not is_whole or any(len(self.summaries[result.id].strip()) > each for result in summarised):
            parts.append(ending)
        return "\n\n".join(filter(None, parts))

    def _opening(self) -> list[str]:
        total = f"{len(self.workstreams)} workstream{'' if len(self.workstreams) == 1 else 's'}"
        parts = [_text("pull_request.md", run=self.run, landed=len(self.landed), total=total)]
        if self.base_moved:
            parts.append(f"> [!WARNING]\n> {code(self.base_moved, 400)}")
        if self.stacked_on:
            parts.append(f"It is stacked on {code(self.stacked_on)}, which has work that it needs. Merge that first.")
        if self.also_holds:
            parts.append(f"It also holds work that it needs from {_some(self.also_holds)}.")
        return parts

    def _summary(self, result: WorkstreamResult, most: int) -> str:
        heading = f"#### {code(result.id)}: {code(self.subjects.get(result.id) or result.title)}"
        return f"\n{heading}\n\n{block(cut(self.summaries[result.id].strip(), most))}"


def _in_one_title(subjects: Sequence[str]) -> str:
    """Name as many of them as fit, whole."""
    subjects = [re.sub(r"(?<!\.)\.$", "", on_one_line(subject)) for subject in subjects]
    subjects = list(dict.fromkeys(filter(None, subjects)))
    named = [cut(subject, MOST_TITLE_CHARACTERS) for subject in subjects[:1]]
    for subject in subjects[1:]:
        if len("; ".join([*named, subject])) > MOST_TITLE_CHARACTERS:
            break
        named.append(subject)
    if rest := len(subjects) - len(named):
        named.append(f"and {rest} more change{'' if rest == 1 else 's'}")
    return "; ".join(named)


def _section(
    name: str, results: Sequence[WorkstreamResult], show: Callable[[WorkstreamResult], str], room: int
) -> tuple[str, bool]:
    """Return a heading with the workstreams that fit under it, and whether those are all."""
    lines = [_text(name)]
    room -= len(lines[0]) + len(_more(len(results))) + 1
    for item in map(show, results):
        room -= len(item) + 1
        if room < 0:
            break
        lines.append(item)
    left_out = len(results) - len(lines) + 1
    if len(lines) == 1:
        return "", not left_out
    return "\n".join([*lines, _more(left_out)] if left_out else lines), not left_out


def _more(count: int) -> str:
    return f"\nAnd {count:,} more."


def _text(name: str, **values: object) -> str:
    return Template(files(__package__).joinpath(name).read_text()).substitute(values).strip()


def _some(names: Sequence[str]) -> str:
    shown = [code(name) for name in names[:MOST_NAMED]]
    if len(names) > len(shown):
        shown.append(f"and {len(names) - len(shown)} more")
    return ", ".join(shown)


def _changed_checks(result: WorkstreamResult) -> str:
    return f"- {code(result.id)}: {_some(result.changed_checks)}"


def _flakes(result: WorkstreamResult) -> str:
    texts = [text for text, kind in zip(result.incidents, result.incident_codes, strict=True) if kind == "flaky"]
    return "\n".join(f"- {code(result.id)}: {code(text, 400)}" for text in dict.fromkeys(texts))


def _row(result: WorkstreamResult) -> str:
    gates = ", ".join(map(cell, result.gates)) or "none"
    cost = "unknown" if result.cost_usd is None else f"${result.cost_usd:.2f}"
    return f"| {cell(result.id)} | {cell(result.title)} | {_outcome(result)} | {gates} | {cost} |"


def _outcome(result: WorkstreamResult) -> str:
    if not result.commit or _is_dropped(result):
        return result.state
    proof = "verified" if result.verified else "unverified"
    return proof if result.state == "done" else f"{proof}; a further change has not landed ({result.state})"


def _is_dropped(result: WorkstreamResult) -> bool:
    return str(result.state) == "dropped"
