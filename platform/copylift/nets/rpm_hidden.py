"""The hidden layer of the MLP that gives a text's effect. All folds' copies of it are trained in one pass."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from copylift.nets.rpm_contrasts import Contrasts, Numbers

HIDDEN = 64
EPOCHS = 3
STEPS_AN_EPOCH = 300
SMALLEST_BATCH, LARGEST_BATCH = 48, 512

Inputs = Callable[[Numbers], torch.Tensor]
"""Rows of spread one, for some texts."""


class HiddenLayer(nn.Module):
    def __init__(self, width: int, copies: int = 1) -> None:
        super().__init__()
        self.into = nn.Linear(width, copies * HIDDEN)
        self.out = nn.Parameter(torch.zeros(copies, HIDDEN))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """A column for each copy."""
        hidden = nn.functional.gelu(self.into(nn.functional.dropout(inputs, 0.2, self.training)))
        hidden = nn.functional.dropout(hidden, 0.3, self.training)
        return (hidden.view(len(inputs), *self.out.shape) * self.out).sum(2)

    def fit(self, inputs: Inputs, contrasts: Contrasts, learns_from: torch.Tensor) -> None:
        noise = contrasts.noise()
        precision = contrasts.precision(noise)
        weight = torch.from_numpy(precision / precision.mean()).float()[:, None] * learns_from
        value = torch.from_numpy(contrasts.value).float()[:, None]
        size = int(np.clip(len(contrasts) // STEPS_AN_EPOCH, SMALLEST_BATCH, LARGEST_BATCH))
        optimizer = torch.optim.AdamW(self.parameters(), lr=5e-4, weight_decay=0.3, fused=True)
        self.train()
        for _ in range(EPOCHS):
            # A product's contrasts stay together, so that each text passes through once.
            order = np.argsort(torch.randperm(int(contrasts.group.max()) + 1).numpy()[contrasts.group])
            for rows in np.array_split(order, -(-len(order) // size)):
                batch = contrasts.matrix[rows]
                texts = np.unique(batch.indices).astype(np.int64)
                found = torch.from_numpy(batch[:, texts].toarray()).float() @ self(inputs(texts))
                optimizer.zero_grad()
                (weight[rows] * (found - value[rows]) ** 2).mean(0).sum().backward()
                optimizer.step()
        self.eval()

    def take_last(self, copies: "HiddenLayer", scale: float) -> None:
        self.into.weight.data = copies.into.weight.data[-HIDDEN:].clone()
        self.into.bias.data = copies.into.bias.data[-HIDDEN:].clone()
        self.out.data = scale * copies.out.data[-1:]
