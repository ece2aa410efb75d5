"""What every backend must do, checked on its real SDK against the scripted model.

@pytest.mark.parametrize("feature", FEATURES)
def test_my_backend_conforms(feature):
    asyncio.run(check(feature, Subject("mine")))
"""

from inspan.testing.conformance.bench import Subject
from inspan.testing.conformance.features import FEATURES, check

__all__ = ["FEATURES", "Subject", "check"]
