"""Text as a vector, where the `semantic` extra is installed. Only `load` imports it."""

import hashlib
import importlib.util
import logging
import threading
from functools import cache
from pathlib import Path

from inspan_core.errors import InputError

MODEL_FILE, TOKENIZER_FILE = "onnx/model_quantized.onnx", "tokenizer.json"
MOST_TOKENS = 256

log = logging.getLogger(__name__)
_loading = threading.Lock()


class Embedder:
    """A sentence-transformers model in ONNX."""

    def __init__(self, model: Path, tokenizer: Path) -> None:
        import onnxruntime
        import tokenizers

        with model.open("rb") as file:
            # By content: a folder and the hub agree on one model, and vectors of two models are never compared.
            self.name = f"int8:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, text: str) -> bytes:
        """Return the mean of the tokens' vectors, scaled to fill one signed byte a dimension."""
        import numpy

        tokens = self._tokenizer.encode(text)
        inputs = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        vector = self._session.run(None, {name: [inputs[name]] for name in self._inputs})[0][0].mean(axis=0)
        return bytes(numpy.rint(vector * 127 / abs(vector).max()).astype(numpy.int8))


def load_embedder(model: str) -> Embedder | None:
    """Return this process's embedder for the INSPAN_EMBEDDINGS setting, or None to search by words alone."""
    with _loading:
        return _load(model)


@cache
def _load(model: str) -> Embedder | None:
    if model.lower() == "off" or not importlib.util.find_spec("onnxruntime"):
        return None
    if model.startswith(("/", ".", "~")) or Path(model).is_dir():
        files = [Path(model).expanduser() / name for name in (MODEL_FILE, TOKENIZER_FILE)]
        if not all(map(Path.is_file, files)):
            raise InputError(f"INSPAN_EMBEDDINGS is {model}, which must hold {MODEL_FILE} and {TOKENIZER_FILE}.")
        return Embedder(*files)
    from inspan_core.facts import hub

    try:
        files = hub.fetch(model, [MODEL_FILE, TOKENIZER_FILE])
    except hub.FetchError as error:
        log.warning(
            "Facts are searched by their words alone, because %s could not be fetched: %s\n"
            "Set INSPAN_EMBEDDINGS to a folder with that model, or to off.",
            model,
            error,
        )
        return None
    return Embedder(*files)
