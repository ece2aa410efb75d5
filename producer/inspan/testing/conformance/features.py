"""The checks, and running one."""

import tempfile
from pathlib import Path

from inspan.testing.conformance.bench import Bench, Subject
from inspan.testing.conformance.failures import CHECKS as FAILURES
from inspan.testing.conformance.supervision import CHECKS as SUPERVISION
from inspan.testing.conformance.turns import CHECKS as TURNS
from inspan.testing.scripted_model import ScriptedModel
from inspan_core.errors import InspanError

FEATURES = {check.__doc__ or "": check for check in (*TURNS, *SUPERVISION, *FAILURES)}
"""Each check by the name of its row in docs/backends.md."""


async def check(feature: str, subject: Subject) -> None:
    """Raise AssertionError unless the subject has the feature, or says truly that it lacks it."""
    with ScriptedModel() as model, tempfile.TemporaryDirectory(prefix="inspan-conformance-") as directory:
        async with Bench(subject, model, Path(directory).resolve()) as bench:
            if feature not in subject.lacks:
                return await FEATURES[feature](bench)
            try:
                await FEATURES[feature](bench)
            except (AssertionError, InspanError):
                return None
    raise AssertionError(f"{subject.sdk} is said to lack {feature!r}, but passes its check.")
