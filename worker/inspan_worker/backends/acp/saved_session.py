"""What is kept of a session, so that its conversation goes on in another process."""

import glob
import json
from pathlib import Path

from pydantic import BaseModel

from inspan_worker.backends.protocol import Event, Text, ToolCall, ToolResult
from inspan_worker.backends.tools import clip
from inspan_worker.backends.transcripts import read_transcript
from inspan_worker.process.guard import Guard

MOST_ENTRY_CHARS = 2000
MOST_RECORD_CHARS = 100_000
TRANSCRIPT = "events.jsonl"
WRITE_FILE = 'mkdir -p "${1%/*}" && cat > "$1"'


class SavedSession(BaseModel):
    program: str = ""
    id: str = ""
    cwd: str = ""
    instructions: str = ""
    """A digest of those that the session has been given."""
    cost_usd: float = 0
    transcript: str = ""
    """The agent's own file, where it is known."""
    record: list[tuple[str, str]] = []
    """Who said or did what. A new session is told this where the old one cannot be loaded."""

    def note(self, event: Event) -> None:
        match event:
            case Text() if self.record and self.record[-1][0] == "You":
                self.record[-1] = ("You", self.record[-1][1] + event.text)
            case Text():
                self.record.append(("You", event.text))
            case ToolCall():
                arguments = clip(json.dumps(dict(event.arguments)), MOST_ENTRY_CHARS)
                self.record.append(("Tool call", f"{event.name} {arguments}"))
            case ToolResult():
                self.record.append(("Failure" if event.failed else "Result", clip(event.output, MOST_ENTRY_CHARS)))

    def to_bytes(self) -> bytes:
        """A lone surrogate, which an agent's JSON may hold, could not be read again."""
        return json.dumps(self.model_dump(), ensure_ascii=False).encode(errors="replace")

    def told(self) -> str:
        return clip("\n\n".join(f"{who}: {what}" for who, what in self.record), MOST_RECORD_CHARS)

    def read_transcript(self, guard: Guard, sessions: Path) -> None:
        folder = guard.outside(sessions)
        if folder == sessions or not folder.is_symlink():  # in the sandbox, only the agent could have made that link
            found = read_transcript(folder, f"{glob.escape(Path(self.id).name)}/{TRANSCRIPT}")
            self.transcript = found.decode(errors="replace") or self.transcript

    async def write_transcript(self, guard: Guard, sessions: Path) -> None:
        """It is written inside the sandbox, where no link of an agent's leads to the worker's files."""
        path = sessions / Path(self.id).name / TRANSCRIPT
        await guard.run(["/bin/sh", "-c", WRITE_FILE, "sh", str(path)], stdin=self.transcript.encode())
