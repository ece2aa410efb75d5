"""What the user's own agent CLI would use, and the fleet's agents do not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from inspan_core.job.spec import Spec
from inspan_worker import backends
from inspan_worker.backends.extra import Extra
from inspan_worker.backends.family import Family
from inspan_worker.backends.runtime_settings import home
from inspan_worker.instructions.fitting import fit
from inspan_worker.instructions.gathering import Gathering
from inspan_worker.instructions.instruction_file import EVERYWHERE
from inspan_worker.instructions.project import Project
from inspan_worker.instructions.search import untracked
from inspan_worker.instructions.wording import name_of

MOST_NAMED = 6
ON_PURPOSE = "Left out on purpose"
STAYS_HERE = "Left out, as your own files do not travel to a shared fleet"
LEADS_OUT = "Left out, as these imports and links lead out of the repository"
TOO_LONG = "Too long for the prompt, so agents are told to read them"


def left_out_notices(
    checkouts: Sequence[Path], specs: Iterable[Spec], environ: Mapping[str, str], *, is_local: bool
) -> Iterator[str]:
    """Yield one notice for each reason."""
    used = dict.fromkeys((backend, spec.agent_binary) for spec in specs for backend in spec.backend)
    agents = dict(backends.agent_of(backend, binary) for backend, binary in used)
    families = [family for family in agents.values() if family]

    found = [*_of_extras(backends.extras(families, checkouts, environ), list(agents), is_local=is_local)]
    if not is_local:
        found += _of_home(families, environ)
    for checkout in checkouts:
        found += _of_instructions(checkout, home(environ), is_local=is_local)

    places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for reason, place, what in dict.fromkeys(found):
        places[reason][_shortened(place, home(environ))].append(what)
    for reason, named in places.items():
        yield f"{reason}: {_listed(named)}."


def _of_extras(extras: Iterable[Extra], agents: list[str], *, is_local: bool) -> Iterator[tuple[str, str, str]]:
    """This and its kin yield the reason, the place, and what is there."""
    for extra in extras:
        without = [agent for agent in agents if agent not in extra.used_by]
        if not extra.used_by:
            yield ON_PURPOSE, extra.place, extra.what
        elif extra.is_users and not is_local:
            yield STAYS_HERE, extra.place, extra.what
        elif without:
            yield f"Left out on {', '.join(without)}", extra.place, extra.what


def _of_home(families: list[Family], environ: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    files = backends.users_instructions(families, environ)
    for family in families:
        files += family.read_by_itself(environ)
    for path in files:
        if path.is_file() and path.stat().st_size:  # the sandbox reserves a missing one, empty
            yield STAYS_HERE, str(path), ""


def _of_instructions(checkout: Path, users_home: Path, *, is_local: bool) -> Iterator[tuple[str, str, str]]:
    project = Project(checkout.resolve(), checkout.resolve())
    gathering = Gathering(project, [], users_home)
    sources = [file.imported_by or file.path for file in gathering.outside]
    importers = [file.imported_by for file in gathering.files if file.imported_by]
    own = set(untracked(project.root, [*sources, *importers, *(file.path for file in gathering.files)]))
    for file, source in zip(gathering.outside, sources, strict=True):
        if source not in own:
            yield LEADS_OUT, name_of(project, file), ""
    for file in gathering.files:
        if file.path in own and file.imported_by and file.imported_by not in own:
            yield ON_PURPOSE, name_of(project, file), "an untracked import"
        elif file.path in own and not is_local:
            yield STAYS_HERE, name_of(project, file), ""
    for file in fit(gathering.files):
        if file.scope == EVERYWHERE and (file.text is None or file.goes_on):
            yield TOO_LONG, name_of(project, file), ""


def _shortened(place: str, users_home: Path) -> str:
    return f"~/{Path(place).relative_to(users_home)}" if Path(place).is_relative_to(users_home) else place


def _listed(places: Mapping[str, list[str]]) -> str:
    items = [f"{place} ({', '.join(what)})" if any(what) else place for place, what in places.items()]
    if len(items) > MOST_NAMED + 1:
        items[MOST_NAMED:] = [f"and {len(items) - MOST_NAMED} more"]
    return ", ".join(items)
