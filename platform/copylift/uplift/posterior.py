"""What is known of each text once the model's estimate is combined with the text's own sales."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from copylift.nets.rpm_contrasts import Contrasts, Floats, Noise, Numbers

UNTRIED = -1
"""In place of a row number: a text that has no sales of its own."""


@dataclass(frozen=True)
class Posterior:
    """Of the model's errors. Their covariance is `variance * (I − known @ known.T)`."""

    variance: float
    known: sparse.csr_array
    """A row for each text, and a last, empty one for any other."""

    @classmethod
    def given(cls, contrasts: Contrasts, noise: Noise) -> Self:
        share = noise.variance * contrasts.precision(noise)
        known = sparse.csr_array(contrasts.matrix.T * np.sqrt(share))
        known.resize(known.shape[0] + 1, known.shape[1])
        return cls(noise.variance, known)

    def difference_sd(self, rows: Numbers, others: Numbers) -> Floats:
        """Of the difference in log RPM between pairs of distinct texts."""
        sd: Floats = np.sqrt(self.variance * (2 - _squares(self.known[rows] - self.known[others])).clip(0))
        return sd

    def spreads(self, group: Numbers, sales: Floats) -> tuple[Floats, Floats]:
        """A standard deviation for each text, and for an untried rival of it.

        Only differences within a group are known, so the errors are correlated. Each is measured from the
        group's precision-weighted mean and scaled so that independent draws differ as the true effects may:
        exactly so for two texts, and for any number with equal traffic.
        """
        precision = sales + 1 / self.variance
        weight = precision / np.bincount(group, precision)[group]
        known = self.known[:-1]
        centre = sparse.csr_array((weight, (group, np.arange(len(group))))) @ known
        evenness = np.bincount(group, weight**2)
        apart = 1 - 2 * weight + evenness[group] - _squares(known - centre[group])
        tried = np.divide(apart, 1 - weight, out=np.ones_like(apart), where=weight < 1)
        untried = 1 + evenness - _squares(centre)
        return np.sqrt(self.variance * tried.clip(1e-12)), np.sqrt(self.variance * untried)[group]


def with_own_sales(prior: Floats, contrasts: Contrasts, noise: Noise) -> Floats:
    """The model's effects, each moved toward its text's own results by their precision."""
    surprise = contrasts.value - contrasts.matrix @ prior
    moved: Floats = prior + contrasts.matrix.T @ (noise.variance * contrasts.precision(noise) * surprise)
    return moved


def _squares(rows: sparse.csr_array) -> Floats:
    return np.asarray((rows * rows).sum(axis=1))
