"""A file as text, in an encoding that gives every byte back."""

import codecs
import os
import re
import stat

from .refusal import Refusal

MOST_BYTES = 100_000_000
SNIFFED_BYTES = 8000
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
LINE_END = re.compile(r"\r?\n")


class BinaryFile(Refusal):
    pass


class TextFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._content = _content_of(path)
        self._mark = _mark_of(self._content)
        self.encoding = BYTE_ORDER_MARKS.get(self._mark) or _guess_encoding(self._content)
        try:
            self.text = self._content[len(self._mark) :].decode(self.encoding, "surrogateescape")
        except UnicodeDecodeError:
            raise _binary(path) from None

    def save(self, text: str) -> None:
        """Write in place, which keeps links and permissions, and over the old bytes, so that a full disk takes none."""
        try:
            content = self._mark + text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Refusal(f"{self.path} is read as {self.encoding}, which has no {character!r}.") from None
        try:
            self._overwrite(content)
        except OSError:
            self._overwrite(self._content)
            raise

    def _overwrite(self, content: bytes) -> None:
        with open(self.path, "r+b") as file:
            file.write(content)
            file.truncate()


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this counts lines as git and compilers do."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def usual_line_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _content_of(path: str) -> bytes:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise Refusal(f"{path} is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise Refusal(f"{path} is not a regular file.")
    with open(path, "rb") as file:
        start = file.read(SNIFFED_BYTES)
        if start.startswith(b"%PDF-") or (b"\0" in start and not _mark_of(start)):
            raise _binary(path)
        if status.st_size > MOST_BYTES:
            raise Refusal(f"{path} has {status.st_size:,} bytes, too many for this tool. Use the shell.")
        return start + file.read()


def _mark_of(content: bytes) -> bytes:
    return next(filter(content.startswith, BYTE_ORDER_MARKS), b"")


def _guess_encoding(content: bytes) -> str:
    """UTF-8 with a stray byte is still UTF-8."""
    if content.isascii() or not content.decode(errors="ignore").isascii():
        return "utf-8"
    return "latin-1"


def _binary(path: str) -> BinaryFile:
    return BinaryFile(f"{path} is a binary file of {os.path.getsize(path):,} bytes.")
