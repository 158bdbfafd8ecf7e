"""Lifting print off a photograph, since Tesseract reads only dark print on a clean ground."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Colour = NDArray[np.float32]

STROKE = 1 / 50
"""The widest stroke, as a share of the image's longer side."""
LEAST_CONTRAST = 50
MARGIN = 8
TOLERANCES = (22, 40, 75)
"""How far from the ink a pixel may be. A tight one suits a ground like it; a loose one, thin print."""

# JPEG keeps brightness sharp and blurs hue, so hue counts for less.
_BRIGHTNESS_AND_HUE = np.array(
    [[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32
)
_BRIGHTNESS_AND_HUE[1:] *= 0.7


def strokes(pixels: Pixels) -> list[tuple[Mask, bool]]:
    """What is thin, and darker, lighter or more colourful than its ground; and whether its ink is light."""
    size = max(9, round(max(pixels.shape) * STROKE))
    grey, weakest = (pixels @ _BRIGHTNESS_AND_HUE[0]).astype(np.uint8), pixels.min(axis=2)
    paleness = (255 - (pixels.max(axis=2) - weakest) * 2.0).clip(0).astype(np.uint8)
    masks = []
    for dark, is_light in ((grey, False), (255 - grey, True), (paleness, False)):
        ground = ndimage.grey_closing(dark, size).astype(np.float32)
        # Against the strongest stroke nearby, so that print stays whole where the ground behind it changes.
        strongest = ndimage.minimum_filter(dark, (2 * size, 4 * size))
        masks.append((ground - dark > 0.6 * np.maximum(ground - strongest, LEAST_CONTRAST), is_light))
    return masks


def ink_colour(pixels: Pixels, mask: Mask, boxes: list[tuple[slice, slice]], is_light: bool) -> Colour:
    """Of the strokes' cores, since their edges are mixed with the ground."""
    colours = np.concatenate([pixels[box][mask[box]] for box in boxes]) @ _BRIGHTNESS_AND_HUE.T
    if not len(colours):
        return np.zeros(3, np.float32)
    strength = colours[:, 0] if is_light else -colours[:, 0]
    ink: Colour = np.median(colours[strength >= np.median(strength)], axis=0)
    return ink


@dataclass(frozen=True)
class Band:
    """A line of print, which may go on to either side of where it was found."""

    top: int
    bottom: int
    ink: Colour

    def strips(self, pixels: Pixels) -> Iterator[tuple[int, Mask]]:
        """The top of each, and where it has the ink."""
        height = self.bottom - self.top
        top = max(0, self.top - height // 3)
        strip = pixels[top : self.bottom + height // 3] @ _BRIGHTNESS_AND_HUE.T
        distance = np.linalg.norm(strip - self.ink, axis=2)
        ground = ndimage.grey_closing(distance, max(5, height // 2))
        for tolerance in TOLERANCES:
            mask = (distance < np.minimum(tolerance, ground / 2)) & (ground > TOLERANCES[0])
            yield top - MARGIN, np.pad(_without_strays(mask), ((MARGIN, MARGIN), (0, 0)))

    def is_like(self, other: "Band") -> bool:
        apart = abs(self.top - other.top) + abs(self.bottom - other.bottom)
        return bool(
            apart < (self.bottom - self.top) / 2 and np.linalg.norm(self.ink - other.ink) < TOLERANCES[0]
        )


def _without_strays(mask: Mask) -> Mask:
    """Specks go, which would be read as punctuation."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    kept: Mask = mask & (np.bincount(labels.ravel()) > 3)[labels]
    return kept


def distinct(bands: list[Band]) -> list[Band]:
    kept: list[Band] = []
    for band in bands:
        if not any(map(band.is_like, kept)):
            kept.append(band)
    return kept
