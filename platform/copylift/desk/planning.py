"""Planning a test: what there is to test, both arms, the days that it needs, and what stands in its way."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import starmap

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from copylift.catalog.copy import MAY_SHOW, WAITS
from copylift.catalog.fields import FIELDS, LABELS, FieldName
from copylift.desk import work
from copylift.desk.experiments import begin
from copylift.desk.products import own_copy
from copylift.desk.session import Desk
from copylift.errors import InputError
from copylift.experiments import lifecycle, registry
from copylift.experiments.history import share_left
from copylift.experiments.plan import Plan
from copylift.experiments.power import Demand, Power, size_for
from copylift.experiments.proposing import propose_test, untested
from copylift.jobs.queue import Job
from copylift.store.schema.catalog import copy_set_members, copy_sets, copy_versions, live_copy, products
from copylift.store.workspace import Workspace

NEWEST_SETS = 20
EXAMPLES = 3
SHAPES_HISTORY = {"field", "primary", "metrics", "window_days", "audience", "products", "cuped"}


@dataclass(frozen=True)
class Source:
    """Copy for an arm: a copy set or, without one, the approved versions that no test has shown."""

    field: FieldName
    copy_set: str | None
    products: int


@dataclass(frozen=True)
class Example:
    product_id: str
    title: str
    live_is_ours: bool
    live: str
    new: str


@dataclass(frozen=True)
class Preview:
    examples: list[Example]
    conflicts: list[str]
    """Each keeps the test from starting, or makes it pointless."""


def read_sources(workspace: Workspace) -> list[Source]:
    size = sa.select(sa.func.count()).where(copy_set_members.c.copy_set == copy_sets.c.name)
    newest = sa.select(*copy_sets.c["field", "name"], size.scalar_subquery())
    newest = newest.order_by(copy_sets.c.created_at.desc()).limit(NEWEST_SETS)
    found = []
    with workspace.engine.connect() as connection:
        for field in FIELDS:
            versions = untested(connection, field).order_by(None).subquery()
            if count := connection.scalar(sa.select(sa.func.count(versions.c.product_id.distinct()))):
                found.append(Source(field, None, count))
        return found + list(starmap(Source, connection.execute(newest)))


def read_preview(workspace: Workspace, field: FieldName, copy_set: str | None, layer: str | None) -> Preview:
    own, member = copy_versions.c, copy_set_members.c
    with workspace.engine.connect() as connection:
        members = sa.select(member.product_id, member.copy_id).filter_by(copy_set=copy_set)
        members = members.order_by(member.product_id) if copy_set else untested(connection, field)
        chosen = members.order_by(None).subquery()

        def count(*conditions: sa.ColumnElement[bool]) -> int:
            query = sa.select(sa.func.count(chosen.c.product_id.distinct())).where(*conditions)
            return connection.execute(query).scalar_one()

        conflicts = []
        is_live = sa.exists().where(
            live_copy.c.product_id == chosen.c.product_id, live_copy.c.copy_id == chosen.c.copy_id
        )
        if copy_set and connection.scalar(sa.select(chosen.c.copy_id).where(~is_live).limit(1)) is None:
            conflicts.append(
                "All of this copy is live already, so a test against the live copy would find nothing."
            )
        if copy_set and (waiting := count(chosen.c.copy_id == own.copy_id, WAITS)):
            conflicts.append(
                f"Texts of this set that still wait for review: {waiting:,}. Decide on them first."
            )
        for other in registry.find(connection, "running"):
            if other.plan.tests(field) and not (layer and layer == other.plan.layer):
                theirs = member.copy_set.in_([arm.copy_set for arm in other.plan.arms if arm.copy_set])
                if shared := count(chosen.c.product_id.in_(sa.select(member.product_id).where(theirs))):
                    conflicts.append(
                        f"“{other.key}” is testing the {LABELS[field]} of {shared:,} of these products. "
                        "Save this test as a draft, and start it when that one has ended."
                    )
        return Preview(_examples(connection, members, field), conflicts)


def _examples(connection: sa.Connection, members: sa.Select[str, str], field: FieldName) -> list[Example]:
    firsts = members.ext(distinct_on(members.selected_columns.product_id)).limit(EXAMPLES).subquery()
    live = (
        sa.select(copy_versions.c.text)
        .join_from(live_copy, copy_versions, copy_versions.c.copy_id == live_copy.c.copy_id)
        .where(live_copy.c.product_id == products.c.product_id, live_copy.c.field == field, MAY_SHOW)
        .scalar_subquery()
    )
    new = copy_versions.alias()
    query = (
        sa.select(products.c.product_id, products.c.title, live.is_not(None))
        .add_columns(sa.func.coalesce(live, own_copy(field), ""), new.c.text)
        .join_from(firsts, products, products.c.product_id == firsts.c.product_id)
        .join(new, new.c.copy_id == firsts.c.copy_id)
    )
    return [Example(*row) for row in connection.execute(query.order_by(products.c.product_id))]


def ask_traffic(desk: Desk, plan: Plan, gather: bool, products: int, again: bool = False) -> Job:
    """The worker reads the history once a day for each kind of plan. Lift and shares cost nothing more."""
    arms = [{"name": str(place), "copy_set": arm.copy_set} for place, arm in enumerate(plan.arms)]
    if gather:
        arms[1]["copy_set"] = "to be gathered"
    shape = plan.model_dump(mode="json", include=SHAPES_HISTORY) | {"key": "sizing", "arms": arms}

    about = (datetime.now(UTC).date(), desk.last_import, products)
    job = work.ask(desk, "measure_traffic", about, again=again, plan=shape, gather=gather)
    assert job is not None
    return job


def sized(desk: Desk, plan: Plan, traffic: Job) -> Power | None:
    """None while the job has no answer, and where the shop has too little history."""
    if not traffic.result:
        return None
    with desk.workspace.engine.connect() as connection:
        return size_for(plan, Demand(**traffic.result), share_left=share_left(connection, plan))


def create(desk: Desk, plan: Plan, *, gather: bool, start: bool, at: datetime | None = None) -> None:
    """With `gather`, the second arm gets the approved versions that no test has shown."""
    with desk.acting(
        "editor", "created and started" if start else "created", f"test {plan.key}"
    ) as connection:
        if any(other.key == plan.key for other in registry.find(connection)):
            raise InputError(f"The name {plan.key} is taken. Choose another.")
        if gather:
            others = plan.model_dump(exclude={"key", "arms", "field"})
            created = propose_test(connection, plan.key, plan.field, **others)
        else:
            created = lifecycle.create(connection, plan)
        if start:
            begin(desk, connection, created.plan, at)
