"""Where an exploration stands, and what it has cost or earned."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import read_copy
from copylift.errors import NotReadyError
from copylift.events.explored import Sample, read_explored
from copylift.events.rollups import read_copy_totals, refreshed
from copylift.loop.round import read_records, round_key
from copylift.serving.exploration import Exploration, read_slots
from copylift.stats.off_policy import evaluate
from copylift.store.schema.loop import round_steps
from copylift.store.workspace import Workspace

MOST_VIEWS_READ = 2_000_000
"""Beyond this, estimates by visitor read a sample of the visitors."""


@dataclass(frozen=True)
class Earnings:
    """Of exploring, against showing the same visitors the live copy. A cost is negative."""

    lift: float
    interval: tuple[float, float]
    units: float
    units_interval: tuple[float, float]


@dataclass(frozen=True)
class ExplorationReport:
    round: int
    running: bool
    periods: int
    texts: int
    retired: int
    views: int
    sales: int
    earnings: Earnings | None


def report_exploration(workspace: Workspace, number: int | None = None) -> ExplorationReport:
    """Of a round, or of the latest that has explored."""
    with refreshed(workspace) as connection:
        latest = connection.scalar(sa.select(sa.func.max(round_steps.c.round)).filter_by(step="explore"))
        number = number or latest or 1
        records = read_records(connection, number)
        if "explore" not in records:
            raise NotReadyError(
                f"Round {number} has not explored. `copylift loop run` says what it waits for."
            )
        slots = read_slots(connection, round_key(number))
        periods = slots["exploration_period"].unique()
        totals = read_copy_totals(connection).filter(pl.col("exploration_period").is_in(periods.implode()))
        views, since = int(totals["views"].sum()), datetime.fromisoformat(records["explore"]["started_at"])
        if "gather" in records:  # the live copy may have changed since
            earned = records["gather"].get("earnings")
            earnings = Earnings(**earned) if earned else None
        else:
            earnings = read_earnings(connection, round_key(number), since, views)
        running = Exploration.load(connection)
    texts = slots["copy_id"].n_unique()
    return ExplorationReport(
        round=number,
        running=running is not None and running.key == round_key(number),
        periods=len(periods),
        texts=texts,
        retired=texts - slots.filter(pl.col("exploration_period") == periods.max()).height if texts else 0,
        views=views,
        sales=int(totals["sales"].sum()),
        earnings=earnings,
    )


def read_earnings(connection: sa.Connection, key: str, since: datetime, views: int) -> Earnings | None:
    """Call it within `refreshed`. `views` is about how many the exploration has had."""
    sample = Sample(since, min(1.0, MOST_VIEWS_READ / max(1, views)))
    seen = read_explored(connection, sample)
    rates = seen.group_by("product_id").agg(rpm=pl.col("sales").sum() / pl.col("views").sum())
    policy = (
        read_slots(connection, key)
        .join(rates, on="product_id")
        .with_columns(
            chosen="probability",
            live=pl.col("copy_id").is_in(read_copy(connection)["copy_id"].implode()).cast(pl.Float64),
        )
    )
    if (value := evaluate(seen, policy)) is None:
        return None
    sold = value.rpm * value.views / sample.share
    low, middle, high = (
        sold * lift / (1 + lift) for lift in (value.interval[0], value.lift, value.interval[1])
    )
    return Earnings(value.lift, value.interval, middle, (low, high))
