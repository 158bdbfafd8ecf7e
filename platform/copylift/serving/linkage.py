"""How well the shop's recent views and orders join up."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import sqlalchemy as sa

from copylift.events import activity
from copylift.events.rollups import refreshed
from copylift.store.schema.catalog import products
from copylift.store.schema.events import order_lines, view_totals
from copylift.store.workspace import Workspace

LEAST_ORDERS = 5  # fewer may all be chance
LEAST_VIEWS = 1000
STALE = timedelta(days=3)


@dataclass(frozen=True)
class Linkage:
    since: date
    """The Monday of the week before the latest event's."""
    views: int
    views_without_copy: int
    orders: int
    orders_without_visitor: int
    orders_without_view: int
    """Of those with a visitor: no line is credited to a view."""
    orders_of_unknown_products: int
    """No line names a product of the catalog."""
    last_view: datetime | None
    last_order: datetime | None

    @property
    def share_without_visitor(self) -> float | None:
        return self.orders_without_visitor / self.orders if self.orders else None

    def fault(self) -> tuple[str, str] | None:
        """The link at which the shop's own traffic breaks off, and what to look at."""
        named = self.orders - self.orders_without_visitor
        if self.orders >= LEAST_ORDERS:
            if not named:
                return "order", (
                    "No order names a visitor, so no test can count a sale. Pass the copylift_visitor cookie "
                    "to the cart or the order."
                )
            if self.orders_of_unknown_products == self.orders:
                return "order", (
                    "No order names a product of the catalog. Import a catalog with the ids or SKUs that "
                    "orders carry."
                )
            if not self.views:
                return (
                    "view",
                    "Orders arrive, but no views. Check the script tag, and that consent reaches it.",
                )
        if named >= LEAST_ORDERS and self.orders_without_view == named:
            return "order", (
                "No order follows its visitor's view of the product. Orders must carry the same visitor id "
                "as views, and their clock must be right."
            )
        if self.views >= LEAST_VIEWS and not self.last_order:
            return (
                "order",
                "Views arrive, but no order ever has. Set up the shop's webhook, or import its orders.",
            )
        if self.last_view and self.last_order:
            if self.last_view - self.last_order > STALE:
                return "order", (
                    f"Views go on, but the last order was on {self.last_order:%F}. See whether the shop has "
                    "switched its webhook off, and import the missing orders."
                )
            if self.last_order - self.last_view > STALE:
                return (
                    "view",
                    f"Orders go on, but the last view was on {self.last_view:%F}. Check the script tag.",
                )
        return None


def read_linkage(workspace: Workspace) -> Linkage:
    with refreshed(workspace) as connection:
        now = datetime.now(UTC)
        day = (activity.latest_event(connection, until=now) or now).astimezone(UTC).date()
        since = day - timedelta(days=7 + day.weekday())  # views are totalled by the week

        shown = sa.func.sum(view_totals.c.views)
        views = sa.select(shown, shown.filter(view_totals.c.copy_id.is_(None)))
        seen = connection.execute(views.where(view_totals.c.period >= since)).one()

        lines = order_lines.c
        each = (
            sa.select(
                (sa.func.count(lines.visitor_id) > 0).label("named"),
                (sa.func.count(lines.view_id) > 0).label("credited"),
                (sa.func.count(products.c.product_id) > 0).label("known"),
            )
            .outerjoin_from(order_lines, products, products.c.product_id == lines.product_id)
            .where(lines.occurred_at >= datetime.combine(since, time(), UTC))
            .group_by(lines.order_id)
            .subquery()
            .c
        )
        kinds = (sa.true(), ~each.named, each.named & ~each.credited, ~each.known)
        sold = connection.execute(sa.select(*(sa.func.count().filter(kind) for kind in kinds))).one()
        last_order = connection.scalar(
            sa.select(sa.func.max(lines.occurred_at)).where(lines.occurred_at <= now)
        )
        last_view = activity.latest_event(connection, ["view"], now)
    return Linkage(
        since, int(seen[0] or 0), int(seen[1] or 0), sold[0], sold[1], sold[2], sold[3], last_view, last_order
    )
