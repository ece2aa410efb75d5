"""Credentials inside the value of a harmless variable: in a URL, or as an option, as in `-Dhttp.proxyPassword=...`."""

import re
from collections.abc import Container, Iterator

from inspan_core.urls import without_password

WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
URL = re.compile(r"\w+://(?:(?!\w+://)\S)*")
SECRET = r"(?:(?:passw|passphrase|secret)[\w.-]*|token|credentials?|key(?:_?id|store)?|(?<!by)pass|pwd|auth|login)"
SECRET_QUERY = re.compile(rf"""\?[^"']*{SECRET}=[^"']*""", re.IGNORECASE)
ASSIGNMENT = re.compile(rf"{SECRET}=(.+)", re.IGNORECASE)
OPTION_BEFORE_ITS_VALUE = re.compile(rf"--[\w.-]*{SECRET}", re.IGNORECASE)
LOGIN_WITHOUT_SCHEME = re.compile(r"=[\w.-]+:([^\s/@]+)@")
SWITCHES = {"0", "1", "true", "false", "on", "off", "yes", "no"}


def without_credentials(value: str, secrets: Container[str] = ()) -> str:
    """Take the logins out of its URLs. Leave out each word that sets a secret, or sets anything to one of `secrets`."""
    words = WORD.findall(value)
    kept = []
    for before, given in zip(["", *words], words, strict=False):
        word = URL.sub(lambda url: without_password(SECRET_QUERY.sub("", url[0])), given)
        is_known = word.rpartition("=")[2].strip("\"'") in secrets
        if not (is_known or _secret_in(before, word) or OPTION_BEFORE_ITS_VALUE.fullmatch(word)):
            kept.append(word)
    return value if kept == words else " ".join(kept)


def secret_options(value: str) -> Iterator[str]:
    """Yield the secrets that its options set. A file's name is none."""
    words = WORD.findall(value)
    for before, word in zip(["", *words], words, strict=False):
        if (secret := _secret_in(before, word)) and not secret.startswith("/"):
            yield secret


def _secret_in(before: str, word: str) -> str:
    if OPTION_BEFORE_ITS_VALUE.fullmatch(before) and not word.startswith("-"):
        return word.strip("\"'")
    found = ASSIGNMENT.search(word) or LOGIN_WITHOUT_SCHEME.search(word)
    secret = found[1].strip("\"'") if found else ""
    return "" if secret.lower() in SWITCHES else secret
