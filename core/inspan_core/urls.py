"""URLs of repositories and of Redis."""

import re


def address(url: str) -> str:
    """Return what the SSH and HTTPS URLs of one repository have in common."""
    place = re.sub(r"^(\w[\w+.-]*://)?([^/]*@)?", "", url)
    return place.replace(":", "/").rstrip("/").removesuffix(".git")


def without_password(url: str) -> str:
    """Over HTTP a user name is often a token, so it goes too."""
    hidden = re.sub(r"^(https?://)[^/]*@|((?:^|;)[\w+]+://)[^/]*:[^/]*@", r"\1\2", url)
    return re.sub(r"(?<=password=)[^&]*", "***", hidden)
