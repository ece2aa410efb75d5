"""A Makefile or a justfile: which of its lines decide some targets, and which commands those run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from inspan_worker.checks.expanding import expanded

ASSIGNMENT = re.compile(r"(?:override +)?([\w.-]+) *(?:[:?+!]|::)?=\s*(.*)")
RULE = re.compile(r"([^:#]*[^:# ]) *::?(?!=)([^;]*);?(.*)")
REFERENCE = re.compile(r"(?<!\$)\$[({](?:call )?([\w.-]+)(?:[:,][^(){}]*)?[)}]|\{\{ *([\w-]+) *\}\}")
INCLUDE = re.compile(r"(?:-?include|sinclude|import\??) +(.*)")
DIRECTIVE = re.compile(r"(ifn?eq|ifn?def|else|endif|export|unexport|set|alias|mod|vpath)\b|\$|\[")
OWN_VARIABLES = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GNUMAKEFLAGS", ".DEFAULT_GOAL", ".RECIPEPREFIX", "PATH")
BUILT_IN_RULES_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS")
MOST_EXPANSIONS = 8


@dataclass
class BuildRule:
    targets: str
    prerequisites: str
    recipe: list[str] = field(default_factory=list)


class BuildFile:
    def __init__(self, text: str, *, is_justfile: bool) -> None:
        self._is_justfile = is_justfile
        self._rules: list[BuildRule] = []
        self._assignments: list[tuple[str, str, str]] = []
        """The name, the value and the whole line."""
        self._directives: list[str] = []
        self._read(iter(re.sub(r"\\\n\s*", " ", text).split("\n")))

    def includes(self) -> list[str]:
        lines = filter(None, map(INCLUDE.match, self._directives))
        return [name.strip("'\"") for line in lines for name in self._expand(line[1]).split()]

    def default_targets(self) -> list[str]:
        if goal := self._expand("$(.DEFAULT_GOAL)").split():
            return goal
        names = (name for rule in self._rules for name in self._names(rule))
        return [name for name in names if not name.startswith(".") and "%" not in name][:1]

    def is_phony(self, target: str) -> bool:
        phony = (rule for rule in self._rules if rule.targets == ".PHONY")
        return self._is_justfile or any(target in self._expand(rule.prerequisites).split() for rule in phony)

    def commands(self, targets: Iterable[str]) -> Iterator[str]:
        for rule in self._reached(targets):
            first_prerequisite = "".join(rule.prerequisites.split()[:1])
            recipe = "\n".join(line.lstrip("@-+") for line in rule.recipe).replace("$<", first_prerequisite)
            yield self._expand(recipe).replace("$$", "$")

    def deciding_lines(self, targets: Iterable[str]) -> list[str]:
        """A target or a variable that these do not use may come and go."""
        lines = list(self._directives)
        for rule in self._reached(targets):
            phony = [name for name in self._names(rule) if self.is_phony(name)]
            lines += [f"{rule.targets}: {rule.prerequisites} {phony}", *rule.recipe]
        used = {*OWN_VARIABLES, *BUILT_IN_RULES_VARIABLES}
        unread = list(lines)
        while unread:
            names = set(re.findall(r"[\w.-]+", unread.pop())) - used
            used |= names
            unread += [value for name, value, _ in self._assignments if name in names]
        return lines + [line for name, _, line in self._assignments if name in used]

    def _read(self, lines: Iterator[str]) -> None:
        for line in lines:
            content = line.strip()
            if not content or (content.startswith("#") and not content.startswith("#!")):
                continue
            if self._rules and line.startswith((" ", "\t") if self._is_justfile else "\t"):
                self._rules[-1].recipe.append(content)
            elif content.startswith("define "):
                body = "\n".join(iter(lambda: next(lines, "endef").strip(), "endef"))
                self._assignments.append((content.split()[1], body, f"{content}\n{body}"))
            else:
                self._read_statement(content.partition(" #")[0].strip())

    def _read_statement(self, line: str) -> None:
        rule = RULE.fullmatch(line)
        if assignment := ASSIGNMENT.fullmatch(line):
            self._assignments.append((assignment[1], assignment[2].strip("'\""), line))
        elif rule and not INCLUDE.match(line) and (line.startswith("$") or not DIRECTIVE.match(line)):
            self._rules.append(BuildRule(rule[1], rule[2].strip(), rule[3].split("\n") if rule[3] else []))
        else:
            self._directives.append(line)

    def _names(self, rule: BuildRule) -> list[str]:
        names = self._expand(rule.targets).split()
        return [name.lstrip("@") for name in names[:1]] if self._is_justfile else names

    def _reached(self, targets: Iterable[str]) -> list[BuildRule]:
        """Make's special targets, such as .IGNORE, bear on all others."""
        wanted = {*(targets or self.default_targets()), ".IGNORE", ".ONESHELL", ".DEFAULT", ".EXPORT_ALL_VARIABLES"}
        patterns = [[name.replace("%", "*") for name in self._names(rule)] for rule in self._rules]
        reached: set[int] = set()
        unseen = list(wanted)
        while unseen:
            target = unseen.pop()
            for index, rule in enumerate(self._rules):
                if index not in reached and any(fnmatchcase(target, pattern) for pattern in patterns[index]):
                    reached.add(index)
                    unseen += re.findall(r"[^\s()|&]+", self._expand(rule.prerequisites))
        return [self._rules[index] for index in sorted(reached)]

    def _expand(self, text: str) -> str:
        def value(reference: re.Match[str]) -> str:
            wanted = reference[1] or reference[2]
            values = [value for name, value, _ in self._assignments if name == wanted]
            return "make" if wanted == "MAKE" else " ".join(values)

        for _ in range(MOST_EXPANSIONS):
            text = expanded(text, REFERENCE, value)
        return text
