"""Where an exploration stands, and what it has cost or earned."""

from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import read_copy
from copylift.errors import NotReadyError
from copylift.events.rollups import read_copy_totals, refreshed
from copylift.loop.gathered import Gathered, read_gathered, read_seen, sample_of
from copylift.loop.round import Records, read_records, round_key
from copylift.serving.exploration import Exploration, read_slots
from copylift.stats.off_policy import CELL, evaluate
from copylift.store.bulk import read_frame
from copylift.store.schema.loop import exploration_periods, exploration_slots, round_steps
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
        totals = read_copy_totals(connection).filter(pl.col("exploration_period") <= (periods.max() or 0))
        gathered = read_gathered(connection, records, slots, totals)
        if "gather" in records:  # the live copy may have changed since
            earned = records["gather"].get("earnings")
            earnings = Earnings(**earned) if earned else None
        else:
            earnings = read_earnings(connection, records, slots, gathered)
        running = Exploration.load(connection)
        # As they were allotted: in `slots`, a text that has since shipped stands for the shop's too.
        allotted = sa.select(*exploration_slots.c["copy_id", "period"]).join(exploration_periods)
        last_shown = (
            read_frame(connection, allotted.filter_by(key=round_key(number))).group_by("copy_id").max()
        )
    return ExplorationReport(
        round=number,
        running=running is not None and running.key == round_key(number),
        periods=len(periods),
        texts=last_shown.height,
        retired=last_shown.filter(pl.col("period") < pl.col("period").max()).height,
        views=gathered.views,
        sales=gathered.sales,
        earnings=earnings,
    )


def read_earnings(
    connection: sa.Connection, records: Records, slots: pl.DataFrame, gathered: Gathered
) -> Earnings | None:
    """Call it within `refreshed`."""
    sample = sample_of(records, gathered.since, min(1.0, MOST_VIEWS_READ / max(1, gathered.views)))
    seen = read_seen(connection, slots, sample)
    rates = seen.group_by("product_id").agg(rpm=pl.col("sales").sum() / pl.col("views").sum())
    is_live = pl.col("copy_id").is_in(read_copy(connection)["copy_id"].implode())
    # Visitors whose text was withdrawn get the live copy, and so are on neither side.
    exploring = pl.col("probability").sum().over(CELL)
    policy = slots.join(rates, on="product_id").with_columns(chosen="probability", live=is_live * exploring)
    if (value := evaluate(seen, policy)) is None:
        return None
    sold = value.rpm * value.views / sample.share
    low, middle, high = (
        sold * lift / (1 + lift) for lift in (value.interval[0], value.lift, value.interval[1])
    )
    return Earnings(value.lift, value.interval, middle, (low, high))
