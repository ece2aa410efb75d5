"""A configuration file as a list of settings, so that the runner's part of it can be compared alone."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from inspan_worker.checks.runners import Configuration

XML_SUFFIXES = (".xml", ".csproj", ".fsproj", ".vbproj", ".props", ".targets")
COMMENT = re.compile(r"#(?!!)|//")
CALL = re.compile(r"^[ \t]*\.?\w+ ?\((?:[^()]|\([^()]*\))*\)", re.MULTILINE)
UNREADABLE = (ValueError, RecursionError, AttributeError, configparser.Error, ElementTree.ParseError)
"""configparser raises AttributeError where a line is indented under a key that has no value."""


def changes_settings(configuration: Configuration, path: str, old: str, new: str) -> bool:
    before, after = (settings_that_count(configuration, path, text) for text in (old, new))
    kept = set(before)
    return before != [setting for setting in after if setting in kept or not re.search(configuration.may_gain, setting)]


def settings_that_count(configuration: Configuration, path: str, text: str) -> list[str]:
    if not (configuration.matters or configuration.has_commands):
        return [line.rstrip() for line in text.split("\n") if line.strip() and not COMMENT.match(line.lstrip())]
    try:
        settings = list(_settings(path, text))
    except UNREADABLE:
        return [text]  # the runner may read more of it than can be read here
    matters, free = re.compile(configuration.matters), re.compile(configuration.free)
    return [setting for setting in settings if matters.search(setting) and not free.search(setting)]


def _settings(path: str, text: str) -> Iterator[str]:
    name = posixpath.basename(path)
    if not text.strip():
        return iter(())
    if name.endswith(".toml"):
        return _flattened(tomllib.loads(text), "")
    if name.endswith(".json"):
        return _flattened(json.loads(text), "")
    if name.endswith((".ini", ".cfg")):
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(text)
        return _flattened({section: dict(parser[section]) for section in parser}, "")
    if name.endswith(XML_SUFFIXES):
        return _elements(ElementTree.fromstring(text), "")
    if name.endswith((".txt", ".cmake", ".build", ".swift")):
        return (" ".join(call.split()) for call in CALL.findall(text))
    return _nested_lines(text)


def _flattened(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _flattened(value[name], f"{key}.{name}".removeprefix("."))
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for item in value:
            yield from _flattened(item, key)
    else:
        yield f"{key} = {value}"


def _elements(element: ElementTree.Element, above: str) -> Iterator[str]:
    """Maven says what an element is about in a child of it."""
    key = f"{above}{element.tag.rpartition('}')[2]}"
    if key.endswith(".plugin"):
        key += f"[{element.findtext('{*}artifactId')}]"
    if element.attrib or not len(element):
        yield f"{key} {element.attrib} = {(element.text or '').strip()}"
    for child in element:
        yield from _elements(child, f"{key}.")


def _nested_lines(text: str) -> Iterator[str]:
    """Yield each line behind those that it is indented under: `test { > exclude '**'`."""
    above: list[tuple[int, str]] = []
    for line in text.split("\n"):
        content = line.strip()
        if not content or COMMENT.match(content):
            continue
        indent = len(line) - len(line.lstrip())
        above = [outer for outer in above if outer[0] < indent]
        above.append((indent, content.removesuffix("{").strip()))
        yield " > ".join(content for _, content in above)
