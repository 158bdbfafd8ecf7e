"""Image features for MM-GAN: VGG16 or a ResNet, with its last three layers tuned on product class."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from copylift.errors import UnavailableError
from copylift.nets.precision import has_fast_bfloat16
from copylift.nets.pretrained import fetch, loading
from copylift.progress import Progress, silent

FEATURES = 128
WEIGHTS = "backbone.safetensors"
BATCH, PASSES = 32, 2
TUNED_RATE, NEW_RATE = 5e-5, 2e-3
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone:
    """The frozen trunk gives maps, which are computed once for each image. The tail is what is tuned."""

    def __init__(self, name: str, tuned: Path | None = None) -> None:
        folder = fetch(name, setting="COPYLIFT_IMAGE_BACKBONE")
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._type = torch.bfloat16 if has_fast_bfloat16() else torch.float32
        trunk, last, width, self.side = _build(folder)
        self._trunk = trunk.to(self._device, self._type).eval()
        self._summary = nn.Linear(width, FEATURES)
        self._tail = nn.Sequential(last, self._summary).to(self._device).eval()
        if tuned:
            self._tail.load_state_dict(load_file(tuned / WEIGHTS))

    @torch.no_grad()
    def maps(self, images: Sequence[Image.Image]) -> Tensor:
        squares = [np.array(ImageOps.pad(image, (self.side, self.side), color="white")) for image in images]
        pixels = (torch.from_numpy(np.stack(squares)) / 255 - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)
        maps: Tensor = self._trunk(pixels.permute(0, 3, 1, 2).to(self._device, self._type))
        return maps

    @torch.no_grad()
    def features(self, maps: Tensor) -> NDArray[np.float32]:
        features: NDArray[np.float32] = self._summary(self._through_last(maps)).cpu().numpy()
        return features

    def tune(self, maps: Tensor, classes: Sequence[str], progress: Progress = silent) -> None:
        names, numbers = np.unique(np.array(classes), return_inverse=True)
        wanted, last = torch.from_numpy(numbers).to(self._device), self._tail[0]
        head = nn.Linear(self._summary.in_features, len(names)).to(self._device)
        optimizer = torch.optim.AdamW(head.parameters(), NEW_RATE, fused=True)
        optimizer.add_param_group({"params": list(last.parameters()), "lr": TUNED_RATE})
        batches = [batch for _ in range(PASSES) for batch in torch.randperm(len(maps)).split(BATCH)]
        rates = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
        for step, batch in enumerate(batches):
            progress("Tuning the image backbone on product class", step, len(batches))
            with self._precision():
                loss = nn.functional.cross_entropy(head(last(maps[batch])), wanted[batch])
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            rates.step()
        self._summarise(self._through_last(maps))

    @torch.no_grad()
    def _through_last(self, maps: Tensor) -> Tensor:
        with self._precision():
            return torch.cat([self._tail[0](part).float() for part in maps.split(BATCH)])

    @torch.no_grad()
    def _summarise(self, wide: Tensor) -> None:
        """Keep the principal components, so that a long file's features fit in memory."""
        _, spreads, axes = torch.pca_lowrank(wide, min(FEATURES, *wide.shape))
        # Halfway to white: the class must not drown the colour, nor noise either.
        scales = (len(wide) / (spreads * spreads.mean()).clamp(min=1e-3)).sqrt() / 2
        self._summary.weight.zero_()[: len(spreads)] = (axes * scales).T
        self._summary.bias.copy_(-self._summary.weight @ wide.mean(0))

    def save(self, folder: Path) -> None:
        save_file(
            {name: w.cpu().contiguous() for name, w in self._tail.state_dict().items()}, folder / WEIGHTS
        )

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._type == torch.bfloat16)


def _build(folder: Path) -> tuple[nn.Module, nn.Module, int, int]:
    """The trunk, the last layers, the width of their output, and the side of an image in pixels."""
    config = json.loads(file.read_bytes()) if (file := folder / "config.json").is_file() else {}
    if config.get("architecture") == "vgg16":
        return _vgg(load_file(folder / "model.safetensors"))
    if config.get("model_type") != "resnet":
        raise UnavailableError(
            f"The model in {folder} is neither a ResNet from transformers nor timm's VGG16. Name one in "
            "COPYLIFT_IMAGE_BACKBONE, such as microsoft/resnet-50."
        )
    from transformers import ResNetModel

    with loading(folder):
        resnet = ResNetModel.from_pretrained(folder)
    *blocks, last = (block for stage in resnet.encoder.stages for block in stage.layers)  # type: ignore[union-attr]
    tail = nn.Sequential(last, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    *_, width = resnet.config.hidden_sizes or ()
    # A product fills its photograph, so few pixels show its kind and colour, at a fifth of the work.
    return nn.Sequential(resnet.embedder, *blocks), tail, width, 96


def _vgg(weights: dict[str, Tensor]) -> tuple[nn.Module, nn.Module, int, int]:
    """Built here from the weights, since timm needs torchvision."""
    layers: list[nn.Module] = []
    for convolutions in (2, 2, 3, 3, 3):
        for _ in range(convolutions):
            outputs, inputs = weights[f"features.{len(layers)}.weight"].shape[:2]
            layers += [_filled(nn.Conv2d(inputs, outputs, 3, padding=1), weights, f"features.{len(layers)}")]
            layers += [nn.ReLU(inplace=True)]
        layers.append(nn.MaxPool2d(2))
    dense: list[nn.Module] = [nn.Flatten()]
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        outputs, inputs = weights[f"{name}.weight"].flatten(1).shape
        dense += [_filled(nn.Linear(inputs, outputs), weights, name), nn.ReLU()]
    return nn.Sequential(*layers), nn.Sequential(*dense), outputs, 224


def _filled(layer: nn.Conv2d | nn.Linear, weights: dict[str, Tensor], name: str) -> nn.Module:
    weight = weights[f"{name}.weight"].view_as(layer.weight)
    layer.load_state_dict({"weight": weight, "bias": weights[f"{name}.bias"]})
    return layer
