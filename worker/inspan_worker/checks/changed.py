"""The policy: which of a work's changes are changes to the checks."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from inspan_core.run.gate import Gate
from inspan_worker.checks import additions, embedded, languages, paths, runners
from inspan_worker.checks.blocks import parse
from inspan_worker.checks.file_tree import LINK, FileTree
from inspan_worker.checks.gate_parts import GateParts
from inspan_worker.checks.settings import changes_settings

MOST_PARSED_CHARACTERS = 1_000_000
PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")


@dataclass(frozen=True)
class ChangedCheck:
    path: str
    what: str
    """What happened to it, in words for the reviewer."""
    change: str
    """Its path, and its mode and blob before and after. An approval holds for exactly this."""


def changed_checks(before: FileTree, after: FileTree, gates: Collection[Gate]) -> list[ChangedCheck]:
    """With no gate nothing becomes `verified`, and so nothing is a check."""
    if not gates:
        return []
    comparison = Comparison(before, after, GateParts(before, gates))
    found = []
    for path in differing_paths(before, after):
        if what := comparison.judge(path):
            found.append(ChangedCheck(path, what, f"{before.version(path)} {after.version(path)} {path}"))
    return found


def differing_paths(before: FileTree, after: FileTree) -> list[str]:
    return sorted({path for path, _ in before.entries.items() ^ after.entries.items()})


@dataclass(frozen=True)
class Comparison:
    before: FileTree
    after: FileTree
    parts: GateParts

    def judge(self, path: str) -> str | None:
        if any(excerpt(self.before) != excerpt(self.after) for excerpt in self.parts.excerpts.get(path, ())):
            return "changes what a gate's command runs"
        if self._changes_configuration(path):
            return "changes the configuration of a runner, linter or commit hook"
        if path not in self.before and paths.shadows(path, self.before, self.parts.folders):
            return "is new, and can take the place of a runner, a test or the code under test"
        if path in self.parts.tests or paths.is_test(path):
            return self._judge_test(path)
        if path in self.parts.scripts:
            return "is part of a gate's command"
        return self._judge_code(path)

    def _changes_configuration(self, path: str) -> bool:
        for configuration in runners.CONFIGURATIONS:
            if not configuration.covers(path) or (
                configuration.programs and not self.parts.runs(configuration.programs)
            ):
                continue
            old, new = self.before.text(path), self.after.text(path)
            if not configuration.matters and (self._changes_mode(path) or self._outranks_others(path)):
                return True
            if changes_settings(configuration, path, old, new):
                return True
        return False

    def _outranks_others(self, path: str) -> bool:
        """Even an empty pytest.ini keeps pytest from reading the other files. An empty conftest.py does no harm."""
        return (path in self.before) != (path in self.after) and not path.endswith(".py")

    def _changes_mode(self, path: str) -> bool:
        old, new = self.before.entries.get(path), self.after.entries.get(path)
        return bool(old and new and (old.mode != new.mode or new.mode == LINK))

    def _judge_test(self, path: str) -> str | None:
        if path not in self.after:
            return "is deleted or moved"
        if self._changes_mode(path):
            return "changes its mode or its target"
        is_new = path not in self.before
        old, new = self.before.text(path), self.after.text(path)
        if languages.SNAPSHOTS.search(path):
            return None if is_new or additions.only_adds_snapshots(old, new) else "changes a snapshot"
        language = languages.language_of(path, new)
        if not language:
            return None if is_new else "changes data that tests read"
        if len(old) + len(new) > MOST_PARSED_CHARACTERS:
            return "is a test that is too long to compare"
        before, after = parse(old, language), parse(new, language)
        if path in self.parts.scripts and not additions.holds_checks(before):
            return "is part of a gate's command"
        if not is_new and not additions.only_adds_tests(before, after, language):
            return "changes existing tests, or adds what can affect them"
        if is_new and paths.is_run_before_other_tests(path, self.before) and not additions.is_idle(after):
            return "is new, and runs before the existing tests of its folder"
        shares_process = language != "bash" or self.parts.sources_unknown_files
        if additions.reaches_other_tests(before, after, shares_process=shares_process):
            return "adds what can switch other tests off"
        return None

    def _judge_code(self, path: str) -> str | None:
        language = languages.language_of(path)
        if not language and not (path.endswith((".md", ".rst", ".txt")) and self._runs_doctests):
            return None
        old, new = self.before.text(path), self.after.text(path)
        if language and embedded.changes_embedded_tests(old, new, language):
            return "changes tests that it holds"
        if embedded.loses_examples(old, new, language, runs_doctests=self._runs_doctests):
            return "changes examples that run as tests"
        for program, switch in runners.FILE_WIDE_SWITCHES.items():
            if self.parts.runs(program) and len(switch.findall(new)) > len(switch.findall(old)):
                return f"hides code from {program}"
        return None

    @cached_property
    def _runs_doctests(self) -> bool:
        texts = list(self.parts.words)
        if self.parts.runs("pytest"):
            texts += [self.before.text(name) for name in PYTEST_SETTINGS]
        return any("doctest" in text for text in texts)
