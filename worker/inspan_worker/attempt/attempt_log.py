"""An attempt's log, facts and spending, gathered here and sent to the ledger a few times a second."""

import json
import threading

from inspan_core.ledger.claim import Claim, News
from inspan_worker.backends.protocol import Done, Event, Heartbeat, Retry, Text, ToolCall, ToolResult, Usage
from inspan_worker.process.masker import Masker

MOST_ENTRY_CHARACTERS = 8000
MOST_LOG_CHARACTERS = 4_000_000
MOST_FACTS = 1000
MOST_FACT_CHARACTERS = 4000
AGENTS_KINDS = ("text", "tool", "output")


class AttemptLog:
    def __init__(self, claim: Claim, masker: Masker) -> None:
        self.masker = masker
        self.overspent: str | None = None
        self.has_spent = False
        self.heard = 0
        """How many signs of life the agent has given."""
        self.last_words = ""
        self._claim = claim
        self._news = News()
        self._unsaid = ""
        self._room = MOST_LOG_CHARACTERS
        self._facts = 0
        self._unpriced = 0
        """The agent's own calls of unknown cost, which its SDK may yet price. It cannot price the memory's."""
        self._lock = threading.RLock()
        self._sending = threading.Lock()

    def hear(self, event: Event) -> None:
        if isinstance(event, Heartbeat):
            return
        self.heard += 1
        match event:
            case Text():
                sayable, self._unsaid = self.masker.split(self._unsaid + event.text)
                self._say(sayable)
            case ToolCall():
                self._say_the_rest()
                arguments = event.arguments.get("command") or json.dumps(dict(event.arguments), ensure_ascii=False)
                call = self.mask(f"{event.name}: {arguments}")
                self.write("tool", call)
                self.doing(call.partition("\n")[0])
                self.last_words = call[:400] + "\n"
            case ToolResult():
                self.write("output", event.output)
            case Retry():
                self.write("note", f"{event.reason} Trying again in {event.wait_s:.0f} s.")
                self.doing(f"waits to try again: {event.reason}")
            case Usage():
                self.spend(event)
                self._unpriced += event.cost_usd is None
            case Done() if event.usage.cost_usd is not None:  # the SDK knew the price of what litellm did not
                with self._lock:
                    self._news.unpriced -= self._unpriced
                    self._unpriced = 0

    def spend(self, usage: Usage) -> None:
        with self._lock:
            news = self._news
            news.tokens = (news.tokens or 0) + usage.input_tokens + usage.output_tokens
            self.has_spent |= news.tokens > 0
            if usage.cost_usd is None:
                news.unpriced += 1
            else:
                news.cost_usd = (news.cost_usd or 0) + usage.cost_usd

    def stir(self, *_: object) -> None:
        """Note a sign of life that is no event, such as the output of a shell step."""
        self.heard += 1

    def mask(self, text: str) -> str:
        return self.masker.mask(text)

    def write(self, kind: str, text: str) -> None:
        """Log an entry. What the agent prints ends at a limit; what inspan says does not."""
        if kind in AGENTS_KINDS and (self._room <= 0 or not text):
            return
        text = self.mask(text)
        most = self._room if kind == "text" else MOST_ENTRY_CHARACTERS
        text = text if len(text) <= most else f"[...]{text[-most:]}"
        with self._lock:
            entries = self._news.entries
            self._room -= len(text) if kind in AGENTS_KINDS else 0
            if kind == "text" and entries and entries[-1][0] == "text":
                text = entries.pop()[1] + text
            entries.append((kind, text))
            if self._room <= 0 and kind in AGENTS_KINDS:
                entries.append(("note", f"This attempt's log ends here, at {MOST_LOG_CHARACTERS:,} characters."))

    def doing(self, what: str) -> None:
        with self._lock:
            self._news.doing = self.mask(what)[:200]

    def announce(self, command: str) -> None:
        if command:
            self.write("note", f"Running `{command}`")
            self.doing(command)

    def note_subscription(self) -> None:
        with self._lock:
            self._news.subscription = True

    def learn(self, fact: str) -> str:
        """Store a fact, and return what to tell the agent."""
        fact = fact.strip()
        if not fact or len(fact) > MOST_FACT_CHARACTERS or self._facts >= MOST_FACTS:
            refusal = f"Not stored: an attempt keeps {MOST_FACTS} facts of 1 to {MOST_FACT_CHARACTERS} characters."
            self.write("warning", refusal)
            return refusal
        self._facts += 1
        self.write("fact", fact)
        return "Stored."

    def take(self, *, last: bool = False) -> News:
        if last:
            self._say_the_rest()
        with self._lock:
            news, self._news = self._news, News()
        return news

    def flush(self) -> None:
        with self._sending:
            if (news := self.take()) != News():
                self.overspent = self._claim.report(news) or self.overspent

    def _say(self, text: str) -> None:
        self.write("text", text)
        self.last_words = (self.last_words + text[-400:])[-400:]
        self.doing(self.last_words.strip().rpartition("\n")[2])

    def _say_the_rest(self) -> None:
        """What was held back as the possible start of a secret was none."""
        if self._unsaid:
            rest, self._unsaid = self._unsaid, ""
            self._say(rest)
