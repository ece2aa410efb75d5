"""An attempt's log, facts and spending, gathered here and sent to the ledger a few times a second."""

import json
import threading
from collections.abc import Iterable

from inspan_core.ledger.attempt_store import AttemptStore
from inspan_core.ledger.news import LogEntry, News
from inspan_core.run.event import EventKind
from inspan_core.run.reason import Reason
from inspan_worker.backends.protocol import Done, Event, Heartbeat, Retry, Text, ToolCall, ToolResult, Usage
from inspan_worker.process.masker import Masker
from inspan_worker.process.transcript import Transcript

MOST_ENTRY_CHARACTERS = 8000
MOST_LOG_CHARACTERS = 4_000_000
MOST_FACTS = 1000
MOST_FACT_CHARACTERS = 4000
LATEST_CHARACTERS = 400
PRINTED_KINDS = ("text", "tool", "output")
FACT_NOT_STORED = Reason(
    "fact_not_stored", f"Not stored: an attempt keeps {MOST_FACTS} facts of 1 to {MOST_FACT_CHARACTERS} characters."
)


class AttemptLog:
    """All that goes through here to the ledger is masked."""

    def __init__(self, store: AttemptStore, masker: Masker) -> None:
        self.overspent: Reason | None = None
        self.may_have_cost = False
        """Whether a model was called, or anything else happened that has a cost."""
        self.has_spent = False
        """Whether a model has answered."""
        self.signs_of_life = 0
        self.latest_output = ""
        self._store = store
        self._masker = masker
        self._news = News()
        self._withheld = ""
        """The end of what the agent said, while it may be the start of a secret."""
        self._room = MOST_LOG_CHARACTERS
        self._facts = 0
        self._unpriced = 0
        """This turn's calls of unknown cost, which its SDK may yet price. It cannot price the memory's."""
        self._lock = threading.RLock()
        self._sending = threading.Lock()

    def new_transcript(self) -> Transcript:
        return Transcript(self._masker)

    def hear(self, event: Event) -> None:
        if isinstance(event, Heartbeat):
            return
        self.stir()
        match event:
            case Text():
                sayable, self._withheld = self._masker.split(self._withheld + event.text)
                self._say(sayable)
            case ToolCall():
                self._say_the_rest()
                self._call(event)
            case ToolResult():
                self.write("output", event.output)
            case Retry():
                self.write("note", f"{event.reason} Trying again in {event.wait_s:.0f} s.")
                self.doing(f"waits to try again: {event.reason}")
            case Usage():
                self.spend(event)
                if event.cost_usd is None:
                    self._unpriced += 1
            case Done():
                if event.usage.cost_usd is not None:  # the SDK knew the price of what litellm did not
                    with self._lock:
                        self._news.unpriced -= self._unpriced
                self._unpriced = 0

    def stir(self, *_: object) -> None:
        """Count a sign of life that is no event, such as the output of a shell step."""
        self.signs_of_life += 1

    def spend(self, usage: Usage) -> None:
        with self._lock:
            news = self._news
            news.tokens = (news.tokens or 0) + usage.input_tokens + usage.output_tokens
            self.may_have_cost = True
            self.has_spent = self.has_spent or news.tokens > 0
            if usage.cost_usd is None:
                news.unpriced += 1
            else:
                news.cost_usd = (news.cost_usd or 0) + usage.cost_usd

    def mark_model_called(self) -> None:
        self.may_have_cost = True

    def mark_subscription(self) -> None:
        with self._lock:
            self._news.subscription = True

    def write(self, kind: EventKind, text: str) -> None:
        """What agents and commands print ends at a limit; what inspan says does not."""
        if kind in PRINTED_KINDS:
            self._print(kind, text)
        else:
            self._append(LogEntry(kind, _end_of(self._masker.mask(text), MOST_ENTRY_CHARACTERS)))

    def mask_also(self, secrets: Iterable[str]) -> None:
        """The masker is the whole attempt's."""
        self._masker.add(secrets)

    def warn(self, reason: Reason) -> None:
        self._append(LogEntry("warning", self._masker.mask(reason.text), reason.code))

    def survive(self, reason: Reason) -> None:
        self._append(LogEntry("incident", self._masker.mask(reason.text), reason.code))

    def doing(self, what: str) -> None:
        with self._lock:
            self._news.doing = self._masker.mask(what)[:200]

    def announce(self, command: str) -> None:
        self.write("note", f"Running `{command}`")
        self.doing(command)

    def admit_fact(self, fact: str) -> bool:
        """Log a fact, unless it is past the limits. Return whether it was."""
        fact = fact.strip()
        if not 0 < len(fact) <= MOST_FACT_CHARACTERS or self._facts >= MOST_FACTS:
            self.warn(FACT_NOT_STORED)
            return False
        self._facts += 1
        self.write("fact", fact)
        return True

    def flush(self) -> None:
        with self._sending:
            news = self._take()
            if news != News():
                self.overspent = self._store.report(news) or self.overspent

    def close(self) -> News:
        """Return all that has not been sent."""
        self._say_the_rest()
        return self._take()

    def _take(self) -> News:
        with self._lock:
            news, self._news = self._news, News()
        return news

    def _append(self, entry: LogEntry) -> None:
        with self._lock:
            self._news.entries.append(entry)

    def _print(self, kind: EventKind, text: str) -> None:
        if self._room <= 0 or not text:
            return
        text = _end_of(self._masker.mask(text), self._room if kind == "text" else MOST_ENTRY_CHARACTERS)
        with self._lock:
            self._room -= len(text)
            entries = self._news.entries
            if kind == "text" and entries and entries[-1].kind == "text":
                text = entries.pop().text + text
            entries.append(LogEntry(kind, text))
            if self._room <= 0:
                self.write("note", f"This attempt's log ends here, at {MOST_LOG_CHARACTERS:,} characters.")

    def _call(self, call: ToolCall) -> None:
        arguments = call.arguments.get("command") or json.dumps(dict(call.arguments), ensure_ascii=False)
        text = self._masker.mask(f"{call.name}: {arguments}")
        self.write("tool", text)
        self.doing(text.partition("\n")[0])
        self.latest_output = text[:LATEST_CHARACTERS] + "\n"

    def _say(self, text: str) -> None:
        self.write("text", text)
        self.latest_output = (self.latest_output + text[-LATEST_CHARACTERS:])[-LATEST_CHARACTERS:]
        self.doing(self.latest_output.strip().rpartition("\n")[2])

    def _say_the_rest(self) -> None:
        if self._withheld:
            rest, self._withheld = self._withheld, ""
            self._say(rest)


def _end_of(text: str, most: int) -> str:
    return text if len(text) <= most else f"[...]{text[-most:]}"
