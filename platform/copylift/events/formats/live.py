"""Events as the server's own endpoint takes them."""

from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from types import NoneType
from typing import Annotated, Any

import msgspec
import polars as pl

from copylift.events.rows import REQUIRED, TICKET, TRAITS
from copylift.files.tables import ROW
from copylift.files.values import trait_text

MOST_TRAITS = 50

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Id = str | int | None
TraitText = Annotated[str, msgspec.Meta(max_length=512, pattern=r"^[^\x00]*$")]
Traits = Annotated[
    dict[TraitText, TraitText | int | float | bool | None], msgspec.Meta(max_length=MOST_TRAITS)
]


class Event(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The plain table's columns. `copy_id` and `probability` are ignored: the ticket supplies them."""

    event_id: str | int
    type: str
    visitor_id: Id = None
    product_id: Id = None
    ticket: str | None = None
    timestamp: Moment | int | float | None = None
    user_id: Id = None
    order_id: Id = None
    quantity: Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)] | None = None
    amount: Decimal | None = None
    currency: str | None = None
    experiment: Id = None
    arm: Id = None
    user_agent: str | None = None
    traits: Traits | None = None
    copy_id: str | None = None
    probability: float | None = None


_COLUMNS = {
    field: {"ticket": TICKET, "traits": TRAITS}.get(field, field)
    for field in Event.__struct_fields__
    if field not in ("copy_id", "probability")
}


def read_events(events: Iterable[tuple[int, Event]]) -> pl.DataFrame:
    """Rows of the plain table for numbered events."""
    numbered = dict(events)
    records, columns = list(numbered.values()), [pl.Series(ROW, list(numbered), pl.Int64)]
    for field, name in _COLUMNS.items():
        cells = list(map(attrgetter(field), records))
        if field == "timestamp":
            cells = msgspec.to_builtins(cells)
        kinds = set(map(type, cells)) - {NoneType}
        if field == "quantity" and kinds:
            columns.append(pl.Series(name, cells, pl.Float64))
        elif kinds - {str}:
            as_text: Callable[[Any], str] = _as_json if field == "traits" else str
            columns.append(
                pl.Series(name, [None if cell is None else as_text(cell) for cell in cells], pl.String)
            )
        elif kinds or name in REQUIRED:
            columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns)


def _as_json(traits: Traits) -> str:
    texts = {name: (trait_text(value) or "").strip() or None for name, value in traits.items()}
    return msgspec.json.encode(texts).decode()
