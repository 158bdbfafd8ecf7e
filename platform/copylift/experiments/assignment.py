"""Which arm a visitor is in, by the rules of GrowthBook's SDKs. Asking is not an exposure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from copylift.experiments.hashing import bucket, buckets
from copylift.experiments.plan import Plan
from copylift.files.values import trait_text

Range = tuple[float, float]
OUTSIDE = -1


def arm_ranges(weights: Sequence[float], coverage: float) -> list[Range]:
    """An arm starts where it would at full coverage, so raising the coverage moves nobody."""
    starts = accumulate(weights, initial=0.0)
    return [(start, start + coverage * weight) for start, weight in zip(starts, weights, strict=False)]


def range_of(place: float, ranges: Sequence[Range]) -> int:
    for index, (start, end) in enumerate(ranges):
        if start <= place < end:
            return index
    return OUTSIDE


@dataclass(frozen=True)
class Split:
    """Ranges of the hash under one seed: a test's arms, or what GrowthBook calls a filter."""

    seed: str
    ranges: Sequence[Range]

    def index(self, visitor_id: str) -> int:
        return range_of(bucket(self.seed, visitor_id), self.ranges)

    def indices(self, ids: pl.Series) -> NDArray[np.int8]:
        places = buckets(self.seed, ids)
        inside = [(start <= places) & (places < end) for start, end in self.ranges]
        return np.select(inside, list(np.arange(len(inside), dtype=np.int8)), np.int8(OUTSIDE))

    def rest(self) -> "Split":
        edges = [0.0, *(edge for span in self.ranges for edge in span), 1.0]
        return Split(self.seed, list(zip(edges[::2], edges[1::2], strict=True)))


@dataclass(frozen=True)
class Assigner:
    names: Sequence[str]
    split: Split
    filters: Sequence[Split] = ()
    audience: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, holdout: Plan | None = None) -> "Assigner":
        filters = [Split(f"layer:{plan.layer}", [plan.layer_range])] if plan.layer else []
        if holdout and plan.tests_copy:
            filters.append(cls.of(holdout).split.rest())
        split = Split(plan.hash_seed, arm_ranges(plan.shares, plan.coverage))
        return cls(plan.arm_names, split, filters, plan.audience)

    def arm(self, visitor_id: str, traits: Mapping[str, Any] | None = None) -> str | None:
        for trait, allowed in self.audience.items():
            if not traits or trait_text(traits.get(trait)) not in allowed:
                return None
        for other in self.filters:
            if other.index(visitor_id) == OUTSIDE:
                return None
        index = self.split.index(visitor_id) if visitor_id else OUTSIDE
        return None if index == OUTSIDE else self.names[index]

    def indices(self, ids: pl.Series) -> NDArray[np.int8]:
        """Each id's arm by the hash alone, whatever the audience."""
        indices = self.split.indices(ids)
        for other in self.filters:
            indices[other.indices(ids) == OUTSIDE] = OUTSIDE
        return indices

    def arms(self, visitors: pl.DataFrame) -> pl.Series:
        """`arm` of each row of `visitor_id` and the audience's traits."""
        indices = self.indices(visitors["visitor_id"])
        if self.audience:
            indices[~matches(visitors, self.audience).to_numpy()] = OUTSIDE
        return pl.Series("arm", [*self.names, None]).gather(indices)


def matches(rows: pl.DataFrame, rules: Mapping[str, Sequence[str]]) -> pl.Series:
    """Whether each row has one of the allowed values in every column that the rules name."""
    passed = pl.repeat(rules.keys() <= set(rows.columns), len(rows), eager=True)
    for column in rules.keys() & rows.columns:
        passed &= rows[column].cast(pl.String).is_in(rules[column]).fill_null(False)
    return passed
