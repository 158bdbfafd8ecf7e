"""Events, in our own form and in Segment's."""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from copylift.access.keys import Key
from copylift.events.arrivals import Format, Receipt, Rejected, Submission
from copylift.events.formats import segment
from copylift.events.formats.live import Event, Moment, read_events
from copylift_services.api.gate import BYTES_A_REQUEST, key_in_headers
from copylift_services.api.http import (
    Reply,
    Request,
    decoded,
    encode,
    explained,
    invalid,
    json_reply,
    not_json,
)
from copylift_services.api.service import Service

MOST_EVENTS = 5_000
EVENTS_A_REQUEST = 10  # toward the rate limit
LONGEST_MESSAGE = 100_000  # Segment's own limit is 32 KB
LONGEST_AGENT = 1_000

OWN = Format("plain", read_events)
SEGMENT = Format("segment", partial(segment.read_messages, live=True))
_CALLS = ("track", "identify", "alias", "page", "screen", "group")
SEGMENT_PATHS = {
    **{f"/v1/{name}": call for call in _CALLS for name in (call, call[0])},
    **dict.fromkeys(["/v1/batch", "/v1/b", "/v1/import"]),
}


class Envelope(msgspec.Struct, forbid_unknown_fields=True):
    """`sent_at` is by the clock that stamped the events, and corrects it where the key is public."""

    events: list[Event]
    sent_at: Moment | None = None


_whole = msgspec.json.Decoder(Envelope | list[Event])
_envelope = msgspec.json.Decoder(Envelope)
_one = msgspec.json.Decoder(Event)


async def post_events(service: Service, request: Request) -> Reply:
    key = service.gate.key(request)
    body = await service.gate.body(request, key)
    try:
        sent = _whole.decode(body)
    except (ValueError, RecursionError):
        return await _one_by_one(service, request, key, body)
    batch = Envelope(sent) if isinstance(sent, list) else sent
    _count(service, request, key, batch.events, "events")
    return _reply(await _take(service, request, key, Submission(OWN, batch.events, sent_at=batch.sent_at)))


async def _one_by_one(service: Service, request: Request, key: Key, body: bytes) -> Reply:
    """For a single event, or a batch with a bad one. Python's reader gets past NaN and half a character."""
    try:
        # Figures keep their digits, of which an amount may have more than a float holds.
        sent = json.loads(body, parse_float=msgspec.Raw, parse_constant=msgspec.Raw)
        if not (isinstance(sent, dict) and "events" in sent):
            sent = {"events": sent if isinstance(sent, list) else [sent]}
        items = sent["events"]
        envelope = encode(sent | {"events": []} if isinstance(items, list) else sent)
    except (ValueError, RecursionError):
        raise not_json() from None
    sent_at = decoded(_envelope, envelope).sent_at
    _count(service, request, key, items, "events")
    return await _take_readable(service, request, key, Submission(OWN, items, sent_at=sent_at), _as_event)


def _as_event(item: Any) -> Event | str:
    try:
        return _one.decode(encode(item))
    except msgspec.ValidationError as error:
        return explained(error)[0]
    except (ValueError, RecursionError):
        return "a field holds NaN, infinity or half a character"


async def post_segment(service: Service, request: Request) -> Reply:
    key = service.gate.key(request) if key_in_headers(request) else None
    if key is None:  # it is in the body, which an address over its limit must not make us read
        service.gate.check(request)
    body = await (service.gate.body(request, key) if key else request.body())
    try:
        sent = segment.decode(body.decode())
    except (ValueError, RecursionError):
        sent = None
    given = sent.get("writeKey") if isinstance(sent, dict) else None
    key = key or service.gate.key(request, given=given if isinstance(given, str) else None)
    if not isinstance(sent, dict):
        raise invalid("The body is not a JSON object in UTF-8.", "body")
    call = SEGMENT_PATHS[request.path]
    messages = [sent | {"type": call}] if call else sent.get("batch")
    if not isinstance(messages, list):
        raise invalid("batch must be a list of messages.", "batch")
    _count(service, request, key, messages, "batch")
    sent_at = None
    with suppress(ValueError):
        sent_at = msgspec.convert(sent.get("sentAt"), Moment)
    read = partial(_as_message, shared_context=sent.get("context"))
    return await _take_readable(service, request, key, Submission(SEGMENT, messages, sent_at=sent_at), read)


def _as_message(item: Any, shared_context: Any) -> dict[str, Any] | str:
    if not isinstance(item, dict):
        return "a message must be an object"
    if isinstance(shared_context, dict) and isinstance(own := item.get("context", {}), dict):
        item["context"] = shared_context | own
    # Without either, a message would be known by its content, and every later one like it be a repeat.
    if not item.get("messageId") and not item.get("timestamp"):
        item["messageId"] = str(uuid.uuid4())
    with suppress(RecursionError):
        if len(repr(item)) <= LONGEST_MESSAGE:
            return item
    return f"a message may have {LONGEST_MESSAGE:,} characters at most"


def _count(service: Service, request: Request, key: Key, items: list[Any], field: str) -> None:
    if len(items) > MOST_EVENTS:
        raise invalid(f"{field} holds over {MOST_EVENTS:,} items. Send fewer at a time.", field)
    unpaid = len(items) // EVENTS_A_REQUEST - request.size // BYTES_A_REQUEST
    if key.scope == "public" and unpaid > 0:
        service.gate.spend(request, unpaid)


async def _take_readable(
    service: Service, request: Request, key: Key, sent: Submission, read: Callable[[Any], Any]
) -> Reply:
    """`read` gives a record or, as text, the reason why it cannot."""
    items = list(map(read, sent.records))
    rejected = [Rejected(index, item) for index, item in enumerate(items) if isinstance(item, str)]
    indices = [index for index, item in enumerate(items) if not isinstance(item, str)]
    receipt = await _take(service, request, key, replace(sent, records=[items[index] for index in indices]))
    service.metrics.count_events(0, len(rejected))
    rejected += (Rejected(indices[one.index], one.reason) for one in receipt.rejected)
    return _reply(Receipt(receipt.accepted, sorted(rejected, key=lambda one: one.index)))


async def _take(service: Service, request: Request, key: Key, submission: Submission) -> Receipt:
    if not submission.records:
        return Receipt(0, [])
    if key.scope == "public":
        agent = request.headers.get("user-agent", "")[:LONGEST_AGENT]
        submission = replace(submission, public=True, count_revenue=key.count_revenue, user_agent=agent)
    else:  # a server's clock is right, and its events may be old
        submission = replace(submission, sent_at=None)
    return await service.take(submission, request.size)


def _reply(receipt: Receipt) -> Reply:
    fields = {"accepted": receipt.accepted, "rejected": receipt.rejected}
    if receipt.accepted or not receipt.rejected:
        return json_reply(fields)
    reason = receipt.rejected[0].reason
    named = reason.split()[0].rstrip(":")
    return invalid(reason, named if named.partition("[")[0] in Event.__struct_fields__ else None).reply(
        **fields
    )
