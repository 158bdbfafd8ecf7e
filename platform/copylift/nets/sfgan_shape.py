"""The sizes of an SF-GAN's layers, from 32 pixels to the published 256."""

from dataclasses import dataclass

NOISE = 100
SENTENCE = 256
FEWEST_CHANNELS, MOST_CHANNELS = 16, 512
SMALLEST_SIDE = 4


@dataclass(frozen=True)
class Shape:
    size: int
    width: int
    """Channels at full size. They double each time the side halves, within 16 and 512."""
    version: int = 2
    """1 has the plain discriminator, 2 the encoder-decoder."""

    @property
    def channels(self) -> list[int]:
        """At each side, from full size down to 4×4."""
        stages = (self.size // SMALLEST_SIDE).bit_length()
        return [min(MOST_CHANNELS, max(FEWEST_CHANNELS, self.width << stage)) for stage in range(stages)]


WIDTHS = {32: 16, 64: 8, 128: 16, 256: 32}
"""The usual width at each size. The two smallest suit a CPU; the largest is the published model."""
PUBLISHED = Shape(256, WIDTHS[256])
