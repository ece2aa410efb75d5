"""What a command prints for a terminal, as plain text: no escape sequences, and of a progress line only its end."""

import codecs
import re

from inspan_worker.process.masker import Masker

TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")
ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,200}[ -/]{0,9}[@-~]"  # colours and moves
    r"|[\]PX^_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"  # titles and links
    r"|[ -/]{0,9}[0-~])"
)
UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,200}[ -/]{0,9}|[\]PX^_][^\x07\x1b\n]{0,2000}\x1b?|[ -/]{0,9})\Z")
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def without_escapes(text: str) -> str:
    """Carriage returns stay, but for those of Windows' line ends."""
    return CONTROL.sub("", ESCAPE.sub("", TO_FIRST_COLUMN.sub("\r", text))).replace("\r\n", "\n")


def without_overwritten(text: str) -> str:
    r"""
    >>> without_overwritten("10%\r50%\r100%\r\ndone")
    '100%\ndone'
    """
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def plain(text: str) -> str:
    return without_overwritten(without_escapes(text))


class MaskedStream:
    """Takes out escapes and then secrets, so that neither a colour nor the end of a chunk can split a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = Masker(map(without_escapes, masker.secrets))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        """The start of an escape sequence, or of a Windows line end."""
        self._withheld = ""
        """What may be the start of a secret."""

    def read(self, chunk: bytes) -> str:
        text = self._unfinished + self._decoder.decode(chunk)
        escape = UNFINISHED_ESCAPE.search(text)
        cut = escape.start() if escape else len(text.removesuffix("\r"))
        self._unfinished = text[cut:]
        safe, self._withheld = self._masker.split(self._withheld + without_escapes(text[:cut]))
        return safe

    def rest(self) -> str:
        return self._withheld + self._decoder.decode(b"", final=True)
