"""The agent's part of an attempt: turns of conversations, within the workstream's limits of time and money."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from inspan_core.job.spec import Spec
from inspan_core.ledger.attempt_store import LastWords
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker import backends
from inspan_worker.attempt import briefing, providers
from inspan_worker.attempt.agent_profile import AgentProfile
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.giving_up import blocked, why_blocked
from inspan_worker.attempt.limits import Limits, StoppingPoints, no_price
from inspan_worker.attempt.watchdog import Watchdog
from inspan_worker.backends.protocol import (
    AgentError,
    AgentTool,
    Done,
    Hooks,
    Retry,
    Setup,
    Usage,
)
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.process.guard import Guard
from inspan_worker.process.host import Host
from inspan_worker.process.shell import Shell
from inspan_worker.prompts import paragraphs

MOST_QUESTION_CHARACTERS = 4000
TRANSCRIPT_LAG_S = 0.5  # runtimes write a tool call to their transcript on a timer
READING_TOOLS = ["read", "search", "web"]


@dataclass(frozen=True, kw_only=True)
class TurnOptions:
    key: str | None = None
    """A conversation with a key is saved, and resumes the one that was saved with that key."""
    read_only: bool = False
    in_own_copy: bool = False
    """It judges the work of others, and may run and change anything in a copy that is thrown away."""
    follows_up: bool = False
    """It goes on with the conversation of this attempt's last turn. Ask `can_follow_up` first."""
    model: str = ""
    cwd: str = ""
    schema: Mapping[str, Any] | None = None
    parse: Callable[[str], Any] = json.loads

    @property
    def only_judges(self) -> bool:
        return self.read_only or self.in_own_copy


class Agent:
    def __init__(
        self,
        host: Host,
        held: HeldLease,
        spec: Spec,
        profile: AgentProfile,
        shell: Shell,
        limits: Limits,
        log: AttemptLog,
        tools: Sequence[AgentTool],
        saved: bytes | None,
        rate_limits: int,
    ) -> None:
        """The ledger keeps one conversation for a workstream, `saved`, behind the key that it belongs to."""
        self.profile = profile
        self._host = host
        self._held = held
        self._spec = spec
        self._shell = shell
        self._limits = limits
        self._log = log
        self._tools = tools
        self._saved = saved or b""
        self._rate_limits = rate_limits
        self._missing_price: Reason | None = None
        self._open: list[Conversation] = []
        self._to_save: tuple[str, Conversation] | None = None
        self._exported: bytes | None = None
        self._last: Conversation | None = None
        backends.load(profile.backend)  # here, so that the import's seconds do not count as the agent's

    def run(self, turns: Coroutine[Any, Any, Done], watch: Callable[[], None]) -> LastWords:
        """Run a coroutine that takes turns. When this returns or raises, no agent's process is left."""
        watchdog = Watchdog(self._held, self._spec, self._log, self.profile.agent_binary, self._shell.scratch)
        sleeps = self._held.sleeps

        def look() -> None:
            watchdog.look()
            watch()

        try:
            done = self._held.wait(turns, look)
        except AgentError as error:
            raise Stop(self._outcome_of(error, has_slept=self._held.sleeps > sleeps)) from None
        finally:
            self._close()
        return LastWords(done.answer, done.structured)

    def guard_for_commands(self) -> Guard:
        return self.profile.guard_for_commands(self._shell)

    def remembers(self, key: str) -> bool:
        return self._saved.startswith(_label(key))

    async def can_follow_up(self) -> bool:
        return bool(self._last and await self._last.export())

    async def turn(self, message: str, options: TurnOptions) -> Done:
        key, saved = options.key, None
        if key is not None and self.remembers(key):
            saved = self._saved.removeprefix(_label(key))
        elif options.follows_up and self._last:
            saved = await self._last.export()
        else:
            message = paragraphs(message, briefing.particulars(self._spec, read_only=options.only_judges))
        conversation = Conversation(self.profile.backend, self._setup(options), saved)
        self._open.append(conversation)
        self._log.mark_model_called()
        if key is not None:
            self._to_save = key, conversation
        done = await self._send(conversation, message)
        await conversation.close()
        if self._to_save == (key, conversation):
            self._exported = await conversation.export()
        self._open.remove(conversation)
        self._last = conversation
        if not options.only_judges and (why := why_blocked(done.answer)):
            raise Stop(blocked(why))
        if done.finish_reason != "stop":
            raise Stop(Outcome.of("again", "cut_short", f"its agent was cut short: {done.finish_reason}"))
        return done

    def export(self) -> bytes | None:
        """Return the conversation that is to be saved, at any time."""
        if not self._to_save:
            return None
        key, conversation = self._to_save
        exported = self._host.complete(conversation.export()) if conversation in self._open else self._exported
        return _label(key) + exported if exported else None

    def _setup(self, options: TurnOptions) -> Setup:
        spec, profile = self._spec, self.profile
        takes_tools = "tools" in profile.info.features
        changes: dict[str, Any] = {}
        if options.cwd:
            changes["cwd"] = options.cwd
        if options.read_only and "builtin_tools" in profile.info.features:
            allowed = spec.agent.builtin_tools
            changes["builtin_tools"] = [kind for kind in READING_TOOLS if allowed is None or kind in allowed]
        may_ask = takes_tools and options.key is not None  # the answer comes to a conversation that was saved
        instructions = briefing.instructions(spec, takes_tools=takes_tools, read_only=options.read_only)
        if options.in_own_copy:
            instructions = briefing.prompt("own-copy")
        return Setup(
            guard=profile.guard(self._shell, read_only=options.read_only),
            environ=profile.environ,
            agent_binary=profile.agent_binary,
            instructions=instructions,
            model=options.model or profile.model,
            max_turns=spec.max_turns,
            output_schema=options.schema,
            parse_output=options.parse,
            gives_up=None if options.only_judges else why_blocked,
            read_only=options.read_only,
            tools=self._tools if takes_tools else [],
            options=spec.agent.model_copy(update=changes),
            hooks=Hooks(on_question=self._ask if may_ask else None),
            machine=profile.machine,
            on_secrets=self._log.mask_also,
        )

    async def _send(self, conversation: Conversation, message: str) -> Done:
        needs_price = self._limits.need_prices and not self.profile.info.prices_own_calls
        can_resume = "retry" in self.profile.info.features
        stopping_points = StoppingPoints()
        self._stop_if_past_limits()
        async with contextlib.aclosing(conversation.send(message)) as events:
            async for event in events:
                self._log.hear(event)
                match event:
                    case Done():
                        return event
                    # Waiting here would take up the slot, and others would meet the limit too.
                    case Retry(kind="rate_limit") if can_resume or not self._log.has_spent:
                        raise AgentError(event.reason, event.kind, retry_after_s=event.retry_after_s, whose="model")
                    case Usage(cost_usd=None) if needs_price:
                        self._missing_price = no_price(f"the model {event.model or 'in use'}")
                    case Usage() if self._limits.are_set:
                        await asyncio.to_thread(self._log.flush)
                if stopping_points.is_at(event):
                    self._stop_if_past_limits()
        raise AssertionError("a turn ends with Done")

    def _stop_if_past_limits(self) -> None:
        if reason := self._missing_price or self._log.overspent:
            raise Stop(Outcome("fail", reason))

    async def _ask(self, question: str) -> NoReturn:
        """A question ends the attempt, which frees its slot. The next one resumes the conversation with the answer."""
        text = str(question).strip()[:MOST_QUESTION_CHARACTERS] or "(an empty question)"
        await asyncio.sleep(TRANSCRIPT_LAG_S)
        self._held.stop(Outcome.of("ask", "question", text, wait_s=self._spec.ask_timeout))
        await asyncio.Event().wait()
        raise AssertionError("only a cancel ends that wait")

    def _outcome_of(self, error: AgentError, *, has_slept: bool) -> Outcome:
        if has_slept and error.cause in ("outage", "agent_error"):
            return Outcome.of("release", "worker_slept", f"its worker slept, and then: {error}")
        profile, worker = self.profile, self._held.lease.holder.name
        return providers.failure(error, profile.backend, profile.login, worker, self._rate_limits)

    def _close(self) -> None:
        for conversation in self._open:
            self._host.complete(conversation.close())
        was_cut_off_before_its_count = self._open and not self.profile.info.live_usage
        has_started_an_agent = (self._shell.scratch / "session-0").exists()
        if was_cut_off_before_its_count or has_started_an_agent:
            self._log.spend(Usage())  # of unknown cost


def _label(key: str) -> bytes:
    return f"{json.dumps(key)}\n".encode()
