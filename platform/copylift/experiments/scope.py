"""The products that a test covers, and the rules that keep running tests out of each other's way."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from copylift.catalog.copy import MAY_SHOW, WAITS, is_live_of
from copylift.catalog.ledger import IS_DRAWN
from copylift.errors import InputError
from copylift.experiments.plan import Plan, suggestion
from copylift.experiments.registry import Experiment
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_set_members, copy_sets, copy_versions, live_copy, products
from copylift.store.schema.experiments import experiment_products

WITH_PHOTOGRAPH = (
    sa.select(live_copy.c.product_id)
    .join_from(live_copy, copy_versions, copy_versions.c.copy_id == live_copy.c.copy_id)
    .where(is_live_of("artwork"), ~IS_DRAWN)
    .correlate(None)
)
"""The products whose live image is an upload."""


def with_field(connection: sa.Connection, plan: Plan) -> Plan:
    """The plan for the field of its copy sets, which must exist."""
    known: dict[str, str] = dict(connection.execute(sa.select(*copy_sets.c["name", "field"])).all())
    for arm in plan.arms:
        if arm.copy_set and arm.copy_set not in known:
            hint = suggestion(arm.copy_set, known)
            raise InputError(
                f"Arm {arm.name!r} names the copy set {arm.copy_set!r}, which does not exist.{hint}"
            )
    fields = {known[arm.copy_set] for arm in plan.arms if arm.copy_set}
    if fields <= {plan.field}:
        return plan
    if len(fields) > 1 or plan.field != "description":
        named = " and ".join(sorted(fields if len(fields) > 1 else {*fields, plan.field}))
        raise InputError(f"A test changes one field, and {plan.key!r} names {named}. Make a test of each.")
    # What was left at its default takes the field's own.
    return Plan(**plan.model_dump(exclude_defaults=True), field=fields.pop())


def covers_some_products(plan: Plan) -> bool:
    """Other tests apply on every page, whether or not the catalog knows it."""
    return plan.tests_copy or bool(plan.products)


def is_tested(plan: Plan) -> sa.ColumnElement[bool]:
    """A condition on the catalog's products."""
    conditions: list[sa.ColumnElement[bool]] = [
        _attribute(name) == sa.any_(sa.literal(allowed, ARRAY(sa.Text)))
        for name, allowed in plan.products.items()
    ]
    if plan.tests_copy:
        members = _members(plan, copy_set_members.c.product_id).where(MAY_SHOW | WAITS)
        conditions.append(products.c.product_id.in_(members))
    return sa.func.coalesce(sa.and_(sa.true(), *conditions), False)


def _attribute(name: str) -> sa.ColumnElement[str]:
    return products.c.product_id if name == "product_id" else products.c.attributes[name].astext


def _members(plan: Plan, *columns: sa.ColumnElement[str]) -> sa.Select[*tuple[str, ...]]:
    names = [arm.copy_set for arm in plan.arms if arm.copy_set]
    return (
        sa.select(*columns)
        .join_from(copy_set_members, copy_versions, copy_versions.c.copy_id == copy_set_members.c.copy_id)
        .where(copy_set_members.c.copy_set.in_(names))
    )


def freeze_products(connection: sa.Connection, experiment: Experiment) -> None:
    plan = experiment.plan
    category = sa.func.coalesce(*map(_attribute, ("category", "product_type", "type")))
    rows = sa.select(sa.literal(experiment.experiment_id), products.c.product_id, category, is_tested(plan))
    connection.execute(experiment_products.insert().from_select(list(experiment_products.c), rows))
    if covers_some_products(plan) and connection.scalar(tested_products(experiment).limit(1)) is None:
        raise InputError(
            f"{plan.key!r} would cover no product in the catalog. Check its `products` and its copy sets."
        )
    # A text that was approved later would change an arm in the middle of the test.
    waiting = _changes(experiment).where(WAITS).subquery()
    if count := connection.scalar(sa.select(sa.func.count()).select_from(waiting)):
        raise InputError(
            f"{plan.key!r} has texts that wait for review: {count:,}. See `copylift review list`, and "
            "approve or reject them first."
        )
    check_images(connection, experiment)


def check_images(connection: sa.Connection, experiment: Experiment) -> None:
    """Drawn images are shown in other places than photographs, so neither's verdict may ship the other."""
    if not experiment.plan.tests("artwork"):
        return
    shown = _changes(experiment).where(MAY_SHOW)
    drawn = shown.where(IS_DRAWN)
    if connection.scalar(drawn.limit(1)) and connection.scalar(shown.where(~IS_DRAWN).limit(1)):
        raise InputError(f"{experiment.key!r} has both drawn and uploaded images. Make a test of each.")
    if product_id := connection.scalar(
        drawn.where(copy_set_members.c.product_id.in_(WITH_PHOTOGRAPH)).limit(1)
    ):
        raise InputError(
            f"A drawn image would displace the photograph that was shipped for product {product_id!r}. "
            "Leave that product out, or roll its photograph back."
        )


def tested_products(experiment: Experiment) -> sa.Select[str]:
    return sa.select(experiment_products.c.product_id).where(
        experiment_products.c.experiment_id == experiment.experiment_id, experiment_products.c.tested
    )


def read_categories(connection: sa.Connection, experiment: Experiment) -> pl.DataFrame:
    query = sa.select(*experiment_products.c["product_id", "category"]).where(
        experiment_products.c.experiment_id == experiment.experiment_id, experiment_products.c.category != ""
    )
    return read_frame(connection, query)


def check_apart(connection: sa.Connection, experiment: Experiment, running: Iterable[Experiment]) -> None:
    plan = experiment.plan
    for other in running:
        if plan.holdout and (other.plan.holdout or other.plan.tests_copy):
            raise InputError(f"A holdout would take visitors from {other.key!r}. Stop that first.")
        if plan.layer and plan.layer == other.plan.layer:
            _check_layer(plan, other.plan)
        elif plan.tests_copy and other.plan.tests_copy:
            shared = connection.execute(sa.intersect(_changes(experiment), _changes(other)).limit(1)).first()
            if shared:
                raise InputError(
                    f"{other.key!r} is already testing the {shared.field} of product {shared.product_id!r}. "
                    "Stop it, leave its products out, or put both tests in one layer."
                )


def _check_layer(plan: Plan, other: Plan) -> None:
    if plan.hash_attribute != other.hash_attribute:
        raise InputError(
            f"Layer {plan.layer!r} hashes {other.hash_attribute!r} in {other.key!r}, so it cannot keep apart "
            f"a test that hashes {plan.hash_attribute!r}. Give both the same hash_attribute."
        )
    (start, end), (other_start, other_end) = plan.layer_range, other.layer_range
    if start < other_end and other_start < end:
        raise InputError(
            f"{other.key!r} holds [{other_start:g}, {other_end:g}] of layer {plan.layer!r}. "
            "Choose a layer_range outside that."
        )


def _changes(experiment: Experiment) -> sa.Select[*tuple[str, ...]]:
    return _members(experiment.plan, copy_set_members.c.product_id, copy_versions.c.field).where(
        copy_set_members.c.product_id.in_(tested_products(experiment))
    )
