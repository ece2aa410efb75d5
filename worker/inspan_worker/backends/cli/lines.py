"""A program's output as the events of a turn."""

import json

from inspan_worker.backends.cli.launch import Reader
from inspan_worker.backends.protocol import AgentError, Text
from inspan_worker.backends.relay import Relay

MOST_LINE_BYTES = 16 * 2**20


class Lines:
    """Splits a program's output into JSON lines for a reader."""

    def __init__(self, reader: Reader, relay: Relay) -> None:
        self.reader = reader
        self.relay = relay
        self.understood = False
        self._partial = b""

    def feed(self, chunk: bytes) -> None:
        *lines, rest = (self._partial + chunk).split(b"\n")
        self._partial = rest if len(rest) < MOST_LINE_BYTES else b""
        for line in filter(bytes.strip, lines):
            try:
                message = json.loads(line)
            except ValueError:
                message = None
            if not (isinstance(message, dict) and "type" in message):
                self.relay.offer(Text(line.decode(errors="replace") + "\n"))
                continue
            self.understood = True
            try:
                for event in self.reader.read(message):
                    self.relay.put(event)
            except AgentError as error:
                self.relay.put(error)
