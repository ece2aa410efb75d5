"""URLs that may hold a password."""

import re


def without_password(url: str) -> str:
    """Over HTTP a user name is often a token, so it goes too."""
    hidden = re.sub(r"^(https?://)[^/]*@|^(\w+://)[^/]*:[^/]*@", r"\1\2", url)
    return re.sub(r"(?<=password=)[^&]*", "***", hidden)
