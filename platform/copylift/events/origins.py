"""The formats that report orders, and which report stands where there are several."""

import sqlalchemy as sa

from copylift.events.rows import PART_MARK
from copylift.store.schema.events import events

SHOPIFY_WEBHOOK, WOOCOMMERCE = "shopify_webhook", "woocommerce"
WEBHOOKS = (SHOPIFY_WEBHOOK, WOOCOMMERCE)
SHOPIFY_STATE = "shopify-order:"  # begins the event ids of a whole order, as one delivery gives it
SHOPIFY_EXPORT = "shopify"  # each export restates all that was refunded so far

# Where several formats report one order, the first of these gives its lines, and its refunds.
ORIGINS = (*WEBHOOKS, SHOPIFY_EXPORT, "plain", "segment", "ga4")


def is_current(sent: sa.FromClause = events) -> sa.ColumnElement[bool]:
    """False for what a later delivery of a webhook replaced. An order's deliveries sort by their ids."""

    def restates(rows: sa.FromClause) -> sa.ColumnElement[bool]:
        # Shopify's refunds are records of their own. WooCommerce's are part of the order.
        of_order = sa.and_(rows.c.origin == SHOPIFY_WEBHOOK, rows.c.event_id.startswith(SHOPIFY_STATE))
        return sa.or_(of_order, rows.c.origin == WOOCOMMERCE)

    def delivery(rows: sa.FromClause) -> sa.ColumnElement[str]:
        return sa.func.split_part(rows.c.event_id, PART_MARK, 1)

    other = events.alias()
    latest = sa.select(sa.func.max(delivery(other))).where(
        other.c.order_id == sent.c.order_id, other.c.origin == sent.c.origin, restates(other)
    )
    return sa.case((restates(sent), delivery(sent) == latest.scalar_subquery()), else_=sa.true())
