"""The log of a long-running process: plain lines, or with INSPAN_LOG=json one object a line."""

import contextlib
import logging
from collections.abc import Iterator

import redis
from pythonjsonlogger.json import JsonFormatter

log = logging.getLogger(__name__)


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """A message can quote an agent or a gate, whose control codes must not reach a terminal or forge a line."""
        line = super().formatMessage(record)
        return (
            line if line.isprintable() else "".join(character if character.isprintable() else " " for character in line)
        )


def start_logging(form: str) -> None:
    handler = logging.StreamHandler()
    if form == "json":
        renamed = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=renamed, timestamp="time"))
    else:
        handler.setFormatter(_Plain("%(asctime)s %(message)s", datefmt="%H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for package in ("inspan", "inspan_worker"):
        logging.getLogger(package).setLevel(logging.INFO)


@contextlib.contextmanager
def logged(what: str) -> Iterator[None]:
    """For a thread that no error may end."""
    try:
        yield
    except (redis.RedisError, OSError) as error:
        log.warning("%s: %s", what, error)
    except Exception:
        log.exception(what)
