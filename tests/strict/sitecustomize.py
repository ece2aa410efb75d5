"""Makes warnings errors in the workers and commands that the harness starts, as pyproject.toml does in pytest.

PYTHONWARNINGS cannot: it takes a module only by its whole name, and an error in a finalizer or a thread is only
printed. Those errors go to the file that INSPAN_TEST_WARNINGS names, where the harness looks for them.
"""

import os
import sys
import threading
import traceback
import warnings

REPORT = os.environ["INSPAN_TEST_WARNINGS"]


def report(error):
    with open(REPORT, "a") as file:
        file.write(f"In {sys.orig_argv}:\n{''.join(traceback.format_exception(error))}")


def is_ours(error):
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__", "").startswith("inspan") for frame, _ in frames)


def on_unraisable(unraisable):
    """What is still open when the interpreter is taken apart is no leak."""
    if sys.is_finalizing():
        return
    if isinstance(unraisable.exc_value, Warning) or is_ours(unraisable.exc_value):
        report(unraisable.exc_value)
    else:
        sys.__unraisablehook__(unraisable)


def on_thread_error(failure):
    if failure.exc_type is not SystemExit and is_ours(failure.exc_value):
        report(failure.exc_value)
    threading.__excepthook__(failure)


warnings.filterwarnings("error", module="inspan")
warnings.filterwarnings("error", category=ResourceWarning)
warnings.filterwarnings("error", "coroutine .* was never awaited")
# The Copilot SDK leaves the unbuffered pipes of its runtime to the collector, and Tornado a socket that it cannot bind.
warnings.filterwarnings("ignore", r"unclosed file <_io\.FileIO name=\d+", ResourceWarning)
warnings.filterwarnings("ignore", r"unclosed <socket\.socket .* laddr=\('0\.0\.0\.0', 0\)", ResourceWarning)
# HTTP clients that litellm caches keep their connections to the scripted model. Redis has a port below 30000.
warnings.filterwarnings("ignore", "unclosed transport <_SelectorSocketTransport", ResourceWarning)
warnings.filterwarnings("ignore", r"unclosed <socket\.socket .* raddr=\('127\.0\.0\.1', [3-6]\d{4}\)", ResourceWarning)
sys.unraisablehook = on_unraisable
threading.excepthook = on_thread_error
