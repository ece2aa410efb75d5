"""Known secrets, and hiding them in whatever leaves a worker."""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

MASK = "***"
SHORTEST = 8
SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSW(OR)?D|(^|_)(PASS|PAT|AUTH|CREDENTIALS?))($|_\d+$|_BASE$)"
    r"|(^|_)(API_KEY|TOKEN|SECRET|PASSWORD)_(?!(\w*_)?(ID|NAME|URL|URI|FILE|PATH|ENDPOINT|TYPE|COMMAND)$)",
    re.IGNORECASE,
)
COMMONPLACE = {
    "password",
    "postgres",
    "postgresql",
    "changeme",
    "rabbitmq",
    "minioadmin",
    "development",
    "localhost",
    "changeit",
}
URL_SECRET = re.compile(
    r"://[^/@:\s]*:([^/@\s]+)@|https?://([^/@:\s]+)@|[?&](?:(?:sentinel_)?password|token|api_?key)=([^&\s]+)"
)
REGISTRY_LOGIN_FILES = (".npmrc", ".netrc")
TOKEN_IN_FILE = re.compile(
    r"""(?:token|api_?key|password)"?\s*[:= ]\s*"?([\w.~+/=-]{16,})|\b(gh[opsu]_\w{20,})""", re.I
)


def secrets_in(settings: Mapping[str, str]) -> Iterator[str]:
    """Yield the values of settings whose names say that they are secret, and the passwords in URLs."""
    for name, value in settings.items():
        if SECRET_NAME.search(name) and not (
            value.startswith(("/", "~/")) and os.path.exists(os.path.expanduser(value))
        ):
            yield from (value.strip(), *(line for line in value.splitlines() if len(line) > 40))
        for groups in URL_SECRET.findall(value):
            yield from ("".join(groups), unquote("".join(groups)))


def secret_names(login: Mapping[str, str], given: Container[str]) -> list[str]:
    """Return the variables of a runtime's login that its shell must not see: the secret ones that were not `given`."""
    return [name for name in login if name.isidentifier() and SECRET_NAME.search(name) and name not in given]


def secrets_in_files(files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        try:
            yield from map("".join, TOKEN_IN_FILE.findall(file.read_text(errors="replace")))
        except OSError:
            continue


class Masker:
    """
    >>> Masker(["sk-12345678"]).mask("key=sk-12345678")
    'key=***'
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: list[str] = []
        """The longest first, since one may be part of another."""
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        plain = {secret for secret in secrets if len(secret) >= SHORTEST and secret.lower() not in COMMONPLACE}
        in_json = {json.dumps(secret)[1:-1] for secret in plain}
        self.secrets = sorted({*self.secrets, *plain, *in_json}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text

    def mask_bytes(self, data: bytes) -> bytes:
        for secret in self.secrets:
            data = data.replace(os.fsencode(secret), MASK.encode())
        return data

    def mask_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.mask_data(name): self.mask_data(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self.mask_data(item) for item in data]
        return self.mask(data) if isinstance(data, str) else data

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: return what can be shown, masked, and the end that may be the start of a secret."""
        text = self.mask(text)
        cut = len(text)
        for secret in self.secrets:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
            while 0 <= start < cut and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            cut = min(cut, start) if start >= 0 else cut
        return text[:cut], text[cut:]
