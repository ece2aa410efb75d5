"""Which step of a script a request is due, and what that step looks like to the runtime that asks."""

import json
import re
import threading
import uuid
from collections import Counter
from typing import Any

from inspan.testing.replies import Reply, ScriptedCall
from inspan.testing.request import Request
from inspan_core.job.script import Script, Step

CALL_ID = re.compile(r"call_step(\d+)_")
SHELLS = ("Bash", "bash", "shell", "exec_command", "shell_command", "run_shell")
CLAUDE_STRUCTURED = "StructuredOutput"
CODEX_SCRIPT = "exec"
"""Codex has a current model call its tools from JavaScript, through this one."""


class Player:
    """Finds its place from the history in each request, so one script serves any number of conversations.

    A failed call leaves no history. So errors alone are counted here: each error step fails one request.
    """

    def __init__(self, script: Script) -> None:
        self.script = script
        self._failed: Counter[int] = Counter()
        self._lock = threading.Lock()

    def next_index(self, request: Request) -> int:
        place = self._place(request)
        with self._lock:
            index = place + self._failed[place]
            if self.script.step(index).error:
                self._failed[place] += 1
        return index

    def reply(self, request: Request, index: int) -> Reply:
        step = self.script.step(index)
        if not (wanted := _tool_and_arguments(step, request.tools)):
            return Reply(request.model, self.script.chunks(step.text), truncated=step.finish_reason == "length")
        name, arguments = wanted
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call_id = f"call_step{index}_{uuid.uuid4().hex[:12]}"
        if request.tools.get(CODEX_SCRIPT) == {} and name not in request.tools:
            return Reply(request.model, call=ScriptedCall(call_id, CODEX_SCRIPT, _as_javascript(step, text), True))
        return Reply(request.model, call=ScriptedCall(call_id, name, text))

    def _place(self, request: Request) -> int:
        """A call's id names its step. Text counts only if the script says it: runtimes add remarks of their own."""
        place = 0
        for entry in request.history:
            if entry.role == "call" and (found := CALL_ID.match(entry.text)):
                place = int(found[1]) + 1
            elif entry.role == "assistant":
                ahead = range(place, place + len(self.script.steps))
                index = next((index for index in ahead if not self.script.step(index).error), place)
                step = self.script.step(index)
                if step.say is not None and step.text.strip() in entry.text:
                    place = index + 1
        return place


def _as_javascript(step: Step, arguments: str) -> str:
    if step.shell is None:
        return f"text(await tools.{step.tool}({arguments}))"
    return f"text(await (tools.shell?.({arguments}) ?? tools.exec_command({json.dumps({'cmd': step.shell})})))"


def _tool_and_arguments(step: Step, offered: dict[str, dict[str, Any]]) -> tuple[str, Any] | None:
    if step.shell is not None:
        name = next((name for name in SHELLS if name in offered), "shell")
        schema = offered.get(name, {})
        command = "cmd" if "cmd" in schema.get("properties", {}) else "command"
        return name, {**dict.fromkeys(schema.get("required", ()), "A scripted step"), command: step.shell}
    if step.tool is not None:
        prefixed = (name for name in offered if name.endswith(f"__{step.tool}"))
        return step.tool if step.tool in offered else next(prefixed, step.tool), step.arguments
    if isinstance(step.say, dict) and CLAUDE_STRUCTURED in offered:
        return CLAUDE_STRUCTURED, step.say
    return None
