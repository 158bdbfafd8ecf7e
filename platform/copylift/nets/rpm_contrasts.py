"""Counts of views and sales, restated as independent measurements of how texts differ.

Given a comparison's total, its sales are multinomial, so the product and the period cancel. Near its peak
that likelihood is normal, and the eigenvectors of its curvature are contrasts between texts whose errors
are independent. Learning and intervals are then linear algebra, however the traffic was split.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.floating]
Numbers = NDArray[np.integer]

USUAL_SPREAD = 0.2
"""Of log RPM between a product's texts, before any data."""
LEAST_INFORMATION = 1e-6


@dataclass(frozen=True)
class Sales:
    """One row for each text in each comparison."""

    text: Numbers
    comparison: Numbers
    """Rows with the same number competed for the same visitors."""
    views: Floats
    sales: Floats
    past_rpm: Floats
    """The product's, from before the row's period; NaN where it has no past."""

    def expected(self, effects: Floats) -> Floats:
        """Each comparison's sales, split between its rows as their views and their texts' effects say."""
        exposure = self.views * np.exp(effects[self.text])
        rate = np.bincount(self.comparison, self.sales) / np.bincount(self.comparison, exposure)
        expected: Floats = exposure * rate[self.comparison]
        return expected


@dataclass(frozen=True)
class Noise:
    variance: float
    """Of the texts' true effects around their predictions."""
    dispersion: float
    """How much more sales vary than Poisson counts do, since an order may hold several units."""


@dataclass(frozen=True)
class Contrasts:
    matrix: sparse.csr_array
    """Orthonormal rows of weights on texts, each summing to zero within one group."""
    value: Floats
    """Each row's measured difference in log RPM."""
    information: Floats
    """Its precision, if sales were Poisson counts."""
    group: Numbers
    scatter: tuple[float, float]
    """Pearson's statistic for how texts' results vary between comparisons, and its degrees of freedom."""

    def __len__(self) -> int:
        return len(self.value)

    def take(self, rows: Numbers) -> Self:
        names = ("matrix", "value", "information", "group")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def first_texts(self) -> Numbers:
        """A text of each contrast."""
        texts: Numbers = self.matrix.indices[self.matrix.indptr[:-1]]
        return texts

    def precision(self, noise: Noise) -> Floats:
        return 1 / (noise.variance + noise.dispersion / self.information)

    def noise(self, effects: Floats | None = None) -> Noise:
        """What the effects leave unexplained. A posterior mean, so that thin data cannot make it zero."""
        residual = self.value if effects is None else self.value - self.matrix @ effects
        _, level = np.unique(np.round(20 * np.log(self.information)), return_inverse=True)
        # A text's own effect is the same in every period, so its scatter tells of the dispersion alone.
        squares = np.append(np.bincount(level, self.information * residual**2), self.scatter[0])
        count = np.append(np.bincount(level), self.scatter[1])
        information = np.append(np.bincount(level, self.information) / count[:-1], 0)
        spread, dispersion = np.meshgrid(np.geomspace(0.004, 3, 200), np.geomspace(1, 8, 40))
        scale = dispersion[..., None] + spread[..., None] ** 2 * information
        fit = np.log(scale) @ count + (1 / scale) @ squares
        prior = (np.log(spread / USUAL_SPREAD) / 0.7) ** 2 + (np.log(dispersion) / 0.3) ** 2
        weight = np.exp(((fit + prior).min() - fit - prior) / 2)
        means = [float(np.average(each, weights=weight)) for each in (spread, dispersion)]
        return Noise(means[0] ** 2, means[1])


def measure(seen: Sales, group: Numbers) -> Contrasts:
    """`group` gives each text's. Texts of one group are consecutive, and no comparison spans two."""
    size = len(group)
    sold = np.bincount(seen.text, seen.sales, size)
    peak = np.zeros(size)
    for _ in range(20):
        even = np.bincount(seen.text, seen.expected(peak), size) / np.exp(peak)
        peak = np.log((sold + USUAL_SPREAD**-2) / (even + USUAL_SPREAD**-2))
    by_row = seen.expected(peak)
    expected = np.bincount(seen.text, by_row, size)
    total = np.bincount(seen.comparison, by_row).clip(1e-300)[seen.comparison]
    shares = sparse.csr_array((by_row / np.sqrt(total), (seen.text, seen.comparison)), (size, len(total)))
    curvature = (sparse.diags_array(expected) - shares @ shares.T).tocsr()

    _, first, members = np.unique(group, return_index=True, return_counts=True)
    matrices, information, groups = [], [], []
    for width in np.unique(members):
        texts = first[members == width, None] + np.arange(width)
        cells = curvature[np.repeat(texts, width, axis=1).ravel(), np.tile(texts, width).ravel()]
        values, vectors = np.linalg.eigh(cells.reshape(-1, width, width))
        block, kept = np.nonzero(values > LEAST_INFORMATION + 1e-9 * values[:, -1:])
        entries = vectors[block, :, kept].ravel(), texts[block].ravel(), width * np.arange(len(block) + 1)
        matrices.append(sparse.csr_array(entries, (len(block), size)))
        information.append(values[block, kept])
        groups.append(group[texts[block, 0]])
    matrix, precision = sparse.vstack(matrices, format="csr"), np.concatenate(information)
    step = matrix @ (sold - expected) / precision
    scatter = _scatter(seen, by_row, float(precision @ step**2), len(step))
    return Contrasts(matrix, matrix @ peak + step, precision, np.concatenate(groups), scatter)


def _scatter(seen: Sales, expected: Floats, explained: float, contrasts: int) -> tuple[float, float]:
    some = expected > 0
    freedom = int(some.sum()) - len(np.unique(seen.comparison[some])) - contrasts
    pearson = float(((seen.sales - expected)[some] ** 2 / expected[some]).sum()) - explained
    return (max(pearson, 0), freedom) if freedom > 0 else (0, 0)


def centred(values: Floats, group: Numbers) -> Floats:
    """Less the mean of each one's group."""
    means: Floats = (np.bincount(group, values) / np.bincount(group).clip(1))[group]
    return values - means
