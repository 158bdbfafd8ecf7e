"""What people's edits and rejections can teach the next writer."""

from datetime import datetime

import polars as pl
import sqlalchemy as sa

from copylift.catalog.approval import with_edits
from copylift.catalog.copy import MAY_SHOW
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, review_decisions, reviews


def read_feedback(
    connection: sa.Connection, since: datetime | None = None, field: str = "description"
) -> pl.DataFrame:
    """`product_id, copy_id, text, decision, better_text, note, decided_at`, oldest first.

    A row is a text that a person rejected or edited. `better_text` is its last edit, if that may be shown.
    """
    edits = with_edits(copy_versions.c.decision == "edited")
    better = (
        sa.select(edits.c.first_id, copy_versions.c.text)
        .join_from(edits, copy_versions, copy_versions.c.copy_id == edits.c.later_id)
        .where(MAY_SHOW)
        .subquery()
    )
    query = (
        sa.select(
            *copy_versions.c["product_id", "copy_id", "text", "decision"],
            better.c.text.label("better_text"),
            review_decisions.c.note,
            reviews.c.created_at.label("decided_at"),
        )
        .join_from(copy_versions, reviews, reviews.c.review_id == copy_versions.c.review_id)
        .join(
            review_decisions,
            (review_decisions.c.copy_id == copy_versions.c.copy_id)
            & (review_decisions.c.review_id == reviews.c.review_id),
        )
        .outerjoin(better, better.c.first_id == copy_versions.c.copy_id)
        # A batch that was rejected unread says nothing about any one text.
        .where(copy_versions.c.decision != "approved", reviews.c.method == "person")
        .where(copy_versions.c.field == field, sa.true() if since is None else reviews.c.created_at > since)
    )
    return read_frame(connection, query.order_by(reviews.c.review_id, copy_versions.c.copy_id))
