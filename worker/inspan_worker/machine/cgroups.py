"""Reading the cgroups that this process is in, of version 1 or 2. On macOS there are none."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cgroups:
    root: Path = Path("/sys/fs/cgroup")
    membership: Path = Path("/proc/self/cgroup")

    def folders(self, controller: str) -> list[Path]:
        """Return its own group first, and then those above it, whose limits count too."""
        groups: dict[str, Path] = {}
        for line in _read(self.membership).splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), Path(group.lstrip("/")))
        if controller in groups:
            top, own = self.root / controller, groups[controller]
        elif "" in groups:
            top, own = self.root, groups[""]
        else:
            return []
        return [top / path for path in (own, *own.parents) if (top / path).is_dir()]


OURS = Cgroups()


def number(folder: Path, *names: str) -> int | None:
    """Return what the first of these files says. A limit of `max` is None."""
    texts = (_read(folder / name).strip() for name in names)
    return next((int(text) for text in texts if text.isdecimal()), None)


def table(folder: Path, *names: str) -> dict[str, int]:
    rows = (line.split() for name in names for line in _read(folder / name).splitlines())
    return {row[0]: int(row[1]) for row in rows}


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, PermissionError):
        return ""
