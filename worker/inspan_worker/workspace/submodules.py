"""Finding the submodules of a checkout, and where their commits come from."""

import posixpath
import re
from collections.abc import Iterator

from inspan_core.git.git_cache import source_key
from inspan_core.run.source import Source
from inspan_worker.workspace.checkout import Checkout

NETWORK_URL = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")


def submodules(checkout: Checkout, base: str) -> Iterator[tuple[str, str, Source | None]]:
    """Yield the path, commit and source of each. URLs are those of `base`, which no agent wrote."""
    if not (checkout.path / ".gitmodules").exists():
        return
    parent = checkout.cache.source
    sources = _from_gitmodules(checkout, base) if parent.is_url else parent.submodules
    for entry in checkout.git.names("ls-files", "-z", "--stage"):
        if entry.startswith("160000 "):
            path = entry.partition("\t")[2]
            yield path, entry.split()[1], sources.get(path)


def _from_gitmodules(checkout: Checkout, base: str) -> dict[str, Source]:
    parent = checkout.cache.source
    listing = checkout.git.maybe("config", "-z", "--blob", f"{base}:.gitmodules", "--list") or ""
    config = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    urls = {
        path: _resolve(config.get(f"{name.removesuffix('.path')}.url", ""), parent.location)
        for name, path in config.items()
        if name.endswith(".path")
    }
    # As in git itself, a repository from the network cannot ask for one on the worker's disk.
    return {
        path: Source(source_key(url), url, is_url=True, object_format=parent.object_format)
        for path, url in urls.items()
        if NETWORK_URL.match(url) or (url and parent.location.startswith("file://"))
    }


def _resolve(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host, path = re.split(r"(?<=:)(?!//)|(?<=://)", parent, maxsplit=1)
    return host + posixpath.normpath(f"{path}/{url}")
