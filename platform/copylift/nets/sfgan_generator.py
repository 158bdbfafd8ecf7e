"""SF-GAN's generator: noise to 4×4, then stages that double the side, each with a fusion module.

The paper names a fusion module's two parts, SATM and SJAM, and does not define them. Here they are a
sentence-conditioned affine transform and a sentence-conditioned joint channel and spatial attention.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from copylift.nets.sfgan_shape import NOISE, SENTENCE, SMALLEST_SIDE, Shape

CONDITION = 128


class Affine(nn.Module):
    """SATM: the sentence scales and shifts each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.scale_and_shift = nn.Linear(CONDITION, 2 * channels)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.scale_and_shift(condition)[:, :, None, None].chunk(2, dim=1)
        return torch.addcmul(shift, self.norm(features), 1 + scale)


class JointAttention(nn.Module):
    """SJAM: the sentence weighs the channels, given their means, and the places, by their match to it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_gate = nn.Linear(CONDITION + channels, channels)
        self.query = nn.Linear(CONDITION, channels)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        by_channel = self.channel_gate(torch.cat([condition, features.mean((2, 3))], 1)).sigmoid()
        query = self.query(condition) * features.shape[1] ** -0.5
        by_place = (features * query[:, :, None, None]).sum(1, keepdim=True).sigmoid()
        gained = 4 * by_channel[:, :, None, None]  # so that two gates of a half start as no gate
        weighed: Tensor = features * gained * by_place
        return weighed


class Fusion(nn.Module):
    """A residual block that doubles the side."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.shortcut = nn.Conv2d(before, after, 1)
        self.attention = JointAttention(before)
        self.first_affine, self.first = Affine(before), nn.Conv2d(before, after, 3, padding=1, bias=False)
        self.second_affine, self.second = Affine(after), nn.Conv2d(after, after, 3, padding=1)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        # Attention comes before the doubling, where it costs half. A leaky ReLU is slow in a CPU's bfloat16.
        attended = self.attention(self.first_affine(features, condition).relu(), condition)
        change = self.first(doubled(attended))
        change = self.second(self.second_affine(change, condition).relu())
        fused: Tensor = change + doubled(self.shortcut(features))
        return fused


class Generator(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.size, channels = shape.size, shape.channels[::-1]
        self.start = nn.Linear(NOISE, channels[0] * SMALLEST_SIDE**2)
        self.condition = nn.Sequential(nn.Linear(SENTENCE + NOISE, CONDITION), nn.SiLU())
        self.stages = nn.ModuleList(Fusion(before, after) for before, after in pairwise(channels))
        self.finish = nn.Sequential(nn.ReLU(), nn.Conv2d(channels[-1], 3, 3, padding=1))

    def forward(self, noise: Tensor, sentences: Tensor) -> Tensor:
        """Images with values from about −1 to 1."""
        condition = self.condition(torch.cat([sentences, noise], 1))
        features = self.start(noise).view(len(noise), SMALLEST_SIDE, SMALLEST_SIDE, -1).permute(0, 3, 1, 2)
        for stage in self.stages:
            features = stage(features, condition)
        # Past 1, since a plain tanh reaches a studio's white only where it has no gradient left.
        images: Tensor = 1.1 * self.finish(features).float().tanh()
        return images


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)
