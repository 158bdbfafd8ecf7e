"""What visitors did, as queries to build on: ids joined, products resolved, bots left out.

`visitors` is a query of joined ids. Only time is indexed, so filter on `occurred_at` as well.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from copylift.events.origins import is_current
from copylift.events.shop import COUNTED_CURRENCY
from copylift.store.schema import events as tables
from copylift.store.schema.events import (
    MONEY,
    events,
    order_aliases,
    rates,
    seen_products,
    shop,
    visitor_links,
)

Visitors = sa.SelectBase | None

WHOLESALE, ENOUGH_ORDERS = 3, 3
"""The multiple of a product's median quantity. With fewer orders than this, the shop's median stands in."""


@dataclass(frozen=True)
class Totals:
    views: int
    orders: int


def resolved(rows: sa.FromClause, seen_id: sa.ColumnElement[Any]) -> tuple[sa.Join, sa.Label[Any]]:
    """The rows joined to their products, and the product's id."""
    known = sa.and_(seen_products.c.seen_id == seen_id, seen_products.c.product_id != seen_products.c.seen_id)
    product_id = sa.func.coalesce(seen_products.c.product_id, seen_id)
    return rows.outerjoin(seen_products, known), product_id.label("product_id")


def counted_events(visitors: Visitors = None, events: sa.FromClause = events) -> sa.Select[*tuple[Any, ...]]:
    """Events of every type. Orders stand here as they were sent: count them by `order_lines`."""
    sender = sa.func.coalesce(events.c.user_id, events.c.visitor_id)
    visitor_id = sa.func.coalesce(visitor_links.c.visitor_id, sender)
    linked = events.outerjoin(visitor_links, visitor_links.c.logged_id == sender)
    rows, product_id = resolved(linked, events.c.product_id)
    query = (
        sa.select(
            visitor_id.label("visitor_id"),
            events.c.visitor_id.label("logged_id"),
            product_id,
            *events.c["event_id", "occurred_at", "type", "copy_id", "probability", "experiment", "arm"],
            *events.c["quantity", "amount"],
            sa.func.jsonb_strip_nulls(sa.cast(events.c.traits, JSONB), type_=JSONB).label("traits"),
        )
        .select_from(rows)
        .where(events.c.bot.is_(None))
    )
    return query if visitors is None else query.where(visitor_id.in_(visitors))


def everything(visitors: Visitors = None) -> sa.Subquery:
    """All but orders and refunds."""
    return counted_events(visitors).where(events.c.order_id.is_(None)).subquery()


def views(visitors: Visitors = None) -> sa.Subquery:
    return counted_events(visitors).where(events.c.type == "view").subquery()


def exposures(visitors: Visitors = None) -> sa.Subquery:
    """Every time that a visitor met an experiment: an exposure, or another event that names its arm."""
    exposed = sa.or_(events.c.type == "exposure", events.c.arm.is_not(None))
    query = counted_events(visitors).where(
        events.c.order_id.is_(None), events.c.experiment.is_not(None), exposed
    )
    return query.subquery()


def named(visitors: Visitors = None) -> sa.Subquery:
    """Impressions, and events of the shop's own naming."""
    others = events.c.type.not_in(["view", "exposure", "order", "refund"])
    return counted_events(visitors).where(others).subquery()


def order_lines(visitors: Visitors = None) -> sa.Subquery:
    """As of the last refresh, net of refunds. `revenue` is in the shop's currency, or null without a rate."""
    lines = tables.order_lines.c
    base = sa.select(COUNTED_CURRENCY).scalar_subquery()
    zone = sa.select(sa.func.coalesce(shop.c.time_zone, "UTC")).scalar_subquery()
    day = sa.cast(sa.func.timezone(zone, lines.occurred_at), sa.Date)
    given = (
        sa.select(rates.c.rate)
        .where(rates.c.base == base, rates.c.currency == lines.currency, rates.c.since <= day)
        .order_by(rates.c.since.desc())
        .limit(1)
    )
    rate = sa.case((lines.currency != base, given.scalar_subquery()), else_=1)
    amount = lines.amount - lines.refunded_amount
    query = sa.select(
        *lines["order_id", "visitor_id", "occurred_at", "product_id"],
        (lines.quantity - lines.refunded_quantity).label("quantity"),
        sa.type_coerce(amount, MONEY).label("amount"),
        *lines["refunded_quantity", "refunded_amount", "currency"],
        sa.cast(amount * rate, MONEY).label("revenue"),
        sa.cast(lines.refunded_amount * rate, MONEY).label("refunded_revenue"),
        *lines["viewed_at", "copy_id", "probability", "experiment", "arm"],
    )
    return (query if visitors is None else query.where(lines.visitor_id.in_(visitors))).subquery()


def without_wholesale(lines: sa.Subquery) -> sa.Subquery:
    """The same lines, where an order has no more of a product than a few times what is usually bought.

    One buyer of a pallet says no more for a text than a keen shopper does.
    """
    sold = tables.order_lines.c
    median = sa.func.percentile_disc(0.5).within_group(sold.quantity)
    usual = (
        sa.select(sold.product_id, median.label("quantity"))
        .group_by(sold.product_id)
        .having(sa.func.count(sold.order_id.distinct()) >= ENOUGH_ORDERS)
        .subquery()
    )
    most = WHOLESALE * sa.func.coalesce(usual.c.quantity, sa.select(median).scalar_subquery())
    bought = sa.func.sum(lines.c.quantity).over(partition_by=lines.c["order_id", "product_id"])
    share = sa.case((bought > most, sa.cast(most, sa.Numeric) / bought), else_=1)
    scaled = (
        (cells * share).label(cells.name) if cells.name in ("quantity", "revenue") else cells
        for cells in lines.c
    )
    return (
        sa.select(*scaled).outerjoin_from(lines, usual, usual.c.product_id == lines.c.product_id).subquery()
    )


def latest_event(
    connection: sa.Connection, types: Collection[str] | None = None, until: datetime | None = None
) -> datetime | None:
    query = sa.select(sa.func.max(events.c.occurred_at)).where(events.c.bot.is_(None))
    if types is not None:
        query = query.where(events.c.type.in_(list(types)))
    if until is not None:
        query = query.where(events.c.occurred_at <= until)
    # The answer is nearly always in the last days that were loaded, which the index can find.
    last_day = sa.select(sa.func.max(tables.loaded_days.c.day))
    if until is not None:
        last_day = last_day.where(tables.loaded_days.c.day <= until)
    if (day := connection.scalar(last_day)) is None:
        return None
    recent: datetime | None = connection.scalar(query.where(events.c.occurred_at >= day - timedelta(days=1)))
    return recent or connection.scalar(query)


def latest_view(connection: sa.Connection) -> datetime | None:
    return latest_event(connection, ["view"])


def totals(connection: sa.Connection) -> Totals:
    """Views, expired ones too, and orders, whether refreshed or not."""
    stale = sa.func.array(sa.select(tables.stale_imports.c.import_id).scalar_subquery())
    counted = events.c.bot.is_(None)
    fresh = sa.select(sa.func.count()).where(
        events.c.import_id == sa.any_(stale), events.c.type == "view", counted
    )
    rolled_up = sa.select(sa.func.coalesce(sa.func.sum(tables.view_totals.c.views), 0))
    orders = (
        sa.select(sa.func.count(sa.func.coalesce(order_aliases.c.order_id, events.c.order_id).distinct()))
        .select_from(events.outerjoin(order_aliases, order_aliases.c.alias == events.c.order_id))
        .where(events.c.order_id.is_not(None), events.c.type == "order", counted, is_current())
    )
    query = sa.select(fresh.scalar_subquery() + rolled_up.scalar_subquery(), orders.scalar_subquery())
    return Totals(*map(int, connection.execute(query).one()))
