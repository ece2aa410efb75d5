"""What every backend must do, checked on its real SDK against the scripted model.

@pytest.mark.parametrize("feature", FEATURES)
def test_my_backend_conforms(feature):
    asyncio.run(check(feature, Subject("mine")))
"""

import tempfile
from pathlib import Path

from inspan.testing.conformance import failures, supervision, turns
from inspan.testing.conformance.bench import Bench, Subject
from inspan.testing.scripted_model import ScriptedModel

__all__ = ["FEATURES", "Subject", "check"]

FEATURES = {check.__doc__ or "": check for group in (turns, supervision, failures) for check in group.CHECKS}
"""Each check by the name of its row in docs/backends.md."""


async def check(feature: str, subject: Subject) -> None:
    """Raise AssertionError unless the subject has the feature."""
    with ScriptedModel() as model, tempfile.TemporaryDirectory(prefix="inspan-conformance-") as directory:
        async with Bench(subject, model, Path(directory).resolve()) as bench:
            await FEATURES[feature](bench)
