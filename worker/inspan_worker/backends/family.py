"""An agent program that inspan knows, whether an SDK starts it, the `cli` backend or another agent."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan_core.errors import UnfitError
from inspan_worker.backends.extra import Extra
from inspan_worker.login import Login


@dataclass(frozen=True)
class Family:
    name: str
    """The program's name. Any binary whose name holds it is of this family."""
    find_login: Callable[[Mapping[str, str]], Login]
    """Returns the login that the program will use, of the kind `nobody` if it has none."""
    secret_files: Callable[[Mapping[str, str]], tuple[Path, ...]]
    """Returns the files in which it may keep a token, whichever login it uses now."""
    without_login: tuple[str, str]
    """What to tell a user who has no login."""
    live_usage: bool = False
    """Whether the program, run by itself, reports each model call as it happens."""
    model_aliases: tuple[str, ...] = ()
    """Names of models that mean nothing to any other program."""
    cloud_switches: tuple[str, ...] = ()
    """The variables that send it to a cloud account, whatever endpoint is set."""
    users_instructions: Callable[[Mapping[str, str]], Iterable[Path]] = lambda environ: ()
    """Returns the user's own instruction files, which the program is kept from reading by itself."""
    read_by_itself: Callable[[Mapping[str, str]], Iterable[Path]] = lambda environ: ()
    """Returns those that it cannot be kept from reading. Their text is not given again."""
    repository_extras: Callable[[Path], Iterable[Extra]] = lambda checkout: ()
    """Returns what a checkout has for the program, besides instruction files."""
    users_extras: Callable[[Mapping[str, str], Sequence[Path]], Iterable[Extra]] = lambda environ, checkouts: ()
    """Returns what the user's home has for it, besides instruction files."""

    def require_login(self, environ: Mapping[str, str]) -> Login:
        login = self.find_login(environ)
        if login.kind == "nobody":
            raise UnfitError(*self.without_login)
        return login
