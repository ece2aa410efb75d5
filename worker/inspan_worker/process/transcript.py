"""What one command prints, plain and masked: as news while it runs, and as an excerpt when it has ended."""

import threading

from inspan_worker.process.excerpt import MOST_CHARACTERS, ROOM, Excerpt, end_of, left_out
from inspan_worker.process.masker import Masker
from inspan_worker.process.plain_text import MaskedStream, without_overwritten


class Transcript:
    """One thread may add to it while another takes the news."""

    def __init__(self, masker: Masker) -> None:
        self._stream = MaskedStream(masker)
        self._excerpt = Excerpt()
        self._open_line = ""
        """The last line, while it has no end and may yet be overwritten."""
        self._told = ""
        """What the news has had of that line."""
        self._news = ""
        self._news_length = 0
        self._lock = threading.Lock()

    def add(self, chunk: bytes) -> None:
        with self._lock:
            lines, line_end, line = (self._open_line + self._stream.read(chunk)).rpartition("\n")
            self._settle(lines + line_end)
            overwritten = max(0, line.rstrip("\r").rfind("\r"))
            self._open_line = line[overwritten:]
            if len(self._open_line) > MOST_CHARACTERS:
                self._settle(self._open_line)
                self._open_line = ""

    def finish(self) -> str:
        """Return the excerpt."""
        with self._lock:
            self._settle(self._open_line + self._stream.rest())
            self._open_line = ""
            return self._excerpt.text()

    def take_news(self) -> str:
        """Return what has come since the last call: at most MOST_CHARACTERS. A progress line waits for its end."""
        with self._lock:
            if "\r" not in self._open_line:
                self._tell(self._open_line)
                self._told = self._open_line
            news = end_of(self._news, ROOM)
            missed = self._news_length - len(news)
            self._news, self._news_length = "", 0
        return left_out(missed) + news

    def _settle(self, text: str) -> None:
        if text := without_overwritten(text):
            self._excerpt.add(text)
            self._tell(text)
            self._told = ""

    def _tell(self, text: str) -> None:
        """The text starts where the open line does."""
        new = text.removeprefix(self._told) if text.startswith(self._told) else f"\n{text}"
        self._news = (self._news + new)[-MOST_CHARACTERS:]
        self._news_length += len(new)
