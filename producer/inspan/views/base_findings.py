"""What `check --gate` has found, in words and as an exit status."""

import textwrap
from collections.abc import Sequence

from inspan.views.text import duration, one_line
from inspan_core.run.trial import BaseFinding


def render(findings: Sequence[BaseFinding], *, fixes_red_base: bool) -> str:
    if not findings:
        return "No work in this job has a gate to pass, so none will be verified. Add `verify`."
    return "\n".join(_paragraph(finding, fixes_red_base=fixes_red_base) for finding in findings)


def exit_status(findings: Sequence[BaseFinding], *, fixes_red_base: bool) -> int:
    if any(finding.problem for finding in findings):
        return 3
    return int(not fixes_red_base and any(finding.is_shared and finding.status != "green" for finding in findings))


def _paragraph(finding: BaseFinding, *, fixes_red_base: bool) -> str:
    gate = f"`{one_line(finding.gate)}`"
    if finding.status == "green":
        return f"{gate} is green on the base of {finding.branch}, in {duration(finding.seconds)}."
    output = textwrap.indent(finding.output.rstrip(), "  | ", lambda _: True)
    if finding.problem:
        lines = [f"A run would stop at {gate} on {finding.branch}: {finding.problem}", output]
    else:
        lines = [f"{gate} is red on the base of {finding.branch}. {_outlook(finding, fixes_red_base)}", output]
    return "\n".join(filter(None, lines))


def _outlook(finding: BaseFinding, fixes_red_base: bool) -> str:
    if not finding.is_shared:
        return "Its workstream has to turn it green."
    if fixes_red_base:
        return "The job is to turn it green."
    return "Nothing lands until it is green. Mend it first, or set `red_base: fix` if that is this job."
