"""An MLP with one hidden layer, in a copy for each fold, so that one pass trains them all."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from copylift.nets.rpm_contrasts import Contrasts, Numbers
from copylift.nets.rpm_layers import in_parts

FOLDS = 5
EPOCHS = 3
STEPS_AN_EPOCH = 300
SMALLEST_BATCH, LARGEST_BATCH = 48, 512

Inputs = Callable[[Numbers], torch.Tensor]
"""Gives the inputs of some rows, since those of all may not fit in memory."""


def lessons_of(fold: Numbers) -> torch.Tensor:
    """Which rows each copy learns from. The last copy learns from every fold, and scores new texts."""
    return torch.from_numpy(fold[:, None] != np.arange(FOLDS + 1)).float()


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.into = nn.Linear(width, (FOLDS + 1) * hidden)
        self.out = nn.Parameter(torch.zeros(FOLDS + 1, hidden))
        self.eval()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """A column for each copy."""
        hidden = nn.functional.gelu(self.into(nn.functional.dropout(inputs, 0.2, self.training)))
        hidden = nn.functional.dropout(hidden, 0.3, self.training)
        return (hidden.view(len(inputs), *self.out.shape) * self.out).sum(2)

    @torch.no_grad()
    def of_all(self, inputs: Inputs, size: int) -> torch.Tensor:
        return torch.cat([self(inputs(rows)) for rows in in_parts(size)])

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
