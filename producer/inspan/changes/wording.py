"""What a change tells agents. The words are in texts/."""

from functools import partial
from pathlib import Path

from inspan_worker import prompts

text = partial(prompts.fill, Path(__file__).parent / "texts")
