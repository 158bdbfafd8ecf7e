"""Where a text came from: its model and training texts, who approved it, and the test that shipped it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.errors import InputError, NotReadyError
from copylift.experiments import registry
from copylift.store.models import LESSONS, find_model
from copylift.store.schema.catalog import copy_versions, live_copy, product_aliases, review_decisions, reviews
from copylift.store.schema.experiments import experiments, shipped_copy
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class Writer:
    model_id: int
    trained_at: datetime
    made_for: str | None
    base_model: str | None
    sources: dict[str, int]
    """How many of its training texts came from where. `read_training_texts` gives them."""


@dataclass(frozen=True)
class Approval:
    decision: str
    method: str
    reviewer: str
    at: datetime
    note: str | None


@dataclass(frozen=True)
class Ship:
    experiment: str
    status: str
    at: datetime
    by: str | None
    verdict: str | None
    replaced_copy_id: str | None


@dataclass(frozen=True)
class Trace:
    copy_id: str
    product_id: str
    field: str
    text: str
    origin: str
    created_at: datetime
    live: bool
    edit_of: list[str]
    """The versions that people rewrote to make it, the latest first."""
    writers: list[Writer]
    """The model that wrote it, or its first version, and then that model's ancestors."""
    decisions: list[Approval]
    ships: list[Ship]


def trace(connection: sa.Connection, wanted: str) -> list[Trace]:
    """A copy version by its id, or each live text of a product."""
    found = []
    if wanted.isprintable():
        product_id = (
            connection.scalar(sa.select(product_aliases.c.product_id).filter_by(alias=wanted)) or wanted
        )
        live = sa.select(live_copy.c.copy_id).filter_by(product_id=product_id)
        named = sa.union(live, sa.select(sa.literal(wanted, sa.Text)))
        query = sa.select(copy_versions).where(copy_versions.c.copy_id.in_(named))
        found = [_trace(connection, row) for row in connection.execute(query.order_by(copy_versions.c.field))]
    if not found:
        raise InputError(f"No product and no copy version has the id {wanted!r}.")
    return found


def _trace(connection: sa.Connection, version: sa.Row[*tuple[Any, ...]]) -> Trace:
    first, edit_of = version, []
    while first.edit_of and first.edit_of not in edit_of:
        edit_of.append(first.edit_of)
        first = connection.execute(sa.select(copy_versions).filter_by(copy_id=first.edit_of)).one()
    is_live = sa.select(live_copy.c.copy_id).filter_by(product_id=version.product_id, copy_id=version.copy_id)
    decisions = (
        sa.select(review_decisions.c.decision, *reviews.c["method", "reviewer", "created_at"])
        .add_columns(review_decisions.c.note)
        .join_from(review_decisions, reviews)
        .where(review_decisions.c.copy_id == version.copy_id)
    )
    return Trace(
        copy_id=version.copy_id,
        product_id=version.product_id,
        field=version.field,
        text=version.text,
        origin=version.origin,
        created_at=version.created_at,
        live=connection.scalar(is_live) is not None,
        edit_of=edit_of,
        writers=_writers(connection, version.model_id or first.model_id),
        decisions=[Approval(*row) for row in connection.execute(decisions.order_by(reviews.c.review_id))],
        ships=_ships(connection, version.product_id, version.copy_id),
    )


def _writers(connection: sa.Connection, model_id: int | None) -> list[Writer]:
    line = []
    while model_id:
        columns = models.c["created_at", "made_for", "report", "parent_id"]
        row = connection.execute(sa.select(*columns).filter_by(model_id=model_id)).one()
        base, sources = row.report.get("base_model"), row.report.get("sources", {})
        line.append(Writer(model_id, row.created_at, row.made_for, base, sources))
        model_id = row.parent_id
    return line


def _ships(connection: sa.Connection, product_id: str, copy_id: str) -> list[Ship]:
    query = (
        sa.select(*experiments.c["key", "status", "decided_at"], experiments.c.readout["sentence"].astext)
        .add_columns(shipped_copy.c.replaced_copy_id)
        .join_from(experiments, shipped_copy)
        .where(shipped_copy.c.product_id == product_id, shipped_copy.c.copy_id == copy_id)
    )
    return [
        Ship(key, status, at, _shipper(connection, key), sentence, replaced)
        for key, status, at, sentence, replaced in connection.execute(
            query.order_by(experiments.c.decided_at)
        )
    ]


def _shipper(connection: sa.Connection, key: str) -> str | None:
    return next((entry.actor for entry in registry.read_log(connection, key) if entry.action == "ship"), None)


def read_training_texts(workspace: Workspace, traces: list[Trace]) -> pl.DataFrame:
    """`model_id, product_id, source, text` of what their writers learnt from, pruned or not."""
    frames = []
    with workspace.engine.connect() as connection:
        for model_id in sorted({writer.model_id for found in traces for writer in found.writers}):
            kind, kept = connection.execute(
                sa.select(*models.c["kind", "lessons"]).filter_by(model_id=model_id)
            ).one()
            model = find_model(connection, kind, model_id=model_id)
            assert model is not None
            if not kept and (model.pruned_at or not (model.path(workspace) / LESSONS).exists()):
                continue
            lessons = pl.read_parquet(kept or model.path(workspace) / LESSONS)
            frames.append(lessons.select(pl.lit(model_id).alias("model_id"), "product_id", "source", "text"))
    if not frames:
        raise NotReadyError("No model that kept its training texts wrote this. Leave --texts out.")
    return pl.concat(frames)
