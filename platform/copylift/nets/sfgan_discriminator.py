"""SF-GAN's plain discriminator, and V2's, which adds a decoder that scores each part of the image."""

from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

from copylift.nets.sfgan_generator import doubled
from copylift.nets.sfgan_shape import SENTENCE, SMALLEST_SIDE, Shape


class Seen(NamedTuple):
    """What the discriminator makes of images, before it is told their text."""

    features: Tensor
    """At 4×4."""
    reading: Tensor
    """The sentence vector that each image suggests."""
    parts: Tensor | None
    """V2's score for each square of 2×2 pixels."""


class Down(nn.Module):
    """A residual block that halves the side."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.halve = _convolution(before, after, 4, stride=2)
        self.refine = nn.Conv2d(after, after, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        halved: Tensor = self.halve(features).relu()
        refined: Tensor = halved + self.refine(halved).relu()
        return refined


class Decoder(nn.Module):
    """Back up to half size, taking in what the encoder saw at each side."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_convolution(before, after, 1) for before, after in pairwise(channels))
        self.score = nn.Linear(channels[-1], 1)

    def forward(self, encoded: list[Tensor]) -> Tensor:
        features = encoded[-1]
        for stage, skipped in zip(self.stages, encoded[-2::-1], strict=True):
            features = (skipped + doubled(stage(features))).relu()
        scores: Tensor = self.score(features.permute(0, 2, 3, 1)).float()
        return scores


class Discriminator(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        channels = shape.channels[1:]
        top = channels[-1]
        self.encoder = nn.ModuleList(Down(before, after) for before, after in pairwise([3, *channels]))
        self.decoder = Decoder(channels[::-1]) if shape.version == 2 else None
        # A convolution over features joined to the tiled sentence is the sum of these two, and this way
        # one pass over an image serves its own text and a wrong one.
        self.join_image, self.join_sentence = _convolution(top, top, 1), nn.Linear(SENTENCE, top, bias=False)
        self.whole = nn.Linear(top * SMALLEST_SIDE**2, 1)
        self.read = nn.Linear(top, SENTENCE)

    def forward(self, images: Tensor) -> Seen:
        encoded = []
        for stage in self.encoder:
            images = stage(images)
            encoded.append(images)
        parts = None if self.decoder is None else self.decoder(encoded)
        return Seen(
            self.join_image(images), self.read(images.permute(0, 2, 3, 1).mean((1, 2))).float(), parts
        )

    def score(self, features: Tensor, sentences: Tensor) -> Tensor:
        """How real each whole image looks as a picture of its sentence."""
        joined = (features + self.join_sentence(sentences)[:, :, None, None]).relu()
        scores: Tensor = self.whole(_flat(joined)).float()[:, 0]
        return scores


def _flat(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1)


def _convolution(before: int, after: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(before, after, kernel, stride, padding=(kernel - 1) // 2)
    nn.init.kaiming_normal_(layer.weight)
    return layer
