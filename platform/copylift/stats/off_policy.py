"""What other choices of text would have sold, from randomised traffic: doubly robust estimates."""

from dataclasses import dataclass
from math import exp, sqrt

import polars as pl
from scipy.special import ndtr, ndtri

CELL = ["exploration_period", "product_id"]
CRITICAL = float(ndtri(0.975))


@dataclass(frozen=True)
class PolicyValue:
    rpm: float
    live_rpm: float
    lift: float
    error: float
    """Of the log of the ratio of the two, with the visitor as the unit."""
    visitors: int
    views: int
    effective_visitors: float
    """Of the side that has fewer: equally weighted visitors who would give the same precision."""
    weights_p: float
    """Low where the texts were not seen as often as their logged probabilities say."""

    @property
    def interval(self) -> tuple[float, float]:
        reach = exp(CRITICAL * self.error)
        return (1 + self.lift) / reach - 1, (1 + self.lift) * reach - 1


def evaluate(seen: pl.DataFrame, policy: pl.DataFrame) -> PolicyValue | None:
    """A policy against the live copy; None where either has too few sales to say.

    `seen` has a visitor's totals: `visitor_id, exploration_period, product_id, copy_id, probability, views,
    sales`. `policy` has each text that could be shown: `exploration_period, product_id, copy_id`;
    its `probability`; `chosen` and `live`, the chances that the two sides give it; and a model's `rpm`, whose
    errors cost precision and add no bias. A product counts in the periods that could show what both sides
    choose, each under one probability.
    """
    sides = ["chosen", "live"]
    # A withdrawn text's visitors stop being logged. The other texts' weights stay right, but no longer
    # average 1, and the model would predict for too few views.
    whole = pl.col("probability").sum().over(CELL) > 0.999
    rpm = pl.col("rpm").fill_null(pl.col("rpm").mean().over(CELL)).fill_null(0)
    policy = policy.select(*CELL, "copy_id", *sides, rpm=rpm * whole, whole=whole)
    offered = [pl.col(side).sum().over(CELL) > 0 for side in sides]
    cells = (
        policy.filter(*offered, ~pl.col("copy_id").is_duplicated().any().over(CELL))
        .group_by(CELL)
        .agg(pl.col("whole").first(), (pl.col(sides) * pl.col("rpm")).sum().name.suffix("_rpm"))
    )
    rows = (
        seen.join(cells, on=CELL)
        .join(policy.drop("whole"), on=[*CELL, "copy_id"], how="left")
        .with_columns(pl.col(sides).fill_null(0) / pl.col("probability"), pl.col("rpm").fill_null(0))
    )
    surprise = pl.col("sales") - pl.col("views") * pl.col("rpm")
    visitors = rows.group_by("visitor_id").agg(
        pl.col("views").sum(),
        *((pl.col("views") * pl.col(f"{s}_rpm") + pl.col(s) * surprise).sum().alias(s) for s in sides),
        *(pl.col(side).sum().alias(f"{side}_weight") for side in sides),
        *(((pl.col(side) - 1) * pl.col("whole")).sum().alias(f"{side}_excess") for side in sides),
    )
    chosen, live = (float(visitors[side].sum()) for side in sides)
    if min(chosen, live, *(rows.filter(pl.col(side) > 0)["sales"].sum() for side in sides)) <= 0:
        return None
    views = int(visitors["views"].sum())
    return PolicyValue(
        rpm=chosen / views,
        live_rpm=live / views,
        lift=chosen / live - 1,
        error=_norm(visitors["chosen"] / chosen - visitors["live"] / live),
        visitors=visitors.height,
        views=views,
        effective_visitors=min(_in_norms(visitors[f"{side}_weight"]) ** 2 for side in sides),
        weights_p=min(1.0, *(4 * float(ndtr(-abs(_excess(visitors[f"{s}_excess"])))) for s in sides)),
    )


def _norm(values: pl.Series) -> float:
    return sqrt((values * values).sum())


def _in_norms(values: pl.Series) -> float:
    return float(values.sum()) / _norm(values)


def _excess(excess: pl.Series) -> float:
    """In standard errors. Rounding alone must not count where every weight is 1."""
    return float(excess.sum()) / max(_norm(excess), 1.0)
