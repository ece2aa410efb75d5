"""A scripted model, for testing agents and jobs without a key, a network or a bill.

The `mock` backend plays a Script in process; ScriptedModel serves the same Script to the real SDKs over loopback.
"""

from inspan.testing.request import Request
from inspan.testing.scripted_model import ScriptedModel
from inspan_core.job.script import Script, Step

__all__ = ["Request", "Script", "ScriptedModel", "Step"]
