"""What the shops' webhooks share: signatures, and turning a delivery into rows of the plain table."""

import base64
import hashlib
import hmac
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, TypeVar

import msgspec
import polars as pl

from copylift.errors import InputError
from copylift.events.money import PLACES
from copylift.events.rows import ID_BYTES, MOST_AMOUNT, MOST_QUANTITY, NAME, ORDER_ALIAS, PART, SKU, YEARS
from copylift.files.tables import ROW

Payload = TypeVar("Payload")
Row = dict[str, Any]

Id = Annotated[int, msgspec.Meta(ge=0)]
Quantity = Annotated[float, msgspec.Meta(ge=0, le=MOST_QUANTITY)]

VISITOR_FIELD = r"[ _]*(?:copylift[ _-]?)?visitor(?:[ _-]?id)?"
_TEXTS = ("event_id", "timestamp", "visitor_id", "type", "product_id", "order_id", "quantity", "amount")
_SCHEMA = {ROW: pl.Int64, PART: pl.Int32} | dict.fromkeys(
    (*_TEXTS, "currency", SKU, NAME, ORDER_ALIAS), pl.String
)


@dataclass(frozen=True)
class Delivery:
    """Records, each a list of rows that share an event id; or else why there is nothing to store."""

    records: Sequence[Sequence[Row]] = ()
    ignored: str | None = None


def read_records(records: Iterable[tuple[int, Sequence[Row]]]) -> pl.DataFrame:
    """Rows of the plain table for numbered records."""
    rows = [
        {name: _cell(value) for name, value in row.items()} | {ROW: number, PART: part}
        for number, record in records
        for part, row in enumerate(record)
    ]
    return pl.from_dicts(rows, schema=_SCHEMA)


def signature(body: bytes, secret: str) -> str:
    """As both shops sign a delivery."""
    return base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()


def is_signed(body: bytes, given: str, secret: str) -> bool:
    return hmac.compare_digest(signature(body, secret).encode(), given.strip().encode(errors="replace"))


def decode(body: bytes, kind: type[Payload]) -> Payload:
    try:
        return msgspec.json.decode(body, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"The delivery is not as the shop documents it: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InputError("The delivery is not JSON. Set the webhook's format to JSON.") from None


def check_amounts(**amounts: Decimal | None) -> None:
    """For a payload's `__post_init__`, where msgspec adds the place to the message."""
    for name, amount in amounts.items():
        if amount is not None and not (amount.is_finite() and amount.copy_abs() < MOST_AMOUNT):
            raise ValueError(f"{name} is not a number of at most 14 digits")


def check_times(**times: datetime | None) -> None:
    for name, moment in times.items():
        if moment is not None and not YEARS[0].year <= moment.year < YEARS[1].year:
            raise ValueError(f"{name} is not between {YEARS[0].year} and {YEARS[1].year}")


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def visitor_among(fields: Iterable[tuple[str | None, Any]]) -> str | None:
    """A shopper can write anything here, which must not cost the order. Our own name comes first."""
    found = [
        ("copylift" not in name.lower(), str(value).strip())
        for name, value in fields
        if name and re.fullmatch(VISITOR_FIELD, name, re.IGNORECASE) and type(value) in (str, int)
    ]
    usable = [one for one in found if one[1].isprintable() and 0 < len(one[1].encode()) <= ID_BYTES]
    return min(usable)[1] if usable else None


def versioned(name: str, changed_at: datetime, progress: Sequence[int], rows: Sequence[Row]) -> list[Row]:
    """An order's rows under an id that sorts after those of its earlier states, and that a retry repeats.

    Shops give times to the second. Within one, `progress` tells which state is the later.
    """
    digest = hashlib.blake2b(repr(rows).encode(), digest_size=6).hexdigest()
    steps = ".".join(f"{step:07}" for step in progress)
    event_id = f"{name}@{in_utc(changed_at):%Y%m%dT%H%M%S}.{steps}.{digest}"
    return [row | {"event_id": event_id} for row in rows]


def units(quantity: float) -> int:
    """Goods sold by weight count as at least one unit."""
    return max(round(quantity), 1) if quantity else 0


def _cell(value: Any) -> str | None:
    if isinstance(value, datetime):
        return in_utc(value).isoformat()
    if isinstance(value, Decimal):
        return f"{value:.{PLACES}f}"
    return None if value is None else str(value)
