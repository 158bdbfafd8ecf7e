"""Making a winner's copy live, and remembering what it replaced: for a rollback, and for the holdout."""

from collections.abc import Callable

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import is_live_of, make_live, read_copy, replace_withdrawn
from copylift.experiments.registry import Experiment
from copylift.experiments.scope import tested_products
from copylift.store.bulk import copy_in, read_frame, without_nested_loops
from copylift.store.schema.catalog import copy_versions, live_copy
from copylift.store.schema.experiments import experiments, shipped_copy

SHOPS_OWN = "own"
"""Stands for a copy id where the shop's own title or photograph is meant, which is no version."""


def arm_copy(connection: sa.Connection, experiment: Experiment, copy_set: str) -> pl.DataFrame:
    """`product_id, copy_id` of a copy set, within the test's products."""
    tested = read_frame(connection, tested_products(experiment))
    return read_copy(connection, copy_set).join(tested, on="product_id").select("product_id", "copy_id")


def ship_copy(connection: sa.Connection, experiment: Experiment, copy_set: str) -> int:
    field = experiment.plan.field
    replaced = sa.select(live_copy.c.product_id, live_copy.c.copy_id.label("replaced_copy_id"))
    live = read_frame(connection, replaced.where(is_live_of(field)))
    changed = (
        arm_copy(connection, experiment, copy_set)
        .join(live, on="product_id", how="left")
        .filter(pl.col("copy_id").ne_missing(pl.col("replaced_copy_id")))
    )
    shipped = changed.with_columns(experiment_id=experiment.experiment_id, field=pl.lit(field))
    copy_in(connection, shipped_copy, shipped)
    make_live(connection, changed)
    return len(changed)


def restore_copy(connection: sa.Connection, experiment: Experiment) -> int:
    """Put back what the test replaced. A product whose copy has changed again since keeps its newer copy."""
    with without_nested_loops(connection):  # a recent ship's rows have no statistics yet
        return _restore(connection, experiment)


def _restore(connection: sa.Connection, experiment: Experiment) -> int:
    own = shipped_copy.alias()
    ours = own.c.experiment_id == experiment.experiment_id
    still_live = sa.and_(
        ours, own.c.product_id == live_copy.c.product_id, own.c.copy_id == live_copy.c.copy_id
    )
    had_none = connection.execute(live_copy.delete().where(still_live, own.c.replaced_copy_id.is_(None)))
    restored = connection.execute(live_copy.update().where(still_live).values(copy_id=own.c.replaced_copy_id))
    # Or rolling back a later test would bring this one's copy back. An earlier one may have replaced it too.
    decided_at = sa.select(experiments.c.decided_at).filter_by(experiment_id=experiment.experiment_id)
    later = sa.select(experiments.c.experiment_id).where(
        experiments.c.decided_at >= connection.execute(decided_at).scalar_one()
    )
    connection.execute(
        shipped_copy.update()
        .where(
            ours,
            shipped_copy.c.experiment_id.in_(later),
            shipped_copy.c.product_id == own.c.product_id,
            shipped_copy.c.replaced_copy_id == own.c.copy_id,
        )
        .values(replaced_copy_id=own.c.replaced_copy_id)
    )
    replace_withdrawn(connection, copy_versions.c.copy_id.in_(sa.select(own.c.replaced_copy_id).where(ours)))
    return had_none.rowcount + restored.rowcount


def held_back_copy(
    connection: sa.Connection,
    holdout: Experiment,
    chosen: Callable[[sa.ColumnElement[str]], sa.ColumnElement[bool]],
    field: str = "description",
) -> pl.DataFrame:
    """`product_id, copy_id`: what would be live had nothing shipped since the holdout began.

    `chosen` gives the condition on a column of product ids.
    """
    live = sa.select(*live_copy.c["product_id", "copy_id"]).where(chosen(live_copy.c.product_id))
    copy = read_frame(connection, live.where(is_live_of(field))).with_columns(live="copy_id")
    ships = (
        sa.select(*shipped_copy.c["product_id", "copy_id"], experiments.c.decided_at)
        .add_columns(sa.func.coalesce(shipped_copy.c.replaced_copy_id, SHOPS_OWN).label("replaced_copy_id"))
        .join(experiments)
        .where(experiments.c.status == "shipped", experiments.c.decided_at >= holdout.started_at)
        .where(chosen(shipped_copy.c.product_id), shipped_copy.c.field == field)
    )
    for ship in read_frame(connection, ships).sort("decided_at", descending=True).partition_by("decided_at"):
        copy = copy.join(ship, on=["product_id", "copy_id"], how="left").select(
            "product_id", "live", copy_id=pl.coalesce("replaced_copy_id", "copy_id")
        )
    return copy.filter(pl.col("copy_id") != pl.col("live")).drop("live")
