"""The system prompt: a backend's template, filled with the caller's instructions and the repository's."""

import json
import os
from functools import partial
from itertools import product
from pathlib import Path
from string import Template

from inspan_worker import prompts
from inspan_worker.backends.backend_info import BARE_TEMPLATE, BackendInfo
from inspan_worker.backends.protocol import Setup

REPOSITORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md")
MOST_FILE_BYTES = 100_000

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


def system_prompt(backend: BackendInfo, setup: Setup) -> str:
    options = setup.options
    if options.prompt_template is not None:
        template = options.prompt_template
    elif options.instructions_mode == "replace":
        template = BARE_TEMPLATE
    else:
        template = backend.template()
    filled = Template(template).safe_substitute(
        instructions=f"{setup.instructions}\n\n{options.instructions}".strip(),
        repository=repository_instructions(setup.guard.cwd, options.cwd),
        cwd=setup.guard.cwd / options.cwd,
    )
    schema = "" if setup.output_schema is None else prompt("schema", schema=json.dumps(dict(setup.output_schema)))
    return f"{filled.strip()}\n\n{schema}".strip()


def repository_instructions(workspace: Path, cwd: str) -> str:
    """Return each distinct instruction file of the workspace and of the agent's directory in it."""
    names: dict[str, str] = {}
    for folder, file in product(dict.fromkeys([".", cwd]), REPOSITORY_FILES):
        name = os.path.normpath(f"{folder}/{file}")
        names.setdefault(_text_inside(workspace, name), name)
    return "\n\n".join(prompt("repository", name=name, text=text) for text, name in names.items() if text)


def _text_inside(workspace: Path, name: str) -> str:
    if not os.path.isfile(f"{workspace}/{name}"):
        return ""
    path = (workspace / name).resolve()
    if not (path.is_relative_to(workspace.resolve()) and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        text = file.read(MOST_FILE_BYTES).decode(errors="replace").replace("\0", "").strip()
        return f"{text}\n[The file goes on: read the rest.]" if file.read(1) else text
