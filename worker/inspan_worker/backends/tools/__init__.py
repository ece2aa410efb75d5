"""Tools that run in this process: the caller's own, and the built-in ones of the backends whose SDK brings none."""

from inspan_worker.backends.tools.clipping import clip
from inspan_worker.backends.tools.running import (
    INTERRUPTED,
    ToolError,
    call_back,
    parse_arguments,
    run_tool,
    schema_problem,
)

__all__ = ["INTERRUPTED", "ToolError", "call_back", "clip", "parse_arguments", "run_tool", "schema_problem"]
