"""Differentiable augmentation (Zhao et al., 2020), as often as the discriminator's overfitting calls for.

Colour is left alone: it is what a text asks for.
"""

import torch
from torch import Tensor
from torch.nn import functional

SHIFT, ZOOM, CUT = 0.25, 0.15, 0.4
"""In half sides, as a share, and the cut square's half side in half sides."""
MOST_OFTEN, CHANGE = 0.8, 0.002
SURE_ENOUGH = 0.75
"""The share of real images that a discriminator which has not learnt them by heart calls real."""


def augment(images: Tensor, share: float, chance: torch.Generator) -> Tensor:
    """Each of a shift, a zoom, a mirroring and a cut-out is done to a share of the images."""
    if share == 0:
        return images
    count, _, side, _ = images.shape
    moved, zoomed, mirrored, cut = (torch.rand(4, count, generator=chance) < share).to(images)
    across, down, zoom, mirror, *centre = (2 * torch.rand(6, count, generator=chance) - 1).to(images)
    scale = 1 + ZOOM * zoom * zoomed
    frames = images.new_zeros(count, 2, 3)
    frames[:, 0, 0], frames[:, 1, 1] = torch.where(mirror * mirrored < 0, -scale, scale), scale
    frames[:, :, 2] = (torch.stack([across, down], 1) * moved[:, None] * SHIFT * side / 2).round() * 2 / side
    grid = functional.affine_grid(frames, list(images.shape), align_corners=False)
    images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    inside = ((grid - torch.stack(centre, 1)[:, None, None]).abs() < CUT).all(3)
    kept: Tensor = 1 - inside * cut[:, None, None]
    return images * kept[:, None]


def next_share(share: float, called_real: float) -> float:
    """After Karras et al. (2020): more while the discriminator is too sure of the training images."""
    return min(MOST_OFTEN, max(0.0, share + (CHANGE if called_real > SURE_ENOUGH else -CHANGE)))
