"""Bayesian linear regression of contrasts on blocks of inputs, in time and memory linear in the texts.

Each block has a prior variance of its own, which the data chooses by MacKay's evidence rule. So a shop where
only length matters is not fitted with thousands of words, and nothing is left to tune.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse

from copylift.nets.rpm_contrasts import Contrasts, Floats, Noise
from copylift.nets.rpm_layers import sample

Block: TypeAlias = torch.Tensor | sparse.csr_array
"""A row for each text."""

ROUNDS, PROBES = 6, 4
STEPS_A_ROUND, LAST_STEPS = 8, 40
ROWS_AT_ONCE = 512
DOUBT = 0.5
"""The weight of a block's expected share, counted in parameters that the data has settled."""


def fit_ridge(
    blocks: Sequence[Block], shares: Sequence[float], contrasts: Contrasts, learns_from: torch.Tensor
) -> list[torch.Tensor]:
    """Each block's weights, with a column for each of `learns_from`, which marks the contrasts to use.

    `shares` are the parts of the variance between texts that the blocks are first expected to explain.
    """
    noise = contrasts.noise()
    some = contrasts.matrix[sample(len(contrasts))].astype(np.float32)
    sizes = torch.tensor([float((differences(some, block) ** 2).sum()) / some.shape[0] for block in blocks])
    expected = noise.variance * torch.tensor(shares) * torch.where(sizes > 1e-7, 1 / sizes, 0)
    problem = _Problem(blocks, contrasts, expected)
    noise = Noise(noise.variance * (1 - sum(shares)), noise.dispersion)

    value = torch.from_numpy(contrasts.value).float()[:, None]
    probes = torch.randn(len(contrasts), PROBES).sign()
    weights = torch.zeros(sum(problem.widths), 1 + PROBES)
    for _ in range(ROUNDS):
        precision = torch.from_numpy(contrasts.precision(noise)).float()[:, None]
        targets = torch.cat([value, probes * precision.rsqrt()], dim=1)
        weights = problem.solve(targets, precision, weights, STEPS_A_ROUND)
        # How closely a block fits pure noise tells how many of its parameters the data settles.
        pulls = (weights * problem.back(precision * targets))[:, 1:].mean(1)
        settled = problem.by_block(pulls).clamp(min=0)
        problem.variances = (problem.by_block(weights[:, 0] ** 2) + DOUBT * expected) / (settled + DOUBT)
        left = precision * (targets - problem.forth(weights))
        by_chance = (left * precision * targets)[:, 1:].mean(1).sum()
        excess = (left[:, 0].square().sum() / by_chance).nan_to_num(1).clamp(0.25, 4)
        noise = Noise(noise.variance * float(excess), noise.dispersion)

    precision = torch.from_numpy(contrasts.precision(noise)).float()[:, None]
    # From nothing, or a fold would start from weights that had seen it.
    start = torch.zeros(len(weights), learns_from.shape[1])
    return list(problem.solve(value, precision * learns_from, start, LAST_STEPS).split(problem.widths))


def times(block: Block, weights: torch.Tensor) -> torch.Tensor:
    """SciPy multiplies sparse matrices faster than torch, and dense ones are kept at half size."""
    if isinstance(block, torch.Tensor):
        return torch.cat([rows.float() @ weights for rows in block.split(ROWS_AT_ONCE)])
    return torch.from_numpy(block @ weights.numpy())


def differences(matrix: sparse.csr_array, block: Block) -> Floats | sparse.csr_array:
    """The block's values in some contrasts."""
    if not isinstance(block, torch.Tensor):
        return matrix @ block
    used = np.unique(matrix.indices).astype(np.int64)
    return matrix[:, used] @ block[used].float().numpy()


def _transposed_times(block: Block, values: torch.Tensor) -> torch.Tensor:
    if not isinstance(block, torch.Tensor):
        return torch.from_numpy(block.T @ values.numpy())
    total = torch.zeros(values.shape[1], block.shape[1])
    for rows, part in zip(block.split(ROWS_AT_ONCE), values.split(ROWS_AT_ONCE), strict=True):
        total.addmm_(part.T, rows.float())
    return total.T


class _Problem:
    def __init__(self, blocks: Sequence[Block], contrasts: Contrasts, variances: torch.Tensor) -> None:
        self._blocks = blocks
        self._matrix = contrasts.matrix.astype(np.float32)
        self.widths = [block.shape[1] for block in blocks]
        self.variances = variances

    def by_block(self, values: torch.Tensor) -> torch.Tensor:
        return torch.stack([part.sum() for part in values.split(self.widths)])

    def forth(self, weights: torch.Tensor) -> torch.Tensor:
        effects = torch.stack(list(map(times, self._blocks, weights.split(self.widths)))).sum(0)
        return times(self._matrix, effects)

    def back(self, values: torch.Tensor) -> torch.Tensor:
        by_text = _transposed_times(self._matrix, values)
        return torch.cat([_transposed_times(block, by_text) for block in self._blocks])

    def solve(
        self, targets: torch.Tensor, precision: torch.Tensor, start: torch.Tensor, steps: int
    ) -> torch.Tensor:
        """The posterior mean for every column at once, by conjugate gradients on weights of unit prior."""
        scale = self.variances.sqrt().repeat_interleave(torch.tensor(self.widths))[:, None]
        unit = (start / scale).nan_to_num(0, 0, 0)
        residual = scale * self.back(precision * (targets - self.forth(scale * unit))) - unit
        direction, size = residual, residual.square().sum(0)
        for _ in range(steps):
            if size.max() < 0.01:  # within a tenth of the posterior's own spread
                break
            curved = scale * self.back(precision * self.forth(scale * direction)) + direction
            step = size / (direction * curved).sum(0).clamp(min=1e-20)
            unit, residual = unit + step * direction, residual - step * curved
            size, earlier = residual.square().sum(0), size
            direction = residual + size / earlier.clamp(min=1e-20) * direction
        return scale * unit
