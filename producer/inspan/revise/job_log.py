"""The log of a GitHub Actions job, cut down to its failure."""

import re

from inspan_worker.process.excerpt import Excerpt
from inspan_worker.process.plain_text import plain

TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
ERROR = "##[error]"


def excerpt_of(log: str) -> str:
    text = plain(TIMESTAMP.sub("", log))
    before, error, after = text.rpartition(ERROR)
    if error:  # what follows the last error is the job's clean-up
        text = before + error + after.partition("\n")[0]
    excerpt = Excerpt()
    excerpt.add(text.replace(ERROR, ""))
    return excerpt.text().strip()
