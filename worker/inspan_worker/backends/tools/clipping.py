"""Long output keeps its start and its end, and says how much is missing between them."""

import codecs

from inspan_worker.process.excerpt import LEFT_OUT, left_out

MOST_OUTPUT_CHARS = 30_000
BINARY_SAMPLE_CHARS = 400


def clip(text: str, most: int = MOST_OUTPUT_CHARS) -> str:
    """Where the text was clipped before, the count includes what was left out then."""
    if len(text) <= most:
        return text
    start, stop = most // 2, len(text) - most // 2
    missing = 0
    for note in LEFT_OUT.finditer(text):
        note_start, note_stop = max(0, note.start() - 1), note.end() + 1  # with the line ends around it
        if note_start < stop and note_stop > start:
            start, stop = min(start, note_start), max(stop, note_stop)
            missing += int("".join(filter(str.isdigit, note[0]))) - (note_stop - note_start)
    return _joined(text[:start], missing + stop - start, text[stop:])


class Ends:
    """The start and the end of a command's output, in bounded memory."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._start = ""
        self._end = ""
        self._characters = 0
        self._bytes = 0

    def add(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        self._keep(self._decoder.decode(chunk))

    def finish(self) -> str:
        self._keep(self._decoder.decode(b"", final=True))
        text = _joined(self._start, self._characters - len(self._start) - len(self._end), self._end)
        if "\0" in text and text.count("\ufffd") > len(text) / 10:
            return f"[binary output of {self._bytes:,} bytes]\n{clip(text, BINARY_SAMPLE_CHARS)}"
        return text

    def _keep(self, text: str) -> None:
        half = MOST_OUTPUT_CHARS // 2
        room = half - len(self._start)
        self._start += text[:room]
        self._end = (self._end + text[room:])[-half:]
        self._characters += len(text)


def _joined(start: str, missing: int, end: str) -> str:
    return f"{start}\n{left_out(missing)}{end}" if missing else start + end
