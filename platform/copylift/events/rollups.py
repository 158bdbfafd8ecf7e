"""Views and sales by product, copy version, week and source of traffic.

A load marks its import as stale in its own transaction, and a refresh works through just those.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from copylift.events import activity, changes, inbox, orders
from copylift.events.identities import relink
from copylift.events.products import resolve_products
from copylift.events.rows import YEARS
from copylift.events.shop import read_shop
from copylift.events.turns import TURN
from copylift.store.bulk import read_frame, stage
from copylift.store.database import take_turn
from copylift.store.schema.events import VIEW_KEY, events, order_lines, shop, stale_imports, view_totals
from copylift.store.schema.loop import exploration_periods
from copylift.store.workspace import Workspace

ROLLED_UP = events.c.import_id.not_in(sa.select(stale_imports.c.import_id))
"""Leaves out what was loaded since a transaction caught up."""


def refresh(workspace: Workspace) -> None:
    with refreshed(workspace):
        pass


@contextmanager
def refreshed(workspace: Workspace) -> Iterator[sa.Connection]:
    """A transaction in which the rollups are fresh, and nobody else changes them."""
    inbox.admit(workspace)
    with workspace.engine.begin() as connection:
        catch_up(connection)
        yield connection


def catch_up(connection: sa.Connection) -> None:
    take_turn(connection, TURN)
    import_ids = connection.scalars(stale_imports.delete().returning(stale_imports.c.import_id)).all()
    if import_ids:
        _survey_events(connection)
    moved = resolve_products(connection, loaded=bool(import_ids))
    if import_ids:
        count_views(connection, events.c.import_id.in_(import_ids))
    if moved:
        derive_again(connection)
    elif import_ids:
        _derive_loaded(connection, import_ids)


def rebuild(workspace: Workspace) -> None:
    """Recompute everything from the raw events. Totals of expired weeks stay."""
    with refreshed(workspace) as connection:
        since = read_shop(connection).expired_before or YEARS[0]
        connection.execute(view_totals.delete().where(view_totals.c.period >= since.date()))
        count_views(connection, sa.and_(events.c.occurred_at >= since, ROLLED_UP))
        derive_again(connection)


@contextmanager
def recounting_explored(connection: sa.Connection, since: datetime) -> Iterator[None]:
    """Open a period of exploration within this. A device's fast clock may have logged views in it already."""
    take_turn(connection, TURN)
    later = sa.and_(events.c.occurred_at >= since, events.c.probability.is_not(None), ROLLED_UP)
    count_views(connection, later, sign=-1)
    yield
    count_views(connection, later)


def derive_again(connection: sa.Connection) -> None:
    """Recompute links and order lines, after a change that may reach any of them."""
    relink(connection)
    connection.execute(order_lines.delete())
    orders.derive(connection, orders.orders_in())
    _find_usual_currency(connection)
    changes.record_everything(connection)


def count_views(connection: sa.Connection, chosen: sa.ColumnElement[bool], sign: int = 1) -> None:
    """Add the chosen events' views to the totals, or take them off."""
    at = events.c.occurred_at
    periods = week(at), exploration_period(connection, at, events.c.probability)
    key: list[sa.ColumnElement[Any]] = [*periods, *events.c[VIEW_KEY[2:]]]
    counted = sa.select(*key, sa.func.count() * sign).group_by(*key)
    counted = counted.where(chosen, events.c.type == "view", events.c.bot.is_(None))
    statement = insert(view_totals).from_select([*VIEW_KEY, "views"], counted)
    added = {"views": view_totals.c.views + statement.excluded.views}
    connection.execute(statement.on_conflict_do_update(constraint="view_totals_key", set_=added))
    if sign < 0:
        connection.execute(view_totals.delete().where(view_totals.c.views == 0))


def read_copy_totals(connection: sa.Connection, wholesale: bool = True) -> pl.DataFrame:
    """`source, views, sales, revenue` by `VIEW_KEY`, whose `period` is the week.

    A sale counts in the week of the view that is credited with it. Views of no product are left out.
    """
    rows, product_id = activity.resolved(view_totals, view_totals.c.product_id)
    lines = activity.order_lines()
    shown, sold = view_totals.c, (lines if wholesale else activity.without_wholesale(lines)).c
    unsold = [sa.literal(0).label(name) for name in ("sales", "revenue")]
    views = sa.select(*shown[VIEW_KEY[:2]], product_id, *shown[VIEW_KEY[3:]], shown.views, *unsold)
    views = views.select_from(rows)
    periods = week(sold.viewed_at), exploration_period(connection, sold.viewed_at, sold.probability)
    sales = sa.select(*periods, *sold[VIEW_KEY[2:]], sa.literal(0), sold.quantity, sold.revenue)
    both = (
        sa.union_all(views.where(shown.product_id.is_not(None)), sales.where(sold.viewed_at.is_not(None)))
        .subquery()
        .c
    )
    source = sa.case(
        (both.probability.is_not(None), "exploration"),
        (both.experiment.is_not(None) & both.arm.is_not(None), "test"),
        else_="live",
    )
    query = sa.select(
        *both["product_id", "copy_id", "period", "exploration_period"],
        source.label("source"),
        *both["experiment", "arm", "probability"],
        sa.cast(sa.func.sum(both.views), sa.BigInteger).label("views"),
        sa.cast(sa.func.sum(both.sales), sa.BigInteger).label("sales"),
        sa.cast(sa.func.coalesce(sa.func.sum(both.revenue), 0), sa.Double).label("revenue"),
    ).group_by(*both[VIEW_KEY])
    return read_frame(connection, query).sort(
        "product_id", "copy_id", "period", "exploration_period", "experiment", "arm", "probability"
    )


def _derive_loaded(connection: sa.Connection, import_ids: Sequence[int]) -> None:
    loaded = orders.orders_in(import_ids)
    stale = [loaded, orders.orders_after_views(connection, import_ids)]
    # A refund reaches back to its order, and need not name the visitor.
    restated = sa.select(*order_lines.c["visitor_id", "occurred_at"]).where(
        order_lines.c.order_id.in_(sa.select(orders.with_aliases(loaded).c.sent_id))
    )
    buyers = read_frame(connection, restated)
    moved = relink(connection, import_ids)
    if len(moved):
        relinked = sa.select(stage(connection, order_lines, moved.to_frame()))
        stale.append(sa.select(order_lines.c.order_id).where(order_lines.c.visitor_id.in_(relinked)))
    # Nor need an order, whose buyer may have claimed it earlier.
    buyers = pl.concat([buyers, orders.derive(connection, sa.union_all(*stale))])
    affected = sa.select(stage(connection, order_lines, pl.concat([buyers["visitor_id"], moved]).to_frame()))
    times = [*orders.days_of(connection, import_ids), *buyers["occurred_at"].bottom_k(1)]
    earliest = None if len(moved) else min(times, default=None)
    changes.record_visitors(connection, changes.record_loads(connection, import_ids, earliest), affected)
    if _find_usual_currency(connection, among=order_lines.c.order_id.in_(loaded)):
        changes.record_everything(connection)


def _find_usual_currency(connection: sa.Connection, among: sa.ColumnElement[bool] | None = None) -> bool:
    """True if revenue was counted in one currency and is now counted in another.

    `among` picks the new lines. Where all are in the usual currency, the old ones need no recount.
    """
    chosen, before = connection.execute(sa.select(*shop.c["currency", "usual_currency"])).one()
    if chosen:
        return False
    commonest = (
        sa.select(order_lines.c.currency)
        .where(order_lines.c.currency.is_not(None))
        .group_by(order_lines.c.currency)
        .order_by(sa.func.count().desc(), order_lines.c.currency)
        .limit(1)
    )
    other = order_lines.c.currency.is_distinct_from(before)
    if among is not None and connection.scalar(commonest.where(among, other)) is None:
        return False
    usual = connection.scalar(commonest)
    if usual != before:
        connection.execute(shop.update().values(usual_currency=usual))
    return before is not None and usual != before


def _survey_events(connection: sa.Connection) -> None:
    """Do at once what autovacuum would do too late for the queries that follow a load."""
    connection.exec_driver_sql(
        "SELECT brin_summarize_new_values('ix_events_place'); "
        "SET LOCAL default_statistics_target = 20; ANALYZE (SKIP_LOCKED) events, order_lines, visitor_links"
    )


def exploration_period(
    connection: sa.Connection, moment: sa.ColumnElement[datetime], probability: sa.ColumnElement[float]
) -> sa.ColumnElement[int]:
    """The number of the period in which a view was explored, or 0."""
    starts = sa.select(exploration_periods.c.started_at).order_by(exploration_periods.c.period)
    edges = sa.literal(list(connection.scalars(starts)), ARRAY(sa.DateTime(timezone=True)))
    number = sa.func.width_bucket(moment, edges, type_=sa.Integer)
    return sa.case((probability.is_not(None), number), else_=0)


def week(moment: sa.ColumnElement[datetime]) -> sa.Cast[date]:
    return sa.cast(sa.func.date_trunc(sa.literal_column("'week'"), moment), sa.Date)
