"""The search tool. It uses neither grep nor ripgrep, so a call means the same on every machine."""

import os
import re
from collections.abc import Sequence

from .file_glob import FileGlob
from .findings import Findings
from .listing import all_files, source_files
from .patterns import readings
from .refusal import Refusal, existing
from .showing import listed

WILDCARD = re.compile(r"[*?{]")
IGNORED = "[Ignored files, such as dependencies, are searched only if `path` names them or their folder.]"


def search(pattern: str = "", path: str = ".", glob: str = "", context: int = 0) -> str:
    if WILDCARD.search(path) and not glob and not os.path.exists(path):
        path, glob = ".", path
    path = existing(path)
    if not os.path.isdir(path):
        return _search_in([path], pattern, context)
    file_glob = FileGlob(glob, path)
    files = list(filter(file_glob.matches, source_files(path)))
    if files:
        return _search_in(files, pattern, context, IGNORED)
    files = list(filter(file_glob.matches, all_files(path)))
    if files:
        return _search_in(files, pattern, context)
    if glob:
        raise Refusal(f"No file in {path} fits the glob {glob}, so nothing was searched. `**/` stands for any folders.")
    return f"There is no file in {path}."


def _search_in(files: Sequence[str], pattern: str, context: int, *notes_if_none: str) -> str:
    if not pattern:
        return listed(files)
    failures = []
    for regex, note in readings(pattern):
        findings = Findings(regex, files, context)
        result = f"{note}\n{findings.text()}".lstrip("\n")
        if findings.matching_lines:
            return result
        failures.append(result)
    return "\n".join([failures[0], *notes_if_none])
