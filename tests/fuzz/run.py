"""Fuzz inspan's own parsers, one at a time: `make fuzz`, or `make fuzz ARGS="globs --seconds 300"`.

A target is a file in targets/ with `check(data)`, its `SEEDS` and the `WORDS` of its language. An input that has
several parts has a form feed between them. Whatever `check` raises is a find, and so is a hang.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

TARGETS = sorted(path.stem for path in Path(__file__).with_name("targets").glob("*.py"))
LIMITS = ["-max_len=2000", "-len_control=20", "-timeout=10", "-rss_limit_mb=1000"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path(".venv/fuzz"), help="for what is learned and found")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(unknown)}")
    if options.inside:
        fuzz(options.targets[0], options.seconds, options.folder)
    finds = [report(name, options.seconds, options.folder.resolve() / name) for name in options.targets]
    sys.exit(1 if any(finds) else 0)


def report(name, seconds, folder):
    """Fuzz in a process of its own, which libFuzzer ends. Return the files of what it has found."""
    for part in ("corpus", "finds"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for earlier in (folder / "finds").iterdir():
        earlier.replace(folder / "corpus" / earlier.name)  # so that it is tried again
    argv = [sys.executable, __file__, name, "--inside", f"--seconds={seconds}", f"--folder={folder}"]
    with tempfile.TemporaryDirectory() as scratch, (folder / "log").open("w") as log:
        ended = subprocess.run(argv, cwd=scratch, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
    runs = re.findall(r"number_of_executed_units: (\d+)", (folder / "log").read_text(errors="replace"))
    finds = sorted((folder / "finds").iterdir()) or ([folder / "log"] if ended.returncode else [])
    print(f"{name}: {int(runs[-1]) if runs else 0:,} runs, {len(finds)} finds", *finds, sep="\n  ", flush=True)
    return finds


def fuzz(name, seconds, folder):
    import atheris

    os.nice(10)
    with atheris.instrument_imports(include=["inspan_core", "inspan_worker", "targets", "simpleeval", "pathspec"]):
        target = importlib.import_module(f"targets.{name}")
    for number, seed in enumerate(target.SEEDS):
        (folder / "corpus" / f"seed-{number}").write_text(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in [*target.WORDS, "\f"])
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))

    def try_one(data):
        """Go on after a find, and keep the shortest input for each place."""
        try:
            target.check(data)
        except Exception as error:  # noqa: BLE001
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "-packages" not in frame.filename]
            own = [frame for frame in frames if re.search("/inspan_|/targets/", frame.filename)][-1]
            place = "deep" if isinstance(error, RecursionError) else f"{Path(own.filename).stem}-{own.lineno}"
            path = folder / "finds" / f"{type(error).__name__}-{place}"
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)
                print(f"{path.name}: {data!r}\n{error!r:.300}", flush=True)

    flags = [f"-max_total_time={seconds}", f"-dict={folder}/words", f"-artifact_prefix={folder}/finds/"]
    atheris.Setup([name, *flags, *LIMITS, "-print_final_stats=1", str(folder / "corpus")], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
