"""What gates are made of: the scripts, build targets and programs that their commands lead to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from inspan_core.run.gate import Gate
from inspan_worker.checks import runners
from inspan_worker.checks.blocks import lines_of, parse
from inspan_worker.checks.build_file import BuildFile
from inspan_worker.checks.file_tree import FileTree, inside
from inspan_worker.checks.languages import IMPORT, language_of
from inspan_worker.checks.package_scripts import scripts_named
from inspan_worker.checks.paths import is_test
from inspan_worker.checks.settings import settings_that_count
from inspan_worker.checks.shell_commands import UNKNOWN, SimpleCommand, simple_commands

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
JUSTFILES = ("justfile", "Justfile", ".justfile")
FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd", "--working-dir")
FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")
EVERY_PACKAGE = re.compile(r"-r|-w|-ws|-F|--(recursive|filter|workspaces?)(=.*)?|workspaces?|turbo|lerna")
QUOTED = re.compile(r"""["'`]([^"'`\n]*)["'`]""")

Excerpt = Callable[[FileTree], object]
"""Takes from a tree what a gate depends on. The gate is the same while that is."""


@dataclass(frozen=True)
class Place:
    """Where a command stands."""

    folders: tuple[str, ...]
    """Each that it may run in. Which one it is can depend on what only a shell knows."""
    is_judged: bool = False
    """Whether a test or the like starts it, to see what it does."""

    def entering(self, *folders: str) -> "Place":
        return replace(self, folders=tuple(dict.fromkeys([*folders, *self.folders])))


class GateParts:
    def __init__(self, tree: FileTree, gates: Iterable[Gate]) -> None:
        self.words: set[str] = set()
        """All words of the commands, without folders. The programs are among them."""
        self.scripts: set[str] = set()
        """The files that count as a whole."""
        self.tests: set[str] = set()
        """The files that are given to a test runner, whatever their names."""
        self.excerpts: dict[str, list[Excerpt]] = defaultdict(list)
        """By the path of a file that counts in part, or that would if it were there."""
        self.folders = {""}
        self.sources_unknown_files = False
        self._tree = tree
        self._seen: set[object] = set()
        for gate in gates:
            self._follow(gate.command, Place((gate.dir,)))
        self._follow_configurations()

    def runs(self, programs: str) -> bool:
        return not self.words.isdisjoint(programs.split())

    def _is_new(self, *step: object) -> bool:
        is_new = step not in self._seen
        self._seen.add(step)
        return is_new

    def _follow(self, text: str, place: Place) -> None:
        if not self._is_new(text, frozenset(place.folders)):
            return
        for command in simple_commands(text):
            self.words.update(map(posixpath.basename, command.words))
            words = _without_wrappers(command.words)
            if words[:1] in (["cd"], ["pushd"]):
                place = place.entering(*self._folders(words[-1], place))
            elif words:
                self._follow_command(replace(command, words=words), place)
            self.folders.update(place.folders)

    def _follow_command(self, command: SimpleCommand, place: Place) -> None:
        first, *arguments = command.words
        program = posixpath.basename(first)
        named = self._files(first, place) if "/" in first else []
        if any(self._tree.can_be_run(path) or _has_check_name(path) for path in named):
            self._run_file(first, command, place)
        elif program in ("make", "gmake", "just"):
            self._follow_build(arguments, place, is_just=program == "just")
        elif program in runners.PACKAGE_MANAGERS:
            self._follow_package(program, arguments, place)
        elif program in runners.SHELLS or runners.INTERPRETER.fullmatch(program):
            self._follow_interpreter(program, command, place)
        elif program in ("diff", "cmp"):
            self._note_expected_output(arguments, place)
        elif program not in runners.READERS:
            self._note_arguments(program, arguments, place)

    def _follow_interpreter(self, program: str, command: SimpleCommand, place: Place) -> None:
        arguments = command.words[1:]
        is_shell = program in runners.SHELLS
        self.sources_unknown_files |= program in ("source", ".") and arguments[:1] == [UNKNOWN]
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if is_shell and re.fullmatch(r"-\w*c", word):
                return self._follow(" ".join(rest[:1]), place)
            if word in ("-c", "--check") or (is_shell and word == "-n"):  # code of its own, or a look at the syntax
                return None
            if word == "--test":
                return self._note_arguments("mocha", rest, place)
            if word == "-m" and rest:
                module = rest[0].replace(".", "/")
                for name in (f"{module}.py", f"{module}/__main__.py"):
                    self._run_file(name, command, place)
                return self._follow_command(replace(command, words=rest), place)
            if command.words[index] not in runners.CONFIGURATION_OPTIONS and self._files(word, place):
                self._run_file(word, command, place, is_shell=is_shell)
                break
        return self._note_options(arguments, place)

    def _run_file(self, name: str, command: SimpleCommand, place: Place, *, is_shell: bool = False) -> None:
        for path in self._files(name, place):
            while (target := self._tree.link_target(path)) and path not in self.scripts:
                self.scripts.add(path)
                path = target
            text = self._tree.text(path)
            language = "bash" if is_shell else language_of(path, text) or "bash"
            if _is_a_check(path, text, language, command, place):
                self._follow_script(path, language, place)

    def _follow_script(self, path: str, language: str, place: Place) -> None:
        if not self._is_new(path):
            return
        self.scripts.add(path)
        text = self._tree.text(path)
        is_judge = is_test(path, text) or (language != "bash" and bool(runners.READS_OUTPUT.search(text)))
        place = Place((*place.folders, posixpath.dirname(path), ""), is_judged=is_judge)
        if language == "bash":
            self._follow(text, place)
            return
        for block in parse(text, language):
            for line in lines_of([block]):
                if IMPORT.search(line.code):
                    self._follow_import(line.text, path, language, place)
                else:
                    self._follow(" ".join(QUOTED.findall(line.text)), place)
                    self.words.update(re.findall(r"[\w-]+", line.text))

    def _follow_import(self, statement: str, importer: str, language: str, place: Place) -> None:
        """A script's own helpers are told from the code under test by their names, or by a folder that they share."""
        folder, suffix = posixpath.dirname(importer), posixpath.splitext(importer)[1]
        for name in re.findall(r"[\w./-]+", statement):
            for path in self._files(name.removesuffix(suffix) + suffix, place):
                is_beside = posixpath.dirname(path) == folder and runners.TOOL_FOLDER.search(path)
                if is_beside or runners.HELPER_NAME.search(path):
                    self._follow_script(path, language, place)

    def _follow_build(self, arguments: Sequence[str], place: Place, *, is_just: bool) -> None:
        options = _options(arguments)
        given = [value for option, value in options if option in FILE_OPTIONS]
        values = [value for option, value in options if option in FILE_OPTIONS + FOLDER_OPTIONS]
        targets = [word for word in arguments if word not in values and not re.search(r"^-|=|^\d+$", word)]
        for folder in self._working_folders(options, place):
            candidates = [inside(folder, name) for name in given or (JUSTFILES if is_just else MAKEFILES)]
            if any(path in self._tree for path in candidates) and self._is_new(*candidates, *targets):
                self._follow_targets(candidates, targets, folder, is_just)

    def _follow_targets(self, candidates: Sequence[str], targets: Sequence[str], folder: str, is_just: bool) -> None:
        def read(tree: FileTree) -> tuple[list[str], BuildFile]:
            return _build_file(tree, candidates, folder, is_just)

        paths, build_file = read(self._tree)
        for path in [*candidates, *paths]:
            self.excerpts[path].append(lambda tree: read(tree)[1].deciding_lines(targets))
        for target in targets or build_file.default_targets():
            if not build_file.is_phony(target):  # make does nothing for a target that is there as a file
                self.excerpts[inside(folder, target)].append(_presence(inside(folder, target)))
        for command in build_file.commands(targets):
            self._follow(command, Place((folder,)))

    def _follow_package(self, program: str, arguments: Sequence[str], place: Place) -> None:
        manifest = runners.PACKAGE_MANAGERS[program]
        names = [word for word in arguments if not word.startswith("-")]
        if any(map(EVERY_PACKAGE.fullmatch, [program, *arguments])):
            paths = [path for path in self._tree.entries if posixpath.basename(path) == manifest]
        else:
            folders = self._working_folders(_options(arguments), place)
            paths = [self._nearest(manifest, folder) for folder in folders]
        for path in filter(self._tree.__contains__, paths):
            self.excerpts[path].append(_scripts(path, names))
            for script in scripts_named(self._tree.text(path), names).values():
                script = re.sub(r"^@(?!php)", "composer ", script, flags=re.MULTILINE).replace("@php", "php")
                self._follow(script, Place((posixpath.dirname(path),)))
        if rest := _without_wrappers(arguments):  # `yarn jest` and `pnpm exec node check.js` name programs
            self._follow_command(SimpleCommand(rest, is_output_used=False), place)

    def _follow_configurations(self) -> None:
        """One may lead to another, as tox to pre-commit."""
        for configuration in runners.CONFIGURATIONS:
            if not (configuration.has_commands and self.runs(configuration.programs) and self._is_new(configuration)):
                continue
            for path in filter(configuration.covers, self._tree.entries):
                place = Place((posixpath.dirname(path),))
                for setting in settings_that_count(configuration, path, self._tree.text(path)):
                    line = setting.rpartition(" > ")[2]
                    self._follow(re.sub(r"^[^=\n]* = |^(- )?(\w+: )?|\{\w+\}/", "", line), place)
                    self._follow(" ".join(QUOTED.findall(line)), place)
            self._follow_configurations()

    def _note_options(self, arguments: Sequence[str], place: Place) -> None:
        for option, value in _options(arguments):
            if option in runners.CONFIGURATION_OPTIONS:
                named = self._files(value, place)
                self.scripts.update(path for path in named if option != "-c" or not language_of(path))
                self.scripts.update(self._files(value.replace(".", "/") + ".py", place))

    def _note_arguments(self, program: str, arguments: Sequence[str], place: Place) -> None:
        self._note_options(arguments, place)
        for word in arguments:
            for path in filter(language_of, self._files(word.partition("::")[0], place)):
                if program in runners.TEST_RUNNERS and not self.runs("--doctest-modules"):
                    self.tests.add(path)
                elif program not in runners.LINTERS and _has_check_name(path):
                    self.scripts.add(path)

    def _note_expected_output(self, arguments: Sequence[str], place: Place) -> None:
        """What a command prints is compared with a file in the repository."""
        found = [self._files(word, place) for word in arguments if word == "-" or not word.startswith("-")]
        if not all(found):
            self.scripts.update(path for paths in found for path in paths)

    def _working_folders(self, options: Sequence[tuple[str, str]], place: Place) -> Sequence[str]:
        named = [value for option, value in options if option in FOLDER_OPTIONS]
        return self._folders(named[-1], place) if named else place.folders

    def _folders(self, name: str, place: Place) -> list[str]:
        folders = {inside(folder, _known_part(name)) for folder in place.folders}
        return sorted(folders & self._tree.folders)

    def _nearest(self, name: str, folder: str) -> str:
        while folder and inside(folder, name) not in self._tree:
            folder = posixpath.dirname(folder)
        return inside(folder, name)

    def _files(self, name: str, place: Place) -> list[str]:
        paths = dict.fromkeys(inside(folder, _known_part(name)) for folder in place.folders)
        if "*" in name:
            return [path for path in self._tree.entries if any(fnmatchcase(path, pattern) for pattern in paths)]
        return [path for path in paths if path in self._tree]


def _is_a_check(path: str, text: str, language: str, command: SimpleCommand, place: Place) -> bool:
    """Tell a script that judges from the code under test, which a gate may run too."""
    if _has_check_name(path) or is_test(path, text):
        return True
    if command.is_output_used or place.is_judged:
        return False
    if language == "bash" or runners.TOOL_FOLDER.search(path):
        return True
    takes_input = posixpath.basename(command.words[-1]) != posixpath.basename(path) and "-m" not in command.words[-2:]
    return not takes_input and bool(runners.VERDICT.search(text))


def _has_check_name(path: str) -> bool:
    return bool(runners.CHECK_NAME.search(posixpath.basename(path)) or runners.CHECK_FOLDER.match(path))


def _without_wrappers(words: Sequence[str]) -> list[str]:
    for index, word in enumerate(words):
        is_option = index > 0 and re.fullmatch(r"-.*|\w+=.*|[\d.]+[smh]?", word)
        is_value = words[index - 1] in ("--with", "--extra", "--group", "--python", "--project") and index > 0
        if posixpath.basename(word) not in runners.WRAPPERS and not is_option and not is_value:
            return list(words[index:])
    return []


def _options(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Return each option with what would be its value."""
    options = []
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word.startswith("-"):
            option, is_joined, value = word.partition("=")
            options.append((option, value if is_joined else following))
    return options


def _known_part(name: str) -> str:
    """`$ROOT/scripts/lint.sh` is looked for from each folder in question."""
    return name.rpartition(f"{UNKNOWN}/")[2]


def _build_file(tree: FileTree, candidates: Sequence[str], folder: str, is_just: bool) -> tuple[list[str], BuildFile]:
    """Return the first candidate that is there, joined with all that it includes; and their paths."""
    paths = [path for path in candidates if path in tree][:1]
    while True:
        build_file = BuildFile("\n".join(map(tree.text, paths)), is_justfile=is_just)
        included = [inside(folder, name) for name in build_file.includes()]
        included += [path for name in included if "*" in name for path in tree.entries if fnmatchcase(path, name)]
        if set(included) <= set(paths):
            return paths, build_file
        paths = list(dict.fromkeys(paths + included))


def _presence(path: str) -> Excerpt:
    return lambda tree: path in tree


def _scripts(path: str, names: Sequence[str]) -> Excerpt:
    return lambda tree: scripts_named(tree.text(path), names)
