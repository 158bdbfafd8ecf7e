"""What holds an image back: being blank, or nearly a photograph that the model learnt from."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from copylift.checks.findings import Finding
from copylift.files.images import on_white

BLANK = Finding("broken", "is blank")
NEAR_COPY = Finding("near-copy", "is nearly the same as a photograph that the model learnt from")

BLANK_SIDE, FAINT, FEWEST_PIXELS, LEAST_SHARE = 128, 12, 8, 0.002
SIDE = 32
NEAR = 0.2
"""A distance from a photograph, as a share of that photograph's own distance from a plain colour."""
THUMBNAILS = "thumbnails.npy"
AT_ONCE = 4096

Pixels = NDArray[np.uint8]


def is_blank(image: Image.Image) -> bool:
    """Next to nothing stands out from the background. A white shirt on white, or a thin chain, does."""
    small = on_white(image).reduce(max(1, max(image.size) // BLANK_SIDE))
    values = np.asarray(small, np.int16).reshape(-1, 3)
    standing_out = (np.abs(values - np.median(values, axis=0)).max(axis=1) > FAINT).sum()
    return bool(standing_out < max(FEWEST_PIXELS, LEAST_SHARE * len(values)))


def remember(images: Pixels, folder: Path) -> None:
    np.save(folder / THUMBNAILS, thumbnails(images))


def recall(folder: Path) -> Pixels:
    remembered: Pixels = np.load(folder / THUMBNAILS, mmap_mode="r")
    return remembered


def screen(drawn: Pixels, remembered: Pixels) -> list[Finding | None]:
    return [
        BLANK if is_blank(Image.fromarray(image)) else NEAR_COPY if distance < NEAR else None
        for image, distance in zip(drawn, nearness(thumbnails(drawn), remembered), strict=True)
    ]


def thumbnails(images: Pixels) -> Pixels:
    return np.stack([np.asarray(Image.fromarray(image).reduce(len(image) // SIDE)) for image in images])


def nearness(drawn: Pixels, remembered: Pixels) -> NDArray[np.float32]:
    """For each thumbnail, the least relative distance to a remembered one or its mirror image."""
    both = _flat(np.concatenate([drawn, drawn[:, :, ::-1]]))
    lengths, least = np.square(both).sum(1), np.full(len(both), np.inf, np.float32)
    for start in range(0, len(remembered), AT_ONCE):
        some = _flat(remembered[start : start + AT_ONCE])
        own = np.square(some).sum(1)
        contrast = own - np.square(some.reshape(len(some), -1, 3).sum(1)).sum(1) / SIDE**2
        squares = (lengths[:, None] + own - 2 * both @ some.T).clip(0)
        least = np.minimum(least, (squares / contrast.clip(1)).min(1))
    nearest: NDArray[np.float32] = np.sqrt(least.reshape(2, -1).min(0))
    return nearest


def _flat(images: Pixels) -> NDArray[np.float32]:
    """Without their brightness, since a paler copy is still a copy."""
    values = images.reshape(len(images), -1).astype(np.float32)
    values /= 128
    values -= values.mean(1, keepdims=True)
    return values
