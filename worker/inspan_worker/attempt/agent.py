"""The agent's part of an attempt: turns of conversations, within the workstream's limits of time and money."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, NoReturn

from inspan_core.ledger.claim import Claim
from inspan_core.run.outcome import Outcome
from inspan_worker import backends
from inspan_worker.attempt import briefing, limits
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.backends.protocol import (
    AgentError,
    AgentTool,
    Done,
    Hooks,
    Retry,
    Setup,
    ToolCall,
    ToolResult,
    Usage,
)
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.process.guard import Guard
from inspan_worker.process.nesting import shims
from inspan_worker.process.shell import Shell

NO_BINARY = f"AMPLIHACK_AGENT_BINARY is not set, so nested agents will use {backends.DEFAULT_AGENT_BINARY}."
MOST_QUESTION_CHARACTERS = 4000
TRANSCRIPT_LAG_S = 0.5  # runtimes write a tool call to their transcript on a timer
RUNAWAY_LOOK_S = 2
READING = ["read", "search", "web"]


def agent_binary(claim: Claim, environ: Mapping[str, str], journal: AttemptLog) -> str:
    """The submitter's AMPLIHACK_AGENT_BINARY is in the spec already."""
    chosen = claim.spec.agent_binary or environ.get("AMPLIHACK_AGENT_BINARY", "").strip()
    if chosen:
        return chosen
    default = backends.info(claim.backend).default_agent_binary
    if default == backends.DEFAULT_AGENT_BINARY:
        journal.write("warning", NO_BINARY)
    return default


def agent_guard(shell: Shell, claim: Claim, environ: Mapping[str, str], *, read_only: bool = False) -> Guard:
    """Return a guard that has the login of the claim's backend."""
    binary = shell.guard.env["AMPLIHACK_AGENT_BINARY"]
    login = backends.check(claim.backend, environ, agent_binary=binary, model=claim.spec.model or None)
    nested = backends.nested_agents(claim.backend, environ, binary, was_chosen=shell.binary_was_chosen)
    return shell.guard_for(login, nested, read_only=read_only)


def step_guard(shell: Shell, environ: Mapping[str, str]) -> Guard:
    """Return a guard for a recipe's shell steps, which have no login of their own but may start agents."""
    binary = shell.guard.env["AMPLIHACK_AGENT_BINARY"]
    return shell.guard_for(None, backends.nested_agents(None, environ, binary, was_chosen=shell.binary_was_chosen))


class Agent:
    def __init__(
        self, hold: HeldLease, claim: Claim, site: Shell, journal: AttemptLog, tools: Sequence[AgentTool]
    ) -> None:
        self._hold, self._claim, self._site, self._journal, self._tools = hold, claim, site, journal, tools
        self._started_at = self._heard_at = self._looked_at = hold.awake_s
        self._heard = 0
        self._is_late = False
        self._ends: Outcome | None = None
        self._is_limited = claim.budgeted or claim.spec.max_tokens is not None
        self._open: list[Conversation] = []
        self._may_have_spent = claim.number > 1
        # The ledger keeps one conversation for a workstream, behind the key of the step that it belongs to.
        self._saved = claim.conversation()
        self._main: tuple[str, Conversation] | None = None
        self._exported: bytes | None = None
        backends.load(claim.backend)  # here, so that the import's seconds do not count as the agent's

    def run(self, work: Coroutine[Any, Any, Done], watch: Callable[[], None]) -> Done:
        """Run a coroutine that takes turns. When this returns or raises, no agent's process is left."""
        claim, naps = self._claim, self._hold.naps
        try:
            return self._hold.wait(work, lambda: self._watch(watch))
        except AgentError as error:
            outcome = limits.failure(error, claim.backend, claim.lease.holder.name, claim.limited)
            if outcome.verdict == "again" and self._hold.naps > naps:
                outcome = Outcome("release", f"its worker slept, and then: {error}")
            raise Stop(outcome) from None
        finally:
            for conversation in self._open:
                self._hold.host.complete(conversation.close())
            binary = self._site.guard.env["AMPLIHACK_AGENT_BINARY"]
            was_cut_off = self._open and not limits.counts_live(claim.backend, binary)
            if was_cut_off or (self._site.scratch / "session-0").exists():  # a nested agent's spend is unknown too
                self._journal.spend(Usage())
            elif not self._may_have_spent:  # a recipe of shell steps
                self._journal.spend(Usage(cost_usd=0))

    def remembers(self, key: str) -> bool:
        return self._saved is not None and self._saved.startswith(_label(key))

    async def turn(
        self,
        message: str,
        key: str | None,
        *,
        read_only: bool = False,
        model: str = "",
        cwd: str = "",
        schema: Mapping[str, Any] | None = None,
        parse: Callable[[str], Any] = json.loads,
    ) -> Done:
        """Run one turn. A conversation with a `key` is saved, and resumes the one that was saved with that key."""
        claim, spec = self._claim, self._claim.spec
        features = backends.features(claim.backend)
        changes: dict[str, Any] = {"cwd": cwd} if cwd else {}
        changes |= {"builtin_tools": READING} if read_only and "builtin_tools" in features else {}
        setup = Setup(
            guard=agent_guard(self._site, claim, self._hold.host.environ, read_only=read_only),
            environ=self._hold.host.environ,
            agent_binary=self._site.guard.env["AMPLIHACK_AGENT_BINARY"],
            instructions=briefing.instructions(spec, takes_tools="tools" in features, read_only=read_only),
            model=model or spec.model or None,
            max_turns=spec.max_turns,
            output_schema=schema,
            parse_output=parse,
            read_only=read_only,
            tools=self._tools if "tools" in features else [],
            options=spec.agent.model_copy(update=changes),
            hooks=Hooks(on_question=self._ask) if "tools" in features and key is not None else Hooks(),
        )
        resumes = key is not None and self._saved and self.remembers(key)
        conversation = Conversation(
            claim.backend, setup, self._saved.partition(b"\n")[2] if self._saved and resumes else None
        )
        self._open.append(conversation)
        self._may_have_spent = True
        self._main = self._main if key is None else (key, conversation)
        done = await self._turn(conversation, message)
        await conversation.close()
        if self._main == (key, conversation):
            self._exported = await conversation.export()
        self._open.remove(conversation)
        if done.finish_reason != "stop":
            raise Stop(Outcome("again", f"its agent was cut short: {done.finish_reason}"))
        return done

    def export(self) -> bytes | None:
        if not self._main:
            return None
        key, conversation = self._main
        exported = self._hold.host.complete(conversation.export()) if conversation in self._open else self._exported
        return exported and _label(key) + exported

    async def _turn(self, conversation: Conversation, message: str) -> Done:
        claim, journal = self._claim, self._journal
        is_priced = backends.info(claim.backend).prices_own_calls
        needs_price = claim.budgeted and claim.spec.max_tokens is None and not is_priced
        if self._ends or journal.overspent:
            raise Stop(self._ends or Outcome("fail", journal.overspent))
        async with contextlib.aclosing(conversation.send(message)) as events:
            async for event in events:
                journal.hear(event)
                match event:
                    case Done():
                        return event
                    case Retry(kind="rate_limit"):  # waiting here would hold the slot, and others would meet it too
                        raise Stop(limits.rate_limited(claim.backend, event.reason, event.retry_after_s, claim.limited))
                    case Usage(cost_usd=None, priced_like=None) if needs_price:  # else the SDK's total will price it
                        self._ends = limits.no_price(f"the model {event.model or 'in use'}")
                    case Usage() if self._is_limited:
                        await asyncio.to_thread(journal.flush)
                    # An answer that is paid for is worth having. Only a tool leads to another model call.
                    case ToolCall() | ToolResult() if self._ends or journal.overspent:
                        raise Stop(self._ends or Outcome("fail", journal.overspent))
        raise AssertionError("a turn ends with Done")

    async def _ask(self, question: str) -> NoReturn:
        """A question ends the attempt, which frees its slot. The next one resumes the conversation with the answer."""
        reason = str(question).strip()[:MOST_QUESTION_CHARACTERS] or "(an empty question)"
        await asyncio.sleep(TRANSCRIPT_LAG_S)
        self._hold.stop(Outcome("ask", reason, wait_s=self._claim.spec.ask_timeout))
        await asyncio.Event().wait()
        raise AssertionError("only a cancel ends that wait")

    def _watch(self, watch: Callable[[], None]) -> None:
        spec, now = self._claim.spec, self._hold.awake_s
        if self._heard != self._journal.heard:
            self._heard, self._heard_at = self._journal.heard, now
        if spec.timeout and now - self._started_at > spec.timeout and not self._is_late:
            self._is_late = True
            if spec.timeout_policy == "continue-preserve":
                self._journal.write("warning", f"{spec.id} is past its {spec.timeout:g} s, and is left to finish.")
            else:
                self._hold.stop(Outcome("again", f"it timed out after {spec.timeout:g} s"))
        if spec.idle_timeout and now - self._heard_at > spec.idle_timeout:
            last = " ".join(self._journal.last_words.split())[-200:] or "nothing"
            self._hold.stop(Outcome("again", f"it was idle for {spec.idle_timeout:g} s. Its last output: {last}"))
        env = self._site.guard.env
        if "/" in env["AMPLIHACK_AGENT_BINARY"] and now - self._looked_at > RUNAWAY_LOOK_S:
            self._looked_at = now
            if shims.is_runaway(env["AMPLIHACK_AGENT_BINARY"], str(self._site.scratch)):
                limits = "AMPLIHACK_MAX_DEPTH and AMPLIHACK_MAX_SESSIONS"
                self._hold.stop(Outcome("fail", f"its agent kept starting itself, far past {limits}"))
        watch()


def _label(key: str) -> bytes:
    return f"{json.dumps(key)}\n".encode()
