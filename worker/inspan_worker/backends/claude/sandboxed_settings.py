"""The user's settings as the sandbox shows them: credential helpers work, and no hook misses its script."""

import asyncio
import contextlib
import json
import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from inspan_worker.backends.claude.credential_helpers import CredentialHelpers
from inspan_worker.backends.claude.login import MANAGED_SETTINGS, claude_home, login_settings
from inspan_worker.backends.claude.users_hooks import leave_out_hidden
from inspan_worker.backends.protocol import Setup
from inspan_worker.backends.runtime_settings import Environ, home, read_settings, read_text
from inspan_worker.sandbox.sandbox import Sandbox

HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper")
AWS_HELPER = re.compile(r"^([ \t]*credential_process[ \t]*=[ \t]*)(.+)$", re.MULTILINE)


@contextlib.asynccontextmanager
async def sandboxed_settings(setup: Setup) -> AsyncIterator[None]:
    """Have what the guard starts meanwhile see copies of the settings, where those need a change."""
    guard, environ = setup.guard, setup.environ
    layout = guard.sandbox
    if not layout:
        yield
        return
    environ = {**environ, **{name: str(value) for name, value in login_settings(environ).get("env", {}).items()}}
    with tempfile.TemporaryDirectory(prefix="inspan-", dir="/tmp") as name:  # a socket's path must be short
        folder = Path(name).resolve()
        async with contextlib.aclosing(CredentialHelpers(folder, environ, setup.on_secrets)) as helpers:
            sandbox = await asyncio.to_thread(lambda: _with_copies(layout(), folder, helpers, environ))
            await helpers.serve()
            guard.sandbox = lambda: sandbox
            try:
                yield
            finally:
                guard.sandbox = layout


def _with_copies(sandbox: Sandbox, folder: Path, helpers: CredentialHelpers, environ: Environ) -> Sandbox:
    changed = [*_claudes_files(sandbox, helpers, environ), *_aws_files(sandbox, helpers, environ)]
    for number, (path, text) in enumerate(changed):
        copy = folder / f"settings-{number}"
        copy.write_text(text)
        sandbox = sandbox.showing([folder]).replacing(path, copy)
    return sandbox


def _claudes_files(sandbox: Sandbox, helpers: CredentialHelpers, environ: Environ) -> Iterator[tuple[Path, str]]:
    """The hooks of managed settings are the organisation's policy, and all stay."""
    users = claude_home(environ) / "settings.json"
    for path in (users, MANAGED_SETTINGS):
        settings: dict[str, Any] = read_settings(path)
        before = json.dumps(settings)
        for helper in HELPERS:
            if settings.get(helper) and isinstance(settings[helper], str):
                settings[helper] = helpers.stand_in(settings[helper])
        if path == users:
            leave_out_hidden(settings, sandbox, environ)
        if json.dumps(settings) != before:
            yield path, json.dumps(settings)


def _aws_files(sandbox: Sandbox, helpers: CredentialHelpers, environ: Environ) -> Iterator[tuple[Path, str]]:
    """The sandbox has these files only where Bedrock is the login."""
    for variable, name in (("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")):
        path = Path(environ.get(variable) or home(environ) / ".aws" / name)
        if path.is_absolute() and sandbox.has(path) and AWS_HELPER.search(text := read_text(path)):
            yield path, AWS_HELPER.sub(lambda line: line[1] + helpers.stand_in(line[2]), text)
