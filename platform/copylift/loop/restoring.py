"""Going back to earlier copy, or to an earlier model."""

from datetime import datetime

import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, MAY_SHOW, create_copy_set
from copylift.errors import InputError
from copylift.experiments import lifecycle, registry, scope
from copylift.experiments.plan import Arm, Plan
from copylift.experiments.readout import untested
from copylift.experiments.registry import Experiment
from copylift.store.bulk import read_frame
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_set_members, copy_versions, products
from copylift.store.schema.experiments import experiments
from copylift.store.schema.models import models


def restore_copy_set(connection: sa.Connection, name: str) -> str:
    """Make a copy set live, and give the key under which that can be traced and rolled back.

    It is entered as a test that ships at once, so the holdout and running tests treat it as any other ship.
    """
    take_turn(connection, lifecycle.TURN)
    scope.with_field(connection, _plan(name, name))  # refuses an unknown name
    keys = {experiment.key for experiment in registry.find(connection)}
    key = next(key for number in range(1, len(keys) + 2) if (key := f"restore-{number}") not in keys)
    # A description that the shop has since replaced must not come back.
    members = (
        sa.select(*copy_versions.c["product_id", "copy_id"])
        .join_from(copy_set_members, copy_versions, copy_versions.c.copy_id == copy_set_members.c.copy_id)
        .join(products, products.c.product_id == copy_versions.c.product_id)
        .where(copy_set_members.c.copy_set == name, MAY_SHOW)
        .where(~IS_OWN | (copy_versions.c.text == products.c.description))
    )
    if (shown := read_frame(connection, members)).is_empty():
        raise InputError(f"No text of the copy set {name!r} may be shown. `copylift review list` says why.")
    create_copy_set(connection, key, shown)
    lifecycle.create(connection, _plan(key, key).changed(hypothesis=f"Restores the copy set {name}."))
    started = lifecycle.start(connection, key)
    sentence = f"The copy set {name} was restored without a test."
    lifecycle.ship(connection, key, "restored", untested(connection, started, sentence))
    return key


def _plan(key: str, copy_set: str) -> Plan:
    return Plan(key=key, arms=[Arm(name="live"), Arm(name="restored", copy_set=copy_set)], method="sequence")


def restore_before(connection: sa.Connection, key: str) -> list[str]:
    """Roll back a shipped test, and all that shipped in its field after it. Gives their keys."""
    take_turn(connection, lifecycle.TURN)
    if (experiment := registry.get(connection, key)).status != "shipped" or not experiment.plan.tests_copy:
        raise InputError(f"{key!r} has no shipped copy, so there is nothing to go back from.")
    decided_at = connection.execute(sa.select(experiments.c.decided_at).filter_by(key=key)).scalar_one()
    return [
        lifecycle.rollback(connection, later.key).key
        for later in ships_since(connection, decided_at)
        if later.status == "shipped" and later.plan.field == experiment.plan.field
    ]


def ships_since(connection: sa.Connection, since: datetime) -> list[Experiment]:
    """The tests that have shipped copy, even if it was rolled back, the latest first."""
    query = sa.select(experiments.c.key).where(
        experiments.c.shipped_arm.is_not(None), experiments.c.decided_at >= since
    )
    keys = connection.scalars(query.order_by(experiments.c.decided_at.desc())).all()
    return [test for key in keys if (test := registry.get(connection, key)).plan.tests_copy]


def restore_model(connection: sa.Connection, model_id: int) -> str:
    """Make it the one in use, until another is trained. Gives its kind. An open round keeps its own."""
    chosen = models.c.model_id == model_id if 0 < model_id < 2**31 else sa.false()
    model = connection.execute(
        sa.select(*models.c["kind", "pruned_at"]).where(chosen).with_for_update()
    ).first()
    if model is None:
        raise InputError(f"There is no model {model_id}. `copylift models list` shows their numbers.")
    if model.pruned_at:
        raise InputError(
            f"The files of model {model_id} were pruned on {model.pruned_at:%Y-%m-%d}. A backup from before "
            "that day holds them."
        )
    connection.execute(models.update().where(chosen).values(promoted=True, restored_at=sa.func.now()))
    return str(model.kind)
