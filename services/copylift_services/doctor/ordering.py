"""The test visitor's order, sent the way that the shop sends its own."""

import json
import secrets
from datetime import datetime
from typing import Any

from copylift.events.formats.webhook import signature
from copylift.serving.probe import Visit
from copylift.settings import Settings
from copylift_services.api.webhooks import SHOPIFY, WOO
from copylift_services.doctor.calls import call, call_with_new_key

NO_CURRENCY = "XTS"  # reserved for tests


def send_order(settings: Settings, url: str, secret_key: str, visit: Visit, at: datetime) -> str:
    """Returns the way that it went."""
    number = 10**17 + secrets.randbelow(10**17)  # beyond any shop's
    for sender, topic, order in ((SHOPIFY, "orders/create", _shopify), (WOO, "order.updated", _woocommerce)):
        if secret := sender.secret(settings):
            body = json.dumps(order(visit, number, at.isoformat())).encode()
            headers = {sender.signature_header: signature(body, secret), sender.topic_header: topic}
            call(url + sender.path, body, headers).expect("accepted")
            return f"as a signed {sender.name} webhook"
    event = {
        "event_id": f"{visit.visitor_id}-order",
        "timestamp": at.isoformat(),
        "type": "order",
        "visitor_id": visit.visitor_id,
        "product_id": visit.product_id,
        "order_id": str(number),
    }
    headers = {"Authorization": f"Bearer {secret_key}"}
    call_with_new_key(f"{url}/v1/events", json.dumps(event).encode(), headers).expect("accepted")
    return "with a secret key"


def _shopify(visit: Visit, number: int, at: str) -> dict[str, Any]:
    return {
        "id": number,
        "name": f"#{number}",
        "created_at": at,
        "currency": NO_CURRENCY,
        "note_attributes": [{"name": "__copylift_visitor", "value": visit.visitor_id}],
        "line_items": [{"id": 1, "sku": visit.product_id, "quantity": 1, "price": "0"}],
    }


def _woocommerce(visit: Visit, number: int, at: str) -> dict[str, Any]:
    return {
        "id": number,
        "status": "processing",
        "date_created_gmt": at,
        "currency": NO_CURRENCY,
        "total": "0",
        "meta_data": [{"key": "_copylift_visitor", "value": visit.visitor_id}],
        "line_items": [{"sku": visit.product_id, "quantity": 1, "total": "0"}],
    }
