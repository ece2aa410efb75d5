"""Running one shell or agent step of a recipe."""

import asyncio
import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from inspan_core.errors import InspanError
from inspan_core.job.recipes.recipe import RecipeStep
from inspan_core.job.recipes.templates import fill
from inspan_core.job.size import Size
from inspan_core.run.gate_run import summarise
from inspan_core.run.outcome import Outcome
from inspan_worker import prompts
from inspan_worker.attempt import briefing as attempt_briefing
from inspan_worker.attempt.agent import Agent, TurnOptions
from inspan_worker.attempt.approval import APPROVAL
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import Briefing
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.backends.protocol import AgentError
from inspan_worker.conversation.structured import Mismatch, extract
from inspan_worker.files import vacate
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.recipe import templates
from inspan_worker.kinds.recipe.earlier_comments import EarlierComments
from inspan_worker.process.bash import find_bash
from inspan_worker.process.plain_text import plain
from inspan_worker.prompts import paragraphs

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


class StepFailed(InspanError):
    def __init__(self, message: str, output: str = "", printed: str = "") -> None:
        super().__init__(message)
        self.output = output
        self.printed = printed
        """The first failure and the end of its stdout and stderr."""


class StepRunner:
    def __init__(
        self,
        agent: Agent,
        briefing: Briefing,
        working_copy: WorkingCopy | None,
        log: AttemptLog,
        comments: EarlierComments,
    ) -> None:
        """This blocks."""
        self._agent = agent
        self._working_copy = working_copy
        self._log = log
        self._comments = comments
        self._guard = agent.guard_for_commands()
        self._background = briefing.background()
        self._note = briefing.note()
        self._news = briefing.news()
        self._differences = briefing.differences()
        self.root = self._guard.root
        self.cwd = self._guard.cwd
        self.filled = Size()
        """Of all that the attempt has filled into templates."""

    @property
    def has_news(self) -> bool:
        """Whether the work has come back, and no agent that may write has been told why."""
        return bool(self._news)

    async def bash(self, command: str, context: Mapping[str, Any], step: RecipeStep | None = None) -> str:
        """With no `step`, the command is a hook."""
        text = command
        if step and step.working_dir:
            text = "cd -- {{step_working_dir}} || exit\n" + command
            context = {**context, "step_working_dir": fill(step.working_dir, context, self.filled)}
        script = vacate(self._guard.scratch, f"{uuid.uuid4().hex}.sh")
        script.write_text(templates.script(text, context), errors="replace")
        bash = find_bash()
        argv = [bash.path if bash else "bash", str(script)]
        transcript = self._log.new_transcript()

        def hear(chunk: bytes) -> None:
            self._log.stir()
            transcript.add(chunk)

        finished = await self._guard.run(
            argv, timeout_s=step.timeout if step else None, split_stderr=True, on_output=hear, on_stderr=hear
        )
        printed = transcript.finish()
        self._log.write("output", printed)
        if finished.status != 0:
            first_line = command.strip().partition("\n")[0][:80]
            problem = summarise(first_line, finished.status, plain(finished.stderr or finished.output))
            raise StepFailed(problem, finished.output.strip(), printed)
        if finished.dropped_bytes and step and step.output:
            raise StepFailed("its output is longer than 256 KB. Write that much to a file")
        return finished.output.strip()

    async def ask(self, step: RecipeStep, key: str, context: Mapping[str, Any], *, is_alone: bool) -> str:
        """Only an agent that works alone, and may write, has its conversation saved."""
        task = paragraphs(_role(step), fill(step.prompt, context, self.filled))
        # Recipes that were written for one program name its aliases, which mean nothing to another.
        model = step.model if self._agent.profile.understands(step.model) else ""
        options = TurnOptions(model=model, cwd=self._folder(step, context))
        try:
            async with asyncio.timeout(step.timeout):
                if step.approves or step.read_only:
                    return await self._consult(step, key, task, options, is_alone)
                answer = await self.speak(task, replace(options, key=key if is_alone else None))
                if step.parse_json and parsed(answer, in_prose=True) is None:
                    answer = (await self._agent.turn(prompt("json", answer=answer), options)).answer
                return answer
        except TimeoutError:
            raise StepFailed(f"it timed out after {step.timeout:g} s") from None
        except AgentError as error:
            if step.may_fail and error.kind == "fatal":
                raise StepFailed(str(error)) from None
            raise

    async def speak(self, task: str, options: TurnOptions) -> str:
        news, differences = self._news, self._differences
        self._news = self._differences = ""
        if options.key is not None and self._agent.remembers(options.key):
            message = paragraphs(differences, news or attempt_briefing.prompt("continue"))
        else:
            message = paragraphs(task, self._background, differences, news)
        return (await self._agent.turn(message, options)).answer

    async def _consult(self, step: RecipeStep, key: str, task: str, options: TurnOptions, is_alone: bool) -> str:
        """Run an agent that is only to read. Where no sandbox stops it from writing, what it wrote is undone."""
        working_copy = self._working_copy
        message = paragraphs(task, self._background, self._note)
        before = await asyncio.to_thread(working_copy.look) if working_copy else ""
        if step.approves:
            diff = await asyncio.to_thread(working_copy.patch) if working_copy else ""
            if earlier := await asyncio.to_thread(self._comments.of, key):
                message = paragraphs(message, prompt("earlier-comments", comments="\n\n---\n\n".join(earlier)))
            message = paragraphs(message, prompt("diff", diff=diff))
            options = replace(options, schema=APPROVAL)
        done = await self._agent.turn(message, replace(options, read_only=True))
        if working_copy and is_alone:
            await asyncio.to_thread(working_copy.revert, before)
        if step.approves and not done.structured["approved"]:
            comments = done.structured["comments"]
            await asyncio.to_thread(self._comments.add, key, comments)
            text = f"the step {step.id} did not approve it: {comments[:300]}"
            raise Stop(Outcome.of("again", "not_approved", text, prompt("rejected", comments=comments)))
        return done.answer

    def _folder(self, step: RecipeStep, context: Mapping[str, Any]) -> str:
        if not step.working_dir:
            return ""
        folder = (self.cwd / fill(step.working_dir, context, self.filled)).resolve()
        if not folder.is_relative_to(self.root.resolve()):
            raise StepFailed(f"its working_dir, {folder}, is outside the workspace")
        return os.path.relpath(folder, self.cwd.resolve())


def _role(step: RecipeStep) -> str:
    if not step.agent:
        return ""
    role = step.agent.rpartition(":")[2]
    return prompt("role", role=f"{role} in {step.mode} mode" if step.mode else role)


def parsed(text: str, *, in_prose: bool) -> Any:
    """Return the JSON object or list that the text is, or has in it; None if there is none."""
    try:
        value = extract(text, {"type": ["object", "array"]}) if in_prose else json.loads(text)
    except (Mismatch, ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None
