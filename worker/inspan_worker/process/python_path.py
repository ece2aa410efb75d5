"""Keeping Python in a workspace from importing the user's checkout.

An editable install of the checkout makes a gate test the original code, and pass whatever the agent did.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit


def redirect(
    folders: Sequence[str], environ: Mapping[str, str], checkout: Path, workspace: Path
) -> tuple[list[str], list[str]]:
    """Return PATH without the checkout's virtual environments, and a PYTHONPATH that outranks other installs of it."""
    kept = []
    prefixes = [Path(environ.get("HOME", "/"), ".local")]
    for folder in folders:
        prefix = Path(folder).parent
        if (prefix / "pyvenv.cfg").exists():
            if prefix.resolve().is_relative_to(checkout) or any(_projects(prefix, checkout)):
                continue
        elif Path(folder).name in ("bin", "shims"):  # the system's Python, conda's or pyenv's, which has to stay
            prefixes += [prefix, *prefix.glob("versions/*")]
        kept.append(folder)
    projects = {project for prefix in prefixes for project in _projects(prefix, checkout)}
    roots = [project / "src" if (checkout / project / "src").is_dir() else project for project in sorted(projects)]
    return kept, [str(workspace / root) for root in roots]


def _projects(prefix: Path, checkout: Path) -> Iterator[Path]:
    """Yield the projects in the checkout that are installed, editable, below a prefix; relative to the checkout."""
    for packages in prefix.glob("lib/python3*/*-packages"):
        places = _editable_installs(packages, packages.stat().st_mtime_ns)
        yield from (place.relative_to(checkout) for place in places if place.is_relative_to(checkout))


@lru_cache(64)
def _editable_installs(packages: Path, changed_ns: int) -> list[Path]:
    """Each install changes the folder's time."""
    names = [path.name for path in packages.iterdir()]
    if not any(name.endswith((".pth", ".egg-link")) for name in names):
        return []
    places = [(packages / name).read_text().partition("\n")[0] for name in names if name.endswith(".egg-link")]
    for name in names:
        if name.endswith(".dist-info") and (record := packages / name / "direct_url.json").exists():
            origin = json.loads(record.read_bytes())
            if origin.get("dir_info", {}).get("editable"):
                places.append(unquote(urlsplit(origin["url"]).path))
    return [Path(place).resolve() for place in places]
