"""Fréchet distance and Inception score, by torchmetrics, on a ResNet's features.

The weights behind published figures are in no model hub, and their loader needs torchvision. So these are
named for the ResNet, and compare only with each other.
"""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore
from transformers import ResNetForImageClassification

from copylift.errors import UnavailableError
from copylift.nets.pretrained import loading

SIDE = 112
AT_ONCE = 32
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class _Given(nn.Identity):
    """Lets torchmetrics take features that are already computed, so that each image is read once."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


class Judge:
    def __init__(self, folder: Path) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        with loading(folder):
            loaded: Any = ResNetForImageClassification.from_pretrained(folder, output_loading_info=True)
        model, found = loaded
        if found["missing_keys"]:
            raise UnavailableError(f"{folder} holds no ResNet image classifier. Name one with --resnet.")
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)

    @torch.no_grad()
    def features(self, images: Tensor) -> Tensor:
        """Of images in bytes, channels first."""
        mean, spread = (torch.tensor(values, device=self._device)[:, None, None] for values in (MEAN, SPREAD))
        features = []
        for some in images.split(AT_ONCE):
            scaled = (some.to(self._device) / 255 - mean) / spread
            sized = functional.interpolate(scaled, SIDE, mode="bilinear", antialias=True)
            features.append(self._model.resnet(sized).pooler_output.flatten(1).cpu())
        return torch.cat(features)

    def distance(self, real: Tensor, other: Tensor) -> float:
        """Between two sets of features."""
        metric = FrechetInceptionDistance(_Given(real.shape[1]))
        metric.update(real, real=True)
        metric.update(other, real=False)
        return float(metric.compute())

    @torch.no_grad()
    def score(self, features: Tensor) -> float:
        """High where each image is clearly one thing, and they are many things."""
        logits = self._model.classifier(features.to(self._device)).cpu()
        with warnings.catch_warnings(action="ignore"):  # that it keeps the features in memory
            metric = InceptionScore(nn.Identity(), splits=1)
            metric.update(logits)
            return float(metric.compute()[0])
