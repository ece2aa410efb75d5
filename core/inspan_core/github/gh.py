"""Running the `gh` program."""

import json
import logging
import math
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.errors import InspanError, UnfitError
from inspan_core.git.git import Git
from inspan_core.github.reply import GitHubReply

log = logging.getLogger(__name__)

TIMEOUT_S = 120
PATIENCE_S = 200.0
MOST_TRIES = 4
BETWEEN_WRITES_S = 1.0  # as GitHub's docs ask
NO_LOGIN_STATUS = 4
ESCAPES_FLAG = "--allow-escape-sequences"
# Each would put colours or logs into what gh prints.
FOR_TERMINALS = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG")
QUIET = {"NO_COLOR": "1", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}


class GitHubError(InspanError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """Of HTTP; None where there was no reply."""


class GitHubLimitError(GitHubError):
    """A rate limit lasts longer than the caller would wait."""

    def __init__(self, wait_s: float, status: int) -> None:
        super().__init__(f"GitHub's rate limit is reached. Try again in {math.ceil(wait_s / 60)} min.", status)
        self.wait_s = wait_s


class Gh:
    """gh in the directory and environment of a Git, and so with the same user's login.

    `host` is empty for gh's default. A rate limit is waited out if that takes at most `patience_s` for one call.

    >>> Gh(Git.as_user("."), "github.com").rest("GET", "user")["login"]
    """

    def __init__(self, git: Git, host: str = "", *, patience_s: float = PATIENCE_S) -> None:
        self._cwd = git.cwd
        self._env = {name: value for name, value in git.env.items() if name not in FOR_TERMINALS} | QUIET
        self._host = host
        self._patience_s = patience_s
        self._next_write_at = 0.0

    def __call__(self, *args: str) -> str:
        """Run one of gh's own commands, and return its output."""
        finished = self._run(*args)
        if finished.returncode:
            raise _failure(finished)
        return finished.stdout.decode(errors="replace")

    def rest(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call the REST API. Whatever is text from outside in `path` has to be quoted for a URL."""
        return self._request(method, path, body, writes=method != "GET").data

    def pages(self, path: str, key: str | None = None) -> Iterator[Any]:
        """Yield the items of a REST listing, from all its pages. `key` names the list where a page is an object."""
        page: str | None = f"{path}{'&' if '?' in path else '?'}per_page=100"
        while page:
            reply = self._request("GET", page)
            yield from reply.data[key] if key else reply.data
            page = reply.next_page

    def download(self, path: str) -> str:
        """Return a file such as a log, with any control characters that it has."""
        is_flag_known = ESCAPES_FLAG in self("api", "--help")  # a gh that knows it prints no colours without it
        return self._request("GET", path, flags=(ESCAPES_FLAG,) if is_flag_known else ()).text

    def graphql(self, query: str, /, **variables: Any) -> Any:
        """Return the data of a query or mutation."""
        writes = query.lstrip().startswith("mutation")
        reply = self._request("POST", "graphql", {"query": query, "variables": variables}, writes=writes)
        if reply.problem or not isinstance(reply.data, dict):
            raise GitHubError(f"GitHub said: {reply.problem or reply.text[:200]}", reply.status)
        return reply.data["data"]

    def nodes(self, query: str, path: str, /, **variables: Any) -> Iterator[Any]:
        """Yield the nodes of the connection at a path such as "repository.issues", from all its pages.

        The query takes `$after: String`, and asks for `nodes` and `pageInfo { hasNextPage endCursor }`.
        """
        variables = {"after": None} | variables
        while True:
            connection = self.graphql(query, **variables)
            for name in path.split("."):
                connection = connection[name]
            yield from filter(None, connection["nodes"])
            if not connection.get("pageInfo", {}).get("hasNextPage"):
                return
            variables["after"] = connection["pageInfo"]["endCursor"]

    def _request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        writes: bool = False,
        flags: tuple[str, ...] = (),
    ) -> GitHubReply:
        args = ["api", "--include", f"--method={method}", *flags]
        if self._host:
            args.append(f"--hostname={self._host}")
        patience_s = self._patience_s
        for tries in range(1, MOST_TRIES + 1):
            reply = self._send(args, path, body, writes)
            wait_s = reply.limit_wait_s(tries - 1, time.time())
            if wait_s is not None:
                if wait_s > patience_s or tries == MOST_TRIES:
                    raise GitHubLimitError(wait_s, reply.status)
                log.warning("GitHub's rate limit is reached, so inspan waits for %.0f s.", wait_s)
                patience_s -= wait_s
                time.sleep(wait_s)
            elif reply.status >= 500 and not writes and tries == 1:  # a write may have been carried out all the same
                time.sleep(1)
            else:
                break
        if reply.status == 401:
            raise UnfitError(f"GitHub refuses gh's login: {reply.problem}.", "Run `gh auth login`.")
        if reply.status >= 300:
            raise GitHubError(f"GitHub said: {reply.problem}", reply.status)
        return reply

    def _send(self, args: list[str], path: str, body: Mapping[str, Any] | None, writes: bool) -> GitHubReply:
        if writes:
            time.sleep(max(self._next_write_at - time.monotonic(), 0))
        with tempfile.NamedTemporaryFile("w") as file:  # from a pipe, gh would send it with no Content-Length
            if body is not None:
                json.dump(body, file)
                file.flush()
                args = [*args, f"--input={file.name}", "--header=Content-Type: application/json"]
            finished = self._run(*args, "--", path)
        if writes:
            self._next_write_at = time.monotonic() + BETWEEN_WRITES_S
        reply = GitHubReply.parse(finished.stdout.decode(errors="replace"))
        if not reply or (finished.returncode and not reply.problem):
            raise _failure(finished)
        return reply

    def _run(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["gh", *args], cwd=self._cwd, env=self._env, input=b"", capture_output=True, timeout=TIMEOUT_S
            )
        except FileNotFoundError:
            raise UnfitError("This needs the GitHub CLI.", "Install gh, then run `gh auth login`.") from None
        except subprocess.TimeoutExpired:
            raise GitHubError(f"GitHub has not answered gh in {TIMEOUT_S} s. Try again later.") from None


def _failure(finished: subprocess.CompletedProcess[bytes]) -> InspanError:
    said = " ".join(finished.stderr.decode(errors="replace").split())[-1000:]
    if finished.returncode == NO_LOGIN_STATUS or "HTTP 401" in said:
        return UnfitError(f"gh has no login that GitHub takes. It said: {said}")
    return GitHubError(f"gh said: {said}")
