"""WooCommerce's order webhooks. Each delivery is the whole order as it then stood, with its refunds."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from copylift.events.formats import webhook
from copylift.events.formats.webhook import Delivery, Id, Quantity, Row
from copylift.events.rows import NAME, SKU

TOPICS = ("order.created", "order.updated", "order.restored")
UNPLACED = ("pending", "draft", "auto-draft", "checkout-draft", "new")
CALLED_OFF = ("cancelled", "failed", "trash")
ROUNDING = Decimal("0.01")


class _Line(msgspec.Struct):
    quantity: Quantity
    total: Decimal  # after coupons, before tax
    total_tax: Decimal = Decimal(0)
    product_id: Id | None = None  # of the parent, for a variation
    sku: str | None = None
    name: str | None = None
    parent_name: str | None = None

    def __post_init__(self) -> None:
        webhook.check_amounts(total=self.total, total_tax=self.total_tax)

    def names(self) -> Row:
        title = self.parent_name or self.name
        return {"product_id": self.product_id or self.sku or title, SKU: self.sku, NAME: title}


class _Refund(msgspec.Struct):
    total: Decimal  # negative, with tax and shipping

    def __post_init__(self) -> None:
        webhook.check_amounts(total=self.total)


class _Meta(msgspec.Struct):
    key: str | None = None
    value: Any = None


class _Order(msgspec.Struct):
    id: Id
    status: str
    currency: str
    date_created_gmt: datetime
    total: Decimal
    line_items: list[_Line]
    number: str | int | None = None
    date_modified_gmt: datetime | None = None
    date_paid_gmt: datetime | None = None
    meta_data: list[_Meta] = []
    refunds: list[_Refund] = []

    def __post_init__(self) -> None:
        webhook.check_amounts(total=self.total)
        webhook.check_times(date_created_gmt=self.date_created_gmt, date_modified_gmt=self.date_modified_gmt)


def is_ping(body: bytes) -> bool:
    """Sent, without a signature, when a webhook is saved."""
    return re.fullmatch(rb"webhook_id=[0-9]+", body) is not None


def read(topic: str, body: bytes) -> Delivery:
    if topic not in TOPICS:
        return Delivery(ignored="this topic holds no order or refund")
    order = webhook.decode(body, _Order)
    if order.status in UNPLACED or not order.line_items:
        return Delivery(ignored="the order is not placed yet, or has no goods")

    visitor_id = webhook.visitor_among((one.key, one.value) for one in order.meta_data)
    # Under the number that shoppers, files and analytics see. Plugins make it differ from the id.
    common = {
        "timestamp": order.date_created_gmt,
        "order_id": order.number or order.id,
        "currency": order.currency,
    }
    called_off = order.status in CALLED_OFF
    # A payment that never came is no order. Its refund of everything replaces any earlier delivery.
    sold = [] if called_off and not order.date_paid_gmt else order.line_items
    rows = [
        common
        | line.names()
        | {
            "type": "order",
            "visitor_id": visitor_id,
            "quantity": webhook.units(line.quantity),
            "amount": max(line.total, Decimal(0)),
        }
        for line in sold
    ]
    whole = called_off or order.status == "refunded"
    refunds = [{}] if whole else [_refunded_goods(order, abs(one.total)) for one in order.refunds]
    rows += [common | refund | {"type": "refund"} for refund in refunds]
    progress = [len(order.refunds), bool(sold), whole, visitor_id is not None]
    changed_at = order.date_modified_gmt or order.date_created_gmt
    return Delivery([webhook.versioned(f"woocommerce:{order.id}", changed_at, progress, rows)])


def _refunded_goods(order: _Order, repaid: Decimal) -> Row:
    """The webhook names no goods. A sum that is what some units of just one line cost is their return."""
    returns = []
    for line in order.line_items:
        count, cost = webhook.units(line.quantity), line.total + line.total_tax
        returned = round(repaid * count / cost) if cost >= ROUNDING else 0
        if 0 < returned <= count and abs(cost * returned / count - repaid) <= ROUNDING:
            returns.append(line.names() | {"quantity": returned, "amount": line.total * returned / count})
    if len(returns) == 1:
        return returns[0]
    goods = sum(line.total for line in order.line_items)
    return {"amount": repaid * goods / order.total if order.total >= ROUNDING else repaid}
