"""Exploration: a share of visitors see one of a product's candidates, with a period's fixed probabilities."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW, is_live_of
from copylift.events.rollups import recounting_explored
from copylift.store.bulk import copy_in, read_frame
from copylift.store.schema.catalog import copy_versions, live_copy
from copylift.store.schema.loop import exploration_periods as periods
from copylift.store.schema.loop import exploration_slots as slots
from copylift.store.schema.loop import explorations


@dataclass(frozen=True)
class Exploration:
    """An exploration in one of its periods, which are numbered across all explorations."""

    key: str
    share: float
    period: int
    period_started_at: datetime

    @classmethod
    def load(cls, connection: sa.Connection) -> Self | None:
        """The one that is running, in its latest period."""
        query = (
            sa.select(*explorations.c["key", "share"], *periods.c["period", "started_at"])
            .join_from(explorations, periods)
            .where(explorations.c.ended_at.is_(None))
        )
        row = connection.execute(query.order_by(periods.c.period.desc()).limit(1)).first()
        return cls(*row) if row else None

    @property
    def share_seed(self) -> str:
        return f"{self.key} share"

    @property
    def pick_seed(self) -> str:
        """New in each period, so that what a visitor saw before says nothing of what they get now."""
        return f"{self.key} period {self.period}"

    def slots(self) -> sa.Select[*tuple[Any, ...]]:
        """`product_id, copy_id, probability`. A product's probabilities are whole buckets, and sum to 1."""
        return sa.select(*slots.c["product_id", "copy_id", "probability"]).filter_by(period=self.period)


def start_exploration(
    connection: sa.Connection, key: str, allotted: pl.DataFrame, share: float, at: datetime
) -> None:
    connection.execute(explorations.insert().values(key=key, share=share, started_at=at))
    open_period(connection, key, allotted, at)


def open_period(connection: sa.Connection, key: str, allotted: pl.DataFrame, at: datetime) -> None:
    """`allotted` has `product_id, copy_id, probability`."""
    latest = sa.select(sa.func.max(periods.c.period), sa.func.max(periods.c.started_at))
    with recounting_explored(connection, at):
        number, started_at = connection.execute(latest).one()
        period = (number or 0) + 1
        connection.execute(
            periods.insert().values(period=period, key=key, started_at=max(at, started_at or at))
        )
    copy_in(connection, slots, allotted.select("product_id", "copy_id", "probability", period=pl.lit(period)))


def end_exploration(connection: sa.Connection, key: str, at: datetime) -> None:
    connection.execute(explorations.update().filter_by(key=key, ended_at=None).values(ended_at=at))


def read_slots(connection: sa.Connection, key: str) -> pl.DataFrame:
    """`exploration_period, product_id, copy_id, probability` of all of an exploration's periods.

    As in the storefront, the shop's own text has given way to whatever is live, and a withdrawn one is gone.
    """
    shown = sa.case((copy_versions.c.origin == "shop", live_copy.c.copy_id), else_=slots.c.copy_id)
    query = (
        sa.select(
            slots.c.period.label("exploration_period"),
            slots.c.product_id,
            shown.label("copy_id"),
            slots.c.probability,
        )
        .join_from(slots, periods)
        .join(copy_versions, copy_versions.c.copy_id == slots.c.copy_id)
        .outerjoin(live_copy, (live_copy.c.product_id == slots.c.product_id) & is_live_of())
        .where(periods.c.key == key, MAY_SHOW, shown.is_not(None))
    )
    return read_frame(connection, query.order_by(*slots.c["period", "product_id", "copy_id"]))
