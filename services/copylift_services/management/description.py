"""The workers' own endpoints in the OpenAPI description, from the types that they decode and encode."""

from typing import Any

import msgspec

from copylift.catalog.fields import FIELDS
from copylift.events.arrivals import Receipt
from copylift.events.formats import shopify_webhook, woocommerce
from copylift.events.formats.live import Event
from copylift_services.api import flags, images, script
from copylift_services.api.copy import MOST_PRODUCTS, CopyReply, CopyRequest
from copylift_services.api.events import MOST_EVENTS, SEGMENT_PATHS, Envelope
from copylift_services.api.http import Problem
from copylift_services.api.webhooks import SHOPIFY, WOO, Acknowledgement

Json = dict[str, Any]

_TYPES = (
    *(CopyRequest, CopyReply, Event, Envelope, Receipt),
    *(flags.Evaluate, flags.Evaluation, Acknowledgement, Problem),
)
_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer", "description": "A key from `copylift keys create`."},
    "query": {"type": "apiKey", "in": "query", "name": "key", "description": "For public keys only."},
    "basic": {"type": "http", "scheme": "basic", "description": "The key as the user, as Segment sends it."},
}
_TEXT, _OBJECT = {"type": "string"}, {"type": "object"}
_MESSAGE = {
    "type": "object",
    "properties": dict.fromkeys(["type", "event", "messageId", "anonymousId", "userId", "timestamp"], _TEXT)
    | dict.fromkeys(["properties", "context", "traits"], _OBJECT),
}


def complete(description: Json) -> None:
    """Add them to FastAPI's description of the management routes, and give all the same errors."""
    for operations in description["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= _refusals()
            operation["security"] = [{"bearer": []}]
    description["paths"] = _storefront() | _stock_clients() | _webhooks() | description["paths"] | _health()
    components = description["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["schemas"] |= msgspec.json.schema_components(_TYPES, ref_template=_place("{name}"))[1]
    components["securitySchemes"] = _SCHEMES


def _storefront() -> Json:
    tag, keys, copy = "Storefront", ("bearer", "query"), _json(_named(CopyReply))
    products = {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": MOST_PRODUCTS}
    query = [
        _parameter("product_id", "query", products),
        _parameter("visitor_id", "query", _TEXT, required=False),
        _parameter("html", "query", {"type": "boolean"}, required=False),
        _parameter("field", "query", {"type": "string", "enum": list(FIELDS)}, required=False),
        _parameter("drawn", "query", {"type": "boolean"}, required=False),
    ]
    events = {"anyOf": [_named(Event), _list(_named(Event)), _named(Envelope)]}
    digest = _parameter("hash", "path", _TEXT | {"pattern": "^[0-9a-f]{64}$"})
    size = _parameter("size", "query", _TEXT | {"enum": list(images.SIZES)}, required=False)
    pictures: Json = {"image/jpeg": {}, "image/png": {}}
    summary = "A visitor's copy for some products. Give traits as traits.NAME=VALUE"
    return {
        "/v1/copy": {
            "get": _operation(tag, summary, copy, keys, parameters=query),
            "post": _operation(tag, "The same, asked in a body", copy, keys, _named(CopyRequest)),
        },
        "/v1/events": {
            "post": _operation(tag, "Store one event or many", _json(_named(Receipt)), keys, events)
        },
        images.PREFIX + "{hash}": {
            "get": _operation(
                tag, "An image, which never changes", pictures, parameters=[digest, size], cached=True
            )
        },
        script.PATH: {"get": _operation(tag, "The browser script", {"text/javascript": {}}, cached=True)},
    }


def _stock_clients() -> Json:
    tag, key, context = "Stock clients", [_parameter("key", "path", _TEXT)], _named(flags.Evaluate)
    one = _named(flags.Evaluation)
    every = _json({"type": "object", "properties": {"flags": {"type": "array", "items": one}}})
    batch = {"type": "object", "required": ["batch"], "properties": {"batch": _list(_MESSAGE)}}
    features = "GrowthBook's features, for a public key"
    paths = {
        flags.FEATURES + "{key}": {
            "get": _operation(tag, features, _json(_OBJECT), parameters=key, cached=True)
        },
        flags.OFREP: {"post": _operation(tag, "OFREP: every flag", every, ("bearer",), context, cached=True)},
        flags.OFREP + "/{key}": {
            "post": _operation(tag, "OFREP: one flag", _json(one), ("bearer",), context, key)
        },
    }
    for call in sorted({call or "batch" for call in SEGMENT_PATHS.values()}):
        body, receipt = batch if call == "batch" else _MESSAGE, _json(_named(Receipt))
        paths[f"/v1/{call}"] = {
            "post": _operation(tag, f"Segment: {call}", receipt, ("basic", "bearer"), body)
        }
    return paths


def _webhooks() -> Json:
    topics = {SHOPIFY: [*shopify_webhook.ORDER_TOPICS, shopify_webhook.REFUND_TOPIC], WOO: woocommerce.TOPICS}
    paths = {}
    for sender, known in topics.items():
        headers = [
            _parameter(sender.topic_header, "header", _TEXT | {"examples": list(known)}),
            _parameter(sender.signature_header, "header", _TEXT),
        ]
        summary, answer = f"Orders and refunds from {sender.name}", _json(_named(Acknowledgement))
        paths[sender.path] = {"post": _operation("Webhooks", summary, answer, (), _OBJECT, headers)}
    return paths


def _health() -> Json:
    return {
        "/healthz": {"get": _operation("Health", "Whether copy is served", _json(_OBJECT))},
        "/readyz": {"get": _operation("Health", "Whether events are taken too", _json(_OBJECT))},
        "/metrics": {"get": _operation("Health", "For Prometheus", {"text/plain": {}}, ("bearer",))},
    }


def _operation(
    tag: str,
    summary: str,
    answer: Json,
    keys: tuple[str, ...] = (),
    body: Json | None = None,
    parameters: list[Json] | None = None,
    cached: bool = False,
) -> Json:
    responses: Json = {"200": {"description": "Done", "content": answer}}
    if cached:
        responses["304"] = {"description": "Unchanged since the ETag in If-None-Match"}
    return {
        "tags": [tag],
        "summary": summary,
        "security": [{scheme: []} for scheme in keys],
        "parameters": parameters or [],
        "responses": responses | _refusals(),
    } | ({"requestBody": {"required": True, "content": _json(body)}} if body else {})


def _refusals() -> Json:
    meanings = {"4XX": "The message names the fault. Retry a 429", "503": "Retry after Retry-After"}
    return {
        status: {"description": said, "content": _json(_named(Problem))} for status, said in meanings.items()
    }


def _parameter(name: str, place: str, schema: Json, required: bool = True) -> Json:
    return {"name": name, "in": place, "schema": schema, "required": required}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items, "maxItems": MOST_EVENTS}


def _named(kind: type) -> Json:
    return {"$ref": _place(kind.__name__)}


def _place(name: str) -> str:
    return f"#/components/schemas/{name}"
