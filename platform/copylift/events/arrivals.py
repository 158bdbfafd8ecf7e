"""Events as they arrive from a live shop: screened like an import's, and trusted as their sender is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from copylift.access.tickets import Tickets
from copylift.catalog.products import among
from copylift.events import inbox
from copylift.events.rows import CLAIM, IS_MONEY, NAME, PRODUCT_MARK, REQUIRED, SKU, TICKET, Screen
from copylift.events.shop import read_shop
from copylift.events.times import Clock
from copylift.files.rejects import Reason, Rejects
from copylift.files.tables import ROW
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import product_aliases, products
from copylift.store.workspace import Workspace

PROBE = "copylift-doctor-"  # visitors whose ids begin so are never counted
OLDEST_PUBLIC = timedelta(days=7)

# A date with the year first, or Unix time. Other forms would be read by what their neighbours show.
_PLAIN_TIME = r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{10,19}(?:\.[0-9]+)?$)"
_UUID = rf"^[^{PRODUCT_MARK}]*(?i-u)[0-9a-f]{{8}}(?:-?[0-9a-f]{{4}}){{3}}-?[0-9a-f]{{12}}"
_PUBLIC_MARK = "\x1e"


@dataclass(frozen=True)
class Format:
    origin: str
    read: Callable[[Iterable[tuple[int, Any]]], pl.DataFrame]
    """Numbered records as rows of the plain table. A bad record must not make it raise."""


@dataclass(frozen=True)
class Submission:
    format: Format
    records: Sequence[Any]
    public: bool = False
    count_revenue: bool = True
    user_agent: str | None = None
    """Of the events that name none."""
    sent_at: datetime | None = None
    """By the clock that stamped the events, if that clock is not to be trusted."""
    received_at: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class Rejected:
    index: int
    reason: str


@dataclass
class Receipt:
    accepted: int
    """Stored for good. A repeat of a known event is accepted too, and counts once."""
    rejected: list[Rejected]


class _Reasons(Rejects):
    def __init__(self) -> None:
        super().__init__("", write=False)
        self.by_record: dict[int, str] = {}

    def add(self, frame: pl.DataFrame, reason: Reason) -> None:
        self.by_record.update(
            frame.select(ROW, why=pl.lit(reason) if isinstance(reason, str) else reason).rows()
        )


def receive(
    workspace: Workspace, submissions: Sequence[Submission], tickets: Tickets | None = None
) -> list[Receipt]:
    """Store the good records of all the submissions in one commit."""
    receipts = [Receipt(len(submission.records), []) for submission in submissions]
    by_format = defaultdict(list)
    for submission, receipt in zip(submissions, receipts, strict=True):
        if submission.records:
            by_format[submission.format].append((submission, receipt))
    with workspace.engine.begin() as connection:
        tickets, expired_before = tickets or Tickets.load(connection), read_shop(connection).expired_before
        for form, group in by_format.items():
            reasons = _Reasons()
            screen = Screen(Clock(inbox.SOURCE, "UTC"), reasons, form.origin, expired_before=expired_before)
            rows = _screened(form, [submission for submission, _ in group], screen, tickets)
            if any(submission.public for submission, _ in group):
                rows = _teaching_nothing(connection, rows, _senders([one for one, _ in group]))
            if rows.height:
                inbox.deposit(connection, rows)
            starts = np.cumsum([0, *(len(submission.records) for submission, _ in group)])
            for record, reason in sorted(reasons.by_record.items()):
                number = int(starts.searchsorted(record, "right")) - 1
                receipt = group[number][1]
                receipt.accepted -= 1
                receipt.rejected.append(Rejected(record - int(starts[number]), reason))
    return receipts


def _screened(form: Format, group: list[Submission], screen: Screen, tickets: Tickets) -> pl.DataFrame:
    senders = _senders(group)
    rows = form.read(enumerate(chain.from_iterable(submission.records for submission in group)))
    sender = senders[rows[ROW]]
    agents = (
        rows["user_agent"].fill_null(sender["user_agent"]) if "user_agent" in rows else sender["user_agent"]
    )
    rows = rows.with_columns(user_agent=agents, timestamp=_moments(rows["timestamp"], sender, screen.clock))
    rows = screen(_with_what_was_shown(rows, tickets, screen.rejects))
    probe = pl.col("visitor_id").str.starts_with(PROBE)
    rows = rows.with_columns(bot=pl.when(probe).then(pl.lit("copylift doctor")).otherwise("bot"))
    if any(submission.public for submission in group):
        rows = _as_far_as_trusted(rows, senders, screen.rejects)
    return rows


def _senders(group: list[Submission]) -> pl.DataFrame:
    """A row for each record."""
    moment = pl.Datetime("us", "UTC")
    types = {"public": pl.Boolean(), "count_revenue": pl.Boolean(), "user_agent": pl.String()}
    columns = (
        pl.Series(name, [getattr(submission, name) for submission in group], kind)
        for name, kind in (types | {"sent_at": moment, "received_at": moment}).items()
    )
    sizes = [len(submission.records) for submission in group]
    return pl.DataFrame(columns)[np.repeat(np.arange(len(group)), sizes)]


def _moments(cells: pl.Series, sender: pl.DataFrame, clock: Clock) -> pl.Series:
    """A device's clock may be hours off, which would put its views after the orders that they led to."""
    received = sender["received_at"]
    if cells.null_count() == len(cells):
        return received
    odd = ~cells.str.contains(_PLAIN_TIME) if cells.dtype == pl.String else None
    given = clock.read(cells.set(odd.fill_null(False), None) if odd is not None else cells)
    moment, now = pl.col("given"), pl.col("received_at")
    corrected = pl.coalesce(moment + (now - pl.col("sent_at")), moment)
    chosen = (
        pl.when("blank").then(now).when(pl.col("public") & (corrected > now)).then(now).otherwise(corrected)
    )
    return sender.with_columns(given=given, blank=cells.is_null()).select(chosen).to_series()


def _with_what_was_shown(rows: pl.DataFrame, tickets: Tickets, rejects: Rejects) -> pl.DataFrame:
    """Only a ticket can say which copy version an event saw, or with what probability.

    Blank columns are left out too, since each would cost the screen as much as a filled one.
    """
    columns = {cells.name: cells for cells in rows if cells.name in (ROW, *REQUIRED) or cells.count()}
    *_, sent = (columns.pop(name, None) for name in ("copy_id", "probability", TICKET))
    if sent is None:
        return pl.DataFrame(columns)
    ticket = pl.when(~IS_MONEY & (pl.col(TICKET) != "")).then(TICKET)  # an order is not lost for a bad one
    ids = pl.col([name for name in ("visitor_id", "user_id") if name in columns])
    given, *holders = rows.select(ticket, ids.str.strip_chars())
    shown, *others = (tickets.read(given, holder) for holder in holders)
    for other in others:  # a shop may ask for copy under either id
        shown = pl.DataFrame([cells.fill_null(other[cells.name]) for cells in shown])
    valid = shown["product_id"].is_not_null()
    for cells in shown:
        if cells.name in columns:
            columns[cells.name] = cells.zip_with(valid, columns[cells.name])
        elif cells.count():
            columns[cells.name] = cells
    rows = pl.DataFrame(columns)
    if valid.sum() == given.count():
        return rows
    forged = pl.col(ROW).is_in(rows[ROW].filter(given.is_not_null() & ~valid).implode())
    return rejects.screen(rows, [(forged, "ticket was not issued to this visitor_id")])


def _teaching_nothing(connection: sa.Connection, rows: pl.DataFrame, senders: pl.DataFrame) -> pl.DataFrame:
    """A public sender's SKU finds its own event's product, and says nothing of other events with that id."""
    public = senders["public"][rows[ROW]]
    hints = [name for name in (SKU, NAME) if name in rows.columns]
    if SKU in hints and (hinted := rows.filter(public, pl.col(SKU).is_not_null())).height:
        codes = pl.concat([hinted["product_id"], hinted[SKU]]).drop_nulls().unique()
        known = sa.union(
            *(
                sa.select(code).where(among(code, codes))
                for code in (products.c.product_id, product_aliases.c.alias)
            )
        )
        listed = read_frame(connection, known).to_series().implode()
        by_sku = pl.col(SKU).is_in(listed) & ~pl.col("product_id").is_in(listed) & public
        rows = rows.with_columns(product_id=pl.when(by_sku).then(SKU).otherwise("product_id"))
    return rows.with_columns(pl.when(~public).then(name).alias(name) for name in hints)


def _as_far_as_trusted(rows: pl.DataFrame, senders: pl.DataFrame, rejects: Rejects) -> pl.DataFrame:
    sender = senders[rows[ROW]].select("public", "count_revenue", "received_at")
    public, kind, event_id = pl.col("public"), pl.col("type"), pl.col("event_id")
    distrusted = public & ~pl.col("count_revenue")
    too_old = public & (pl.col("occurred_at") < pl.col("received_at") - OLDEST_PUBLIC)
    faults: list[tuple[pl.Expr | pl.Series, Reason]] = [
        (distrusted & (kind == "refund"), "type is refund, which needs a secret key"),
        (too_old, f"timestamp is over {OLDEST_PUBLIC.days} days ago, which needs a secret key"),
    ]
    rows = rejects.screen(rows.hstack(sender), faults)
    claimed = distrusted & (kind == "order")
    # Or anybody could send the id that the shop's next order will have, and so keep that order out.
    guessable = claimed | (public & ~event_id.str.contains(_UUID))
    return rows.with_columns(
        pl.when(~claimed).then(pl.col("quantity", "amount", "currency")).name.keep(),
        type=pl.when(claimed).then(pl.lit(CLAIM)).otherwise(kind),
        event_id=pl.when(guessable).then(event_id + _PUBLIC_MARK).otherwise(event_id),
    ).drop(sender.columns)
