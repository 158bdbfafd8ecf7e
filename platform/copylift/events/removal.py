"""The three ways in which events go: an import is undone, a visitor is erased, or they expire."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from copylift.errors import InputError
from copylift.events import erased, inbox, orders
from copylift.events.origins import SHOPIFY_EXPORT, SHOPIFY_WEBHOOK
from copylift.events.products import forget_unseen_products
from copylift.events.rollups import catch_up, count_views, derive_again
from copylift.events.shop import read_shop
from copylift.events.turns import KIND
from copylift.store.bulk import temporary
from copylift.store.imports import take_import_turn
from copylift.store.schema import events as tables
from copylift.store.schema.events import events, order_aliases, repeated_events, sign_ins, visitor_links
from copylift.store.schema.experiments import experiments
from copylift.store.schema.imports import imports
from copylift.store.workspace import Workspace

LOOK_BACK = timedelta(days=28)  # what an experiment reads from before its start


@dataclass(frozen=True)
class Erasure:
    ids: int
    events: int


@dataclass(frozen=True)
class Expiry:
    before: date
    events: int


def undo_events_import(connection: sa.Connection, import_id: int) -> dict[str, int]:
    """Leave things as if the import had never run. The caller holds the turn of event imports."""
    catch_up(connection)
    _refuse_if_expired(connection, import_id)
    for table in (repeated_events, sign_ins, tables.loaded_days):
        connection.execute(table.delete().where(table.c.import_id == import_id))
    # Queries keep no repeats, so they read again what they may have skipped as known.
    connection.execute(tables.event_queries.delete().where(tables.event_queries.c.import_id >= import_id))

    own = events.c.import_id == import_id
    heirs = (
        sa.select(repeated_events)
        .where(repeated_events.c.event_id.in_(sa.select(events.c.event_id).where(own)))
        .ext(distinct_on(repeated_events.c.event_id))
        .order_by(*repeated_events.c["event_id", "import_id", "occurred_at"])
    )
    kept = temporary(connection, "heirs", heirs)
    removed = _remove(connection, own)
    connection.execute(events.insert().from_select(kept.c.keys(), sa.select(kept)))
    key = repeated_events.c["event_id", "import_id"]
    connection.execute(
        repeated_events.delete().where(sa.tuple_(*key).in_(sa.select(*kept.c["event_id", "import_id"])))
    )
    count_views(connection, events.c.event_id.in_(sa.select(kept.c.event_id)))
    _settle(connection)
    inherited = connection.execute(sa.select(sa.func.count()).select_from(kept)).scalar_one()
    return {"removed": removed - inherited, "kept_for_later_imports": inherited}


def erase_visitor(workspace: Workspace, visitor_id: str) -> Erasure:
    """Remove the events and orders of a visitor, under every id that is joined to this one, for good."""
    with _alone(workspace) as connection:
        given = visitor_id.strip()
        joined = connection.scalar(
            sa.select(visitor_links.c.visitor_id).where(visitor_links.c.logged_id == given)
        )
        person = joined or given
        others = sa.select(visitor_links.c.logged_id).where(visitor_links.c.visitor_id == person)
        ids = [person, *connection.scalars(others)]

        def sent_by_them(table: sa.Table) -> sa.ColumnElement[bool]:
            return sa.func.coalesce(table.c.user_id, table.c.visitor_id).in_(ids)

        bought = orders.orders_in().where(sent_by_them(events))
        order_ids = connection.scalars(sa.select(orders.with_aliases(bought).c.sent_id)).all()

        def theirs(table: sa.Table) -> sa.ColumnElement[bool]:
            return sa.or_(sent_by_them(table), table.c.order_id.in_(order_ids))

        last = connection.scalar(sa.select(sa.func.max(events.c.occurred_at)).where(sent_by_them(events)))
        now = datetime.now(UTC)
        erased.remember(connection, ids, order_ids, max(now, last or now))  # a device's clock may be ahead
        connection.execute(repeated_events.delete().where(theirs(repeated_events)))
        signed_in = sign_ins.delete().where(sign_ins.c.visitor_id.in_(ids) | sign_ins.c.user_id.in_(ids))
        sign_in_count = connection.execute(signed_in).rowcount
        removed = _remove(connection, theirs(events))
        if not removed and not sign_in_count:
            return Erasure(0, 0)
        _settle(connection)
        return Erasure(len(ids), removed)


def expire_events(workspace: Workspace, before: date) -> Expiry:
    """Remove raw events of whole weeks before the day. Totals stay, and so do orders and their views."""
    before = min(before, datetime.now(UTC).date())
    horizon = datetime.combine(before - timedelta(days=before.weekday()), time(), UTC)
    with _alone(workspace) as connection:
        needed = sa.select(*experiments.c["key", "started_at"]).where(
            experiments.c.status.in_(["running", "stopped"]), experiments.c.started_at - LOOK_BACK < horizon
        )
        if test := connection.execute(needed.order_by(experiments.c.started_at)).first():
            raise InputError(
                f"The experiment {test.key} still reads events since {test.started_at - LOOK_BACK:%F}. "
                "Expire only what is older, or ship or discard it first."
            )
        credited = sa.exists().where(tables.order_lines.c.view_id == events.c.event_id)
        old = events.delete().where(events.c.occurred_at < horizon, events.c.order_id.is_(None), ~credited)
        removed = connection.execute(old).rowcount
        connection.execute(
            repeated_events.delete().where(
                repeated_events.c.occurred_at < horizon, repeated_events.c.order_id.is_(None)
            )
        )
        if removed:
            later = sa.func.greatest(tables.shop.c.expired_before, horizon)
            connection.execute(tables.shop.update().values(expired_before=later))
        return Expiry(horizon.date(), removed)


@contextmanager
def _alone(workspace: Workspace) -> Iterator[sa.Connection]:
    """With fresh rollups, and no import running."""
    with workspace.engine.begin() as connection:
        take_import_turn(connection, KIND)
        inbox.admit_all(connection)
        catch_up(connection)
        yield connection


def _remove(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    count_views(connection, chosen, sign=-1)
    return connection.execute(events.delete().where(chosen)).rowcount


def _settle(connection: sa.Connection) -> None:
    aliased = events.c.origin.in_([SHOPIFY_EXPORT, SHOPIFY_WEBHOOK])
    known = sa.exists().where(events.c.order_id == order_aliases.c.order_id, aliased)
    connection.execute(order_aliases.delete().where(~known))
    forget_unseen_products(connection)
    derive_again(connection)


def _refuse_if_expired(connection: sa.Connection, import_id: int) -> None:
    horizon = read_shop(connection).expired_before
    days = tables.loaded_days.c
    first = connection.scalar(sa.select(sa.func.min(days.day)).where(days.import_id == import_id))
    report = connection.scalar(sa.select(imports.c.report).where(imports.c.import_id == import_id))
    if horizon and first and first < horizon.date() and set(report["types"]) - {"order", "refund"}:
        raise InputError(
            f"Import {import_id} cannot be undone: its events before {horizon:%Y-%m-%d} have expired, "
            "and only their totals remain."
        )
