"""A recipe is refused with an InputError, or a worker reads it back as it was."""

import contextlib
from pathlib import Path

from targets import job_yaml

from inspan_core.errors import InputError
from inspan_core.job.recipes.library import Library, is_recipe
from inspan_core.job.recipes.recipe import Recipe, RecipeStep

SEEDS = [
    "name: r\ncontext: {a: 1}\noutput: a\nsteps:\n- {id: a, command: 'echo {{a}}', condition: a == 1, timeout: 0}\n",
    "name: r\nsteps:\n- id: a\n  recipe: r\n  sub_context: {a: '{{a}}{{b.c}}'}\n- {id: b, prompt: p, when_tags: x}\n",
    "name: r\nextends: s\nrecursion: {max_depth: 2}\nhooks: {pre_step: a}\n",
]
WORDS = [*job_yaml.WORDS, *(f"{name}: " for name in [*Recipe.model_fields, *RecipeStep.model_fields]), "{{a}}"]


def check(data):
    if b"/" in data:  # which would read files outside the scratch folder
        return
    Path("r.yaml").write_bytes(data)
    with contextlib.suppress(InputError):
        is_recipe(Path("r.yaml"))
        library = Library()
        key = library.add("r.yaml", Path())
        library.try_templates(key, {})
        assert Library.from_stored(library.to_stored()).content(key) == library.content(key)
