"""Shopify's order and refund webhooks."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from copylift.events.formats import webhook
from copylift.events.formats.webhook import Delivery, Id, Quantity, Row
from copylift.events.origins import SHOPIFY_STATE
from copylift.events.rows import NAME, ORDER_ALIAS, SKU

ORDER_TOPICS = tuple(
    f"orders/{change}"
    for change in ("create", "updated", "paid", "cancelled", "fulfilled", "partially_fulfilled")
)
REFUND_TOPIC = "refunds/create"
NOT_SOLD = ("refunded", "voided", "expired")


class _Amount(msgspec.Struct):
    amount: Decimal

    def __post_init__(self) -> None:
        webhook.check_amounts(amount=self.amount)


class _Goods(msgspec.Struct, kw_only=True):
    product_id: Id | None = None
    sku: str | None = None
    title: str | None = None

    def names(self) -> Row:
        return {"product_id": self.product_id or self.sku or self.title, SKU: self.sku, NAME: self.title}


class _Line(_Goods, kw_only=True):
    id: Id
    quantity: Quantity
    price: Decimal
    discount_allocations: list[_Amount] = []

    def __post_init__(self) -> None:
        webhook.check_amounts(price=self.price)


class _RefundedLine(msgspec.Struct):
    quantity: Quantity
    subtotal: Decimal | None = None
    line_item: _Goods = msgspec.field(default_factory=_Goods)

    def __post_init__(self) -> None:
        webhook.check_amounts(subtotal=self.subtotal)


class _Adjustment(_Amount):
    kind: str | None = None


class _Transaction(msgspec.Struct):
    test: bool | None = None


class _Refund(msgspec.Struct):
    id: Id
    order_id: Id
    created_at: datetime
    refund_line_items: list[_RefundedLine] = []
    order_adjustments: list[_Adjustment] = []
    transactions: list[_Transaction] = []

    def __post_init__(self) -> None:
        webhook.check_times(created_at=self.created_at)


class _Attribute(msgspec.Struct):
    name: str | None = None
    value: Any = None


class _Order(msgspec.Struct):
    """Amounts are in the shop's currency, whichever the shopper paid in."""

    id: Id
    name: str
    created_at: datetime
    currency: str
    line_items: list[_Line]
    updated_at: datetime | None = None
    cancelled_at: datetime | None = None
    financial_status: str | None = None
    test: bool | None = None
    note_attributes: list[_Attribute] | None = None
    refunds: list[_Refund] = []

    def __post_init__(self) -> None:
        webhook.check_times(created_at=self.created_at, updated_at=self.updated_at)


def read(topic: str, body: bytes) -> Delivery:
    if topic == REFUND_TOPIC:
        refund = webhook.decode(body, _Refund)
        test, records = any(paid.test for paid in refund.transactions), _refund_records(refund)
    elif topic in ORDER_TOPICS:
        order = webhook.decode(body, _Order)
        test, records = bool(order.test), _order_records(order)
    else:
        return Delivery(ignored="this topic holds no order or refund")
    if test or not records:
        return Delivery(ignored="it is a test order" if test else "it concerns no goods")
    return Delivery(records)


def _order_records(order: _Order) -> list[list[Row]]:
    # Under its name, as in the orders export. Refunds and pixels know it by its id.
    common = {
        "timestamp": order.created_at,
        "order_id": order.name,
        ORDER_ALIAS: order.id,
        "currency": order.currency,
    }
    visitor_id = webhook.visitor_among((one.name, one.value) for one in order.note_attributes or ())
    lines = [
        common
        | line.names()
        | {
            "type": "order",
            "visitor_id": visitor_id,
            "quantity": webhook.units(line.quantity),
            "amount": _paid(line),
        }
        for line in sorted(order.line_items, key=lambda line: line.id)
    ]
    # Part of the order's state, since a payment that expired may yet be collected.
    unsold = bool(order.cancelled_at or order.financial_status in NOT_SOLD)
    rows = [*lines, common | {"type": "refund"}] if unsold else lines
    # An edit only ever adds units here: those that it removes become a refund.
    progress = [
        sum(webhook.units(line.quantity) for line in order.line_items),
        unsold,
        visitor_id is not None,
    ]
    changed_at = order.updated_at or order.created_at
    records = [webhook.versioned(f"{SHOPIFY_STATE}{order.id}", changed_at, progress, rows)] if lines else []
    return records + [record for refund in order.refunds for record in _refund_records(refund)]


def _paid(line: _Line) -> Decimal:
    """The allocations hold the order's discounts as well as the line's own."""
    discount = sum(allocation.amount for allocation in line.discount_allocations)
    return max(line.price * Decimal(line.quantity) - discount, Decimal(0))


def _refund_records(refund: _Refund) -> list[list[Row]]:
    """The same, whether the refund comes alone or within its order."""
    name = f"shopify-refund:{refund.id}"
    common = {"timestamp": refund.created_at, "order_id": refund.order_id, "type": "refund"}
    returned = [
        common
        | line.line_item.names()
        | {"event_id": name, "quantity": webhook.units(line.quantity), "amount": line.subtotal}
        for line in refund.refund_line_items
    ]
    # Money paid back beyond the returned goods and the shipping is a negative discrepancy.
    more = -sum(one.amount for one in refund.order_adjustments if one.kind == "refund_discrepancy")
    repaid = [common | {"event_id": f"{name}:money", "amount": more}] if more > 0 else []
    return [record for record in (returned, repaid) if record]
