"""Deriving order lines from raw events: each order once, credited to a view, net of refunds.

An order's lines depend only on which events are stored, never on the order in which they came.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, distinct_on

from copylift.events import activity
from copylift.events.origins import ORIGINS, SHOPIFY_EXPORT, WEBHOOKS, is_current
from copylift.events.refunds import Line, Refund, net
from copylift.events.rows import CLAIM, PART_MARK
from copylift.events.shop import read_shop
from copylift.store.bulk import by_index, read_frame, stage, temporary
from copylift.store.schema.events import MONEY, events, loaded_days, order_aliases, order_lines

MOST_SPANS = 50
CLAIM_WITHIN = timedelta(hours=1)  # or a thank-you page that is opened elsewhere would take the order

_VIEW_COLUMNS = ("copy_id", "experiment", "arm", "probability")
_stale = sa.table("stale_orders", sa.column("sent_id", sa.Text), sa.column("order_id", sa.Text))


def orders_in(import_ids: Sequence[int] | None = None) -> sa.Select[Any]:
    """The ids of the orders that these imports, or all, have events of."""
    query = sa.select(events.c.order_id).where(events.c.order_id.is_not(None))
    return query if import_ids is None else query.where(events.c.import_id.in_(import_ids))


def days_of(connection: sa.Connection, import_ids: Sequence[int]) -> Sequence[datetime]:
    """The starts of the days on which these imports added events."""
    days = sa.select(sa.cast(loaded_days.c.day, sa.DateTime(timezone=True)))
    return connection.scalars(days.where(loaded_days.c.import_id.in_(import_ids)).distinct()).all()


def orders_after_views(connection: sa.Connection, import_ids: Sequence[int]) -> sa.Select[Any]:
    """Orders placed soon enough after these imports' events to be credited to one of them."""
    after = timedelta(days=read_shop(connection).attribution_days + 1)
    near = _near(order_lines.c.occurred_at, days_of(connection, import_ids), timedelta(0), after)
    return sa.select(order_lines.c.order_id).where(near)


def with_aliases(order_ids: sa.SelectBase) -> sa.Subquery:
    """`sent_id, order_id` for every id that these orders go by."""
    named = order_ids.subquery()
    canonical = (
        sa.select(sa.func.coalesce(order_aliases.c.order_id, named.c[0]).label("order_id"))
        .select_from(named.outerjoin(order_aliases, order_aliases.c.alias == named.c[0]))
        .distinct()
        .cte()
    )
    return sa.union(
        sa.select(canonical.c.order_id.label("sent_id"), canonical.c.order_id),
        sa.select(order_aliases).where(order_aliases.c.order_id.in_(sa.select(canonical))),
    ).subquery()


def derive(connection: sa.Connection, order_ids: sa.SelectBase) -> pl.DataFrame:
    """Compute these orders' lines anew. Returns `visitor_id, occurred_at` of those bought by a claim."""
    temporary(connection, _stale.name, sa.select(with_aliases(order_ids)))
    connection.execute(order_lines.delete().where(order_lines.c.order_id.in_(sa.select(_stale.c.sent_id))))
    sent = _ranked("order")
    line = sa.func.row_number().over(partition_by=sent.c.order_id, order_by=sent.c.event_id)
    lines = sa.select(
        sent.c.order_id,
        line.label("line"),
        sent.c.buyer.label("visitor_id"),
        *sent.c["occurred_at", "product_id", "quantity", "amount", "currency"],
    ).where(_counts(sent))
    stale_lines = temporary(connection, "stale_lines", lines)
    claimed = _apply_claims(connection, stale_lines)
    _attribute(connection, stale_lines)
    _net_refunds(connection)
    return claimed


def count_restatements(connection: sa.Connection, import_id: int, suspects: pl.DataFrame | None) -> int:
    """How many of an import's records have a new event id, yet only report known order lines again.

    `suspects` holds the only `order_id`s that need a look, where those are known.
    """
    order_ids = orders_in([import_id]) if suspects is None else sa.select(stage(connection, events, suspects))
    temporary(connection, _stale.name, sa.select(with_aliases(order_ids)))
    sent = _ranked("order", by_arrival=True)
    record = sa.func.split_part(sent.c.event_id, PART_MARK, 1).label("record")
    records = sa.select(record).where(sent.c.import_id == import_id).group_by(record)
    restated = records.having(~sa.func.bool_or(_counts(sent), type_=sa.Boolean)).subquery()
    with by_index(connection):
        return connection.execute(sa.select(sa.func.count()).select_from(restated)).scalar_one()


def _sent(kind: str) -> sa.Subquery:
    """The stale orders' events of one type, with the id that each order is `known_as`."""
    # The offset keeps this a look-up for each order, whatever the planner guesses.
    own = (
        events.select()
        .where(events.c.order_id == _stale.c.sent_id, events.c.type == kind, is_current())
        .offset(0)
        .lateral()
    )
    return sa.select(_stale.c.order_id.label("known_as"), own).join_from(_stale, own, sa.true()).subquery()


def _ranked(kind: str, by_arrival: bool = False) -> sa.Subquery:
    """The stale orders' events, each with what it takes to tell a line from a repetition of it."""
    raw = _sent(kind)
    more = (
        raw.c.known_as.label("order_id"),
        raw.c.product_id.label("seen_id"),
        *raw.c["import_id", "origin", "currency"],
    )
    sent = activity.counted_events(events=raw).add_columns(*more).subquery().c
    arrival = [sent.import_id] if by_arrival else []
    trust = sa.func.array_position(sa.literal(list(ORIGINS), ARRAY(sa.Text)), sent.origin)
    same_product = [sent.order_id, sent.origin, sent.seen_id]
    part = sa.func.split_part(sent.event_id, PART_MARK, 2)
    first, over = sa.func.first_value, sa.over
    return sa.select(
        *sent["event_id", "import_id", "order_id", "origin", "occurred_at", "product_id"],
        *sent["quantity", "amount", "currency"],
        over(first(sent.origin), sent.order_id, [*arrival, trust]).label("best_origin"),
        # A shop's own export lacks the visitor, whom a pixel's report of the same order supplies.
        over(
            first(sent.visitor_id, type_=sa.Text),
            sent.order_id,
            [sent.visitor_id.is_(None), sent.occurred_at, sent.event_id],
        ).label("buyer"),
        over(first(sent.occurred_at), same_product, [*arrival, sent.occurred_at]).label("first_at"),
        over(
            sa.func.row_number(),
            [*same_product, sent.occurred_at, sent.quantity, sent.amount, part],
            [*arrival, sent.event_id],
        ).label("copy"),
    ).subquery()


def _counts(sent: sa.Subquery) -> sa.ColumnElement[bool]:
    """A product's line stands as first reported. One that differs at the same moment is a second variant."""
    return sa.and_(
        sent.c.origin == sent.c.best_origin, sent.c.occurred_at == sent.c.first_at, sent.c.copy == 1
    )


def _apply_claims(connection: sa.Connection, lines: sa.TableClause) -> pl.DataFrame:
    """An order that names no visitor is that of the browser which claimed it nearest to its time."""
    raw = _sent(CLAIM)
    claims = activity.counted_events(events=raw).add_columns(raw.c.known_as).subquery().c
    nameless = sa.select(*lines.c["order_id", "occurred_at"]).where(lines.c.visitor_id.is_(None)).subquery().c
    times = claims.occurred_at, nameless.occurred_at
    apart = sa.func.greatest(times[0] - times[1], times[1] - times[0])
    nearest = (
        sa.select(nameless.order_id, claims.visitor_id, nameless.occurred_at)
        .where(claims.known_as == nameless.order_id, claims.visitor_id.is_not(None), apart <= CLAIM_WITHIN)
        .ext(distinct_on(nameless.order_id))
        .order_by(nameless.order_id, apart, claims.event_id)
    )
    buyers = temporary(connection, "claimed_orders", nearest).c
    connection.execute(
        sa.update(lines).where(lines.c.order_id == buyers.order_id).values(visitor_id=buyers.visitor_id)
    )
    return read_frame(connection, sa.select(*buyers["visitor_id", "occurred_at"]))


def _attribute(connection: sa.Connection, lines: sa.TableClause) -> None:
    """Merge lines and views by time, since pairing them would be quadratic for a busy visitor."""
    window = timedelta(days=read_shop(connection).attribution_days)
    days = sa.select(sa.func.date_trunc("day", lines.c.occurred_at)).where(lines.c.visitor_id.is_not(None))
    views, pair = activity.views().c, ("visitor_id", "product_id")
    candidates = sa.select(
        sa.func.row_number().over(order_by=views["occurred_at", "event_id"]).label("number"),
        *views["event_id", "occurred_at", *pair, *_VIEW_COLUMNS],
    ).where(
        _near(views.occurred_at, connection.scalars(days.distinct()).all(), window, timedelta(days=1)),
        sa.tuple_(*views[pair]).in_(sa.select(*lines.c[pair])),
    )
    seen = temporary(connection, "candidate_views", candidates)

    names = lines.c.keys()
    blanks = (seen.c[name] if name in (*pair, "occurred_at") else sa.null() for name in names)
    merged = (
        sa.union_all(sa.select(lines, sa.null().label("number")), sa.select(*blanks, seen.c.number))
        .subquery()
        .c
    )
    last_view = sa.func.max(merged.number).over(partition_by=merged[pair], order_by=merged.occurred_at)
    both = sa.select(*merged[tuple(names)], last_view.label("number")).subquery()
    credited = sa.and_(seen.c.number == both.c.number, seen.c.occurred_at >= both.c.occurred_at - window)
    rows = (
        sa.select(*both.c[tuple(names)], *seen.c["event_id", "occurred_at", *_VIEW_COLUMNS])
        .outerjoin_from(both, seen, credited)
        .where(both.c.order_id.is_not(None))
    )
    connection.execute(
        order_lines.insert().from_select([*names, "view_id", "viewed_at", *_VIEW_COLUMNS], rows)
    )


def _net_refunds(connection: sa.Connection) -> None:
    sent = _ranked("refund")
    refunds = read_frame(
        connection,
        sa.select(*sent.c["order_id", "origin", "currency", "product_id", "quantity", "amount"]),
    ).sort("amount")
    if refunds.is_empty():
        return
    by_order = refunds.rows_by_key("order_id")
    staged = stage(connection, order_lines, refunds.select("order_id").unique())
    amount = sa.func.coalesce(order_lines.c.amount, 0, type_=MONEY).label("amount")
    sold = sa.select(*order_lines.c["order_id", "line", "currency", "product_id", "quantity"], amount)
    sold = sold.where(order_lines.c.order_id.in_(sa.select(staged))).order_by("order_id", "line")
    rows = read_frame(connection, sold)
    netted: list[Line] = []
    for order_id, group in groupby(rows.iter_rows(), key=lambda row: row[0]):
        order = list(group)
        netted += max((_netted(order, report) for report in _believed(by_order[order_id])), key=_refunded)
    results = rows.select(
        "order_id",
        "line",
        refunded_quantity=pl.Series([line.refunded_quantity for line in netted], dtype=pl.Int64),
        refunded_amount=pl.Series([line.refunded_amount for line in netted], dtype=pl.Decimal(38, 6)),
    )
    staged = stage(connection, order_lines, results)
    connection.execute(
        order_lines.update()
        .where(order_lines.c.order_id == staged.c.order_id, order_lines.c.line == staged.c.line)
        .values(refunded_quantity=staged.c.refunded_quantity, refunded_amount=staged.c.refunded_amount)
    )


def _believed(refunds: list[tuple[Any, ...]]) -> list[list[tuple[Any, ...]]]:
    """The most trusted format's. Deliveries get lost, so a webhook's compete with the next format's."""
    reports = [rows for origin in ORIGINS if (rows := [row for row in refunds if row[0] == origin])]
    return reports[: 2 if reports[0][0][0] in WEBHOOKS else 1]


def _netted(order: list[tuple[Any, ...]], refunds: list[tuple[Any, ...]]) -> list[Line]:
    lines = [Line(*row[3:]) for row in order]
    net(lines, _refunds_of(refunds, currency=order[0][2]))
    return lines


def _refunded(lines: list[Line]) -> Decimal:
    return sum((line.refunded_amount for line in lines), Decimal(0))


def _refunds_of(rows: list[tuple[Any, ...]], currency: str | None) -> list[Refund]:
    if rows[0][0] == SHOPIFY_EXPORT:
        rows = [max(rows, key=lambda row: Decimal("Infinity") if row[-1] is None else row[-1])]
    refunds = []
    for _, paid_in, product_id, quantity, amount in rows:
        if amount is None or None in (paid_in, currency) or paid_in == currency:
            refunds.append(Refund(product_id, quantity, amount))
        elif quantity is not None:  # money in another currency says nothing, but its units do
            refunds.append(Refund(product_id, quantity, None))
    return refunds


def _near(
    moment: sa.ColumnElement[datetime], days: Sequence[datetime], before: timedelta, after: timedelta
) -> sa.ColumnElement[bool]:
    """As a few spans of constants, which an index can serve."""
    spans: list[list[datetime]] = []
    for day in sorted(days):
        if spans and (day - before <= spans[-1][1] or len(spans) == MOST_SPANS):
            spans[-1][1] = day + after
        else:
            spans.append([day - before, day + after])
    return sa.or_(sa.false(), *(moment.between(start, end) for start, end in spans))
