"""Takes a tool's name as its argument and the call's arguments as JSON on stdin. A failed call has status 1."""

import importlib
import json
import sys

from .refusal import Refusal


def main() -> int:
    name = sys.argv[1]
    tool = getattr(importlib.import_module(f".{name}", __package__), name)
    # To JSON Schema, 2.0 is an integer.
    arguments = json.load(sys.stdin, parse_float=lambda number: int(float(number)))
    try:
        _say(tool(**arguments))
    except Refusal as refusal:
        _say(str(refusal))
    except OSError as error:
        _say(f"{error.filename or arguments.get('path')}: {error.strerror}")
    except (ValueError, OverflowError) as error:  # such as a NUL in a path, or a huge count in a pattern
        _say(str(error))
    else:
        return 0
    return 1


def _say(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
