"""One step of SF-GAN's training: the discriminator's move, then the generator's."""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from copylift.nets.sfgan_augment import augment, next_share
from copylift.nets.sfgan_discriminator import Discriminator, Seen
from copylift.nets.sfgan_generator import Generator
from copylift.nets.sfgan_shape import NOISE, Shape

BETAS = (0.0, 0.99)
MISMATCHED = 0.25
"""Real images with the wrong text, as a share of what the discriminator should refuse."""
GENERATOR_READING, READING_SHARPNESS = 0.5, 10.0
AVERAGED_STEPS = 500


@dataclass(frozen=True)
class Tuning:
    """What makes a step quick. Only the benchmark turns any of it off."""

    mixed_precision: bool = True
    channels_last: bool = True
    penalty_every: int = 8


TUNED = Tuning()


class Rivals(nn.Module):
    def __init__(self, shape: Shape, accelerator: Accelerator, seed: int, tuning: Tuning = TUNED) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.generator, self.discriminator = Generator(shape), Discriminator(shape)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        self.steps, self.augmented = 0, 0.0
        self._accelerator, self._tuning = accelerator, tuning
        self._layout = torch.channels_last if tuning.channels_last else torch.contiguous_format
        self.to(accelerator.device, memory_format=self._layout)  # type: ignore[call-overload]
        # Wider layers need shorter steps, and the penalty is a sum over more pixels.
        rate = 1e-3 * min(1.0, 128 / shape.channels[-1])
        self._penalty_weight = 0.5 * shape.size / 32
        self._optimizers = {
            net: torch.optim.Adam(net.parameters(), rate, BETAS, fused=True)
            for net in (self.generator, self.discriminator)
        }

    def step(self, images: Tensor, sentences: Tensor, chance: torch.Generator) -> None:
        """`images` are bytes, channels first, and `sentences` are theirs."""
        device = self._accelerator.device
        sentences = sentences.to(device)
        with self._precision():
            drawn = self.generator(torch.randn(len(images), NOISE, generator=chance).to(device), sentences)
        drawn = drawn + (drawn.clamp(-1, 1) - drawn).detach()  # as it will be saved, with the gradient kept
        real, drawn = (
            augment(some, self.augmented, chance).contiguous(memory_format=self._layout)
            for some in (images.to(device) / 127.5 - 1, drawn)
        )
        self._move(self.discriminator, self._discriminator_loss(real, drawn.detach(), sentences))
        self.discriminator.requires_grad_(False)
        self._move(self.generator, self._generator_loss(drawn, sentences))
        self.discriminator.requires_grad_(True)
        self.steps += 1
        with torch.no_grad():
            weight = min(1.0, max(1 / AVERAGED_STEPS, 15 / self.steps))
            for average, latest in zip(self.averaged.parameters(), self.generator.parameters(), strict=True):
                average.lerp_(latest, weight)

    def get_extra_state(self) -> dict[str, Any]:
        optimizers = [optimizer.state_dict() for optimizer in self._optimizers.values()]
        return {"steps": self.steps, "augmented": self.augmented, "optimizers": optimizers}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.steps, self.augmented = state["steps"], state["augmented"]
        for optimizer, saved in zip(self._optimizers.values(), state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)

    def _discriminator_loss(self, real: Tensor, drawn: Tensor, sentences: Tensor) -> Tensor:
        count = len(real)
        with self._precision():
            seen: Seen = self.discriminator(torch.cat([real, drawn]))
            features = torch.cat([seen.features, seen.features[:count]])
            scores = self.discriminator.score(
                features, torch.cat([sentences, sentences, sentences.roll(1, 0)])
            )
        true, false, mismatched = scores.view(3, count)
        loss = _hinge(true) + (1 - MISMATCHED) * _hinge(-false) + MISMATCHED * _hinge(-mismatched)
        loss = loss + _misreading(seen.reading[:count], sentences)
        if seen.parts is not None:
            loss = loss + _hinge(seen.parts[:count]) + _hinge(-seen.parts[count:])
        if self.steps % self._tuning.penalty_every == 0:
            loss = loss + self._tuning.penalty_every * self._penalty(real, sentences)
        called_real = self._accelerator.reduce((true > 0).float().mean(), "mean")
        self.augmented = next_share(self.augmented, float(called_real))
        return loss

    def _penalty(self, real: Tensor, sentences: Tensor) -> Tensor:
        """On the score's gradient at real images with their own text. Half a batch estimates it."""
        half = (len(real) + 1) // 2
        real = real[:half].clone().requires_grad_()
        total = self._realness(real, sentences[:half])[0].sum()
        (gradient,) = torch.autograd.grad(total, real, create_graph=True)
        return self._penalty_weight * gradient.square().sum() / half

    def _generator_loss(self, drawn: Tensor, sentences: Tensor) -> Tensor:
        realness, seen = self._realness(drawn, sentences)
        return GENERATOR_READING * _misreading(seen.reading, sentences) - realness.mean()

    def _realness(self, images: Tensor, sentences: Tensor) -> tuple[Tensor, Seen]:
        with self._precision():
            seen: Seen = self.discriminator(images)
            whole = self.discriminator.score(seen.features, sentences)
        return (whole if seen.parts is None else whole + seen.parts.mean((1, 2, 3))), seen

    def _move(self, net: Generator | Discriminator, loss: Tensor) -> None:
        self._accelerator.backward(loss)
        if self._accelerator.num_processes > 1:
            # DistributedDataParallel wants one forward pass for each backward, and no gradient of a gradient.
            gradients = [weight.grad for weight in net.parameters() if weight.grad is not None]
            means = self._accelerator.reduce(torch.cat([own.flatten() for own in gradients]), "mean")
            for own, mean in zip(gradients, means.split([own.numel() for own in gradients]), strict=True):
                own.copy_(mean.view(own.shape))
        self._optimizers[net].step()
        self._optimizers[net].zero_grad()

    def _precision(self) -> AbstractContextManager[Any]:
        return self._accelerator.autocast() if self._tuning.mixed_precision else nullcontext()


def _hinge(scores: Tensor) -> Tensor:
    return (1 - scores).relu().mean()


def _misreading(readings: Tensor, sentences: Tensor) -> Tensor:
    """Each image should suggest its own sentence over the batch's others. This teaches colour and kind in
    hundreds of steps, where one wrong text an image is a weak signal."""
    likeness = functional.normalize(readings) @ functional.normalize(sentences).T
    own = torch.arange(len(readings), device=readings.device)
    return functional.cross_entropy(READING_SHARPNESS * likeness, own)
