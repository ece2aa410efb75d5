"""The system prompt: a backend's template, filled with the caller's instructions and those of files."""

import asyncio
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import Template

from inspan_worker import backends, prompts
from inspan_worker.backends.backend_info import BARE_TEMPLATE, BackendInfo
from inspan_worker.backends.protocol import Setup
from inspan_worker.backends.runtime_settings import home
from inspan_worker.instructions.gathering import Gathering
from inspan_worker.instructions.project import Project
from inspan_worker.instructions.wording import instructions_text

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


async def with_system_prompt(backend: BackendInfo, setup: Setup) -> Setup:
    template = _template(backend, setup)
    from_files = ""
    if "repository" in template.get_identifiers():
        from_files = await asyncio.to_thread(_from_files, backend, setup)
    filled = template.safe_substitute(
        instructions=f"{setup.instructions}\n\n{setup.options.instructions}".strip(),
        repository=from_files,
        cwd=setup.guard.cwd / setup.options.cwd,
    )
    schema = "" if setup.output_schema is None else prompt("schema", schema=json.dumps(dict(setup.output_schema)))
    return replace(setup, instructions=prompts.paragraphs(filled.strip(), schema), project_instructions=from_files)


def _template(backend: BackendInfo, setup: Setup) -> Template:
    if setup.options.prompt_template is not None:
        return Template(setup.options.prompt_template)
    if setup.options.instructions_mode == "replace":
        return Template(BARE_TEMPLATE)
    return Template(backend.template())


def _from_files(backend: BackendInfo, setup: Setup) -> str:
    project = Project.around(setup.guard.cwd, setup.machine, setup.options.cwd)
    families = [backend.family] if backend.family else []
    users_files = backends.users_instructions(families, setup.environ) if setup.machine.is_users else []
    known = backend.family.read_by_itself(setup.environ) if backend.family else ()
    return instructions_text(project, Gathering(project, users_files, home(setup.environ), known))
