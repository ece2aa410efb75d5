"""A YAML or JSON file as plain data, with the line of each value."""

import contextlib
import json
import math
import os
import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from inspan_core.errors import InputError
from inspan_core.job.section import Place, dotted
from inspan_core.job.size import MAX_JOB_BYTES, MAX_VALUES, TOO_DEEP, TOO_MANY, Oversize, Size, bytes_in

JSON_TEXT = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
MOST_JSON_VALUES_WITH_LINES = 50_000
"""The lines of JSON are found by reading it again as YAML, which is a hundred times slower."""


def read_text(path: Path) -> str:
    """Read a text file that a user wrote."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_JOB_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if bytes_in(text) > MAX_JOB_BYTES:
        raise InputError(f"{path} is larger than {MAX_JOB_BYTES >> 20} MB. Split it.")
    return text


class _Fraction(float):
    """A JSON number that is, as text, what was typed: `"each": [3.9, 3.10]` does not end in 3.1."""

    def __init__(self, typed: str) -> None:
        if not math.isfinite(self):
            raise ValueError(typed)
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


class Document:
    """YAML's scalars stay the text that was typed, so that `id: 1.10` and `base: 0123e45` survive; the model that
    reads the data knows which are numbers. Below a key in `typed` no model does, and YAML's own types apply.

    `size` is shared by documents that are limited together.
    """

    def __init__(self, path: str | os.PathLike[str], *, typed: Collection[str] = (), size: Size | None = None) -> None:
        self.path = Path(path)
        self._text = read_text(self.path)
        self._is_json = self.path.suffix.lower() == ".json"
        self._typed = typed
        self._yaml = YAML(typ="safe", pure=True)
        self._size = size or Size()
        try:
            self.data = self._json() if self._is_json else self._plain(self._root)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            raise InputError(
                f"{self.path}:{mark.line + 1 if mark else 1}: this is not valid YAML: {problem}. "
                "Indent with spaces, and put text that holds ': ' or starts with a symbol in quotes."
            ) from None
        except RecursionError:
            raise InputError(f"{self.path}: {TOO_DEEP}.") from None
        except Oversize as error:
            raise InputError(f"{self.path}: {error}.") from None

    def where(self, place: Place) -> str:
        return f"{self.path}:{self._line(place)}" if self._has_lines else f"{self.path}: {dotted(place)}"

    @cached_property
    def _json_values(self) -> int:
        """About how many there are, found without making them."""
        return sum(map(JSON_TEXT.sub("", self._text).count, ",[{"))

    @property
    def _has_lines(self) -> bool:
        return not self._is_json or self._json_values <= MOST_JSON_VALUES_WITH_LINES

    def _line(self, place: Place) -> int:
        """Return the line of the value at `place`, or of the nearest value around it."""
        try:
            node = self._root
        except YAMLError:  # the little of JSON that is not YAML
            return 1
        line = node.start_mark.line if node else 0
        for step in place:
            if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                label = node = node.value[step]
            elif isinstance(node, MappingNode) and (found := [pair for pair in node.value if pair[0].value == step]):
                label, node = found[-1]
            else:
                break
            line = label.start_mark.line
        return int(line) + 1

    @cached_property
    def _root(self) -> Any:
        try:
            return self._yaml.compose(self._text.replace("\t", " ") if self._is_json else self._text)
        except (AssertionError, ValueError, OverflowError) as error:  # for `%YAML 1.0`, or an escape beyond Unicode
            raise YAMLError(str(error)) from None

    def _json(self) -> Any:
        def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(mapping := dict(pairs)) < len(pairs):
                if self._has_lines:
                    with contextlib.suppress(YAMLError):
                        self._plain(self._root)  # which names the key with its line
                [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
                raise InputError(f"{self.path}: {key!r} is given twice. Remove one.")
            return mapping

        if self._json_values > MAX_VALUES:
            raise Oversize(TOO_MANY)
        try:
            data = json.loads(self._text, object_pairs_hook=unique, parse_float=_Fraction, parse_constant=_Fraction)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{self.path}:{error.lineno}: this is not valid JSON: {error.msg.lower()} at column {error.colno}. "
                "JSON allows no comments, no trailing commas and no line breaks inside quotes."
            ) from None
        except ValueError as error:  # from _Fraction, or for more digits than Python reads
            before = re.split(rf"{re.escape(str(error))}|\d{{1000}}", JSON_TEXT.sub("", self._text), maxsplit=1)[0]
            line = before.count("\n") + 1
            raise InputError(f"{self.path}:{line}: this number is too large, or NaN. Put it in quotes.") from None
        self._size.add(data)
        return data

    def _plain(self, node: Node | None, depth: int = 0, *, typed: bool = False) -> Any:
        self._size.add_value(depth)
        if isinstance(node, SequenceNode):
            return [self._plain(item, depth + 1, typed=typed) for item in node.value]
        if isinstance(node, MappingNode):
            return self._mapping(node, depth, typed)
        if node is None or str(node.tag).endswith(":null"):
            return None
        self._size.add_text(node.value)
        if typed and str(node.tag).endswith((":int", ":float", ":bool")):
            return self._typed_scalar(node)
        return node.value

    def _typed_scalar(self, node: Node) -> Any:
        with contextlib.suppress(ValueError, LookupError, OverflowError):
            value = self._yaml.constructor.construct_object(node)
            if math.isfinite(value):  # JSON, in which it is stored, has no others
                return value
        raise self._refusal(node, f"{node.value!r:.40} is no number or truth value that JSON has. Put it in quotes.")

    def _mapping(self, node: MappingNode, depth: int, typed: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        sources: list[dict[str, Any]] = []
        for key, value in node.value:
            if not isinstance(key, ScalarNode) or (node.flow_style and key.value == "each" and not value.value):
                raise self._refusal(key, "YAML reads a value that starts with '{' as a mapping. Put it in quotes.")
            if key.value in own:
                raise self._refusal(key, f"{key.value!r} is given twice. Remove one.")
            self._size.add_text(key.value)
            data = self._plain(value, depth + 1, typed=typed or key.value in self._typed)
            if str(key.tag).endswith(":merge"):
                for source in data if isinstance(data, list) else [data]:
                    if not isinstance(source, dict):
                        raise self._refusal(key, "'<<' takes a mapping, such as *defaults.")
                    sources.append(source)
            else:
                own[key.value] = data
        merged: dict[str, Any] = {}
        for source in reversed(sources):  # the first one wins
            merged |= source
        return merged | own

    def _refusal(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1}: {problem}")
