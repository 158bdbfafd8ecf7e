"""Webhook payloads in the shapes that Shopify and WooCommerce document."""

SHOPIFY_ID = 5_000_000_001
MUG = {"product_id": 71, "variant_id": 711, "sku": "MUG-1", "title": "Mug"}
CAP = {"product_id": 72, "variant_id": 721, "sku": "", "title": "Cap"}


def shopify_line(number, goods, quantity, price, *discounts):
    allocations = [{"amount": amount, "discount_application_index": 0} for amount in discounts]
    return goods | {"id": number, "quantity": quantity, "price": price, "discount_allocations": allocations}


def shopify_order(visitor="ann", **more):
    return {
        "id": SHOPIFY_ID,
        "name": "#1001",
        "email": "shopper@example.com",
        "created_at": "2025-03-03T02:00:00+01:00",
        "updated_at": "2025-03-03T02:00:01+01:00",
        "cancelled_at": None,
        "currency": "EUR",
        "presentment_currency": "USD",
        "financial_status": "paid",
        "test": False,
        "subtotal_price": "45.00",
        "total_price": "59.00",
        "note_attributes": [{"name": "__copylift_visitor", "value": visitor}] if visitor else [],
        "line_items": [
            shopify_line(1, MUG, 2, "20.00", "3.00", "1.00"),
            shopify_line(2, CAP, 1, "10.00", "1.00"),
        ],
        "refunds": [],
    } | more


def shopify_refund(number, *returned, **adjustments):
    """`returned` has (goods, quantity, subtotal)."""
    return {
        "id": number,
        "order_id": SHOPIFY_ID,
        "created_at": "2025-03-05T10:00:00+01:00",
        "refund_line_items": [
            {"id": 9, "quantity": quantity, "subtotal": subtotal, "total_tax": 1.5, "line_item": goods}
            for goods, quantity, subtotal in returned
        ],
        "order_adjustments": [{"kind": kind, "amount": amount} for kind, amount in adjustments.items()],
        "transactions": [{"kind": "refund", "amount": "99.00", "currency": "USD", "test": False}],
    }


def woo_order(status="processing", minute=0, refunds=(), paid=True, visitor="ann", **more):
    mug = {"product_id": 71, "variation_id": 711, "sku": "MUG-1", "name": "Mug - Blue", "parent_name": "Mug"}
    cap = {"product_id": 72, "variation_id": 0, "sku": "", "name": "Cap", "parent_name": None}
    return {
        "id": 480,
        "number": "1001",
        "status": status,
        "currency": "EUR",
        "date_created": "2025-03-03T02:00:00",
        "date_created_gmt": "2025-03-03T01:00:00",
        "date_modified_gmt": f"2025-03-03T01:{minute:02}:00",
        "date_paid_gmt": "2025-03-03T01:00:00" if paid else None,
        "total": "60.00",
        "shipping_total": "6.00",
        "customer_user_agent": "Mozilla/5.0",
        "meta_data": [
            {"id": 1, "key": "_tracking", "value": {"nested": [1]}},
            {"id": 2, "key": "_copylift_visitor", "value": visitor},
        ],
        "line_items": [
            mug | {"id": 1, "quantity": 2, "subtotal": "40.00", "total": "36.00", "total_tax": "7.20"},
            cap | {"id": 2, "quantity": 1, "subtotal": "10.00", "total": "9.00", "total_tax": "1.80"},
        ],
        "refunds": [{"id": 500 + place, "reason": "", "total": total} for place, total in enumerate(refunds)],
    } | more
