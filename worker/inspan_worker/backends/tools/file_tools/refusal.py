"""What a tool cannot do, said so that the model can act on it."""

import os


class Refusal(Exception):
    pass


def existing(path: str) -> str:
    """Return the path to open, or say where the model may have meant."""
    path = os.path.expanduser(path or ".")
    if os.path.exists(path):
        return path
    import difflib

    folder, name = os.path.split(os.path.normpath(path))
    while folder and not os.path.isdir(folder):
        folder, name = os.path.split(folder)
    near = difflib.get_close_matches(name, [other for other in os.listdir(folder or ".") if other != name], 1)
    hint = f" Did you mean {os.path.join(folder, near[0])}?" if near else ""
    raise Refusal(f"{path}: No such file or folder.{hint} The working directory is {os.getcwd()}.")
