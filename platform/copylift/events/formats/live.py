"""Events as the server's own endpoint takes them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any

import msgspec
import polars as pl

from copylift.events.rows import TICKET, TRAITS
from copylift.files.tables import ROW
from copylift.files.values import trait_text

MOST_TRAITS = 50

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
    timestamp: str | int | float | None = None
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


def read_events(events: Iterable[tuple[int, Event]]) -> pl.DataFrame:
    """Rows of the plain table for numbered events."""
    numbers, records = zip(*events, strict=True)
    values = zip(*map(msgspec.structs.astuple, records), strict=True)
    columns = dict(zip(Event.__struct_fields__, values, strict=True))
    del columns["copy_id"], columns["probability"]
    columns[TICKET] = columns.pop("ticket")
    columns[TRAITS] = tuple(_as_json(traits) if traits else None for traits in columns.pop("traits"))
    quantities = pl.Series("quantity", columns.pop("quantity"), pl.Float64)
    texts = (_texts(name, cells) for name, cells in columns.items())
    return pl.DataFrame([pl.Series(ROW, numbers, pl.Int64), quantities, *texts])


def _texts(name: str, cells: tuple[Any, ...]) -> pl.Series:
    try:
        return pl.Series(name, cells, pl.String)
    except TypeError:  # some are numbers
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _as_json(traits: Traits) -> str:
    texts = {name: (trait_text(value) or "").strip() or None for name, value in traits.items()}
    return msgspec.json.encode(texts).decode()
