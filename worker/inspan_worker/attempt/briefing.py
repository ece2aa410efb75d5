"""What an agent is told. The words are in prompts/."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from inspan_core.job.spec import Spec
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_worker import prompts
from inspan_worker.attempt.need_reports import NeedReports
from inspan_worker.prompts import paragraphs, some

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


@dataclass(frozen=True, kw_only=True)
class Briefing:
    task: str
    needs: NeedReports
    recall: Callable[[], str]
    """Returns the facts that bear on the task. It blocks."""
    part_in_job: Callable[[], str]
    """Returns the goal, and what the siblings do. It blocks."""
    feedback: str
    merge_news: str
    """What has landed since its last attempt, and where that conflicts with its work."""
    red_base: Sequence[GateRun]
    fixes_red_base: bool
    users_note: str
    has_conversation: bool
    has_earlier_work: bool
    has_landed: bool
    new_folder: str
    """The workspace, where it is another than the one of the last attempt."""
    left_behind: Sequence[str]

    @property
    def is_resumed(self) -> bool:
        return self.has_conversation or self.has_earlier_work

    def opening(self) -> str:
        """Return the first message of an attempt. A conversation that is resumed has heard the task already."""
        parts = []
        if not self.has_conversation:
            parts += [self.task, self.background()]
        if self.is_resumed and not self.feedback and not self.has_landed:
            parts.append(prompt("continue"))
        return paragraphs(*parts, self.differences(), self.news())

    def background(self) -> str:
        """Return its part in the job, and what its needs, the fleet's facts and the gates on the base have to say."""
        name = "red-base-fix" if self.fixes_red_base else "red-base"
        red_gates = [prompt(name, gate=run.gate.label, output=run.output) for run in self.red_base]
        return paragraphs(self.part_in_job(), self._reports(), self.recall(), *red_gates)

    def news(self) -> str:
        """Return why the work has come back, and what the user has said."""
        return paragraphs(self.feedback, self.merge_news, self.note())

    def note(self) -> str:
        return prompt("note", note=self.users_note) if self.users_note else ""

    def differences(self) -> str:
        """Return how the workspace differs from the one that the agent left."""
        return paragraphs(
            prompt("has-landed") if self.has_landed else "",
            prompt("resumed") if self.has_earlier_work else "",
            prompt("new-folder", folder=self.new_folder) if self.is_resumed and self.new_folder else "",
            prompt("left-behind", changes=some(self.left_behind)) if self.left_behind else "",
            self._whole_reports() if self.has_conversation else "",
        )

    def _reports(self) -> str:
        return paragraphs(prompt("needs", reports=self.needs.text), self._whole_reports()) if self.needs.count else ""

    def _whole_reports(self) -> str:
        """Their folder is another in each attempt."""
        return prompt("needs-folder", count=self.needs.count, folder=self.needs.folder) if self.needs.folder else ""


def instructions(spec: Spec, *, takes_tools: bool, read_only: bool) -> str:
    """Return inspan's part of the system prompt. A provider caches that whole, so it has nothing of one workstream."""
    if read_only:
        return prompt("read-only")
    names = ["instructions", "give-up", "facts-tool" if takes_tools else "facts-file"]
    names += ["expect-changes", "commit-message", "checks"] if spec.may_land else ["expect-answer"]
    return paragraphs(*map(prompt, names))


def particulars(spec: Spec, *, read_only: bool) -> str:
    """Return the instructions in which siblings differ. They end the first message of a conversation."""
    parts = [_whereabouts(spec)]
    if spec.gates and not read_only:
        parts.append(prompt("gates", gates=" and ".join(_gate_label(spec, gate) for gate in spec.gates)))
    if spec.protect and not read_only:
        parts.append(prompt("protect", paths=", ".join(spec.protect)))
    return paragraphs(*parts)


def _whereabouts(spec: Spec) -> str:
    return prompt("whereabouts", folder=spec.dir, root="../" * len(Path(spec.dir).parts)) if spec.dir else ""


def _gate_label(spec: Spec, gate: Gate) -> str:
    return f"{gate.label} at the repository's root" if spec.dir and not gate.dir else gate.label


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut short]"
