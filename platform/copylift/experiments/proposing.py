"""Making a test of a field's approved versions against the live copy."""

from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import check_set_name, create_copy_set
from copylift.catalog.fields import LABELS, as_field
from copylift.catalog.ledger import IS_DRAWN
from copylift.catalog.queue import Selection
from copylift.errors import InputError, NotReadyError
from copylift.experiments import lifecycle
from copylift.experiments.plan import MOST_ARMS, Arm, Plan
from copylift.experiments.registry import Experiment
from copylift.experiments.scope import WITH_PHOTOGRAPH
from copylift.store.bulk import read_frame
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_set_members, copy_versions, live_copy, products
from copylift.store.schema.experiments import experiments


def propose_test(
    connection: sa.Connection,
    key: str,
    field: str,
    selection: Selection | None = None,
    variants: int = 1,
    **plan_fields: Any,
) -> Experiment:
    """A draft, whose arms are `live` and `new`, or `new 1`, `new 2` and so on, each with a copy set.

    An arm takes each product's newest version that no earlier arm took, and shows the live copy where a
    product has no more. Versions that a test has shown are left out, unless the selection names them or
    their copy set. The caller commits.
    """
    field = as_field(field)
    if not 0 < variants < MOST_ARMS:
        raise InputError(f"A test takes 1 to {MOST_ARMS - 1} variants.")
    suffixes = [f" {number + 1}" if variants > 1 else "" for number in range(variants)]
    arms = [Arm(name="live"), *(Arm(name=f"new{end}", copy_set=f"{key}{end}") for end in suffixes)]
    plan = Plan(key=key, arms=arms, field=field, **plan_fields)
    take_turn(connection, lifecycle.TURN)
    versions = read_frame(connection, untested(connection, field, selection))
    with connection.begin_nested():
        for place, arm in enumerate(arms[1:]):
            members = versions.filter(pl.int_range(pl.len()).over("product_id") == place)
            if members.is_empty():
                many = f"{place + 1} approved {LABELS[field]}s" if place else f"an approved {LABELS[field]}"
                raise NotReadyError(
                    f"No product has {many} left to test. See `copylift review list --field {field}`."
                )
            assert arm.copy_set
            check_set_name(connection, arm.copy_set)
            create_copy_set(connection, arm.copy_set, members)
        return lifecycle.create(connection, plan)


def untested(
    connection: sa.Connection, field: str, selection: Selection | None = None
) -> sa.Select[str, str]:
    """`product_id, copy_id`, each product's newest first. Drawn images, only where no upload is left."""
    own, selection = copy_versions.c, replace(selection or Selection(), state="approved", field=field)
    is_live = sa.exists().where(live_copy.c.product_id == own.product_id, live_copy.c.copy_id == own.copy_id)
    is_title = sa.exists().where(products.c.product_id == own.product_id, products.c.title == own.text)
    query = sa.select(own.product_id, own.copy_id).where(selection.condition(connection), ~is_live, ~is_title)
    if selection.copy_ids is None and selection.copy_set is None:
        begun = sa.select(experiments.c.plan["arms"]).where(experiments.c.started_at.is_not(None))
        names = [arm["copy_set"] for arms in connection.scalars(begun) for arm in arms if arm["copy_set"]]
        member = copy_set_members.c
        query = query.where(~sa.exists().where(member.copy_set.in_(names), member.copy_id == own.copy_id))
    if field == "artwork":
        uploads = query.where(~IS_DRAWN)
        has_uploads = connection.scalar(uploads.limit(1)) is not None
        query = uploads if has_uploads else query.where(own.product_id.not_in(WITH_PHOTOGRAPH))
    return query.order_by(own.product_id, own.created_at.desc(), own.copy_id)
