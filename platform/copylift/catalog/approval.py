"""Approval as the loop needs it: what still waits, what may be shown, and approving without a person."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa

from copylift.catalog.choices import choose, read_choice
from copylift.catalog.copy import MAY_SHOW, PASSED_UNDECIDED, WAITS
from copylift.catalog.ledger import enter_for_all
from copylift.catalog.products import among
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, review_decisions


def set_automatic_approval(connection: sa.Connection, on: bool, chosen_by: str) -> int:
    """Turning it on also approves the texts that wait, and counts them. Turning it off withdraws none."""
    choose(connection, "automatic approval", on, chosen_by)
    return enter_for_all(connection, PASSED_UNDECIDED, "approved", "automatic", chosen_by) if on else 0


def approves_automatically(connection: sa.Connection) -> bool:
    choice = read_choice(connection, "automatic approval")
    return bool(choice and choice.value)


def count_waiting(connection: sa.Connection, copy_ids: Iterable[str]) -> int:
    """How many of these versions still wait for their checks or for a person."""
    query = sa.select(sa.func.count()).where(among(copy_versions.c.copy_id, copy_ids), WAITS)
    return connection.execute(query).scalar_one()


def approved_versions(connection: sa.Connection, copy_ids: Iterable[str]) -> pl.DataFrame:
    """`product_id, copy_id, text` of those that may be shown. An edited text gives way to its edit."""
    edits = with_edits(among(copy_versions.c.copy_id, copy_ids))
    query = sa.select(*copy_versions.c["product_id", "copy_id", "text"]).where(
        copy_versions.c.copy_id.in_(sa.select(edits.c.later_id)), MAY_SHOW
    )
    return read_frame(connection, query.order_by(*copy_versions.c["product_id", "copy_id"]))


def with_edits(chosen: sa.ColumnElement[bool]) -> sa.CTE:
    """`first_id, later_id`: each chosen version with itself, its edit, the edit of that, and so on."""
    own = copy_versions.c.copy_id
    chain = sa.select(own.label("first_id"), own.label("later_id")).where(chosen).cte(recursive=True)
    standing = (review_decisions.c.copy_id == own) & (
        review_decisions.c.review_id == copy_versions.c.review_id
    )
    return chain.union(
        sa.select(chain.c.first_id, review_decisions.c.edit_id)
        .join_from(chain, copy_versions, own == chain.c.later_id)
        .join(review_decisions, standing)
        .where(copy_versions.c.decision == "edited")
    )
