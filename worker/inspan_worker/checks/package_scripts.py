"""The scripts of a package.json or a composer.json."""

import json
from collections.abc import Collection
from fnmatch import fnmatchcase

ALIASES = {"t": "test", "tst": "test", "it": "test", "cit": "test"}


def scripts_named(text: str, names: Collection[str]) -> dict[str, str]:
    """Return the scripts that these names or globs run, with those that run before and after them."""
    try:
        scripts = dict(json.loads(text)["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    names = [ALIASES.get(name, name).removeprefix("npm:") for name in names]
    patterns = [f"{hook}{name}" for name in names for hook in ("", "pre", "post")]
    found = {}
    for name, script in scripts.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            found[name] = "\n".join(map(str, script)) if isinstance(script, list) else str(script)
    return found
