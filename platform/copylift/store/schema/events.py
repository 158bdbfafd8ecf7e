"""Raw events, what is derived from them, and the shop's settings that say how."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from copylift.store.schema.base import metadata

MONEY = sa.Numeric(24, 6)
MOMENT = sa.DateTime(timezone=True)


def _event_columns(keyed: bool) -> list[sa.Column[Any]]:
    return [
        # Loading compares keys in the client, so both sides must order them by their bytes.
        sa.Column("event_id", sa.Text(collation="C"), primary_key=keyed, nullable=False),
        sa.Column("import_id", sa.Integer, nullable=False),
        sa.Column("occurred_at", MOMENT, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("visitor_id", sa.Text),
        sa.Column("user_id", sa.Text),
        sa.Column("product_id", sa.Text),
        sa.Column("copy_id", sa.Text),
        sa.Column("experiment", sa.Text),
        sa.Column("arm", sa.Text),
        sa.Column("probability", sa.Double),
        sa.Column("traits", sa.Text),  # a JSON object; as text, it is not parsed while loading
        sa.Column("bot", sa.Text),  # the name that gave a bot away
        sa.Column("order_id", sa.Text),  # on orders and refunds only
        sa.Column("origin", sa.Text),  # the format that reported the order or refund
        sa.Column("quantity", sa.Integer),
        sa.Column("amount", MONEY),
        sa.Column("currency", sa.Text),
    ]


# Ids stand as they were sent. An index on the visitor would double the time of a load,
# so visitors are looked for within a range of time.
events = sa.Table(
    "events",
    metadata,
    *_event_columns(keyed=True),
    sa.Index("ix_events_place", "import_id", "occurred_at", postgresql_using="brin"),
    sa.Index("ix_events_order_id", "order_id", postgresql_where=sa.text("order_id IS NOT NULL")),
)

# Events that an earlier import already held. They take its place if that import is undone.
repeated_events = sa.Table("repeated_events", metadata, *_event_columns(keyed=False))

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("import_id", sa.Integer, nullable=False, index=True),
    sa.Column("visitor_id", sa.Text, nullable=False, index=True),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("occurred_at", MOMENT, nullable=False),
)

order_aliases = sa.Table(
    "order_aliases",
    metadata,
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("order_id", sa.Text, nullable=False, index=True),
)

# Without these, the next overlapping export or query would bring an erased visitor back.
erased_ids = sa.Table(
    "erased_ids",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),  # visitor or order
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("until", MOMENT, nullable=False),
)

seen_products = sa.Table(
    "seen_products",
    metadata,
    sa.Column("seen_id", sa.Text, primary_key=True),
    sa.Column("sku", sa.Text),
    sa.Column("name", sa.Text),
    sa.Column("product_id", sa.Text),  # null until a refresh; `seen_id` where the catalog has no other
)

visitor_links = sa.Table(
    "visitor_links",
    metadata,
    sa.Column("logged_id", sa.Text, primary_key=True),
    sa.Column("visitor_id", sa.Text, nullable=False, index=True),
)

order_lines = sa.Table(
    "order_lines",
    metadata,
    sa.Column("order_id", sa.Text, primary_key=True),
    sa.Column("line", sa.Integer, primary_key=True),
    sa.Column("occurred_at", MOMENT, nullable=False, index=True),
    sa.Column("visitor_id", sa.Text),
    sa.Column("product_id", sa.Text),
    sa.Column("quantity", sa.Integer, nullable=False),
    sa.Column("amount", MONEY),
    sa.Column("currency", sa.Text),
    sa.Column("refunded_quantity", sa.Integer, nullable=False, server_default="0"),
    sa.Column("refunded_amount", MONEY, nullable=False, server_default="0"),
    # The view that is credited with the sale, if there is one.
    sa.Column("view_id", sa.Text(collation="C")),
    sa.Column("viewed_at", MOMENT),
    sa.Column("copy_id", sa.Text),
    sa.Column("experiment", sa.Text),
    sa.Column("arm", sa.Text),
    sa.Column("probability", sa.Double),
)

VIEW_KEY = ("period", "exploration_period", "product_id", "copy_id", "experiment", "arm", "probability")

view_totals = sa.Table(
    "view_totals",
    metadata,
    sa.Column("period", sa.Date, nullable=False),
    sa.Column("exploration_period", sa.Integer, nullable=False, server_default="0"),  # 0 outside any
    sa.Column("product_id", sa.Text),  # as sent, so that totals follow a product that arrives later
    sa.Column("copy_id", sa.Text),
    sa.Column("experiment", sa.Text),
    sa.Column("arm", sa.Text),
    sa.Column("probability", sa.Double),
    sa.Column("views", sa.BigInteger, nullable=False),
    sa.UniqueConstraint(*VIEW_KEY, name="view_totals_key", postgresql_nulls_not_distinct=True),
)

stale_imports = sa.Table(
    "stale_imports",
    metadata,
    sa.Column("import_id", sa.Integer, primary_key=True, autoincrement=False),
)

# The days, in UTC, of which an import holds events.
loaded_days = sa.Table(
    "loaded_days",
    metadata,
    sa.Column("import_id", sa.Integer, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True, index=True),
)

event_changes = sa.Table(
    "event_changes",
    metadata,
    sa.Column("change_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("import_ids", ARRAY(sa.Integer)),  # null where anything may have changed
    sa.Column("earliest", MOMENT),  # of the activity that changed; null where it may be of any time
)

changed_visitors = sa.Table(
    "changed_visitors",
    metadata,
    sa.Column("change_id", sa.Integer, nullable=False, index=True),
    sa.Column("visitor_id", sa.Text, nullable=False),
)

event_queries = sa.Table(
    "event_queries",
    metadata,
    sa.Column("import_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("fingerprint", sa.Text, nullable=False, index=True),
    sa.Column("position", sa.Text, nullable=False),
)

shop = sa.Table(
    "shop",
    metadata,
    sa.Column("only_row", sa.Boolean, primary_key=True, server_default=sa.true()),
    sa.Column("time_zone", sa.Text),
    sa.Column("currency", sa.Text),
    sa.Column("attribution_days", sa.Integer, nullable=False, server_default="7"),
    sa.Column("expired_before", MOMENT),
    # What the last refresh found: the commonest currency, and how far the catalog's ledger had come.
    sa.Column("usual_currency", sa.Text),
    sa.Column("catalog_mark", sa.BigInteger),
    sa.CheckConstraint("only_row", name="shop_only_row"),
)

rates = sa.Table(
    "rates",
    metadata,
    sa.Column("base", sa.Text, primary_key=True),
    sa.Column("currency", sa.Text, primary_key=True),
    sa.Column("since", sa.Date, primary_key=True),
    sa.Column("rate", sa.Numeric(24, 12), nullable=False),  # units of `base` for one of `currency`
)
