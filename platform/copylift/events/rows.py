"""Checking rows of the plain table, which every format is turned into, and giving them their stored types."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import polars as pl

from copylift.errors import InputError
from copylift.events.bots import bot_names, is_server
from copylift.events.money import PLACES
from copylift.events.times import Clock
from copylift.files.rejects import Reason, Rejects
from copylift.files.tables import ROW, Table
from copylift.files.values import as_decimal, as_id, as_number, as_text

REQUIRED = ("event_id", "timestamp", "visitor_id", "type", "product_id")
OPTIONAL = (
    *("copy_id", "probability", "order_id", "quantity", "amount", "currency"),
    *("experiment", "arm", "user_id", "user_agent"),
)
BUILT_IN_TYPES = ["view", "impression", "exposure", "order", "refund"]
CLAIM = "checkout"  # with an order id: a browser's word that its visitor placed that order

# What databases and scripts write for a missing value. As an id, each would make one visitor of many.
NOTHING = ["NULL", "null", "\\N", "undefined", "(not set)"]

# What only the readers of other formats supply.
PART = "_part"  # numbers the rows that one record gives, from 0
SKU, NAME = "_sku", "_name"  # other ways to find the product
ORDER_ALIAS = "_order_alias"
PROBLEM = "_problem"  # why the reader could not use the record
TRAITS = "_traits"  # a JSON object, in place of further columns
TICKET = "_ticket"  # on live events, until it is read
_INTERNAL = (ROW, PART, SKU, NAME, ORDER_ALIAS, PROBLEM)

# Joined to an event's id in the keys of its lines. Ids may hold no control character.
PART_MARK, PRODUCT_MARK = "\x1d", "\x1f"
CONTROL = r"[\x00-\x1f]"

ID_BYTES = 512
MOST_QUANTITY = 1_000_000
MOST_AMOUNT = 10**14
YEARS = (datetime(1995, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))

_IDS = ("event_id", "visitor_id", "type", "product_id", "copy_id", "order_id", "experiment", "arm", "user_id")
_TYPES = {
    **dict.fromkeys((*_IDS, "currency", "traits", "bot", SKU, NAME, ORDER_ALIAS, PROBLEM), pl.String()),
    "probability": pl.Float64(),
    "quantity": pl.Float64(),
    "amount": pl.Decimal(38, PLACES),
    PART: pl.Int32(),
}
_FAULT = "_fault"
_type, _quantity, _amount = pl.col("type"), pl.col("quantity"), pl.col("amount")
_MONEY = ["order", "refund"]
IS_MONEY = _type.is_in(_MONEY)


@dataclass
class Screen:
    """Sets bad rows aside, and turns the others into rows of the events table."""

    clock: Clock
    rejects: Rejects
    origin: str = "plain"
    table: Table | None = None
    expired_before: datetime | None = None

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        if missing := [name for name in REQUIRED if name not in batch.columns]:
            raise InputError(f"{self.clock.source} has no column {' or '.join(missing)}. Add or rename it.")
        written = batch
        batch = batch.with_columns(
            self._tidy(cells)
            for cells in batch
            if cells.name in (*REQUIRED, *OPTIONAL)
            and cells.null_count() < len(cells)
            and (cells.dtype == pl.String or cells.name in (*_IDS, "currency", "user_agent"))
        )
        rows = self._typed(batch)
        faults = _faults(rows, batch)
        if self.expired_before:  # without their keys, a duplicate could not be told from a new event
            expired = ~IS_MONEY & (pl.col("occurred_at") < self.expired_before)
            faults.append((expired, f"events before {self.expired_before:%Y-%m-%d} have been expired"))
        if rows.select(pl.any_horizontal(fault for fault, _ in faults).any()).item():
            reasons = (
                pl.when(fault).then(pl.lit(why) if isinstance(why, str) else why) for fault, why in faults
            )
            # A record is loaded whole or not at all.
            reason = pl.coalesce(reasons).alias(_FAULT)
            rows = rows.with_columns(reason).with_columns(pl.col(_FAULT).min().over(ROW))
            bad = (
                written.with_columns(rows[_FAULT])
                .drop_nulls(_FAULT)
                .unique(ROW, keep="first", maintain_order=True)
            )
            self.rejects.add(bad.drop(_FAULT, *_INTERNAL[1:], strict=False), pl.lit(bad[_FAULT]))
            rows = rows.filter(pl.col(_FAULT).is_null()).drop(_FAULT)
        return _stored(rows, self.origin)

    def _tidy(self, cells: pl.Series) -> pl.Series:
        """Trimmed text, and null for whatever stands for nothing."""
        text = (cells if self.table and cells.dtype == pl.String else _without_nul(cells)).str.strip_chars()
        blank = text.is_in(["", *NOTHING])
        return text.set(blank, None) if blank.any() else text

    def _typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        read = (*REQUIRED, *OPTIONAL, TRAITS, *([ROW] if self.origin == "plain" else _INTERNAL))
        filled = [cells for cells in batch if cells.null_count() < len(cells)]
        given = {cells.name: cells for cells in filled if cells.name in read}
        columns = {name: given[name] for name in given if _TYPES.get(name) == pl.String}
        columns |= {name: _text(columns[name]) for name in _INTERNAL if name in columns}
        columns["occurred_at"] = self.clock.read(batch["timestamp"])
        if "type" in columns:
            columns["type"] = columns["type"].str.to_lowercase()
        if "currency" in columns:
            columns["currency"] = columns["currency"].str.to_uppercase()
        for name in ("quantity", "probability"):
            if name in given:
                columns[name] = _sparsely(
                    partial(as_number, table=self.table, whole=name == "quantity"), given[name]
                )
        if "amount" in given:
            columns["amount"] = _sparsely(
                partial(as_decimal, table=self.table, scale=PLACES), given["amount"]
            )
        if "user_agent" in given:
            columns["bot"] = bot_names(given["user_agent"])
            if "type" in columns:
                relayed = columns["type"].is_in(_MONEY) & is_server(given["user_agent"])
                columns["bot"] = columns["bot"].set(relayed.fill_null(False), None)
        if PART in given:
            columns[PART] = given[PART].cast(pl.Int32)
        if TRAITS in given:
            columns["traits"] = given[TRAITS]
        if further := [_text(cells) for cells in filled if cells.name not in read]:
            traits = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(
                pl.struct(pl.all()).struct.json_encode()
            )
            columns["traits"] = pl.DataFrame(further).select(traits).to_series()
        return completed(pl.DataFrame({ROW: batch[ROW], **columns}))


def completed(rows: pl.DataFrame) -> pl.DataFrame:
    """With the columns that were left out for being blank."""
    blank = {kind: pl.Series(dtype=kind).clear(rows.height) for kind in set(_TYPES.values())}
    return rows.hstack([blank[kind].alias(name) for name, kind in _TYPES.items() if name not in rows])


def _text(cells: pl.Series) -> pl.Series:
    return as_id(_without_nul(cells))


def _without_nul(cells: pl.Series) -> pl.Series:
    """Postgres cannot store it. A table's reader has taken it out of its text already."""
    return as_text(cells).str.replace_all("\0", "", literal=True)


def _sparsely(read: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """Read only the filled cells: few events have figures."""
    filled = cells.is_not_null().arg_true()
    values = read(cells.gather(filled))
    return values.clear(len(cells)).scatter(filled, values)


def _faults(rows: pl.DataFrame, batch: pl.DataFrame) -> list[tuple[pl.Expr, Reason]]:
    def unread(name: str) -> pl.Expr:
        if name not in batch.columns or rows[name].null_count() == batch[name].null_count():
            return pl.lit(False)
        return pl.col(name).is_null() & pl.lit(as_id(batch[name]).is_not_null())

    moment, serial = pl.col("occurred_at"), pl.lit(False)
    if rows["occurred_at"].has_nulls():
        serial = pl.lit(as_id(batch["timestamp"]).str.contains("^[0-9]{5}([.,][0-9]+)?$"))
    return [
        (pl.col(PROBLEM).is_not_null(), pl.col(PROBLEM)),
        (pl.col("event_id").is_null(), "event_id is blank"),
        (pl.col("event_id").str.contains(CONTROL), "event_id holds a control character"),
        (_type.is_null(), "type is blank"),
        (serial, "timestamp is a spreadsheet's day number: format the column as dates, and save it again"),
        (moment.is_null(), "timestamp is blank, is not a date and time, or was skipped by a clock change"),
        (~moment.is_between(*YEARS), f"timestamp is not between {YEARS[0].year} and {YEARS[1].year}"),
        *(
            (pl.col(name).str.len_bytes() > ID_BYTES, f"{name.strip('_')} is longer than {ID_BYTES} bytes")
            for name in (*_IDS, ORDER_ALIAS)
        ),
        *((unread(name), f"{name} is not a number") for name in ("quantity", "amount", "probability")),
        (_quantity < 0, "quantity is negative: send a return as a refund with a positive quantity"),
        (_quantity != _quantity.floor(), "quantity is not a whole number"),
        (_quantity > MOST_QUANTITY, f"quantity is above {MOST_QUANTITY:,}"),
        ((_amount < 0) & (_type == "order"), "amount is negative: send money paid back as a refund"),
        (_amount.abs() >= MOST_AMOUNT, "amount has more than 14 digits before the decimal mark"),
        (~pl.col("currency").str.contains("^[A-Z]{3}$"), "currency is not a three-letter code, such as USD"),
        (~pl.col("probability").is_between(0, 1, closed="right"), "probability is not above 0 and at most 1"),
        ((_type == "refund") & pl.col("order_id").is_null(), "a refund has no order_id"),
        ((_type == "exposure") & pl.col("experiment").is_null(), "an exposure has no experiment"),
    ]


def _stored(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    event_id, part = pl.col("event_id"), pl.col(PART)
    key = event_id
    if origin == "plain":  # the lines of an order or a listing may share one event id
        lined = (IS_MONEY | (_type == "impression")) & pl.col("product_id").is_not_null()
        lines = rows.select(pl.arg_where(lined)).to_series()
        product = pl.col("product_id").str.replace_all(CONTROL, " ")
        keys = rows["event_id", "product_id"][lines].select(event_id + PRODUCT_MARK + product).to_series()
        key = pl.lit(rows["event_id"].clone().scatter(lines, keys))
    elif rows[PART].max():
        key = pl.when(part > 0).then(event_id + PART_MARK + part.cast(pl.String)).otherwise(event_id)
    order_id: pl.Expr = pl.when(IS_MONEY | (_type == CLAIM)).then(pl.col("order_id").str.strip_prefix("#"))
    if rows.select((IS_MONEY & pl.col("order_id").is_null()).any()).item():
        order_id = pl.coalesce(order_id, PRODUCT_MARK + pl.when(IS_MONEY).then(event_id))
    return rows.with_columns(
        event_id=key,
        visitor_id=pl.coalesce("visitor_id", "user_id"),
        order_id=order_id,
        origin=pl.when(IS_MONEY).then(pl.lit(origin)),
        quantity=pl.coalesce(_quantity, pl.when(_type == "order").then(1)).cast(pl.Int32),
        amount=pl.when(_type == "refund").then(_amount.abs()).otherwise(_amount),
    ).drop(PROBLEM, PART)
