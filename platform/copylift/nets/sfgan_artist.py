"""A trained SF-GAN as a folder: everything between a text and its pixels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from copylift.nets.encoder import Encoder
from copylift.nets.sfgan_captions import condense, weigh_words
from copylift.nets.sfgan_generator import Generator
from copylift.nets.sfgan_sentences import Projection, fit_projection
from copylift.nets.sfgan_shape import NOISE, Shape
from copylift.progress import Progress, silent

GENERATOR, PROJECTION, DESIGN = "generator.safetensors", "projection.safetensors", "design.json"
PIXELS_AT_ONCE = 1 << 17

Pixels = NDArray[np.uint8]
"""Images, by row, column and colour."""


@dataclass(frozen=True)
class Reader:
    """Turns texts into the sentence vectors that one model knows."""

    encoder: Encoder
    word_weights: Mapping[str, float]
    projection: Projection

    @classmethod
    def fit(
        cls, encoder: Encoder, texts: Sequence[str], looks: Tensor, progress: Progress = silent
    ) -> tuple["Reader", Tensor]:
        """From texts and `looks_of` their images; with those texts' sentence vectors."""
        weights = weigh_words(texts, looks)
        vectors = _encode(encoder, weights, texts, progress)
        projection = fit_projection(vectors, looks)
        return cls(encoder, weights, projection), projection(vectors)

    def read(self, texts: Sequence[str]) -> Tensor:
        sentences: Tensor = self.projection(_encode(self.encoder, self.word_weights, texts, silent))
        return sentences

    def save(self, folder: Path, shape: Shape) -> None:
        save_file(self.projection.state_dict(), folder / PROJECTION)
        (folder / DESIGN).write_text(json.dumps({"shape": asdict(shape), "words": self.word_weights}))


@dataclass(frozen=True)
class Artist:
    shape: Shape
    reader: Reader
    generator: Generator

    @classmethod
    def load(cls, folder: Path, encoder: Encoder) -> "Artist":
        design, stored = json.loads((folder / DESIGN).read_text()), load_file(folder / PROJECTION)
        shape, projection = Shape(**design["shape"]), Projection(len(stored["mean"]))
        projection.load_state_dict(stored)
        generator = Generator(shape).eval()
        generator.load_state_dict(load_file(folder / GENERATOR))
        generator.to("cuda" if torch.cuda.is_available() else "cpu")
        return cls(shape, Reader(encoder, design["words"], projection), generator)

    def draw(self, texts: Sequence[str], seeds: Sequence[int]) -> Pixels:
        return draw(self.generator, self.reader.read(texts), seeds)


@torch.inference_mode()
def draw(generator: Generator, sentences: Tensor, seeds: Sequence[int]) -> Pixels:
    """An image's noise follows from its own seed, whatever is drawn with it."""
    noise = torch.stack([torch.randn(NOISE, generator=torch.Generator().manual_seed(seed)) for seed in seeds])
    device, at_once = generator.start.weight.device, PIXELS_AT_ONCE // generator.size**2
    drawn = [
        ((generator(some.to(device), theirs.to(device)).clamp(-1, 1) + 1) * 127.5).round().byte().cpu()
        for some, theirs in zip(noise.split(at_once), sentences.split(at_once), strict=True)
    ]
    return torch.cat(drawn).permute(0, 2, 3, 1).contiguous().numpy()


def as_tensor(images: Pixels) -> Tensor:
    """The same memory, channels first."""
    return torch.from_numpy(images).permute(0, 3, 1, 2)


def _encode(
    encoder: Encoder, weights: Mapping[str, float], texts: Sequence[str], progress: Progress
) -> Tensor:
    return torch.from_numpy(encoder.encode([condense(text, weights) for text in texts], progress)).float()
