"""The events that a test's totals are made of, read in parts that fit in memory."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.events import activity
from copylift.experiments.metrics import ORDER_TOTALS, event_total
from copylift.experiments.plan import Plan
from copylift.experiments.totals import EARLY, LOOK_BACK, MOMENT, Activity, Course, needed_totals
from copylift.store.bulk import read_frame, temporary, without_nested_loops

EVENTS_AT_ONCE = 8_000_000

Condition = sa.ColumnElement[bool]
Exposed = Callable[[sa.Subquery], Condition]


def exposed_to(key: str) -> Exposed:
    return lambda events: sa.and_(
        events.c.experiment == key, sa.or_(events.c.type == "exposure", events.c.arm.is_not(None))
    )


def read_activity(
    connection: sa.Connection,
    plan: Plan,
    course: Course,
    exposed: Exposed,
    since: datetime,
    visitors: sa.SelectBase | None = None,
) -> Iterator[Activity]:
    """Events from `since` on, and what preceded the test. Each part holds all of some visitors' activity."""
    types = sorted({event_total(total)[1] for total in needed_totals(plan) if total not in ORDER_TOTALS})
    events = activity.everything(visitors)
    during = _between(events, since, course.end)
    orders = _orders(activity.order_lines(visitors), course, since)
    with without_nested_loops(connection):
        parts = (
            connection.execute(sa.select(sa.func.count()).where(during)).scalar_one() // EVENTS_AT_ONCE + 1
        )
    if visitors is None:
        visitors = sa.select(events.c.visitor_id).where(during, exposed(events))
        if parts > 1:  # or each part would look for them again
            visitors = sa.select(temporary(connection, "exposed_visitors", visitors.distinct()))
    queries = (
        _events(events, exposed(events), types).where(during),
        orders,
        _before(activity.everything(visitors), course, types, plan.fresh_since),
    )
    for part in range(parts):
        with without_nested_loops(connection):
            during_test, lines, before = [
                read_frame(connection, query.where(_in_part(query, part, parts))) for query in queries
            ]
        during_test = during_test.with_columns(
            pl.col("occurred_at").cast(MOMENT),
            pl.col("exposure").fill_null(False),
            logged_id=pl.coalesce("logged_id", "visitor_id"),
        )
        yield Activity(during_test, lines, before)


def _between(rows: sa.Subquery, start: datetime, end: datetime | None) -> Condition:
    return sa.and_(rows.c.occurred_at >= start, rows.c.occurred_at < end if end else sa.true())


def _in_part(query: sa.Select[*tuple[Any, ...]], part: int, parts: int) -> Condition:
    visitor_id = query.selected_columns.visitor_id
    if parts == 1:
        return visitor_id.is_not(None)
    return sa.func.abs(sa.func.mod(sa.func.hashtext(visitor_id), parts)) == part


def _events(events: sa.Subquery, exposure: Condition, types: list[str]) -> sa.Select[*tuple[Any, ...]]:
    # Microseconds are much quicker than timestamps to print and to parse. A double holds them exactly.
    microseconds = sa.func.date_part("epoch", events.c.occurred_at) * 1_000_000
    return sa.select(
        *events.c["visitor_id", "type", "product_id", "quantity"],
        sa.cast(microseconds, sa.BigInteger).label("occurred_at"),
        sa.cast(events.c.amount, sa.Double).label("amount"),
        sa.type_coerce(exposure, sa.Boolean).label("exposure"),
        sa.func.nullif(events.c.logged_id, events.c.visitor_id).label("logged_id"),
        sa.case((exposure, events.c.arm)).label("arm"),
        sa.case((exposure, events.c.traits)).label("traits"),
    ).where(sa.or_(events.c.type.in_(types), exposure))


def _orders(lines: sa.Subquery, course: Course, since: datetime) -> sa.Select[*tuple[Any, ...]]:
    before = _between(lines, course.start - LOOK_BACK, course.start)
    return sa.select(
        *lines.c["visitor_id", "occurred_at", "order_id", "product_id", "quantity"],
        sa.cast(lines.c.revenue, sa.Double).label("revenue"),
        sa.or_(lines.c.refunded_quantity > 0, lines.c.refunded_amount > 0).label("refunded"),
        sa.and_(lines.c.amount.is_not(None), lines.c.revenue.is_(None)).label("unconverted"),
    ).where(before | _between(lines, max(course.start, since - EARLY), course.end))


def _before(
    events: sa.Subquery, course: Course, types: list[str], fresh_since: datetime | None
) -> sa.Select[*tuple[Any, ...]]:
    recent = events.c.occurred_at >= course.start - LOOK_BACK
    explored: Condition = sa.false()
    if fresh_since:
        explored = sa.and_(events.c.probability.is_not(None), events.c.occurred_at >= fresh_since)
    earliest = min(course.start - LOOK_BACK, fresh_since or course.start)
    return (
        sa.select(
            *events.c["visitor_id", "type"],
            sa.func.count().filter(recent).label("count"),
            sa.cast(sa.func.sum(events.c.quantity).filter(recent), sa.BigInteger).label("quantity"),
            sa.cast(sa.func.sum(events.c.amount).filter(recent), sa.Double).label("amount"),
            sa.func.bool_or(explored, type_=sa.Boolean).label("explored"),
        )
        .where(_between(events, earliest, course.start), events.c.type.in_(types))
        .group_by(*events.c["visitor_id", "type"])
    )
