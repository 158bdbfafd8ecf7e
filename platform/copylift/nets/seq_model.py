"""A generator with its vocabulary: texts in, texts out, and its files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import msgspec
import torch
from safetensors.torch import load_file, save_file

from copylift.nets.cross_gru import AttentionGru, CrossGru
from copylift.nets.mmgan import MultiModalGenerator
from copylift.nets.seq_decoding import Search, search
from copylift.nets.seq_generator import Batch, Design, Generator
from copylift.nets.seq_vocabulary import Row, Source, Vocabulary

NETWORKS: dict[str, Callable[[Vocabulary, Design], Generator]] = {
    "mm-gan": MultiModalGenerator,
    "cross-gru": CrossGru,
    "attention-gru": AttentionGru,
}
DESIGN, WEIGHTS = "design.json", "generator.safetensors"
CPU_TEXTS, GPU_TEXTS = 256, 4096
"""Decoded at once."""


class SequenceModel:
    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        self.vocabulary, self.design = vocabulary, design
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.generator = NETWORKS[design.network](vocabulary, design).to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls(*msgspec.json.decode((folder / DESIGN).read_bytes(), type=tuple[Vocabulary, Design]))
        model.generator.load_state_dict(load_file(folder / WEIGHTS))
        return model

    def save(self, folder: Path) -> None:
        (folder / DESIGN).write_bytes(msgspec.json.encode((self.vocabulary, self.design)))
        weights = {name: weight.to("cpu", copy=True) for name, weight in self.generator.state_dict().items()}
        save_file(weights, folder / WEIGHTS)

    def batch(self, rows: Sequence[Row]) -> Batch:
        return Batch.of(rows, self.design, self.device)

    @torch.inference_mode()
    def write(self, sources: Sequence[Source], how: Search) -> list[list[str]]:
        """The texts that the search finds for each source, best first. No source may be empty."""
        rows = [self.vocabulary.read(source) for source in sources]
        order = sorted(range(len(rows)), key=lambda at: len(rows[at].copies))
        size = (CPU_TEXTS if self.device.type == "cpu" else GPU_TEXTS) // how.beam
        texts: list[list[str]] = [[] for _ in rows]
        for start in range(0, len(rows), size):
            chosen = order[start : start + size]
            found = search(self.generator, self.batch([rows[at] for at in chosen]), how)
            for at, own in zip(chosen, found, strict=True):
                texts[at] = [self.vocabulary.spell(rows[at], *written) for written in own]
        return texts
