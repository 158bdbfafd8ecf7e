"""The traffic that belongs to a round's exploration."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, is_live_of
from copylift.catalog.products import among
from copylift.events.explored import Sample, read_explored
from copylift.loop.round import Records
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, live_copy
from copylift.store.schema.events import events
from copylift.store.schema.loop import exploration_slots

SLOW_CLOCKS = 0.1
"""A larger share of views dated before their exploration began means that old dates are being replayed."""


@dataclass(frozen=True)
class Gathered:
    views: int
    sales: int
    since: datetime


def read_gathered(
    connection: sa.Connection, records: Records, slots: pl.DataFrame, totals: pl.DataFrame
) -> Gathered:
    """So far, or when the exploration ended. `totals` are those of `read_copy_totals`."""
    start = records["explore"]
    if end := records.get("gather"):
        return Gathered(end["views"], end["sales"], explored_since(records))
    since, first = explored_since(records), _first_period(slots)
    is_early = pl.col("exploration_period") < first
    # Only a text that no other exploration showed tells this one's early views from the last one's late ones.
    shown_before = sa.select(exploration_slots.c.copy_id).where(exploration_slots.c.period < first)
    listed = among(copy_versions.c.copy_id, slots["copy_id"].unique())
    new = sa.select(copy_versions.c.copy_id).where(listed, ~IS_OWN).except_(shown_before)
    of_new = totals.filter(source="exploration").join(read_frame(connection, new), on="copy_id", how="semi")
    if int(of_new.filter(is_early)["views"].sum()) <= SLOW_CLOCKS * int(of_new["views"].sum()):
        return Gathered(*explored(totals.filter(~is_early), slots), since)
    earliest = sa.select(sa.func.least(sa.func.min(events.c.occurred_at), since))
    earliest = earliest.where(events.c.probability.is_not(None), events.c.copy_id.in_(new))
    views, sales = explored(totals, slots)
    return Gathered(
        max(0, views - start["earlier_views"]),
        max(0, sales - start["earlier_sales"]),
        connection.execute(earliest).scalar_one(),
    )


def explored(totals: pl.DataFrame, slots: pl.DataFrame) -> tuple[int, int]:
    """The views and sales that any exploration gave these slots' products."""
    totals = totals.filter(source="exploration").join(slots, on="product_id", how="semi")
    return int(totals["views"].sum()), int(totals["sales"].sum())


def explored_since(records: Records) -> datetime:
    return datetime.fromisoformat(records.get("gather", {}).get("since", records["explore"]["started_at"]))


def sample_of(records: Records, since: datetime, share: float) -> Sample:
    """The same visitors throughout a round, wherever its views turn out to begin."""
    return Sample(since, share, int(datetime.fromisoformat(records["explore"]["started_at"]).timestamp()))


def read_seen(connection: sa.Connection, slots: pl.DataFrame, sample: Sample) -> pl.DataFrame:
    """The rows of `read_explored`, each under the period and the text of the slot that served it."""
    seen = read_explored(connection, sample)
    # The shop's slot shows its description of the day, so an earlier wording was that slot's too.
    rewritten = (
        sa.select(copy_versions.c.copy_id, live_copy.c.copy_id.label("live_id"))
        .join_from(copy_versions, live_copy, live_copy.c.product_id == copy_versions.c.product_id)
        .where(IS_OWN, is_live_of(), among(copy_versions.c.copy_id, seen["copy_id"].unique()))
    )
    return (
        seen.join(read_frame(connection, rewritten), on="copy_id", how="left", maintain_order="left")
        .with_columns(
            pl.col("exploration_period").clip(_first_period(slots)),
            copy_id=pl.coalesce("live_id", "copy_id"),
        )
        .drop("live_id")
    )


def _first_period(slots: pl.DataFrame) -> int:
    return int(slots.select(pl.col("exploration_period").min()).item() or 0)
