"""Entering decisions on copy versions. Each is kept, with who made it, how and when."""

from typing import Any, Literal

import sqlalchemy as sa

from copylift.catalog.choices import person
from copylift.store.schema.catalog import copy_versions, review_decisions, reviews

Verdict = Literal["approved", "rejected", "edited"]
Method = Literal["person", "bulk", "sample", "automatic", "shop", "upgrade"]
"""Only `person` means that somebody read that very text. With `shop`, a catalog import found it in use."""

WRITTEN_ELSEWHERE = ("shop", "import")  # every other origin is generated
IS_DRAWN = (copy_versions.c.field == "artwork") & copy_versions.c.origin.not_in(WRITTEN_ELSEWHERE)


def open_review(connection: sa.Connection, method: Method, reviewer: str) -> int:
    entry = reviews.insert().values(method=method, reviewer=person(reviewer))
    review_id: int = connection.execute(entry.returning(reviews.c.review_id)).scalar_one()
    return review_id


def enter(connection: sa.Connection, review_id: int, decisions: sa.Select[*tuple[Any, ...]]) -> int:
    """Make rows of `copy_id, decision`, and perhaps `note, edit_id`, the standing decisions; count them."""
    entered = (
        review_decisions.insert()
        .from_select(
            [*decisions.selected_columns.keys(), "review_id"], decisions.add_columns(sa.literal(review_id))
        )
        .returning(*review_decisions.c["copy_id", "decision"])
        .cte()
    )
    return connection.execute(
        copy_versions.update()
        .where(copy_versions.c.copy_id == entered.c.copy_id)
        .values(decision=entered.c.decision, review_id=review_id)
    ).rowcount


def enter_for_all(
    connection: sa.Connection,
    chosen: sa.ColumnElement[bool],
    verdict: Verdict,
    method: Method,
    reviewer: str,
    note: str | None = None,
) -> int:
    """One decision on every version that meets a condition. Nobody has seen them, so none is approved that
    is a drawn image.
    """
    if verdict == "approved":
        chosen &= ~IS_DRAWN
    if not connection.scalar(sa.select(sa.exists().select_from(copy_versions).where(chosen))):
        return 0
    # The lock tests the condition again on a row that somebody has just decided, so their decision stands.
    decisions = (
        sa.select(
            copy_versions.c.copy_id,
            sa.literal(verdict).label("decision"),
            sa.literal(note, sa.Text).label("note"),
        )
        .where(chosen)
        .order_by(copy_versions.c.copy_id)
        .with_for_update(of=copy_versions)
    )
    return enter(connection, open_review(connection, method, reviewer), decisions)


def importer(import_id: int) -> str:
    return f"catalog import {import_id}"


def take_back_import(connection: sa.Connection, import_id: int) -> None:
    """The texts that an undone import found in the shop wait for review again."""
    own = sa.select(reviews.c.review_id).filter_by(method="shop", reviewer=importer(import_id))
    if review_ids := connection.scalars(own).all():
        approved = copy_versions.update().where(copy_versions.c.review_id.in_(review_ids))
        connection.execute(approved.values(decision=None, review_id=None))
        connection.execute(review_decisions.delete().where(review_decisions.c.review_id.in_(review_ids)))
