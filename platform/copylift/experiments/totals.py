"""From events to one row a visitor: when they entered a test, and their totals in and before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from copylift.experiments.metrics import BEFORE, ORDER_TOTALS, RETURNING, event_total
from copylift.experiments.plan import Plan

LOOK_BACK = timedelta(days=28)
EARLY = timedelta(days=1)
"""An order this shortly before its visitor's first exposure suggests that exposures are logged late."""
MOMENT = pl.Datetime("us", "UTC")


@dataclass(frozen=True)
class Course:
    """A test's times. Days are the shop's calendar days, whoever reads them and however long they last."""

    phase_starts: Sequence[datetime]
    end: datetime | None
    window: timedelta
    zone: str

    @property
    def start(self) -> datetime:
        return self.phase_starts[0]

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.zone)).date()

    def dawn(self, day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(self.zone)).astimezone(UTC)

    def closes_at(self, day: date) -> datetime:
        """When the window of the day's last new visitor closes."""
        return self.dawn(day + timedelta(days=1)) + self.window


@dataclass(frozen=True)
class Activity:
    events: pl.DataFrame
    """`visitor_id, occurred_at, type, product_id, quantity, amount, exposure, logged_id, arm, traits`."""
    orders: pl.DataFrame
    """`visitor_id, occurred_at, order_id, product_id, quantity, revenue, refunded, unconverted`."""
    before: pl.DataFrame
    """Events before the start, added up: `visitor_id, type, count, quantity, amount, explored`."""


def needed_totals(plan: Plan) -> list[str]:
    return sorted({"views", "orders"}.union(*(metric.totals for metric in plan.measured.values())))


def enter(events: pl.DataFrame, course: Course) -> pl.DataFrame:
    """Each visitor's first exposure, which settles their day, phase and arm for good."""
    first = (
        events.filter("exposure")
        .sort("occurred_at", "arm", "logged_id", "traits", nulls_last=True)
        .unique("visitor_id", keep="first", maintain_order=True)
    )
    starts = pl.Series(course.phase_starts, dtype=MOMENT)
    ends = pl.Series([*course.phase_starts[1:], course.end], dtype=MOMENT)
    phase = starts.search_sorted(first["occurred_at"], side="right") - 1
    return first.select(
        "visitor_id",
        "logged_id",
        "arm",
        "traits",
        exposed_at="occurred_at",
        day=pl.col("occurred_at").dt.convert_time_zone(course.zone).dt.date(),
        phase=phase.cast(pl.Int16),
        # After a change of weights some visitors see another arm. Outcomes stop there in every arm alike.
        closes_at=pl.min_horizontal(pl.col("occurred_at") + course.window, ends.gather(phase)),
    )


def add_up(
    visitors: pl.DataFrame, activity: Activity, course: Course, plan: Plan, categories: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The entered visitors with their totals, and the primary metric's totals by product category."""
    visitors = visitors.with_row_index("row")
    windows = visitors.lazy().select(
        "visitor_id", "row", "exposed_at", "closes_at", first_arm="arm", first_id="logged_id"
    )
    events = activity.events.lazy().join(windows, on="visitor_id").with_columns(count=1)
    orders = activity.orders.lazy().join(windows, on="visitor_id")
    before = activity.before.lazy().join(windows, on="visitor_id")
    at = pl.col("occurred_at")
    inside = at.is_between("exposed_at", "closes_at", closed="left")
    early = at.is_between(pl.col("exposed_at") - EARLY, "exposed_at", closed="left")
    events, counted = events.filter(inside).collect().lazy(), orders.filter(inside).collect().lazy()

    totals = needed_totals(plan)
    other_arm = events.filter("exposure", pl.col("arm") != pl.col("first_arm"))
    parts = pl.collect_all(
        [
            *_sums(events, counted, totals, ["row"]),
            *_sums(before, orders.filter(at < course.start), totals, ["row"], BEFORE),
            _count(other_arm, "mixed", "first_arm"),
            _count(other_arm.filter(pl.col("logged_id") == pl.col("first_id")), "strayed", "first_arm"),
            _count(before.filter("explored"), "explored", "row"),
            _count(counted.filter("unconverted"), "unconverted_orders", "order_id"),
            _count(orders.filter(at >= course.start, early), "early_orders", "order_id"),
        ]
    )
    rows = visitors.with_columns(
        pl.zeros(len(visitors), eager=True).scatter(part["row"], part[name].cast(pl.Float64)).alias(name)
        for part in parts
        for name in part.columns[1:]
    )
    returning = pl.any_horizontal(pl.col(BEFORE + total) != 0 for total in totals)
    rows = rows.with_columns(returning.cast(pl.Float64).alias(RETURNING))

    own = list(dict.fromkeys(plan.measured[plan.primary].totals))
    events, counted = (lines.join(categories.lazy(), on="product_id") for lines in (events, counted))
    by_category = (
        pl.concat(_sums(events, counted, own, ["row", "category"]), how="diagonal")
        .group_by("row", "category")
        .agg(pl.col(own).sum().cast(pl.Float64))
        .collect()
    )
    return (
        rows.drop("row", "logged_id", "exposed_at", "closes_at"),
        by_category.with_columns(visitors["visitor_id", "day"][by_category["row"]]).drop("row"),
    )


def _sums(
    events: pl.LazyFrame, orders: pl.LazyFrame, totals: list[str], by: list[str], prefix: str = ""
) -> list[pl.LazyFrame]:
    of_orders = {
        "orders": pl.col("order_id").n_unique(),
        "units": pl.col("quantity").sum(),
        "revenue": pl.col("revenue").sum(),
        "refunded_orders": pl.col("order_id").filter("refunded").n_unique(),
    }
    sums = [
        orders.group_by(by).agg(of_orders[name].alias(prefix + name) for name in totals if name in of_orders)
    ]
    for name in totals:
        if name not in ORDER_TOTALS:
            measure, event = event_total(name)
            of_type = events.filter(pl.col("type") == event)
            sums.append(of_type.group_by(by).agg(pl.col(measure).sum().alias(prefix + name)))
    return sums


def _count(lines: pl.LazyFrame, name: str, distinct: str) -> pl.LazyFrame:
    return lines.select("row", pl.col(distinct).alias(name)).unique().group_by("row").len(name)
