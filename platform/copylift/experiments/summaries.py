"""Visitors' totals reduced to moments: by day, phase and arm, for each metric, segment and category."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from copylift.experiments.metrics import RETURNING, ROW_WIDTH, Metric
from copylift.experiments.plan import Plan
from copylift.files.values import trait_text
from copylift.stats.moments import Floats, Moments

WHOLE, CATEGORY, VISITOR = "", "product category", "new or returning"
UNKNOWN, TOO_MANY = "(not set)", "(too many values)"
MOST_VALUES = 250  # a trait with more is an id or a measurement, not a segment
MOST_TRAITS = 20

Caps = dict[str, list[float]]

SCHEMA = pl.Schema(
    {
        "metric": pl.String(),
        "dimension": pl.String(),
        "value": pl.String(),
        "day": pl.Date(),
        "phase": pl.Int64(),
        "arm": pl.Int64(),
        "count": pl.Float64(),
        "mean": pl.Array(pl.Float64, ROW_WIDTH),
        "scatter": pl.Array(pl.Float64, ROW_WIDTH**2),
    }
)


def metric_rows(visitors: pl.DataFrame, metric: Metric, caps: list[float] | None = None) -> Floats:
    return as_rows(visitors, metric.row(caps))


def as_rows(frame: pl.DataFrame, columns: Sequence[pl.Expr]) -> Floats:
    named = [column.cast(pl.Float64).alias(f"value {place}") for place, column in enumerate(columns)]
    return frame.with_columns(named).select(pl.nth(range(-len(named), 0))).to_numpy(order="c")


def counted(visitors: pl.DataFrame) -> pl.DataFrame:
    return visitors.filter(pl.col("arm").is_not_null(), pl.col("explored") == 0)


def tallies(visitors: pl.DataFrame) -> dict[str, int]:
    """What the health checks need to know of one day's visitors."""
    fresh = visitors.filter(pl.col("explored") == 0)
    sums = fresh.select(pl.col("wrong", "mixed", "early_orders", "unconverted_orders").sum()).row(
        0, named=True
    )
    return {name: int(total) for name, total in sums.items()} | {
        "unknown_arm": fresh["arm"].null_count(),
        "explored": len(visitors) - len(fresh),
    }


def sizes(visitors: pl.DataFrame, plan: Plan) -> dict[str, list[dict[str, int]]]:
    """For each side of each capped metric, how many of one day's visitors had each size, to three digits."""

    def counts(side: pl.Expr) -> dict[str, int]:
        found = counted(visitors).select(size=side.abs().round_sig_figs(3)).filter(pl.col("size") > 0)
        return {str(size): count for size, count in found["size"].value_counts().iter_rows()}

    return {
        name: [counts(side) for side in metric.sides()[: len(metric.totals)]]
        for name, metric in plan.measured.items()
        if metric.cap
    }


def summarise(visitors: pl.DataFrame, by_category: pl.DataFrame, plan: Plan, caps: Caps) -> pl.DataFrame:
    """One day's moments."""
    visitors = counted(visitors)
    if visitors.is_empty():
        return SCHEMA.to_frame()
    day, arms = visitors["day"][0], len(plan.arms)
    visitors = visitors.with_columns(cell=pl.col("phase").cast(pl.Int64) * arms + pl.col("arm"))
    cells = visitors["cell"].to_numpy()
    size = int(cells.max()) + 1
    parts: list[tuple[str, str, Sequence[str], Moments]] = []

    def add(metric: str, dimension: str, values: pl.Series, rows: Floats, cell: Floats) -> None:
        names = values.unique().sort()
        groups = values.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64) * size + cell
        parts.append((metric, dimension, names.to_list(), Moments.grouped(rows, groups, len(names) * size)))

    for name, metric in plan.measured.items():
        rows = metric_rows(visitors, metric, caps.get(name))
        parts.append((name, WHOLE, [""], Moments.grouped(rows, cells, size)))
        if name != plan.primary:
            continue
        for dimension, values in _segments(visitors, plan).items():
            add(name, dimension, values, rows, cells)
        lines = by_category.join(visitors.select("visitor_id", "cell"), on="visitor_id")
        no_covariates = [pl.lit(0)] * (ROW_WIDTH - 2)
        rows = as_rows(lines, [*metric.sides(caps.get(name)), *no_covariates])
        add(name, CATEGORY, lines["category"], rows, lines["cell"].to_numpy())

    labels = [(metric, dimension, value) for metric, dimension, values, _ in parts for value in values]
    count = np.concatenate([moments.count for *_, moments in parts])
    label, cell = np.divmod(np.arange(len(count)), size)
    return (
        pl.DataFrame(labels, schema=SCHEMA.names()[:3], orient="row")[label]
        .with_columns(
            day=pl.lit(day),
            phase=cell // arms,
            arm=cell % arms,
            count=count,
            mean=np.concatenate([moments.mean for *_, moments in parts]),
            scatter=np.concatenate([moments.scatter for *_, moments in parts]).reshape(len(count), -1),
        )
        .filter(pl.col("count") > 0)
    )


def _segments(visitors: pl.DataFrame, plan: Plan) -> dict[str, pl.Series]:
    returning = pl.Series(["new", "returning"]).gather(visitors[RETURNING].cast(pl.Int8))
    traits = read_traits(visitors["traits"], plan.segments)
    too_many = pl.repeat(TOO_MANY, len(visitors), eager=True)
    return {
        name: values.fill_null(UNKNOWN) if values.n_unique() <= MOST_VALUES else too_many
        for name, values in traits.items()
    } | {VISITOR: returning}


def read_traits(traits: pl.Series, names: Sequence[str] | None) -> dict[str, pl.Series]:
    """The named traits, or else the commonest, from JSON objects. Most visitors repeat a few objects."""
    distinct = traits.drop_nulls().unique()
    objects = [json.loads(text) for text in distinct]
    if names is None:
        seen = Counter(name for one in objects for name in one if name not in (WHOLE, CATEGORY))
        names = sorted(seen, key=lambda name: (-seen[name], name))[:MOST_TRAITS]
    place = traits.cast(pl.Enum(distinct)).to_physical()
    return {
        name: pl.Series(name, [trait_text(one.get(name)) for one in objects], pl.String).gather(place)
        for name in names
    }


@dataclass(frozen=True)
class Summary:
    """The stored moments of a test, as dense arrays."""

    rows: pl.DataFrame
    days: list[date]
    phases: int
    arms: int

    def daily(self, metric: str) -> Moments:
        """By (day, phase, arm)."""
        return self._dense(self.rows.filter(metric=metric, dimension=WHOLE), [""])[:, 0]

    def dimensions(self) -> list[str]:
        """The product category, and each trait that makes a segment. One that spells out the arm does not."""
        values = self.rows.group_by("dimension", "value").agg(arms=pl.col("arm").n_unique())
        found = values.group_by("dimension").agg(
            usable=(pl.len() <= MOST_VALUES)
            & (pl.col("value") != TOO_MANY).all()
            & (pl.col("arms") > 1).any()
        )
        return sorted(
            set(found.filter(pl.col("usable") | (pl.col("dimension") == CATEGORY))["dimension"]) - {WHOLE}
        )

    def by_value(self, dimension: str) -> tuple[list[str], Moments]:
        """The commonest values first, and the primary metric by (day, value, phase, arm)."""
        rows = self.rows.filter(dimension=dimension)
        if dimension != CATEGORY:  # on some days nobody had the trait
            silent = self.rows.filter(dimension=WHOLE, metric=rows["metric"][0]).join(
                rows, on="day", how="anti"
            )
            rows = pl.concat([rows, silent.with_columns(value=pl.lit(UNKNOWN))])
        sizes = rows.group_by("value").agg(pl.col("count").sum())
        values = sizes.sort("count", "value", descending=[True, False])["value"].head(MOST_VALUES).to_list()
        return values, self._dense(rows.filter(pl.col("value").is_in(values)), values)

    def _dense(self, rows: pl.DataFrame, values: list[str]) -> Moments:
        dense = Moments.zeros(np.zeros((len(self.days), len(values), self.phases, self.arms)), ROW_WIDTH)
        place = (
            pl.Series(self.days, dtype=pl.Date).search_sorted(rows["day"]).to_numpy(),
            rows["value"].cast(pl.Enum(values)).to_physical().to_numpy(),
            rows["phase"].to_numpy(),
            rows["arm"].to_numpy(),
        )
        dense.count[place] = rows["count"].to_numpy()
        dense.mean[place] = rows["mean"].to_numpy().reshape(-1, ROW_WIDTH)
        dense.scatter[place] = rows["scatter"].to_numpy().reshape(-1, ROW_WIDTH, ROW_WIDTH)
        return dense
