"""Segment's messages, as its clients send them and its storage destinations keep them."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import polars as pl

from copylift.events.formats.lines import drop_odd_figures, fit_to_total, read_numbers, times
from copylift.events.rows import BUILT_IN_TYPES, NAME, PART, PROBLEM, SKU, TICKET
from copylift.files.tables import ROW, Table, column_key

TIMESTAMP = "timestamp"
_TIMES = (TIMESTAMP, "originalTimestamp", "receivedAt", "sentAt")
_NESTED = ("properties", "context", "batch")
_FIELDS = ("type", "event", "messageId", "anonymousId", "userId", "previousId", *_TIMES, *_NESTED)

_TYPES = {
    **dict.fromkeys(["productviewed", "viewedproduct"], "view"),
    **dict.fromkeys(["productlistviewed", "viewedproductcategory"], "impression"),
    **dict.fromkeys(["productadded", "addedproduct"], "add_to_cart"),
    **dict.fromkeys(["productremoved", "removedproduct"], "remove_from_cart"),
    **dict.fromkeys(["checkoutstarted", "startedorder"], "begin_checkout"),
    **dict.fromkeys(["ordercompleted", "completedorder"], "order"),
    **dict.fromkeys(["orderrefunded", "refundedorder", "ordercancelled", "ordercanceled"], "refund"),
    **dict.fromkeys(["experimentviewed", "viewedexperiment"], "exposure"),
}
_TOTALS = ("revenue", "subtotal", "total", "value", "discount", "shipping", "tax")
_PASSED = (
    *("event_id", "timestamp", "visitor_id", "user_id", "type", "product_id", "order_id", "currency"),
    *("copy_id", "probability", "experiment", "arm", "user_agent", "locale", "device", "country", SKU, NAME),
)
_SCHEMA = {ROW: pl.Int64, PART: pl.Int32} | dict.fromkeys(
    (*_PASSED, PROBLEM, TICKET, "price", "quantity", *_TOTALS), pl.String
)
_FIGURES = ("price", "quantity", *_TOTALS)
_PLAIN_NUMBER = r"^-?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,3})?$"

_key = lru_cache(4096)(column_key)
decode = json.JSONDecoder(
    parse_float=lambda digits: digits.removesuffix(".0"), parse_int=str, parse_constant=lambda _: None
).decode


class _Fields:
    """An object whose keys match in any spelling: `orderId` and `order_id`."""

    def __init__(self, value: Any) -> None:
        self._values = (
            dict(zip(_keys(tuple(value)), value.values(), strict=True)) if isinstance(value, dict) else {}
        )

    def text(self, *keys: str) -> str | None:
        """The first of these values that is there. Keys are given in lower case, without punctuation."""
        for key in keys:
            value = self._values.get(key)
            if value is not None and value != "" and type(value) not in (dict, list, bool):
                text = str(value)
                return text if text.isascii() else text.encode(errors="replace").decode()  # half a character
        return None

    def child(self, name: str) -> "_Fields":
        return _Fields(self._values.get(name))

    def children(self, name: str) -> list["_Fields"]:
        value = self._values.get(name)
        return [_Fields(item) for item in value] if isinstance(value, list) else []


@lru_cache(1024)
def _keys(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_key, names))


def recognizes(table: Table) -> bool:
    if table.has("event_id"):
        return False
    senders = sum(map(table.has, ("userId", "anonymousId", "previousId")))
    # A type and one id could as well be a plain table whose columns need mapping.
    marked = senders > 1 or any(map(table.has, ("messageId", "event", "traits", "context")))
    shaped = table.has("properties") or (
        table.kind == "json" and marked and table.has("type") and not table.has("product_id")
    )
    return (senders > 0 and shaped) or (table.kind == "json" and table.has("batch"))


def expect(table: Table, column_map: Mapping[str, str] | None) -> Table:
    return table.expect(known=_FIELDS, column_map=column_map)


def read(table: Table) -> Iterator[pl.DataFrame]:
    """In a file of requests, rows are numbered by message."""
    count = 0
    for batch in table.batches([name for name in _FIELDS if name in table.columns]):
        messages = []
        for record in batch.with_columns(pl.selectors.temporal().cast(pl.String)).iter_rows(named=True):
            row = record.pop(ROW)
            record |= {name: _parsed(record.get(name)) for name in _NESTED}
            for message in record["batch"] if isinstance(record["batch"], list) else [record]:
                count += 1
                messages.append((max(row, count), message))
                count = messages[-1][0]
        yield read_messages(messages)


def read_messages(messages: Iterable[tuple[int, Any]], live: bool = False) -> pl.DataFrame:
    """Rows of the plain table for numbered messages. Those that are `live` come from many senders."""
    lines = [line | {ROW: row} for row, message in messages for line in _identified(message)]
    rows = drop_odd_figures(pl.from_dicts(lines, schema=_SCHEMA), ["price", *_TOTALS])
    if live:  # so one's decimal comma must say nothing about another's figures
        figures = pl.col(*_FIGURES)
        rows = rows.with_columns(
            pl.when(~figures.str.contains(_PLAIN_NUMBER)).then(pl.lit("?")).otherwise(figures).name.keep()
        )
    rows = read_numbers(rows, list(_FIGURES))
    kind, amount = pl.col("type"), pl.col("amount")
    rows = rows.with_columns(amount=times(pl.col("price"), pl.col("quantity")))
    priced = amount.is_not_null().all().over(ROW)
    gross = pl.coalesce("total", "value")
    goods = gross - pl.col("shipping").fill_null(0) - pl.col("tax").fill_null(0)
    discounted = (amount.sum().over(ROW) - pl.col("discount").fill_null(0).abs()).clip(0)
    total = pl.coalesce("revenue", "subtotal", pl.when((kind == "order") & priced).then(discounted), goods)
    rows = fit_to_total(
        rows.with_columns(due=pl.when(kind.is_in(["order", "refund"])).then(total)), ROW, "due"
    )
    # A list price is not what was paid: without a total, a refund is valued by its order.
    unstated = (kind == "refund") & pl.col("due").is_null()
    valued = pl.coalesce(amount, "revenue", "value")
    return rows.select(
        ROW,
        PART,
        PROBLEM,
        *_PASSED,
        *([TICKET] if live else []),
        "quantity",
        amount=pl.when(~unstated & ~kind.is_in(["view", "impression"])).then(valued),
    )


def _parsed(value: Any) -> Any:
    try:
        return decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def _lines(message: Any) -> list[dict[str, Any]]:
    fields = _Fields(message)
    properties, context = fields.child("properties"), fields.child("context")
    kind = _type(fields)
    moment = fields.text(*_keys(_TIMES))
    common = {
        "event_id": fields.text("messageid"),
        # ISO 8601, which the specification asks for, allows a year or a month alone.
        "timestamp": moment + "-01-01"[len(moment) - 4 :] if moment and len(moment) in (4, 7) else moment,
        "visitor_id": fields.text("previousid", "anonymousid"),
        "user_id": fields.text("userid"),
        "type": kind,
        "order_id": properties.text("orderid"),
        "currency": properties.text("currency"),
        "experiment": properties.text("experiment", "experimentid", "experimentname"),
        "arm": properties.text("arm", "variationname", "variationid"),
        "user_agent": context.text("useragent"),
        "locale": context.text("locale"),
        "device": context.child("device").text("type"),
        "country": context.child("location").text("country"),
        **{name: properties.text(name) for name in _TOTALS},
    }
    if _key(fields.text("event") or "").startswith("ordercancel"):
        return [common | dict.fromkeys(_TOTALS)]
    products = properties.children("products") if kind in ("order", "refund", "impression") else []
    if not products:
        if kind in ("order", "refund") and not properties.text("productid", "sku"):
            return [common | {"order_id": properties.text("orderid", "id")}]
        products = [properties]
    codes = ("productid", "id", "sku") if kind in _TYPES.values() else ("productid", "sku")
    return [
        common
        | {
            PART: part,
            "product_id": product.text(*codes),
            SKU: product.text("sku"),
            NAME: product.text("name"),
            "price": product.text("price"),
            "quantity": product.text("quantity") or ("1" if kind == "refund" else None),
            "copy_id": product.text("copyid"),
            **({TICKET: ticket} if (ticket := product.text("ticket")) else {}),
            "probability": product.text("probability") if kind in ("view", "impression") else None,
        }
        for part, product in enumerate(products)
    ]


def _type(message: _Fields) -> str | None:
    call, event = message.text("type") or "track", message.text("event")
    if call.lower() == "track":
        if event is None or _key(event) in _TYPES:
            return event and _TYPES[_key(event)]
        call = event
    name = re.sub(r"\W+", "_", call.lower()).strip("_")
    return f"segment_{name}" if name in BUILT_IN_TYPES else name


def _identified(message: Any) -> list[dict[str, Any]]:
    """A message without an id is known by all that was read of it."""
    lines = _lines(message)
    if lines[0]["event_id"]:
        return lines
    digest = hashlib.blake2b(json.dumps(lines, sort_keys=True).encode(), digest_size=16).hexdigest()
    return [line | {"event_id": f"segment:{digest}"} for line in lines]
