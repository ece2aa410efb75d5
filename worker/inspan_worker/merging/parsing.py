"""Whether a file parses, for the formats that a worker can read without running anything."""

import ast
import json
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath
from xml.parsers import expat

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

FILE_NAME = "<merged>"


def parses(path: str, text: bytes) -> bool:
    """A file of any other format does."""
    parser = PARSERS.get(PurePosixPath(path).suffix.lower())
    try:
        if parser:
            parser(text)
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError, YAMLError, expat.ExpatError):
        return False
    return True


def _python(text: bytes) -> None:
    warnings.filterwarnings("ignore", module=FILE_NAME)  # such as of a wrong escape, which is the user's affair
    ast.parse(text, FILE_NAME)


def _toml(text: bytes) -> None:
    tomllib.loads(text.decode())


def _yaml(text: bytes) -> None:
    try:
        list(YAML(typ="safe", pure=True).parse(text))
    except (AssertionError, OverflowError) as error:  # for `%YAML 1.0`, or an escape beyond Unicode
        raise YAMLError(str(error)) from None


def _xml(text: bytes) -> None:
    expat.ParserCreate().Parse(text, True)


PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".toml": _toml,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".xml": _xml,
}
