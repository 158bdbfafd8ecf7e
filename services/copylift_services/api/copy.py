"""The copy for one visitor's page."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Annotated, Any

import msgspec

from copylift.catalog.fields import FIELDS, FieldName
from copylift.events.formats.live import Traits
from copylift.events.rows import ID_BYTES
from copylift_services.api import images
from copylift_services.api.http import JSON, Reply, Request, decoded, encode, invalid
from copylift_services.api.service import Service

MOST_PRODUCTS = 200


class CopyRequest(msgspec.Struct, forbid_unknown_fields=True):
    product_ids: Annotated[list[str | int], msgspec.Meta(min_length=1, max_length=MOST_PRODUCTS)]
    visitor_id: str | int | None = None
    traits: Traits | None = None
    html: bool = False
    field: FieldName = "description"
    drawn: bool = False
    """The place is meant for artwork, and is no product's photograph, so it may show a drawn image."""


class Copy(msgspec.Struct, gc=False):
    product_id: str
    text: str | None
    copy_id: str | None
    experiment: str | None
    arm: str | None
    probability: float | None
    replace: bool
    """False where the shop's own page shows this text already."""
    ticket: str | None
    """Send it with the view, or with a listing's impression."""
    html: str | msgspec.UnsetType | None = msgspec.UNSET
    image: str | msgspec.UnsetType | None = msgspec.UNSET
    """Of artwork: its path on this server."""


class CopyReply(msgspec.Struct, gc=False):
    copy: list[Copy]


_decoder = msgspec.json.Decoder(CopyRequest)


async def get_copy(service: Service, request: Request) -> Reply:
    fields = request.fields()
    named = dict(fields)
    service.gate.key(request)
    product_ids = [value for name, value in fields if name == "product_id"]
    if not 0 < len(product_ids) <= MOST_PRODUCTS:
        raise invalid(f"Give product_id from 1 to {MOST_PRODUCTS} times.", "product_id")
    if (field := named.get("field", "description")) not in FIELDS:
        raise invalid(f"field must be one of {', '.join(FIELDS)}.", "field")
    traits = {name[7:]: value for name, value in fields if name[:7] == "traits."}
    html, drawn = "html" in named and _flag(named, "html"), "drawn" in named and _flag(named, "drawn")
    return _answer(service, named.get("visitor_id", ""), product_ids, traits, html, field, drawn)


def _flag(named: Mapping[str, str], name: str) -> bool:
    if named[name] not in ("true", "false"):
        raise invalid(f"{name} must be true or false.", name)
    return named[name] == "true"


async def post_copy(service: Service, request: Request) -> Reply:
    asked = decoded(_decoder, await service.gate.body(request, service.gate.key(request)))
    visitor_id = "" if asked.visitor_id is None else str(asked.visitor_id)
    product_ids = list(map(str, asked.product_ids))
    return _answer(service, visitor_id, product_ids, asked.traits, asked.html, asked.field, asked.drawn)


def _answer(
    service: Service,
    visitor_id: str,
    product_ids: Sequence[str],
    traits: Mapping[str, Any] | None,
    html: bool,
    field: str,
    drawn: bool,
) -> Reply:
    visitor_id = visitor_id.strip()
    if len(visitor_id.encode()) > ID_BYTES:
        raise invalid(f"visitor_id is longer than {ID_BYTES} bytes.", "visitor_id")
    answers = []
    for asked, choice in zip(
        product_ids, service.storefront.answer(visitor_id, product_ids, traits, field, drawn), strict=True
    ):
        copy = Copy(asked, None, None, choice.experiment, choice.arm, choice.probability, False, None)
        if version := choice.version:
            copy.text, copy.copy_id, copy.replace = (
                version.text,
                version.copy_id,
                version.copy_id != choice.on_page,
            )
        if field == "artwork":
            copy.image = images.PREFIX + version.text if version else None
        elif html:
            copy.html = (
                (version.html if field == "description" else escape(version.text)) if version else None
            )
        if visitor_id and choice.on_page:
            copy.ticket = service.tickets.issue(
                visitor_id, choice.product_id, copy.copy_id, choice.probability, choice.experiment, choice.arm
            )
        answers.append(copy)
    return Reply(200, encode(CopyReply(answers)), JSON)
