"""Running one shell or agent step of a recipe."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan_core.errors import InspanError
from inspan_core.job.recipes.recipe import RecipeStep
from inspan_core.ledger.claim import Claim
from inspan_core.run.outcome import Outcome
from inspan_worker import backends
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import note, paragraphs, prompt
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import AgentError
from inspan_worker.conversation.structured import Mismatch, extract
from inspan_worker.files import vacate
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.recipe import templates
from inspan_worker.process.guard import Guard
from inspan_worker.process.shell import Red

APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "comments": {"type": "string"}},
    "required": ["approved", "comments"],
    "additionalProperties": False,
}


class StepFailed(InspanError):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


@dataclass
class StepRunner:
    claim: Claim
    agent: Agent
    guard: Guard
    journal: AttemptLog
    draft: WorkingCopy | None
    background: str
    """What the workstream's needs and the fleet's facts have to say."""
    news: str
    """Why the work came back, until an agent that may write has been told."""

    async def bash(self, command: str, context: Mapping[str, Any], step: RecipeStep | None = None) -> str:
        script = vacate(self.guard.scratch, f"{uuid.uuid4().hex}.sh")
        moved = ""
        if step and step.working_dir:
            moved = "cd -- {{step_working_dir}} || exit\n"
            context = {**context, "step_working_dir": templates.fill(step.working_dir, context)}
        script.write_text(templates.script(moved + command, context), errors="replace")
        finished = await self.guard.run(
            ["bash", str(script)],
            timeout_s=step.timeout if step else None,
            split_stderr=True,
            on_output=self.journal.stir,
        )
        self.journal.write("output", finished.output + finished.stderr)
        if finished.status != 0:
            red = Red(command.strip().partition("\n")[0][:80], finished.status, finished.stderr or finished.output)
            raise StepFailed(red.summary, finished.output.strip())
        if finished.dropped_bytes and step and step.output:
            raise StepFailed("its output is longer than 256 KB. Write that much to a file")
        return finished.output.strip()

    async def ask(self, step: RecipeStep, key: str, context: Mapping[str, Any], *, alone: bool) -> str:
        """Only an agent that works `alone`, and may write, has its conversation saved."""
        role = " ".join(filter(None, [step.agent.rpartition(":")[2], step.mode and f"in {step.mode} mode"]))
        task = paragraphs(prompt("role", role=role) if step.agent else "", templates.fill(step.prompt, context))
        options: dict[str, Any] = {"model": self._model(step), "cwd": self._folder(step, context)}
        try:
            async with asyncio.timeout(step.timeout):
                if step.approves or step.read_only:
                    return await self._consult(
                        step, paragraphs(task, self.background, note(self.claim)), options, alone
                    )
                answer = await self.speak(task, key if alone else None, **options)
                if step.parse_json and parsed(answer, in_prose=True) is None:
                    answer = (await self.agent.turn(prompt("json", answer=answer), None, **options)).answer
                return answer
        except TimeoutError:
            raise StepFailed(f"it timed out after {step.timeout:g} s") from None
        except AgentError as error:
            if step.may_fail and error.kind in ("fatal", "transient"):
                raise StepFailed(str(error)) from None
            raise

    async def speak(self, task: str, key: str | None, **options: Any) -> str:
        news, self.news = self.news, ""
        resumes = key is not None and self.agent.remembers(key)
        message = (news or prompt("continue")) if resumes else paragraphs(task, self.background, news)
        return (await self.agent.turn(message, key, **options)).answer

    async def _consult(self, step: RecipeStep, task: str, options: dict[str, Any], alone: bool) -> str:
        """Run an agent that is only to read. Where no sandbox stops it from writing, what it wrote is undone."""
        before = await asyncio.to_thread(self.draft.look) if self.draft else None
        if step.approves:
            diff = await asyncio.to_thread(self.draft.patch) if self.draft else ""
            task, options = paragraphs(task, prompt("diff", diff=diff)), options | {"schema": APPROVAL}
        done = await self.agent.turn(task, None, read_only=True, **options)
        if self.draft and before and alone:
            await asyncio.to_thread(self.draft.revert, before)
        if step.approves and not done.structured["approved"]:
            comments = done.structured["comments"]
            reason = f"the step {step.id} did not approve it: {comments[:300]}"
            raise Stop(Outcome("again", reason, prompt("rejected", comments=comments)))
        return done.answer

    def _model(self, step: RecipeStep) -> str:
        """Recipes that were written for Claude name its aliases, which mean nothing to another backend."""
        backend, binary = self.claim.backend, self.guard.env["AMPLIHACK_AGENT_BINARY"]
        return step.model if backends.understands_model(backend, binary, step.model) else ""

    def _folder(self, step: RecipeStep, context: Mapping[str, Any]) -> str:
        folder = Path(self.guard.cwd, templates.fill(step.working_dir, context)).resolve()
        if not folder.is_relative_to(self.guard.cwd.resolve()):
            raise StepFailed(f"its working_dir, {folder}, is outside the workspace")
        return str(folder.relative_to(self.guard.cwd.resolve())) if step.working_dir else ""


def parsed(text: str, *, in_prose: bool) -> Any:
    """Return the JSON object or list that the text is, or holds; None if there is none."""
    with contextlib.suppress(Mismatch, ValueError, RecursionError):
        value = extract(text, {"type": ["object", "array"]}) if in_prose else json.loads(text)
        return value if isinstance(value, dict | list) else None
    return None
