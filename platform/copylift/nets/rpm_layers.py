"""Layers that are set from the data, not trained, and ways to take rows a few at a time."""

import numpy as np
import torch
from torch import nn

from copylift.nets.rpm_contrasts import Numbers

SAMPLE = 4000
ROWS_AT_ONCE = 4096


class Standard(nn.Module):
    """Centres columns, and scales each to a spread of one, or all together to a length of one.

    A missing value counts as the mean, and a column that never varied counts for nothing.
    """

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.zeros(width))

    def fit(self, rows: torch.Tensor, *, together: bool = False) -> None:
        rows = rows[sample(len(rows))].float()
        self.mean = rows.nanmean(0).nan_to_num()
        variance = (rows - self.mean).square().nanmean(0).nan_to_num()
        variance = variance.sum().expand_as(variance) if together else variance
        self.scale = torch.where(variance > 1e-8, variance.rsqrt(), 0)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return ((rows.float() - self.mean) * self.scale).nan_to_num()


def main_axes(rows: torch.Tensor, count: int) -> torch.Tensor:
    """Columns that project centred rows on the directions in which they vary most, to a length near one."""
    _, lengths, axes = torch.svd_lowrank(rows, q=min(2 * count, *rows.shape))
    lengths, axes = lengths[:count], axes[:, :count]
    size = lengths.norm() / len(rows) ** 0.5
    scaled = axes * (lengths > 1e-3 * lengths[0]) / size if size > 1e-4 else axes * 0
    return nn.functional.pad(scaled, (0, count - len(lengths)))


def in_parts(size: int) -> list[Numbers]:
    return np.array_split(np.arange(size), size // ROWS_AT_ONCE + 1)


def sample(size: int, most: int = SAMPLE) -> Numbers:
    return np.sort(np.random.default_rng(0).permutation(size)[:most])
