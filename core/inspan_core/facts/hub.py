"""A model's files from Hugging Face. Its client outlasts a missing network for minutes, anew in each process."""

import hashlib
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

ANSWER_WITHIN_S = 4
TRY_AGAIN_AFTER_S = 600


class FetchError(Exception):
    """Why the files could not be fetched."""


def fetch(model: str, names: list[str]) -> list[Path]:
    """Return the files from the hub's cache, after a download if they are not there."""
    try:
        cached = [try_to_load_from_cache(model, name) for name in names]
        files = [Path(path) for path in cached if isinstance(path, str)]
        if len(files) == len(names):
            return files
        if constants.HF_HUB_OFFLINE:
            raise FetchError("HF_HUB_OFFLINE is set.")
        return _download_unless_it_just_failed(model, names)
    except Exception as error:  # the hub's client passes on the errors of several transports
        raise FetchError(str(error)) from error


def _download_unless_it_just_failed(model: str, names: list[str]) -> list[Path]:
    """Processes that share a cache take turns, and one that fails leaves its reason for the others."""
    digest = hashlib.sha256(f"{constants.ENDPOINT} {model}".encode()).hexdigest()[:16]
    failure = Path(constants.HF_HUB_CACHE, ".locks", f"inspan-{digest}.failed")
    failure.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(failure.with_suffix(".lock")):
        if not _is_recent(failure):
            try:
                _require_answer(hf_hub_url(model, names[0]))
                return [Path(hf_hub_download(model, name)) for name in names]
            except Exception as error:  # noqa: BLE001 - as above
                failure.write_text(str(error), encoding="utf-8")
        reason = failure.read_text(encoding="utf-8")
    raise FetchError(f"{reason}\nA failure stands for {TRY_AGAIN_AFTER_S // 60} minutes. To try now, delete {failure}")


def _is_recent(failure: Path) -> bool:
    return failure.exists() and abs(time.time() - failure.stat().st_mtime) < TRY_AGAIN_AFTER_S


def _require_answer(url: str) -> None:
    """Ask once, in a thread: the client's timeout covers neither the look-up of a name nor its other requests."""
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_hf_file_metadata(url, timeout=ANSWER_WITHIN_S))
        except Exception as error:  # noqa: BLE001 - the waiting thread raises it
            answer.set_exception(error)

    threading.Thread(target=ask, name="hub", daemon=True).start()
    if not wait([answer], ANSWER_WITHIN_S).done:
        raise FetchError(f"The hub did not answer within {ANSWER_WITHIN_S} s.")
    answer.result()
