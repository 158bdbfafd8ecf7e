"""Exploration's traffic visitor by visitor, for estimates that need the visitor as their unit."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from copylift.events import activity
from copylift.events.rollups import ROLLED_UP, exploration_period, week
from copylift.store.bulk import read_frame

PLACES = 2**20


@dataclass(frozen=True)
class Sample:
    """A share of the visitors, with what they explored from some time on. A smaller share is part of it."""

    since: datetime
    share: float
    seed: int = 0

    def holds(self, visitor_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        place = sa.func.hashtextextended(visitor_id, self.seed).op("&")(PLACES - 1)
        return place < int(self.share * PLACES)


def read_explored(connection: sa.Connection, sample: Sample, wholesale: bool = True) -> pl.DataFrame:
    """`visitor_id, product_id, copy_id, period, exploration_period, probability, views, sales, revenue`.

    Call it within `refreshed`, and the rows are part of what `read_copy_totals` adds up.
    """
    shown = activity.counted_events().filter(ROLLED_UP).subquery().c
    lines = activity.order_lines()
    sold = (lines if wholesale else activity.without_wholesale(lines)).c
    key = ("visitor_id", "product_id", "copy_id", "probability")
    nothing = sa.literal(0)
    views = sa.select(
        *shown[key],
        shown.occurred_at.label("at"),
        sa.literal(1).label("views"),
        nothing.label("sales"),
        nothing.label("revenue"),
    ).where(shown.type == "view")
    sales = sa.select(*sold[key], sold.viewed_at, nothing, sold.quantity, sold.revenue)
    both = sa.union_all(views, sales).subquery().c
    by = [
        *both[key],
        week(both.at).label("period"),
        exploration_period(connection, both.at, both.probability).label("exploration_period"),
    ]
    query = sa.select(
        *by,
        *(sa.cast(sa.func.sum(both[name]), sa.BigInteger).label(name) for name in ("views", "sales")),
        sa.cast(sa.func.coalesce(sa.func.sum(both.revenue), 0), sa.Double).label("revenue"),
    ).where(both.at >= sample.since, both.probability.is_not(None), sample.holds(both.visitor_id))
    return read_frame(connection, query.group_by(*by)).drop_nulls(["product_id", "copy_id"])
