"""The transformer of the RPM model: the lower layers of a frozen sentence encoder.

Its upper layers keep a text's topic, which a product's texts share, and lose its style, in which they differ.
"""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from copylift.nets.precision import has_fast_bfloat16
from copylift.nets.pretrained import loading
from copylift.progress import Progress, silent

FEWEST_LAYERS = 4
WINDOW = 256
BATCH_TOKENS = 1024
TEXTS_AT_ONCE = 10_000
KEY_BYTES = 16

Vectors = NDArray[np.float16]


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> Vectors:
        """A unit vector for each text, from all its tokens. Each distinct text is read once."""
        place = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        vectors = self._read(list(place), progress)
        return vectors if len(place) == len(texts) else vectors[[place[text] for text in texts]]

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import AutoConfig, AutoModel, AutoTokenizer  # seconds, which a full cache saves

        with loading(self.folder):
            config = AutoConfig.from_pretrained(self.folder)
            layers = config.num_hidden_layers
            config.num_hidden_layers = max(layers // 2, min(layers, FEWEST_LAYERS))
            precision = torch.bfloat16 if has_fast_bfloat16() else torch.float32
            model = AutoModel.from_pretrained(self.folder, config=config, dtype=precision)
            return AutoTokenizer.from_pretrained(self.folder), model.eval().to(self._device)

    @torch.inference_mode()
    def _read(self, texts: Sequence[str], progress: Progress) -> Vectors:
        _, model = self._parts
        vectors = np.empty((len(texts), model.config.hidden_size), np.float16)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            some = texts[start : start + TEXTS_AT_ONCE]
            sums, read = torch.zeros(len(some), vectors.shape[1]), set[int]()
            for owners, tokens, mask in self._batches(some):
                progress("Reading texts", start + len(read), len(texts))
                states = model(input_ids=tokens, attention_mask=mask).last_hidden_state
                sums.index_add_(0, torch.tensor(owners), (states.float() * mask[..., None]).sum(1).cpu())
                read.update(owners)
            vectors[start : start + len(some)] = torch.nn.functional.normalize(sums).numpy()
        return vectors

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[list[int], torch.Tensor, torch.Tensor]]:
        """Windows of tokens, with the text that each is from. Padding follows from a window's own length."""
        tokenizer, _ = self._parts
        cut = tokenizer(list(texts), truncation=True, max_length=WINDOW, return_overflowing_tokens=True)
        by_length = defaultdict(list)
        for owner, window in zip(cut["overflow_to_sample_mapping"], cut["input_ids"], strict=True):
            step = 1 << max(0, len(window).bit_length() - 4)
            by_length[len(window) + -len(window) % step].append((owner, window))
        for length, windows in sorted(by_length.items()):
            size = BATCH_TOKENS * (1 if self._device.type == "cpu" else 32) // length
            for start in range(0, len(windows), size):
                owners, batch = zip(*windows[start : start + size], strict=True)
                tokens = torch.tensor([w + [tokenizer.pad_token_id] * (length - len(w)) for w in batch])
                mask = torch.arange(length) < torch.tensor([len(window) for window in batch])[:, None]
                yield list(owners), tokens.to(self._device), mask.long().to(self._device)


class CachingEncoder(Encoder):
    """Remembers what it has read, so that training again reads only the new texts."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._vectors: dict[bytes, Vectors] = {}
        self._asked: set[bytes] = set()
        # A folder's weights can be replaced, and what the old ones read is then of no use.
        files = sorted((str(file), file.stat().st_mtime_ns) for file in folder.glob("*.safetensors"))
        self._salt = hashlib.blake2b(repr((files, FEWEST_LAYERS, WINDOW)).encode()).digest()

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> Vectors:
        keys = [hashlib.blake2b(self._salt + text.encode(), digest_size=KEY_BYTES).digest() for text in texts]
        self._asked.update(keys)
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors}:
            self._vectors.update(zip(new, self._read(list(new.values()), progress), strict=True))
        return np.stack([self._vectors[key] for key in keys]) if keys else super().encode([])

    def load(self, file: Path) -> None:
        with suppress(OSError, SafetensorError):  # a cache that is missing or damaged costs only time
            stored = load_file(file)
            self._vectors.update(zip(map(bytes, stored["keys"]), stored["vectors"], strict=True))

    def save(self, file: Path) -> None:
        """Only what has been asked for, so the file does not grow with texts long gone."""
        keys = list(self._asked)
        stored: dict[str, NDArray[Any]] = {
            "keys": np.frombuffer(b"".join(keys), np.uint8).reshape(-1, KEY_BYTES),
            "vectors": np.stack([self._vectors[key] for key in keys]),
        }
        file.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            save_file(stored, Path(scratch, file.name))
            Path(scratch, file.name).replace(file)
