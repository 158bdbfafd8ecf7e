"""Waiting for people to review a round's texts."""

import polars as pl
import sqlalchemy as sa

from copylift.catalog.approval import approved_versions, count_waiting
from copylift.loop.round import Role, Round, read_texts


def review(this: Round) -> str | None:
    with this.workspace.engine.begin() as connection:
        if waiting := waiting_for_review(connection, this.number, "draft"):
            return waiting
        texts = approved(connection, this.number, "draft").height
        this.finish(connection, "review", approved=texts)
        if not texts:
            this.end(connection, "nothing to test")
    return None


def waiting_for_review(connection: sa.Connection, number: int, role: Role) -> str | None:
    if not (waiting := count_waiting(connection, read_texts(connection, number, role)["copy_id"])):
        return None
    return f"{waiting:,} texts need a person's approval. `copylift review` shows the ways to give it."


def approved(connection: sa.Connection, number: int, role: Role) -> pl.DataFrame:
    """`product_id, copy_id, text`, an edited text having given way to its edit."""
    return approved_versions(connection, read_texts(connection, number, role)["copy_id"])
