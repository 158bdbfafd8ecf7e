"""What the stored events add up to, and what is kept apart."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from copylift.events import activity, orders
from copylift.events.origins import WOOCOMMERCE
from copylift.events.rollups import refreshed
from copylift.events.shop import read_shop
from copylift.store.schema.catalog import products
from copylift.store.schema.events import events, order_aliases, order_lines, seen_products, visitor_links
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class Sales:
    """In one currency, net of refunds."""

    currency: str | None
    orders: int
    units: int
    amount: Decimal
    refunded: Decimal
    unattributed_units: int
    unattributed_amount: Decimal
    revenue: Decimal  # in the shop's currency
    unconverted: Decimal  # left out of `revenue` for want of a rate


@dataclass(frozen=True)
class Summary:
    views: int
    orders: int
    time_zone: str
    currency: str | None
    sales: list[Sales]
    waiting_refunds: int  # whose order has not arrived
    joined_ids: int
    bot_events: int
    unknown_products: int


def summarize(workspace: Workspace) -> Summary:
    with refreshed(workspace) as connection:

        def count(table: sa.FromClause, *conditions: sa.ColumnElement[bool]) -> int:
            return connection.execute(
                sa.select(sa.func.count()).select_from(table).where(*conditions)
            ).scalar_one()

        shop, totals = read_shop(connection), activity.totals(connection)
        aliased = events.outerjoin(order_aliases, order_aliases.c.alias == events.c.order_id)
        ordered = sa.exists().where(
            order_lines.c.order_id == sa.func.coalesce(order_aliases.c.order_id, events.c.order_id)
        )
        # WooCommerce's come with their order, or else mark one that was never paid.
        may_wait = sa.and_(events.c.type == "refund", events.c.origin != WOOCOMMERCE)
        return Summary(
            totals.views,
            totals.orders,
            shop.zone,
            shop.currency,
            _sales(connection, shop.currency),
            waiting_refunds=count(aliased, events.c.order_id.is_not(None), may_wait, ~ordered),
            joined_ids=count(visitor_links),
            bot_events=count(events, events.c.bot.is_not(None)),
            unknown_products=count(
                seen_products, ~sa.exists().where(products.c.product_id == seen_products.c.product_id)
            ),
        )


def count_unattributed(workspace: Workspace, import_id: int) -> int:
    """The lines of an import's orders that no view is credited with."""
    order_ids = sa.select(orders.with_aliases(orders.orders_in([import_id])).c.order_id)
    query = sa.select(sa.func.count()).where(
        order_lines.c.order_id.in_(order_ids), order_lines.c.view_id.is_(None)
    )
    with refreshed(workspace) as connection:
        return connection.execute(query).scalar_one()


def _sales(connection: sa.Connection, shop_currency: str | None) -> list[Sales]:
    lines = activity.order_lines().c
    currency = sa.func.coalesce(lines.currency, shop_currency).label("code")
    unattributed, total = lines.viewed_at.is_(None), sa.func.sum
    sums = [
        total(lines.quantity),
        total(lines.amount),
        total(lines.refunded_amount),
        total(lines.quantity).filter(unattributed),
        total(lines.amount).filter(unattributed),
        total(lines.revenue),
        total(lines.amount).filter(lines.revenue.is_(None)),
    ]
    query: sa.Select[*tuple[Any, ...]] = sa.select(
        currency, sa.func.count(lines.order_id.distinct()), *(sa.func.coalesce(value, 0) for value in sums)
    )
    return [Sales(*row) for row in connection.execute(query.group_by("code").order_by("code"))]
