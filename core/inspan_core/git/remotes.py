"""A clone's remotes, as gh sees them."""

import re

from inspan_core.git.git import Git
from inspan_core.urls import without_password


def remote_settings(git: Git) -> dict[str, str]:
    """Return, as git settings, each remote's URL and what `gh repo set-default` has chosen."""
    fetched = re.findall(r"^(\S+)\t(.+) \(fetch\)", git.maybe("remote", "-v") or "", re.MULTILINE)
    settings = {f"remote.{name}.url": without_password(url) for name, url in fetched}
    if settings:
        for entry in git.names("config", "-z", "--get-regexp", r"^remote\..*\.gh-resolved$"):
            name, _, value = entry.partition("\n")
            settings[name] = value
    return settings
