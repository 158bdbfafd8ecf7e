"""From a sentence encoder's vector to the 256 values that SF-GAN is conditioned on.

Most of a sentence vector is about things that no picture shows, such as the brand. So the 256 are the
directions that go with the look of the training images (canonical correlation), each weighed by how well.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from copylift.nets.sfgan_shape import SENTENCE

THUMBNAIL, COLOUR_LEVELS = 8, 6
LENGTH = 8.0
AT_ONCE = 256


class Projection(nn.Module):
    mean: Tensor
    directions: Tensor

    def __init__(self, encoded: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(encoded))
        self.register_buffer("directions", torch.zeros(encoded, SENTENCE))

    def forward(self, vectors: Tensor) -> Tensor:
        """All of one length, so that a long description speaks as loudly as a title."""
        return LENGTH * functional.normalize((vectors - self.mean) @ self.directions)


def fit_projection(vectors: Tensor, looks: Tensor) -> Projection:
    """From the vectors of texts, and the looks of their images."""
    projection = Projection(vectors.shape[1])
    projection.mean = vectors.mean(0)
    texts, looks = (vectors - projection.mean).double(), (looks - looks.mean(0)).double()
    whiten_texts, whiten_looks = _whitening(texts), _whitening(looks)
    cross = whiten_texts @ (texts.T @ looks / len(texts)) @ whiten_looks
    directions, correlations, _ = torch.linalg.svd(cross, full_matrices=False)
    weighed = (whiten_texts @ directions * correlations)[:, :SENTENCE]
    projection.directions[:, : weighed.shape[1]] = weighed.float()
    return projection


def looks_of(images: Tensor) -> Tensor:
    """For images in bytes, channels first: a thumbnail, for the outline, and how much of each colour."""
    return torch.cat([_looks(some) for some in images.split(AT_ONCE)])


def _looks(images: Tensor) -> Tensor:
    small = functional.adaptive_avg_pool2d(images.float() / 256, 32)
    red, green, blue = (small * COLOUR_LEVELS).long().flatten(2).unbind(1)
    colour = (red * COLOUR_LEVELS + green) * COLOUR_LEVELS + blue
    shares = torch.zeros(len(images), COLOUR_LEVELS**3).scatter_add_(1, colour, torch.ones(colour.shape))
    outline = functional.adaptive_avg_pool2d(small, THUMBNAIL).flatten(1) / THUMBNAIL
    return torch.cat([outline, (shares / colour.shape[1]).sqrt()], 1)


def _whitening(centred: Tensor) -> Tensor:
    """With a ridge that is larger the fewer the images, since few images correlate with anything."""
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    ridge = variances.mean() * (0.05 + len(variances) / len(centred)) + 1e-9
    whitening: Tensor = axes * (variances + ridge).rsqrt() @ axes.T
    return whitening
