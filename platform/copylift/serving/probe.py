"""A test visitor, whose events are stored as a bot's and are counted only in a transaction that is undone."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl
import sqlalchemy as sa

from copylift.access.keys import create_key, delete_key
from copylift.catalog.products import read_products
from copylift.errors import NotReadyError
from copylift.events import activity, inbox
from copylift.events.arrivals import PROBE
from copylift.events.rollups import catch_up, refreshed
from copylift.events.shop import read_shop
from copylift.events.turns import KIND
from copylift.experiments import registry
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.enrolment import assigner_for
from copylift.experiments.readout import read_out_within
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Readout
from copylift.experiments.rollup import course_of
from copylift.experiments.scope import tested_products
from copylift.store.schema.catalog import product_aliases
from copylift.store.schema.events import events, loaded_days, stale_imports
from copylift.store.schema.imports import imports
from copylift.store.workspace import Workspace

CANDIDATES = 200_000  # enough to find a visitor for an arm of one bucket in 10,000
CLOCK_SLACK = timedelta(days=1)


@dataclass(frozen=True)
class Visit:
    visitor_id: str
    product_id: str
    traits: dict[str, str] = field(default_factory=dict)
    experiment: str | None = None
    arm: str | None = None
    began: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class Stored:
    occurred_at: datetime
    copy_id: str | None


@dataclass(frozen=True)
class Counted:
    credited_to: str | None
    """The copy version that the order is credited to."""
    readout: Readout | None = None
    orders: int | None = None
    """The visitor's, in the test. None if they did not enter it."""


def plan_visit(workspace: Workspace, product_id: str | None = None) -> Visit:
    """A visitor in the last arm of the newest running test of the product's description, if there is one."""
    with workspace.engine.connect() as connection:
        alias = sa.select(product_aliases.c.product_id).filter_by(alias=product_id)
        product_id = connection.scalar(alias) or product_id
        for experiment in reversed(registry.find(connection, "running")):
            tested = tested_products(experiment).subquery().c.product_id
            first = sa.select(sa.func.min(tested)).where(tested == product_id if product_id else sa.true())
            chosen = connection.scalar(first) if experiment.plan.tests("description") else None
            if chosen and (visit := _visit_in(connection, experiment, chosen)):
                return visit
        if not (known := read_products(connection, limit=1)):
            raise NotReadyError("There are no products yet. Run `copylift import catalog FILE`.")
        return Visit(PROBE + uuid.uuid4().hex, product_id or known[0].product_id)


def _visit_in(connection: sa.Connection, experiment: Experiment, product_id: str) -> Visit | None:
    traits = {trait: allowed[0] for trait, allowed in experiment.plan.audience.items()}
    assigner, arm = assigner_for(connection, experiment.key), experiment.plan.arm_names[-1]
    stem = PROBE + uuid.uuid4().hex
    ids = (f"{stem}-{number}" for number in range(CANDIDATES))
    found = next((one for one in ids if assigner.arm(one, traits) == arm), None)
    return Visit(found, product_id, traits, experiment.key, arm) if found else None


@contextmanager
def passing_keys(workspace: Workspace, name: str) -> Iterator[tuple[str, str]]:
    """A public and a secret key, which are deleted afterwards."""
    with workspace.engine.begin() as connection:
        public, secret = (
            create_key(connection, "public", name=name),
            create_key(connection, "secret", name=name),
        )
    try:
        yield public[1], secret[1]
    finally:
        with workspace.engine.begin() as connection:
            for key, _ in (public, secret):
                delete_key(connection, key.key_id)


def find_event(workspace: Workspace, visit: Visit, kind: str) -> Stored | None:
    if not inbox.admit(workspace):
        raise NotReadyError(
            "An import of events is running, and live events wait for it. Try again after it."
        )
    query = sa.select(*events.c["occurred_at", "copy_id"]).where(_of(visit), events.c.type == kind)
    with workspace.engine.connect() as connection:
        return next((Stored(*row) for row in connection.execute(query)), None)


def count_as_real(workspace: Workspace, visit: Visit) -> Counted:
    """What would become of the visit if it were a shopper's."""
    with refreshed(workspace) as connection:
        if visit.experiment:
            read_out_within(connection, visit.experiment)  # shoppers' events, whose work is worth keeping
        with connection.begin_nested() as trial:
            _unflag(connection, visit)
            counted = _counted(connection, visit)
            trial.rollback()
    return counted


def _unflag(connection: sa.Connection, visit: Visit) -> None:
    entry = imports.insert().values(kind=KIND, source="(test visitor)").returning(imports.c.import_id)
    import_id = connection.execute(entry).scalar_one()
    changed = events.update().where(_of(visit)).values(bot=None, import_id=import_id)
    times = connection.scalars(changed.returning(events.c.occurred_at))
    for day in {moment.astimezone(UTC).date() for moment in times}:
        connection.execute(loaded_days.insert().values(import_id=import_id, day=day))
    connection.execute(stale_imports.insert().values(import_id=import_id))
    catch_up(connection)


def _counted(connection: sa.Connection, visit: Visit) -> Counted:
    lines = activity.order_lines().c
    bought = sa.select(*lines["copy_id", "viewed_at"]).where(
        lines.visitor_id == visit.visitor_id, lines.occurred_at >= visit.began - CLOCK_SLACK
    )
    credited_to, viewed_at = connection.execute(bought).first() or (None, None)
    if not visit.experiment or not viewed_at:
        return Counted(credited_to)
    readout = read_out_within(connection, visit.experiment)
    experiment = registry.get(connection, visit.experiment)
    cohorts = Cohorts(connection, experiment)
    day = course_of(experiment, read_shop(connection).zone).day_of(viewed_at)
    if day not in cohorts.days():
        return Counted(credited_to, readout)
    orders = cohorts.read(day, "visitors").filter(pl.col("visitor_id") == visit.visitor_id)["orders"]
    return Counted(credited_to, readout, int(orders[0]) if len(orders) else None)


def forget(workspace: Workspace, visit: Visit) -> None:
    """Nothing counted these events, so nothing needs recomputing."""
    with workspace.engine.begin() as connection:
        connection.execute(events.delete().where(_of(visit), events.c.bot.is_not(None)))


def _of(visit: Visit) -> sa.ColumnElement[bool]:
    return sa.and_(events.c.visitor_id == visit.visitor_id, events.c.occurred_at >= visit.began - CLOCK_SLACK)
