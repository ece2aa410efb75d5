"""What a clone of the user's has besides its commits. Submit looks once, and each workspace is given the same."""

from dataclasses import dataclass, field

from inspan_core.run.record import Record

HOOKS = ("pre-commit", "commit-msg")
OWN_HOOKS_FOLDER = ".git/hooks"
TAGS = "refs/tags/"


@dataclass(frozen=True, kw_only=True)
class UsersClone(Record):
    refs: dict[str, str] = field(default_factory=dict)
    """Branches and tags by their full names, each with its object."""
    tags_bundle: str = ""
    """The repository's blob that has the objects of those tags. Each branch's tip has a bundle of its own."""
    origin_head: str = ""
    """The branch that `origin/HEAD` stands for."""

    config: dict[str, str] = field(default_factory=dict)
    """The settings that decide line ends."""
    ignore: str = ""
    """The global ignore file, then `.git/info/exclude`."""
    attributes: str = ""
    """The global attributes file."""
    local_attributes: str = ""
    """`.git/info/attributes`. A fresh clone lacks it, so it only says which paths have a filter, and how they merge."""
    filters: list[str] | None = None
    """The clean filters that the user's git has; None where there is no checkout to ask."""

    hooks: list[str] = field(default_factory=list)
    """Those of HOOKS that are active."""
    hooks_folder: str = OWN_HOOKS_FOLDER
    hook_files: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The files of that folder that no commit has: each with its mode, and its content or the target of its link."""
    signs_off: bool = False

    @property
    def tags(self) -> list[str]:
        return sorted({target for ref, target in self.refs.items() if ref.startswith(TAGS)})

    @property
    def branch_tips(self) -> list[str]:
        return sorted({target for ref, target in self.refs.items() if not ref.startswith(TAGS)})
