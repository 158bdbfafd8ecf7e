"""Waiting for people to review a round's texts."""

import polars as pl
import sqlalchemy as sa

from copylift.catalog.approval import approved_versions, count_waiting
from copylift.catalog.copy import IS_OWN, is_live_of
from copylift.catalog.products import among
from copylift.jobs.notices import tell
from copylift.loop.round import Role, Round, Wait, read_texts
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, live_copy


def review(this: Round) -> Wait | None:
    with this.workspace.engine.begin() as connection:
        if waiting := waiting_for_review(connection, this.number, "draft"):
            return waiting
        texts = approved(connection, this.number, "draft").height
        this.finish(connection, "review", approved=texts)
        if not texts:
            this.end(connection, "nothing to test")
    return None


def waiting_for_review(connection: sa.Connection, number: int, role: Role) -> Wait | None:
    if not (waiting := count_waiting(connection, read_texts(connection, number, role)["copy_id"])):
        return None
    reason = f"{waiting:,} texts need a person's approval. `copylift review` shows the ways to give it."
    tell(connection, "review", f"{number} {role}", f"Round {number} has texts to review", reason)
    return Wait(reason)


def approved(connection: sa.Connection, number: int, role: Role) -> pl.DataFrame:
    """`product_id, copy_id, text`, where an edited text has given way to its edit, and the shop's own to
    whatever is live: a description that the shop has replaced must not come back.
    """
    listed = among(copy_versions.c.copy_id, read_texts(connection, number, role)["copy_id"])
    current = sa.case((IS_OWN, live_copy.c.copy_id), else_=copy_versions.c.copy_id).label("copy_id")
    query = sa.select(current).join_from(
        copy_versions, live_copy, live_copy.c.product_id == copy_versions.c.product_id
    )
    return approved_versions(connection, read_frame(connection, query.where(listed, is_live_of()))["copy_id"])
